"""The topics in the logs, the team's categories, and the labelling queue."""

from functools import partial

import pandas as pd
import streamlit as st

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import EvalcoreError
from evalcore.core.text import count, digest, shorten
from evalcore.models.encoders import EXACT, FAST
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.categories import category_list, labelling_queue
from evalcore.ui.classification import watch_classification
from evalcore.ui.forms import Form
from evalcore.ui.navigation import link
from evalcore.ui.shell import (
    PageContext,
    callback,
    empty_state,
    errors_shown,
    notify,
    notify_and_rerun,
    page,
)
from evalcore.workspace.cases.display import new_ids_line, withdrawal_line
from evalcore.workspace.logs.api import Query
from evalcore.workspace.topics.api import ALL_UP_TO, MULTILINGUAL, Topic, TopicOptions
from evalcore.workspace.topics.display import topics_summary

ENCODERS = {FAST: "English, fast", EXACT: "English, full precision", MULTILINGUAL: "Multilingual"}
QUEUE_TAB = "Label logs"
VIEWS = ["Map", "Traffic", "Table", "Categories", QUEUE_TAB]
EXAMPLES = 6
REFUSED = "refused-topic-edits"


def explore_topics(
    app: PageContext, topics: list[Topic], categories: list[str], *, as_map: bool
) -> None:
    """Draw the topics as a map or as bars, next to the selected topic's details."""
    version = digest([vars(topic) for topic in topics])
    left, right = st.columns([3, 2], gap="large")
    with left:
        if as_map:
            charts.topic_map(app.suite.topics.map_points(), topics, f"map-{version}")
        else:
            with st.container(height=560, border=False):
                charts.traffic(topics, f"traffic-{version}")
    with right:
        names = {str(topic.id): f"{topic.name} ({topic.size:,})" for topic in topics}
        number = widgets.url_select(topics_summary(topics, bool(categories)), names, "topic")
        chosen = next(topic for topic in topics if str(topic.id) == number)
        topic_examples(app, chosen)
        if app.can("reviewer"):
            with st.expander("Rename, merge or ignore"), errors_shown():
                topic_form(app, chosen, topics, categories)
                if not categories:
                    theme_form(app, chosen.theme, topics)


def topic_examples(app: PageContext, topic: Topic) -> None:
    labels = count(topic.size, "log"), topic.theme, "ignored" if topic.ignored else None
    show.heading(topic.name, *labels, below=", ".join(topic.keywords))
    logs = app.suite.logs.search(Query(topic=topic.id), "typical", 5 * EXAMPLES)
    messages = list(dict.fromkeys(shorten(each.log.input, 240) for each in logs))[:EXAMPLES]
    show.cards(("", message, []) for message in messages)
    link("logs", "Read all its logs", in_topic=f"{topic.name} ({topic.id})")


def topic_form(app: PageContext, topic: Topic, topics: list[Topic], categories: list[str]) -> None:
    themes = list(dict.fromkeys([topic.theme, *categories, *(each.theme for each in topics)]))
    others = {each.id: each.name for each in topics if each.id != topic.id}
    form = Form(app, "topic", topic.id)
    with st.container(border=True):
        name = st.text_input("Name", **form.value("name", topic.name))
        theme = st.selectbox(
            "Category" if categories else "Theme",
            accept_new_options=True,
            **form.choice("theme", themes, topic.theme),
        )
        merged = st.multiselect(
            "Merge other topics into this one", **form.choices("merged", others)
        )
        ignored = st.checkbox(
            "Ignore it: withdraw its proposals, make no more, and count no traffic",
            **form.value("ignored", topic.ignored),
        )
        if st.button("Save the topic", key=f"save-{form.key}"):
            new_ids = app.suite.topics.edit(topic.id, name=name, theme=theme, ignored=ignored)
            new_ids += app.suite.topics.merge(topic.id, merged)
            form.clear()
            finish_edit(app, "topic", new_ids)


def theme_form(app: PageContext, theme: str, topics: list[Topic]) -> None:
    was_ignored = all(each.ignored for each in topics if each.theme == theme)
    form = Form(app, "theme", theme)
    with st.container(border=True):
        help_ = "Another theme's name merges the two. Approved cases keep their category."
        name = st.text_input("Name of its whole theme", help=help_, **form.value("name", theme))
        ignored = st.checkbox("Ignore the whole theme", **form.value("ignored", was_ignored))
        if st.button("Save the theme", key=f"save-{form.key}"):
            changed = None if ignored == was_ignored else ignored
            new_ids = app.suite.topics.edit_theme(theme, name=name, ignored=changed)
            form.clear()
            finish_edit(app, "theme", new_ids)


def finish_edit(app: PageContext, noun: str, new_ids: list[str]) -> None:
    effects = withdrawal_line(app.suite.categories.update_cases()), new_ids_line(new_ids)
    notify_and_rerun(" ".join(filter(None, [f"The {noun} is saved.", *effects])))


def topic_table(app: PageContext, topics: list[Topic], categories: list[str]) -> None:
    """Draw an editable table of topics. Edits are saved at once, and don't reorder the rows."""
    ids = [topic.id for topic in topics]
    order = st.session_state.setdefault(f"topic-order-{digest(sorted(ids), app.suite.key)}", ids)
    topics = sorted(topics, key=lambda topic: order.index(topic.id))
    key = f"topics-{digest([t.id for t in topics], st.session_state.get(REFUSED), app.suite.key)}"

    def save() -> None:
        saved = st.session_state.setdefault(f"{key}-saved", {})
        for index, cells in st.session_state[key]["edited_rows"].items():
            new = {
                name: value for name, value in cells.items() if saved.get((index, name)) != value
            }
            saved |= {(index, name): value for name, value in new.items()}
            try:
                if new and (ids := app.suite.topics.edit(topics[index].id, **new)):
                    notify(new_ids_line(ids))
            except EvalcoreError:
                st.session_state[REFUSED] = key  # A new table shows the stored value again.
                raise
        if withdrawn := app.suite.categories.update_cases():
            notify(withdrawal_line(withdrawn))

    column = st.column_config
    theme = column.TextColumn("Theme", required=True, width=280)
    if categories:
        options = [*categories, UNCATEGORISED]
        theme = column.SelectboxColumn("Category", options=options, required=True, width=280)
    rows = [
        {"name": t.name, "theme": t.theme, "size": t.size, "ignored": t.ignored}
        | {"keywords": ", ".join(t.keywords)}
        for t in topics
    ]
    show.quiet("Click a heading to sort. Double-click a cell to change it, which saves it at once.")
    st.data_editor(
        pd.DataFrame(rows),
        key=key,
        on_change=callback(save),
        hide_index=True,
        height=min(560, 35 * len(rows) + 38),
        disabled=["size", "keywords"] if app.can("reviewer") else True,
        column_config={
            "name": column.TextColumn("Topic", required=True, width=280),
            "theme": theme,
            "size": column.NumberColumn("Logs", width=70),
            "ignored": column.CheckboxColumn("Ignored", help="It gets no proposals.", width=80),
            "keywords": column.TextColumn("Keywords"),
        },
    )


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
    view, tab = widgets.view_tabs(VIEWS)
    with tab:
        draw_view(app, view, topics)
    if may_build and topics and view in VIEWS[:3]:
        again = st.expander("Find the topics again. Names that people gave are kept.")
        with again:
            build_form(app, "Find topics", logs, False, "again")
