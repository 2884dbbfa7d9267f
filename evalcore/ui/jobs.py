"""Starts background jobs from a page, and shows their progress and results."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from uuid import uuid4

import streamlit as st

from evalcore.jobs.manager import Job, JobResult
from evalcore.ui import show, widgets
from evalcore.ui.markup import Tone
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, callback, errors_shown
from evalcore.workspace.cases.api import VARIATION

NEXT_STEPS = {
    "import": "topics",
    "pull": "topics",
    "proposal": "review",
    "first cases": "review",
    "drafts": "review",
    "suggested checks": "review",
    "variations": "review",
    "topics": "propose",
    "topics update": "propose",
    "second judge": "disagreements",
}
STATUS_MESSAGES: Mapping[str, str] = {
    "cancelled": "It was cancelled.",
    "interrupted": "It was interrupted. What it had finished is kept.",
}
TONES: Mapping[str, Tone] = {"done": "good", "failed": "bad"}
MAX_INLINE_WARNINGS = 3
POLLING_SCRIPT = Path(__file__).with_name("polling.js").read_text("utf-8")


def start(app: PageContext, call: "partial[Any]", follow_ups: Sequence[str] = ()) -> NoReturn:
    """Run an operation as a job, and redraw the page to show it."""
    app.jobs.start(call, follow_ups)
    st.rerun()


def watch(app: PageContext, *kinds: str, hide_done: bool = False, key_prefix: str = "page") -> bool:
    """Show the jobs of the given kinds (default: all), and return whether one is running.

    `key_prefix` keeps widget keys unique where a page shows the same job twice.
    """
    jobs = app.jobs.to_show(kinds or None)
    with st.container():
        for job in jobs:
            if job.is_running:
                poll(f"{key_prefix}-{job.key}", partial(_draw_progress, app, job.key, key_prefix))
            elif job.status != "done" or not hide_done:
                _draw_outcome(app, job, key_prefix)
    return any(job.is_running for job in jobs)


def show_done(app: PageContext, kind: str) -> None:
    """Show the successful jobs of one kind, on a page that calls `watch` with `hide_done`."""
    for job in app.jobs.to_show([kind]):
        if job.status == "done":
            _draw_outcome(app, job, kind)


def _draw_progress(app: PageContext, key: int, key_prefix: str) -> bool:
    job = next((job for job in app.jobs.list() if job.key == key), None)
    if job is None or not job.is_running:
        st.rerun()
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            show.heading(job.title, below=f"{job.step}. It goes on if you close this tab.")
            st.progress(job.fraction)
        if app.can("reviewer"):
            cancel = partial(app.jobs.cancel, key)
            st.button("Cancel", key=f"cancel-{key_prefix}-{key}", on_click=callback(cancel))
    return True


def _draw_outcome(app: PageContext, job: Job, key_prefix: str) -> None:
    outcome = job.outcome or JobResult(message=STATUS_MESSAGES.get(job.status, ""))
    tone = "bad" if outcome.made_nothing else TONES.get(job.status, "warn")
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():
            show.notice(f"{job.title}. {outcome.message}", "plain" if outcome.number else tone)
        if outcome.number:
            link("runs", "Open the run", run=outcome.number)
        elif tone == "good" and job.kind in NEXT_STEPS:
            queue = {"queue": VARIATION} if job.kind == "variations" else {}
            link(NEXT_STEPS[job.kind], None, **queue)
        if app.can("reviewer"):
            actions = {"Resume": app.jobs.resume} if job.can_resume else {}
            for label, action in (actions | {"Dismiss": app.jobs.dismiss}).items():
                work = callback(partial(action, job.key))
                st.button(label, key=f"{label}-{key_prefix}-{job.key}", on_click=work)
    if len(outcome.warnings) > MAX_INLINE_WARNINGS:
        widgets.table([{"Notes": warning} for warning in outcome.warnings])
    else:
        show.warnings(outcome.warnings)


@st.fragment
def poll(name: str, draw: Callable[[], bool]) -> None:
    """Call `draw` about once a second, until it returns False. `name` is unique on the page.

    Never use Streamlit's `run_every`. Its timer also fires during a rerun or a page change, and
    that late request refers to a fragment that no longer exists, which blanks the tab.
    `polling.js` sends a request only while no other is in flight.
    """
    is_active = True
    with errors_shown():
        is_active = draw()
    if is_active:
        with st.container(key=f"unseen-timer-{name}"):
            timer = st.components.v2.component("polling", js=POLLING_SCRIPT)
            # New data tells the script that its request was answered.
            timer(key=f"timer-{name}", data=uuid4().hex, on_tick_change=lambda: None)
