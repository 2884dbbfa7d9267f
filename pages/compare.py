"""Two runs side by side."""

from collections.abc import Iterable, Sequence
from functools import partial

import streamlit as st

from evalcore.core.errors import CannotMeasureError
from evalcore.core.messages import Response
from evalcore.core.results import CaseResult, Results
from evalcore.core.text import listing, shorten
from evalcore.evals.comparison import (
    Comparison,
    answers_differ,
    compare,
    paired_results,
    scoring_difference,
)
from evalcore.evals.reports import summaries
from evalcore.ui import conversation, jobs, show, widgets
from evalcore.ui.audits import pair_report
from evalcore.ui.conversation import Answer
from evalcore.ui.navigation import link
from evalcore.ui.run_selectors import run_choice, stored_runs
from evalcore.ui.shell import PageContext, page
from evalcore.workspace.api import offered_judges
from evalcore.workspace.audits.api import pairs_name
from evalcore.workspace.cases.display import call_line
from evalcore.workspace.runs.display import rescored_description

CASES_IN_VIEW = 5
GROUPS = {"flipped": "Passed in only one", "different": "Answered differently", "all": "All"}


def compared_answers(comparison: Comparison) -> None:
    """List the compared cases, and draw both runs' answers to the selected one."""
    pairs = paired_results(comparison)
    groups = {
        "flipped": [(a, b) for a, b in pairs if a.passed != b.passed],
        "different": [(a, b) for a, b in pairs if answers_differ(a, b)],
        "all": pairs,
    }
    options = {
        key: f"{GROUPS[key]} ({len(members):,})" for key, members in groups.items() if members
    }
    top = st.container(horizontal=True, vertical_alignment="center")
    top.subheader("Answers", width="content")
    with top.container(width=280):
        listed = groups[widgets.url_select("Cases", options, "cases", labelled=False)]
    rows = [
        {"Id": b.id, "A": a.status, "B": b.status}
        | {"Category": b.category, "Message": shorten(b.case.input, 140)}
        for a, b in listed
    ]
    chosen = widgets.select_rows(
        listed,
        rows,
        "flipped",
        lambda pair: pair[1].id,
        visible_rows=CASES_IN_VIEW,
        A=60,
        B=60,
        Message=520,
    )
    with st.container(border=True, key="compared-answers"):
        draw_answer_pair(*(chosen or listed)[0])
    changes = comparison.pairing.changes
    for key, words in summaries.CHANGES.items():
        if changes[key] and key not in ("broke", "fixed"):
            show.quiet(f"{words}: {listing(changes[key])}.")


def draw_answer_pair(a: CaseResult, b: CaseResult) -> None:
    show.heading(b.id, b.category, None if answers_differ(a, b) else "the same answer")
    conversation.draw_case(b.case, Answer(Response(None)))
    calls = ["\n".join(map(call_line, each.shown.tool_calls)) for each in (a, b)]
    if any(calls):
        calls_a, calls_b = (lines or "No call" for lines in calls)
        show.side_by_side(calls_a, calls_b, ("A's tool calls", "B's tool calls"))
    labels = f"A's output: {summaries.outcome(a)}", f"B's output: {summaries.outcome(b)}"
    show.side_by_side(a.output, b.output, labels)
    for column, result in zip(st.columns(2), (a, b), strict=True):
        with column:
            show.scores(result.scores)
            conversation.draw_calls(result.shown.tool_calls)


def comparison_table(heading: str, rows: Iterable[Sequence[str]]) -> None:
    widgets.table([dict(zip((heading, "A", "B", "B − A"), row, strict=True)) for row in rows])


def pairwise_judging(app: PageContext, comparison: Comparison, first: int, second: int) -> None:
    """Offer to have a judge compare the runs' answers, and show its report."""
    st.subheader("Which answers are better")
    busy = jobs.watch(app, "pairs")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = widgets.model_choice("Judge", offered_judges(app.settings), "pair-judge")
        name = pairs_name(comparison.a, comparison.b, model)
        is_judged = app.suite.audits.is_pair_audit(name)
        help_ = "It reads each case that the runs answered differently, in both orders."
        label = "Ask about any that got no verdict" if is_judged else "Ask it"
        if app.can("reviewer") and st.button(label, help=help_, disabled=busy):
            jobs.start(
                app, partial(app.suite.audits.judge_stored_runs, model=model, a=first, b=second)
            )
    if is_judged:
        pair_report(app, name)


def offer_rescoring(app: PageContext, first: int, second: int, *, is_first_older: bool) -> None:
    """Offer to rescore the older run with the newer run's scorers, or link to that result."""
    older, newer = (first, second) if is_first_older else (second, first)
    job = partial(app.suite.runs.rescore, number=older, like=newer)
    for run in app.suite.runs.list():
        if run.summary.description == rescored_description(older, newer) and not run.summary.errors:
            a, b = (run.number, newer) if is_first_older else (newer, run.number)
            link("compare", f"Compare with the rescored run {run.number}", a=a, b=b)
            return
    busy = jobs.watch(app, "rescored run")
    help_ = "Its stored answers are checked again. The judge is called, and the target is not."
    if app.can("reviewer") and st.button(
        f"Rescore run {older} like run {newer}", type="primary", help=help_, disabled=busy
    ):
        st.query_params.update(a=str(first), b=str(second))  # The new run would shift the defaults.
        jobs.start(app, job)


with page("compare", "Two models or two prompts, on the cases that both runs scored.") as app:
    runs = stored_runs(app, at_least=2)
    left, right = st.columns(2)
    with left:
        first = run_choice("A", runs, "a", default=1)
    with right:
        second = run_choice("B", runs, "b")

    def both() -> tuple[Results, Results]:
        return app.suite.runs.get(first), app.suite.runs.get(second)

    a, b = both()
    difference = app.suite.cached(("scoring", first, second), lambda: scoring_difference(*both()))
    try:
        comparison = app.suite.cached(("comparison", first, second), lambda: compare(*both()))
    except CannotMeasureError as error:
        show.notice(str(error), "warn")
        if difference:
            offer_rescoring(app, first, second, is_first_older=a.run_at <= b.run_at)
        st.stop()
    if difference:
        show.notice(difference, "warn")
        offer_rescoring(app, first, second, is_first_older=a.run_at <= b.run_at)
    show.notice(comparison.conclusion, "good" if comparison.winner else "plain")
    compared_answers(comparison)
    st.subheader("Totals")
    comparison_table("Measure", summaries.comparison_rows(comparison))
    target_a, target_b = comparison.a.target, comparison.b.target
    for label, field in (("system prompt", "system"), ("template", "template")):
        text_a, text_b = getattr(target_a, field), getattr(target_b, field)
        if text_a != text_b:
            show.side_by_side(text_a, text_b, (f"A's {label}", f"B's {label}"))
    pairwise_judging(app, comparison, first, second)
    st.subheader("By category, the largest drop first")
    comparison_table("Category", summaries.compared_categories(comparison))
