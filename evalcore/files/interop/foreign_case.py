"""Another tool's test, on its way to being a case."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalcore.errors import InputError
from evalcore.files.tables.rows import Row
from evalcore.files.tables.table import Table


@dataclass
class ForeignCase:
    """`fields` are a case's, without its id."""

    line: int
    title: str
    fields: dict[str, Any]
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, *items: Any) -> None:
        self.fields.setdefault(name, []).extend(items)

    def leave_out(self, what: str, check: Any) -> None:
        """Keep a check that can't be made in the metadata, where a reviewer can read it."""
        self.fields.setdefault("metadata", {}).setdefault("checks_left_out", []).append(check)
        self.warnings.append(f"{what} has no equivalent here, and is not checked.")


def first_row(table: Table) -> dict[str, Any]:
    """A file that can't be read has none, and its own reader will say why."""
    with suppress(InputError):
        rows: Iterator[Row] = (row for row in table if isinstance(row, Row))
        return next(rows, Row(0, {})).values
    return {}
