"""The keyboard queue in which people read logs or failures, and note what went wrong."""

from functools import partial

import streamlit as st

from evalcore.core.results import CaseResult
from evalcore.core.text import count
from evalcore.ui import conversation, keyboard, show, widgets
from evalcore.ui.conversation import Answer, turn_line
from evalcore.ui.keyboard import ItemView
from evalcore.ui.log_view import MAX_UNSCROLLED_MESSAGES
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext
from evalcore.workspace.logs.api import StoredLog, turns_of
from evalcore.workspace.review.api import Item, Verdict
from evalcore.workspace.runs.display import run_name

NOTING, MODES_TAB = "noting-failure", "Failure modes"
NOTE_BOX = "failure_note"


def annotation_queue(app: PageContext) -> None:
    """Show one log or failed result at a time, for the user to note what went wrong."""
    app.require("reviewer")
    runs = {str(run.number): f"The failures of {run_name(run)}" for run in app.suite.runs.list(20)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bar = keyboard.button_bar()
        with st.container(width=360):
            source = widgets.url_select("Read", {"logs": "A sample of the logs"} | runs, "run")
    item = app.suite.failures.take_next(int(source) if source in runs else None)
    view = ItemView.of(app.suite.key, item and item.key)
    if item:
        left, right = st.columns([3, 2], gap="large")
        with left:
            _draw_item(item.source)
        with right:
            turn = _turn_choice(item, view)
            if st.session_state.get(NOTING) == view.key or item.unsent_note:
                _note_form(app, item, view, turn)
            elif isinstance(item.source, CaseResult):
                show.scores(item.source.scores)
    else:
        show.notice("There is nothing left to read here.", "good")
    with bar:
        _buttons(app, item, view)
    if app.suite.failures.counts().bad:
        link("logs", "Group the notes into failure modes", view=MODES_TAB)


def _draw_item(source: StoredLog | CaseResult) -> None:
    if isinstance(source, CaseResult):
        show.heading(source.id, source.category)
        conversation.draw_case(source.case, Answer(source.shown.response, "Output"))
        return
    log = source.log
    show.heading(log.id or "", log.outcome, source.default_category)
    with st.container(height=520 if len(log.history) > MAX_UNSCROLLED_MESSAGES else "content"):
        answer = Answer(log.response, error=log.error)
        conversation.draw(log.history, log.input, answer, expanded=True)


def _turn_choice(item: Item, view: ItemView) -> int | None:
    """Select the turn that went wrong with the arrow keys. Return None for a single turn."""
    turns = turns_of(item.source.log) if isinstance(item.source, StoredLog) else []
    if len(turns) < 2:
        return None
    key = f"turn-{view.key}"
    number: int = st.session_state.setdefault(key, item.turn or 1)
    show.heading("The turn that went wrong", below=turn_line(turns[number - 1]))
    with st.container(horizontal=True):
        for label, arrow, other in (
            ("Earlier", "Left", number - 1),
            ("Later", "Right", number + 1),
        ):
            move = partial(st.session_state.__setitem__, key, min(len(turns), max(1, other)))
            st.button(label, key=f"{label}-{view.key}", shortcut=arrow, on_click=move)
    return number


def _note_form(app: PageContext, item: Item, view: ItemView, turn: int | None) -> None:
    initial = item.unsent_note or item.note

    def save() -> str:
        app.suite.failures.annotate(item.key, "bad", view.note_text(initial), turn)
        return "Noted."

    with st.container(border=True, key=f"enter-submits-{NOTE_BOX}"):
        autosave = partial(app.suite.failures.save_note, item.key)
        view.note_field(
            initial, autosave, "What went wrong", "A few words, such as: promised a refund date"
        )
        st.button("Save the note", f"save-{view.key}", type="primary", on_click=view.decision(save))
    if st.session_state.get(NOTING) != view.key:  # The note was started before a reload.
        st.session_state[NOTING] = view.key
        keyboard.focus(NOTE_BOX)


def _buttons(app: PageContext, item: Item | None, view: ItemView) -> None:
    def decide(key: int, verdict: Verdict) -> str:
        app.suite.failures.annotate(key, verdict)
        return "Skipped." if verdict == "skipped" else "Marked as good."

    def undo() -> str:
        app.suite.failures.undo()
        return "Took back your last verdict."

    if item:
        view.button("Good", "G", partial(decide, item.key, "good"))
        keyboard.open_box_button("Bad", "B", NOTE_BOX, NOTING, view.key)
        view.button("Skip", "S", partial(decide, item.key, "skipped"))
    view.button("Undo", "U", undo)
    counts = app.suite.failures.counts()
    keyboard.progress_line(f"{counts.read:,} read, with {count(counts.bad, 'note')}.")
