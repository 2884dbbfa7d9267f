"""Surveying a file's format and columns, and guessing which column holds each field of a log."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from evalcore.core.errors import InputError
from evalcore.formats.columns import (
    CONTEXT_NAMES,
    HISTORY_NAMES,
    ID_NAMES,
    MESSAGE_NAMES,
    OUTPUT_NAMES,
    Column,
    ColumnMapping,
    Columns,
    Field,
    Schema,
    holds_answers,
)
from evalcore.formats.tables.rows import Rejected, Row, column_key
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder, date_orders, read_time
from evalcore.formats.vendors.chats import is_chat
from evalcore.formats.vendors.records import Record, at, parse_embedded
from evalcore.workspace.logs.formats import recognise
from evalcore.workspace.logs.formats.base import Format
from evalcore.workspace.logs.readers.feedback import ScoreRange, observe_feedback

ROWS_TO_RECOGNISE = 200
TIME_NAMES = (
    *("timestamp", "created_at", "time", "datetime", "date", "created", "ts", "start_time"),
    *("sent_at", "logged_at", "when"),
)
FEEDBACK_NAMES = (
    *("feedback", "user_feedback", "thumbs", "thumb", "vote", "rating", "user_rating"),
    *("feedback_score", "stars", "csat", "helpful", "liked"),
)
"""A bare `score` is left out: it is as often a judge's as a user's."""
SESSION_NAMES = ("conversation_id", "session_id", "thread_id", "chat_id", "conversation", "session")
NEVER_GUESSED = ("label", "category", "expected_output")
"""These fields say what is right, and a column named `label` may hold a model's own guess."""
MIN_SHARED_COLUMNS = 0.75
"""The share of columns that two files must have in common to get the same mapping."""


@dataclass
class ColumnSummary:
    """The score range and date order of a whole column."""

    scores: ScoreRange = field(default_factory=ScoreRange)
    orders: set[DateOrder] = field(default_factory=lambda: {"day-first", "month-first"})
    """The date orders that every value allows."""
    ambiguous_date: tuple[int, str] | None = None
    """The first date that could be read either way, with its line."""


@dataclass
class Survey:
    """A log file's columns, number of rows and vendor format, if it has one."""

    columns: Columns
    rows: int = 0
    format: Format | None = None
    format_row: Record = field(default_factory=dict)
    """The row that showed the format."""
    summaries: dict[str, ColumnSummary] = field(default_factory=dict)

    def summary(self, table: Table, path: str) -> ColumnSummary:
        """Summarize a whole column. This reads the file again, so the result is cached."""
        if path not in self.summaries:
            self.summaries[path] = _summarize(table, path)
        return self.summaries[path]


def survey(table: Table) -> Survey:
    """Read a file to learn its columns and format. Raise InputError if no row is readable."""
    found, first_rejected = Survey(Columns(table.name)), None
    for row in table:
        found.rows += 1
        if isinstance(row, Rejected):
            first_rejected = first_rejected or row
            continue
        if found.rows <= ROWS_TO_RECOGNISE:
            format = recognise(row.values, before=found.format)
            if format is not found.format:
                found.format, found.format_row = format, row.values
        found.columns.observe(row.values)
    if not found.columns:
        raise InputError(f"{first_rejected}.") if first_rejected else table.no_rows()
    return found


def _summarize(table: Table, path: str) -> ColumnSummary:
    summary = ColumnSummary()
    for row in table:
        if isinstance(row, Row) and (value := at(row.values, path)) is not None:
            observe_feedback(summary.scores, value)
            if (orders := date_orders(value)) is not None:
                summary.orders &= orders
                if len(orders) > 1:
                    summary.ambiguous_date = summary.ambiguous_date or (row.line, str(value))
    return summary


def holds_chats(column: Column) -> bool:
    """Return whether most of a column's values are lists of chat messages."""
    return column.mostly(lambda value: is_chat(parse_embedded(value)))


def _holds_messages(path: str, name: str, columns: Mapping[str, Column]) -> bool:
    """Whether a column named like a person's message holds one, and not an id or a count."""
    column = columns[path]
    if name in ("user", "conversation", "messages", "turns"):
        return column.holds_sentences or holds_chats(column)
    return not column.holds_numbers


def _holds_lists(path: str, _name: str, columns: Mapping[str, Column]) -> bool:
    return all(isinstance(parse_embedded(value), list) for value in columns[path].examples[:3])


def _holds_times(path: str, name: str, columns: Mapping[str, Column]) -> bool:
    def is_time(value: object) -> bool:
        with suppress(InputError):
            return bool(read_time(value))
        return False

    return name == "timestamp" or columns[path].mostly(is_time)


LOG_SCHEMA = Schema(
    "a log",
    Field("input", MESSAGE_NAMES, _holds_messages, required=True),
    Field("output", OUTPUT_NAMES, holds_answers),
    Field("history", (*HISTORY_NAMES, "messages"), _holds_lists),
    Field("timestamp", TIME_NAMES, _holds_times),
    Field("feedback", FEEDBACK_NAMES),
    Field("id", ID_NAMES),
    Field("conversation", SESSION_NAMES),
    Field("user", ("user_id", "customer_id", "end_user", "user")),
    Field("error", ("error", "error_message", "exception")),
    Field("model", ("model", "model_name")),
    Field("context", CONTEXT_NAMES),
    *(Field(name, ()) for name in NEVER_GUESSED),
    aliases={"time": "timestamp", "expected_label": "label", "reference": "expected_output"}
    | {"messages": "input", "user_id": "user", "conversation_id": "conversation"},
    guess_nested=True,
)
FIELDS = tuple(LOG_SCHEMA.fields)


def guess_mapping(survey: Survey, given: ColumnMapping | None = None) -> dict[str, str]:
    """Return the column of each field of a log, guessing those that are not given.

    If no column is named like the input, the only column of sentences or chats is the input.
    """
    given = LOG_SCHEMA.resolve(survey.columns, given or {})
    mapping = LOG_SCHEMA.guess(survey.columns, given)
    if "input" in mapping or "input" in given:
        return mapping
    unused = survey.columns.unused(mapping)
    if "input" in unused:  # People may type only numbers.
        return LOG_SCHEMA.guess(survey.columns, given | {"input": "input"})
    texts = [name for name, each in unused.items() if each.holds_sentences or holds_chats(each)]
    return {"input": texts[0]} | mapping if len(texts) == 1 else mapping


def possible_labels(survey: Survey, mapping: ColumnMapping) -> str | None:
    """Return an unmapped column whose name says that it holds labels, if none is mapped."""
    if mapping.get("label") or mapping.get("category"):
        return None
    label = Field("label", ("label", "intent", "class", "category"))
    return next(iter(LOG_SCHEMA.candidates(label, survey.columns.unused(mapping))), None)


def override_mapping(
    survey: Survey, mapping: ColumnMapping, given: ColumnMapping
) -> dict[str, str]:
    """Override a mapping with a user's choices. A chosen column is taken from any other field."""
    chosen = LOG_SCHEMA.resolve(survey.columns, given)
    kept = {name: key for name, key in mapping.items() if not key or key not in chosen.values()}
    return kept | chosen


def shape_of(columns: Iterable[str]) -> list[str]:
    """Return the sorted, normalized top-level column names, by which similar files are matched."""
    return sorted({column_key(name.partition(".")[0]) for name in columns})


def reuse_mapping(
    survey: Survey, shape: list[str], mapping: ColumnMapping
) -> dict[str, str] | None:
    """Adapt an earlier file's mapping to this file, or return None if their columns differ."""
    current, earlier = set(shape_of(survey.columns)), set(shape)
    if len(current & earlier) < MIN_SHARED_COLUMNS * len(current | earlier):
        return None
    adapted = {}
    for name, column in mapping.items():
        with suppress(InputError):
            adapted[name] = survey.columns.find(column)
    return adapted if "input" in adapted else None
