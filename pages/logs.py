"""Search the logs, read any conversation, and note what went wrong."""

import streamlit as st

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.messages import user_texts
from evalcore.core.text import count, shorten
from evalcore.ui import show, widgets
from evalcore.ui.classification import watch_classification
from evalcore.ui.failures import MODES_TAB, annotation_queue, failure_modes
from evalcore.ui.log_view import log_detail
from evalcore.ui.production import QUEUE_TAB
from evalcore.ui.shell import PageContext, empty_state, page
from evalcore.workspace.logs.api import OutcomeFilter, Query

PAGE_SIZE = 50
OUTCOMES: dict[str | None, OutcomeFilter] = {
    "Thumbs up": "positive",
    "Thumbs down": "negative",
    "Error": "error",
    "Failed, with no case yet": "unguarded",
}


def search_logs(app: PageContext) -> None:
    if not app.suite.logs.search(limit=1):
        empty_state("There are no logs yet.", "import_logs")
    topics = {f"{topic.name} ({topic.id})": topic.id for topic in app.suite.topics.list()}
    tools = app.suite.logs.tools()
    categories = app.suite.categories.names()
    watch_classification(app)
    widths = [4, *([3] if categories else []), 3, 3, *([3, 2] if tools else [])]
    search, *filters = st.columns(widths, vertical_alignment="bottom")
    category = None
    if categories:
        with filters.pop(0):
            category = widgets.url_filter("Category", [*categories, UNCATEGORISED], "in_category")
    by_topic, by_outcome, *by_call = filters
    text = search.text_input(
        "Search", key="words", placeholder="Words in the conversation", bind="query-params"
    )
    with by_topic:
        topic = widgets.url_filter("Topic", list(topics), "in_topic")
    with by_outcome:
        outcome = widgets.url_filter("Outcome", list(filter(None, OUTCOMES)), "outcome")
    tool, failed_call = None, False
    if tools:
        with by_call[0]:
            tool = widgets.url_filter("Tool", tools, "tool")
        failed_call = by_call[1].checkbox("Failed call", key="failed_call", bind="query-params")
    query = Query(text, topics.get(topic or ""), OUTCOMES.get(outcome), tool, failed_call, category)
    total = app.suite.logs.count(query)
    if not total:
        empty_state("No log matches. Try fewer words, or clear a filter.")
    left, right = st.columns(2, gap="medium")
    with left:
        listing = st.container()
        with st.container(horizontal=True, vertical_alignment="center"):
            show.quiet(f"{count(total, 'log')}. Click one to read it.")
            offset = widgets.page_offset(total, PAGE_SIZE, "log_page")
        logs = app.suite.logs.search(query, "latest", PAGE_SIZE, offset)
        rows = [
            {
                "Message": shorten(s.log.words, 120) or "(empty message)",
                "Category" if categories else "Topic": s.category if categories else s.topic_name,
                "Outcome": s.log.outcome,
                "Turns": len(user_texts(s.log.history)) + 1,
            }
            for s in logs
        ]
        with listing:
            chosen = widgets.select_rows(
                logs, rows, "logs", Message=280, Topic=130, Category=130, Outcome=80, Turns=55
            )
    with right:
        log_detail(app, (chosen or logs)[0], categories)


VIEWS = {"Search": search_logs, QUEUE_TAB: annotation_queue, MODES_TAB: failure_modes}
PURPOSE = "Read the conversations, and note what goes wrong. Held-out cases' logs are left out."
with page("logs", PURPOSE) as app:
    view, tab = widgets.view_tabs(list(VIEWS))
    with tab:
        VIEWS[view](app)
