"""Reading files of cases for an import, before they are compared with the suite's cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from evalcore.cases import Case, SharedCriterion, with_extra_as_metadata
from evalcore.errors import InputError
from evalcore.files.case_cells import by_field, fields_of, is_sheet_row
from evalcore.files.golden import read_rows
from evalcore.files.interop.columns import ColumnMapping
from evalcore.files.interop.reader import foreign_cases
from evalcore.files.sheets import unescape_formula
from evalcore.files.tables.rows import FLOAT_ENDING, Rejected, Row
from evalcore.files.tables.table import Table
from evalcore.golden.criteria import known_versions, without_criteria
from evalcore.golden.exchange.sheet_rows import SheetRow, added_case
from evalcore.golden.records import content, require_message
from evalcore.golden.suggestions.suggestion import Suggestion, without_suggestions
from evalcore.logs.tombstones import Tombstones
from evalcore.scoring.checks import validate_checks
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow
from evalcore.text import as_text, listing

WAS_ERASED = "this case was erased from the suite, and is not taken back"
ID_WAS_ERASED = "this id belonged to an erased case and can't be used again. Choose another"


@dataclass(frozen=True)
class FileCase:
    """A case as a file gives it, with the keys that became metadata since they are no fields."""

    case: Case
    sheet_row: SheetRow | None = None
    unknown_keys: frozenset[str] = frozenset()

    @property
    def id(self) -> str:
        return self.case.id


@dataclass(frozen=True)
class FileContents:
    cases: list[FileCase]
    rejected: list[Rejected]
    warnings: list[str]


@dataclass(frozen=True)
class CaseReader:
    """Reads files of cases. A spreadsheet's row is read against its case among `rows`."""

    rows: Mapping[str, CaseRow]
    tombstones: Tombstones
    criteria: Sequence[SharedCriterion]
    """The suite's own, which an export spelt out and which are no part of a stored case."""

    @classmethod
    def of(cls, session: Session, suite: Suite, rows: Mapping[str, CaseRow]) -> "CaseReader":
        return cls(rows, Tombstones(session, suite), known_versions(session, suite))

    def read(self, tables: Iterable[Table], mapping: ColumnMapping | None) -> FileContents:
        entries = [entry for table in tables for entry in self._entries(table, mapping)]
        cases = [entry for entry in entries if isinstance(entry, FileCase)]
        rejected = [entry for entry in entries if isinstance(entry, Rejected)]
        warnings = [entry for entry in entries if isinstance(entry, str)]
        if unknown := sorted({key for each in cases for key in each.unknown_keys}):
            warnings.append(
                f"These are not fields of a case, so they check nothing: {listing(unknown)}. "
                "They are kept as metadata. A reference answer belongs in expected_output."
            )
        return FileContents(cases, rejected, warnings)

    def _entries(
        self, table: Table, mapping: ColumnMapping | None
    ) -> Iterable[FileCase | Rejected | str]:
        if foreign := foreign_cases(table, mapping, self._validate):
            return (FileCase(entry) if isinstance(entry, Case) else entry for entry in foreign)
        return read_rows(table, partial(self._parse, table.name))

    def _parse(self, file: str, row: Row) -> FileCase:
        cells = by_field(row)
        suggested = _suggested(cells)
        base, revision = self._base(cells)
        fields = fields_of(cells, base)
        is_added = is_sheet_row(cells) and not as_text(fields.get("id")).strip()
        own = with_extra_as_metadata(fields)
        case = added_case(own) if is_added else Case.parse(own)
        case = without_suggestions(without_criteria(case, self.criteria), suggested)
        self._validate(case)
        unknown = frozenset((fields.keys() - Case.model_fields.keys()) & case.metadata.keys())
        if not (base or is_added):
            return FileCase(case, None, unknown)
        require_message(case, base)
        sent = SheetRow(case, file, row.line, as_text(cells["status"]), revision)
        return FileCase(case, sent, unknown)

    def _base(self, cells: dict[str, Any]) -> tuple[Case | None, int | None]:
        """Find the revision that a spreadsheet's row was downloaded at, and its number."""
        row = self.rows.get(unescape_formula(as_text(cells.get("id"))).strip())
        if row is None or not is_sheet_row(cells):
            return None, None
        number = as_text(cells["revision"]).strip().removesuffix(FLOAT_ENDING)
        if number not in {str(revision.number) for revision in row.revisions}:
            if number:
                return None, None  # The sheet is from another workspace.
            raise InputError(f"the id {row.id!r} is taken. Leave the id empty for a new case")
        return content(row, int(number)), int(number)

    def _validate(self, case: Case) -> None:
        """Refuse faulty checks, an erased id, and an erased question that its case never had."""
        validate_checks(case)
        row = self.rows.get(case.id)
        if self.tombstones.has_case(case.to_json()) and not (row and _has_asked(row, case)):
            raise InputError(WAS_ERASED)
        if row is None and self.tombstones.new_id(case.id):
            raise InputError(ID_WAS_ERASED)


def _suggested(cells: dict[str, Any]) -> list[Suggestion]:
    """Take out the suggestions that `cases list` put in a case's fields, which nobody accepted."""
    try:
        found = TypeAdapter(list[Suggestion]).validate_python(cells.get("suggested"))
    except ValidationError:
        return []
    del cells["suggested"]
    return found


def _has_asked(row: CaseRow, case: Case) -> bool:
    return any(content(row, r.number).question_hash == case.question_hash for r in row.revisions)
