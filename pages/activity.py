"""Who did what."""

import streamlit as st

from evalcore.ui import jobs, widgets
from evalcore.ui.shell import empty_state, page

PAGE_SIZE = 100

with page("activity", "Who did what in this suite, newest first.") as app:
    jobs.watch(app, hide_done=True)
    counts = app.suite.overview.people()
    if not counts:
        empty_state("Nothing has happened here yet.", "import_logs")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=360):
            person = widgets.url_filter("Person", list(counts), "person", "Everyone")
        total = counts.get(person or "", sum(counts.values()))
        offset = widgets.page_offset(total, PAGE_SIZE, "deed_page")
    rows = [
        {
            "UTC": f"{event.at:%Y-%m-%d %H:%M:%S}",
            "Who": event.by,
            "Did": event.action,
            "To": event.subject,
            "Why": event.reason,
        }
        for event in app.suite.overview.activity(person, PAGE_SIZE, offset)
    ]
    widgets.table(rows)
