"""Searching stored logs, by their text, their labels and their metadata."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, and_, func, or_, select, union
from sqlalchemy.orm import Session, aliased

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages, split_context
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import FLOAT_ENDING, column_key
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.storage import USER_KEYS, join_names, split_names
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import CaseRow, CategoryRow, LogRow, TopicRow

OutcomeFilter = Literal["positive", "negative", "error", "failed", "unguarded"]
"""An unguarded log failed in production, and has no regression case yet."""
Order = Literal["imported", "latest", "typical"]

PLAIN_COLUMNS = (
    *("input", "id", "output", "timestamp", "feedback", "error"),
    *("model", "user", "conversation", "extra"),
    *("label", "stated_category", "expected_output"),
)
"""The fields of a log that are stored as they are."""
HELD_OUT = "[held out]"
FAILURES = LogRow.feedback == "negative", LogRow.error.is_not(None)
FAILED = or_(*FAILURES)
MAX_VALUE_LENGTH = 100
SAMPLE_SIZE = 2000
FEW_VALUES, MAX_GROUPS = 10, 200
IGNORED_FIELDS = USER_KEYS | {"system"}
"""A user's id is personal even as a hash, and the system prompt is the product's."""


@dataclass(frozen=True)
class StoredLog:
    """A log with its database key, topic and category."""

    key: int
    log: Log
    topic_id: int | None
    topic_name: str | None
    theme: str | None
    category: str | None
    nearest_category: str | None

    @classmethod
    def of(cls, row: LogRow) -> "StoredLog":
        log = Log(**{name: getattr(row, name) for name in PLAIN_COLUMNS})
        log.history = read_messages(row.history)
        log.retrieved, log.steps = split_context(row.context)
        topic = row.topic
        number, name, theme = (topic.id, topic.name, topic.theme) if topic else (None, None, None)
        category, nearest = (each.name if each else None for each in (row.category, row.nearest))
        return cls(row.key, log, number, name, theme, category, nearest)

    @property
    def default_category(self) -> str:
        """The initial category of a case made from this log: its category, or else its theme."""
        return self.category or self.theme or UNCATEGORISED

    def masked(self) -> "StoredLog":
        """Return a copy that hides everything in the log but its id, time and feedback."""
        log = Log(HELD_OUT, self.log.id, timestamp=self.log.timestamp, feedback=self.log.feedback)
        return replace(self, log=log)

    def to_json(self) -> dict[str, Any]:
        log = self.log
        return {
            "id": log.id,
            "input": log.input,
            "output": log.output,
            **log.question,
            "timestamp": log.timestamp,
            "feedback": log.feedback,
            "error": log.error,
            "topic": self.topic_id,
            "topic_name": self.topic_name,
            "label": log.label,
            "category": self.category,
            "nearest_category": self.nearest_category,
            "expected_output": log.expected_output,
        }


@dataclass(frozen=True)
class Query:
    """The filters of a log search. Logs that would reveal a held-out case never match.

    A log matches `text` if its text or tool names contain every word, in any letter case. With both
    `tool` and `failed_call`, a call of that tool must have failed.
    """

    text: str = ""
    topic: int | None = None
    outcome: OutcomeFilter | None = None
    tool: str | None = None
    failed_call: bool = False
    category: str | None = None
    """A category's name, or `UNCATEGORISED` for the logs that fit none."""

    def conditions(self, suite: SuiteStore) -> list[ColumnElement[bool]]:
        """Return the SQL conditions that a matching log meets."""
        found = [suite.live_logs, ~held_out_logs(suite)]
        found += [
            LogRow.search_text.contains(word, autoescape=True)
            for word in self.text.casefold().split()[:50]
        ]
        if self.topic is not None:
            topic = select(TopicRow.key).filter_by(suite_key=suite.key, id=self.topic)
            found.append(LogRow.topic_key == topic.scalar_subquery())
        if self.category == UNCATEGORISED:
            found.append(LogRow.category_key.is_(None))
        elif self.category:
            named = select(CategoryRow.key).filter_by(suite_key=suite.key, name=self.category)
            found.append(LogRow.category_key.in_(named))
        if self.outcome:
            # Each half of a union can use its own index, where an OR would read every log.
            own = select(LogRow.key).filter_by(suite_key=suite.key).correlate(None)
            failed = LogRow.key.in_(union(*map(own.where, FAILURES)))
            unguarded = and_(failed, ~_has_regression_case(suite))
            special = {"error": LogRow.error.is_not(None), "failed": failed, "unguarded": unguarded}
            found.append(special.get(self.outcome, LogRow.feedback == self.outcome))
        tools = LogRow.failed_tools if self.failed_call else LogRow.tools
        if self.tool:  # LIKE would ignore letter case on SQLite alone.
            found.append(func.replace(tools, join_names([self.tool]), "") != tools)
        elif self.failed_call:
            found.append(tools.is_not(None))
        return found


EVERYTHING = Query()


@cached_read
def count_logs(suite: SuiteStore, query: Query | None = None) -> int:
    """Count the logs that match a query. With no query, count all, including held-out logs."""
    conditions = query.conditions(suite) if query else [suite.live_logs]
    with suite.reading() as session:
        return session.scalars(select(func.count(LogRow.key)).where(*conditions)).one()


@cached_read
def list_tools(suite: SuiteStore) -> list[str]:
    """List the names of the tools that the logs called, in alphabetical order."""
    called = select(LogRow.tools).where(LogRow.tools.is_not(None), *EVERYTHING.conditions(suite))
    with suite.reading() as session:
        found = session.scalars(called.distinct())
        return sorted({name for names in found for name in split_names(names)})


def every_log(suite: SuiteStore) -> list[StoredLog]:
    """Return all logs, with the text masked in those that would reveal a held-out case."""
    rows = select(LogRow, held_out_logs(suite)).where(suite.live_logs).order_by(LogRow.key)
    with suite.reading() as session:
        return [
            StoredLog.of(row).masked() if held_out else StoredLog.of(row)
            for row, held_out in session.execute(rows)
        ]


def find_logs(
    suite: SuiteStore,
    query: Query = EVERYTHING,
    order: Order = "imported",
    limit: int | None = None,
    offset: int = 0,
) -> list[StoredLog]:
    """Return one page of the logs that match a query."""
    first: dict[Order, list[ColumnElement[Any]]] = {
        "imported": [],
        "latest": [LogRow.key.desc()],
        "typical": [LogRow.typicality.desc()],
    }
    statement = select(LogRow).where(*query.conditions(suite)).order_by(*first[order], LogRow.key)
    with suite.reading() as session:
        return [StoredLog.of(row) for row in session.scalars(statement.limit(limit).offset(offset))]


def get_log(suite: SuiteStore, key: int) -> StoredLog | None:
    """Return the log with this database key, or None if it is missing or erased."""
    with suite.reading() as session:
        row = session.scalar(select(LogRow).filter_by(key=key).where(suite.live_logs))
        return StoredLog.of(row) if row else None


def log_by_id(suite: SuiteStore, log_id: str) -> StoredLog:
    """Return the log with this id from its file. Raise InputError unless there is exactly one."""
    with suite.reading() as session:
        rows = session.scalars(select(LogRow).filter_by(id=log_id).where(suite.live_logs)).all()
        if not rows:
            raise InputError(f"There is no log with the id {log_id!r}.")
        if len(rows) > 1:
            raise InputError(f"{len(rows):,} logs have the id {log_id!r}. Choose one in the app.")
        return StoredLog.of(rows[0])


def is_held_out(suite: SuiteStore, key: int) -> bool:
    """Whether a log is hidden because it would reveal a held-out case."""
    with suite.reading() as session:
        return _is_held_out(session, suite, key)


def refuse_held_out(session: Session, suite: SuiteStore, key: int) -> None:
    """Raise InputError if the log with this key would reveal a held-out case."""
    if _is_held_out(session, suite, key):
        raise InputError("That log belongs to a held-out case.")


def visible_log_by_id(suite: SuiteStore, log_id: str) -> StoredLog:
    """Return the log with this id from its file. Raise InputError if it is missing or held out."""
    found = log_by_id(suite, log_id)
    with suite.reading() as session:
        refuse_held_out(session, suite, found.key)
    return found


def _is_held_out(session: Session, suite: SuiteStore, key: int) -> bool:
    held_out = select(LogRow.key).filter_by(key=key).where(held_out_logs(suite))
    return session.scalar(held_out) is not None


def _has_regression_case(suite: SuiteStore) -> ColumnElement[bool]:
    """Return the SQL condition that a regression case was made from a log with the same words.

    A rejected or retired case counts, since a person has decided on it.
    """
    source = aliased(LogRow)
    guarded = select(source.words).join(CaseRow, CaseRow.log_key == source.key)
    is_regression = CaseRow.suite_key == suite.key, CaseRow.kind == "regression"
    return LogRow.words.in_(guarded.where(*is_regression))


def class_name(cell: Any) -> str | None:
    """Convert a cell to a label or category, or None if it is blank. "N/A" is a valid class."""
    if isinstance(cell, dict | list):
        raise InputError("a label or a category must be one value, not a list or an object")
    name = as_text(cell).strip()
    whole = name.removesuffix(FLOAT_ENDING)
    return (whole if whole.isdecimal() else name) or None


def scalar_fields(extra: Mapping[str, Any]) -> dict[str, Any]:
    """Return a log's unmapped columns that hold one short value, with those of its `metadata`."""
    nested = extra.get("metadata")
    return {
        name: value
        for name, value in {**(nested if isinstance(nested, dict) else {}), **extra}.items()
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= MAX_VALUE_LENGTH
        if column_key(name) not in IGNORED_FIELDS
    }


def grouping_fields(suite: SuiteStore) -> list[str]:
    """List the metadata fields whose values repeat enough for logs to be grouped by them."""
    with suite.reading() as session:
        values = _sampled_values(session, suite)
    return sorted(
        name
        for name, seen in values.items()
        if 1 < len(set(seen)) <= min(MAX_GROUPS, len(seen) / 2)
    )


def identifying_fields(session: Session, suite: SuiteStore) -> set[str]:
    """Return the metadata fields whose values are mostly unique, such as an order number."""
    values = _sampled_values(session, suite)
    return {
        name for name, seen in values.items() if len(set(seen)) > max(FEW_VALUES, len(seen) / 2)
    }


def _sampled_values(session: Session, suite: SuiteStore) -> dict[str, list[str]]:
    """Return each metadata field's values in the most recent logs."""
    sample = (
        select(LogRow.extra).where(suite.live_logs).order_by(LogRow.key.desc()).limit(SAMPLE_SIZE)
    )
    values: defaultdict[str, list[str]] = defaultdict(list)
    for extra in session.scalars(sample):
        for name, value in scalar_fields(extra).items():
            values[name].append(as_text(value))
    return values
