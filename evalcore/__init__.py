"""Turn production LLM logs into a golden eval set that a team can trust.

The names in `__all__` are the public Python API. Every submodule is internal.
"""

from typing import TYPE_CHECKING, Any

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError
from evalcore.core.results import Results, load_results
from evalcore.evals.api import evaluate
from evalcore.evals.comparison import Comparison, compare
from evalcore.evals.plan import Filter
from evalcore.formats.golden import load_cases

if TYPE_CHECKING:
    from evalcore.workspace.suite import Suite, open_suite

__all__ = [
    "CannotMeasureError",
    "Case",
    "Comparison",
    "EvalcoreError",
    "Filter",
    "InputError",
    "Results",
    "Suite",
    "compare",
    "evaluate",
    "load_cases",
    "load_results",
    "open_suite",
]


def __getattr__(name: str) -> Any:
    """Import the workspace API on first use, since running a golden file needs no database."""
    if name not in ("Suite", "open_suite"):
        raise AttributeError(f"module 'evalcore' has no attribute {name!r}")
    from evalcore.workspace import suite

    return getattr(suite, name)
