"""A run's changed answers, one at a time: it is fine, it is wrong, or the case is wrong."""

from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.core.text import count
from evalcore.evals.reports.summaries import old_answer
from evalcore.ui import conversation, jobs, keyboard, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link, switch_page
from evalcore.ui.shell import PageContext, callback, empty_state, fragment, page
from evalcore.ui.sources import fetch_runs_button
from evalcore.workspace.cases.api import has_pending_repair
from evalcore.workspace.runs.api import ChangedAnswer, StoredRun, Verdict
from evalcore.workspace.runs.display import origin_of, reviewed_line, run_label

SKIPPED, CASE_TO_EDIT = "skipped-answers", "case-to-edit"
WORDS = {"pass": "fine", "fail": "wrong"}
REPAIR = "repair"
"""The URL parameter for the case whose repair is on offer."""
CI_RUN = "ci"
"""The URL parameter with which a pull request's comment names its workflow run."""


def choose_run(app: PageContext) -> StoredRun:
    """Draw the choice of a run, starting from the one that a link from CI names."""
    runs, wanted = app.suite.runs.list(), st.query_params.get(CI_RUN)
    linked = [run for run in runs if run.ci and str(run.ci.workflow_run) == wanted]
    if not runs or (wanted and not linked):
        fetch_runs_button(app)
        empty_state("That run is not here yet." if wanted else "There are no runs yet.", "new_run")
    labels = {str(r.number): ", ".join(filter(None, [run_label(r), origin_of(r)])) for r in runs}
    with st.container(width=520):
        default = runs.index(linked[0]) if linked else 0
        number = int(widgets.url_select("Run", labels, "run", default, labelled=False))
    return next(run for run in runs if run.number == number)


def offer_repair(app: PageContext) -> None:
    """Show the repair that the last verdict called for, to be accepted with one key."""
    if not (case_id := st.query_params.get(REPAIR)):
        return
    entry = app.suite.cases.get(case_id)
    if not has_pending_repair(entry):
        return

    def accept() -> None:
        widgets.clear_param(REPAIR)
        app.suite.review.approve(entry.case, entry.revision)
        st.session_state[keyboard.LAST_DECISION] = f"Repaired {case_id}."

    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container():
            below = (
                f"The checks of {case_id} disagreed with you. If you go on, this waits in Review."
            )
            show.heading(entry.why, below=below)
        key = f"repair-{case_id}-{entry.revision}"
        st.button("Accept the repair", key, on_click=callback(accept), shortcut="Y")


def draw_answer(answer: ChangedAnswer) -> None:
    result = answer.result
    show.heading(result.id, answer.group, result.category)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        context = conversation.Answer(Response(None, context=result.shown.context))
        conversation.draw_case(result.case, context)
        if result.baseline:
            titles = f"Old answer, counted as {WORDS[answer.old_verdict]}", "New answer"
            show.side_by_side(old_answer(result), result.full_answer, titles)
        else:
            show.cards([("The answer", result.full_answer, [])])
    with right, show.single_element():
        show.heading("What the checks said")
        show.scores(result.scores)
        expectations(result.case)


def decision_buttons(app: PageContext, number: int, answer: ChangedAnswer, view: ItemView) -> None:
    case_id = answer.result.id
    other: Verdict = "fail" if answer.old_verdict == "pass" else "pass"

    def judge(verdict: Verdict) -> str:
        widgets.clear_param(REPAIR)
        if app.suite.runs.judge_answer(number, case_id, verdict):
            st.query_params[REPAIR] = case_id
        return f"The answer to {case_id} is {WORDS[verdict]}."

    def judge_old() -> str:
        app.suite.runs.judge_answer(number, case_id, other, old=True)
        return f"The old answer was {WORDS[other]}. And the new one?"

    def send_back() -> str:
        app.suite.runs.send_case_back(number, case_id)
        st.session_state[CASE_TO_EDIT] = case_id
        return f"{case_id} is back in review."

    def skip() -> str:
        others = [each for each in st.session_state.get(SKIPPED, []) if each != case_id]
        st.session_state[SKIPPED] = [*others, case_id]
        return "Skipped."

    view.button("This answer is fine", "F", partial(judge, "pass"), primary=True)
    view.button("It is wrong", "W", partial(judge, "fail"))
    if answer.result.old_response:
        view.button(f"The old one was {WORDS[other]}", "O", judge_old)
    view.button("The case is wrong", "E", send_back)
    view.button("Skip", "S", skip)


def review_answers(run: StoredRun, app: PageContext) -> None:
    if case_id := st.session_state.pop(CASE_TO_EDIT, None):
        switch_page("review", case=case_id, edit=1)
    bar, number = keyboard.button_bar(), run.number
    state = app.suite.runs.take_next_answer(number, st.session_state.get(SKIPPED, []))
    view = ItemView.of(app.suite.key, number, state.answer and state.answer.result.id)
    with st.container():
        offer_repair(app)
    if state.answer:
        draw_answer(state.answer)
    else:
        others = " The rest are in others' hands." if state.left else ""
        show.notice(f"No answer of this run is waiting for you.{others}", "good")
        link("export", "Send the verdicts to CI", **({"branch": run.ci.branch} if run.ci else {}))
    if state.result.read:
        show.notice(reviewed_line(state.result))
    with bar:
        if state.answer:
            decision_buttons(app, number, state.answer, view)
        view.button(
            "Undo", "U", lambda: f"Took back your verdict on {app.suite.runs.undo_verdict(number)}."
        )
        keyboard.progress_line(f"{count(state.left, 'answer')} left.")


with page(
    "changes", "Say which changed answers are fine. The set remembers, and CI follows.", "reviewer"
) as app:
    jobs.watch(app, "ci runs")
    fragment(app, partial(review_answers, choose_run(app)))
