"""CSV and TSV files, as spreadsheets and people save them."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from evalcore.core.errors import InputError
from evalcore.formats.tables import limits
from evalcore.formats.tables.grid import RECORDS_ABOVE_HEADER, Record, read_grid
from evalcore.formats.tables.limits import bounded_lines
from evalcore.formats.tables.rows import Rejected, Row, column_key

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
