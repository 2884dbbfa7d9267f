"""A log's conversation turn by turn, and the turn at which a case should start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, Response, calls_in
from evalcore.core.text import as_text, count
from evalcore.workspace.logs import small_talk
from evalcore.workspace.logs.formats.chats import outcome
from evalcore.workspace.logs.formats.parts import has_attachment
from evalcore.workspace.logs.log import Log


@dataclass(frozen=True, slots=True)
class LogTurn:
    """One of the person's messages, with what came before it and what came of it."""

    number: int
    """It counts the person's messages, from 1."""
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
        """Whether it is more than small talk, or is an answer that led to a call or an error.

        A statement counts, since "my parcel is late" asks for something too.
        """
        message = as_text(self.input)
        if self.tools or self.error:
            return not small_talk.is_greeting_or_goodbye(message)
        return not (small_talk.is_small_talk(message) or small_talk.is_sign_off(message))

    @property
    def depends_on_attachment(self) -> bool:
        """Whether the person has sent an image or a file by this turn. No case can hold one."""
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
    """Split a log at each of the person's messages.

    A log has one set of passages and one error, which go to its last turn. Where that is a
    goodbye that nothing followed, the passages go to the turn before.
    """
    history = log.history
    starts = [place for place, message in enumerate(history) if message.role == "user"]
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
    turns = turns_of(log)
    if not 1 <= number <= len(turns):
        raise InputError(f"There is no turn {number}: the log has {count(len(turns), 'turn')}.")
    return turns[number - 1]


def proposed_turn(log: Log) -> LogTurn:
    """Return the latest turn that asks for something or led to a tool call.

    The latest is what a log's feedback and passages are about. Where every exchange is a log of
    its own, it also gives each log a different case. A label or a reference is about the last
    turn, whatever that says.
    """
    turns = turns_of(log)
    return turns[-1] if log.label or log.expected_output is not None else _latest_request(turns)


def failed_turn(log: Log) -> LogTurn:
    """Return the turn that went wrong, as far as the log says.

    That is the one with the log's error, or else the first with a failed call, or else the
    proposed turn.
    """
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
    said = (turn for turn in latest_first if not small_talk.is_small_talk(as_text(turn.input)))
    return next(said, turns[-1])
