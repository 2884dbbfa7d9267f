"""Displays a run's results: the gate's verdict, summary figures and each case's trials."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from evalcore.core.results import CaseResult, Finding, Results, Trial
from evalcore.core.text import count, listing, shorten
from evalcore.evals.reports import summaries
from evalcore.evals.reports.summaries import CAUSE_NAMES, outcome, trial_outcome
from evalcore.ui import conversation, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.log_view import regression_case_form
from evalcore.ui.markup import TONES
from evalcore.ui.shell import PageContext


def select_result(
    listed: Sequence[CaseResult], param: str, visible_rows: int = widgets.MAX_VISIBLE_ROWS
) -> CaseResult | None:
    """Draw a table of results, and return the one whose id is in the URL's `param`."""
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
    chosen = widgets.select_rows(
        listed,
        rows,
        param,
        lambda r: r.id,
        visible_rows=visible_rows,
        Outcome=130,
        Message=300,
        Why=380,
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
        conversation.draw_case(case, Answer(trial.response, "Output", trial.error, unsupported))
    with right:
        show.scores(trial.scores)
        expectations(case)
    if case.expected_output is not None and trial.output is not None:
        show.side_by_side(case.expected_output, trial.output, ("Expected", "Output"))
    if result.status == "fail" and case.kind != "regression" and app.can("reviewer"):
        make_case = partial(app.suite.cases.add_from_result, result)
        regression_case_form(Form(app, "failed result", case.id), make_case)


def _trial_choice(result: CaseResult) -> Trial:
    """Draw a trial selector, which defaults to the trial that decided the case's outcome."""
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


CASES_IN_VIEW, MAX_MISSING_SHOWN = 6, 100


def gate_verdict(results: Results) -> Finding | None:
    """Draw the gate's outcome, and return the finding that the user selected."""
    if not results.gate:
        return None
    findings = summaries.findings(results)
    first = findings[0] if findings else None
    show.notice(summaries.lead(results, first), TONES[results.gate.outcome])
    if len(findings) < 2:
        return first
    label = f"The gate has {len(findings)} reasons. Show the cases behind"
    options = {str(number): each.summary for number, each in enumerate(findings, 1)}
    return findings[int(widgets.url_select(label, options, "reason")) - 1]


def finding_cases(app: PageContext, results: Results, finding: Finding) -> CaseResult | None:
    """List the cases of a gate finding, and return the selected one."""
    by_id = {result.id: result for result in results.cases}
    if missing := [name for name in finding.ids if name not in by_id]:
        show.quiet(f"Not in this run: {listing(missing, MAX_MISSING_SHOWN)}.")
    listed = [by_id[name] for name in finding.ids if name in by_id]
    if not listed:
        return None
    with st.container(gap="xsmall"):
        chosen = select_result(listed, "behind", CASES_IN_VIEW)
        show.quiet(f"{count(len(listed), 'case')}. Click one to read it.")
    if chosen:
        with st.container(border=True):
            result_detail(app, chosen)
    return chosen
