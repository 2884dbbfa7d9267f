"""CSV and XLSX output in which text stays text, and is read back the same."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from evalcore.core.errors import InputError

SheetFormat = Literal["csv", "xlsx"]

LONGEST_CELL = 32_767
MARKER = "[a cell can't hold this value: leave this marker to keep it]"

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_ILLEGAL_IN_CELL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")


def format_of(name: str) -> SheetFormat:
    """Return the format that a file name's extension stands for."""
    if not name.lower().endswith((".csv", ".xlsx")):
        raise InputError(f"A spreadsheet's name ends in .csv or .xlsx, and {name} doesn't.")
    return "csv" if name.lower().endswith(".csv") else "xlsx"


def fits(text: str) -> bool:
    """Return whether a spreadsheet cell can hold this text unchanged.

    Excel counts UTF-16 units, and reads `_x0041_` as an escape. One unit is reserved for the
    apostrophe that escapes a formula.
    """
    return len(text.encode("utf-16-le")) // 2 < LONGEST_CELL and not _ILLEGAL_IN_CELL.search(text)


def fit_to_cell(text: str) -> str:
    """Make text fit a cell, replacing what it can't hold and saying if it is cut short.

    This loses text, so use it only for cells that are never imported again.
    """
    text = _ILLEGAL_IN_CELL.sub("\ufffd", text)
    return (
        text
        if fits(text)
        else f"{text[: LONGEST_CELL // 2 - 50]}\n[Cut short. Read the rest in the app.]"
    )


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would read as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def sheet_bytes(
    columns: Mapping[str, int], rows: Sequence[Mapping[str, str]], form: SheetFormat
) -> bytes:
    """Return a CSV or XLSX file of the rows, with `MARKER` for text that no cell can hold.

    `columns` gives each name its width in characters.
    """
    cells = [[row.get(name, "") for name in columns] for row in rows]
    table = [list(columns), *([cell if fits(cell) else MARKER for cell in row] for row in cells)]
    if form == "xlsx":
        return _workbook(table, list(columns.values()))
    stream = io.StringIO()
    csv.writer(stream).writerows(map(escape_formula, row) for row in table)
    return stream.getvalue().encode("utf-8-sig")  # Without a BOM, Excel guesses the encoding.


def _workbook(table: list[list[str]], widths: list[int]) -> bytes:
    """Serialize rows as an XLSX file in which every cell is text."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.freeze_panes = "B2"
    for number, width in enumerate(widths, 1):
        column = sheet.column_dimensions[get_column_letter(number)]
        column.width, column.number_format = width, "@"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate(table, 1):
        for number, text in enumerate(row, 1):
            # The cell's type stops a formula, so escape only what would be unescaped.
            cell = sheet.cell(line, number, escape_formula(text) if text.startswith("'") else text)
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
            cell.quotePrefix = bool(_FORMULA.match(text))
    for heading in sheet[1]:
        heading.font = Font(bold=True)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()
