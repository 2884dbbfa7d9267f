"""Reading rows of cells under a header: CSV and TSV files, and Excel workbooks.

Each cell of a workbook becomes the string that a CSV of the sheet would hold.
"""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

from evalcore.core.errors import InputError
from evalcore.core.text import shorten, storable
from evalcore.formats.tables import limits
from evalcore.formats.tables.limits import bounded_lines
from evalcore.formats.tables.rows import Rejected, Row, column_key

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
SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
"""A control character that text lacks, so that each line of a one-column file is one cell."""
TEXT_COLUMNS = frozenset(("input", "message", "prompt", "query", "question", "text", "utterance"))
RECORDS_TO_SNIFF = 200
MAX_REREAD_LINES = 5_000_000
"""After an unclosed quote, the following lines are read again. This limits the total."""
BROKEN_QUOTE = "a quote is left open, or text follows a closing quote"

NumberedLine = tuple[int, str | None]
"""A line's number and its text, which is None if the line is too long."""

csv.field_size_limit(2**31 - 1)
MAX_NOTE_LINES = 5
MAX_ROWS = 1_048_576
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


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


def read_delimited(stream: IO[str], head: str, name: str) -> Iterator[Row | Rejected]:
    """Yield the rows of a delimited file. The separator is detected from `head`, its first text."""
    lines = enumerate(bounded_lines(stream), 1)
    if hint := re.match(r'sep=([^\r\n"])[\r\n]', head):
        separator = hint[1]
        next(lines)
    elif _is_one_column(head):
        separator = NO_SEPARATOR
    else:
        separator = max(SEPARATORS, key=lambda each: _separator_score(head, each))
    remedy = f"put quotes around text that holds {separator!r}"
    return read_grid(_records(lines, separator, _is_spaced(head, separator), name), name, remedy)


def _is_one_column(head: str) -> bool:
    """Whether the first line is the header of a single text column, and not a table's title.

    A header has a usual name for such a column, or is one word above a sentence.
    """
    lines = filter(None, (line.strip().strip('"') for line in io.StringIO(head, None)))
    first, second = next(lines, ""), next(lines, "")
    if not re.fullmatch(r"[\w-]+( \w+)?", first):
        return False
    if column_key(first).rpartition("_")[2] in TEXT_COLUMNS:
        return True
    cells = re.split(f"[{SEPARATORS}]", second)
    is_sentence = all(" " in cell for cell in cells[1:]) and second.endswith((".", "?", "!"))
    return " " not in first and is_sentence


def _is_spaced(head: str, separator: str) -> bool:
    """Return whether spaces after the separator should be skipped.

    A space before every filled, unquoted cell of the first rows is only layout.
    """
    opening = re.sub(r'"[^"]*"', "", head).splitlines()[:RECORDS_ABOVE_HEADER]
    cells = [cell for line in opening for cell in line.split(separator)[1:] if cell]
    is_header_spaced = f"{separator} " in next((each for each in opening if separator in each), "")
    return is_header_spaced and all(cell.startswith(" ") for cell in cells)


def _separator_score(head: str, separator: str) -> float:
    """Score a separator by the share of records that it splits into the same number of cells."""
    records = csv.reader(io.StringIO(head, None), delimiter=separator)
    widths = [len(cells) for cells in islice(filter(None, records), RECORDS_TO_SNIFF)]
    agreeing = Counter(widths)
    fit = max((agreeing[width] for width in widths[:RECORDS_ABOVE_HEADER] if width > 1), default=0)
    if fit and widths[0] > 1:
        return fit / len(widths) + 1
    return fit / len(widths) if fit > 1 and fit >= len(widths) / 3 else 0


def _records(
    lines: Iterator[NumberedLine], separator: str, is_spaced: bool, name: str
) -> Iterator[Record]:
    """Yield each record's line number with its cells, or with the reason why it is unreadable.

    After a broken record, reading resumes on the line after its first line.
    """
    retry: deque[NumberedLine] = deque()
    record_lines: list[NumberedLine] = []
    length = reread = 0

    def next_line() -> str | None:
        nonlocal length
        entry = retry.popleft() if retry else next(lines, None)
        if entry is None:
            return None
        record_lines.append(entry)
        length += len(entry[1] or "")
        if entry[1] is None or length > limits.ROW_CHARACTERS:
            raise OverflowError
        return entry[1]

    def start_reading() -> Iterator[list[str]]:
        feed = iter(next_line, None)
        return csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=is_spaced)

    reader = start_reading()
    while True:
        record_lines.clear()
        length = 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except (csv.Error, OverflowError) as error:
            first, text = record_lines[0]
            if text and separator == "\t" and text.count("\t") and len(record_lines) == 1:
                # Tab-separated files often quote nothing, so their quotes are only text.
                yield first, text.rstrip("\r\n").split("\t")
            elif isinstance(error, csv.Error) and (trimmed := _trimmed(record_lines, separator)):
                retry.extendleft(reversed(trimmed))
                reader = start_reading()
                continue
            else:
                yield first, BROKEN_QUOTE if isinstance(error, csv.Error) else limits.TOO_LONG
            reread += len(record_lines) - 1
            if reread > MAX_REREAD_LINES:
                raise InputError(
                    f"{name}, line {first}: too many quotes are left open. Export it again."
                ) from None
            retry.extendleft(reversed(record_lines[1:]))
            reader = start_reading()
        else:
            yield record_lines[0][0], cells


def _trimmed(lines: list[NumberedLine], separator: str) -> list[NumberedLine] | None:
    """Remove the spaces after closing quotes from a record's last line. None if it has none."""
    *earlier, (number, last) = lines
    before, delimiter = "".join(text or "" for _, text in earlier), re.escape(separator)
    quoted_cell = rf'((?:^|{delimiter}) *+"(?:[^"]|"")*+") *(?={delimiter}|[\r\n]|\Z)'
    trimmed = re.sub(quoted_cell, r"\1", before + (last or ""))[len(before) :]
    return [*earlier, (number, trimmed)] if trimmed != last else None


def read_workbook(source: IO[bytes], name: str) -> Iterator[Row | Rejected]:
    """Yield the rows of the first visible sheet that holds a table, skipping sheets of notes."""
    try:
        _check_archive(source, name)
        notes: list[Row | Rejected] = []
        for sheet_index, sheet in enumerate(_sheets(source, results=False)):
            if sheet.sheet_state == "visible":
                rows = read_grid(
                    _sheet_records(source, sheet, sheet_index), name, "name every column"
                )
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
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
        book = openpyxl.load_workbook(source, read_only=True, data_only=results, keep_links=False)
    sheets: list[Any] = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Many programs write wrong ones.
    return sheets


def _sheet_records(source: IO[bytes], sheet: Any, sheet_index: int) -> Iterator[Record]:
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
        yield number, [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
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
