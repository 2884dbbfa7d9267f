"""SQL conditions that hide held-out cases and their logs. This is not access control."""

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import aliased

from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, LogRow
from evalcore.workspace.store.tables.logs import HAS_HISTORY

IN_SET = CaseRow.approved_revision.is_not(None)
"""The SQL condition that a case is in the golden set."""
MIN_QUESTION_LENGTH = 40
"""In characters. A shorter message, such as "yes please", ends many unrelated conversations."""


def held_out_logs(suite: SuiteStore) -> ColumnElement[bool]:
    """Return the SQL condition that a log would reveal a held-out case.

    Such a log shares the case's conversation or its words, or is a conversation that ends in the
    only message of the case's log.
    """
    source, held = aliased(LogRow), (CaseRow.suite_key == suite.key, CaseRow.held_out)
    conversations = select(CaseRow.conversation).where(*held, CaseRow.conversation.is_not(None))
    words = select(source.words).join(CaseRow, CaseRow.log_key == source.key).where(*held)
    questions = words.with_only_columns(source.input).where(
        source.history == [], func.length(source.words) >= MIN_QUESTION_LENGTH
    )
    return or_(
        and_(HAS_HISTORY, LogRow.input.in_(questions.correlate(None))),
        LogRow.conversation.in_(conversations.correlate(None)),
        LogRow.words.in_(words.correlate(None)),
        LogRow.words.in_(select(CaseRow.words).where(*held).correlate(None)),
    )


def held_out_ids(suite: SuiteStore) -> set[str]:
    """Return the ids of the held-out cases, including retired ones."""
    held_out = select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.held_out)
    with suite.reading() as session:
        return set(session.scalars(held_out))
