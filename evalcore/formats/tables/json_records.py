"""A streaming reader of JSON and JSON Lines. The content says which it is, not the extension.

Exports are often cut off, concatenated, or damaged in one row, and streaming parsers such as ijson
stop at the first error. This reader finds each record, reports the line of a bad one, and goes on.
"""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from evalcore.core.errors import InputError
from evalcore.core.text import storable
from evalcore.formats.tables import limits
from evalcore.formats.tables.limits import bounded_lines
from evalcore.formats.tables.rows import Rejected, Row, column_key

CHUNK = 256 * 1024
MARGIN = 64
"""A value that ends or fails this close to the end of the buffer may continue in the next chunk."""

WRAPPER_KEYS = frozenset(
    ("data", "logs", "rows", "records", "items", "results", "cases", "examples", "goldens")
) | {"runs", "traces", "resourceSpans", "batches"}
RECORD_KEYS = frozenset(("input", "inputs", "messages", "question", "query", "prompt", "text"))
"""An object with one of these is a record, whatever lists it holds."""
QUESTION_KEYS = RECORD_KEYS - {"text"} | {"user_input", "user_message", "instruction", "utterance"}
CHAT_KEYS = frozenset(
    ("conversation", "conversations", "turns", "role", "from", "speaker", "sender", "author")
)
LINES_TO_SNIFF = 20

_WRAPPER_START = re.compile(
    rf'\{{[^\[]{{0,2000}}?"(?:{"|".join(sorted(WRAPPER_KEYS))})"\s*:\s*\[\s*\{{'
)
_DECODE_ERRORS = (ValueError, RecursionError, OverflowError)
_GAP = re.compile(r"[\s,]*")
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


class Cursor:
    """A position in a JSON stream, with its line number."""

    def __init__(self, stream: IO[str]) -> None:
        self.line = 1
        self.exhausted = False
        self._stream = stream
        self._text = ""
        self._position = 0
        self._ended = False

    def peek(self) -> str:
        """Move past spaces and commas, and return the next character: none at the end."""
        while True:
            gap = _GAP.match(self._text, self._position)
            self.move(gap.end() - self._position if gap else 0)
            if self._position < len(self._text) or not self._fill():
                return self._text[self._position : self._position + 1]

    def move(self, length: int) -> None:
        """Advance by this many characters."""
        self.line += self._text.count("\n", self._position, self._position + length)
        self._position += length

    def peek_value(self) -> tuple[Any, int]:
        """Return the next value and its length, without moving."""
        while True:
            try:
                value, end = decode_at(self._text, self._position)
                if end - self._position > limits.ROW_CHARACTERS:
                    raise OverflowError
                if self._ended or end < len(self._text) - MARGIN:
                    return value, end - self._position
            except json.JSONDecodeError as error:
                if self._ended or not self._is_at_buffer_end(error):
                    raise
            if len(self._text) - self._position > limits.ROW_CHARACTERS + MARGIN:
                raise OverflowError
            self._fill()

    def take(self) -> Any:
        """Return the next value, and move past it."""
        self.peek()
        value, length = self.peek_value()
        self.move(length)
        return value

    def is_cut_off(self, error: Exception) -> bool:
        """Return whether this error was caused by the file ending too soon."""
        return (
            self._ended
            and isinstance(error, json.JSONDecodeError)
            and self._is_at_buffer_end(error)
        )

    def line_of(self, error: Exception) -> int:
        """Return the line of a decoding error, or the current line for any other error."""
        is_here = isinstance(error, json.JSONDecodeError) and error.doc is self._text
        return self.line + (
            self._text.count("\n", self._position, getattr(error, "pos", 0)) if is_here else 0
        )

    def matches(self, pattern: re.Pattern[str]) -> bool:
        """Return whether the buffered text matches the pattern at this position."""
        return bool(pattern.match(self._text, self._position))

    def starts_a_line(self) -> bool:
        """Return whether only indentation precedes this position on its line."""
        _, found, indent = self._text[max(0, self._position - MARGIN) : self._position].rpartition(
            "\n"
        )
        return bool(found) and not indent.strip()

    def skip_to_sibling(self) -> bool:
        """Move to the next line on which an object starts with this one's indentation."""
        before = self._text[max(0, self._position - MARGIN) : self._position].rpartition("\n")[2]
        sibling = "\n" + re.sub(r"\S", " ", before) + "{"
        while (found := self._text.find(sibling, self._position)) < 0:
            self.move(max(0, len(self._text) - self._position - len(sibling)))
            if not self._fill():
                self._position, self.exhausted = len(self._text), True
                return False
        self.move(found + 1 - self._position)
        return True

    def _is_at_buffer_end(self, error: json.JSONDecodeError) -> bool:
        return error.pos >= len(self._text) - MARGIN or error.msg.startswith("Unterminated")

    def _fill(self) -> bool:
        """Read more of the stream into the buffer, and return whether there was any."""
        unread = len(self._text) - self._position
        more = self._stream.read(max(CHUNK, unread))
        kept = max(0, self._position - MARGIN)
        self._text, self._position = self._text[kept:] + more, self._position - kept
        self._ended = not more
        return bool(more)


def read_json_records(stream: IO[str], head: str, name: str) -> Iterator[Row | Rejected]:
    """Yield the objects of an array, of an array in a wrapper object, or of one line each."""
    return (
        _json_lines(stream, name) if _is_json_lines(head) else _document_rows(Cursor(stream), name)
    )


def _is_json_lines(head: str) -> bool:
    """Whether the start of a file looks like one JSON record on each line."""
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
                yield Rejected(name, number, describe_error(error))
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


def _document_rows(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    """Yield the rows of each top-level array or object, since files may be concatenated."""
    while first := cursor.peek():
        line = cursor.line
        try:
            if first == "[":
                yield from _array_rows(cursor, name)
            else:
                yield from _object_rows(cursor, name)
        except _DECODE_ERRORS as error:
            yield _recover(cursor, error, Rejected(name, line, describe_error(error)))


def _object_rows(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    """Yield a lone record, or those of a wrapper such as `{"data": [...]}`, however long."""
    try:
        value, length = cursor.peek_value()
    except _DECODE_ERRORS:
        if not cursor.matches(_WRAPPER_START):
            raise
        keys = set(WRAPPER_KEYS)
    else:
        if not (keys := _list_keys(value)):
            yield _row(value, cursor.line, name)
            cursor.move(length)
            return
    cursor.move(1)
    while cursor.peek() not in ("}", ""):
        key = cursor.take()
        if cursor.peek() != ":" or not isinstance(key, str):
            raise json.JSONDecodeError("Expecting a name and a colon", "", 0)
        cursor.move(1)
        if cursor.peek() == "[" and key in keys:
            yield from _array_rows(cursor, name)
        else:
            cursor.take()
    cursor.move(1)


def _list_keys(value: Any) -> set[str]:
    """Return the keys under which an object holds its records. A record itself has none."""
    if not isinstance(value, dict) or not RECORD_KEYS.isdisjoint(value):
        return set()
    lists = {key: items for key, items in value.items() if isinstance(items, list)}
    if any(
        not lists[key] or isinstance(lists[key][0], dict) for key in WRAPPER_KEYS & lists.keys()
    ):
        return set(WRAPPER_KEYS)
    if len(value) > 1:
        return set()
    return {key for key, items in lists.items() if _holds_questions(key, items)}


def _holds_questions(key: str, items: list[Any]) -> bool:
    """Whether a list holds separate records that each have a question, and not one chat's turns."""
    names = set(map(column_key, items[0])) if items and isinstance(items[0], dict) else set()
    return not names.isdisjoint(QUESTION_KEYS) and CHAT_KEYS.isdisjoint({column_key(key), *names})


def _array_rows(cursor: Cursor, name: str) -> Iterator[Row | Rejected]:
    """Yield a row for each element of the array at the cursor."""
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
            yield _recover(cursor, error, Rejected(name, line, describe_error(error)))
    cursor.move(1)


def _recover(cursor: Cursor, error: Exception, broken: Rejected) -> Rejected:
    """Move past a broken record, and return its rejection.

    Raises InputError if nothing shows where the next record starts.
    """
    if (line := cursor.line_of(error)) != broken.line:
        broken = Rejected(broken.file, broken.line, f"{broken.reason} at line {line}")
    is_last = cursor.is_cut_off(error)
    starts_a_line = cursor.starts_a_line()
    if not cursor.skip_to_sibling() and not is_last and not starts_a_line:
        raise InputError(f"{broken}.")
    return broken


def _row(value: Any, line: int, name: str) -> Row | Rejected:
    """Make a row of a JSON object or of a list of chat messages, and reject any other value."""
    if isinstance(value, dict):
        return Row(line, value)
    if isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
        return Row(line, {"messages": value})
    return Rejected(name, line, "it is not a JSON object with named fields")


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


def describe_error(error: Exception) -> str:
    """Describe a decoding error, as the reason for rejecting a row."""
    if isinstance(error, RecursionError):
        return limits.TOO_DEEP
    if isinstance(error, OverflowError):
        return limits.TOO_LONG
    if isinstance(error, json.JSONDecodeError):
        return f"it is cut off or not valid JSON ({error.msg.removesuffix(' at').lower()})"
    return "it holds a number with too many digits"
