"""A model's reply that an app passes on as its provider wrote it."""

from contextlib import suppress
from typing import Any

from evalcore.models.chat.base import Reply
from evalcore.models.chat.openai import read_completion
from evalcore.models.chat.thinking import text_of_parts, without_thinking_parts
from evalcore.text import as_text, lookup, storable

_ENDINGS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_use", "tool-calls"), "tool_calls"),
    **dict.fromkeys(("refusal", "safety", "prohibited_content"), "content_filter"),
    "completed": "stop",
}
"""Other providers' reasons for a reply's end, as a chat completion gives them."""
_TEXT_PARTS = (None, "text", "output_text", "refusal", "message")


def provider_reply(fields: dict[str, Any]) -> Reply | None:
    """Read a reply of OpenAI's two APIs, Anthropic's or Gemini's. Return None for anything else."""
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        completion = _as_completion(fields)
        if isinstance(completion["choices"][0].get("message"), dict):
            return read_completion(storable(completion), "The target")
    return None


def ending_of(reason: Any) -> str:
    spelt = as_text(reason).lower()
    return _ENDINGS.get(spelt, spelt)


def calls_among(parts: list[Any]) -> list[Any]:
    """Return the parts of a message that call one of the app's own tools."""
    return [
        part
        for part in parts
        if part.get("type") in ("tool_use", "function_call") or "functionCall" in part
    ]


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
        ending = lookup(fields, "candidates.0.finishReason")
    elif fields.get("object") == "response":
        parts = fields["output"]
        ending = (fields.get("incomplete_details") or {}).get("reason") or fields["status"]
    else:
        return fields
    message: dict[str, Any] = {"content": text_of_parts(parts), "tool_calls": calls_among(parts)}
    message["reasoning"] = len(without_thinking_parts(parts)) < len(parts)
    return {"choices": [{"message": message, "finish_reason": ending_of(ending)}]}
