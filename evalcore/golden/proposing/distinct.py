"""Loading a suite's logs as one row for each distinct message."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import func, or_, select

from evalcore.golden.groups import values_by_log
from evalcore.logs.formats.parts import has_attachment
from evalcore.logs.search import FAILED, StoredLog
from evalcore.logs.turns import failed_turn, proposed_turn
from evalcore.store.batching import key_batches
from evalcore.store.holdout_filter import held_out_logs
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.store.tables.logs import HAS_HISTORY
from evalcore.text import as_text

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


def distinct_messages(suite: Suite, scope: Scope, fields: Sequence[str]) -> list[DistinctMessage]:
    """Return the distinct messages of the topics that count, in the order of their words."""
    longer = select(LogRow.conversation).where(suite.logs).group_by(LogRow.conversation)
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


def choose_turns(suite: Suite, messages: Sequence[DistinctMessage]) -> None:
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
