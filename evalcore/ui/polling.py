"""Parts of a page that refresh themselves, such as a job's progress.

Never use Streamlit's `run_every`. Its timer also fires during a rerun or a page change, and that
late request refers to a fragment that no longer exists, which blanks the tab. `polling.js` sends
a request only while no other is in flight.
"""

from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

import streamlit as st

from evalcore.ui.shell import errors_shown

SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


@st.fragment
def poll(name: str, draw: Callable[[], bool]) -> None:
    """Call `draw` about once a second, until it returns False. `name` is unique on the page."""
    is_active = True
    with errors_shown():
        is_active = draw()
    if is_active:
        with st.container(key=f"unseen-timer-{name}"):
            timer = st.components.v2.component("polling", js=SCRIPT)
            # New data tells the script that its request was answered.
            timer(key=f"timer-{name}", data=uuid4().hex, on_tick_change=lambda: None)
