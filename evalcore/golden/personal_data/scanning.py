"""Having the model read a suite's cases, and storing the names that it finds."""

from collections.abc import Iterable, Sequence

from evalcore.cases import Case
from evalcore.golden.drafts import REVIEW_DRAFTS
from evalcore.golden.personal_data.findings import names_in_fields
from evalcore.golden.personal_data.names import NameReader
from evalcore.golden.personal_data.records import Scan, SharedScan
from evalcore.golden.personal_data.shared import SharedText
from evalcore.golden.personal_data.texts import CaseTexts
from evalcore.golden.queries import StoredCase
from evalcore.golden.records import case_rows
from evalcore.golden.suggestions.requesting import suggestions_for_draft
from evalcore.progress import Progress, silent
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, WAITING, CaseRow, State

CASES_AT_ONCE = 8
"""So few that a reviewer soon has the first case's findings, and a kill loses little."""
STEP = "Looking for names"

Unread = tuple[int, list[str], list[str]]
"""A case's key, the texts that the model has yet to read, and the names in its fields."""


def scan_cases(suite: Suite, progress: Progress = silent) -> int:
    """Scan what is new in the waiting and approved cases, and return how many cases that was.

    Waiting cases come first, in the queue's order. With nothing new, no model is loaded.
    """
    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
        rows = sorted(rows, key=lambda row: row.state not in WAITING)
        unread = [_unread(row, _versions(suite, row)) for row in rows]
    return _scan(suite, unread, progress)


def scan_export(
    suite: Suite, cases: Sequence[Case], shared: Sequence[SharedText], progress: Progress
) -> None:
    """Scan these revisions of the suite's cases, and these shared texts."""
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        unread = [_unread(rows[case.id], [CaseTexts(case)]) for case in cases]
    _scan(suite, unread, progress)
    if texts := [each.prose for each in shared]:
        names = NameReader().names_in(texts)
        with suite.writing() as session:
            SharedScan.of_suite(session, suite).adding(texts, names).save_for_suite(session, suite)


def _scan(suite: Suite, unread: Iterable[Unread], progress: Progress) -> int:
    waiting, reader = [(key, texts, names) for key, texts, names in unread if texts], NameReader()
    for start in range(0, len(waiting), CASES_AT_ONCE):
        progress(STEP, start, len(waiting))
        batch = waiting[start : start + CASES_AT_ONCE]
        reader.read(text for _, texts, _ in batch for text in texts)
        names = {key: reader.names_in(texts, in_fields) for key, texts, in_fields in batch}
        with suite.writing() as session:
            for key, texts, _ in batch:
                row = session.get_one(CaseRow, key)
                if row.state != State.ERASED:  # It may have been erased meanwhile.
                    Scan.of(row).adding(texts, names[key]).save(row)
    return len(waiting)


def _versions(suite: Suite, row: CaseRow) -> list[CaseTexts]:
    """Return the texts of a case as it is now, as it was approved, and as it is being edited."""
    entry = StoredCase.of(row)
    versions = [CaseTexts(entry.case, entry.offered)]
    if entry.approved and row.approved_revision != row.revision:
        versions.append(CaseTexts(entry.approved))
    if entry.draft:
        draft = REVIEW_DRAFTS.open(row).draft.case
        versions.append(CaseTexts(draft, suggestions_for_draft(suite, entry, draft)))
    return versions


def _unread(row: CaseRow, versions: Sequence[CaseTexts]) -> Unread:
    unread = Scan.of(row).unread(text for each in versions for text in each.prose)
    return row.key, unread, [name for each in versions for name in names_in_fields(each) if unread]
