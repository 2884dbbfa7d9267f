"""Which cases and logs the held-out split hides. It prevents accidents; it is no access control."""

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import aliased

from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, LogRow
from evalcore.workspace.store.tables.logs import HAS_HISTORY

IN_SET = CaseRow.approved_revision.is_not(None)
SHORTEST_QUESTION = 40
"""In characters. A shorter message, such as "yes please", ends many unrelated conversations."""


def held_out_logs(suite: SuiteStore) -> ColumnElement[bool]:
    """Return the condition that a log has a held-out case's conversation or words.

    So has a conversation that ends in a message which was all that such a case's log said.
    """
    source, held = aliased(LogRow), (CaseRow.suite_key == suite.key, CaseRow.held_out)
    talks = select(CaseRow.conversation).where(*held, CaseRow.conversation.is_not(None))
    words = select(source.words).join(CaseRow, CaseRow.log_key == source.key).where(*held)
    questions = words.with_only_columns(source.input).where(
        source.history == [], func.length(source.words) >= SHORTEST_QUESTION
    )
    return or_(
        and_(HAS_HISTORY, LogRow.input.in_(questions.correlate(None))),
        LogRow.conversation.in_(talks.correlate(None)),
        LogRow.words.in_(words.correlate(None)),
        LogRow.words.in_(select(CaseRow.words).where(*held).correlate(None)),
    )


def held_out_ids(suite: SuiteStore) -> set[str]:
    with suite.reading() as session:
        return set(
            session.scalars(
                select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.held_out)
            )
        )
