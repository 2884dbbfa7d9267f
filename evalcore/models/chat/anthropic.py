"""Anthropic's Messages API, through its SDK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

import anthropic
import httpx2
from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message
from evalcore.core.settings import ModelSettings
from evalcore.core.text import storable
from evalcore.formats.vendors.replies import decode_content
from evalcore.models.chat.base import RAW_TURN_KEY, Reply, Request, Tool
from evalcore.models.chat.failures import (
    CallError,
    RunStoppedError,
    TransientError,
    http_failure,
    mark_billable,
    reported_failure,
)

SPEND_LIMIT_ERRORS = (
    anthropic.EnforcedSpendLimitReachedError,
    anthropic.ContractSpendLimitReachedError,
)


class AnthropicChat:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._name, self._settings = name, settings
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
            # The SDK has no argument for some fields that a server may take, such as temperature.
            message = await self.client.messages.create(
                **self._sdk_arguments(request), extra_body=dict(request.parameters)
            )
        return read_message(message, request)

    async def close(self) -> None:
        await self.client.close()

    def request_body(self, request: Request) -> dict[str, Any]:
        """Return a request's JSON body, including its extra parameters."""
        return self._sdk_arguments(request) | dict(request.parameters)

    def _sdk_arguments(self, request: Request) -> dict[str, Any]:
        """Return the arguments of `messages.create` for a request, without extra parameters."""
        parameters: dict[str, Any] = {
            "model": self._name,
            "max_tokens": request.max_tokens,
            "messages": _serialize_messages(request.messages),
            **_tool_parameters(request),
        }
        if request.system:
            parameters["system"] = request.system
        if request.schema and self._settings.json_mode == "json_schema":
            schema = anthropic.transform_schema(request.schema)
            parameters["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return parameters


def _serialize_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Convert messages to Anthropic's format, where tool results form one user turn."""
    turns: list[dict[str, Any]] = []
    for is_result, group in groupby(messages, lambda message: message.role == "tool"):
        if is_result:
            turns.append({"role": "user", "content": [_result_block(each) for each in group]})
        else:
            turns += [{"role": each.role, "content": _serialize_content(each)} for each in group]
    return turns


def _serialize_content(message: Message) -> JsonValue:
    """Return a message's content in Anthropic's format, with calls as `tool_use` blocks."""
    if message.other and RAW_TURN_KEY in message.other:
        return message.other[RAW_TURN_KEY]
    if not message.tool_calls:
        return message.content
    blocks: list[Any] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    for call in message.tool_calls:
        given = call.arguments
        arguments = given if isinstance(given, dict) else {"input": given} if given else {}
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return blocks


def _result_block(message: Message) -> dict[str, Any]:
    """Convert a tool message to a `tool_result` block."""
    block = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
    return block | {"is_error": True} if message.is_error else block


def _tool_parameters(request: Request) -> dict[str, Any]:
    """Return the request's tool definitions. Without any, declare the history's tools as off."""
    if request.tools:
        return {"tools": [tool.to_json("input_schema") for tool in request.tools]}
    names = dict.fromkeys(call.name for each in request.messages for call in each.tool_calls)
    used = [Tool(name).to_json("input_schema") for name in names]
    return {"tools": used, "tool_choice": {"type": "none"}} if used else {}


def read_message(message: object, request: Request) -> Reply:
    """Convert a Messages API response to a reply. Raise CallError if it is anything else.

    The SDK doesn't validate a response with status 200, which may even be a proxy's HTML page.
    """
    if error := getattr(message, "error", None):
        raise reported_failure("Anthropic", storable(error))
    with suppress(AttributeError, TypeError, ValueError):
        if isinstance(message, anthropic.types.Message):
            return _to_reply(message, request)
    raise CallError("The server's reply is not a Messages API reply. Check ANTHROPIC_BASE_URL.")


def _to_reply(message: anthropic.types.Message, request: Request) -> Reply:
    fresh, output, read, written = (
        int(getattr(message.usage, f"{kind}_tokens", None) or 0)
        for kind in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    blocks = storable([block.to_dict() for block in message.content])
    if any(block["type"] == "text" and "text" not in block for block in blocks):
        raise TypeError("a text block has no text")
    decoded = decode_content(blocks, message.stop_reason)
    return Reply.from_decoded(
        decoded,
        request.max_tokens,
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        filtered=False,  # Its `refusal` comes from the model, not from a filter.
        turn=blocks if decoded.tool_calls else None,
    )


@contextmanager
def sdk_errors() -> Iterator[None]:
    """Translate the SDK's errors to ones that fail a call, allow a retry, or stop the run."""
    try:
        yield
    except SPEND_LIMIT_ERRORS as error:
        raise RunStoppedError(
            f"Anthropic's spending limit is reached. {_status_failure(error)}"
        ) from None
    except anthropic.APIStatusError as error:
        raise _status_failure(error) from None
    except (anthropic.APIConnectionError, httpx2.TransportError) as error:
        cause = error.__cause__ or error
        failure = TransientError(f"Can't reach Anthropic: {cause}")
        raise (
            failure if isinstance(cause, httpx2.ConnectError) else mark_billable(failure)
        ) from None
    except (anthropic.AnthropicError, ValueError) as error:
        raise CallError(f"Anthropic's reply can't be read: {error}") from None


def _status_failure(error: anthropic.APIStatusError) -> Exception:
    """Classify the SDK's error for an HTTP status."""
    body = storable(error.body or error.message)
    return http_failure("Anthropic", error.status_code, body, error.response.headers)
