"""Turn production LLM logs into a golden eval set that a team can trust.

The names in `__all__` are the public Python API. Every submodule is internal.
"""

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError
from evalcore.core.results import Results, load_results
from evalcore.evals.api import evaluate
from evalcore.evals.comparison import Comparison, compare
from evalcore.evals.plan import Filter
from evalcore.formats.golden import load_cases

__all__ = [
    "CannotMeasureError",
    "Case",
    "Comparison",
    "EvalcoreError",
    "Filter",
    "InputError",
    "Results",
    "compare",
    "evaluate",
    "load_cases",
    "load_results",
]
