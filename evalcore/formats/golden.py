"""Golden files: a JSON array of cases, or the same fields as a table."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar

from evalcore.core.cases import Case
from evalcore.core.disk import json_bytes
from evalcore.core.errors import InputError, remedy
from evalcore.core.text import count
from evalcore.formats.case_cells import by_field, fields_of
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.formats.tables.table import Table

GOLDEN, HOLDOUT, MANIFEST = "golden.json", "holdout.json", "manifest.json"
RESULT_FIELDS = {"passed", "scores", "trials"}


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Parsed = TypeVar("Parsed", bound=_HasId)


def read_cases(table: Table) -> Iterator[Case | Rejected]:
    """Yield each case of a file, or the reason why a row isn't one."""
    return read_rows(table, lambda row: Case.parse(fields_of(by_field(row))))


def read_rows(table: Table, parse: Callable[[Row], Parsed]) -> Iterator[Parsed | Rejected]:
    """Yield `parse(row)` for each row, or a rejection if it raises or the id is repeated."""
    first_seen: dict[str, int] = {}
    for row in table:
        if isinstance(row, Rejected):
            yield row
            continue
        if row.values.keys() >= RESULT_FIELDS:
            raise InputError(
                f"{table.name} is a results file, not a file of cases. "
                + remedy(
                    terminal="`evalcore rescore` and `evalcore runs import` read it.",
                    app="Import it under Runs.",
                )
            )
        try:
            case = parse(row)
        except InputError as error:
            yield Rejected(table.name, row.line, str(error))
            continue
        if case.id in first_seen:
            reason = f"the id {case.id!r} is already used on line {first_seen[case.id]}"
            yield Rejected(table.name, row.line, reason)
        else:
            first_seen[case.id] = row.line
            yield case


def all_cases(table: Table) -> list[Case]:
    """Return every case of a file, or raise InputError if any can't be read.

    A run must not go ahead without some of its cases.
    """
    entries = list(read_cases(table))
    rejected = [entry for entry in entries if isinstance(entry, Rejected)]
    if rejected:
        lines = "".join(f"\n  {row}" for row in rejected[:10])
        raise InputError(f"{count(len(rejected), 'case')} can't be read:{lines}")
    return [entry for entry in entries if isinstance(entry, Case)]


def load_cases(path: str | Path) -> list[Case]:
    """Read a golden file, or the `golden.json` of an exported folder."""
    path = Path(path)
    return all_cases(Table(path / GOLDEN if path.is_dir() else path))


def golden_bytes(cases: Iterable[Case]) -> bytes:
    """Serialize cases as a golden file. The same cases always give the same bytes."""
    return json_bytes([case.to_json() for case in sorted(cases, key=lambda case: case.id)])
