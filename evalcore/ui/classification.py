"""Classifies logs in a background job, so that no page waits after a correction."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore.ui import jobs, show
from evalcore.ui.shell import PageContext

IN_PROGRESS = "Filing the logs. You can go on meanwhile."


def start_classification(app: PageContext, *, ask: bool = False) -> bool:
    """Start classifying if anything has changed, and return whether the job is running.

    `ask` also refills the labelling queue. A failed job blocks new ones until it is dismissed.
    """
    if recent := app.jobs.list(["filing"]):
        return any(job.is_running for job in recent)
    if not app.can("reviewer") or not (ask or app.suite.categories.need_classification()):
        return False
    app.jobs.start(partial(app.suite.categories.reclassify, ask=ask))
    return True


def watch_classification(app: PageContext, *, ask: bool = False) -> bool:
    """Start classifying if needed, and rerun the page when done. Return whether the job runs."""
    if start_classification(app, ask=ask):
        jobs.poll("until-filed", partial(_rerun_when_done, app))
        return True
    jobs.watch(app, "filing")
    return False


def poll_classification(app: PageContext, draw: Callable[[], None]) -> None:
    """Call `draw` repeatedly while the job runs, without rerunning the rest of the page."""

    def part() -> bool:
        is_running = start_classification(app)
        draw()
        if is_running:
            show.quiet(IN_PROGRESS)
        else:
            jobs.watch(app, "filing")
        return is_running

    jobs.poll("while-filing", part)


def _rerun_when_done(app: PageContext) -> bool:
    if not start_classification(app):
        st.rerun()
    show.quiet(IN_PROGRESS)
    return True
