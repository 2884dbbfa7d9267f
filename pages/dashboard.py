"""Pass rate, latency and cost over time, in runs and in production."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from evalcore.core.results import Results
from evalcore.core.text import listing
from evalcore.evals.reports.summaries import passes, rate_summary
from evalcore.ui import charts, show, widgets
from evalcore.ui.production import production_quality
from evalcore.ui.run_selectors import stored_runs
from evalcore.ui.shell import PageContext, page
from evalcore.workspace.runs.api import StoredRun
from evalcore.workspace.runs.display import run_name

MAX_RUNS, MAX_COLUMNS = 60, 10


def series(runs: list[StoredRun], value: Callable[[Results], float | None]) -> list[dict[str, Any]]:
    return [
        {
            "step": f"#{run.number}, {run.summary.run_at:%d %b}",
            "series": run.summary.target.name,
            "value": value(run.summary),
        }
        for run in runs
    ]


def pass_rates(runs: list[StoredRun]) -> list[dict[str, Any]]:
    """Return each run's pass rate and interval. A run with errors has only the interval."""
    rows = series(runs, lambda run: None if run.errors else run.score)
    return [charts.rate_point(run.summary) | row for run, row in zip(runs, rows, strict=True)]


def failure_modes(app: PageContext, runs: list[StoredRun]) -> None:
    """Chart each shared criterion's violation rate, named after its failure mode if it has one."""
    names = {mode.criterion: mode.name for mode in app.suite.failures.modes()}
    rows = [
        {"step": f"#{run.number} {run.summary.target.name}", "series": names.get(name, name)}
        | {"value": rate.value, "low": rate.low, "high": rate.high}
        for run in runs
        for name, rate in run.violations.items()
    ]
    if rows:
        st.subheader("Failure modes and shared criteria")
        charts.over_time(rows, "Cases that show it", is_share=True)


def run_history(app: PageContext) -> None:
    runs = stored_runs(app)
    with st.container(width=360):
        targets = sorted({run.summary.target.name for run in runs})
        target = widgets.url_filter("Target", targets, "of_target")
    runs = [run for run in runs if target in (None, run.summary.target.name)][:MAX_RUNS][::-1]
    rates, (latencies, costs) = st.container(), st.columns(2, gap="large")
    with rates:
        st.subheader("Pass rate")
        charts.over_time(pass_rates(runs), "With its 95% interval", is_share=True)
        if erred := [
            f"#{run.number} ({passes(run.summary)})" for run in runs if run.summary.errors
        ]:
            show.quiet(f"Runs with errors are drawn as a range only: {listing(erred)}.")
    with latencies:
        st.subheader("Latency")
        charts.over_time(series(runs, lambda run: run.latency_ms.get("median")), "Median, in ms")
    with costs:
        st.subheader("Cost")
        if any(run.summary.cost.total for run in runs):
            charts.over_time(series(runs, lambda run: run.cost.total), "US dollars a run")
        else:
            show.quiet("None of these runs used a model with a known price above zero.")
    failure_modes(app, runs)
    st.subheader("Categories by run")
    cells = [
        {"Run": f"#{run.number} {run.summary.target.name}", "Category": name, "Mark": group.mark}
        | {"Passed": passes(group), "Interval": rate_summary(group)}
        for run in runs[-MAX_COLUMNS:]
        for name, group in run.summary.by_category.items()
    ]
    charts.heat_map(cells)
    st.subheader("Each scorer's mean")
    widgets.table(
        [
            {"Run": run_name(run)}
            | {f"Mean score: {n}": round(m, 2) for n, m in run.summary.scorer_means.items()}
            for run in runs[::-1]
        ]
    )


VIEWS = {"Runs": run_history, "Production": production_quality}
with page("dashboard", "How each model and prompt has done, in runs and in production.") as app:
    view, tab = widgets.view_tabs(list(VIEWS))
    with tab:
        VIEWS[view](app)
