"""A case's earlier turns, as a model can be sent them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalcore.messages import Message, ToolCall, calls_in, paired_calls
from evalcore.text import as_text

EMPTY_MESSAGE = "(empty message)"
"""Providers refuse a blank message, and an empty input is a case worth having."""
NO_RESULT = "No result is recorded for this call."


def with_native_calls(messages: Sequence[Message]) -> Iterator[Message]:
    """Yield the turns with each call's result right after it, under an id of its own.

    Providers refuse a call without a result, a result without a call, and an id that is used
    twice, all of which logs hold.
    """
    results = {place for _, place in paired_calls(messages)}
    numbered = enumerate(calls_in(messages), 1)
    for place, message in enumerate(messages):
        calls = [_sendable(*next(numbered)) for _ in message.tool_calls]
        if calls:
            yield Message("assistant", message.text, tuple(calls))
            yield from map(result_message, calls)
        elif place not in results:
            yield as_text_message(message)


def as_text_message(message: Message) -> Message:
    """Spell a turn's tool calls, or a tool's result, as the text of a plain message."""
    if message.role not in ("user", "assistant"):
        return Message("user", f"[{message.role}] {message.text}")
    calls = [call.to_json() for call in message.tool_calls]
    lines = [message.text, f"[tool calls] {as_text(calls)}" if calls else ""]
    text = "\n".join(filter(None, lines))
    return Message(message.role, text if text.strip() else EMPTY_MESSAGE)


def result_message(call: ToolCall) -> Message:
    """Return the turn that tells a model how its call ended."""
    result = NO_RESULT if call.result is None else as_text(call.result)
    return Message.tool_result(call.error or result, call.id, failed=bool(call.error))


def call_id(number: int) -> str:
    """Make a call's id of nine letters and digits, which is all that Mistral takes."""
    return f"call{number:05}"


def _sendable(number: int, call: ToolCall) -> ToolCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "tool"
    return replace(call, name=name, id=call_id(number), raw=None)
