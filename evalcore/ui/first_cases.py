"""The one action that takes a suite from its first logs to Review."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import jobs, show
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext, tell
from evalcore.workspace.cases.api import FIRST_CASES

THEN, REVIEW = "then", "review"
"""The address says that Review comes next, so a reload keeps that and another page forgets it."""
NEWS = "news of the first cases"
"""Review shows it among the case's own parts, so that the first key press takes it away."""
KINDS = "import", "first cases"
EXPLANATION = (
    f"This finds the topics, proposes up to {FIRST_CASES} cases with suggested checks, and opens "
    "Review."
)


def start(app: PageContext, call: "partial[Any]", follow_ups: Sequence[str] = ()) -> NoReturn:
    """Start a job after which Review opens."""
    st.query_params[THEN] = REVIEW
    jobs.start(app, call, follow_ups)


def offer(app: PageContext) -> None:
    """Offer the action to a suite with logs and no case, and open Review once it has ended."""
    found = app.jobs.list(KINDS)
    if not app.can("reviewer") or any(job.status == "running" for job in found):
        return
    if st.query_params.get(THEN) == REVIEW:
        _open_review(app)
    if app.suite.cases.counts().is_empty and app.suite.logs.search(limit=1):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Propose the first cases", type="primary"):
                start(app, partial(app.suite.cases.propose_first))
            show.quiet(EXPLANATION)


def _open_review(app: PageContext) -> None:
    """Go to Review with what the jobs said, if the last of them proposed cases."""
    shown = app.jobs.to_show(KINDS)
    ended = [job for job in shown if job.status == "done"]
    outcomes = [job.outcome for job in ended if job.outcome]
    if not ended or ended[-1].kind != "first cases" or outcomes[-1].made_nothing:
        return
    tell(" ".join(outcome.message for outcome in outcomes), place=NEWS)
    warnings = [warning for outcome in outcomes for warning in outcome.warnings]
    if len(warnings) > jobs.FEW_WARNINGS:
        tell(f"Import has {count(len(warnings), 'note')} on this. Read them first.", "warn", NEWS)
    elif warnings:
        tell("\n".join(warnings), "warn", NEWS)
    del st.query_params[THEN]
    go(REVIEW)
