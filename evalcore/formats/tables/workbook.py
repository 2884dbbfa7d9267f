"""Excel workbooks. Each cell becomes the string that a CSV of the sheet would hold."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

import openpyxl

from evalcore.core.errors import InputError
from evalcore.formats.tables import limits
from evalcore.formats.tables.grid import Record, read_grid
from evalcore.formats.tables.rows import Rejected, Row

MAX_NOTE_LINES = 5
MAX_ROWS = 1_048_576
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def read_workbook(source: IO[bytes], name: str) -> Iterator[Row | Rejected]:
    """Yield the rows of the first visible sheet that holds a table, skipping sheets of notes."""
    try:
        _check_archive(source, name)
        notes: list[Row | Rejected] = []
        for sheet_index, sheet in enumerate(_sheets(source, results=False)):
            if sheet.sheet_state == "visible":
                rows = read_grid(_records(source, sheet, sheet_index), name, "name every column")
                top = list(islice(rows, MAX_NOTE_LINES + 1))
                is_wide = any(isinstance(row, Row) and len(row.values) > 1 for row in top)
                if is_wide or len(top) > MAX_NOTE_LINES:
                    yield from chain(top, rows)
                    return
                notes = notes or top
        yield from notes
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile or the XML parser raises.
        raise InputError(
            f"{name} is cut off or damaged ({type(error).__name__}). Save it again as XLSX or CSV."
        ) from None


def _check_archive(source: IO[bytes], name: str) -> None:
    """Refuse a zip archive that is not a workbook, or that unpacks to too many bytes."""
    entries = zipfile.ZipFile(source).infolist()
    if not any(entry.filename.startswith("xl/") for entry in entries):
        raise InputError(
            f"{name} is a zip archive, but no Excel workbook. Unpack it, or save it as XLSX or CSV."
        )
    packed, unpacked = source.seek(0, 2), sum(entry.file_size for entry in entries)
    limits.check_expansion(name, packed, unpacked, limits.UPLOAD_BYTES)


def _sheets(source: IO[bytes], *, results: bool) -> list[Any]:
    """Open the worksheets. With `results`, formula cells hold their last computed values."""
    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
        book = openpyxl.load_workbook(source, read_only=True, data_only=results, keep_links=False)
    sheets: list[Any] = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Many programs write wrong ones.
    return sheets


def _records(source: IO[bytes], sheet: Any, sheet_index: int) -> Iterator[Record]:
    """Yield each row's number with its cells as text.

    A formula gives its last result or, if it was never calculated, the text that was typed.
    """
    results, reached = None, 0
    for number, row in enumerate(islice(sheet.iter_rows(), MAX_ROWS), 1):
        if any(cell.data_type == "f" for cell in row):
            results = results or _sheets(source, results=True)[sheet_index].iter_rows()
            computed = next(islice(results, number - reached - 1, None))
            reached = number
            row = [
                typed if result.value is None and result.data_type == "n" else result
                for typed, result in zip(row, computed, strict=True)
            ]
        yield number, [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    """Format a cell as the text that a CSV export of it would hold."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return str(value).upper()
        case int() | float() if value == int(value) and abs(value) < 1e20:
            is_padded = re.fullmatch("0+", cell.number_format or "")
            return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
