"""Any server that speaks OpenAI's Chat Completions API."""

import os
from typing import Any
from urllib.parse import urlsplit

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall
from evalcore.core.settings import ModelSettings
from evalcore.core.text import as_text, storable
from evalcore.models.chat.base import PROVIDERS_TURN, Reply, Request, cut_off, unfinished
from evalcore.models.chat.failures import CallError, reported_failure
from evalcore.models.chat.thinking import ONLY_THINKING, is_content_list, text_of_parts
from evalcore.models.http import Endpoint

FINISHED = (
    *("", "stop", "tool_calls", "function_call", "content_filter"),
    *("eos", "eos_token", "end_turn", "stop_sequence"),  # As some compatible servers say it.
)


class OpenAIChat:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        base, key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
        if not base and not key:
            raise InputError(f"Set OPENAI_API_KEY or OPENAI_BASE_URL to use openai:{name}.")
        url = _completions_url(base or "https://api.openai.com/v1")
        self._endpoint = Endpoint(url, {"Authorization": f"Bearer {key}"} if key else {})
        self._name, self._settings = name, settings
        # Replies that were cached without this number may be failures that came inside a 200.
        self.service = f"openai:{name} at {self._endpoint.label}, read by version 2"

    async def complete(self, request: Request) -> Reply:
        response = await self._endpoint.post(self._body(request))
        try:
            completion = storable(response.json())
            return read_completion(completion, self._endpoint.label, request.max_tokens)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CallError("The reply is not a chat completion. Check OPENAI_BASE_URL.") from None

    async def close(self) -> None:
        await self._endpoint.close()

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": [_turn(message) for message in request.with_system_message()],
            self._settings.token_limit: request.max_tokens,
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": t.to_json()} for t in request.tools]
        if request.schema and self._settings.json_mode == "json_schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and self._settings.json_mode == "json_object":
            body["response_format"] = {"type": "json_object"}
        return body | dict(request.parameters)


def _turn(message: Message) -> JsonValue:
    if message.other and PROVIDERS_TURN in message.other:
        return message.other[PROVIDERS_TURN]
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
    if not message.tool_calls:
        return {"role": message.role, "content": message.content}
    calls: list[JsonValue] = [
        {"id": call.id, "type": "function"}
        | {"function": {"name": call.name, "arguments": as_text(call.arguments or {})}}
        for call in message.tool_calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def read_completion(completion: dict[str, Any], who: str, max_tokens: int | None = None) -> Reply:
    """Convert a chat completion. Raise for a failure that it reports."""
    if completion.get("error"):
        raise reported_failure(who, completion["error"])
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    if choice.get("error"):
        raise reported_failure(who, choice["error"])
    ending = as_text(choice.get("finish_reason")).lower()
    message = (choice.get("message") or {}) if ending else choice["message"]
    text = text_of_parts(message.get("content")) or as_text(message.get("refusal"))
    calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
    tool_calls = tuple(map(ToolCall.parse, calls))
    can_go_back = bool(tool_calls) and all(call.id for call in tool_calls)
    thought = message.get("reasoning_content") or message.get("reasoning")
    thought = thought or is_content_list(message.get("content"))
    flaw = None
    if ending == "length":
        flaw = cut_off(max_tokens)
    elif ending not in FINISHED:
        flaw = unfinished(ending)
    elif thought and not (text.strip() or tool_calls or ending == "content_filter"):
        flaw = ONLY_THINKING
    return Reply(
        text=text,
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cache_read_tokens=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        flaw=flaw,
        refused=bool(message.get("refusal")) or ending == "content_filter",
        filtered=ending == "content_filter",
        tool_calls=tool_calls,
        turn={"role": "assistant"} | message if can_go_back else None,
    )


def _completions_url(base: str) -> str:
    """Add the route to a base URL's path, which a query such as Azure's may follow."""
    try:
        parts = urlsplit(base.strip())
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL is not valid: {error}") from None
    return parts._replace(path=parts.path.rstrip("/") + "/chat/completions").geturl()
