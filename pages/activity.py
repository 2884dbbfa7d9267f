"""Who did what."""

import streamlit as st

from evalcore.ui import jobs, widgets
from evalcore.ui.shell import empty, page

PAGE = 100

with page("activity", "Who did what in this suite, newest first.") as app:
    jobs.watch(app, unfinished=True)
    deeds = app.suite.overview.people()
    if not deeds:
        empty("Nothing has happened here yet.", "import_logs")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=360):
            person = widgets.choice("Person", list(deeds), "person", "Everyone")
        offset = widgets.page_offset(
            deeds.get(person or "", sum(deeds.values())), PAGE, "deed_page"
        )
    rows = [
        {
            "UTC": f"{deed.at:%Y-%m-%d %H:%M:%S}",
            "Who": deed.by,
            "Did": deed.action,
            "To": deed.subject,
            "Why": deed.reason,
        }
        for deed in app.suite.overview.activity(person, PAGE, offset)
    ]
    widgets.table(rows)
