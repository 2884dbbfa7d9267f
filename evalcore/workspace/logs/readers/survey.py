"""A first pass over a file, to learn its format and its columns."""

from dataclasses import dataclass, field

from evalcore.core.errors import InputError
from evalcore.formats.columns import Columns
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder, date_orders
from evalcore.formats.vendors.records import at
from evalcore.workspace.logs.formats import recognise
from evalcore.workspace.logs.formats.base import Format, Record
from evalcore.workspace.logs.readers.feedback import ScoreRange, note_feedback

ROWS_TO_RECOGNISE = 200


@dataclass
class Spread:
    """What only the whole of a column can tell."""

    scores: ScoreRange = field(default_factory=ScoreRange)
    orders: set[DateOrder] = field(default_factory=lambda: {"day-first", "month-first"})
    """The date orders that every value allows."""
    doubtful: tuple[int, str] | None = None
    """The first date that could be read either way, with its line."""


@dataclass
class Survey:
    """Nested fields are columns too, named by their dotted paths."""

    columns: Columns
    rows: int = 0
    format: Format | None = None
    telling_row: Record = field(default_factory=dict)
    """The row that showed the format."""
    spreads: dict[str, Spread] = field(default_factory=dict)

    def spread(self, table: Table, path: str) -> Spread:
        """Read a whole column for the range of its scores and its date orders.

        This takes a pass of its own, so it is made only for the columns that need one.
        """
        if path not in self.spreads:
            self.spreads[path] = _spread(table, path)
        return self.spreads[path]


def survey(table: Table) -> Survey:
    """Read a file once through. One in which no row can be read is refused."""
    found, first_fault = Survey(Columns(table.name)), None
    for row in table:
        found.rows += 1
        if isinstance(row, Rejected):
            first_fault = first_fault or row
            continue
        if found.rows <= ROWS_TO_RECOGNISE:
            format = recognise(row.values, before=found.format)
            if format is not found.format:
                found.format, found.telling_row = format, row.values
        found.columns.observe(row.values)
    if not found.columns:
        raise InputError(f"{first_fault}.") if first_fault else table.no_rows()
    return found


def _spread(table: Table, path: str) -> Spread:
    spread = Spread()
    for row in table:
        if isinstance(row, Row) and (value := at(row.values, path)) is not None:
            note_feedback(spread.scores, value)
            if (orders := date_orders(value)) is not None:
                spread.orders &= orders
                if len(orders) > 1:
                    spread.doubtful = spread.doubtful or (row.line, str(value))
    return spread
