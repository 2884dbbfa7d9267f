"""The column mapper, which decides which column of a table holds each field that an import needs.

An importer declares its fields as a `Schema`. The user's choices come first. Each other field then
takes the unused column with the best of its usual names, in any letter case and spacing. A nested
value is a column too, named by its dotted path, even in a cell that holds JSON.

Logs and cases are identified by their content, so a changed guess would import an old file twice.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Self

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import as_text, listing
from evalcore.formats.tables.rows import Rejected, Row, column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.formats.vendors.records import at

ColumnMapping = Mapping[str, str]
"""The column of each field. An empty column name leaves the field unmapped."""

MAX_EXAMPLES = 50
MAX_DEPTH = 4
MAX_COLUMNS = 1000

# The usual column names of the fields that several importers have, best first.
MESSAGE_NAMES = (
    *("input", "user_input", "user_message", "user_msg", "customer_message", "user_query"),
    *("user_question", "user_text", "question", "query", "input_text", "prompt", "messages"),
    *("conversations", "conversation", "turns", "message", "utterance", "request", "text"),
    *("instruction", "content", "body", "user", "human"),
)
QUESTION_NAMES = ("input", "user_input", "question", "query", "prompt", "messages")
"""The names that evaluation tools give the input. In a data set they rank above the others."""
OUTPUT_NAMES = (
    *("output", "response", "answer", "completion", "reply", "assistant_message"),
    *("assistant_response", "assistant_reply", "bot_response", "bot_reply", "bot_answer"),
    *("bot_message", "model_output", "model_response", "llm_response", "ai_response"),
    *("agent_reply", "actual_output", "output_text", "assistant", "bot"),
)
REFERENCE_NAMES = (
    *("expected_output", "reference", "ground_truth", "ground_truths", "expected", "target"),
    *("ideal", "expected_answer", "reference_answer", "expected_response"),
)
"""Not `answer` or `output`, which as often hold what a system said as what it should say."""
HISTORY_NAMES = (
    *("history", "chat_history", "conversation_history", "previous_messages", "earlier_turns"),
)
CONTEXT_NAMES = (
    *("context", "contexts", "retrieved_context", "retrieved_contexts", "retrieval_context"),
    "documents",
)
ID_NAMES = ("id", "log_id", "request_id", "message_id", "trace_id", "event_id", "uuid", "ticket_id")


@dataclass
class Column:
    """What the first filled cells of a column show about it."""

    examples: list[Any] = field(default_factory=list)
    is_nested: bool = False
    holds_text: bool = False
    """A column of text has no nested fields, even where a person pasted JSON into it."""

    @property
    def holds_numbers(self) -> bool:
        numbers = (re.fullmatch(r"[\d.,]+", as_text(value).strip()) for value in self.examples)
        return bool(self.examples) and all(numbers)

    @property
    def holds_sentences(self) -> bool:
        return self.mostly(lambda value: isinstance(value, str) and len(value.split()) > 2)

    def mostly(self, predicate: Callable[[Any], bool]) -> bool:
        """Return whether more than half of the example values satisfy `predicate`."""
        return sum(map(predicate, self.examples)) > len(self.examples) / 2


class Columns(dict[str, Column]):
    """The columns of one file, by name or dotted path."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._complete: set[str] = set()

    @classmethod
    def of(cls, file: str, rows: Iterable[Row | Rejected]) -> Self:
        """Collect the columns of a file's readable rows."""
        columns = cls(file)
        for row in rows:
            if isinstance(row, Row):
                columns.observe(row.padded())
        return columns

    def observe(self, values: Mapping[str, Any]) -> None:
        """Add one row's columns and example values."""
        if not self._complete.issuperset(values):
            self._observe({k: v for k, v in values.items() if k not in self._complete}, "", 1)

    def at(self, path: str) -> Column:
        """Return a column, or the values that a path such as `choices.0.text` reaches in one."""
        if path in self:
            return self[path]
        parent = next((name for name in self if path.startswith(f"{name}.")), None)
        if parent is None:
            return Column()
        values = (at(example, path[len(parent) + 1 :]) for example in self[parent].examples)
        return Column([value for value in values if value is not None])

    def find(self, name: str) -> str:
        """Return the file's own name for a column that a user typed, or raise InputError."""
        if not name or name in self or self.at(name).examples:
            return name
        matches = [column for column in self if column_key(column) == column_key(name)]
        if len(matches) != 1:
            raise InputError(f"{self.file} has no column {name!r}. It has {listing(self, 30)}.")
        return matches[0]

    def unused(self, mapping: ColumnMapping) -> dict[str, Column]:
        """Return the columns left to guess from: not mapped, and not inside a text or the input."""
        texts = [name for name, column in self.items() if column.holds_text]
        closed = tuple(f"{name}." for name in (*texts, mapping.get("input")) if name)
        return {
            name: column
            for name, column in self.items()
            if name not in mapping.values() and not name.startswith(closed)
        }

    def _observe(self, values: Mapping[str, Any], prefix: str, depth: int) -> None:
        for key, value in values.items():
            name = prefix + key
            if (column := self.get(name)) is None:
                if len(self) >= (MAX_COLUMNS // 2 if prefix else MAX_COLUMNS):
                    continue
                column = self[name] = Column(is_nested=bool(prefix))
            if value is None or value == "":
                continue
            if len(column.examples) < MAX_EXAMPLES:
                column.examples.append(value)
            inner = value if column.holds_text else parse_json_cell(value)
            if isinstance(inner, dict):
                if depth < MAX_DEPTH:
                    self._observe(inner, f"{name}.", depth + 1)
            elif len(column.examples) == MAX_EXAMPLES:
                self._complete.add(name)
            column.holds_text |= isinstance(inner, str)


@dataclass(frozen=True)
class Field:
    """A value that an importer reads from each row."""

    name: str
    usual_names: Sequence[str] | None = None
    """Its column's usual names, best first. None stands for `name`; with none it is not guessed."""
    accepts: Callable[[str, str, Mapping[str, Column]], bool] = lambda *_: True
    """Given a column's path, the usual name that it has and the unused columns: does it fit?"""
    required: bool = False

    @property
    def names(self) -> Sequence[str]:
        return (self.name,) if self.usual_names is None else self.usual_names


def holds_answers(path: str, _name: str, columns: Mapping[str, Column]) -> bool:
    """Whether a column named like an answer holds one, and not its token count.

    An answer may well be a number, unless a sibling column of numbers is named like the question.
    """
    if not columns[path].holds_numbers:
        return True
    return not re.search("token|usage", path, re.IGNORECASE) and not any(
        column_key(other.rpartition(".")[2]) in MESSAGE_NAMES
        for other, column in columns.items()
        if other.rpartition(".")[0] == path.rpartition(".")[0] and column.holds_numbers
    )


def _holds_questions(path: str, name: str, columns: Mapping[str, Column]) -> bool:
    """Whether a column named like a message holds messages, and not ids, counts or envelopes."""
    if name in QUESTION_NAMES and "." not in path:
        return True
    if name in ("user", "conversation", "turns"):
        return columns[path].holds_sentences
    is_object = columns[path].mostly(lambda value: isinstance(parse_json_cell(value), dict))
    return not (is_object or columns[path].holds_numbers)


INPUT = Field("input", (*QUESTION_NAMES, *MESSAGE_NAMES), _holds_questions, required=True)
"""The input of a case or a verdict."""


class Schema:
    """The fields of one kind of record, such as a log, in the order in which they are guessed.

    A nested column is guessed only for a required field, unless `guess_nested` is set. `aliases`
    are other names that a user may give the fields.
    """

    def __init__(
        self,
        record: str,
        *fields: Field,
        aliases: Mapping[str, str] | None = None,
        guess_nested: bool = False,
    ) -> None:
        self.fields = {each.name: each for each in fields}
        self._record, self._aliases, self._guess_nested = record, aliases or {}, guess_nested
        self._every_name = {name for each in fields for name in each.names}

    def resolve(self, columns: Columns, given: ColumnMapping) -> dict[str, str]:
        """Return a user's mapping with exact field and column names. Raise for an unknown one."""
        return {self._field_name(name): columns.find(column) for name, column in given.items()}

    def guess(self, columns: Columns, given: ColumnMapping | None = None) -> dict[str, str]:
        """Complete a resolved mapping. Fields that have no column are left out of the result."""
        mapping = dict(given or {})
        for name, each in self.fields.items():
            if name not in mapping and (found := self.candidates(each, columns.unused(mapping))):
                mapping[name] = found[0]
        return {name: mapping[name] for name in self.fields if mapping.get(name)}

    def candidates(self, wanted: Field, columns: Mapping[str, Column]) -> list[str]:
        """Return the columns whose names and values fit a field, best first."""
        if self._guess_nested:
            return self._ranked(wanted, columns, nested=True)
        top_level = self._ranked(wanted, columns, nested=False)
        return top_level or self._ranked(wanted, columns, nested=wanted.required)

    def require(self, columns: Columns, mapping: ColumnMapping, *names: str) -> None:
        """Raise InputError if one of these fields, by default the required ones, has no column."""
        for name in names or [name for name, each in self.fields.items() if each.required]:
            if columns and name not in mapping:
                how = remedy(terminal=f" (--map {name}=COLUMN)")
                raise InputError(
                    f"Can't tell which column of {columns.file} holds the {name}. Choose one{how}. "
                    f"It has {listing(columns, 30)}."
                )

    def warnings(
        self, columns: Columns, mapping: ColumnMapping, given: ColumnMapping
    ) -> Iterator[str]:
        """Name each column that was guessed under another name, or chosen over another column."""
        unused = columns.unused(mapping)
        for name, column in mapping.items():
            if name in given:
                continue
            if rivals := self._ranked(self.fields[name], unused, nested="." in column):
                yield (
                    f"The column {column!r} is read as {name}, though {listing(map(repr, rivals))} "
                    f"could be too. Map {name} to choose."
                )
            elif column_key(column) != name:
                yield f"The column {column!r} is read as {name}."

    def _field_name(self, name: str) -> str:
        key = self._aliases.get(column_key(name), column_key(name))
        if key not in self.fields:
            raise InputError(
                f"{name!r} is not a field of {self._record}. The fields are "
                f"{', '.join(self.fields)}."
            )
        return key

    def _ranked(self, wanted: Field, columns: Mapping[str, Column], *, nested: bool) -> list[str]:
        """Rank the columns that fit a field. With `nested`, a path's last part counts as a name."""
        ranked = []
        for path, column in columns.items():
            names = {column_key(path)} if nested or not column.is_nested else set()
            if nested and column_key(path) not in self._every_name:  # `user.id` is not an `id`.
                names.add(column_key(path.rpartition(".")[2]))
            ranked += [
                (path != wanted.name, wanted.names.index(name), path.count("."), path)
                for name in names
                if name in wanted.names and wanted.accepts(path, name, columns)
            ]
        ranked.sort(key=None if nested else itemgetter(1))  # Top-level ties keep the file's order.
        paths = [path for *_, path in ranked]
        # `request.prompt` is a better input than the `request` object that holds it.
        return [
            path
            for path in paths
            if path == wanted.name or not any(other.startswith(f"{path}.") for other in paths)
        ]


@dataclass(frozen=True)
class MappedTable:
    """A table whose rows hold their values under field names, with how its columns were mapped."""

    columns: Columns
    mapping: dict[str, str]
    rows: list[Row | Rejected]
    warnings: list[str]

    @classmethod
    def of(
        cls, file: str, rows: Sequence[Row | Rejected], schema: Schema, given: ColumnMapping | None
    ) -> Self:
        """Map a file's rows to a schema's fields, guessing the columns that are not given."""
        columns = Columns.of(file, rows)
        given = schema.resolve(columns, given or {}) if columns else {}
        mapping = schema.guess(columns, given)
        mapped = [_mapped_row(row, mapping) if isinstance(row, Row) else row for row in rows]
        return cls(columns, mapping, mapped, list(schema.warnings(columns, mapping, given)))


def field_values(values: Mapping[str, Any], mapping: ColumnMapping) -> dict[str, Any]:
    """Return each mapped field's value in a row, or None where the row has none."""
    return {
        name: values[column] if column in values else at(values, column)
        for name, column in mapping.items()
    }


def _mapped_row(row: Row, mapping: ColumnMapping) -> Row:
    values = field_values(row.values, mapping).items()
    present = {
        name: value for name, value in values if value is not None or mapping[name] in row.values
    }
    return Row(
        row.line, present, [name for name, column in mapping.items() if column in row.header]
    )
