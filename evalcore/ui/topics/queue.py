"""The keyboard queue that asks which category a log belongs in."""

from functools import partial

import streamlit as st

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.messages import Response
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import conversation, jobs, keyboard, show, widgets
from evalcore.ui.conversation import Answer
from evalcore.ui.keyboard import ItemView
from evalcore.ui.markup import in_label
from evalcore.ui.shell import PageContext, notify
from evalcore.ui.topics.classification import (
    poll_classification,
    start_classification,
    watch_classification,
)
from evalcore.workspace.logs.api import proposed_turn
from evalcore.workspace.topics.api import Question, hosted_model, new_name_notice
from evalcore.workspace.topics.display import accuracy_summary, classification_summary

QUESTIONS_REQUESTED, INITIAL_SIZES = "asked-for-questions", "category-sizes"


def labelling_queue(app: PageContext) -> None:
    """Show one log at a time, for the user to choose its category."""
    app.require("reviewer")
    left, right = st.columns([3, 2], gap="large")
    with left:
        if question := app.suite.categories.take_question():
            st.session_state[QUESTIONS_REQUESTED] = None
            _draw_question(app, question)
        else:
            _wait_for_questions(app)
    with right:
        poll_classification(app, partial(_category_sizes, app))
        _offer_suggestions(app)


def _draw_question(app: PageContext, question: Question) -> None:
    view, log = ItemView.of(app.suite.key, question.key, question.log.key), question.log.log

    def answer(category: str) -> str:
        before = app.suite.categories.names()
        name = app.suite.categories.answer(question.key, category)
        if notice := new_name_notice(name, before):
            notify(f"{notice} Undo takes it back.", "warn")
        start_classification(app)
        return "It fits no category." if name == UNCATEGORISED else f"Filed under {name}."

    def skip() -> str:
        app.suite.categories.skip_question(question.key)
        return "Skipped."

    current = question.log.category or UNCATEGORISED
    show.heading(
        "Which category is this?", below=f"It is under {current} now. Similar logs will follow."
    )
    turn = proposed_turn(log)
    with st.container(height=360 if turn.history else "content", border=False):
        conversation.draw(turn.history, turn.input, Answer(Response(None)))
    if question.suggested_by:
        show.notice(f"The first choice is a suggestion by {model_label(question.suggested_by)}.")
    with st.container(horizontal=True, key="category-choices"):
        for number, name in enumerate(question.choices, 1):
            view.button(in_label(name), str(number), partial(answer, name))
    with keyboard.button_bar():
        view.button("None fits", "0", partial(answer, UNCATEGORISED))
        view.button("Skip", "S", skip)
        _undo_button(app, view)
        key = f"other-{view.key}"
        st.selectbox(
            "Another category",
            app.suite.categories.names(),
            None,
            key=key,
            on_change=view.decision(lambda: answer(st.session_state[key] or "")),
            placeholder="Another, or type a new one",
            accept_new_options=True,
            label_visibility="collapsed",
        )
    keyboard.progress_line("")


def _undo_button(app: PageContext, view: ItemView) -> None:
    def undo() -> str:
        app.suite.categories.undo_answer()
        start_classification(app)
        return "Took back your last answer."

    view.button("Undo", "U", undo)


def _wait_for_questions(app: PageContext) -> None:
    """Request more questions once. If none arrive, show that the queue is empty."""
    is_first_try = st.session_state.get(QUESTIONS_REQUESTED) != app.suite.key
    st.session_state[QUESTIONS_REQUESTED] = app.suite.key
    if watch_classification(app, ask=is_first_try):
        show.notice("Choosing the logs that would teach the most.")
        return
    show.notice("No log is waiting for a category.", "good")
    with keyboard.button_bar():
        _undo_button(app, ItemView.of())
        keyboard.progress_line("")


def _category_sizes(app: PageContext) -> None:
    """Show the classifier's accuracy, and each category's growth since the queue was opened."""
    sizes = {each.name: each.logs for each in app.suite.categories.list() if not each.drafted_by}
    at_start = st.session_state.setdefault(f"{INITIAL_SIZES}-{app.suite.key}", sizes)
    if not sizes:
        show.notice("There are no categories yet. Type a name for this log to start the list.")
        return
    if (classification := app.suite.categories.last_classification()).logs:
        show.heading(classification_summary(classification), below=accuracy_summary(classification))
    changes = {name: logs - at_start.get(name, 0) for name, logs in sizes.items()}
    rows = [
        {"Category": name, "Logs": sizes[name], "Since you began": f"{change:+,}" if change else ""}
        for name, change in sorted(changes.items(), key=lambda each: -abs(each[1]))
    ]
    widgets.table(rows, Logs=60)


def _offer_suggestions(app: PageContext) -> None:
    model, busy = hosted_model(app.settings), jobs.watch(app, "category suggestions")
    help_ = "It is sent the waiting logs and the list. You confirm each answer."
    if model and st.button(in_label(f"Have {model} answer first"), help=help_, disabled=busy):
        jobs.start(app, partial(app.suite.categories.suggest_answers))
