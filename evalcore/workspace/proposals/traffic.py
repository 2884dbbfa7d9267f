"""A suite's logs as the pool of distinct messages that a proposal chooses from.

In a very large suite, only a pool is embedded: a sample, some messages of each topic, and the
failures, attacks and unusual messages that a sample would miss.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, or_, select

from evalcore.core.progress import Progress
from evalcore.core.text import as_text
from evalcore.formats.vendors.parts import has_attachment
from evalcore.models.vectors import Vectors, blocks
from evalcore.workspace.cases.coverage import NEARBY, values_by_log
from evalcore.workspace.logs.log import failed_turn, proposed_turn
from evalcore.workspace.logs.search import FAILED, StoredLog
from evalcore.workspace.proposals.attacks import find_attacks
from evalcore.workspace.proposals.edge_cases import find_odd_forms
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.store.tables.logs import HAS_HISTORY
from evalcore.workspace.topics.catalogue import list_topics
from evalcore.workspace.topics.clustering import Indices
from evalcore.workspace.topics.embeddings import TopicOptions, sample_size, sampling_order

ROWS_PER_FETCH = 2000
MAX_PER_GROUP, MAX_FOR_ALL_GROUPS = 30, 3000
"""The places in the pool reserved for each topic and field value, and for all of them together."""
MAX_FAILURES, MAX_PER_TRAIT = 1000, 200
LEAST_TYPICAL = 1000
"""How many of the least typical messages join the pool. They include other languages."""


@dataclass(frozen=True)
class Scope:
    """Limits the sources of a proposal, by topic id and by failed log's key. None allows all."""

    topics: Collection[int] | None = None
    failures: Collection[int] | None = None
    examples: bool = False
    weights: Mapping[int, float] | None = None
    """How to share the typical cases among the topics, if not by the usual balance."""


EVERYTHING = Scope(examples=True)


@dataclass(slots=True)
class DistinctMessage:
    """The logs that share a text and field values: their count, first good and first failed log.

    Some logs are counted but never offered as sources: those behind held-out cases, those whose
    question depends on an attachment, and those that are only small talk within a longer
    conversation. A conversation of only small talk is offered, since classifiers are sent greetings
    too.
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
    """The value of each field that the proposal balances over, or "" for no value."""
    calls_tools: bool = False
    has_turns: bool = False
    """Whether it is part of a longer conversation. If so, `choose_turns` sets its `input`."""

    @property
    def is_usable(self) -> bool:
        """Whether any of its logs can become a case."""
        return bool(self.sound_log or self.failed_log)


def distinct_messages(
    suite: SuiteStore, scope: Scope, fields: Sequence[str]
) -> list[DistinctMessage]:
    """Group the logs of the topics in scope into distinct messages, sorted by text."""
    longer = select(LogRow.conversation).where(suite.live_logs).group_by(LogRow.conversation)
    longer = longer.having(func.min(LogRow.words) != func.max(LogRow.words))
    has_turns = or_(HAS_HISTORY, LogRow.conversation.in_(longer.correlate(None)))
    logs = (
        select(LogRow.key, LogRow.words, LogRow.input, TopicRow.id, LogRow.typicality)
        .add_columns(FAILED, held_out_logs(suite), has_turns)
        .join(LogRow.topic)
        .where(LogRow.suite_key == suite.key, ~TopicRow.ignored)
        .order_by(LogRow.key)
        .execution_options(yield_per=ROWS_PER_FETCH)
    )
    logs = logs if scope.topics is None else logs.where(TopicRow.id.in_(scope.topics))
    distinct: dict[tuple[str, tuple[str, ...]], DistinctMessage] = {}
    shared: dict[tuple[str, ...], dict[str, str]] = {}
    with suite.reading() as session:
        by_field = [values_by_log(session, suite, name) for name in fields]
        rows = session.connection().execute(logs)
        for key, words, last, topic, typicality, failed, held_out, is_multi_turn in rows:
            values = tuple(each.get(key, "") for each in by_field)
            if (message := distinct.get((words, values))) is None:
                text = words if is_multi_turn else as_text(last)
                message = distinct[words, values] = DistinctMessage(
                    words, text, topic, typicality or 0
                )
                message.groups = shared.setdefault(values, dict(zip(fields, values, strict=True)))
            message.logs += 1
            if held_out or (not is_multi_turn and has_attachment(last)):
                continue
            message.has_turns |= bool(is_multi_turn)
            if not failed:
                message.sound_log = message.sound_log or key
            elif scope.failures is None or key in scope.failures:
                message.failed_log = message.failed_log or key
    return [distinct[each] for each in sorted(distinct)]


def choose_turns(suite: SuiteStore, messages: Sequence[DistinctMessage]) -> None:
    """Set each multi-turn message's `input` to its proposed turn, and drop unusable logs.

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


def choose_pool(
    messages: Sequence[DistinctMessage], size: int, seed: int
) -> tuple[Indices, NDArray[np.float64]]:
    """Sample `size` messages, and add the failures, attacks and rare ones that it would miss.

    Returns the rows, and how many logs each row represents. These weights add up to the true number
    of logs within each topic and group.
    """
    logs = np.array([message.logs for message in messages])
    order = sampling_order([message.words for message in messages], logs, seed)
    groups = _group_numbers(messages)
    usable = [row for row in order.tolist() if messages[row].is_usable]
    inputs = [messages[row].input for row in usable]
    traits = find_odd_forms(inputs).values() if inputs else ()
    sampled = np.union1d(order[:size], _first_of_each(groups, [*usable, *order.tolist()]))
    unusual = [
        *islice((row for row in usable if messages[row].failed_log), MAX_FAILURES),
        *islice((usable[place] for place in find_attacks(inputs)), MAX_PER_TRAIT),
        *(usable[place] for places in traits for place in places[:MAX_PER_TRAIT]),
        *sorted(usable, key=lambda row: messages[row].typicality)[:LEAST_TYPICAL],
    ]
    rows = np.union1d(sampled, np.array(unusual, np.intp))
    # The logs that are left out count for the sampled rows of their group.
    left_out = np.bincount(groups, logs) - np.bincount(groups[rows], logs[rows])
    weights = logs.astype(np.float64)
    weights[sampled] += (left_out / np.bincount(groups[sampled]))[groups[sampled]]
    return rows, weights[rows]


def _group_numbers(messages: Iterable[DistinctMessage]) -> Indices:
    """Number each message by its combination of topic and field values."""
    numbers: dict[tuple[object, ...], int] = {}
    keys = ((message.topic, *message.groups.values()) for message in messages)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _first_of_each(groups: Indices, order: Sequence[int]) -> Indices:
    """Return the first few rows of each group, taking rows in the given `order`."""
    most = np.clip(MAX_FOR_ALL_GROUPS // (groups.max() + 1), 1, MAX_PER_GROUP)
    rows = np.array(order)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    places = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    first: Indices = rows[places < most]
    return first


@dataclass(frozen=True)
class Traffic:
    """The distinct messages that a proposal chooses from, with their vectors and log counts."""

    messages: list[DistinctMessage]
    vectors: Vectors
    counts: NDArray[np.intp]
    """How many logs have each message."""
    weights: NDArray[np.float64]
    """How many logs each message represents. It exceeds `counts` if the messages are a sample."""
    topics: NDArray[np.intp]
    total: int
    """The number of logs in all topics that are not ignored, including logs not loaded."""

    def shares(self, cases: Vectors) -> list[float]:
        """Return the share of all logs that each case represents, given the cases' vectors."""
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
    """Load and embed the distinct messages in scope, or a pool of them if there are very many."""
    messages = distinct_messages(suite, scope, fields)
    total = sum(topic.size for topic in list_topics(suite) if not topic.ignored)
    weights = np.array([message.logs for message in messages], np.float64)
    share = weights.sum() / max(total, 1)
    # Sampling at the same rate as the topic build reuses the vectors that it cached.
    if messages and options.samples(in_suite := round(len(messages) / share)):
        rows, weights = choose_pool(messages, round(share * sample_size(in_suite)), options.seed)
        messages = [messages[row] for row in rows.tolist()]
    choose_turns(suite, messages)
    counts = np.array([message.logs for message in messages], dtype=np.intp)
    topics = np.array([message.topic for message in messages], dtype=np.intp)
    vectors = options.embed(suite, [message.words for message in messages], progress)
    return Traffic(messages, vectors, counts, weights, topics, total)
