"""The set's coverage of production traffic, and drift in that traffic."""

from functools import partial

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty_state, page
from evalcore.workspace.cases.display import no_dev_case_warning

TOPIC, PER_TOPIC = "topic", 5


def topic_drift(app: PageContext, *, is_busy: bool) -> None:
    st.subheader("New and growing topics")
    later = app.suite.logs.imports()[:-1]
    if not later:
        show.quiet("Import newer logs, and the topics that are new or growing show here.")
        return
    names = {str(each.key): f"{each.file}, {each.at:%d %b %Y}" for each in later}
    newest = str(app.suite.topics.newest_from())
    default = list(names).index(newest) if newest in names else 0
    since = widgets.url_select(
        "Counting as new the logs from this import on", names, "since", default
    )
    if unplaced := app.suite.topics.logs_without_topic():
        link("topics", f"Not counted: {count(unplaced, 'log')} with no topic yet")
    if shifts := app.suite.topics.drift(int(since)):
        for shift in shifts:
            with st.container(horizontal=True, vertical_alignment="center"):
                rates = f"Now {shift.now}\nBefore {shift.before}"
                show.cards([(shift.change, rates, [shift.topic.name])])
                key, topic = f"propose-{shift.topic.id}", shift.topic.id
                if app.can("reviewer") and st.button("Propose cases", key, disabled=is_busy):
                    jobs.start(app, partial(app.suite.cases.propose, size=PER_TOPIC, topic=topic))
    else:
        show.notice("No topic is new or growing by more than chance.", "good")


with page("coverage", "See which traffic has no case nearby, and what has changed lately.") as app:
    busy, coverage = jobs.watch(app, "proposal"), app.suite.cases.coverage()
    if lacking := app.suite.cases.groups_without_dev_cases():
        show.notice(no_dev_case_warning(lacking), "warn")
    if not coverage.topics:
        empty_state("Coverage is measured by topic, and there are none yet.", "topics")
    with st.container(horizontal=True):
        help_ = (
            "Logs that are similar to an approved case, held out or not, in a sample "
            "of up to 5,000."
        )
        widgets.rate_metric("Traffic with a case nearby", coverage.nearby, help_)
        covered = sum(bool(t.cases) for t in coverage.topics)
        widgets.metric("Topics with a case", f"{covered:,}", f"of {len(coverage.topics):,}")
        widgets.metric(
            "Gaps", f"{len(coverage.gaps):,}", "topics where most logs have no case nearby"
        )
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Traffic against cases")
        fields = [*app.suite.cases.team_fields()[::-1], TOPIC, *app.suite.cases.known_fields()]
        by = widgets.url_select("By", {name: name for name in fields}, "by")
        entries = [(t.topic.name, t.topic.size, t.cases) for t in coverage.topics]
        if by != TOPIC:
            entries = [(g.name, g.logs, g.dev + g.held_out) for g in app.suite.cases.groups_by(by)]
        with st.container(height=540, border=False):
            charts.traffic_against_cases(entries)
    with right:
        if coverage.gaps:
            st.subheader("The largest gaps")
            rows = [
                {"Topic": t.topic.name, "Cases": t.cases, "Waiting": t.waiting}
                | {"Traffic": f"{t.traffic:.1%}", "Uncovered": f"{t.uncovered:.1%}"}
                for t in coverage.gaps[:6]
            ]
            widgets.table(rows)
        if app.can("reviewer"):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                size = st.number_input("Cases", 1, 1000, 20, 5, width=140)
                balance = () if by == TOPIC else (by,)
                if st.button("Propose cases for the gaps", type="primary", disabled=busy):
                    jobs.start(
                        app, partial(app.suite.cases.propose, size=size, balance=balance, gaps=True)
                    )
        topic_drift(app, is_busy=busy)
        if not (cases := app.suite.cases.counts()).is_empty:
            st.subheader("The set against its target mix")
            charts.kind_mix(cases, app.suite.profile().mix)
