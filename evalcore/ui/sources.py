"""Forms for the platforms and the repository that evalcore.toml names."""

from datetime import UTC, datetime, time, timedelta
from functools import partial

import streamlit as st

from evalcore.ui import jobs, show
from evalcore.ui.shell import PageContext
from evalcore.workspace.sync import display
from evalcore.workspace.sync.api import PLATFORMS

NEW, DATES = "What is new", "Between two dates"
RECENT_RUNS = 20
RECENT_DAYS = {"The last 24 hours": 1, "The last 7 days": 7, "The last 30 days": 30}


def pull_form(app: PageContext) -> None:
    st.subheader("Pull from a platform")
    if not app.settings.sources:
        show.quiet(
            "Once an engineer adds Langfuse, LangSmith or Phoenix to evalcore.toml as a source, "
            "you can pull its logs here."
        )
        return
    is_busy = jobs.watch(app, "pull")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _source_choice(app, "Source")
        source = app.settings.sources[name]
        period = st.selectbox("Period", [NEW, *RECENT_DAYS, DATES], key="pull-period", width=200)
        since, until = _period_bounds(period)
        percent = st.number_input(
            "Traces to take, %",
            0.0,
            100.0,
            100.0 * source.sample,
            5.0,
            "%g",
            f"take-{name}",
            width=150,
        )
        is_ready = percent > 0 and (period != DATES or until is not None)
        if st.button("Pull", type="primary", disabled=is_busy or not is_ready):
            job = partial(
                app.suite.logs.pull,
                source=name,
                since=since,
                until=until,
                sample=percent / 100,
                update_topics=True,
            )
            jobs.start(app, job)
    if percent and (last := app.suite.sources.checkpoint(source.override(sample=percent / 100))):
        show.quiet(
            f"The newest trace that has been pulled is from {last.traces_until:%Y-%m-%d %H:%M} UTC."
        )
    elif percent:
        show.quiet(f"It has not been pulled at {percent:g}% yet, so “{NEW}” takes the last year.")


def push_form(app: PageContext) -> None:
    if not app.settings.sources:
        return
    is_busy = jobs.watch(app, "push")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _source_choice(app, "As a data set in")
        if st.button("Push the dev split", disabled=is_busy):
            jobs.start(app, partial(app.suite.sources.push, source=name))


def repository_form(app: PageContext, *, can_send: bool) -> None:
    """Offer to take in the repository's changes, and to send the set to it."""
    if not ((repository := app.settings.repository) and app.can("reviewer")):
        return
    st.subheader("The team's repository")
    st.caption("Sending takes in its changes first, and then puts the set on a new branch.")
    is_busy = jobs.watch(app, "repository import", "repository export")
    from_ci = (run.ci.branch for run in app.suite.runs.list(RECENT_RUNS) if run.ci)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        branches = list(dict.fromkeys([repository.branch, *from_ci]))
        branch = st.selectbox("Branch", branches, key="branch", bind="query-params", width=240)
        if st.button("Send the set", type="primary", disabled=is_busy or not can_send):
            jobs.start(app, partial(app.suite.repository.send, base=branch))
        if st.button("Take in its changes", disabled=is_busy):
            jobs.start(app, partial(app.suite.repository.take_in, branch=branch))


def fetch_runs_button(app: PageContext) -> None:
    if app.settings.repository and app.can("reviewer") and st.button("Fetch results from CI"):
        jobs.start(app, partial(app.suite.runs.pull))


def last_refresh(app: PageContext) -> None:
    """Show the last refresh's digest, and a Refresh button if a source is configured."""
    digest = app.suite.sources.latest_digest()
    has_source = bool(app.settings.sources or app.settings.repository)
    if not (digest or has_source):
        return
    st.subheader("From production")
    jobs.show_done(app, "refresh")
    if digest:
        names = {topic.id: topic.name for topic in app.suite.topics.list()}
        title = f"{digest.at:%Y-%m-%d %H:%M} UTC: {display.headline(digest)}"
        show.notice(
            title, "bad" if digest.unpulled else "plain", details=display.details(digest, names)
        )
    if has_source and app.can("reviewer"):
        help_ = "Pull new logs and CI's results, and propose cases for failures, topics and gaps."
        if st.button("Refresh now", help=help_):
            jobs.start(app, partial(app.suite.sources.refresh))


def _source_choice(app: PageContext, label: str) -> str:
    sources = app.settings.sources
    names = {name: f"{name} ({PLATFORMS[s.platform].__name__})" for name, s in sources.items()}
    return st.selectbox(label, list(names), 0, names.__getitem__, "source", width=240)


def _period_bounds(period: str) -> tuple[datetime | None, datetime | None]:
    """Return a period's start and end, drawing a date picker for a custom period."""
    if period in RECENT_DAYS:
        return datetime.now(UTC) - timedelta(days=RECENT_DAYS[period]), None
    if period == DATES:
        today = datetime.now(UTC).date()
        days = st.date_input("Days, in UTC", [], max_value=today, key="pull-days", width=240)
        if len(days) == 2:
            first, last = (datetime.combine(day, time(), UTC) for day in days)
            return first, last + timedelta(days=1)
    return None, None
