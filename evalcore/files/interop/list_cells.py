"""Lists in text cells, as JSON, pandas and NumPy write them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from evalcore.files.tables.table import parse_json_cell

LONGEST_LITERAL = 1_000_000
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


def list_in(cell: Any) -> list[Any] | None:
    """Return the list that a cell is or spells, or None if it holds anything else."""
    value = parse_json_cell(cell)
    if isinstance(value, str) and value.startswith("[") and len(value) <= LONGEST_LITERAL:
        if re.fullmatch(rf"\[(?:(?:{_STRING})\s*+)++\]", value):
            # NumPy writes no commas, and Python would join its strings into one.
            value = f"[{', '.join(re.findall(_STRING, value))}]"
        faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*faults), warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(value)))
    return value if isinstance(value, list) else None
