"""JSON and JSON Lines. The content says which it is, since extensions mislead."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from evalcore.errors import InputError
from evalcore.files.tables import limits
from evalcore.files.tables.json_cursor import Cursor
from evalcore.files.tables.json_values import decode, fault
from evalcore.files.tables.lines import bounded_lines
from evalcore.files.tables.rows import Rejected, Row

WRAPPER_KEYS = frozenset(
    (
        "data",
        "logs",
        "rows",
        "records",
        "items",
        "results",
        "cases",
        "examples",
        "goldens",
        "runs",
        "traces",
        "resourceSpans",
        "batches",
    )
)
RECORD_KEYS = frozenset(("input", "inputs", "messages", "question", "query", "prompt", "text"))
"""An object with one of these is a record, whatever lists it holds."""
LINES_TO_SNIFF = 20

_WRAPPER_START = re.compile(
    rf'\{{[^\[]{{0,2000}}?"(?:{"|".join(sorted(WRAPPER_KEYS))})"\s*:\s*\[\s*\{{'
)
_DECODE_ERRORS = (ValueError, RecursionError, OverflowError)


def read_json_records(stream: IO[str], head: str, name: str) -> Iterator[Row | Rejected]:
    """Yield the objects of an array, of an array in a wrapper object, or of one line each."""
    return _json_lines(stream, name) if _is_json_lines(head) else _document(Cursor(stream), name)


def _is_json_lines(head: str) -> bool:
    filled = list(islice(filter(None, map(str.strip, head.split("\n"))), LINES_TO_SNIFF))
    if len(filled) < 2:
        return False
    if filled[0].startswith("["):
        return all(line.startswith("[{") for line in filled[:2])
    objects = re.findall(r"(?m)^[ \t]*\{.*\}[ \t,]*$", "\n".join(filled))
    opens = filled[0] == "{" or filled[0].endswith("[")
    return len(objects) >= len(filled) / 3 and not opens


def _json_lines(stream: IO[str], name: str) -> Iterator[Row | Rejected]:
    for number, line in enumerate(bounded_lines(stream), 1):
        if line is None:
            yield Rejected(name, number, limits.TOO_LONG)
        elif not line.isspace():
            try:
                # Files that were joined keep their byte-order marks.
                value = decode(line.removeprefix("\ufeff"))
            except _DECODE_ERRORS as error:
                yield Rejected(name, number, fault(error))
                continue
            if isinstance(value, dict):
                yield Row(number, value)
            elif isinstance(value, list):
                yield from (_row(each, number, name) for each in _records_of(value))
            else:
                yield _row(value, number, name)


def _records_of(items: list[Any]) -> list[Any]:
    """Return a list's items as records, or the whole list as one if it is a chat."""
    is_chat = all(isinstance(item, dict) and "role" in item for item in items)
    return [items] if is_chat else items


def _document(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    while first := cursor.peek():
        line = cursor.line
        try:
            if first == "[":
                yield from _array(cursor, name)
            else:
                yield from _outer_object(cursor, name)
        except _DECODE_ERRORS as error:
            yield _recover(cursor, error, Rejected(name, line, fault(error)))


def _outer_object(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    """Yield a lone record, or those of a wrapper such as `{"data": [...]}`, however long."""
    try:
        value, length = cursor.look()
    except _DECODE_ERRORS:
        if not cursor.matches(_WRAPPER_START):
            raise
    else:
        if not _is_wrapper(value):
            yield _row(value, cursor.line, name)
            cursor.move(length)
            return
    cursor.move(1)
    while cursor.peek() not in ("}", ""):
        key = cursor.take()
        if cursor.peek() != ":" or not isinstance(key, str):
            raise json.JSONDecodeError("Expecting a name and a colon", "", 0)
        cursor.move(1)
        if cursor.peek() == "[" and key in WRAPPER_KEYS:
            yield from _array(cursor, name)
        else:
            cursor.take()
    cursor.move(1)


def _is_wrapper(value: Any) -> bool:
    if not isinstance(value, dict) or not RECORD_KEYS.isdisjoint(value):
        return False
    lists = [value[key] for key in WRAPPER_KEYS & value.keys() if isinstance(value[key], list)]
    return any(not items or isinstance(items[0], dict) for items in lists)


def _array(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    cursor.move(1)
    while (first := cursor.peek()) != "]":
        line = cursor.line
        if not first:
            if not cursor.exhausted:
                yield Rejected(name, line, "the file is cut off here, before its closing bracket")
            return
        try:
            yield _row(cursor.take(), line, name)
        except _DECODE_ERRORS as error:
            yield _recover(cursor, error, Rejected(name, line, fault(error)))
    cursor.move(1)


def _recover(cursor: Cursor, error: Exception, broken: Rejected) -> Rejected:
    """Move past a broken record, and return its rejection.

    A broken record costs only itself, unless nothing shows where the next one starts.
    """
    if (line := cursor.line_of(error)) != broken.line:
        broken = Rejected(broken.file, broken.line, f"{broken.reason} at line {line}")
    is_last = cursor.is_cut_off(error)
    is_laid_out = cursor.starts_a_line()
    if not cursor.skip_to_sibling() and not is_last and not is_laid_out:
        raise InputError(f"{broken}.")
    return broken


def _row(value: Any, line: int, name: str) -> Row | Rejected:
    if isinstance(value, dict):
        return Row(line, value)
    if isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
        return Row(line, {"messages": value})
    return Rejected(name, line, "it is not a JSON object with named fields")
