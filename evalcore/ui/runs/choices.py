"""Choosing a stored run, a target and a judge."""

from collections.abc import Sequence

import streamlit as st

from evalcore.jobs.spec import judges
from evalcore.model_roles.choices import HOSTED_MODELS
from evalcore.runs.history import StoredRun, list_runs
from evalcore.runs.wording import run_label
from evalcore.text import count
from evalcore.ui import widgets
from evalcore.ui.shell import PageContext, empty

HOSTED = HOSTED_MODELS["anthropic"]


def stored_runs(app: PageContext, at_least: int = 1) -> list[StoredRun]:
    runs = list_runs(app.suite)
    if len(runs) < at_least:
        empty(f"This needs {count(at_least, 'run')}, and the suite has {len(runs)}.", "new_run")
    return runs


def run_choice(label: str, runs: Sequence[StoredRun], key: str, default: int = 0) -> int:
    return int(widgets.addressed(label, {str(r.number): run_label(r) for r in runs}, key, default))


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
