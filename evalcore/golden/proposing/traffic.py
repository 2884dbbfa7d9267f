"""The logs as a proposal sees them: one row for each distinct message."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from evalcore.logs.search import FAILED, StoredLog
from evalcore.logs.small_talk import is_small_talk
from evalcore.logs.turns import proposed_turn
from evalcore.models.embedding.encoders import embed
from evalcore.models.embedding.vectors import Vectors, blocks
from evalcore.progress import Progress
from evalcore.store.holdout_filter import held_out_logs
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.store.tables.logs import HAS_HISTORY
from evalcore.text import as_text
from evalcore.topics.catalogue import list_topics

NEARBY = 0.5
"""A case stands for the logs to which it is the nearest, if it is at least this similar."""
ROWS_AT_ONCE = 2000


@dataclass
class DistinctMessage:
    """The logs that share their words: how many, and the first that went well and that failed.

    The logs behind held-out cases are counted, but never named. Neither is a log that has only
    small talk, unless it is all of its conversation: a classifier is sent greetings too.
    """

    words: str
    input: str
    """The message that a case would have."""
    topic: int
    logs: int = 0
    sound_log: int | None = None
    failed_log: int | None = None


@dataclass(frozen=True)
class Traffic:
    messages: list[DistinctMessage]
    vectors: Vectors
    counts: NDArray[np.intp]
    topics: NDArray[np.intp]
    total: int
    """The logs of all topics that count, including those that were not loaded."""

    def shares(self, cases: Vectors) -> list[float]:
        """Return the share of the logs that each case stands for."""
        logs = np.zeros(len(cases))
        for block in blocks(len(self.vectors)):
            cosines = self.vectors[block] @ cases.T
            near = self.counts[block] * (cosines.max(axis=1) >= NEARBY)
            logs += np.bincount(cosines.argmax(axis=1), near, len(cases))
        return [float(share) for share in logs / self.total]


def load_traffic(
    suite: Suite, model: str, progress: Progress, only: Collection[int] | None = None
) -> Traffic:
    """Load and embed the distinct messages of the topics that count, or `only` of these."""
    logs = (
        select(LogRow.key, LogRow.words, LogRow.input, TopicRow.id, FAILED, held_out_logs(suite))
        .join(LogRow.topic)
        .where(LogRow.suite_key == suite.key, ~TopicRow.ignored)
        .order_by(LogRow.key)
    )
    logs = logs if only is None else logs.where(TopicRow.id.in_(only))
    by_words: dict[str, DistinctMessage] = {}
    with suite.reading() as session:
        inputs = _inputs_in_conversations(session, suite)
        for key, words, last, topic, failed, held_out in session.execute(logs):
            said = inputs.get(key, as_text(last))
            first = DistinctMessage(words, words if said is None else said, topic)
            message = by_words.setdefault(words, first)
            message.logs += 1
            if held_out or said is None:
                continue
            if failed:
                message.failed_log = message.failed_log or key
            else:
                message.sound_log = message.sound_log or key
    texts = sorted(by_words)
    messages = [by_words[words] for words in texts]
    counts = np.array([message.logs for message in messages], dtype=np.intp)
    topics = np.array([message.topic for message in messages], dtype=np.intp)
    total = sum(topic.size for topic in list_topics(suite) if not topic.ignored)
    return Traffic(messages, embed(texts, model, suite.folder, progress), counts, topics, total)


def _inputs_in_conversations(session: Session, suite: Suite) -> dict[int, str | None]:
    """Return, for each log of a longer conversation, its proposed turn's message if it has one."""
    longer = select(LogRow.conversation).where(suite.logs).group_by(LogRow.conversation)
    longer = longer.having(func.min(LogRow.words) != func.max(LogRow.words))
    logs = select(LogRow).where(
        suite.logs, or_(HAS_HISTORY, LogRow.conversation.in_(longer.correlate(None)))
    )
    inputs: dict[int, str | None] = {}
    for row in session.scalars(logs.execution_options(yield_per=ROWS_AT_ONCE)):
        turn = proposed_turn(StoredLog.of(row).log)
        said = as_text(turn.input)
        inputs[row.key] = None if is_small_talk(said) and not turn.is_request else said
    return inputs
