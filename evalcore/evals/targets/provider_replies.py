"""A model's reply that an app passes on as its provider wrote it."""

import re
from contextlib import suppress
from typing import Any

from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, lookup, storable
from evalcore.models.chat.base import Reply
from evalcore.models.chat.openai import read_completion
from evalcore.models.chat.thinking import text_of_parts, without_thinking_parts

_ENDINGS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_use", "tool-calls"), "tool_calls"),
    **dict.fromkeys(("refusal", "safety", "prohibited_content"), "content_filter"),
    "completed": "stop",
}
"""Other providers' reasons for a reply's end, as a chat completion gives them."""
_CALL_TYPE = re.compile(r"(^|_)tool_use$|[_-]call$")
_CALL_WRAPPERS = ("functionCall", "function_call", "toolUse")
"""Gemini's and Bedrock's parts have no type, and hold a call under one of these keys."""
_TEXT_PARTS = (None, "text", "output_text", "refusal", "message")


def provider_reply(fields: Any) -> Reply | None:
    """Read a reply of OpenAI, Anthropic, Gemini, Bedrock or Ollama. Return None for any other."""
    if not isinstance(fields, dict):
        return None
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        completion = _as_completion(fields)
        if isinstance(completion["choices"][0].get("message"), dict):
            return read_completion(storable(completion), "The target")
    return None


def ending_of(reason: Any) -> str:
    spelt = as_text(reason).lower()
    return _ENDINGS.get(spelt, spelt)


def calls_among(parts: list[Any]) -> list[Any]:
    """Return the parts of a message that call a tool, whether the app or the provider runs it."""
    return [
        part
        for part in parts
        if _CALL_TYPE.search(as_text(part.get("type"))) or any(map(part.get, _CALL_WRAPPERS))
    ]


def calls_in_content(parts: Any) -> tuple[ToolCall, ...] | None:
    """Return the calls in a provider's list of content parts, or None if it is no such list."""
    if not (isinstance(parts, list) and parts and all(isinstance(part, dict) for part in parts)):
        return None
    calls = tuple(call for call in map(ToolCall.parse, calls_among(parts)) if call.name)
    is_typed = all(part.get("type") for part in parts)
    return calls if calls or (is_typed and is_message(parts)) else None


def is_message(parts: list[Any]) -> bool:
    """Whether parts are only thinking, text and tool calls, and so not data of the app's own."""
    others = (part for part in without_thinking_parts(parts) if part not in calls_among(parts))
    return all(part.get("type") in _TEXT_PARTS and _holds_text(part) for part in others)


def _holds_text(part: dict[str, Any]) -> bool:
    return not part.keys().isdisjoint({"text", "refusal", "content"})


def _as_completion(fields: dict[str, Any]) -> dict[str, Any]:
    if "stop_reason" in fields:
        parts, ending = fields["content"], fields["stop_reason"]
    elif "candidates" in fields:
        parts = lookup(fields, "candidates.0.content.parts")
        candidate = fields["candidates"][0]
        ending = candidate.get("finish_reason") or candidate["finishReason"]
    elif "stopReason" in fields:
        parts, ending = lookup(fields, "output.message.content"), fields["stopReason"]
    elif fields.get("done") is True and "model" in fields:
        return {
            "choices": [{"message": fields["message"], "finish_reason": fields.get("done_reason")}]
        }
    elif fields.get("object") == "response":
        parts = fields["output"]
        ending = (fields.get("incomplete_details") or {}).get("reason") or fields["status"]
    else:
        return fields
    message: dict[str, Any] = {"content": text_of_parts(parts), "tool_calls": calls_among(parts)}
    message["reasoning"] = len(without_thinking_parts(parts)) < len(parts)
    return {"choices": [{"message": message, "finish_reason": ending_of(ending)}]}
