"""Selectors for runs, targets and judges."""

from collections.abc import Sequence

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import widgets
from evalcore.ui.shell import PageContext, empty_state
from evalcore.workspace.api import HOSTED_MODELS, offered_judges
from evalcore.workspace.runs.api import StoredRun
from evalcore.workspace.runs.display import run_label

HOSTED = HOSTED_MODELS["anthropic"]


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
