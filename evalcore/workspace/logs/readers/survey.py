"""A first pass over a file, to learn its format and its columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evalcore.core.errors import InputError
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.formats.tables.table import Table, parse_json_cell
from evalcore.formats.tables.times import DateOrder, date_orders
from evalcore.workspace.logs.formats import recognise
from evalcore.workspace.logs.formats.base import Format, Record, at
from evalcore.workspace.logs.readers.feedback import ScoreRange, note_feedback

EXAMPLES = 50
ROWS_TO_RECOGNISE = 200
NESTING = 4
MOST_COLUMNS = 500


@dataclass
class Column:
    examples: list[Any] = field(default_factory=list)
    holds_text: bool = False
    """A column of text has no nested fields, even where a person pasted JSON into it."""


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

    columns: dict[str, Column] = field(default_factory=dict)
    rows: int = 0
    format: Format | None = None
    telling_row: Record = field(default_factory=dict)
    """The row that showed the format."""
    spreads: dict[str, Spread] = field(default_factory=dict)

    def column(self, path: str) -> Column:
        """Return a column, or what a path such as `choices.0.text` leads to within one."""
        if path in self.columns:
            return self.columns[path]
        holders = [name for name in self.columns if path.startswith(f"{name}.")]
        within = (
            at(example, path[len(name) + 1 :])
            for name in holders[:1]
            for example in self.columns[name].examples
        )
        return Column([value for value in within if value is not None])

    def spread(self, table: Table, path: str) -> Spread:
        """Read a whole column for the range of its scores and its date orders.

        This takes a pass of its own, so it is made only for the columns that need one.
        """
        if path not in self.spreads:
            self.spreads[path] = _spread(table, path)
        return self.spreads[path]


def survey(table: Table) -> Survey:
    """Read a file once through. One in which no row can be read is refused."""
    found, first_fault = Survey(), None
    settled: set[str] = set()
    for row in table:
        found.rows += 1
        if isinstance(row, Rejected):
            first_fault = first_fault or row
            continue
        if found.rows <= ROWS_TO_RECOGNISE:
            format = recognise(row.values, before=found.format)
            if format is not found.format:
                found.format, found.telling_row = format, row.values
        if not settled.issuperset(row.values):
            unsettled = {key: value for key, value in row.values.items() if key not in settled}
            settled.update(_see(found.columns, unsettled, "", NESTING))
    if not found.columns:
        raise InputError(f"{first_fault}.") if first_fault else table.no_rows()
    return found


def _see(columns: dict[str, Column], values: Record, prefix: str, depth: int) -> Iterator[str]:
    """Yield the names of the columns about which there is no more to learn."""
    for key, value in values.items():
        name = prefix + key
        if (column := columns.get(name)) is None:
            if (len(columns) >= MOST_COLUMNS and prefix) or len(columns) >= 2 * MOST_COLUMNS:
                continue
            column = columns[name] = Column()
        if value is None or value == "":
            continue
        if len(column.examples) < EXAMPLES:
            column.examples.append(value)
        inner = value if column.holds_text else parse_json_cell(value)
        if isinstance(inner, dict):
            if depth > 1:
                yield from _see(columns, inner, f"{name}.", depth - 1)
        elif len(column.examples) == EXAMPLES:
            yield name
        column.holds_text |= isinstance(inner, str)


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
