"""What people ask about: a map, the traffic by topic, and each topic's examples."""

import streamlit as st

from evalcore.golden.proposing.themes import follow_themes
from evalcore.jobs.set_jobs import TopicsJob
from evalcore.logs.search import Query, count_logs, find_logs
from evalcore.models.embedding.encoders import EXACT, FAST
from evalcore.text import count, digest, shorten
from evalcore.topics import catalogue
from evalcore.topics.advice import MULTILINGUAL, encoder_advice
from evalcore.topics.build import TopicOptions, last_options
from evalcore.topics.catalogue import Topic
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, done, empty, errors_shown, page

ENCODERS = {FAST: "English, fast", EXACT: "English, full precision", MULTILINGUAL: "Multilingual"}
EXAMPLES = 6


def build_form(app: PageContext, label: str, advised: bool) -> None:
    last = last_options(app.suite)
    models = list(dict.fromkeys([MULTILINGUAL if advised else last.model, last.model, *ENCODERS]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "Or type the hub id of any sentence-transformers model."
        model = st.selectbox(
            "Encoder",
            models,
            0,
            lambda m: ENCODERS.get(m, m),
            help=help_,
            accept_new_options=True,
            width=280,
        )
        number = st.number_input(
            "Number of topics", 1, 2000, last.count, placeholder="Let the logs decide", width=240
        )
        if st.button(label, type="primary"):
            jobs.start(app, TopicsJob(by=app.person, options=TopicOptions(model or FAST, number)))


def examples(app: PageContext, topic: Topic) -> None:
    labels = count(topic.size, "log"), topic.theme, "ignored" if topic.ignored else None
    show.heading(topic.name, *labels, below=", ".join(topic.keywords))
    found = find_logs(app.suite, Query(topic=topic.id), "typical", 5 * EXAMPLES)
    said = list(dict.fromkeys(shorten(each.log.input, 240) for each in found))[:EXAMPLES]
    show.cards(("", message, []) for message in said)
    link("logs", "Read all its logs", in_topic=f"{topic.name} ({topic.id})")


def topic_form(app: PageContext, topic: Topic, topics: list[Topic]) -> None:
    themes = list(dict.fromkeys([topic.theme, *(each.theme for each in topics)]))
    others = {each.id: each.name for each in topics if each.id != topic.id}
    form = Form(app, "topic", topic.id)
    with st.container(border=True):
        name = st.text_input("Name", **form.value("name", topic.name))
        theme = st.selectbox(
            "Theme", accept_new_options=True, **form.choice("theme", themes, topic.theme)
        )
        merged = st.multiselect(
            "Merge other topics into this one",
            format_func=others.__getitem__,
            **form.choices("merged", list(others)),
        )
        ignored = st.checkbox(
            "Ignore it: propose no cases, and count no traffic",
            **form.value("ignored", topic.ignored),
        )
        if st.button("Save the topic", key=f"save-{form.key}"):
            catalogue.edit_topic(
                app.suite, topic.id, app.person, name=name, theme=theme, ignored=ignored
            )
            catalogue.merge_topics(app.suite, topic.id, merged, app.person)
            follow_themes(app.suite)
            form.clear()
            done("The topic is saved.")


def theme_form(app: PageContext, theme: str, topics: list[Topic]) -> None:
    was_ignored = all(each.ignored for each in topics if each.theme == theme)
    form = Form(app, "theme", theme)
    with st.container(border=True):
        help_ = "Another theme's name merges the two. Approved cases keep their category."
        name = st.text_input("Name of its whole theme", help=help_, **form.value("name", theme))
        ignored = st.checkbox("Ignore the whole theme", **form.value("ignored", was_ignored))
        if st.button("Save the theme", key=f"save-{form.key}"):
            changed = None if ignored == was_ignored else ignored
            catalogue.edit_theme(app.suite, theme, app.person, name=name, ignored=changed)
            follow_themes(app.suite)
            form.clear()
            done("The theme is saved.")


with page("topics", "See what people ask about. Click a dot or a bar to read examples.") as app:
    busy, topics = jobs.watch(app, "topics"), catalogue.list_topics(app.suite)
    logs, may_build = count_logs(app.suite), app.can("reviewer") and not busy
    if jobs.watch(app, "import", unfinished=True) and not logs:
        st.stop()
    if not logs:
        empty("There are no logs yet.", "import_logs")
    advice = encoder_advice(app.suite)
    if advice and may_build:
        show.notice(advice, "warn")
    if may_build and (advice or not topics):
        build_form(app, f"Find topics in {count(logs, 'log')}", bool(advice))
    if not topics:
        st.stop()
    unplaced = logs - sum(topic.size for topic in topics)
    if (
        unplaced > 0
        and may_build
        and st.button(f"Give {count(unplaced, 'new log')} their topics", type="primary")
    ):
        jobs.start(app, TopicsJob(by=app.person))
    version = digest([vars(topic) for topic in topics])
    left, right = st.columns([3, 2], gap="large")
    with left:
        map_tab, traffic_tab = st.tabs(
            ["Map", "Traffic"], key="view", on_change="rerun", bind="query-params"
        )
        if map_tab.open:
            with map_tab:
                charts.topic_map(catalogue.map_points(app.suite), topics, f"map-{version}")
        else:
            with traffic_tab, st.container(height=560, border=False):
                charts.traffic(topics, f"traffic-{version}")
    with right:
        names = {str(topic.id): f"{topic.name} ({topic.size:,})" for topic in topics}
        themes = count(len({topic.theme for topic in topics}), "theme")
        number = widgets.addressed(f"{count(len(topics), 'topic')} in {themes}", names, "topic")
        chosen = next(topic for topic in topics if str(topic.id) == number)
        examples(app, chosen)
        if app.can("reviewer"):
            with st.expander("Rename, merge or ignore"), errors_shown():
                topic_form(app, chosen, topics)
                theme_form(app, chosen.theme, topics)
    if may_build and not advice:
        with st.expander("Find the topics again. Names that people gave are kept."):
            build_form(app, "Find topics", False)
