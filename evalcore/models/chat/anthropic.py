"""Anthropic's Messages API, through its SDK."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from evalcore.errors import InputError
from evalcore.messages import write_messages
from evalcore.models.chat.base import (
    CallError,
    Reply,
    Request,
    RunStoppedError,
    TransientError,
    cut_off,
    http_failure,
)
from evalcore.text import lookup, storable

SPEND_LIMITS = (anthropic.EnforcedSpendLimitReachedError, anthropic.ContractSpendLimitReachedError)


class AnthropicChat:
    def __init__(self, name: str) -> None:
        self._name = name
        # The runner has its own time-outs and retries: the SDK's would wait out any retry-after.
        try:
            self.client = anthropic.AsyncAnthropic(max_retries=0, timeout=None)
        except (anthropic.AnthropicError, httpx2.InvalidURL) as error:
            raise InputError(f"Check the ANTHROPIC_ environment variables: {error}") from None
        if not (self.client.api_key or self.client.auth_token or self.client.credentials):
            raise InputError(f"Set ANTHROPIC_API_KEY to use anthropic:{name}.")
        self.service = f"anthropic:{name} at {self.client.base_url}"

    async def complete(self, request: Request) -> Reply:
        with sdk_errors():
            message = await self.client.messages.create(**self.parameters(request))
        return read_message(message, request)

    async def close(self) -> None:
        await self.client.close()

    def parameters(self, request: Request) -> dict[str, Any]:
        parameters: dict[str, Any] = {
            "model": self._name,
            "max_tokens": request.max_tokens,
            "messages": write_messages(request.messages),
        }
        if request.system:
            parameters["system"] = request.system
        if request.schema:
            schema = anthropic.transform_schema(request.schema)
            parameters["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return parameters


def read_message(message: object, request: Request) -> Reply:
    """Convert a Messages API reply, or raise if it is none.

    The SDK hands over whatever came with a 200 unchecked, a proxy's HTML page included.
    """
    with suppress(AttributeError, TypeError, ValueError):
        if isinstance(message, Message):
            return _reply(message, request)
    raise CallError("The server's reply is not a Messages API reply. Check ANTHROPIC_BASE_URL.")


def _reply(message: Message, request: Request) -> Reply:
    fresh, output, read, written = (
        int(getattr(message.usage, f"{kind}_tokens", None) or 0)
        for kind in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    flaws = {
        "max_tokens": cut_off(request),
        "model_context_window_exceeded": "The reply was cut off at the model's context window.",
        "schema_enforcement_failed": "The reply does not follow the schema.",
    }
    return Reply(
        text=storable("".join(block.text for block in message.content if block.type == "text")),
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        flaw=flaws.get(message.stop_reason or ""),
        refused=message.stop_reason == "refusal",
    )


@contextmanager
def sdk_errors() -> Iterator[None]:
    """Sort the SDK's errors into those that end a call, deserve a retry, or stop the run."""
    try:
        yield
    except SPEND_LIMITS as error:
        raise RunStoppedError(f"Anthropic's spending limit is reached: {_detail(error)}") from None
    except anthropic.APIStatusError as error:
        headers = error.response.headers
        raise http_failure("Anthropic", error.status_code, _detail(error), headers) from None
    except (anthropic.APIConnectionError, httpx2.TransportError) as error:
        raise TransientError(f"Can't reach Anthropic: {error.__cause__ or error}") from None
    except (anthropic.AnthropicError, ValueError) as error:
        raise CallError(f"Anthropic's reply can't be read: {error}") from None


def _detail(error: anthropic.APIStatusError) -> str:
    try:
        return str(storable(lookup(error.body, "error.message")))
    except LookupError:
        return str(storable(error.message))
