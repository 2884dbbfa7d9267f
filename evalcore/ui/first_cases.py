"""The one-click action that proposes a new suite's first cases and opens Review."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import jobs, show
from evalcore.ui.navigation import switch_page
from evalcore.ui.shell import PageContext, notify
from evalcore.workspace.cases.api import FIRST_CASES

THEN, REVIEW = "then", "review"
"""The redirect to Review is kept in the URL, so it survives a reload but not a page change."""
NOTIFICATIONS = "news of the first cases"
"""A notification slot inside Review's fragment, which the first key press clears."""
JOB_KINDS = "import", "first cases"
EXPLANATION = (
    f"This finds the topics, proposes up to {FIRST_CASES} cases with suggested checks, and opens "
    "Review."
)


def start(app: PageContext, call: "partial[Any]", follow_ups: Sequence[str] = ()) -> NoReturn:
    """Start a job, and open Review when the job ends."""
    st.query_params[THEN] = REVIEW
    jobs.start(app, call, follow_ups)


def offer(app: PageContext) -> None:
    """Offer the action if the suite has logs but no cases. Open Review once it has run."""
    recent = app.jobs.list(JOB_KINDS)
    if not app.can("reviewer") or any(job.is_running for job in recent):
        return
    if st.query_params.get(THEN) == REVIEW:
        _open_review(app)
    if app.suite.cases.counts().is_empty and app.suite.logs.search(limit=1):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Propose the first cases", type="primary"):
                start(app, partial(app.suite.cases.propose_first))
            show.quiet(EXPLANATION)


def _open_review(app: PageContext) -> None:
    """Open Review with the jobs' messages, if the last job proposed cases."""
    shown = app.jobs.to_show(JOB_KINDS)
    ended = [job for job in shown if job.status == "done"]
    outcomes = [job.outcome for job in ended if job.outcome]
    if not ended or ended[-1].kind != "first cases" or outcomes[-1].made_nothing:
        return
    notify(" ".join(outcome.message for outcome in outcomes), slot=NOTIFICATIONS)
    warnings = [warning for outcome in outcomes for warning in outcome.warnings]
    if len(warnings) > jobs.MAX_INLINE_WARNINGS:
        message = f"Import has {count(len(warnings), 'note')} on this. Read them first."
        notify(message, "warn", NOTIFICATIONS)
    elif warnings:
        notify("\n".join(warnings), "warn", NOTIFICATIONS)
    del st.query_params[THEN]
    switch_page(REVIEW)
