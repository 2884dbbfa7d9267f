"""A run's headline figures and its breakdowns."""

import streamlit as st

from evalcore.engine.reports import wording
from evalcore.engine.reports.rates import duration
from evalcore.engine.slices import slice_fields
from evalcore.golden.coverage import weighted_by_traffic
from evalcore.golden.wording import weighted_rate_summary
from evalcore.models.chat.prices import dollars
from evalcore.results import Results
from evalcore.text import count, listing
from evalcore.ui import charts, show, widgets
from evalcore.ui.shell import PageContext

MOST_GROUPS = 40


def summary(app: PageContext, results: Results) -> None:
    weighted, latency = weighted_by_traffic(app.suite, results), results.latency_ms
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
        shown_apart = {"Pass rate", "Latency", "Causes", *wording.label_facts(results)}
        facts = {k: v for k, v in wording.facts(results).items() if k not in shown_apart}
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
