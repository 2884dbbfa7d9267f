"""Text and tables for a terminal. Users' text is never read as markup or escape codes."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

COLOURS = {"PASS": "green", "WARN": "yellow", "FAIL": "red", "unmeasured": "dim"}


_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """Wrap a string for printing literally: no markup, and control characters replaced."""
    return Text(_CONTROL.sub("\ufffd", text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Build a terminal table of literal text, with grades such as PASS in colour."""
    columns = (Column(plain(name), overflow="fold") for name in header)
    rendered = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        rendered.add_row(*(plain(cell, COLOURS.get(cell, "")) for cell in row))
    return rendered
