"""Decoding any vendor's chat messages, and finding a conversation's last exchange."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall
from evalcore.formats.vendors.parts import (
    Placeholder,
    is_failure,
    is_only_attachments,
    is_parts,
    listed_files,
    read_parts,
    without_attachments,
)
from evalcore.formats.vendors.records import at, dicts_in, parse_embedded

API_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
"""The normalized role for each role name in vendors' APIs and LangChain."""
ROLES = API_ROLES | {
    "customer": "user",
    **dict.fromkeys(("gpt", "chatgpt", "agent", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("observation", "function_call_output"), "tool"),
    "function_call": "function_call",
    "reasoning": "reasoning",
}
"""Adds the speakers of transcripts and datasets, and the item types that stand for a role."""
ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
TEXT_KEYS = ("content", "parts", "contents", "value", "text", "output", "message", "refusal")
CONTAINER_KEYS = ("messages", "contents", "input", "output", "message", "content", "args", "body")
"""Where requests, responses and frameworks' states keep their messages."""
MAX_CONTAINER_DEPTH = 4
RESPONSE_OBJECTS = ("response", "chat.completion")


@dataclass(frozen=True)
class Exchange:
    """The user's last message, with the history before it and the steps and answer after it."""

    history: list[Message]
    input: JsonValue
    steps: list[Message]
    output: JsonValue


def is_chat(value: Any) -> bool:
    """Whether a value is a list of messages, among which may be items of unknown types."""
    if not isinstance(value, list) or not value:
        return False
    roles = [_role(each) for each in value]
    others = [each for each, role in zip(value, roles, strict=True) if not role]
    if not all(map(_is_skippable_item, others)):
        return False
    if not others or "user" in roles or "assistant" in roles:
        return True
    # A message's own parts can be calls too, but an item has no text.
    return "function_call" in roles and not any(at(each, "text", "content") for each in others)


def is_response(value: Any) -> bool:
    """Whether a value is a vendor's whole response or its items, rather than a JSON answer."""
    match value:
        case [{"type": str()}, *_]:
            is_message = (at(each, "type") == "message" and at(each, "role") for each in value)
            return is_chat(value) and (any(is_message) or any(at(v, "call_id") for v in value))
        case [{"candidates": _} as first, *_]:
            return is_response(first)
        case {"candidates": [{"content": {"parts": _}}, *_]} | {"promptFeedback": _}:
            return True
        case {"output": {"message": {"role": "assistant"}}}:
            return True
        case dict():
            has_choices = any(
                dicts_in(value.get(key)) for key in ("choices", "candidates", "generations")
            )
            speaker = at(value, "role", "from", "object")
            return speaker in ("assistant", "gpt", *RESPONSE_OBJECTS) or (
                has_choices and "model" in value
            )
    return False


def turns(messages: list[Any]) -> list[Message]:
    """Decode any vendor's messages. Each tool result becomes a separate message."""
    return [turn for message in dicts_in(messages) for turn in _decode_message(message)]


def chat_in(value: Any, depth: int = MAX_CONTAINER_DEPTH) -> list[Message]:
    """Find and decode the messages in a chat, request or response. Other values have none."""
    value = parse_embedded(value)
    if is_chat(value):
        return turns(value)
    if not depth or not value:
        return []
    if isinstance(value, list):
        if at(value, "0.candidates"):
            return _join_gemini_chunks(value)
        return chat_in(value[0], depth - 1) if isinstance(value[0], list | dict) else []
    if not isinstance(value, dict):
        return []
    if _role(value):
        return turns([value])
    if choice := at(value, "choices.0", "generations.0.0", "generations.0", "candidates.0"):
        messages = chat_in(choice, depth - 1) or [Message("assistant", at(choice, "text"))]
        return [
            replace(turn, role="assistant") if turn.role == "user" else turn for turn in messages
        ]
    nested = (value[key] for key in CONTAINER_KEYS if isinstance(value.get(key), list | dict))
    return next(filter(None, (chat_in(each, depth - 1) for each in nested)), [])


def passages_of(response: Any) -> list[Any]:
    """Return the passages that OpenAI's file search or Gemini's grounding retrieved."""
    items = dicts_in(at(response, "output") or response)
    searches = [item for item in items if item.get("type") == "file_search_call"]
    found = [each for search in searches for each in dicts_in(search.get("results"))]
    for chunk in items or [response]:
        grounding = at(chunk, "candidates.0.groundingMetadata", "candidates.0.grounding_metadata")
        found += dicts_in(at(grounding, "groundingChunks", "grounding_chunks"))
    texts = (at(each, "text", "retrievedContext.text", "retrieved_context.text") for each in found)
    return [text for text in texts if text]


def last_exchange(conversation: list[Message]) -> Exchange:
    """Split a conversation at the user's last message. Raise InputError if there is none."""
    user_indexes = [index for index, turn in enumerate(conversation) if turn.role == "user"]
    if not user_indexes:
        raise InputError("the conversation has no message from a person")
    start = index = user_indexes[-1]
    # An attachment that was sent alone belongs to the user's message just before it.
    while start - 1 in user_indexes and is_only_attachments(conversation[start].text):
        start -= 1
    messages = conversation[start : index + 1]
    message = messages[0].content if start == index else "\n".join(turn.text for turn in messages)
    steps, output = outcome(conversation[index + 1 :])
    return Exchange(conversation[:start], message, steps, output)


def outcome(after: list[Message]) -> tuple[list[Message], JsonValue]:
    """Split the messages after a user's message into tool steps and the answer, if any.

    A notice that follows the answer, such as "Chat ended", is ignored.
    """
    indexes = [index for index, turn in enumerate(after) if turn.role in ("assistant", "tool")]
    if indexes and (last := after[indexes[-1]]).role == "assistant" and not last.tool_calls:
        return after[: indexes[-1]], last.content
    return after, None


def text_of(content: Any) -> str:
    """Return a message's content as a log stores it: each text or placeholder on a new line."""
    parts = read_parts(content)
    return "\n".join(str(part) for part in parts if isinstance(part, str | Placeholder))


def stored_value(value: Any) -> Any:
    """Return a bare input or output as a log stores it, without thinking or attachments."""
    return text_of(value) if is_parts(value) else without_attachments(value)


def _join_gemini_chunks(chunks: list[Any]) -> list[Message]:
    """Join the chunks of a Gemini stream into one message."""
    parts = [part for chunk in chunks for part in dicts_in(at(chunk, "candidates.0.content.parts"))]
    messages = turns([{"role": "assistant", "parts": [part]} for part in parts])
    calls = tuple(call for turn in messages for call in turn.tool_calls)
    return [Message("assistant", "".join(turn.text for turn in messages), calls)]


def _is_skippable_item(value: Any) -> bool:
    """Whether a chat's entry with no role can be skipped, because it is not a message."""
    if isinstance(value, dict):
        return "type" in value or value.keys().isdisjoint(TEXT_KEYS)
    return value is None


def _role(message: Any) -> str | None:
    """Return a message's normalized role, or None if the value is not a message."""
    if not isinstance(message, dict):
        return None
    for key in ROLE_KEYS:
        if isinstance(given := message.get(key), str) and (role := given.strip().lower()):
            return ROLES.get(role, role if key != "author" else None)
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        name = str(path[-1]).removesuffix("Chunk").removesuffix("Message")
        return ROLES.get(name.lower()) or _role(message.get("kwargs"))
    if isinstance(message.get("parts"), list) and message.keys() <= {"parts", "role"}:
        return "user"  # Gemini's default.
    kind = str(message.get("type"))
    if kind.endswith("_call") and ("id" in message or "call_id" in message):
        return "function_call"
    return "tool" if kind.endswith("_call_output") else ROLES.get(kind)


def _decode_message(message: dict[str, Any]) -> Iterator[Message]:
    """Decode one vendor message into any number of `Message`s."""
    role = _role(message)
    # LangChain serializes a message's fields one level down.
    inner = message.get("kwargs") or message.get("data")
    message = inner if isinstance(inner, dict) else message
    content = next((message[key] for key in TEXT_KEYS if message.get(key) is not None), None)
    if content is None:
        content = at(message, "audio.transcript")
    if role == "function_call":
        yield from _decode_call_item(message, content)
    elif role and role != "reasoning" and not (role == "tool" and _is_tool_definition(content)):
        yield from _decode_content(role, message, content)


def _decode_call_item(item: dict[str, Any], content: Any) -> Iterator[Message]:
    """Decode a standalone tool call, followed by its result if the vendor ran the tool."""
    if not str(item.get("type")).endswith("_call"):  # ShareGPT has the call as the turn's text.
        yield Message("assistant", tool_calls=(ToolCall.parse(parse_embedded(content) or item),))
        return
    if item.get("type") == "image_generation_call" and item.get("result"):
        item = item | {"result": str(Placeholder("image"))}
    call = ToolCall.parse(item)
    yield Message("assistant", tool_calls=(call,))
    failed = bool(call.error) or item.get("status") == "failed"
    if failed or content is not None:
        yield Message.tool_result(call.error or content, call.id, failed=failed)


def _decode_content(role: str, message: dict[str, Any], content: Any) -> Iterator[Message]:
    """Decode a message's parts. Each tool result among them becomes a separate message."""
    texts: list[str | Placeholder] = []
    calls: list[ToolCall] = []
    has_results = False
    for part in read_parts(content):
        if isinstance(part, ToolCall):
            calls.append(part)
        elif not isinstance(part, Message):
            texts.append(part)
        else:
            if calls:  # The vendor ran a tool in the middle of its answer.
                yield Message(role, "\n".join(map(str, texts)), tuple(calls))
                texts, calls = [], []
            has_results = True
            yield part
    given = at(message, "tool_calls", "additional_kwargs.tool_calls", "function_call")
    calls += map(ToolCall.parse, [given] if isinstance(given, dict) else dicts_in(given))
    if has_results and not calls and not any(text for text in texts if isinstance(text, str)):
        return
    if role == "user" and (files := listed_files(message)):
        texts = [*filter(None, texts), *files]
    text, call_id = "\n".join(map(str, texts)), at(message, "tool_call_id", "call_id") or None
    if role == "tool" and not calls:
        yield Message.tool_result(text, call_id, failed=is_failure(message))
    else:
        yield Message(role, text, tuple(calls), call_id)


def _is_tool_definition(content: Any) -> bool:
    """Whether content defines an available tool, which LangGraph logs as if it were a result."""
    return isinstance(content, dict) and content.get("type") == "function" and "function" in content
