"""Splitting a log's conversation into turns, and choosing the turn to make a case from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, Response, calls_in
from evalcore.core.text import as_text, count
from evalcore.formats.vendors.chats import outcome
from evalcore.formats.vendors.parts import has_attachment
from evalcore.workspace.logs import small_talk
from evalcore.workspace.logs.log import Log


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
