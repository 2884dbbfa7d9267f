"""Reading a table whose rows are logs, by a column mapping.

Some rows need a correction, such as removing the question from their history. Earlier releases
stored them uncorrected, so that reading is kept too: importing such a file again then repairs its
logs and adds none.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from typing import Any, Self

from evalcore.core.errors import InputError, remedy
from evalcore.core.messages import Message, split_context, user_texts, write_messages
from evalcore.core.text import as_text, digest
from evalcore.formats.columns import MAX_EXAMPLES, field_values
from evalcore.formats.tables.rows import Rejected
from evalcore.formats.tables.table import Table, parse_json_cell
from evalcore.formats.tables.times import DateOrder, date_orders, is_numeric_date, read_time
from evalcore.formats.vendors import chats
from evalcore.formats.vendors.chats import Exchange, chat_in, last_exchange
from evalcore.formats.vendors.parts import BESIDE_THE_TEXT, is_parts
from evalcore.formats.vendors.records import parse_embedded, text_or_none, without
from evalcore.formats.vendors.replies import error_in
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.readers.feedback import (
    THUMBS,
    Scale,
    ScoreRange,
    feedback_scales,
    observe_feedback,
    read_feedback,
)
from evalcore.workspace.logs.readers.mapping import NEVER_GUESSED, Survey, holds_chats
from evalcore.workspace.logs.search import class_name

MAX_LOOKAHEAD = 1000
"""How many later logs are searched for the model call that carries a tool call's result."""

_BESIDE_THE_TEXT = re.compile(rf"\n?{re.escape(str(BESIDE_THE_TEXT))}")

TEXT_FIELDS = ("timestamp", "error", "model", "user", "conversation")
NESTED = (dict, list)
FEW_ROWS = 3


def without_system(log: Log) -> Log:
    """Move the system prompt from a log's history to its `extra`."""
    system = [turn.text for turn in log.history if turn.role == "system"]
    if not system:
        return log
    history = [turn for turn in log.history if turn.role != "system"]
    return replace(log, history=history, extra=log.extra | {"system": "\n\n".join(system)})


def joined_calls(logs: Iterable[Log | Rejected]) -> Iterator[Log | Rejected]:
    """Drop each log that ends in a tool call if a later log continues it with the result."""
    waiting: dict[str, tuple[int, Log]] = {}
    for number, log in enumerate(logs):
        if isinstance(log, Rejected) or not log.steps:
            yield log
        else:
            key = digest(log.user, log.conversation, write_messages(log.history), log.input)
            _, earlier = waiting.pop(key, (0, None))
            if earlier and len(earlier.steps) >= len(log.steps):
                yield earlier
            if log.output is None and log.error is None and log.steps[-1].tool_calls:
                waiting[key] = number, log
            else:
                yield log
        while waiting and waiting[oldest := next(iter(waiting))][0] < number - MAX_LOOKAHEAD:
            yield waiting.pop(oldest)[1]
    yield from (log for _, log in waiting.values())


@dataclass(slots=True)
class CorrectedLog(Log):
    """A corrected log, with the uncorrected reading that an earlier release would have stored."""

    uncorrected: Log = field(kw_only=True)

    @classmethod
    def of(cls, log: Log, uncorrected: Log) -> Self:
        """Attach an uncorrected reading to a log."""
        return cls(**{f.name: getattr(log, f.name) for f in fields(Log)}, uncorrected=uncorrected)


def _ends_with_question(chat: list[Message], log: Log) -> bool:
    """Whether the person's last message in a chat is the log's own, maybe within a template."""
    if not user_texts(chat):
        return False
    asked, last = (" ".join(as_text(x.input).split()) for x in (_request(log), last_exchange(chat)))
    return f" {asked} " in f" {last} "


def without_echo(log: Log, history: list[Message], response: list[Message]) -> Log:
    """Remove a log's own question and answer from a history or response that repeats the chat.

    `history` is the history column's messages if they repeat the chat, and otherwise empty.
    """
    chats = [last_exchange(chat) for chat in (response, history) if _ends_with_question(chat, log)]
    if not chats:
        return log
    repeated = sum(turn.role != "system" for turn in history) * _ends_with_question(history, log)
    request = _request(log)
    earlier = max(log.history[repeated:], *(each.history for each in (request, *chats)), key=len)
    if _ends_with_question(response, log):
        steps, output = chats[0].steps, chats[0].output
    else:
        steps = log.steps or chats[0].steps
        output = chats[0].output if log.output is None else log.output
    fixed = without_system(
        replace(log, input=request.input, history=earlier, steps=steps, output=output)
    )
    return CorrectedLog.of(fixed, log)


def first_reading(log: Log, *, has_attachments: bool) -> Log | None:
    """Return a log as an earlier release would have read it, or None if that is the same."""
    first = log.uncorrected if isinstance(log, CorrectedLog) else log
    if has_attachments:
        history = [
            replace(turn, content=_without_attachments(turn.content)) for turn in first.history
        ]
        first = replace(first, input=_without_attachments(first.input), history=history)
    return None if first is log or first == log else first


def _request(log: Log) -> Exchange:
    """Return a log's question, unpacking an input that holds a framework's JSON state."""
    sent = chat_in(log.input)
    return last_exchange(sent) if user_texts(sent) else Exchange([], log.input, [], None)


def _without_attachments(content: Any) -> Any:
    """Remove attachment placeholders from a message's text."""
    return _BESIDE_THE_TEXT.sub("", content) if isinstance(content, str) else content


class AmbiguousDatesError(InputError):
    """The file doesn't show whether its dates put the day or the month first."""


class MappedReader:
    """Iterates over the logs of a table. `is_api` means that rows are a provider's API calls."""

    def __init__(
        self,
        table: Table,
        found: Survey,
        mapping: Mapping[str, str],
        dates: DateOrder | None,
        scale: Scale | None,
        *,
        is_api: bool,
    ) -> None:
        self._table, self._survey, self._mapping = table, found, mapping
        self._chats = is_api or holds_chats(found.columns.at(mapping["input"]))
        self._scale = self._feedback_scale(scale)
        self._dates = dates or self._date_order()
        # Feedback that says neither good nor bad is kept with the other columns.
        self._used = {column for name, column in mapping.items() if name != "feedback"}
        self._text_fields = [name for name in TEXT_FIELDS if name in mapping]
        self._has_expectations = not mapping.keys().isdisjoint(NEVER_GUESSED)
        self._paths = [(name, column) for name, column in mapping.items() if "." in column]
        responses = found.columns.at(mapping["output"]).examples if "output" in mapping else []
        self._response_echoes = any(user_texts(chats.chat_in(each)) for each in responses)
        self._history_echoes = "history" in mapping and self._history_holds_the_exchange()

    def __iter__(self) -> Iterator[Log | Rejected]:
        return joined_calls(self._logs()) if self._chats else self._logs()

    def _logs(self) -> Iterator[Log | Rejected]:
        for row in self._table:
            if isinstance(row, Rejected):
                yield row
                continue
            try:
                parts = field_values(row.values, self._mapping)
                log = self._uncorrected_log(row.values, parts)
                if self._history_echoes or self._response_echoes:
                    history = _parse_history(parts["history"]) if self._history_echoes else []
                    log = without_echo(log, history, chats.chat_in(parts.get("output")))
                yield log
            except InputError as error:
                yield Rejected(self._table.name, row.line, str(error))

    def _history_holds_the_exchange(self) -> bool:
        """Whether the history column mostly ends with its row's own question.

        A person may repeat themselves, so a few rows can tell only if the answer is repeated too.
        """
        rows = [row for row in islice(self._table, MAX_EXAMPLES) if not isinstance(row, Rejected)]
        echoes = 0
        for row in rows:
            with suppress(InputError):
                parts = field_values(row.values, self._mapping)
                log, history = (
                    self._uncorrected_log(row.values, parts),
                    _parse_history(parts["history"]),
                )
                if _ends_with_question(history, log):
                    is_answer = chats.last_exchange(history).output in (None, log.output)
                    is_answer |= _ends_with_question(chats.chat_in(parts.get("output")), log)
                    echoes += is_answer or (log.output is None and len(rows) > FEW_ROWS)
        return echoes > len(rows) / 2

    def _feedback_scale(self, stated: Scale | None) -> Scale:
        """Return the scale of the feedback column, or raise if it is ambiguous."""
        column = self._mapping.get("feedback")
        if column is None:
            return THUMBS
        examples = self._survey.columns.at(column).examples
        if len(examples) < MAX_EXAMPLES and column in self._survey.columns:
            seen = ScoreRange()
            for value in examples:
                observe_feedback(seen, value)
        else:
            seen = self._survey.summary(self._table, column).scores
        return feedback_scales(self._table.name, {column: seen}, stated)[column]

    def _date_order(self) -> DateOrder | None:
        """Return whether the dates put the day or the month first, or raise if it is ambiguous."""
        column = self._mapping.get("timestamp")
        if not column or not any(map(is_numeric_date, self._survey.columns.at(column).examples)):
            return None
        summary = self._survey.summary(self._table, column)
        if len(summary.orders) == 1:
            return next(iter(summary.orders))
        if summary.ambiguous_date:
            line, value = summary.ambiguous_date
            raise AmbiguousDatesError(
                f"{self._table.name}, line {line}: {_ambiguous_date_message(value)}."
            )
        return None

    def _uncorrected_log(self, values: dict[str, Any], parts: dict[str, Any]) -> Log:
        """Build a log from a row's `values` and its mapped `parts`."""
        given, output, history = parts["input"], parts.get("output"), parts.get("history")
        if given is None:
            raise InputError(f"it has no {self._mapping['input']!r}, which holds the message")
        extra = {} if self._used.issuperset(values) else self._unmapped_values(values)
        feedback = read_feedback(parts["feedback"], self._scale) if "feedback" in parts else None
        if feedback:
            extra.pop(self._mapping["feedback"], None)
        texts = {name: text_or_none(parts[name]) for name in self._text_fields}
        time, error = texts.get("timestamp"), texts.get("error")
        if time and not self._dates and len(date_orders(time) or ()) > 1:
            raise InputError(_ambiguous_date_message(time))
        context = _parse_context(parts["context"]) if "context" in parts else None
        log = Log(
            id=as_text(parts.get("id")).strip() or None,
            input=given,
            output=None if output == "" else output,
            history=_parse_history(history) if history else [],
            timestamp=read_time(time, self._dates) if time else None,
            feedback=feedback,
            error=None if error and error.lower() in ("false", "0") else error,
            model=texts.get("model"),
            user=texts.get("user"),
            conversation=texts.get("conversation"),
            extra=extra,
        )
        if self._has_expectations:
            log.label, log.stated_category = map(class_name, map(parts.get, ("label", "category")))
            log.expected_output = None if (ref := parts.get("expected_output")) == "" else ref
        if context:
            log.retrieved, log.steps = split_context(context)
        if not self._chats and not history and type(given) is str and type(output) not in NESTED:
            return log
        return without_system(self._extract_answer(self._split_chat(log)))

    def _unmapped_values(self, values: dict[str, Any]) -> dict[str, Any]:
        extra = {k: v for k, v in values.items() if k not in self._used and v not in (None, "")}
        for name, path in self._paths:
            extra = extra if name == "feedback" else without(extra, path)
        return extra

    def _split_chat(self, log: Log) -> Log:
        """Split an input that is a whole chat into history, question, steps and answer."""
        given: Any = parse_embedded(log.input) if self._chats else log.input
        if isinstance(given, dict) and len(given) == 1:
            given = given.get("messages", given)
        if self._chats and chats.is_chat([given]):
            given = [given]
        if given == []:
            raise InputError("the conversation is empty")
        if not chats.is_chat(given):
            if is_parts(given):
                return replace(log, input=chats.text_of(given))
            if self._chats and isinstance(log.input, list):
                raise InputError("the conversation has a message without a role")
            return log
        exchange = chats.last_exchange(chats.turns(given))
        return replace(
            log,
            input=exchange.input,
            output=exchange.output if log.output is None else log.output,
            history=log.history + exchange.history,
            steps=log.steps + exchange.steps,
        )

    def _extract_answer(self, log: Log) -> Log:
        """Take the answer out of an output that is a provider's whole response."""
        response = parse_embedded(log.output) if self._chats else log.output
        is_object = self._chats and isinstance(response, dict)
        is_response = chats.is_response(response)
        if not (is_object or is_response):
            return replace(log, output=chats.text_of(response)) if is_parts(response) else log
        if error := error_in(response):
            return replace(log, output=None, error=error)
        replies = chats.chat_in(response)
        if not (replies or is_response):
            return log
        steps, output = chats.outcome(replies)
        retrieved = log.retrieved or chats.passages_of(response) or None
        return replace(log, output=output, steps=log.steps + steps, retrieved=retrieved)


def _parse_context(cell: Any) -> Any:
    """Read a cell of passages: text, JSON, or a Python list literal."""
    is_list = isinstance(cell, str) and cell.lstrip().startswith("[")
    return (parse_embedded(cell.strip()) if is_list else parse_json_cell(cell)) or None


def _parse_history(value: Any) -> list[Message]:
    """Parse a cell as a list of chat messages, or raise InputError."""
    if text_or_none(value) is None:
        return []
    if not chats.is_chat(chat := parse_embedded(value)):
        raise InputError("the history is not a JSON list of messages, each with a role")
    return chats.turns(chat)


def _ambiguous_date_message(date: str) -> str:
    return f"the date {date} could put the day or the month first. " + remedy(
        terminal="Say which (--dates day-first or --dates month-first)",
        app="Write it with the year first, as in 2026-01-31",
    )
