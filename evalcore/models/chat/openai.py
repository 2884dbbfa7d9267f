"""Any server that speaks OpenAI's Chat Completions API."""

import os
from typing import Any

from evalcore.errors import InputError
from evalcore.messages import write_messages
from evalcore.models.chat.base import CallError, Reply, Request, cut_off
from evalcore.models.http import Endpoint
from evalcore.text import as_text, storable


class OpenAIChat:
    def __init__(self, name: str) -> None:
        base, key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
        if not base and not key:
            raise InputError(f"Set OPENAI_API_KEY or OPENAI_BASE_URL to use openai:{name}.")
        url = (base or "https://api.openai.com/v1").rstrip("/") + "/chat/completions"
        self._endpoint = Endpoint(url, {"Authorization": f"Bearer {key}"} if key else {})
        self._name = name
        self.service = f"openai:{name} at {self._endpoint.label}"

    async def complete(self, request: Request) -> Reply:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": write_messages(request.with_system_message()),
            "max_completion_tokens": request.max_tokens,
        }
        if request.schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        response = await self._endpoint.post(body)
        try:
            return _reply(storable(response.json()), request)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CallError("The reply is not a chat completion. Check OPENAI_BASE_URL.") from None

    async def close(self) -> None:
        await self._endpoint.close()


def _reply(completion: dict[str, Any], request: Request) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    return Reply(
        text=as_text(message.get("content") or message.get("refusal")),
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cache_read_tokens=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        flaw=cut_off(request) if ending == "length" else None,
        refused=bool(message.get("refusal")) or ending == "content_filter",
    )
