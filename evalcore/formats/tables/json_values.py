"""Parsing one JSON value into something that the database can store."""

import json
import math
import re
from typing import Any

from evalcore.core.text import storable
from evalcore.formats.tables import limits

_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


def _finite(text: str) -> float | None:
    """Parse a float, and return None for NaN or infinity."""
    number = float(text)
    return number if math.isfinite(number) else None


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def decode_at(text: str, start: int) -> tuple[Any, int]:
    """Parse the JSON value at `start`, and return it with the index at which it ends.

    Raises ValueError or RecursionError.
    """
    value, end = _decoder.raw_decode(text, start)
    is_flat = text.find("{", start + 1, end) < 0 and text.find("[", start, end) < 0
    if not is_flat and text.count("{", start, end) + text.count("[", start, end) > limits.NESTING:
        check_nesting(value)
    escaped = text.find("\\", start, end) >= 0 and _UNSTORABLE_ESCAPE.search(text, start, end)
    return storable(value) if escaped else value, end


def decode(text: str) -> Any:
    """Parse a text that holds one JSON value, allowing a comma after it."""
    text = text.strip()
    value, end = decode_at(text, 0)
    if end < len(text) and text[end:] != ",":
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def check_nesting(value: Any) -> None:
    """Raise RecursionError if the value is nested more deeply than the limit."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [each for each in level if isinstance(each, dict | list)]
        if not level:
            return
        level = [
            item for each in level for item in (each.values() if isinstance(each, dict) else each)
        ]
    raise RecursionError


def fault(error: Exception) -> str:
    """Describe a decoding error, as the reason for rejecting a row."""
    if isinstance(error, RecursionError):
        return limits.TOO_DEEP
    if isinstance(error, OverflowError):
        return limits.TOO_LONG
    if isinstance(error, json.JSONDecodeError):
        return f"it is cut off or not valid JSON ({error.msg.removesuffix(' at').lower()})"
    return "it holds a number with too many digits"
