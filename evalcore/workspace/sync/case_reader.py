"""Reading files of cases for an import, before they are compared with the suite's cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, SharedCriterion, with_extra_as_metadata
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, listing
from evalcore.evals.scorers.registry import validate_checks
from evalcore.formats.case_cells import (
    LISTING_FIELDS,
    by_field,
    fields_of,
    is_sheet_row,
    review_date_order,
    split_warnings,
)
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.golden import read_rows
from evalcore.formats.other_tools.foreign_case import FileCase, grouped_warnings
from evalcore.formats.other_tools.reader import KEPT_AS_METADATA, foreign_cases
from evalcore.formats.sheets import unescape_formula
from evalcore.formats.tables.rows import Rejected, Row, normalize_id
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder
from evalcore.workspace.cases.criteria import known_versions, without_criteria
from evalcore.workspace.cases.records import content, require_message
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.proposals.suggestion import Suggestion, without_suggestions
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State
from evalcore.workspace.sync.matching import ReadCase, has_asked, match_cases
from evalcore.workspace.sync.spreadsheets import SheetRow, added_case

WAS_ERASED = "this case was erased from the suite, and is not taken back"
ID_WAS_ERASED = "this id belonged to an erased case and can't be used again. Choose another"


@dataclass(frozen=True)
class FileContents:
    """The rows of some files, each under the id that it has or gets in the suite."""

    cases: list[ReadCase]
    rejected: list[Rejected]
    warnings: list[str]
    renamed: dict[str, str]
    """The suite's id for each row whose own id is another case's."""


@dataclass(frozen=True)
class CaseReader:
    """Reads files of cases. A spreadsheet's row is read against its case in the suite."""

    rows: Mapping[str, CaseRow]
    tombstones: Tombstones
    criteria: Sequence[SharedCriterion]
    """The suite's shared criteria. An export adds them to cases, so an import removes them."""

    @classmethod
    def of(cls, session: Session, suite: SuiteStore, rows: Mapping[str, CaseRow]) -> "CaseReader":
        return cls(rows, Tombstones(session, suite), known_versions(session, suite))

    def read(self, tables: Iterable[Table], mapping: ColumnMapping | None) -> FileContents:
        """Parse and validate the files' cases, and match each to its id in the suite."""
        entries = [entry for table in tables for entry in self._entries(table, mapping)]
        given = [entry for entry in entries if isinstance(entry, ReadCase)]
        rejected = [entry for entry in entries if isinstance(entry, Rejected)]
        cases, renamed = [], {}
        for before, each in zip(given, match_cases(given, self.rows), strict=True):
            try:
                self._validate(each, before.id)
            except InputError as error:
                rejected.append(Rejected(each.file, each.line, str(error)))
                continue
            cases.append(each)
            if not each.released_id and before.id != each.id:
                renamed[before.id] = each.id
        rejected.sort(key=lambda row: (row.file, row.line))
        warnings = [*grouped_warnings(cases), *(each for each in entries if isinstance(each, str))]
        return FileContents(cases, rejected, warnings, renamed)

    def _entries(
        self, table: Table, mapping: ColumnMapping | None
    ) -> Iterable[ReadCase | Rejected | str]:
        """Yield one file's cases, rejected rows and warnings."""
        if foreign := foreign_cases(table, mapping):
            return (self._current(each) if isinstance(each, FileCase) else each for each in foreign)
        return read_rows(table, partial(self._parse, table, review_date_order(table)))

    def _current(self, read: FileCase) -> ReadCase:
        """Update the ids in a case that erasure has renamed."""
        return replace(ReadCase(**vars(read)), case=self.tombstones.current(read.case))

    def _parse(self, table: Table, order: DateOrder | None, row: Row) -> ReadCase:
        """Parse a row in evalcore's own format."""
        cells = by_field(row)
        suggested = _suggested(cells)
        base, revision = self._base(cells)
        fields = fields_of(cells, base, order)
        is_added = is_sheet_row(cells) and not as_text(fields.get("id")).strip()
        is_listed = is_sheet_row(cells) or cells.keys() >= LISTING_FIELDS
        is_golden_file = table.suffix == ".json" and not is_listed
        own = fields if is_golden_file else with_extra_as_metadata(fields)
        case = self.tombstones.current(added_case(own) if is_added else Case.parse(own))
        case = without_suggestions(without_criteria(case, self.criteria), suggested)
        extra = sorted((fields.keys() - Case.model_fields.keys()) & case.metadata.keys())
        kept = [KEPT_AS_METADATA.format(listing(extra))] if extra else []
        warnings = (*kept, *split_warnings(cells.get("split")))
        sent = None
        if base or is_added:
            sent = SheetRow(case, table.name, row.line, as_text(cells["status"]), revision)
        is_own = not is_added and (is_listed or bool(case.family and case.split))
        return ReadCase(case, table.name, row.line, warnings, None, is_own, sent)

    def _base(self, cells: dict[str, Any]) -> tuple[Case | None, int | None]:
        """Find the revision that a spreadsheet's row was downloaded at, and its number."""
        name = unescape_formula(as_text(cells.get("id"))).strip()
        row = self.rows.get(self.tombstones.current_id(name))
        if row is None or not is_sheet_row(cells):
            return None, None
        number = normalize_id(cells["revision"])
        if number not in {str(revision.number) for revision in row.revisions}:
            if number:
                return None, None  # The sheet is from another workspace.
            raise InputError(f"the id {row.id!r} is taken. Leave the id empty for a new case")
        return content(row, int(number)), int(number)

    def _validate(self, read: ReadCase, id_in_file: str) -> None:
        """Refuse a row with no message or with faulty checks, and one that was erased."""
        case, row = read.case, self.rows.get(read.id)
        is_known = row is not None and has_asked(row, case)
        ids = {case.id, id_in_file, read.released_id or case.id}
        is_erased = any(self.tombstones.has_case(case.to_json() | {"id": name}) for name in ids)
        if (is_erased and not is_known) or (row and row.state == State.ERASED):
            raise InputError(WAS_ERASED)
        if row is None and self.tombstones.new_id(case.id):
            raise InputError(ID_WAS_ERASED)
        if not (is_known or (row is None and read.is_own_format)):
            require_message(case, content(row) if row else None)
        validate_checks(case)


def _suggested(cells: dict[str, Any]) -> list[Suggestion]:
    """Remove and return the unaccepted suggestions that `cases list` added to a row."""
    try:
        found = TypeAdapter(list[Suggestion]).validate_python(cells.get("suggested"))
    except ValidationError:
        return []
    del cells["suggested"]
    return found
