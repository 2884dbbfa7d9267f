"""Choosing which logs to ask about next."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.store.holdout_filter import held_out_logs
from evalcore.store.suites import Suite
from evalcore.store.tables import ExampleRow, LogRow, QuestionRow
from evalcore.store.tables.categories import TEACHES
from evalcore.topics.categories.model import CategoryModel
from evalcore.topics.categories.questions import QUEUE, is_open
from evalcore.topics.categories.training import Training

OPEN_AT_ONCE = 20
FEWEST_SAMPLED = 10
RANDOM_EVERY = 5
"""One question in so many is about a random log, so that the estimate has a fair sample."""


@dataclass(frozen=True)
class Asked:
    """The logs that have been asked about, by their keys, and those that must not be."""

    every: set[int]
    random: list[int]
    barred: set[int | None]
    suggested: list[int]
    """The logs whose questions wait with a model's suggestion."""

    def sample(self, labelled: Collection[int]) -> set[int]:
        """Return the later half of the answered random logs, which the estimate rests on.

        An early one spared the queue questions about its like, so leaving it out costs too much.
        """
        answered = [key for key in self.random if key in labelled]
        return set(answered[-max(FEWEST_SAMPLED, len(answered) // 2) :])


@dataclass(frozen=True)
class Planned:
    log_key: int
    is_random: bool
    likeliest: list[int]


def load_asked(session: Session, suite: Suite) -> Asked:
    own = select(QuestionRow.log_key).filter_by(suite_key=suite.key).order_by(QuestionRow.position)
    # A log that was filed with its whole topic was never looked at.
    seen = select(ExampleRow.key).filter_by(log_key=QuestionRow.log_key)
    seen = seen.where(TEACHES, ExampleRow.source != "group")
    random = own.filter_by(is_random=True).where(seen.exists()).order_by(None)
    skipped = select(ExampleRow.log_key).filter_by(suite_key=suite.key, source="skip", undone=False)
    held_out = select(LogRow.key).where(suite.logs, held_out_logs(suite))
    return Asked(
        every=set(session.scalars(own)),
        random=list(session.scalars(random.order_by(QuestionRow.key))),
        barred={*session.scalars(skipped), *session.scalars(held_out)},
        suggested=list(session.scalars(own.where(is_open(suite), QuestionRow.suggested_by != ""))),
    )


def plan_questions(
    training: Training, model: CategoryModel, asked: Asked, size: int
) -> list[Planned]:
    """Choose up to `size` unlabelled logs with different words. Suggested answers stay first."""
    picker = model.picker()
    if picker is None:
        return []
    settled = {*training.examples, *(log.words for log in training.logs if log.key in asked.barred)}
    waiting = {log.key: log for log in training.logs if log.words not in settled}
    left = {log.words: log for log in reversed(waiting.values())}
    at_random = (log for log in waiting.values() if log.words in left)
    kept = [waiting[key] for key in asked.suggested if key in waiting]
    answered, planned = len(asked.every.intersection(training.labelled)), list[Planned]()
    while left and (kept or len(planned) < size):
        is_random = not kept and (answered + len(planned) + 1) % RANDOM_EVERY == 0
        best = (left[text] for row in picker.ranked() if (text := model.texts[row]) in left)
        log = kept.pop(0) if kept else (None if is_random else next(best, None)) or next(at_random)
        left.pop(log.words, None)
        picker.ask(model.row_of(log.words))
        planned.append(Planned(log.key, is_random, model.likeliest(log.words)))
    return planned


def store_questions(session: Session, suite: Suite, planned: Sequence[Planned]) -> None:
    """Replace the open questions. One that is in someone's hands stays, and so do its choices."""
    own = select(QuestionRow).filter_by(suite_key=suite.key)
    rows = {row.log_key: row for row in session.scalars(own)}
    wanted = [each.log_key for each in planned]
    for row in session.scalars(own.where(is_open(suite), QuestionRow.log_key.not_in(wanted))).all():
        if QUEUE.is_taken(row):
            row.position = len(planned)
        else:
            session.delete(row)
    present = set(session.scalars(select(LogRow.key).where(LogRow.key.in_(wanted), suite.logs)))
    for position, each in enumerate(planned):
        if each.log_key not in present:
            continue
        row = rows.get(each.log_key) or QuestionRow(suite_key=suite.key, log_key=each.log_key)
        if not QUEUE.is_taken(row):
            row.likeliest = each.likeliest
        row.position, row.is_random = position, bool(row.is_random) or each.is_random
        session.add(row)
