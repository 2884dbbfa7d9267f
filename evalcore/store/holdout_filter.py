"""Which cases and logs the held-out split hides. It prevents accidents; it is no access control."""

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import aliased

from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, LogRow

IN_SET = CaseRow.approved_revision.is_not(None)


def held_out_logs(suite: Suite) -> ColumnElement[bool]:
    """Return the condition that a log has a held-out case's conversation or words."""
    source, held = aliased(LogRow), (CaseRow.suite_key == suite.key, CaseRow.held_out)
    talks = select(CaseRow.conversation).where(*held, CaseRow.conversation.is_not(None))
    words = select(source.words).join(CaseRow, CaseRow.log_key == source.key).where(*held)
    return or_(
        LogRow.conversation.in_(talks.correlate(None)),
        LogRow.words.in_(words.correlate(None)),
        LogRow.words.in_(select(CaseRow.words).where(*held).correlate(None)),
    )


def held_out_ids(suite: Suite) -> set[str]:
    with suite.reading() as session:
        return set(
            session.scalars(
                select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.held_out)
            )
        )
