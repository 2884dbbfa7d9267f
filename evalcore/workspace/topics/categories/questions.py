"""The labelling queue: the logs whose categories would help the classifier most."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import ExampleRow, LogRow, QuestionRow
from evalcore.workspace.store.tables.topics import IS_TRAINING_EXAMPLE
from evalcore.workspace.store.work_queue import WorkQueue
from evalcore.workspace.topics.categories.catalogue import category_names
from evalcore.workspace.topics.categories.classifier import CategoryModel, Training
from evalcore.workspace.topics.categories.examples import add_example, undo_example

QUEUE = WorkQueue("categories", QuestionRow)
MAX_CHOICES = 5
OPEN_AT_ONCE = 20
MIN_ACCURACY_SAMPLE = 10
RANDOM_EVERY = 5
"""Every nth question is about a random log, so that the accuracy estimate has a fair sample."""


@dataclass(frozen=True)
class Question:
    """A log to label, with the likeliest categories. Any model's suggestion comes first."""

    key: int
    log: StoredLog
    choices: list[str]
    suggested_by: str | None


def is_open(suite: SuiteStore) -> ColumnElement[bool]:
    """Return a SQL condition for the unanswered questions about logs that may be shown."""
    answered = select(ExampleRow.key).filter_by(log_key=QuestionRow.log_key, undone=False)
    visible = select(LogRow.key).filter_by(key=QuestionRow.log_key)
    visible = visible.where(suite.live_logs, ~held_out_logs(suite))
    own = QuestionRow.suite_key == suite.key
    return and_(own, ~answered.exists(), visible.exists())


def open_questions(suite: SuiteStore, most: int | None = None) -> list[Question]:
    """Return up to `most` unanswered category questions, in queue order."""
    rows = select(QuestionRow).where(is_open(suite)).order_by(QuestionRow.position).limit(most)
    with suite.reading() as session:
        return [_question(session, suite, row) for row in session.scalars(rows).all()]


def take_question(suite: SuiteStore, reviewer: str) -> Question | None:
    """Lease the next free question to a reviewer, or return the one that they already hold."""
    waiting = select(QuestionRow.key).where(is_open(suite)).order_by(QuestionRow.position)
    with suite.writing() as session:
        keys = session.scalars(waiting).all()
        row = QUEUE.take_next(session, suite.key, require_reviewer(reviewer), keys)
        return _question(session, suite, row) if row else None


def answer(suite: SuiteStore, key: int, category: str, reviewer: str) -> str:
    """Label a question's log, and return the category's name. A new name creates a category."""
    with suite.writing() as session:
        row = _open_row(session, suite, key)
        QUEUE.end_item_leases(row)
        example = ExampleRow(log_key=row.log_key, by=require_reviewer(reviewer), source="queue")
        return add_example(session, suite, example, category)


def skip(suite: SuiteStore, key: int, reviewer: str) -> None:
    """Skip a question, so that its log is left to the classifier and not asked about again."""
    with suite.writing() as session:
        row = _open_row(session, suite, key)
        example = ExampleRow(log_key=row.log_key, by=require_reviewer(reviewer), source="skip")
        example.suite_key = suite.key
        session.add(example)
        QUEUE.end_item_leases(row)


def undo(suite: SuiteStore, reviewer: str) -> None:
    """Undo the reviewer's last answer or skip, and lease its question to them again."""
    answers = select(ExampleRow).filter_by(suite_key=suite.key)
    answers = answers.where(ExampleRow.source.in_(["queue", "skip"]))
    with suite.writing() as session:

        def revert(example: ExampleRow) -> tuple[QuestionRow, None]:
            asked = select(QuestionRow).filter_by(log_key=example.log_key)
            undo_example(session, suite, example)
            return session.scalars(asked).one(), None

        QUEUE.undo(session, require_reviewer(reviewer), answers, revert)


def _open_row(session: Session, suite: SuiteStore, key: int) -> QuestionRow:
    """Load an open question's row. Raise InputError if it is no longer open."""
    row = session.scalar(select(QuestionRow).filter_by(key=key).where(is_open(suite)))
    if row is None:
        raise InputError("Someone else has dealt with that log meanwhile.")
    return row


def _question(session: Session, suite: SuiteStore, row: QuestionRow) -> Question:
    """Convert a question's row to a `Question`, with its log and category choices."""
    names = category_names(session, suite)
    # Where few are likely, the newest categories fill the list.
    keys = [*row.likeliest, *reversed(names)]
    choices = [names[key] for key in keys if key in names]
    is_suggested = row.suggested_by and (row.suggested is None or row.suggested in names)
    if is_suggested:
        choices.insert(0, names.get(row.suggested or 0, UNCATEGORISED))
    log = StoredLog.of(session.get_one(LogRow, row.log_key))
    by = row.suggested_by if is_suggested else None
    return Question(row.key, log, list(dict.fromkeys(choices))[:MAX_CHOICES], by)


@dataclass(frozen=True)
class QuestionHistory:
    """The keys of the logs that people have been asked to label, and of those never to ask."""

    every: set[int]
    random: list[int]
    excluded: set[int | None]
    suggested: list[int]
    """The logs whose questions wait with a model's suggestion."""

    def sample(self, labelled: Collection[int]) -> set[int]:
        """Return the later half of the answered random logs, for the accuracy estimate.

        An early answer stopped the queue from asking about similar logs, so its leave-one-out
        result is too pessimistic.
        """
        answered = [key for key in self.random if key in labelled]
        return set(answered[-max(MIN_ACCURACY_SAMPLE, len(answered) // 2) :])


@dataclass(frozen=True)
class PlannedQuestion:
    """A question that has been chosen but not stored yet."""

    log_key: int
    is_random: bool
    likeliest: list[int]


def load_question_history(session: Session, suite: SuiteStore) -> QuestionHistory:
    """Load which logs have been asked about, sampled at random, skipped or held out."""
    own = select(QuestionRow.log_key).filter_by(suite_key=suite.key).order_by(QuestionRow.position)
    # Nobody looked at a log that was labelled together with its whole topic.
    seen = select(ExampleRow.key).filter_by(log_key=QuestionRow.log_key)
    seen = seen.where(IS_TRAINING_EXAMPLE, ExampleRow.source != "group")
    random = own.filter_by(is_random=True).where(seen.exists()).order_by(None)
    skipped = select(ExampleRow.log_key).filter_by(suite_key=suite.key, source="skip", undone=False)
    held_out = select(LogRow.key).where(suite.live_logs, held_out_logs(suite))
    return QuestionHistory(
        every=set(session.scalars(own)),
        random=list(session.scalars(random.order_by(QuestionRow.key))),
        excluded={*session.scalars(skipped), *session.scalars(held_out)},
        suggested=list(session.scalars(own.where(is_open(suite), QuestionRow.suggested_by != ""))),
    )


def plan_questions(
    training: Training, model: CategoryModel, asked: QuestionHistory, size: int
) -> list[PlannedQuestion]:
    """Choose `size` unlabelled logs with distinct texts to ask about, suggested ones first."""
    picker = model.picker()
    if picker is None:
        return []
    settled = {
        *training.examples,
        *(log.words for log in training.logs if log.key in asked.excluded),
    }
    waiting = {log.key: log for log in training.logs if log.words not in settled}
    left = {log.words: log for log in reversed(waiting.values())}
    at_random = (log for log in waiting.values() if log.words in left)
    kept = [waiting[key] for key in asked.suggested if key in waiting]
    answered, planned = len(asked.every.intersection(training.labelled)), list[PlannedQuestion]()
    while left and (kept or len(planned) < size):
        is_random = not kept and (answered + len(planned) + 1) % RANDOM_EVERY == 0
        best = (left[text] for row in picker.ranked() if (text := model.texts[row]) in left)
        log = kept.pop(0) if kept else (None if is_random else next(best, None)) or next(at_random)
        left.pop(log.words, None)
        picker.ask(model.row_of(log.words))
        planned.append(PlannedQuestion(log.key, is_random, model.likeliest(log.words)))
    return planned


def store_questions(
    session: Session, suite: SuiteStore, planned: Sequence[PlannedQuestion]
) -> None:
    """Replace the open questions with `planned`. A leased question stays, with its choices."""
    own = select(QuestionRow).filter_by(suite_key=suite.key)
    rows = {row.log_key: row for row in session.scalars(own)}
    wanted = [each.log_key for each in planned]
    for row in session.scalars(own.where(is_open(suite), QuestionRow.log_key.not_in(wanted))).all():
        if QUEUE.is_taken(row):
            row.position = len(planned)
        else:
            session.delete(row)
    present = set(
        session.scalars(select(LogRow.key).where(LogRow.key.in_(wanted), suite.live_logs))
    )
    for position, each in enumerate(planned):
        if each.log_key not in present:
            continue
        row = rows.get(each.log_key) or QuestionRow(suite_key=suite.key, log_key=each.log_key)
        if not QUEUE.is_taken(row):
            row.likeliest = each.likeliest
        row.position, row.is_random = position, bool(row.is_random) or each.is_random
        session.add(row)
