"""Choosing a stored run, a target and a judge, and resuming a run that stopped."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from evalcore.core.errors import InputError
from evalcore.core.stats import interval_text
from evalcore.core.text import count
from evalcore.evals.reports.summaries import headline, passes, possible_rate
from evalcore.models.chat.prices import dollars
from evalcore.ui import jobs, show, widgets
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty
from evalcore.workspace.api import HOSTED_MODELS, offered_judges
from evalcore.workspace.runs.api import StoredRun
from evalcore.workspace.runs.display import run_label

HOSTED = HOSTED_MODELS["anthropic"]
RUNS_IN_VIEW = 5


def stored_runs(app: PageContext, at_least: int = 1) -> list[StoredRun]:
    runs = app.suite.runs.list()
    if len(runs) < at_least:
        empty(f"This needs {count(at_least, 'run')}, and the suite has {len(runs)}.", "new_run")
    return runs


def run_choice(label: str, runs: Sequence[StoredRun], key: str, default: int = 0) -> int:
    return int(widgets.addressed(label, {str(r.number): run_label(r) for r in runs}, key, default))


def run_table(runs: Sequence[StoredRun]) -> StoredRun:
    """Draw a table of the runs, and return the one that the address holds, or else the newest."""
    rows = list(map(_row, runs))
    chosen = widgets.pick(runs, rows, "run", lambda run: run.number, rows_high=RUNS_IN_VIEW, Run=55)
    return (chosen or runs)[0]


def _row(run: StoredRun) -> dict[str, object]:
    summary, rate = run.summary, possible_rate(run.summary)
    return {
        "Run": run.number,
        "UTC": f"{summary.run_at:%Y-%m-%d %H:%M}",
        "Target": summary.target.name,
        "Verdict": "Stopped early" if summary.stopped else headline(summary),
        "Passed": passes(summary),
        "Pass rate": f"{rate.value:.0%}" if rate else "",
        "95% interval": interval_text(rate.value, rate.low, rate.high) if rate else "",
        "Cost": dollars(summary.cost.total),
        "By": summary.owner,
        "Description": summary.description,
    }


def target_and_judge(app: PageContext) -> tuple[str, str]:
    """Draw the choices of a target and a judge.

    Code and addresses can be reached only by the names that evalcore.toml gives them.
    """
    left, right = st.columns(2)
    with left:
        target = widgets.model_choice("What to test", [*app.settings.targets, *HOSTED], "target")
    with right:
        judge = widgets.model_choice("Judge", [*offered_judges(app.settings), HOSTED[0]], "judge")
    return target, judge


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
        options = app.suite.runs.options_to_resume(run)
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
            jobs.start(app, partial(app.suite.runs.resume, number=run.number, max_cost=limit))
    if ceiling:
        show.quiet(f"The server's settings allow at most {dollars(ceiling)} at a time.")
