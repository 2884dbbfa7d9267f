"""Walking through a JSON document of any size, a value at a time."""

import json
import re
from typing import IO, Any

from evalcore.files.tables import limits
from evalcore.files.tables.json_values import decode_at

CHUNK = 256 * 1024
MARGIN = 64
"""A value that ends or fails this near the end of the buffer may only be cut by it."""

_GAP = re.compile(r"[\s,]*")


class Cursor:
    """ijson streams too, but it tells no line numbers and can't go on after a broken record."""

    def __init__(self, stream: IO[str]) -> None:
        self.line = 1
        self.exhausted = False
        self._stream = stream
        self._text = ""
        self._at = 0
        self._ended = False

    def peek(self) -> str:
        """Move past spaces and commas, and return the next character: none at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self.move(gap.end() - self._at if gap else 0)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def move(self, length: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + length)
        self._at += length

    def look(self) -> tuple[Any, int]:
        """Return the next value and its length, without moving."""
        while True:
            try:
                value, end = decode_at(self._text, self._at)
                if end - self._at > limits.ROW_CHARACTERS:
                    raise OverflowError
                if self._ended or end < len(self._text) - MARGIN:
                    return value, end - self._at
            except json.JSONDecodeError as error:
                if self._ended or not self._at_the_edge(error):
                    raise
            if len(self._text) - self._at > limits.ROW_CHARACTERS + MARGIN:
                raise OverflowError
            self._fill()

    def take(self) -> Any:
        self.peek()
        value, length = self.look()
        self.move(length)
        return value

    def is_cut_off(self, error: Exception) -> bool:
        """Whether this error came from the file's ending too soon."""
        return self._ended and isinstance(error, json.JSONDecodeError) and self._at_the_edge(error)

    def line_of(self, error: Exception) -> int:
        is_here = isinstance(error, json.JSONDecodeError) and error.doc is self._text
        return self.line + (
            self._text.count("\n", self._at, getattr(error, "pos", 0)) if is_here else 0
        )

    def sees(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.match(self._text, self._at))

    def starts_a_line(self) -> bool:
        _, found, indent = self._text[max(0, self._at - MARGIN) : self._at].rpartition("\n")
        return bool(found) and not indent.strip()

    def skip_to_sibling(self) -> bool:
        """Move to the next line on which an object starts with this one's indentation."""
        before = self._text[max(0, self._at - MARGIN) : self._at].rpartition("\n")[2]
        sibling = "\n" + re.sub(r"\S", " ", before) + "{"
        while (found := self._text.find(sibling, self._at)) < 0:
            self.move(max(0, len(self._text) - self._at - len(sibling)))
            if not self._fill():
                self._at, self.exhausted = len(self._text), True
                return False
        self.move(found + 1 - self._at)
        return True

    def _at_the_edge(self, error: json.JSONDecodeError) -> bool:
        return error.pos >= len(self._text) - MARGIN or error.msg.startswith("Unterminated")

    def _fill(self) -> bool:
        waiting = len(self._text) - self._at
        more = self._stream.read(max(CHUNK, waiting))
        kept = max(0, self._at - MARGIN)
        self._text, self._at = self._text[kept:] + more, self._at - kept
        self._ended = not more
        return bool(more)
