"""Decoding one reply of OpenAI, Anthropic, Gemini, Bedrock or Ollama, and its finish reason."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalcore.core.messages import ToolCall, user_texts
from evalcore.core.text import as_text, lookup, shorten, storable
from evalcore.formats.tables.rows import column_key
from evalcore.formats.vendors.chats import turns
from evalcore.formats.vendors.parts import (
    CALL_TYPES,
    ONLY_THINKING,
    answer_text,
    calls_in_content,
    has_thinking,
    is_call,
    is_thinking,
)
from evalcore.formats.vendors.records import Record, at, text_at

CALL_KEYS = {"tool_calls", "tool_call", "function_calls", "function_call", "tools_called"}
"""The keys under which an object reports tool calls, as `column_key` normalizes them."""

_OPENAI_REASONS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_use", "tool-calls"), "tool_calls"),
    **dict.fromkeys(("refusal", "safety", "prohibited_content"), "content_filter"),
    "completed": "stop",
}
"""OpenAI's name for each finish reason that another vendor names differently."""
_FINISHED = (
    *("", "stop", "tool_calls", "function_call", "content_filter"),
    *("eos", "eos_token", "end_turn", "stop_sequence"),
)
_UNFINISHED = {
    "model_context_window_exceeded": "The reply was cut off at the model's context window.",
    "schema_enforcement_failed": "The reply does not follow the schema.",
}
_REQUEST_KEYS = ("input", "history", "context")
"""What a target is sent. Tool calls that it echoes under these keys are not its own."""
_GEMINI_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")

Calls = tuple[ToolCall, ...]


class ReportedError(Exception):
    """A successful response holds an error. The one argument is the vendor's error object."""


@dataclass(frozen=True)
class DecodedReply:
    """A reply in the same form for every vendor. `finish_reason` uses OpenAI's names."""

    text: str
    tool_calls: Calls = ()
    finish_reason: str = ""
    has_thinking: bool = False
    has_refusal: bool = False

    @property
    def filtered(self) -> bool:
        return self.finish_reason == "content_filter"

    @property
    def refused(self) -> bool:
        return self.has_refusal or self.filtered

    def flaw(self, max_tokens: int | None = None) -> str | None:
        """Say why the reply is not a complete answer, or return None if it is complete."""
        if self.finish_reason == "length":
            return f"The reply was cut off at max_tokens{f' ({max_tokens})' if max_tokens else ''}."
        if self.finish_reason not in _FINISHED:
            other = f"The reply is not finished: it ended with “{shorten(self.finish_reason, 60)}”."
            return _UNFINISHED.get(self.finish_reason, other)
        has_answer = self.text.strip() or self.tool_calls or self.filtered
        return ONLY_THINKING if self.has_thinking and not has_answer else None


def decode_reply(value: Any) -> DecodedReply | None:
    """Decode any vendor's whole reply, or return None if the value is not one.

    Raise ReportedError if the reply holds an error.
    """
    if not isinstance(value, dict):
        return None
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        if "stop_reason" in value:  # Anthropic.
            return decode_content(value["content"], value["stop_reason"])
        if "candidates" in value:  # Gemini.
            candidate = value["candidates"][0]
            reason = candidate.get("finish_reason") or candidate["finishReason"]
            return decode_content(lookup(candidate, "content.parts"), reason)
        if "stopReason" in value:  # Bedrock.
            return decode_content(lookup(value, "output.message.content"), value["stopReason"])
        if value.get("done") is True and "model" in value:  # Ollama.
            choice = {"message": value["message"], "finish_reason": value.get("done_reason")}
            value = {"choices": [choice]}
        elif value.get("object") == "response":  # OpenAI's Responses API.
            reason = (value.get("incomplete_details") or {}).get("reason") or value["status"]
            return decode_content(value["output"], reason)
        if isinstance(value["choices"][0].get("message"), dict):
            return decode_completion(storable(value))
    return None


def decode_content(parts: list[Any], finish_reason: Any) -> DecodedReply:
    """Decode a reply from its list of content parts and its vendor's finish reason."""
    calls = tuple(ToolCall.parse(storable(part)) for part in parts if is_call(part))
    reason = normalize_finish_reason(finish_reason)
    return DecodedReply(storable(answer_text(parts)), calls, reason, any(map(is_thinking, parts)))


def decode_completion(completion: Record) -> DecodedReply:
    """Decode an OpenAI chat completion. Raise ReportedError if it holds an error."""
    if error := completion.get("error") or completion["choices"][0].get("error"):
        raise ReportedError(error)
    choice = completion["choices"][0]
    reason = as_text(choice.get("finish_reason")).lower()
    message = (choice.get("message") or {}) if reason else choice["message"]
    content, refusal = message.get("content"), message.get("refusal")
    calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
    thinking = message.get("reasoning_content") or message.get("reasoning") or has_thinking(content)
    text = answer_text(content) or as_text(refusal)
    tool_calls = tuple(map(ToolCall.parse, calls))
    return DecodedReply(text, tool_calls, reason, bool(thinking), bool(refusal))


def normalize_finish_reason(reason: Any) -> str:
    """Translate any vendor's finish reason to OpenAI's name for it, where it has one."""
    name = as_text(reason).lower()
    return _OPENAI_REASONS.get(name, name)


def error_in(response: Any) -> str | None:
    """Return the error message of a logged response, or the reason why a filter blocked it."""
    blocked = text_at(response, "promptFeedback.blockReason", "prompt_feedback.block_reason")
    reason = text_at(response, "candidates.0.finishReason", "candidates.0.finish_reason")
    if reason in _GEMINI_FILTERS and not at(response, "candidates.0.content.parts"):
        blocked = reason
    return text_at(response, "error.message") or (blocked and f"blocked: {blocked}")


def reported_calls(value: Any) -> Calls | None:
    """Return all the tool calls in a value that reports its calls, including nested ones.

    An empty tuple means that no call was made. None means that the value doesn't say.
    """
    calls = top_level_calls(value)
    return None if calls is None else with_nested_calls(calls, value)


def with_nested_calls(calls: Calls, value: Any) -> Calls:
    """Return `calls` followed by the other tool calls at any depth of a value.

    A report can be partial: Vercel's AI SDK, for one, lists only its last step's calls at the top.
    """
    found = list(calls)
    for call in _nested_calls(value):
        if not any(_is_same_call(call, known) for known in found):
            found.append(call)
    return tuple(found)


def _nested_calls(value: Any) -> Iterator[ToolCall]:
    """Yield the tool calls within a value. In a chat, those of earlier exchanges are skipped."""
    if isinstance(value, list):
        after_user = (n + 1 for n, item in enumerate(value) if user_texts(turns([item])))
        for item in value[max(after_user, default=0) :]:
            yield from _nested_calls(item)
    elif isinstance(value, dict):
        listed = sum(call_lists(value), ())
        if not listed and _is_certainly_a_call(value):
            yield ToolCall.parse(value)
            return
        yield from (call for call in listed if call.name)
        for key, item in value.items():
            if key not in _REQUEST_KEYS and column_key(key) not in CALL_KEYS:
                yield from _nested_calls(item)


def _is_certainly_a_call(value: Record) -> bool:
    """Whether an object is a tool call, and not a tool's definition or data like a `phone_call`."""
    if not (is_call(value) or at(value, "function.arguments") is not None):
        return False
    call, kind = ToolCall.parse(value), column_key(as_text(value.get("type")))
    return bool(call.name) and (call.arguments is not None or kind in CALL_TYPES)


def _is_same_call(a: ToolCall, b: ToolCall) -> bool:
    """Whether two reports are of one call. Either may lack the id or the arguments."""
    if a.id and b.id and a.id != b.id:
        return False
    return a.name == b.name and (a.arguments == b.arguments or not (a.arguments and b.arguments))


def top_level_calls(value: Any) -> Calls | None:
    """Return the tool calls that a reply, message or list of parts states, or None if unstated."""
    if reply := decode_reply(value):
        return reply.tool_calls
    if not isinstance(value, dict):
        return calls_in_content(value)
    reports = call_lists(value)
    if value.get("role") == "assistant":  # A vendor's message has null where it has no calls.
        reports += [() for key in value if column_key(key) in CALL_KEYS]
        reports += filter(None, [calls_in_content(value.get("content"))])
    calls = sum(reports, ())
    return calls if reports and all(call.name for call in calls) else None


def call_lists(fields: Record) -> list[Calls]:
    """Return the tool calls under each of an object's `CALL_KEYS` that is not null."""
    lists = (v for key, v in fields.items() if v is not None and column_key(key) in CALL_KEYS)
    return [
        tuple(map(ToolCall.parse, each if isinstance(each, list) else [each])) for each in lists
    ]
