"""A suite's logs as the pool of distinct messages that a proposal chooses from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, or_, select

from evalcore.core.progress import Progress
from evalcore.core.text import as_text
from evalcore.models.vectors import Vectors, blocks
from evalcore.workspace.cases.groups import values_by_log
from evalcore.workspace.logs.formats.parts import has_attachment
from evalcore.workspace.logs.search import FAILED, StoredLog
from evalcore.workspace.logs.turns import failed_turn, proposed_turn
from evalcore.workspace.proposals.adversarial import detect_attack
from evalcore.workspace.proposals.edge_cases import find_odd_forms
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.store.tables.logs import HAS_HISTORY
from evalcore.workspace.topics.approximation import sample_size, sampling_order
from evalcore.workspace.topics.catalogue import list_topics
from evalcore.workspace.topics.clustering import Indices
from evalcore.workspace.topics.options import TopicOptions

ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Scope:
    """What cases may come from: the ids of topics, the keys of failed logs, and the examples."""

    topics: Collection[int] | None = None
    failures: Collection[int] | None = None
    examples: bool = False


EVERYTHING = Scope(examples=True)


@dataclass(slots=True)
class DistinctMessage:
    """The logs that share their words and groups: how many, and the first sound and failed.

    The logs behind held-out cases are counted, but never named. Neither is a log whose question
    depends on an image or a file, or one that has only small talk, unless that is all of its
    conversation: a classifier is sent greetings too.
    """

    words: str
    input: str
    """The message that a case would have."""
    topic: int
    typicality: float = 1.0
    logs: int = 0
    sound_log: int | None = None
    failed_log: int | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """Its value of each field that the proposal balances over. It is empty for none."""
    calls_tools: bool = False
    has_turns: bool = False
    """Whether it is part of a longer conversation. Its `input` waits for `choose_turns`."""

    @property
    def is_usable(self) -> bool:
        return bool(self.sound_log or self.failed_log)


def distinct_messages(
    suite: SuiteStore, scope: Scope, fields: Sequence[str]
) -> list[DistinctMessage]:
    """Return the distinct messages of the topics that count, in the order of their words."""
    longer = select(LogRow.conversation).where(suite.live_logs).group_by(LogRow.conversation)
    longer = longer.having(func.min(LogRow.words) != func.max(LogRow.words))
    has_turns = or_(HAS_HISTORY, LogRow.conversation.in_(longer.correlate(None)))
    logs = (
        select(LogRow.key, LogRow.words, LogRow.input, TopicRow.id, LogRow.typicality)
        .add_columns(FAILED, held_out_logs(suite), has_turns)
        .join(LogRow.topic)
        .where(LogRow.suite_key == suite.key, ~TopicRow.ignored)
        .order_by(LogRow.key)
        .execution_options(yield_per=ROWS_AT_ONCE)
    )
    logs = logs if scope.topics is None else logs.where(TopicRow.id.in_(scope.topics))
    distinct: dict[tuple[str, tuple[str, ...]], DistinctMessage] = {}
    shared: dict[tuple[str, ...], dict[str, str]] = {}
    with suite.reading() as session:
        by_field = [values_by_log(session, suite, name) for name in fields]
        rows = session.connection().execute(logs)
        for key, words, last, topic, typicality, failed, held_out, is_long in rows:
            values = tuple(each.get(key, "") for each in by_field)
            if (message := distinct.get((words, values))) is None:
                said = words if is_long else as_text(last)
                message = distinct[words, values] = DistinctMessage(
                    words, said, topic, typicality or 0
                )
                message.groups = shared.setdefault(values, dict(zip(fields, values, strict=True)))
            message.logs += 1
            if held_out or (not is_long and has_attachment(last)):
                continue
            message.has_turns |= bool(is_long)
            if not failed:
                message.sound_log = message.sound_log or key
            elif scope.failures is None or key in scope.failures:
                message.failed_log = message.failed_log or key
    return [distinct[each] for each in sorted(distinct)]


def choose_turns(suite: SuiteStore, messages: Sequence[DistinctMessage]) -> None:
    """Set each conversation's `input` to its proposed turn, or drop its logs if that is no case.

    This can need the encoder, so it is done only for the messages that a proposal chooses from.
    """
    long = (message for message in messages if message.has_turns)
    owners = {key: each for each in long for key in (each.sound_log, each.failed_log) if key}
    with suite.reading() as session:
        for keys in key_batches(owners):
            for row in session.scalars(select(LogRow).where(LogRow.key.in_(keys))):
                message, log = owners[row.key], StoredLog.of(row).log
                is_failure = row.key == message.failed_log
                turn = failed_turn(log) if is_failure else proposed_turn(log)
                if (turn.is_request or log.label) and not turn.depends_on_attachment:
                    if not (is_failure and message.sound_log):
                        message.input, message.calls_tools = as_text(turn.input), bool(turn.tools)
                elif is_failure:
                    message.failed_log = None
                else:
                    message.sound_log = None


OF_EACH_GROUP, OF_ALL_GROUPS = 30, 3000
"""Each topic and value of a field has up to the first in the pool, within the second in all."""
LEAST_TYPICAL, FAILURES = 1000, 1000
"""The least typical messages include those in another language."""
OF_EACH_TRAIT = 200


def choose_pool(
    messages: Sequence[DistinctMessage], size: int, seed: int
) -> tuple[Indices, NDArray[np.float64]]:
    """Return the rows of a sample of `size`, and of what a sample would miss.

    Also return how many logs each row stands for. They add up within each topic and group.
    """
    logs = np.array([message.logs for message in messages])
    order = sampling_order([message.words for message in messages], logs, seed)
    groups = _group_numbers(messages)
    usable = [row for row in order.tolist() if messages[row].is_usable]
    said = [messages[row].input for row in usable]
    traits = find_odd_forms(said).values() if said else ()
    sampled = np.union1d(order[:size], _first_of_each(groups, [*usable, *order.tolist()]))
    unusual = [
        *islice((row for row in usable if messages[row].failed_log), FAILURES),
        *islice((row for row in usable if detect_attack(messages[row].input)), OF_EACH_TRAIT),
        *(usable[place] for places in traits for place in places[:OF_EACH_TRAIT]),
        *sorted(usable, key=lambda row: messages[row].typicality)[:LEAST_TYPICAL],
    ]
    rows = np.union1d(sampled, np.array(unusual, np.intp))
    # The logs that are left out count for the sampled rows of their group.
    left_out = np.bincount(groups, logs) - np.bincount(groups[rows], logs[rows])
    weights = logs.astype(np.float64)
    weights[sampled] += (left_out / np.bincount(groups[sampled]))[groups[sampled]]
    return rows, weights[rows]


def _group_numbers(messages: Iterable[DistinctMessage]) -> Indices:
    numbers: dict[tuple[object, ...], int] = {}
    keys = ((message.topic, *message.groups.values()) for message in messages)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _first_of_each(groups: Indices, order: Sequence[int]) -> Indices:
    """Return the first few rows of each group, in this order."""
    most = np.clip(OF_ALL_GROUPS // (groups.max() + 1), 1, OF_EACH_GROUP)
    rows = np.array(order)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    places = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    first: Indices = rows[places < most]
    return first


NEARBY = 0.5
"""A case stands for the logs to which it is the nearest, if it is at least this similar."""


@dataclass(frozen=True)
class Traffic:
    messages: list[DistinctMessage]
    vectors: Vectors
    counts: NDArray[np.intp]
    """The logs that have each message."""
    weights: NDArray[np.float64]
    """The logs that each message stands for, which are more if the messages are a sample."""
    topics: NDArray[np.intp]
    total: int
    """The logs of all topics that count, including those that were not loaded."""

    def shares(self, cases: Vectors) -> list[float]:
        """Return the share of the logs that each case stands for."""
        logs = np.zeros(len(cases))
        for block in blocks(len(self.vectors)):
            cosines = self.vectors[block] @ cases.T
            near = self.weights[block] * (cosines.max(axis=1) >= NEARBY)
            logs += np.bincount(cosines.argmax(axis=1), near, len(cases))
        return [float(share) for share in logs / self.total]


def load_traffic(
    suite: SuiteStore,
    options: TopicOptions,
    progress: Progress,
    scope: Scope,
    fields: Sequence[str],
) -> Traffic:
    """Load and embed the distinct messages in scope or, of very many, a pool of them."""
    messages = distinct_messages(suite, scope, fields)
    total = sum(topic.size for topic in list_topics(suite) if not topic.ignored)
    weights = np.array([message.logs for message in messages], np.float64)
    share = weights.sum() / max(total, 1)
    # The same share of the topics' sample is taken as of their logs, so its vectors are cached.
    if messages and options.samples(in_suite := round(len(messages) / share)):
        rows, weights = choose_pool(messages, round(share * sample_size(in_suite)), options.seed)
        messages = [messages[row] for row in rows.tolist()]
    choose_turns(suite, messages)
    counts = np.array([message.logs for message in messages], dtype=np.intp)
    topics = np.array([message.topic for message in messages], dtype=np.intp)
    vectors = options.embed(suite, [message.words for message in messages], progress)
    return Traffic(messages, vectors, counts, weights, topics, total)
