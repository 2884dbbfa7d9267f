"""The queue of logs whose categories would teach the most."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from evalcore.cases import UNCATEGORISED
from evalcore.errors import InputError
from evalcore.logs.search import StoredLog
from evalcore.store.holdout_filter import held_out_logs
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import ExampleRow, LogRow, QuestionRow
from evalcore.store.work_queue import WorkQueue
from evalcore.topics.categories.catalogue import category_names
from evalcore.topics.categories.examples import add_example, take_back

QUEUE = WorkQueue("categories", QuestionRow)
CHOICES = 5


@dataclass(frozen=True)
class Question:
    """A log, with the likeliest categories. A model's suggestion, if there is one, comes first."""

    key: int
    log: StoredLog
    choices: list[str]
    suggested_by: str | None


def is_open(suite: Suite) -> ColumnElement[bool]:
    """Return the condition that a question waits for an answer, and may be shown."""
    answered = select(ExampleRow.key).filter_by(log_key=QuestionRow.log_key, undone=False)
    visible = select(LogRow.key).filter_by(key=QuestionRow.log_key)
    visible = visible.where(suite.logs, ~held_out_logs(suite))
    own = QuestionRow.suite_key == suite.key
    return and_(own, ~answered.exists(), visible.exists())


def open_questions(suite: Suite, most: int | None = None) -> list[Question]:
    rows = select(QuestionRow).where(is_open(suite)).order_by(QuestionRow.position).limit(most)
    with suite.reading() as session:
        return [_question(session, suite, row) for row in session.scalars(rows).all()]


def take_question(suite: Suite, reviewer: str) -> Question | None:
    """Hand a reviewer the question that they hold, or else the first that nobody holds."""
    waiting = select(QuestionRow.key).where(is_open(suite)).order_by(QuestionRow.position)
    with suite.writing() as session:
        keys = session.scalars(waiting).all()
        row = QUEUE.take_next(session, suite.key, require_reviewer(reviewer), keys)
        return _question(session, suite, row) if row else None


def answer(suite: Suite, key: int, category: str, reviewer: str) -> str:
    """File a question's log, and return its category's name. A new name starts a category."""
    with suite.writing() as session:
        row = _row(session, suite, key)
        QUEUE.end_item_leases(row)
        example = ExampleRow(log_key=row.log_key, by=require_reviewer(reviewer), source="queue")
        return add_example(session, suite, example, category)


def skip(suite: Suite, key: int, reviewer: str) -> None:
    """Leave a log to the classifier, and never ask about it again."""
    with suite.writing() as session:
        row = _row(session, suite, key)
        example = ExampleRow(log_key=row.log_key, by=require_reviewer(reviewer), source="skip")
        example.suite_key = suite.key
        session.add(example)
        QUEUE.end_item_leases(row)


def undo(suite: Suite, reviewer: str) -> None:
    """Take back the reviewer's last answer or skip, and hand them its question again."""
    answers = select(ExampleRow).filter_by(suite_key=suite.key)
    answers = answers.where(ExampleRow.source.in_(["queue", "skip"]))
    with suite.writing() as session:

        def revert(example: ExampleRow) -> tuple[QuestionRow, None]:
            asked = select(QuestionRow).filter_by(log_key=example.log_key)
            take_back(session, suite, example)
            return session.scalars(asked).one(), None

        QUEUE.undo(session, require_reviewer(reviewer), answers, revert)


def _row(session: Session, suite: Suite, key: int) -> QuestionRow:
    row = session.scalar(select(QuestionRow).filter_by(key=key).where(is_open(suite)))
    if row is None:
        raise InputError("Someone else has dealt with that log meanwhile.")
    return row


def _question(session: Session, suite: Suite, row: QuestionRow) -> Question:
    names = category_names(session, suite)
    # Where few are likely, the newest categories fill the list.
    keys = [*row.likeliest, *reversed(names)]
    choices = [names[key] for key in keys if key in names]
    is_suggested = row.suggested_by and (row.suggested is None or row.suggested in names)
    if is_suggested:
        choices.insert(0, names.get(row.suggested or 0, UNCATEGORISED))
    log = StoredLog.of(session.get_one(LogRow, row.log_key))
    by = row.suggested_by if is_suggested else None
    return Question(row.key, log, list(dict.fromkeys(choices))[:CHOICES], by)
