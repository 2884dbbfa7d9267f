"""Taking an ignored topic's proposals out of the review queue, and putting them back."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.golden import lifecycle
from evalcore.golden.records import AUTOMATIC, REVIEW, case_rows
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, DecisionRow, LogRow, RevisionRow, State, TopicRow

IGNORED = "Its topic is ignored."


def follow_ignored_topics(session: Session, suite: Suite) -> int:
    """Reject the proposals of ignored topics, and return how many. Undo that for other topics.

    A case that a person made, edited or sent to review stays in the queue.
    """
    ignored = select(LogRow.key).join(LogRow.topic).where(TopicRow.ignored, suite.topics)
    of_ignored_topic = CaseRow.log_key.in_(ignored)
    decided = select(DecisionRow.case_key).where(
        DecisionRow.by != AUTOMATIC, DecisionRow.action != "skipped"
    )
    untouched = (
        CaseRow.key.not_in(decided),
        ~CaseRow.revisions.any(RevisionRow.by != AUTOMATIC),
        ~CaseRow.drafts.any(queue=REVIEW.name),
    )
    pending, rejected = CaseRow.state == State.PENDING, CaseRow.state == State.REJECTED
    for row in case_rows(session, suite, rejected, ~of_ignored_topic, *untouched):
        lifecycle.resubmit(session, row, AUTOMATIC, "", row.position)
    withdrawn = case_rows(session, suite, pending, of_ignored_topic, *untouched)
    for row in withdrawn:
        lifecycle.reject(session, row, AUTOMATIC, IGNORED)
    return len(withdrawn)
