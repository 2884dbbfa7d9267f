"""The form that another tool's test has before it is validated as a case."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalcore.errors import InputError
from evalcore.files.tables.rows import Row
from evalcore.files.tables.table import Table


@dataclass
class ForeignCase:
    """Another tool's test, converted but not yet validated."""

    line: int
    title: str
    columns: dict[str, Any]
    """The test's values by their names in the file, for a mapping to choose from."""
    fields: dict[str, Any] = field(default_factory=dict)
    identity: tuple[Any, Any] | None = None
    """The input and history to make the id from, in place of those in `fields`.

    Released ids were made from these values, so a reader must never change what it puts here.
    """
    warnings: list[str] = field(default_factory=list)
    input_warnings: list[str] = field(default_factory=list)
    """Warnings on how the input was chosen, which lapse if a mapping chooses it."""

    def add(self, name: str, *items: Any) -> None:
        """Append items to a list field."""
        self.fields.setdefault(name, []).extend(items)

    def add_rubric(self, rubric: str) -> None:
        """Set the rubric or, if there is one, add a judge's check beside it."""
        if self.fields.get("rubric"):
            self.add("scorers", {"type": "judge", "rubric": rubric})
        else:
            self.fields["rubric"] = rubric

    def keep(self, name: str, value: Any) -> None:
        """Put a value in the metadata."""
        self.fields.setdefault("metadata", {})[name] = value

    def leave_out(self, what: str, check: Any) -> None:
        """Warn of an unsupported check, and keep it in the metadata for a reviewer to read."""
        self.fields.setdefault("metadata", {}).setdefault("checks_left_out", []).append(check)
        self.warnings.append(f"{what} has no equivalent here, and is left out.")


def first_row(table: Table) -> dict[str, Any]:
    """Return the values of the table's first row, or an empty dict.

    A file that can't be read has none, and its own reader will say why.
    """
    with suppress(InputError):
        rows: Iterator[Row] = (row for row in table if isinstance(row, Row))
        return next(rows, Row(0, {})).values
    return {}
