"""Turn production LLM logs into a golden eval set that a team can trust.

The names in `__all__` are the public Python API. Every submodule is internal.
"""

from evalcore.api import evaluate
from evalcore.cases import Case
from evalcore.engine.comparison import Comparison, compare
from evalcore.engine.slices import Filter
from evalcore.errors import CannotMeasureError, EvalcoreError, InputError
from evalcore.files.golden import load_cases
from evalcore.results import Results, load_results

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
