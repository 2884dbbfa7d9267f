"""Loading a suite's logs as one row for each distinct message."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from evalcore.golden.groups import values_by_log
from evalcore.logs.search import FAILED, StoredLog
from evalcore.logs.small_talk import is_small_talk
from evalcore.logs.turns import proposed_turn
from evalcore.store.holdout_filter import held_out_logs
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.store.tables.logs import HAS_HISTORY
from evalcore.text import as_text

ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Scope:
    """The ids of the topics that cases may come from, and the keys of the failed logs that may."""

    topics: Collection[int] | None = None
    failures: Collection[int] | None = None


EVERY_LOG = Scope()


@dataclass(slots=True)
class DistinctMessage:
    """The logs that share their words and groups: how many, and the first sound and failed.

    The logs behind held-out cases are counted, but never named. Neither is a log that has only
    small talk, unless it is all of its conversation: a classifier is sent greetings too.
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

    @property
    def is_usable(self) -> bool:
        return bool(self.sound_log or self.failed_log)


def distinct_messages(suite: Suite, scope: Scope, fields: Sequence[str]) -> list[DistinctMessage]:
    """Return the distinct messages of the topics that count, in the order of their words."""
    logs = (
        select(LogRow.key, LogRow.words, LogRow.input, TopicRow.id, LogRow.typicality)
        .add_columns(FAILED, held_out_logs(suite))
        .join(LogRow.topic)
        .where(LogRow.suite_key == suite.key, ~TopicRow.ignored)
        .order_by(LogRow.key)
        .execution_options(yield_per=ROWS_AT_ONCE)
    )
    logs = logs if scope.topics is None else logs.where(TopicRow.id.in_(scope.topics))
    distinct: dict[tuple[str, tuple[str, ...]], DistinctMessage] = {}
    shared: dict[tuple[str, ...], dict[str, str]] = {}
    with suite.reading() as session:
        turns = _turns_in_conversations(session, suite)
        by_field = [values_by_log(session, suite, name) for name in fields]
        for key, words, last, topic, typicality, failed, held_out in session.connection().execute(
            logs
        ):
            said, calls_tools = turns.get(key) or (as_text(last), False)
            values = tuple(each.get(key, "") for each in by_field)
            if (message := distinct.get((words, values))) is None:
                groups = shared.setdefault(values, dict(zip(fields, values, strict=True)))
                message = DistinctMessage(
                    words, words if said is None else said, topic, typicality or 0
                )
                message.groups, message.calls_tools = groups, calls_tools
                distinct[words, values] = message
            message.logs += 1
            if held_out or said is None:
                continue
            if not failed:
                message.sound_log = message.sound_log or key
            elif scope.failures is None or key in scope.failures:
                message.failed_log = message.failed_log or key
    return [distinct[each] for each in sorted(distinct)]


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
