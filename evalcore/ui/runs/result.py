"""A table of cases' results, and one result with each trial's conversation and scores."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from evalcore.engine.reports.wording import CAUSE_NAMES, outcome, trial_outcome
from evalcore.golden.proposing import regressions
from evalcore.results import CaseResult, Trial
from evalcore.text import shorten
from evalcore.ui import conversation, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.log_view import failure_report
from evalcore.ui.shell import PageContext


def pick_result(
    listed: Sequence[CaseResult], name: str, rows_high: int = widgets.MOST_ROWS_HIGH
) -> CaseResult | None:
    """Draw a table of results, and return the one whose id the address holds under `name`."""
    rows = [
        {
            "Id": r.id,
            "Outcome": trial_outcome(r),
            "Cause": CAUSE_NAMES[r.cause] if r.cause else "",
            "Category": r.category,
            "Message": shorten(r.case.input, 100),
            "Why": shorten(r.reason, 160),
        }
        for r in listed
    ]
    chosen = widgets.pick(
        listed, rows, name, lambda r: r.id, rows_high=rows_high, Outcome=130, Message=300, Why=380
    )
    return chosen[0] if chosen else None


def result_detail(app: PageContext, result: CaseResult) -> None:
    case, top = result.case, st.container()
    trial = _trial_choice(result)
    with top:
        flags = {"flaky": result.is_flaky, "cached": result.cached, "filtered": trial.filtered}
        labels = (name for name, is_set in flags.items() if is_set)
        show.heading(case.id, outcome(result), case.kind, case.category, *labels)
    left, right = st.columns(2, gap="medium")
    with left:
        unsupported = [each for score in trial.scores.values() for each in score.unsupported]
        conversation.of_case(case, Answer(trial.response, "Output", trial.error, unsupported))
    with right:
        show.scores(trial.scores)
        expectations(case)
    if case.expected_output is not None and trial.output is not None:
        show.side_by_side(case.expected_output, trial.output, ("Expected", "Output"))
    if result.status == "fail" and case.kind != "regression" and app.can("reviewer"):
        make_case = partial(regressions.from_result, app.suite, result, app.person)
        failure_report(Form(app, "failed result", case.id), make_case)


def _trial_choice(result: CaseResult) -> Trial:
    """Let a person look at any trial, starting from the one that gave the case its outcome."""
    trials = result.trials
    if len(trials) == 1:
        return trials[0]
    number = st.segmented_control(
        "Trial",
        range(len(trials)),
        default=trials.index(result.shown),
        format_func=lambda number: f"{number + 1}: {trials[number].status}",
        required=True,
        key=f"trial-{result.id}-{[trial.status for trial in trials]}",
    )
    return trials[number]
