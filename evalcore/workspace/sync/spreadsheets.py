"""Exporting the cases as a spreadsheet, and merging its edited rows back into the cases."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from sqlalchemy import Text, func, or_, select, type_coerce

from evalcore.core.cases import Case
from evalcore.core.text import as_text
from evalcore.formats.case_cells import COLUMNS, cells_of
from evalcore.formats.other_tools.conversion import generate_id
from evalcore.formats.sheets import LONGEST_CELL, SheetFormat, fits, sheet_bytes
from evalcore.workspace.cases.differences import Merge, changed_fields
from evalcore.workspace.cases.queries import list_cases
from evalcore.workspace.cases.records import (
    VARIATION,
    RevisionSource,
    author_of,
    case_rows,
    content,
    merge_into,
    require_message,
    source_of,
)
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow, RevisionRow

MIN_SIMILARITY, COMPARED_CHARACTERS = 0.8, 2000
"""How alike a corrected message is to the one that it corrects, by difflib's ratio."""
_COPY_AFFIX = re.compile(r"^copy of |( ?\(\d{1,3}\)|( -)? copy( \d+)?)+$")


@dataclass(frozen=True)
class SheetRow:
    """A row of a sheet that evalcore wrote.

    `revision` is the one that it was downloaded at. A row that someone added has none.
    """

    case: Case
    file: str
    line: int
    status: str
    revision: int | None

    @property
    def sheet(self) -> str:
        return Path(self.file).name

    @property
    def source(self) -> RevisionSource:
        return RevisionSource(self.revision, self.sheet, self.line)


def match_added_rows(
    uploaded: Collection[SheetRow], rows: Mapping[str, CaseRow], by: str
) -> dict[str, CaseRow]:
    """Map the id made for each added row to the case that an earlier upload of it became.

    That case has the row's question. Or it has nearly its message, and the same person sent it on
    the same line of the same sheet. A case that the sheet lists by its id is never a match.
    """
    added = [each for each in uploaded if each.revision is None]
    listed = {each.case.id for each in uploaded if each.revision}
    by_question: dict[str, CaseRow] = {}
    by_line: dict[int | None, list[tuple[CaseRow, Case, RevisionSource]]] = {}
    for row in rows.values():
        for revision in row.revisions if added and row.id not in listed else ():
            if (source := source_of(revision)).sheet and source.base is None:
                case = content(row, revision.number)
                by_question[case.question_hash] = row
                if revision.by == by and not row.held_out:
                    by_line.setdefault(source.line, []).append((row, case, source))
    found = {
        each.case.id: match
        for each in added
        if (match := by_question.pop(each.case.question_hash, None))
    }
    taken = {row.id for row in found.values()}
    for each in added:
        for row, case, source in by_line.get(each.line, ()):
            is_free = each.case.id not in found and row.id not in taken
            if is_free and _is_same_sheet(source, each) and is_alike(case, each.case):
                found[each.case.id] = row
                taken.add(row.id)
    return found


def merge_row(row: CaseRow, uploaded: SheetRow, by: str) -> Merge:
    """Merge an uploaded row into its case, replacing the same person's earlier uploads of it.

    A cell that is back at its downloaded value reverts an earlier upload only in a file of the
    same name, since one person may upload several colleagues' sheets.
    """
    if uploaded.revision or author_of(row, 1) == by:
        downloaded = content(row, uploaded.revision or 1)
    else:
        downloaded = Case(id=row.id, input=uploaded.case.input)
    base = downloaded
    for revision in row.revisions:
        source = source_of(revision)
        if revision.by == by and source.sheet and source.base == uploaded.revision:
            own = set(source.fields).intersection(changed_fields(downloaded, content(row)))
            if not _is_same_sheet(source, uploaded):
                own.intersection_update(changed_fields(downloaded, uploaded.case))
            base = base.with_fields_of(content(row, revision.number), own)
    return merge_into(row, uploaded.case, base, row.revision)


def edits_left_standing(row: CaseRow, uploaded: SheetRow, by: str) -> dict[str, str]:
    """Find the edits from this person's other sheets that this row does not revert.

    Returns the name of the sheet that changed each such field.
    """
    if not uploaded.revision:
        return {}
    downloaded, found = content(row, uploaded.revision), dict[str, str]()
    remaining = set(changed_fields(downloaded, content(row))) - set(
        changed_fields(downloaded, uploaded.case)
    )
    for revision in row.revisions:
        source = source_of(revision)
        is_own = revision.by == by and source.base == uploaded.revision
        if is_own and source.sheet and not _is_same_sheet(source, uploaded):
            found |= dict.fromkeys(remaining.intersection(source.fields), source.sheet)
    return found


def added_case(fields: dict[str, Any]) -> Case:
    """Make the case of a row with no id. A copied row loses its split, family and parent."""
    kept = {name: value for name, value in fields.items() if name not in ("split", "family")}
    if isinstance(metadata := kept.get("metadata"), dict):
        kept["metadata"] = {key: value for key, value in metadata.items() if key != VARIATION}
    case = Case.parse(kept | {"id": "added"})
    require_message(case)
    return case.edit(id=generate_id(case.id, case.question_hash, case.category))


def _is_same_sheet(earlier: RevisionSource, uploaded: SheetRow) -> bool:
    """Whether a revision came from the same file as a row, or from a copy of that file."""
    return _original_name(earlier.sheet or "") == _original_name(uploaded.sheet)


def _original_name(sheet: str) -> str:
    """Return a file's name without its extension or a copy's affix, such as `(1)`."""
    return _COPY_AFFIX.sub("", Path(sheet).stem.casefold())


def is_alike(a: Case, b: Case) -> bool:
    """Whether one case's message could be a correction of the other's."""
    first, second = (as_text(case.input)[:COMPARED_CHARACTERS] for case in (a, b))
    return SequenceMatcher(None, first, second, autojunk=False).ratio() >= MIN_SIMILARITY


@dataclass(frozen=True)
class CaseSheet:
    """The rows of a spreadsheet of cases."""

    rows: list[dict[str, str]]

    @property
    def warnings(self) -> list[str]:
        """A warning for each value that doesn't fit in a cell."""
        return [
            f"The {name} of {row['id']} doesn't fit in a cell, so a marker stands for it. "
            "Leave the marker, and the value is kept."
            for row in self.rows
            for name, cell in row.items()
            if not fits(cell)
        ]

    def to_bytes(self, form: SheetFormat) -> bytes:
        return sheet_bytes(COLUMNS, self.rows, form)


def case_sheet(suite: SuiteStore) -> CaseSheet:
    """Return the pending and approved cases as a sheet.

    Each row has its revision, by which a conflicting edit is noticed when it comes back.
    """
    entries = [entry for entry in list_cases(suite) if entry.state in LIVE]
    return CaseSheet(
        [cells_of(e.case) | {"status": e.status, "revision": str(e.revision)} for e in entries]
    )


def sheet_warnings(suite: SuiteStore) -> list[str]:
    """Warn about the values that won't fit in a spreadsheet cell, without building the sheet."""
    stored = type_coerce(RevisionRow.content, Text)
    escapes = (stored.contains(escape, autoescape=True) for escape in ("\\u00", "\\b", "\\f", "_x"))
    may_not_fit = or_(func.length(stored) > LONGEST_CELL // 4, *escapes)
    suspects = select(RevisionRow.case_key).where(may_not_fit)
    listed = CaseRow.state.in_(LIVE), ~CaseRow.held_out, CaseRow.key.in_(suspects)
    with suite.reading() as session:
        rows = case_rows(session, suite, *listed)
        return CaseSheet([cells_of(content(row)) for row in rows]).warnings
