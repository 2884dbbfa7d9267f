"""Any server that speaks OpenAI's Chat Completions API, or its Responses API."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message
from evalcore.core.settings import ModelSettings
from evalcore.core.text import as_text, storable
from evalcore.formats.vendors.replies import ReportedError, decode_completion
from evalcore.models.chat import openai_responses
from evalcore.models.chat.base import RAW_TURN_KEY, Reply, Request
from evalcore.models.chat.failures import CallError, RunStoppedError, reported_failure
from evalcore.models.http import Endpoint

_WANTS_RESPONSES = re.compile(r"/responses\b|\bresponses (api|endpoint)\b", re.I)
"""How a server says that a model, or its use of tools, needs the Responses API."""


class OpenAIChat:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        base, key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
        if not base and not key:
            raise InputError(f"Set OPENAI_API_KEY or OPENAI_BASE_URL to use openai:{name}.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint, self._responses = (
            Endpoint(_url(base or "https://api.openai.com/v1", path), headers)
            for path in ("chat/completions", "responses")
        )
        self._name, self._settings, self._api = name, settings, settings.api
        # The version invalidates older cached replies, which may be errors sent with status 200.
        self.service = f"openai:{name} at {self._endpoint.label}, read by version 2"

    async def complete(self, request: Request) -> Reply:
        if self._api != "responses":
            try:
                return await _call(
                    self._endpoint, self._request_body(request), request, _read_completion
                )
            except (CallError, RunStoppedError) as error:
                if self._api == "chat" or not _WANTS_RESPONSES.search(str(error)):
                    raise
        body = openai_responses.request_body(self._name, request, self._settings)
        reply = await _call(self._responses, body, request, openai_responses.read_response)
        self._api = "responses"
        return reply

    async def close(self) -> None:
        await self._endpoint.close()
        await self._responses.close()

    def _request_body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": [_serialize_message(message) for message in request.with_system_message()],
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


async def _call(
    endpoint: Endpoint, body: dict[str, Any], request: Request, read: Callable[[Any, int], Reply]
) -> Reply:
    """Post a request to one of the two APIs, and read its reply."""
    response = await endpoint.post(body)
    try:
        return read(storable(response.json()), request.max_tokens)
    except ReportedError as error:
        raise reported_failure(endpoint.label, *error.args) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CallError("The reply is not a chat completion. Check OPENAI_BASE_URL.") from None


def _serialize_message(message: Message) -> JsonValue:
    """Convert a message to the Chat Completions format."""
    if message.other and RAW_TURN_KEY in message.other:
        return message.other[RAW_TURN_KEY]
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


def _read_completion(completion: dict[str, Any], max_tokens: int) -> Reply:
    """Convert a chat completion to a reply with its token usage."""
    decoded, usage = decode_completion(completion), completion.get("usage") or {}
    can_resend = bool(decoded.tool_calls) and all(call.id for call in decoded.tool_calls)
    return Reply.from_decoded(
        decoded,
        max_tokens,
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cache_read_tokens=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        turn={"role": "assistant"} | completion["choices"][0]["message"] if can_resend else None,
    )


def _url(base: str, path: str) -> str:
    """Append a path to that of a base URL, keeping any query, such as Azure's."""
    try:
        parts = urlsplit(base.strip())
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL is not valid: {error}") from None
    return parts._replace(path=f"{parts.path.rstrip('/')}/{path}").geturl()
