"""Searching stored logs, by their text, their labels and their metadata."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import Session, aliased

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages, split_context
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import FLOAT_ENDING, column_key
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.stored import USER_KEYS
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, CategoryRow, LogRow, TopicRow
from evalcore.workspace.store.tool_names import joined_names, split_names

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
FAILED = or_(LogRow.feedback == "negative", LogRow.error.is_not(None))


@dataclass(frozen=True)
class StoredLog:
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
    def filed_under(self) -> str:
        """The category that a case from it starts with. Themes serve until there is a list."""
        return self.category or self.theme or UNCATEGORISED

    def masked(self) -> "StoredLog":
        log = self.log
        return replace(
            self, log=Log(HELD_OUT, log.id, timestamp=log.timestamp, feedback=log.feedback)
        )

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
    """A search of logs.

    A log matches `text` when it holds each of its words, in any letter case. The names of
    its tools count among them. With both `tool` and `failed_call`, a call of that tool failed.

    The logs behind held-out cases never match.
    """

    text: str = ""
    topic: int | None = None
    outcome: OutcomeFilter | None = None
    tool: str | None = None
    failed_call: bool = False
    category: str | None = None
    """A category's name, or `UNCATEGORISED` for the logs that fit none."""

    def conditions(self, suite: SuiteStore) -> list[ColumnElement[bool]]:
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
            special = {"error": LogRow.error.is_not(None), "failed": FAILED}
            special["unguarded"] = and_(FAILED, ~_has_regression_case(suite))
            found.append(special.get(self.outcome, LogRow.feedback == self.outcome))
        tools = LogRow.failed_tools if self.failed_call else LogRow.tools
        if self.tool:  # LIKE would ignore letter case on SQLite alone.
            found.append(func.replace(tools, joined_names([self.tool]), "") != tools)
        elif self.failed_call:
            found.append(tools.is_not(None))
        return found


EVERYTHING = Query()


def count_logs(suite: SuiteStore, query: Query | None = None) -> int:
    """Count the logs that a query finds or, with none, all of them."""
    conditions = query.conditions(suite) if query else [suite.live_logs]
    with suite.reading() as session:
        return session.scalars(select(func.count(LogRow.key)).where(*conditions)).one()


def list_tools(suite: SuiteStore) -> list[str]:
    """Name the tools that the logs called, in alphabetical order."""
    called = select(LogRow.tools).where(LogRow.tools.is_not(None), *EVERYTHING.conditions(suite))
    with suite.reading() as session:
        found = session.scalars(called.distinct())
        return sorted({name for names in found for name in split_names(names)})


def every_log(suite: SuiteStore) -> list[StoredLog]:
    """Return all logs. Those behind held-out cases keep their id and time, but not their text."""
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
    first: dict[Order, list[ColumnElement[Any]]] = {
        "imported": [],
        "latest": [LogRow.key.desc()],
        "typical": [LogRow.typicality.desc()],
    }
    statement = select(LogRow).where(*query.conditions(suite)).order_by(*first[order], LogRow.key)
    with suite.reading() as session:
        return [StoredLog.of(row) for row in session.scalars(statement.limit(limit).offset(offset))]


def get_log(suite: SuiteStore, key: int) -> StoredLog | None:
    with suite.reading() as session:
        row = session.scalar(select(LogRow).filter_by(key=key).where(suite.live_logs))
        return StoredLog.of(row) if row else None


def log_named(suite: SuiteStore, log_id: str) -> StoredLog:
    """Find a log by its file's own id."""
    with suite.reading() as session:
        rows = session.scalars(select(LogRow).filter_by(id=log_id).where(suite.live_logs)).all()
        if not rows:
            raise InputError(f"There is no log with the id {log_id!r}.")
        if len(rows) > 1:
            raise InputError(f"{len(rows):,} logs have the id {log_id!r}. Choose one in the app.")
        return StoredLog.of(rows[0])


def is_held_out(suite: SuiteStore, key: int) -> bool:
    """Whether a log is hidden because it is behind a held-out case."""
    with suite.reading() as session:
        return _is_held_out(session, suite, key)


def refuse_held_out(session: Session, suite: SuiteStore, key: int) -> None:
    if _is_held_out(session, suite, key):
        raise InputError("That log belongs to a held-out case.")


def visible_log_named(suite: SuiteStore, log_id: str) -> StoredLog:
    """Find a log by its file's own id, and refuse one that is behind a held-out case."""
    found = log_named(suite, log_id)
    with suite.reading() as session:
        refuse_held_out(session, suite, found.key)
    return found


def _is_held_out(session: Session, suite: SuiteStore, key: int) -> bool:
    held_out = select(LogRow.key).filter_by(key=key).where(held_out_logs(suite))
    return session.scalar(held_out) is not None


def _has_regression_case(suite: SuiteStore) -> ColumnElement[bool]:
    """Return the condition that a regression case was made from a log with these words.

    A case guards every log with its words. Rejecting or retiring it was a decision too.
    """
    source = aliased(LogRow)
    guarded = select(source.words).join(CaseRow, CaseRow.log_key == source.key)
    return LogRow.words.in_(
        guarded.where(CaseRow.suite_key == suite.key, CaseRow.kind == "regression")
    )


LONGEST_VALUE = 100
SAMPLE = 2000
FEW, MOST_VALUES = 10, 200
NO_FIELDS = USER_KEYS | {"system"}
"""A user's id is personal even as a hash, and the system prompt is the product's."""


def class_name(cell: Any) -> str | None:
    """Read a label or a category. "None" and "N/A" are classes like any other."""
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
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= LONGEST_VALUE
        if column_key(name) not in NO_FIELDS
    }


def grouping_fields(suite: SuiteStore) -> list[str]:
    """Name the columns whose values repeat, so that logs can be grouped by them."""
    with suite.reading() as session:
        values = _sampled_values(session, suite)
    return sorted(
        name
        for name, seen in values.items()
        if 1 < len(set(seen)) <= min(MOST_VALUES, len(seen) / 2)
    )


def identifying_fields(session: Session, suite: SuiteStore) -> set[str]:
    """Name the columns whose values mostly don't repeat, such as a name or an order's number."""
    values = _sampled_values(session, suite)
    return {name for name, seen in values.items() if len(set(seen)) > max(FEW, len(seen) / 2)}


def _sampled_values(session: Session, suite: SuiteStore) -> dict[str, list[str]]:
    sample = select(LogRow.extra).where(suite.live_logs).order_by(LogRow.key.desc()).limit(SAMPLE)
    values: defaultdict[str, list[str]] = defaultdict(list)
    for extra in session.scalars(sample):
        for name, value in scalar_fields(extra).items():
            values[name].append(as_text(value))
    return values
