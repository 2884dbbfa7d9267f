"""Two runs' answers to one case, side by side, with their differences marked."""

import streamlit as st

from evalcore.core.messages import Response
from evalcore.core.results import CaseResult
from evalcore.core.text import listing, shorten
from evalcore.evals.comparison import Comparison, answers_differ, paired_results
from evalcore.evals.reports import summaries
from evalcore.ui import conversation, show, widgets
from evalcore.ui.conversation import Answer
from evalcore.workspace.cases.display import call_line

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
