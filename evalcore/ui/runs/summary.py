"""A run's headline figures and breakdowns, with a classifier's confusion matrix."""

from collections import Counter

import altair as alt
import pandas as pd
import streamlit as st

from evalcore.core.classification import Classification
from evalcore.core.results import NO_VALUE, CaseResult, Results
from evalcore.core.stats import interval_text
from evalcore.core.text import count, listing, shorten
from evalcore.evals.plan import slice_fields
from evalcore.evals.reports import summaries
from evalcore.evals.reports.summaries import duration
from evalcore.models.chat.prices import dollars
from evalcore.ui import charts, show, widgets
from evalcore.ui.shell import PageContext
from evalcore.workspace.cases.display import weighted_rate_summary

MAX_GROUPS = 40


def run_summary(app: PageContext, results: Results) -> None:
    weighted, latency = app.suite.cases.weighted_by_traffic(results), results.latency_ms
    with st.container(horizontal=True):
        widgets.pass_rate_metric("Pass rate", results)
        if weighted:
            basis = weighted_rate_summary(weighted)
            help_ = f"The set favours rare topics on purpose. This is {basis}."
            widgets.rate_metric("Weighted by traffic", weighted.rate, help_)
        widgets.metric("Failed", f"{results.failed:,}", f"and {count(results.errors, 'error')}")
        if latency:
            slow = f"95th percentile {duration(latency['p95'])}"
            widgets.metric("Median latency", duration(latency["median"]), slow)
        cost = results.cost
        parts = f"target {dollars(cost.target)}, judge {dollars(cost.judge)}"
        widgets.metric("Cost", dollars(cost.total).replace("$", "\\$"), parts)
    left, right = st.columns(2, gap="large")
    with left:
        _breakdown(results)
    with right:
        st.subheader("About this run")
        target, when = results.target, f"{results.run_at:%Y-%m-%d %H:%M} UTC, by {results.owner}"
        shown_apart = {"Pass rate", "Latency", "Causes", *summaries.label_facts(results)}
        facts = {k: v for k, v in summaries.facts(results).items() if k not in shown_apart}
        show.facts(
            {"Run": when, "Commit": results.git_commit}
            | facts
            | {"The gate's notes": "\n".join(results.gate.notes) if results.gate else None}
            | {"System prompt": target.system, "Template": target.template}
            | {"Tools": listing(str(tool["name"]) for tool in target.tools)}
            | {"Parameters": target.parameters or None}
        )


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


CELL = "cell"
"""The URL parameter for the selected confusion matrix cell. It holds the cell's first case id."""
MAX_LABELS = 25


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


def clear_cell() -> None:
    st.query_params.pop(CELL, None)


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
    colours = alt.Scale(
        domain=list(charts.GRADE_COLOURS), range=list(charts.GRADE_COLOURS.values())
    )
    cells = base.mark_rect(cursor="pointer").encode(
        color=alt.Color("Outcome:N", scale=colours, legend=None),
        opacity=alt.Opacity("Cases:Q", scale=alt.Scale(type="log", range=[0.3, 0.85]), legend=None),
    )
    counts = base.mark_text(color="currentColor", cursor="pointer", fontSize=11).encode(
        text="Cases:Q"
    )

    def store_selection() -> None:
        for point in st.session_state["confusion"]["selection"][CELL]:
            st.query_params[CELL] = point["first"]

    chart = (cells.add_params(click) + counts).properties(height=alt.Step(24))
    truncation = (
        f" These are the {MAX_LABELS} labels with the most mistakes."
        if len(mistakes) > MAX_LABELS
        else ""
    )
    show.quiet(f"Click a cell to list its cases.{truncation}")
    st.altair_chart(chart, key="confusion", on_select=store_selection, alt="The confusion matrix")


def _short_label(label: str) -> str:
    return shorten(label, 60) or NO_VALUE
