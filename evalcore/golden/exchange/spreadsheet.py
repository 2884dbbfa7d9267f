"""The cases as a spreadsheet to edit and send back."""

from dataclasses import dataclass

from sqlalchemy import Text, func, or_, select, type_coerce

from evalcore.files.case_cells import COLUMNS, cells_of
from evalcore.files.sheets import LONGEST_CELL, SheetFormat, fits, sheet_bytes
from evalcore.golden.queries import list_cases
from evalcore.golden.records import case_rows, content
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, CaseRow, RevisionRow


@dataclass(frozen=True)
class CaseSheet:
    rows: list[dict[str, str]]

    @property
    def warnings(self) -> list[str]:
        return [
            f"The {name} of {row['id']} doesn't fit in a cell, so a marker stands for it. "
            "Leave the marker, and the value is kept."
            for row in self.rows
            for name, cell in row.items()
            if not fits(cell)
        ]

    def to_bytes(self, form: SheetFormat) -> bytes:
        return sheet_bytes(COLUMNS, self.rows, form)


def case_sheet(suite: Suite) -> CaseSheet:
    """Return the pending and approved cases as a sheet.

    Each row has its revision, by which a conflicting edit is noticed when it comes back.
    """
    entries = [entry for entry in list_cases(suite) if entry.state in LIVE]
    return CaseSheet(
        [cells_of(e.case) | {"status": e.status, "revision": str(e.revision)} for e in entries]
    )


def sheet_warnings(suite: Suite) -> list[str]:
    """Find what won't fit in a cell, reading only the cases that could have such a value."""
    stored = type_coerce(RevisionRow.content, Text)
    escapes = (stored.contains(mark, autoescape=True) for mark in ("\\u00", "\\b", "\\f", "_x"))
    odd = or_(func.length(stored) > LONGEST_CELL // 4, *escapes)
    suspects = select(RevisionRow.case_key).where(odd)
    listed = CaseRow.state.in_(LIVE), ~CaseRow.held_out, CaseRow.key.in_(suspects)
    with suite.reading() as session:
        rows = case_rows(session, suite, *listed)
        return CaseSheet([cells_of(content(row)) for row in rows]).warnings
