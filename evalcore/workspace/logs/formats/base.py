"""The two kinds of log format, and safe access to records of unknown shape."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from evalcore.core.text import as_text
from evalcore.formats.tables.json_values import decode
from evalcore.formats.tables.table import parse_json_cell

Record = dict[str, Any]
Kind = Literal["trace", "model", "tool", "retrieval", "aside", "other"]
"""An aside, such as a guardrail or an embedding, is no part of the conversation."""


@dataclass(frozen=True)
class Chats:
    """A format with one conversation in each row.

    `columns` maps the fields that the format fixes, or returns None for another format's row.

    Teams add columns of their own to such files, so the other fields are guessed as in any table.
    """

    name: str
    columns: Callable[[Record], dict[str, str] | None]


@dataclass
class Step:
    """A span, run or call. Those of one `trace` make one log, and those of one `id` are merged."""

    trace: str | None
    id: str | None = None
    parent: str | None = None
    kind: Kind | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    said: list[Record] = field(default_factory=list)
    """Messages that were recorded one by one, in place of `input` and `output`."""
    system: Any = None
    retrieved: list[Any] = field(default_factory=list)
    """Documents that are recorded apart from `output`."""
    start: Any = None
    model: str | None = None
    user: str | None = None
    conversation: str | None = None
    error: str | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    log_id: str | None = None
    """The log's id, where that is not the trace's."""
    is_truncated: bool = False
    """The tracing SDK's limits cut some of its messages."""
    cut_input: Any = None
    """What was left of its messages, where `input` is a better reading or they are unusable."""


@dataclass(frozen=True)
class Traces:
    """A format whose rows are the steps of traces.

    `no_input` tells why a trace of this format may lack the person's message, and the remedy.

    `is_sequel` marks the rows of a file that only completes another, such as a batch's results.
    """

    name: str
    recognises: Callable[[Record], bool]
    steps: Callable[[Record], Iterable[Step]]
    no_input: str
    is_sequel: Callable[[Record], bool] = lambda record: False
    has_results_apart: bool = False


Format = Chats | Traces


NOTHING = frozenset(("", "null", "none", "nan", "nat", "n/a", "na", "-", "{}", "[]"))
"""How exports spell a missing time, error or conversation. Messages are never read so."""
ENCODINGS = 3
LONGEST_LITERAL = 1_000_000

_STRING = re.compile(r"""(?s)((['"])(?:\\.?|(?!\2).)*+\2?)(\s+(?=['"]))?""")
"""A string in Python's spelling, and the space before another that follows with no comma."""


def decoded(value: Any) -> Any:
    """Undo JSON inside strings. A number stays text, since a person may have typed it."""
    for _ in range(ENCODINGS):
        if not isinstance(value, str) or value.lstrip()[:1] not in ('"', "[", "{"):
            break
        try:
            value = decode(value)
        except (ValueError, RecursionError):
            return _literal(value)
    return value


def _literal(text: str) -> Any:
    """Read a list or a dict in Python's spelling, as pandas writes one into a CSV cell.

    NumPy writes a list of strings with no commas, which Python would read as one string.
    """
    is_literal = text.lstrip("[").startswith(("{'", "'")) or text.startswith('["')
    if is_literal and len(text) <= LONGEST_LITERAL:
        faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*faults), warnings.catch_warnings(action="ignore"):
            source = _STRING.sub(lambda found: f"{found[1]}," if found[3] else found[1], text)
            return decode(json.dumps(ast.literal_eval(source)))
    return text


def at(value: Any, *paths: str) -> Any:
    """Return the first thing found along these dotted paths, which may lead through JSON text."""
    for path in paths:
        found = _follow(value, path)
        if found is not None and found != "":
            return found
    return None


def _follow(value: Any, path: str) -> Any:
    while path:
        value = decoded(value)
        if isinstance(value, dict) and path in value:
            return value[path]
        step, _, path = path.partition(".")
        if isinstance(value, dict):
            while step not in value and path:  # A key may hold dots of its own.
                more, _, path = path.partition(".")
                step += f".{more}"
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and len(step) < 9:
            value = next(iter(value[int(step) : int(step) + 1]), None)
        else:
            return None
    return value


def without(fields: dict[str, Any], path: str) -> dict[str, Any]:
    """Return a copy that lacks what a dotted path leads to."""
    step, _, rest = path.partition(".")
    if path not in fields and isinstance(inner := parse_json_cell(fields.get(step)), dict):
        if remainder := without(inner, rest):
            return fields | {step: remainder}
        path = step
    return {key: value for key, value in fields.items() if key != path}


def objects(value: Any) -> list[dict[str, Any]]:
    value = decoded(value)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def stated(value: Any) -> str | None:
    if value is None:
        return None
    text = as_text(value).strip()
    return None if text.lower() in NOTHING else text


def name_at(value: Any, *paths: str) -> str | None:
    """Return an id, a name or a message, without the extra quotes that some exports add."""
    return next(filter(None, (stated(decoded(at(value, path))) for path in paths)), None)
