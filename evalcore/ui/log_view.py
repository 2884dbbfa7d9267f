"""The detail view of a log, with its actions: categorize, make a case, and erase."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.messages import user_texts
from evalcore.ui import conversation, show
from evalcore.ui.conversation import Answer, turn_line
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import switch_page
from evalcore.ui.shell import PageContext, errors_shown, notify, notify_and_rerun
from evalcore.workspace.logs.api import Log, StoredLog, failed_turn, proposed_turn, turns_of
from evalcore.workspace.privacy.api import Subject
from evalcore.workspace.privacy.display import erasure_lines

ERASURES = "erasures"
MAX_UNSCROLLED_MESSAGES = 6


def log_detail(app: PageContext, stored: StoredLog, categories: list[str]) -> None:
    log = stored.log
    when = f"{log.timestamp:%Y-%m-%d %H:%M} UTC" if log.timestamp else ""
    show.heading(log.id or "", log.outcome, stored.topic_name, log.model, below=when)
    draw_log(log, 480)
    trace_link(app, stored.key)
    show.facts({"Label": log.label, "Reference": log.expected_output})
    if categories and app.can("reviewer"):
        _category_choice(app, stored, categories)
    if log.extra:
        with st.expander("Other fields"):
            show.facts(log.extra)
    if app.can("reviewer"):
        _case_buttons(app, stored)
    if app.can("admin"):
        box = st.expander("Erase personal data", key=f"erase-{stored.key}", on_change="rerun")
        with box, errors_shown():
            if box.open:
                subject = Subject([stored.key])
                if log.user and st.toggle("All of this user's logs"):
                    subject = app.suite.privacy.subject_of_user(log.user)
                erasure_form(app, subject)


def draw_log(log: Log, scroll_height: int) -> None:
    """Draw a log's whole conversation, in a scrolling box if it is long."""
    is_long = len(log.history) > MAX_UNSCROLLED_MESSAGES
    with st.container(height=scroll_height if is_long else "content"):
        answer = Answer(log.response, error=log.error)
        conversation.draw(log.history, log.input, answer, expanded=True)


def _category_choice(app: PageContext, stored: StoredLog, categories: list[str]) -> None:
    """Draw a log's category selector. A change also reclassifies similar logs."""
    current = stored.category or UNCATEGORISED
    view = ItemView.of(app.suite.key, stored.key, current)
    options, key = [*categories, UNCATEGORISED], f"category-{view.key}"

    def save() -> None:
        name = app.suite.categories.label_log(stored.key, st.session_state[key] or "")
        view.close()
        notify(f"It is filed under {name}, and logs like it will follow.")

    index = options.index(current) if current in options else None
    st.selectbox(
        "Its category",
        options,
        index,
        key=key,
        on_change=view.callback(save),
        accept_new_options=True,
    )


def _case_buttons(app: PageContext, stored: StoredLog) -> None:
    """Offer to make a case, or a regression case, at a turn of the log."""
    log = stored.log
    turn = (failed_turn if log.failed else proposed_turn)(log).number
    with st.container(horizontal=True, vertical_alignment="bottom"), errors_shown():
        if user_texts(log.history):
            turn = turn_choice(log, turn, f"turn-{stored.key}")
        if st.button("Make a case", key=f"cut-{stored.key}"):
            switch_page("review", case=app.suite.cases.cut(stored, turn))
        help_ = "A case that tests the whole conversation, with a simulated user."
        if user_texts(log.history) and st.button("Make a scenario", f"whole-{stored.key}", help_):
            switch_page("review", case=app.suite.cases.cut(stored, whole=True))
    make_case = partial(app.suite.cases.add_from_log, stored, turn=turn)
    regression_case_form(Form(app, "failed log", stored.key), make_case, expanded=log.failed)


def turn_choice(
    log: Log, number: int, key: str, on_change: Callable[[], None] | None = None
) -> int:
    """Draw a selector for the turn at which a case starts, and return the turn's number."""
    lines = {turn.number: turn_line(turn) for turn in turns_of(log)}
    return st.selectbox(
        "The case starts at", list(lines), number - 1, lines.__getitem__, key, on_change=on_change
    )


def regression_case_form(
    form: Form, make_case: Callable[[str, str], str], *, expanded: bool = False
) -> None:
    """Ask what went wrong and for a ticket, create a regression case, and open it in Review."""
    with st.expander("Make it a regression case", expanded or bool(form.typed)), errors_shown():
        went_wrong = st.text_input("What went wrong", **form.value("went_wrong"))
        ticket = st.text_input("Ticket link", placeholder="Optional", **form.value("ticket"))
        if st.button("Make a regression case", key=f"regress-{form.key}"):
            case_id = make_case(went_wrong, ticket)
            form.clear()
            switch_page("review", case=case_id)


def erasure_form(app: PageContext, subject: Subject) -> None:
    """Preview what would be erased for `subject`, and erase it on confirmation."""
    planned = app.suite.privacy.preview_erasure(subject)
    preview = st.container()
    label, key = "Also erase these cases", erasure_key("also")
    if planned.same_message and (also := st.multiselect(label, planned.same_message, key=key)):
        planned = app.suite.privacy.preview_erasure(subject := replace(subject, cases=also))
    with preview:
        counts, *details = erasure_lines(planned)
        show.notice(f"This can't be undone. It erases {counts}", "warn", details)
    # A click confirms the preview that the previous rerun displayed.
    shown = st.session_state.get(erasure_key("seen"), planned)
    st.session_state[erasure_key("seen")] = planned
    reason = st.text_input(
        "Reason, for the record", placeholder="Name nobody in it", key=erasure_key("reason")
    )
    if st.button("Erase for good"):
        with st.spinner("Erasing"):
            erased = app.suite.privacy.erase(subject, reason, shown)
        st.session_state[ERASURES] = st.session_state.get(ERASURES, 0) + 1
        notify_and_rerun("Erased " + "\n".join(erasure_lines(replace(erased, effects=[]))))


def erasure_key(name: str) -> str:
    """Return a widget key that changes after each erasure, which resets the widget."""
    return f"erasure-{name}-{st.session_state.get(ERASURES, 0)}"


def trace_link(app: PageContext, log_key: int | None) -> None:
    """Link to a log's trace on the platform that it was pulled from."""
    if log_key and (url := app.suite.logs.trace_urls([log_key]).get(log_key)):
        st.link_button("Open the trace", url, type="tertiary", icon=":material/open_in_new:")
