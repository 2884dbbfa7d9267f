"""Selectors for runs, targets and judges."""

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
from evalcore.ui.shell import PageContext, empty_state
from evalcore.workspace.api import HOSTED_MODELS, offered_judges
from evalcore.workspace.runs.api import StoredRun
from evalcore.workspace.runs.display import run_label

HOSTED = HOSTED_MODELS["anthropic"]
RUNS_IN_VIEW = 5


def stored_runs(app: PageContext, at_least: int = 1) -> list[StoredRun]:
    """Return the suite's runs, or stop the page if there are too few."""
    runs = app.suite.runs.list()
    if len(runs) < at_least:
        empty_state(
            f"This needs {count(at_least, 'run')}, and the suite has {len(runs)}.", "new_run"
        )
    return runs


def run_choice(label: str, runs: Sequence[StoredRun], key: str, default: int = 0) -> int:
    return int(widgets.url_select(label, {str(r.number): run_label(r) for r in runs}, key, default))


def run_table(runs: Sequence[StoredRun]) -> StoredRun:
    """Draw a table of runs, and return the selected run or else the newest."""
    rows = list(map(run_row, runs))
    chosen = widgets.select_rows(
        runs, rows, "run", lambda run: run.number, visible_rows=RUNS_IN_VIEW, Run=55
    )
    return (chosen or runs)[0]


def run_row(run: StoredRun) -> dict[str, object]:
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
    """Draw the target and judge selectors.

    Code and HTTP targets can be chosen only by their names in evalcore.toml.
    """
    left, right = st.columns(2)
    with left:
        target = widgets.model_choice("What to test", [*app.settings.targets, *HOSTED], "target")
    with right:
        judge = widgets.model_choice("Judge", [*offered_judges(app.settings), HOSTED[0]], "judge")
    return target, judge


RESUME_HELP = (
    "Answers that it had are reused, unless the target or the judge has changed since. "
    "The whole is kept as a new run."
)


def offer_resume(
    app: PageContext, run: StoredRun, runs: Sequence[StoredRun], *, busy: bool
) -> None:
    """Offer to resume a stopped run, or link to the run that resumed it."""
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
        if st.button("Resume the run", type="primary", help=RESUME_HELP, disabled=busy):
            jobs.start(app, partial(app.suite.runs.resume, number=run.number, max_cost=limit))
    if ceiling:
        show.quiet(f"The server's settings allow at most {dollars(ceiling)} at a time.")
