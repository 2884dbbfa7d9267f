"""The topics in the logs, the team's categories, and the labelling queue."""

from functools import partial

import streamlit as st

from evalcore.core.text import count
from evalcore.models.encoders import EXACT, FAST
from evalcore.ui import jobs, show
from evalcore.ui.shell import PageContext, empty_state, page
from evalcore.ui.topics.categories import category_list
from evalcore.ui.topics.classification import watch_classification
from evalcore.ui.topics.explorer import explore_topics, topic_table
from evalcore.ui.topics.queue import labelling_queue
from evalcore.workspace.topics.api import ALL_UP_TO, MULTILINGUAL, Topic, TopicOptions

ENCODERS = {FAST: "English, fast", EXACT: "English, full precision", MULTILINGUAL: "Multilingual"}
QUEUE_TAB = "Label logs"
VIEWS = ["Map", "Traffic", "Table", "Categories", QUEUE_TAB]


def build_form(app: PageContext, label: str, logs: int, advised: bool, key: str = "first") -> None:
    last = app.suite.topics.last_options()
    models = list(dict.fromkeys([MULTILINGUAL if advised else last.model, last.model, *ENCODERS]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "Or type the hub id of any sentence-transformers model."
        model = st.selectbox(
            "Encoder",
            models,
            0,
            lambda m: ENCODERS.get(m, m),
            key=f"encoder-{key}",
            help=help_,
            accept_new_options=True,
            width=280,
        )
        number = st.number_input(
            "Number of topics",
            1,
            2000,
            last.count,
            placeholder="Let the logs decide",
            key=f"count-{key}",
            width=240,
        )
        exact = logs > ALL_UP_TO and st.checkbox(
            "Read every message",
            last.exact,
            f"exact-{key}",
            "Slower. Otherwise the encoder reads a sample and what looks new, and the other "
            "messages are placed by their words.",
        )
        if st.button(label, type="primary"):
            options = TopicOptions(model or FAST, number, exact=exact)
            jobs.start(app, partial(app.suite.topics.build, options=options))


def build_buttons(app: PageContext, topics: list[Topic], logs: int) -> None:
    """Offer to build the topics, or to assign new logs to the existing topics."""
    if advice := app.suite.topics.encoder_advice():
        show.notice(advice, "warn")
    if advice or not topics:
        build_form(app, f"Find topics in {count(logs, 'log')}", logs, bool(advice))
    unplaced = logs - sum(topic.size for topic in topics)
    label = f"Give {count(unplaced, 'new log')} their topics"
    if topics and unplaced > 0 and st.button(label, type="primary"):
        jobs.start(app, partial(app.suite.topics.update))


def draw_view(app: PageContext, view: str, topics: list[Topic]) -> None:
    if view == QUEUE_TAB:
        labelling_queue(app)
        return
    watch_classification(app)
    categories = app.suite.categories.names()
    if view == "Categories":
        category_list(app, topics)
    elif not topics:
        show.quiet("There are no topics yet.")
    elif view == "Table":
        topic_table(app, topics, categories)
    else:
        explore_topics(app, topics, categories, as_map=view == "Map")


with page("topics", "See what people ask about, and file it under your own categories.") as app:
    busy, topics = jobs.watch(app, "topics", "topics update"), app.suite.topics.list()
    logs, may_build = app.suite.logs.count(), app.can("reviewer") and not busy
    if jobs.watch(app, "import", hide_done=True) and not logs:
        st.stop()
    if not logs:
        empty_state("There are no logs yet.", "import_logs")
    with st.container():
        if may_build and st.query_params.get("view") != QUEUE_TAB:
            build_buttons(app, topics, logs)
    tabs = st.tabs(VIEWS, key="view", on_change="rerun", bind="query-params")
    view, tab = next((view, tab) for view, tab in zip(VIEWS, tabs, strict=True) if tab.open)
    with tab:
        draw_view(app, view, topics)
    if may_build and topics and view in VIEWS[:3]:
        again = st.expander("Find the topics again. Names that people gave are kept.")
        with again:
            build_form(app, "Find topics", logs, False, "again")
