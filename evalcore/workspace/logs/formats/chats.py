"""Chat messages in their common shapes, and the exchange at the end of a list of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall
from evalcore.workspace.logs.formats.base import at, decoded, name_at, objects
from evalcore.workspace.logs.formats.parts import (
    Placeholder,
    files_beside,
    is_failure,
    is_parts,
    is_placeholder,
    read_parts,
    without_attachments,
)

ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "agent", "model"), "assistant"),
    **dict.fromkeys(("bot", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_call_output"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
    "function_call": "function_call",
    "reasoning": "reasoning",
}
ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
TEXT_KEYS = ("content", "parts", "contents", "value", "text", "output", "message", "refusal")
HOLDERS = ("messages", "contents", "input", "output", "message", "content", "args", "body")
"""Where requests, responses and frameworks' states keep their messages."""
DEEPEST_HOLDER = 4
RESPONSE_OBJECTS = ("response", "chat.completion")
GEMINI_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


@dataclass(frozen=True)
class Exchange:
    """The person's last message, with what came before it and what came of it."""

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
    if not all(map(_is_item, others)):
        return False
    if not others or "user" in roles or "assistant" in roles:
        return True
    # A message's own parts can be calls too, but an item has no text.
    return "function_call" in roles and not any(at(each, "text", "content") for each in others)


def is_response(value: Any) -> bool:
    """Whether a value is a provider's whole response or its items, and not an answer in JSON."""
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
                objects(value.get(key)) for key in ("choices", "candidates", "generations")
            )
            speaker = at(value, "role", "from", "object")
            return speaker in ("assistant", "gpt", *RESPONSE_OBJECTS) or (
                has_choices and "model" in value
            )
    return False


def turns(messages: list[Any]) -> list[Message]:
    """Convert any vendor's messages, with tool results as messages of their own."""
    return [turn for message in objects(messages) for turn in _turns(message)]


def chat_in(value: Any, depth: int = DEEPEST_HOLDER) -> list[Message]:
    """Return the turns of a chat, a request or a response. Other values have none."""
    value = decoded(value)
    if is_chat(value):
        return turns(value)
    if not depth or not value:
        return []
    if isinstance(value, list):
        if at(value, "0.candidates"):
            return _streamed(value)
        return chat_in(value[0], depth - 1) if isinstance(value[0], list | dict) else []
    if not isinstance(value, dict):
        return []
    if _role(value):
        return turns([value])
    if choice := at(value, "choices.0", "generations.0.0", "generations.0", "candidates.0"):
        said = chat_in(choice, depth - 1) or [Message("assistant", at(choice, "text"))]
        return [replace(turn, role="assistant") if turn.role == "user" else turn for turn in said]
    held = (value[key] for key in HOLDERS if isinstance(value.get(key), list | dict))
    return next(filter(None, (chat_in(each, depth - 1) for each in held)), [])


def error_in(response: Any) -> str | None:
    """Return the failure that a provider's response reports."""
    blocked = name_at(response, "promptFeedback.blockReason", "prompt_feedback.block_reason")
    stopped = name_at(response, "candidates.0.finishReason", "candidates.0.finish_reason")
    if stopped in GEMINI_FILTERS and not at(response, "candidates.0.content.parts"):
        blocked = stopped
    return name_at(response, "error.message") or (blocked and f"blocked: {blocked}")


def passages_of(response: Any) -> list[Any]:
    """Return the passages that OpenAI's file search or Gemini's grounding retrieved."""
    items = objects(at(response, "output") or response)
    searches = [item for item in items if item.get("type") == "file_search_call"]
    found = [each for search in searches for each in objects(search.get("results"))]
    for chunk in items or [response]:
        grounding = at(chunk, "candidates.0.groundingMetadata", "candidates.0.grounding_metadata")
        found += objects(at(grounding, "groundingChunks", "grounding_chunks"))
    texts = (at(each, "text", "retrievedContext.text", "retrieved_context.text") for each in found)
    return [text for text in texts if text]


def last_exchange(conversation: list[Message]) -> Exchange:
    asked = [place for place, turn in enumerate(conversation) if turn.role == "user"]
    if not asked:
        raise InputError("the conversation has no message from a person")
    start = place = asked[-1]
    # An attachment that was sent on its own belongs to the words just before it.
    while start - 1 in asked and is_placeholder(conversation[start].text):
        start -= 1
    said = conversation[start : place + 1]
    message = said[0].content if start == place else "\n".join(turn.text for turn in said)
    steps, output = outcome(conversation[place + 1 :])
    return Exchange(conversation[:start], message, steps, output)


def outcome(after: list[Message]) -> tuple[list[Message], JsonValue]:
    """Split what followed a message into the tool steps and the answer, if there was one.

    A notice that follows the answer, such as "Chat ended", doesn't hide it.
    """
    own = [place for place, turn in enumerate(after) if turn.role in ("assistant", "tool")]
    if own and (last := after[own[-1]]).role == "assistant" and not last.tool_calls:
        return after[: own[-1]], last.content
    return after, None


def text_of(content: Any) -> str:
    """Join the text of a string or of a list of parts."""
    parts = read_parts(content)
    return "\n".join(str(part) for part in parts if isinstance(part, str | Placeholder))


def stored_value(value: Any) -> Any:
    """Return a question or an answer that no message holds, without thinking or attachments."""
    return text_of(value) if is_parts(value) else without_attachments(value)


def _streamed(chunks: list[Any]) -> list[Message]:
    """Join the chunks of a Gemini stream into one message."""
    parts = [part for chunk in chunks for part in objects(at(chunk, "candidates.0.content.parts"))]
    said = turns([{"role": "assistant", "parts": [part]} for part in parts])
    calls = tuple(call for turn in said for call in turn.tool_calls)
    return [Message("assistant", "".join(turn.text for turn in said), calls)]


def _is_item(value: Any) -> bool:
    """Whether an entry with no role can be left out of a chat, and is no message that lost it."""
    if isinstance(value, dict):
        return "type" in value or value.keys().isdisjoint(TEXT_KEYS)
    return value is None


def _role(message: Any) -> str | None:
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


def _turns(message: dict[str, Any]) -> Iterator[Message]:
    role = _role(message)
    # LangChain serialises a message's fields one level down.
    inner = message.get("kwargs") or message.get("data")
    message = inner if isinstance(inner, dict) else message
    content = next((message[key] for key in TEXT_KEYS if message.get(key) is not None), None)
    if content is None:
        content = at(message, "audio.transcript")
    if role == "function_call":
        yield from _call_item(message, content)
    elif role and role != "reasoning" and not (role == "tool" and _is_definition(content)):
        yield from _spoken(role, message, content)


def _call_item(item: dict[str, Any], content: Any) -> Iterator[Message]:
    """Read a call that is an item of its own, and its result if the provider ran the tool."""
    if not str(item.get("type")).endswith("_call"):  # ShareGPT has the call as the turn's text.
        yield Message("assistant", tool_calls=(ToolCall.parse(decoded(content) or item),))
        return
    if item.get("type") == "image_generation_call" and item.get("result"):
        item = item | {"result": str(Placeholder("image"))}
    call = ToolCall.parse(item)
    yield Message("assistant", tool_calls=(call,))
    failed = bool(call.error) or item.get("status") == "failed"
    if failed or content is not None:
        yield Message.tool_result(call.error or content, call.id, failed=failed)


def _spoken(role: str, message: dict[str, Any], content: Any) -> Iterator[Message]:
    """Read a message, with each tool result among its parts as a message of its own."""
    texts: list[str | Placeholder] = []
    calls: list[ToolCall] = []
    has_results = False
    for part in read_parts(content):
        if isinstance(part, ToolCall):
            calls.append(part)
        elif not isinstance(part, Message):
            texts.append(part)
        else:
            if calls:  # The provider ran a tool in the middle of its answer.
                yield Message(role, "\n".join(map(str, texts)), tuple(calls))
                texts, calls = [], []
            has_results = True
            yield part
    given = at(message, "tool_calls", "additional_kwargs.tool_calls", "function_call")
    calls += map(ToolCall.parse, [given] if isinstance(given, dict) else objects(given))
    if has_results and not calls and not any(text for text in texts if isinstance(text, str)):
        return
    if role == "user" and (files := files_beside(message)):
        texts = [*filter(None, texts), *files]
    text, call_id = "\n".join(map(str, texts)), at(message, "tool_call_id", "call_id") or None
    if role == "tool" and not calls:
        yield Message.tool_result(text, call_id, failed=is_failure(message))
    else:
        yield Message(role, text, tuple(calls), call_id)


def _is_definition(content: Any) -> bool:
    """Whether this describes a tool on offer, which LangGraph logs as if it were a result."""
    return isinstance(content, dict) and content.get("type") == "function" and "function" in content
