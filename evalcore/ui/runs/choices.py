"""Choosing a stored run, a target and a judge."""

from collections.abc import Sequence

import streamlit as st

from evalcore.engine.reports.rates import passes, possible_rate
from evalcore.engine.reports.wording import headline
from evalcore.jobs.spec import judges
from evalcore.model_roles.choices import HOSTED_MODELS
from evalcore.models.chat.prices import dollars
from evalcore.runs.history import StoredRun, list_runs
from evalcore.runs.wording import run_label
from evalcore.stats import interval_text
from evalcore.text import count
from evalcore.ui import widgets
from evalcore.ui.shell import PageContext, empty

HOSTED = HOSTED_MODELS["anthropic"]
RUNS_IN_VIEW = 5


def stored_runs(app: PageContext, at_least: int = 1) -> list[StoredRun]:
    runs = list_runs(app.suite)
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
        judge = widgets.model_choice("Judge", [*judges(app.settings), HOSTED[0]], "judge")
    return target, judge
