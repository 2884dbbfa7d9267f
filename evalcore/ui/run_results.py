"""Displays a run's results: the gate's verdict, summary figures and each case's trials."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import altair as alt
import pandas as pd
import streamlit as st

from evalcore.core.classification import Classification
from evalcore.core.results import NO_VALUE, CaseResult, Finding, Results, Trial
from evalcore.core.stats import interval_text
from evalcore.core.text import count, listing, shorten
from evalcore.evals.plan import slice_fields
from evalcore.evals.reports import summaries
from evalcore.evals.reports.summaries import CAUSE_NAMES, duration, outcome, trial_outcome
from evalcore.evals.scenarios.transcripts import failure_in, parting_turn
from evalcore.models.chat.prices import dollars
from evalcore.ui import charts, conversation, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.log_view import regression_case_form
from evalcore.ui.markup import TONES
from evalcore.ui.navigation import switch_page
from evalcore.ui.shell import PageContext
from evalcore.workspace.cases.display import weighted_rate_summary

CASES_IN_VIEW, MAX_MISSING_SHOWN = 6, 100
MAX_GROUPS = 40
CELL = "cell"
"""The URL parameter for the selected confusion matrix cell. It holds the cell's first case id."""
MAX_LABELS = 25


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
    if trial.transcript:
        _scenario_detail(app, result, trial)
        return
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


def _scenario_detail(app: PageContext, result: CaseResult, trial: Trial) -> None:
    """Draw a scenario's verdict, and its transcript beside the logged one."""
    case, failure = result.case, failure_in(result.case, trial)
    left, right = st.columns(2, gap="medium")
    with left:
        show.scores(trial.scores)
        show.warnings([trial.error] if trial.error and not trial.scores else [])
        if failure and app.can("reviewer"):
            label = f"Make a regression case from turn {failure.turn}"
            if st.button(label, f"regress-{result.id}", shortcut="B", type="primary"):
                switch_page("review", case=app.suite.cases.add_from_scenario(case, trial))
    with right:
        expectations(case)
    conversation.draw_beside_log(case, trial.transcript, parting_turn(case, trial), failure)
    if trial.state is not None:
        show.facts({"The tools' final state": trial.state})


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


def run_figures(app: PageContext, results: Results, number: int) -> None:
    """Draw the headline figures of the stored run `number`, and what changed since its baseline."""
    suite, latency = app.suite, results.latency_ms
    weighted = suite.cached(
        ("by traffic", number), lambda: suite.cases.weighted_by_traffic(suite.runs.get(number))
    )
    with st.container(horizontal=True):
        widgets.pass_rate_metric("Pass rate", results)
        if changes := results.gate.changes if results.gate else {}:
            broke, fixed = (len(changes.get(name, ())) for name in ("broke", "fixed"))
            widgets.metric("Newly failing", f"{broke:,}", f"and {fixed:,} newly passing")
        if weighted:
            basis = weighted_rate_summary(weighted)
            help_ = f"The set favours rare topics on purpose. This is {basis}."
            widgets.rate_metric("Weighted by traffic", weighted.rate, help_)
        widgets.metric("Failed", f"{results.failed:,}", f"and {count(results.errors, 'error')}")
        if latency:
            slow = f"95th percentile {duration(latency['p95'])}"
            widgets.metric("Median latency", duration(latency["median"]), slow)
        cost = results.cost
        parts = ", ".join(f"{role} {dollars(getattr(cost, role))}" for role in results.tokens)
        widgets.metric("Cost", dollars(cost.total).replace("$", "\\$"), parts)


def run_summary(app: PageContext, results: Results, number: int) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        _breakdown(results)
    with right:
        st.subheader("About this run")
        target, when = results.target, f"{results.run_at:%Y-%m-%d %H:%M} UTC, by {results.owner}"
        facts = app.suite.cached(("facts", number), lambda: _facts(app.suite.runs.get(number)))
        show.facts(
            {"Run": when, "Commit": results.git_commit}
            | facts
            | {"The gate's notes": "\n".join(results.gate.notes) if results.gate else None}
            | {"System prompt": target.system, "Template": target.template}
            | {"Tools": listing(str(tool["name"]) for tool in target.tools)}
            | {"Parameters": target.parameters or None}
        )


def _facts(results: Results) -> dict[str, str]:
    shown_apart = {"Pass rate", "Latency", "Causes", *summaries.label_facts(results)}
    return {k: v for k, v in summaries.facts(results).items() if k not in shown_apart}


def _breakdown(results: Results) -> None:
    """Chart the pass rate by a chosen field. With many groups, show only the weakest."""
    top = st.container(horizontal=True, vertical_alignment="center")
    top.subheader("Pass rate by", width="content")
    fields = slice_fields(result.case for result in results.cases)
    with top.container(width=220):
        field = widgets.url_select("Pass rate by", {f: f for f in fields}, "by", labelled=False)
    groups = results.by(field)
    if len(groups) > MAX_GROUPS:
        show.quiet(f"These are the weakest {MAX_GROUPS} of {len(groups):,}.")
        groups = dict(sorted(groups.items(), key=lambda entry: entry[1].score)[:MAX_GROUPS])
    charts.pass_rates(groups)


def classifier_report(classification: Classification, cases: list[CaseResult]) -> None:
    st.subheader("Labels")
    label, baseline = classification.commonest
    with st.container(horizontal=True):
        widgets.rate_metric("Accuracy", classification.accuracy)
        widgets.metric(
            "Macro-F1", f"{classification.macro_f1:.3f}", "Each label counts alike, rare or common"
        )
        widgets.metric("With no classifier", f"{baseline.value:.1%}", f"By always giving {label}")
    left, right = st.columns([3, 2], gap="large")
    with left:
        _confusion_matrix(classification)
    with right:
        if cell := selected_cell(classification):
            show.notice(f"{cell[0]}. They are listed in full below.")
            widgets.table([{"Message": shorten(c.case.input)} for c in cases if c.id in cell[1]])
        recall = sorted(classification.recall.items(), key=lambda entry: entry[1].value)
        widgets.table(
            [
                {"Label": name, "Right": f"{r.hits} of {r.total}", "Recall": f"{r.value:.0%}"}
                | {"95% interval": interval_text(r.value, r.low, r.high)}
                for name, r in recall
            ]
        )


def selected_cell(classification: Classification) -> tuple[str, list[str]] | None:
    """Return the description and case ids of the selected confusion matrix cell."""
    for expected, row in classification.confusion.items():
        for given, ids in row.items():
            if ids[0] == st.query_params.get(CELL):
                return f"Cases that expect {expected} and were given {_short_label(given)}", ids
    return None


def _confusion_matrix(classification: Classification) -> None:
    """Draw the confusion matrix, limited to the labels with the most mistakes."""
    mistakes = Counter(dict.fromkeys(classification.recall, 0))
    for each in classification.predictions:
        mistakes.update({each.expected, each.given} if each.expected != each.given else ())
    drawn = {label for label, _ in mistakes.most_common(MAX_LABELS)}
    rows = [
        {"Expected": expected, "Given": _short_label(given), "Cases": len(ids), "first": ids[0]}
        | {"Outcome": "PASS" if expected == given else "FAIL"}
        for expected, row in classification.confusion.items()
        for given, ids in row.items()
        if {expected, given} <= drawn
    ]
    order = sorted(map(_short_label, drawn))
    click = alt.selection_point(CELL, fields=["first"], toggle=False)
    base = alt.Chart(pd.DataFrame(rows)).encode(
        x=alt.X(
            "Given:N", sort=order, axis=alt.Axis(labelAngle=-45, labelLimit=150, labelOverlap=False)
        ),
        y=alt.Y("Expected:N", sort=order, axis=alt.Axis(labelLimit=190, labelOverlap=False)),
        tooltip=["Expected", "Given", "Cases"],
    )
    cells = base.mark_rect(cursor="pointer").encode(
        color=alt.Color("Outcome:N", scale=charts.GRADE_SCALE, legend=None),
        opacity=alt.Opacity("Cases:Q", scale=alt.Scale(type="log", range=[0.3, 0.85]), legend=None),
    )
    counts = base.mark_text(color="currentColor", cursor="pointer", fontSize=11).encode(
        text="Cases:Q"
    )

    def store_selection() -> None:
        for point in st.session_state["confusion"]["selection"][CELL]:
            st.query_params[CELL] = point["first"]

    chart = (cells.add_params(click) + counts).properties(height=alt.Step(24))
    hint = "Click a cell to list its cases."
    if len(mistakes) > MAX_LABELS:
        hint += f" These are the {MAX_LABELS} labels with the most mistakes."
    show.quiet(hint)
    st.altair_chart(chart, key="confusion", on_select=store_selection, alt="The confusion matrix")


def _short_label(label: str) -> str:
    return shorten(label, 60) or NO_VALUE
