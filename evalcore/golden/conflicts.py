"""Noticing that a case changed while someone was editing it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden.records import add_revision, case_row, content, linking_words, same
from evalcore.golden.split import families
from evalcore.store.suites import Suite
from evalcore.store.tables import WAITING, CaseRow, State


class ConflictError(InputError):
    """Someone else changed a case, or decided on it, after it was shown."""


@contextmanager
def editing(
    suite: Suite,
    case: Case,
    revision: int,
    by: str,
    states: Collection[State],
    *,
    as_approved: bool = False,
) -> Iterator[tuple[Session, CaseRow]]:
    """Write to a case that was shown at `revision`. If that is stale, the edit is kept aside."""
    families.cache_vectors(suite, [linking_words(case)])
    with suite.writing() as session:
        row = case_row(session, suite, case.id)
        latest = row.approved_revision if as_approved else row.revision
        if latest == revision and row.state in states:
            yield session, row
            return
        message = what_changed(row)
        is_new = not any(same(case, content(row, each.number)) for each in row.revisions)
        if is_new and row.state != State.ERASED:
            why = f"An edit of revision {revision} that came too late."
            kept = add_revision(row, case, by, why)
            message += f" Your edit is kept as revision {kept}: compare the two in its history."
    raise ConflictError(message)


def what_changed(row: CaseRow) -> str:
    if row.state in WAITING:
        author = next(each.by for each in row.revisions if each.number == row.revision)
        return f"{author} changed {row.id} while you were reading it."
    return f"{row.id} was {row.state.status} while you were reading it, at revision {row.revision}."
