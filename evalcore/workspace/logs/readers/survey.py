"""A first pass over a file, to learn its format and its columns."""

from dataclasses import dataclass, field

from evalcore.core.errors import InputError
from evalcore.formats.columns import Columns
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder, date_orders
from evalcore.formats.vendors.records import Record, at
from evalcore.workspace.logs.formats import recognise
from evalcore.workspace.logs.formats.base import Format
from evalcore.workspace.logs.readers.feedback import ScoreRange, observe_feedback

ROWS_TO_RECOGNISE = 200


@dataclass
class ColumnSummary:
    """The score range and date order of a whole column."""

    scores: ScoreRange = field(default_factory=ScoreRange)
    orders: set[DateOrder] = field(default_factory=lambda: {"day-first", "month-first"})
    """The date orders that every value allows."""
    ambiguous_date: tuple[int, str] | None = None
    """The first date that could be read either way, with its line."""


@dataclass
class Survey:
    """A log file's columns, number of rows and vendor format, if it has one."""

    columns: Columns
    rows: int = 0
    format: Format | None = None
    format_row: Record = field(default_factory=dict)
    """The row that showed the format."""
    summaries: dict[str, ColumnSummary] = field(default_factory=dict)

    def summary(self, table: Table, path: str) -> ColumnSummary:
        """Summarize a whole column. This reads the file again, so the result is cached."""
        if path not in self.summaries:
            self.summaries[path] = _summarize(table, path)
        return self.summaries[path]


def survey(table: Table) -> Survey:
    """Read a file to learn its columns and format. Raise InputError if no row is readable."""
    found, first_rejected = Survey(Columns(table.name)), None
    for row in table:
        found.rows += 1
        if isinstance(row, Rejected):
            first_rejected = first_rejected or row
            continue
        if found.rows <= ROWS_TO_RECOGNISE:
            format = recognise(row.values, before=found.format)
            if format is not found.format:
                found.format, found.format_row = format, row.values
        found.columns.observe(row.values)
    if not found.columns:
        raise InputError(f"{first_rejected}.") if first_rejected else table.no_rows()
    return found


def _summarize(table: Table, path: str) -> ColumnSummary:
    summary = ColumnSummary()
    for row in table:
        if isinstance(row, Row) and (value := at(row.values, path)) is not None:
            observe_feedback(summary.scores, value)
            if (orders := date_orders(value)) is not None:
                summary.orders &= orders
                if len(orders) > 1:
                    summary.ambiguous_date = summary.ambiguous_date or (row.line, str(value))
    return summary
