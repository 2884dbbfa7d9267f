"""The rows that reading a table yields, and the report of importing one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from evalcore.core.text import as_text

FLOAT_ENDING = ".0"
"""pandas appends this to whole numbers, including ids, in a column that has an empty cell."""


@dataclass(slots=True)
class Row:
    """One record, with the line on which it starts. A row can end before its `header` does."""

    line: int
    values: dict[str, Any]
    header: Sequence[str] = field(default=(), compare=False)

    def padded(self) -> dict[str, Any]:
        """Return the values, with an empty string for each column that the row lacks.

        Workbooks, and some CSV writers, leave out a row's last cells when they are empty.
        """
        return dict.fromkeys(self.header, "") | self.values


@dataclass(frozen=True)
class Rejected:
    """A record that can't be used, and why."""

    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}"


@dataclass
class ImportReport:
    """The outcome of an import, in which each row is imported, already present or rejected."""

    imported: int = 0
    already_present: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    updated: int = 0
    """How many of the rows that were already present changed a stored record."""
    erased: int = 0
    """How many logs were left out because they had been erased."""
    attachments: int = 0
    """How many images and files were stored as placeholders."""

    @property
    def usable(self) -> int:
        """The number of rows that were not rejected."""
        return self.imported + self.already_present + self.erased

    def __add__(self, other: "ImportReport") -> "ImportReport":
        return ImportReport(
            self.imported + other.imported,
            self.already_present + other.already_present,
            self.rejected + other.rejected,
            self.warnings + other.warnings,
            self.updated + other.updated,
            self.erased + other.erased,
            self.attachments + other.attachments,
        )

    def __str__(self) -> str:
        updated = f" ({self.updated:,} updated)" if self.updated else ""
        erased = f", {self.erased:,} left out as erased" if self.erased else ""
        return (
            f"{self.imported:,} imported, {self.already_present:,} already present{updated}, "
            f"{len(self.rejected):,} rejected{erased}."
        )


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Normalise a column's name: `User ID`, `userId` and `user-id` all give `user_id`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def by_column_key(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values under their normalised column names."""
    return {column_key(name): value for name, value in values.items()}


def normalize_id(cell: Any) -> str:
    """Return the id in a cell, so that `101`, `" 101"` and `101.0` are the same id."""
    text = as_text(cell).strip()
    whole = text.removesuffix(FLOAT_ENDING)
    return whole if whole.isdecimal() else text
