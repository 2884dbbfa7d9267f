"""The `Log` type, which is what a user asked and what the product answered, and its turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import (
    Message,
    Response,
    calls_in,
    join_context,
    user_texts,
    write_messages,
)
from evalcore.core.text import as_text, count
from evalcore.formats.vendors.chats import outcome
from evalcore.formats.vendors.parts import has_attachment
from evalcore.models import small_talk
from evalcore.models.small_talk import without_stock_phrases

Feedback = Literal["positive", "negative"]


@dataclass(slots=True)  # Freezing it would make imports 5% slower.
class Log:
    """One exchange from production."""

    input: JsonValue
    id: str | None = None
    output: JsonValue = None
    history: list[Message] = field(default_factory=list)
    retrieved: JsonValue = None
    """The passages retrieved for the answer, in the shape that the log file had."""
    steps: list[Message] = field(default_factory=list)
    """The tool calls and results between `input` and `output`."""
    timestamp: datetime | None = None
    feedback: Feedback | None = None
    error: str | None = None
    model: str | None = None
    user: str | None = None
    conversation: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    """The correct class of the message, for a classifier."""
    stated_category: str | None = None
    """The category that the log file gives."""
    expected_output: JsonValue = None

    @property
    def response(self) -> Response:
        return Response(self.output, calls_in(self.steps), self.retrieved)

    @property
    def question(self) -> dict[str, Any]:
        """The `input`, `history` and `context` as JSON, with the tool steps in `context`."""
        context = join_context(self.retrieved, self.steps)
        return {"input": self.input, "history": write_messages(self.history), "context": context}

    @property
    def failed(self) -> bool:
        """Whether the log has negative feedback or an error."""
        return self.feedback == "negative" or self.error is not None

    @property
    def is_agent_conversation(self) -> bool:
        """Whether the log has several turns and tool calls, and no label, reference or passage."""
        has_calls = any(message.tool_calls for message in (*self.history, *self.steps))
        is_described = self.label or self.expected_output is not None or self.retrieved
        return has_calls and bool(user_texts(self.history)) and not is_described

    @property
    def outcome(self) -> str:
        """The word "error", "positive" or "negative", or an empty string if that is unknown."""
        return "error" if self.error else self.feedback or ""

    @property
    def words(self) -> str:
        """The user's words, which are embedded to find the topic."""
        return words_of(self.input, self.history)


def words_of(asked: JsonValue, history: list[Message]) -> str:
    """Return the user's words in a conversation, as the text to embed for finding its topic.

    A single message is unchanged. Several are joined without stock phrases such as "thanks". They
    keep their order, since encoders truncate the end and users start with their request.
    """
    if not history or not (earlier := user_texts(history)):
        return as_text(asked).strip()
    messages = [*earlier, as_text(asked)]
    return (
        " ".join(filter(None, map(without_stock_phrases, messages))) or " ".join(messages).strip()
    )


@dataclass(frozen=True, slots=True)
class LogTurn:
    """One user message, with the history before it and the response to it."""

    number: int
    """The position among the user's messages, starting at 1."""
    history: list[Message]
    input: JsonValue
    steps: list[Message]
    """The tool calls and results between `input` and `output`."""
    output: JsonValue
    retrieved: JsonValue = None
    error: str | None = None

    @property
    def response(self) -> Response:
        return Response(self.output, calls_in(self.steps), self.retrieved)

    @property
    def tools(self) -> list[str]:
        """The names of the tools that were called, in order and with repeats."""
        return [call.name for call in calls_in(self.steps)]

    @property
    def has_failed_call(self) -> bool:
        return any(call.error for call in calls_in(self.steps))

    @property
    def is_request(self) -> bool:
        """Whether the message is more than small talk, or is a reply that led to a call or error.

        A statement counts, since "my parcel is late" asks for something too.
        """
        message = as_text(self.input)
        if self.tools or self.error:
            return not small_talk.is_greeting_or_goodbye(message)
        return not (small_talk.is_small_talk(message) or small_talk.is_sign_off(message))

    @property
    def depends_on_attachment(self) -> bool:
        """Whether the user has sent an image or a file by this turn. A case can't include one."""
        earlier = [message.content for message in self.history if message.role == "user"]
        return any(map(has_attachment, [*earlier, self.input]))

    def to_json(self) -> dict[str, Any]:
        return {
            "turn": self.number,
            "input": self.input,
            "output": self.output,
            "tools": self.tools,
            "failed_call": self.has_failed_call,
            "error": self.error,
        }


def turns_of(log: Log) -> list[LogTurn]:
    """Split a log into one turn for each user message.

    A log has one set of passages and one error, which go to its last turn. If that turn is an
    unanswered goodbye, the passages go to the turn before.
    """
    history = log.history
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    ends = [*starts[1:], len(history)]
    turns = [
        LogTurn(number, history[:start], history[start].content, *outcome(history[start + 1 : end]))
        for number, (start, end) in enumerate(zip(starts, ends, strict=False), 1)
    ]
    last = LogTurn(len(turns) + 1, history, log.input, log.steps, log.output, error=log.error)
    is_unanswered = not (log.output or log.steps or log.error)
    if turns and log.retrieved and is_unanswered and not last.is_request:
        return [*turns[:-1], replace(turns[-1], retrieved=log.retrieved), last]
    return [*turns, replace(last, retrieved=log.retrieved)]


def whole_conversation(log: Log) -> LogTurn:
    """Return a log as a single turn: its first message, all the calls and all that was answered."""
    turns = turns_of(log)
    steps = [step for turn in turns for step in turn.steps]
    said = "\n\n".join(filter(None, (as_text(turn.output) for turn in turns)))
    return replace(turns[0], steps=steps, output=said, retrieved=log.retrieved, error=log.error)


def turn_at(log: Log, number: int) -> LogTurn:
    """Return a log's turn by its number, starting at 1. Raise InputError if there is none."""
    turns = turns_of(log)
    if not 1 <= number <= len(turns):
        raise InputError(f"There is no turn {number}: the log has {count(len(turns), 'turn')}.")
    return turns[number - 1]


def proposed_turn(log: Log) -> LogTurn:
    """Return the turn to make a case from: the latest that is a request or led to a tool call.

    A log's feedback and passages are about that turn. Where each exchange is a separate log, this
    also gives each log a different case. A log with a label or an expected output always gives its
    last turn, since those values describe it.
    """
    turns = turns_of(log)
    return turns[-1] if log.label or log.expected_output is not None else _latest_request(turns)


def spread_turn(log: Log, place: int) -> LogTurn:
    """Return a request from the start, the middle or the end of a log, by `place` modulo three."""
    requests = [
        turn for turn in turns_of(log) if turn.is_request and not turn.depends_on_attachment
    ]
    choices = [0, (len(requests) - 1) // 2, len(requests) - 1]
    return requests[choices[place % 3]] if requests else proposed_turn(log)


def failed_turn(log: Log) -> LogTurn:
    """Return the turn with the log's error, or the first failed call, or the latest request."""
    turns = turns_of(log)
    failed = [turn for turn in turns if turn.error]
    failed += [turn for turn in turns if turn.has_failed_call]
    return next((turn for turn in failed if turn.is_request), None) or _latest_request(turns)


def _latest_request(turns: Sequence[LogTurn]) -> LogTurn:
    """Return the latest request, or else the latest turn that is not small talk, or the last."""
    if len(turns) == 1:
        return turns[0]
    latest_first = turns[::-1]
    if request := next((turn for turn in latest_first if turn.is_request), None):
        return request
    substantive = (
        turn for turn in latest_first if not small_talk.is_small_talk(as_text(turn.input))
    )
    return next(substantive, turns[-1])
