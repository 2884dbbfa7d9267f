"""Another tool's test, before and after it is validated as a case."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.files.tables.rows import Row
from evalcore.files.tables.table import Table
from evalcore.text import count, digest, listing


@dataclass
class ForeignCase:
    """Another tool's test, converted but not yet validated."""

    line: int
    title: str
    columns: dict[str, Any]
    """The test's values by their names in the file, for a mapping to choose from."""
    fields: dict[str, Any] = field(default_factory=dict)
    identity: tuple[Any, Any] | None = None
    """The input and history that the file gives, whatever the mapping makes of them.

    Ids are made from these values, so a reader must never change what it puts here.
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


@dataclass(frozen=True)
class FileCase:
    """A case as a file gives it, with its place there and what there is to say about it."""

    case: Case
    file: str
    line: int
    warnings: tuple[str, ...] = ()
    released_id: str | None = None
    """Set for a row with no id: the id that release 0.2.0 gave it, which erasure remembers."""

    @property
    def id(self) -> str:
        return self.case.id


def made_id(stem: str, *content: Any) -> str:
    """Make an id that holds none of a case's words, since they could be a person's name."""
    return f"{stem}-{digest(*content)[:12]}"


def grouped_warnings(cases: Iterable[FileCase]) -> list[str]:
    """Give each of the cases' warnings once, with the cases that it concerns."""
    ids: dict[str, dict[str, None]] = defaultdict(dict)
    for each in cases:
        for warning in each.warnings:
            ids[warning][each.id] = None
    return [
        f"{warning} This concerns {count(len(names), 'case')}: {listing(names, 3)}."
        for warning, names in ids.items()
    ]


def first_row(table: Table) -> dict[str, Any]:
    """Return the values of the table's first row, or an empty dict.

    A file that can't be read has none, and its own reader will say why.
    """
    with suppress(InputError):
        rows: Iterator[Row] = (row for row in table if isinstance(row, Row))
        return next(rows, Row(0, {})).values
    return {}
