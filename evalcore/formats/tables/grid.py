"""Rows of cells under a header, as CSV files and worksheets have them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from evalcore.core.errors import InputError
from evalcore.core.text import shorten, storable
from evalcore.formats.tables import limits
from evalcore.formats.tables.rows import Rejected, Row

RECORDS_ABOVE_HEADER = 10
RECORDS_TO_COMPARE = 30
TOO_WIDE = f"it has more than the limit of {limits.COLUMNS:,} cells"
TOTALS = ("total", "totals", "grand total", "sum")

_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_UNIT = re.compile(r"[^\s]{1,12}|[(\[].{1,20}[)\]]|\d+ (to|-) \d+")
_UNIT_OF_TEXT = re.compile(
    r"(?i)[-–]?|[(\[].{1,20}[)\]]|text|string|utc|[ymd]{2,4}[-/.][ymdhs/.: -]+"
)

Record = tuple[int, list[str] | str]
"""The line on which a record starts, and its cells or the reason why it has none."""


def read_grid(records: Iterator[Record], name: str, remedy: str) -> Iterator[Row | Rejected]:
    """Find the header among the records, and yield the rows below it.

    `remedy` is the advice given for a row that has more cells than the header.
    """
    records = (
        (line, cells if isinstance(cells, str) or len(cells) <= limits.COLUMNS else TOO_WIDE)
        for line, cells in records
        if "".join(cells).strip()
    )
    top = list(islice(records, RECORDS_TO_COMPARE))
    if not top:
        return
    start = _header_position(top)
    header = _column_names(top[start], name)
    below = top[start + 1 :]
    if len(header) > 1 and _starts_with_units(below):
        yield Rejected(name, below.pop(0)[0], "it is a row of units")
    for line, cells in chain(below, records):
        if isinstance(cells, str):
            yield Rejected(name, line, cells)
        elif len(cells) > len(header) and "".join(cells[len(header) :]).strip():
            reason = f"it has {len(cells)} cells, but the header has {len(header)}"
            yield Rejected(name, line, f"{reason}; {remedy}")
        elif cells[0].strip().lower() in TOTALS and _only_sums(cells[1:]):
            yield Rejected(name, line, "it is a row of totals")
        elif cells != top[start][1] or len(cells) == 1:  # Joined files repeat their header.
            yield Row(line, dict(zip(header, map(storable, cells), strict=False)), header)


def is_unnamed(column: str) -> bool:
    """Return whether a column's name is the one made for an empty cell of the header."""
    return re.fullmatch(r"column \d+", column) is not None


def _only_sums(cells: list[str]) -> bool:
    """Whether the cells look like a row of totals: some numbers, some blanks and no letters."""
    text = "".join(cells)
    return "" in cells and any(map(str.isdigit, text)) and not any(map(str.isalpha, text))


def _starts_with_units(records: list[Record]) -> bool:
    """Whether the first row has units above columns of numbers, and no data in any column."""
    if not records or isinstance(first := records[0][1], str):
        return False
    rows = [cells for _, cells in records[1:] if not isinstance(cells, str)]
    has_unit = False
    for index, cell in enumerate(map(str.strip, first)):
        column = [text for row in rows if index < len(row) and (text := row[index].strip())]
        is_numeric = bool(column) and all(map(_NUMBER.fullmatch, column))
        if is_numeric and _UNIT.fullmatch(cell) and not _NUMBER.fullmatch(cell):
            has_unit = True
        elif not _UNIT_OF_TEXT.fullmatch(cell):
            return False
    return has_unit


def _header_position(top: list[Record]) -> int:
    """Return the header's index, skipping titles and notes above it.

    A title or a note fills at most half as many cells as the table's rows.
    """
    rows = [[] if isinstance(cells, str) else cells for _, cells in top]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    wide = (index for index, cells in enumerate(filled) if cells > max(1, usual / 2))
    start = next(wide, 0)
    below = [len(cells) > 1 for cells in rows[start:] if cells]
    is_table = len(below) > 1 and sum(below) > 0.8 * len(below)
    return start if is_table and start < RECORDS_ABOVE_HEADER else 0


def _column_names(record: Record, name: str) -> list[str]:
    """Return the header's column names, numbering the empty ones. Raise for a repeated name."""
    line, cells = record
    if isinstance(cells, str):
        raise InputError(f"{name}: the header on line {line} can't be read: {cells}.")
    header = [storable(cell).strip() or f"column {number}" for number, cell in enumerate(cells, 1)]
    duplicates = [column for column, times in Counter(header).items() if times > 1]
    if duplicates:
        raise InputError(f"{name} has two columns named {shorten(duplicates[0])!r}. Rename one.")
    return header
