"""Where the set is thin, and where the traffic has moved."""

import streamlit as st

from evalcore.core.text import count
from evalcore.jobs.set_jobs import ProposalJob
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty, page
from evalcore.workspace.cases.coverage import coverage
from evalcore.workspace.cases.display import unguarded_warning
from evalcore.workspace.cases.groups import groups_by, known_fields, team_fields, unguarded
from evalcore.workspace.cases.queries import case_counts
from evalcore.workspace.logs.importer import list_imports
from evalcore.workspace.topics.catalogue import logs_without_topic
from evalcore.workspace.topics.drift import drift, newest_from

TOPIC = "topic"


def drifting(app: PageContext) -> None:
    st.subheader("New and growing topics")
    later = list_imports(app.suite)[:-1]
    if not later:
        show.quiet("Import newer logs, and the topics that are new or growing show here.")
        return
    names = {str(each.key): f"{each.file}, {each.at:%d %b %Y}" for each in later}
    newest = str(newest_from(app.suite))
    default = list(names).index(newest) if newest in names else 0
    since = widgets.addressed(
        "Counting as new the logs from this import on", names, "since", default
    )
    if unplaced := logs_without_topic(app.suite):
        link("topics", f"Not counted: {count(unplaced, 'log')} with no topic yet")
    if shifts := drift(app.suite, int(since)):
        show.cards((s.change, f"Now {s.now}\nBefore {s.before}", [s.topic.name]) for s in shifts)
    else:
        show.notice("No topic is new or growing by more than chance.", "good")


with page("coverage", "See which traffic has no case nearby, and what has changed lately.") as app:
    busy, found = jobs.watch(app, "proposal"), coverage(app.suite)
    if lacking := unguarded(app.suite):
        show.notice(unguarded_warning(lacking), "warn")
    if not found.topics:
        empty("Coverage is measured by topic, and there are none yet.", "topics")
    with st.container(horizontal=True):
        help_ = (
            "Logs that are similar to an approved case, held out or not, in a sample "
            "of up to 5,000."
        )
        widgets.rate_metric("Traffic with a case nearby", found.nearby, help_)
        widgets.metric(
            "Topics with a case",
            f"{sum(bool(t.cases) for t in found.topics):,}",
            f"of {len(found.topics):,}",
        )
        widgets.metric("Gaps", f"{len(found.gaps):,}", "topics where most logs have no case nearby")
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Traffic against cases")
        fields = [*team_fields(app.suite)[::-1], TOPIC, *known_fields(app.suite)]
        by = widgets.addressed("By", {name: name for name in fields}, "by")
        entries = [(t.topic.name, t.topic.size, t.cases) for t in found.topics]
        if by != TOPIC:
            entries = [(g.name, g.logs, g.dev + g.held_out) for g in groups_by(app.suite, by)]
        with st.container(height=540, border=False):
            charts.traffic_against_cases(entries)
    with right:
        if found.gaps:
            st.subheader("The largest gaps")
            widgets.table(
                [
                    {
                        "Topic": t.topic.name,
                        "Cases": t.cases,
                        "Waiting": t.waiting,
                        "Traffic": f"{t.traffic:.1%}",
                        "Uncovered": f"{t.uncovered:.1%}",
                    }
                    for t in found.gaps[:6]
                ]
            )
        if app.can("reviewer"):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                size = st.number_input("Cases", 1, 1000, 20, 5, width=140)
                balance = () if by == TOPIC else (by,)
                if st.button("Propose cases for the gaps", type="primary", disabled=busy):
                    jobs.start(app, ProposalJob(by=app.person, size=size, balance=balance))
        drifting(app)
        if not (cases := case_counts(app.suite)).is_empty:
            st.subheader("The set against its target mix")
            charts.mix(cases, app.suite.profile().mix)
