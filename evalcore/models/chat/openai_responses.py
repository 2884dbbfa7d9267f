"""The request and the reply of OpenAI's Responses API, through which newer models take tools.

Nothing is stored at OpenAI, so each request holds the whole conversation, with the model's
encrypted reasoning.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue

from evalcore.core.messages import Message
from evalcore.core.settings import ModelSettings
from evalcore.core.text import as_text
from evalcore.formats.vendors.replies import ReportedError, decode_content
from evalcore.models.chat.base import RAW_TURN_KEY, Reply, Request


def request_body(model: str, request: Request, settings: ModelSettings) -> dict[str, Any]:
    """Build the body of a request. A chat parameter `reasoning_effort` gets its name here."""
    body: dict[str, Any] = {
        "model": model,
        "input": [item for message in request.messages for item in _items(message)],
        "max_output_tokens": request.max_tokens,
        "store": False,
    }
    if request.system:
        body["instructions"] = request.system
    if request.tools:  # Here a tool is strict unless it says otherwise.
        body["tools"] = [{"type": "function", "strict": False} | t.to_json() for t in request.tools]
        body["include"] = ["reasoning.encrypted_content"]
    if request.schema and settings.json_mode == "json_schema":
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        body["text"] = {"format": {"type": "json_schema", **schema}}
    elif request.schema and settings.json_mode == "json_object":
        body["text"] = {"format": {"type": "json_object"}}
    parameters = dict(request.parameters)
    if effort := parameters.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    return body | parameters


def read_response(response: dict[str, Any], max_tokens: int) -> Reply:
    """Convert a response to a reply with its token usage. Raise ReportedError if it failed."""
    if response.get("error"):
        raise ReportedError(response["error"])
    reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
    decoded, usage = decode_content(response["output"], reason), response.get("usage") or {}
    return Reply.from_decoded(
        decoded,
        max_tokens,
        input_tokens=int(usage.get("input_tokens") or 0),
        output_tokens=int(usage.get("output_tokens") or 0),
        cache_read_tokens=int((usage.get("input_tokens_details") or {}).get("cached_tokens") or 0),
        turn=response["output"] if decoded.tool_calls else None,
    )


def _items(message: Message) -> Iterator[JsonValue]:
    """Yield a message as input items. The model's own items go back as they came."""
    if isinstance(own := (message.other or {}).get(RAW_TURN_KEY), list):
        yield from own
    elif message.role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.tool_call_id,
            "output": message.text,
        }
    else:
        if message.text or not message.tool_calls:
            yield {"role": message.role, "content": message.text}
        for call in message.tool_calls:
            arguments = as_text(call.arguments or {})
            yield {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": arguments,
            }
