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

MOST_GROUPS = 40


def summary(app: PageContext, results: Results) -> None:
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
        breakdown(results)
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


def breakdown(results: Results) -> None:
    """Chart the pass rate by the field that is chosen. Of many groups, the weakest are drawn."""
    top = st.container(horizontal=True, vertical_alignment="center")
    top.subheader("Pass rate by", width="content")
    fields = slice_fields(result.case for result in results.cases)
    with top.container(width=220):
        field = widgets.addressed("Pass rate by", {f: f for f in fields}, "by", labelled=False)
    groups = results.by(field)
    if len(groups) > MOST_GROUPS:
        show.quiet(f"These are the weakest {MOST_GROUPS} of {len(groups):,}.")
        groups = dict(sorted(groups.items(), key=lambda entry: entry[1].score)[:MOST_GROUPS])
    charts.pass_rates(groups)


CELL = "cell"
"""The address's parameter for the chosen cell, which holds the id of its first case."""
MOST_LABELS = 25


def classifier_report(found: Classification, cases: list[CaseResult]) -> None:
    st.subheader("Labels")
    label, baseline = found.commonest
    with st.container(horizontal=True):
        widgets.rate_metric("Accuracy", found.accuracy)
        widgets.metric(
            "Macro-F1", f"{found.macro_f1:.3f}", "Each label counts alike, rare or common"
        )
        widgets.metric("With no classifier", f"{baseline.value:.1%}", f"By always giving {label}")
    left, right = st.columns([3, 2], gap="large")
    with left:
        _matrix(found)
    with right:
        if cell := chosen_cell(found):
            show.notice(f"{cell[0]}. They are listed in full below.")
            widgets.table([{"Message": shorten(c.case.input)} for c in cases if c.id in cell[1]])
        recall = sorted(found.recall.items(), key=lambda entry: entry[1].value)
        widgets.table(
            [
                {"Label": name, "Right": f"{r.hits} of {r.total}", "Recall": f"{r.value:.0%}"}
                | {"95% interval": interval_text(r.value, r.low, r.high)}
                for name, r in recall
            ]
        )


def chosen_cell(found: Classification) -> tuple[str, list[str]] | None:
    """Return the words for the cell that the address holds, and the ids of its cases."""
    for expected, row in found.confusion.items():
        for given, ids in row.items():
            if ids[0] == st.query_params.get(CELL):
                return f"Cases that expect {expected} and were given {_short(given)}", ids
    return None


def clear_cell() -> None:
    st.query_params.pop(CELL, None)


def _matrix(found: Classification) -> None:
    """Draw the labels in the most mistakes, if there are too many to draw them all."""
    mistakes = Counter(dict.fromkeys(found.recall, 0))
    for each in found.predictions:
        mistakes.update({each.expected, each.given} if each.expected != each.given else ())
    drawn = {label for label, _ in mistakes.most_common(MOST_LABELS)}
    rows = [
        {"Expected": expected, "Given": _short(given), "Cases": len(ids), "first": ids[0]}
        | {"Outcome": "PASS" if expected == given else "FAIL"}
        for expected, row in found.confusion.items()
        for given, ids in row.items()
        if {expected, given} <= drawn
    ]
    order = sorted(map(_short, drawn))
    click = alt.selection_point(CELL, fields=["first"], toggle=False)
    base = alt.Chart(pd.DataFrame(rows)).encode(
        x=alt.X(
            "Given:N", sort=order, axis=alt.Axis(labelAngle=-45, labelLimit=150, labelOverlap=False)
        ),
        y=alt.Y("Expected:N", sort=order, axis=alt.Axis(labelLimit=190, labelOverlap=False)),
        tooltip=["Expected", "Given", "Cases"],
    )
    colours = alt.Scale(domain=list(charts.MARKS), range=list(charts.MARKS.values()))
    cells = base.mark_rect(cursor="pointer").encode(
        color=alt.Color("Outcome:N", scale=colours, legend=None),
        opacity=alt.Opacity("Cases:Q", scale=alt.Scale(type="log", range=[0.3, 0.85]), legend=None),
    )
    counts = base.mark_text(color="currentColor", cursor="pointer", fontSize=11).encode(
        text="Cases:Q"
    )

    def keep() -> None:
        for point in st.session_state["confusion"]["selection"][CELL]:
            st.query_params[CELL] = point["first"]

    chart = (cells.add_params(click) + counts).properties(height=alt.Step(24))
    some = (
        f" These are the {MOST_LABELS} labels with the most mistakes."
        if len(mistakes) > MOST_LABELS
        else ""
    )
    show.quiet(f"Click a cell to list its cases.{some}")
    st.altair_chart(chart, key="confusion", on_select=keep, alt="The confusion matrix")


def _short(label: str) -> str:
    return shorten(label, 60) or NO_VALUE
