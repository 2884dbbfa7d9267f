"""Turn production LLM logs into a golden eval set that a team can trust.

The names in `__all__` are the public Python API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalcore.core.cases import Case
    from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError
    from evalcore.core.results import Results, load_results
    from evalcore.evals.api import evaluate
    from evalcore.evals.comparison import Comparison, compare
    from evalcore.evals.plan import Filter
    from evalcore.formats.golden import load_cases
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
_MODULES = {
    "core.cases": ("Case",),
    "core.errors": ("CannotMeasureError", "EvalcoreError", "InputError"),
    "core.results": ("Results", "load_results"),
    "evals.api": ("evaluate",),
    "evals.comparison": ("Comparison", "compare"),
    "evals.plan": ("Filter",),
    "formats.golden": ("load_cases",),
    "workspace.suite": ("Suite", "open_suite"),
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that a command loads only what it needs."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"evalcore.{module}"), name)
    raise AttributeError(f"module 'evalcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
