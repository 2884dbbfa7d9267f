"""Production quality on the dashboard, and the queue of logs that failed their checks."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.core.stats import Estimate, Rate
from evalcore.core.text import count, shorten
from evalcore.ui import charts, jobs, keyboard, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.keyboard import ItemView
from evalcore.ui.log_view import draw_log, trace_link
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext
from evalcore.workspace.cases.api import with_criteria
from evalcore.workspace.production.api import (
    SAMPLE,
    Decision,
    FailureItem,
    Quality,
    audit_name,
    week_of,
)
from evalcore.workspace.production.display import drop_line

QUEUE_TAB, PRODUCTION = "Note failures", "production"
PERIODS = {"The last 7 days": 7, "The last 30 days": 30, "All logs": None}
MAX_SERIES, MAX_GROUPS_SHOWN = 6, 5


def drop_notices(app: PageContext) -> None:
    for drop in app.suite.production.drops():
        show.notice(drop_line(drop), "bad")


def failures_link(app: PageContext) -> None:
    if failed := sum(len(group.logs) for group in app.suite.production.failure_groups()):
        label = f"{count(failed, 'logged answer')} that failed a check"
        link("logs", label, view=QUEUE_TAB, run=PRODUCTION)


def production_quality(app: PageContext) -> None:
    """Draw production's pass rate by week, beside the golden set's, and the form that scores."""
    is_busy, quality = jobs.watch(app, "log scores"), app.suite.production.quality()
    if app.can("reviewer"):
        _scoring_form(app, quality, is_busy=is_busy)
    drop_notices(app)
    if quality.weeks:
        _headline(app, quality)
        left, right = st.columns(2, gap="large")
        with left:
            _weekly_chart(app, quality)
        with right:
            _breakdown_chart(quality)
    else:
        show.notice(
            "No logs are scored yet. Scoring runs the shared criteria, and the checks of any dev "
            "case that asks the same question, on a sample of the logged answers."
        )


def _scoring_form(app: PageContext, quality: Quality, *, is_busy: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        period = st.selectbox("Logs of", list(PERIODS), 0 if quality.weeks else 2, width=200)
        sample = st.number_input("Sample", 1, 100_000, SAMPLE, 100, width=140)
        if st.button("Score logs", type="primary", disabled=is_busy):
            since = datetime.now(UTC) - timedelta(days) if (days := PERIODS[period]) else None
            jobs.start(app, partial(app.suite.production.score, sample=sample, since=since))
        failures_link(app)
        if weeks := [week for week, each in quality.weeks.items() if each.rate.total]:
            link("label", "Audit the latest week's verdicts", audit=audit_name(weeks[-1]))


def _headline(app: PageContext, quality: Quality) -> None:
    week, latest = max(quality.weeks.items(), key=lambda each: (each[1].rate.total > 0, each[0]))
    with st.container(horizontal=True):
        if latest.rate.total:
            widgets.rate_metric(f"Production, week of {week.day} {week:%B}", latest.rate)
        for run in app.suite.runs.list(1):
            widgets.pass_rate_metric(f"Golden set, run {run.number}", run.summary)
        widgets.rate_metric("Traffic that no check applies to", latest.unchecked)
        if latest.errors:
            widgets.metric("Could not be scored", f"{latest.errors:,}", "logs of that week")


def _points(series: str, rates: Mapping[date, Rate | Estimate]) -> list[dict[str, Any]]:
    return [
        {"week": week, "step": f"{week.day} {week:%b}", "series": series, "value": rate.value}
        | {"low": rate.low, "high": rate.high}
        for week, rate in rates.items()
    ]


def _draw_weeks(rows: list[dict[str, Any]]) -> None:
    if rows:
        rows.sort(key=lambda row: row["week"])
        charts.over_time(rows, "Pass rate, with its 95% interval", is_share=True, x_title="Week of")


def _weekly_chart(app: PageContext, quality: Quality) -> None:
    st.subheader("By week")
    checked = {week: period.rate for week, period in quality.weeks.items() if period.rate.total}
    golden = {
        week_of(run.summary.run_at): run.summary.rate
        for run in reversed(app.suite.runs.list(200))
        if not (run.summary.errors or run.summary.filtered_out)
    }
    shown = {week: rate for week, rate in golden.items() if week >= min(quality.weeks)}
    _draw_weeks(
        _points("Production", checked)
        + _points(
            "Production, corrected by people's labels", app.suite.production.corrected_rates()
        )
        + _points("Golden set, the week's last run", shown)
    )


def _breakdown_chart(quality: Quality) -> None:
    views = {"Category": quality.by_category, "Criterion": quality.by_criterion}
    with st.container(horizontal=True, vertical_alignment="center"):
        by = st.segmented_control(
            "By",
            list(views),
            default="Category",
            required=True,
            key="by",
            bind="query-params",
            label_visibility="collapsed",
        )
        groups = views[by or "Category"]

        def failures(name: str) -> int:
            return sum(rate.total - rate.hits for rate in groups[name].values())

        worst = sorted(groups, key=failures, reverse=True)
        chosen = st.multiselect(
            "Show",
            worst,
            key=f"show-{by}",
            placeholder="Those with most failures",
            max_selections=MAX_SERIES,
            label_visibility="collapsed",
        )
    _draw_weeks([row for name in chosen or worst[:3] for row in _points(name, groups[name])])


def failure_queue(app: PageContext, bar: DeltaGenerator) -> None:
    """Show one failed log of the largest group, with the keys that decide on it."""
    item = app.suite.production.take_next_failure()
    view = ItemView.of(app.suite.key, item and item.failure.key)

    def decide(key: int, decision: Decision) -> str:
        logs, case_id = app.suite.production.decide(key, decision)
        outcomes = {
            "regression": f"The regression case {case_id} waits in Review",
            "fine": f"Judged fine, and kept with {case_id}" if case_id else "Judged fine",
        }
        return f"{outcomes.get(decision, 'Skipped')}. That settles {count(logs, 'log')}."

    def undo() -> str:
        app.suite.production.undo()
        return "Took back your last decision."

    if item:
        _draw_failure(app, item)
    else:
        show.notice("No failed log is waiting for you.", "good")
    with bar:
        if item:
            on = partial(partial, decide, item.failure.key)
            view.button("Make a regression case", "B", on("regression"), primary=True)
            view.button("It was fine", "G", on("fine"))
            view.button("Skip", "S", on("skip"))
            view.button("Skip the group", "N", on("skip group"))
        view.button("Undo", "U", undo)
        left = sum(len(group.logs) for group in item.groups) if item else 0
        keyboard.progress_line(f"{count(left, 'log')} left.")


def _draw_failure(app: PageContext, item: FailureItem) -> None:
    log, failure = item.source.log, item.failure
    left, right = st.columns([3, 2], gap="large")
    with left:
        show.heading(log.id or "", log.outcome, item.source.default_category)
        draw_log(log, 520)
        trace_link(app, item.source.key)
    with right, show.single_element():
        show.heading(item.group.title, f"{count(len(item.group.logs), 'log')} failed it")
        show.notice(failure.reason, "bad")
        if failure.case_id:
            case = app.suite.cases.get(failure.case_id).case
            show.facts({"The case asks": shorten(case.input, 200)})
            expectations(with_criteria(case, app.suite.criteria.list()))
        if others := [group for group in item.groups if group is not item.group]:
            show.heading("Other groups")
            show.facts({g.title: count(len(g.logs), "log") for g in others[:MAX_GROUPS_SHOWN]})
    if failure.case_id:
        with right:
            link("cases", "Open the case, if it is out of date", case=failure.case_id)
