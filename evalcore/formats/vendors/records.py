"""Safe access to records of unknown shape, whose values may be JSON inside strings."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from evalcore.core.text import as_text
from evalcore.formats.tables.json_records import decode
from evalcore.formats.tables.table import parse_json_cell

Record = dict[str, Any]

NULL_MARKERS = frozenset(("", "null", "none", "nan", "nat", "n/a", "na", "-", "{}", "[]"))
"""What exports write for a missing time, error or id. This never applies to a message's text."""
MAX_JSON_LAYERS = 3
MAX_LITERAL_LENGTH = 1_000_000

_STRING = re.compile(r"""(?s)((['"])(?:\\.?|(?!\2).)*+\2?)(\s+(?=['"]))?""")
"""A Python string literal, and any space before another literal that follows without a comma."""


def parse_embedded(value: Any) -> Any:
    """Parse a string that holds JSON or a Python list or dict. Other values are unchanged.

    A number stays a string, since a user may have typed it.
    """
    for _ in range(MAX_JSON_LAYERS):
        if not isinstance(value, str) or value.lstrip()[:1] not in ('"', "[", "{"):
            break
        try:
            value = decode(value)
        except (ValueError, RecursionError):
            is_literal = value.lstrip("[").startswith(("{'", "'")) or value.startswith('["')
            return parse_python_literal(value) if is_literal else value
    return value


def parse_python_literal(text: str) -> Any:
    """Parse a list or dict as pandas writes it into a CSV cell, or else return the text.

    NumPy writes a list of strings without commas, which Python would join into one string.
    """
    if len(text) <= MAX_LITERAL_LENGTH:
        errors = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            source = _STRING.sub(lambda found: f"{found[1]}," if found[3] else found[1], text)
            return decode(json.dumps(ast.literal_eval(source)))
    return text


def at(value: Any, *paths: str) -> Any:
    """Return the first non-empty value at these dotted paths, which may lead through JSON text."""
    for path in paths:
        found = _follow_path(value, path)
        if found is not None and found != "":
            return found
    return None


def _follow_path(value: Any, path: str) -> Any:
    """Return the value at one dotted path, or None if there is none."""
    while path:
        value = parse_embedded(value)
        if isinstance(value, dict) and path in value:
            return value[path]
        step, _, path = path.partition(".")
        if isinstance(value, dict):
            while step not in value and path:  # A key may itself contain dots.
                more, _, path = path.partition(".")
                step += f".{more}"
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and len(step) < 9:
            value = next(iter(value[int(step) : int(step) + 1]), None)
        else:
            return None
    return value


def without(fields: Record, path: str) -> Record:
    """Return a copy of a record without the value at a dotted path."""
    step, _, rest = path.partition(".")
    if path not in fields and isinstance(inner := parse_json_cell(fields.get(step)), dict):
        if remainder := without(inner, rest):
            return fields | {step: remainder}
        path = step
    return {key: value for key, value in fields.items() if key != path}


def dicts_in(value: Any) -> list[Record]:
    """Return the dicts in a list, which may be JSON text. Any other value has none."""
    value = parse_embedded(value)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text_or_none(value: Any) -> str | None:
    """Return a value as stripped text, or None if it is blank or a marker such as `null`."""
    if value is None:
        return None
    text = as_text(value).strip()
    return None if text.lower() in NULL_MARKERS else text


def text_at(value: Any, *paths: str) -> str | None:
    """Return the first non-null text at these dotted paths, without any extra JSON quoting."""
    return next(
        filter(None, (text_or_none(parse_embedded(at(value, path))) for path in paths)), None
    )
