"""Starting a job from a page, and showing how it goes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from evalcore.jobs.manager import Job, JobResult
from evalcore.ui import show, widgets
from evalcore.ui.markup import Tone
from evalcore.ui.navigation import link
from evalcore.ui.polling import refreshing
from evalcore.ui.shell import PageContext, callback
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
ENDINGS: Mapping[str, str] = {
    "cancelled": "It was cancelled.",
    "interrupted": "It was interrupted. What it had finished is kept.",
}
TONES: Mapping[str, Tone] = {"done": "good", "failed": "bad"}
FEW_WARNINGS = 3


def start(app: PageContext, call: "partial[Any]", follow_ups: Sequence[str] = ()) -> NoReturn:
    """Run an operation as a job, and redraw the page to show it."""
    app.jobs.start(call, follow_ups)
    st.rerun()


def watch(app: PageContext, *kinds: str, unfinished: bool = False, place: str = "page") -> bool:
    """Show the jobs of these kinds, or of all, and say whether one is running.

    A part of a page names its `place`, since the page may show the same job too.
    """
    jobs = app.jobs.to_show(kinds or None)
    with st.container():
        for job in jobs:
            if job.status == "running":
                refreshing(f"{place}-{job.key}", partial(_running, app, job.key, place))
            elif job.status != "done" or not unfinished:
                _ended(app, job, place)
    return any(job.status == "running" for job in jobs)


def show_done(app: PageContext, kind: str) -> None:
    """Show the finished jobs of a kind, on a page that watches only unfinished ones."""
    for job in app.jobs.to_show([kind]):
        if job.status == "done":
            _ended(app, job, kind)


def _running(app: PageContext, key: int, place: str) -> bool:
    job = next((job for job in app.jobs.list() if job.key == key), None)
    if job is None or job.status != "running":
        st.rerun()
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            show.heading(job.title, below=f"{job.step}. It goes on if you close this tab.")
            st.progress(job.fraction)
        if app.can("reviewer"):
            cancel = partial(app.jobs.cancel, key)
            st.button("Cancel", key=f"cancel-{place}-{key}", on_click=callback(cancel))
    return True


def _ended(app: PageContext, job: Job, place: str) -> None:
    outcome = job.outcome or JobResult(message=ENDINGS.get(job.status, ""))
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
                st.button(label, key=f"{label}-{place}-{job.key}", on_click=work)
    if len(outcome.warnings) > FEW_WARNINGS:
        widgets.table([{"Notes": warning} for warning in outcome.warnings])
    else:
        for warning in outcome.warnings:
            show.notice(warning, "warn")
