"""The topics as a table that can be sorted, and edited in place."""

import pandas as pd
import streamlit as st

from evalcore.cases import UNCATEGORISED
from evalcore.errors import EvalcoreError
from evalcore.golden.refiling import follow_logs
from evalcore.golden.topic_edits import edit_topic
from evalcore.golden.wording import new_ids_line, withdrawal_line
from evalcore.text import digest
from evalcore.topics.catalogue import Topic
from evalcore.ui import show
from evalcore.ui.shell import PageContext, callback, tell

REFUSED = "refused-topic-edits"


def topic_table(app: PageContext, topics: list[Topic], categories: list[str]) -> None:
    """Draw the table, busiest first. A change is saved as it is made, and moves no row."""
    ids = [topic.id for topic in topics]
    order = st.session_state.setdefault(f"topic-order-{digest(sorted(ids), app.suite.key)}", ids)
    topics = sorted(topics, key=lambda topic: order.index(topic.id))
    key = f"topics-{digest([t.id for t in topics], st.session_state.get(REFUSED), app.suite.key)}"

    def save() -> None:
        saved = st.session_state.setdefault(f"{key}-saved", {})
        for place, cells in st.session_state[key]["edited_rows"].items():
            new = {
                name: value for name, value in cells.items() if saved.get((place, name)) != value
            }
            saved |= {(place, name): value for name, value in new.items()}
            try:
                if new and (ids := edit_topic(app.suite, topics[place].id, app.person, **new)):
                    tell(new_ids_line(ids))
            except EvalcoreError:
                st.session_state[REFUSED] = key  # A new table shows the stored value again.
                raise
        if withdrawn := follow_logs(app.suite):
            tell(withdrawal_line(withdrawn))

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
