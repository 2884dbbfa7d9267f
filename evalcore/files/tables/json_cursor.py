"""Streaming of a JSON document of any size, a value at a time."""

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
    """A position in a JSON stream, with its line number.

    ijson streams too, but it tells no line numbers and can't go on after a broken record.
    """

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

    def look(self) -> tuple[Any, int]:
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
        value, length = self.look()
        self.move(length)
        return value

    def is_cut_off(self, error: Exception) -> bool:
        """Return whether this error came from the file's ending too soon."""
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
