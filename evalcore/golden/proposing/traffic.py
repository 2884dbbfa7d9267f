"""The logs as a proposal sees them: one row for each distinct message."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from evalcore.golden.groups import values_by_log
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
    """The logs that share their words and groups: how many, and the first sound and failed.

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
    groups: Mapping[str, str] = field(default_factory=dict)
    """Its value of each field that the proposal balances over. It is empty for none."""
    calls_tools: bool = False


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
    suite: Suite,
    model: str,
    progress: Progress,
    only: Collection[int] | None = None,
    fields: Sequence[str] = (),
) -> Traffic:
    """Load and embed the distinct messages of the topics that count, or `only` of these."""
    logs = (
        select(LogRow.key, LogRow.words, LogRow.input, TopicRow.id, FAILED, held_out_logs(suite))
        .join(LogRow.topic)
        .where(LogRow.suite_key == suite.key, ~TopicRow.ignored)
        .order_by(LogRow.key)
    )
    logs = logs if only is None else logs.where(TopicRow.id.in_(only))
    distinct: dict[tuple[str, tuple[str, ...]], DistinctMessage] = {}
    shared: dict[tuple[str, ...], dict[str, str]] = {}
    with suite.reading() as session:
        turns = _turns_in_conversations(session, suite)
        by_field = [values_by_log(session, suite, name) for name in fields]
        for key, words, last, topic, failed, held_out in session.execute(logs):
            said, calls_tools = turns.get(key) or (as_text(last), False)
            values = tuple(each.get(key, "") for each in by_field)
            if (message := distinct.get((words, values))) is None:
                groups = shared.setdefault(values, dict(zip(fields, values, strict=True)))
                message = DistinctMessage(words, words if said is None else said, topic)
                message.groups, message.calls_tools = groups, calls_tools
                distinct[words, values] = message
            message.logs += 1
            if held_out or said is None:
                continue
            if failed:
                message.failed_log = message.failed_log or key
            else:
                message.sound_log = message.sound_log or key
    messages = [distinct[each] for each in sorted(distinct)]
    counts = np.array([message.logs for message in messages], dtype=np.intp)
    topics = np.array([message.topic for message in messages], dtype=np.intp)
    total = sum(topic.size for topic in list_topics(suite) if not topic.ignored)
    vectors = embed([message.words for message in messages], model, suite.folder, progress)
    return Traffic(messages, vectors, counts, topics, total)


def _turns_in_conversations(session: Session, suite: Suite) -> dict[int, tuple[str | None, bool]]:
    """Describe the proposed turn of each log of a longer conversation.

    Return its message, if it has one that could be a case, and whether it called a tool.
    """
    longer = select(LogRow.conversation).where(suite.logs).group_by(LogRow.conversation)
    longer = longer.having(func.min(LogRow.words) != func.max(LogRow.words))
    is_long = or_(HAS_HISTORY, LogRow.conversation.in_(longer.correlate(None)))
    logs = select(LogRow).where(suite.logs, is_long)
    turns: dict[int, tuple[str | None, bool]] = {}
    for row in session.scalars(logs.execution_options(yield_per=ROWS_AT_ONCE)):
        turn = proposed_turn(StoredLog.of(row).log)
        said = as_text(turn.input)
        is_idle = is_small_talk(said) and not (turn.is_request or row.label)
        turns[row.key] = None if is_idle else said, bool(turn.tools)
    return turns
