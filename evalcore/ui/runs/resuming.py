"""Resuming a stored run that stopped early."""

from collections.abc import Sequence

import streamlit as st

from evalcore.errors import InputError
from evalcore.jobs.run_jobs import ResumeJob, resumable_options
from evalcore.models.chat.prices import dollars
from evalcore.runs.history import StoredRun
from evalcore.ui import jobs, show
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext

HELP = (
    "Answers that it had are reused, unless the target or the judge has changed since. "
    "The whole is kept as a new run."
)


def resuming(app: PageContext, run: StoredRun, runs: Sequence[StoredRun], *, busy: bool) -> None:
    """Offer to finish a stopped run, or link to the run that went on from it."""
    for later in runs:
        if later.options and later.options.resumes == run.number:
            link("runs", f"It was resumed as run {later.number}", run=later.number)
            return
    if not app.can("reviewer"):
        return
    try:
        options = resumable_options(run, app.settings)
    except InputError as error:
        show.quiet(str(error))
        return
    ceiling = app.settings.run.max_cost
    with st.container(horizontal=True, vertical_alignment="bottom"):
        limit = st.number_input(
            "Spending limit for the rest, in US dollars",
            1e-4,
            value=None if options.run.max_cost is None else max(options.run.max_cost, 1e-4),
            step=1.0,
            format="%g",
            placeholder="None",
            key=f"resume-limit-{run.number}",
            width=300,
        )
        if st.button("Resume the run", type="primary", help=HELP, disabled=busy):
            jobs.start(app, ResumeJob(by=app.person, number=run.number, max_cost=limit))
    if ceiling:
        show.quiet(f"The server's settings allow at most {dollars(ceiling)} at a time.")
