"""Approving a revision, and noticing that a case changed while someone was editing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from evalcore.cases import CHECK_FIELDS, Case
from evalcore.errors import InputError
from evalcore.golden.records import (
    AUTOMATIC,
    add_revision,
    case_row,
    case_rows,
    content,
    linking_words,
    queue_ends,
    record,
    resubmit,
    revise,
    same,
    standing,
)
from evalcore.golden.split import families
from evalcore.scoring.checks import validate_checks
from evalcore.store.suites import ERASED, Profile, Suite
from evalcore.store.tables import CaseRow


class ConflictError(InputError):
    """Someone else changed a case, or decided on it, after it was shown."""


def admit(
    session: Session, suite: Suite, row: CaseRow, by: str, note: str, *, undoable: bool = False
) -> None:
    """Approve a row's current revision. `split.place` must follow, in the same transaction."""
    case, before = content(row), standing(row)
    if row.conversation == ERASED:
        raise InputError("Its text was erased.")
    validate_checks(case)
    if not case.has_checks:
        rubric = Profile.model_validate(suite.row(session).profile).default_rubric
        if not rubric.strip():
            raise InputError("It has no check, and the suite has no default rubric. Add either.")
        revise(row, case.edit(rubric=rubric), by, "Given the suite's default rubric.")
    earlier = content(row, row.approved_revision) if row.approved_revision else None
    row.status, row.approved_revision, row.was_approved = "approved", row.revision, True
    row.draft = row.drafted_by = None
    record(session, row, "approved", by, note, before=before if undoable else None)
    if earlier and checks(earlier) != checks(content(row)):
        _flag_variations(session, suite, row)


def checks(case: Case) -> dict[str, object]:
    return {name: getattr(case, name) for name in CHECK_FIELDS}


@contextmanager
def editing(
    suite: Suite,
    case: Case,
    revision: int,
    by: str,
    statuses: Sequence[str],
    *,
    as_approved: bool = False,
) -> Iterator[tuple[Session, CaseRow]]:
    """Write to a case that was shown at `revision`. If that is stale, the edit is kept aside."""
    families.cache_vectors(suite, [linking_words(case)])
    with suite.writing() as session:
        row = case_row(session, suite, case.id)
        if (
            row.approved_revision if as_approved else row.revision
        ) == revision and row.status in statuses:
            yield session, row
            return
        message = stale(row)
        unkept = not any(same(case, content(row, each.number)) for each in row.revisions)
        if unkept and row.conversation != ERASED:
            kept = add_revision(
                row, case, by, f"An edit of revision {revision} that came too late."
            )
            message += f" Your edit is kept as revision {kept}: compare the two in its history."
    raise ConflictError(message)


def stale(row: CaseRow) -> str:
    if row.status == "pending":
        author = next(each.by for each in row.revisions if each.number == row.revision)
        return f"{author} changed {row.id} while you were reading it."
    return f"{row.id} was {row.status} while you were reading it, at revision {row.revision}."


def _flag_variations(session: Session, suite: Suite, parent: CaseRow) -> None:
    why = f"The checks of its original, {parent.id}, changed. See that they suit it too."
    live = CaseRow.status.in_(["pending", "approved"])
    for row in case_rows(session, suite, CaseRow.parent_id == parent.id, live):
        if checks(content(row)) != checks(content(parent)):
            revise(row, content(row).edit(**checks(content(parent))), AUTOMATIC, why)
            resubmit(session, row, AUTOMATIC, why, queue_ends(session, suite)[1])
