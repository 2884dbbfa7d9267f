"""Chat messages in their common shapes, and the exchange at the end of a list of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from evalcore.errors import InputError
from evalcore.logs.formats.values import at, decoded, objects
from evalcore.messages import Message, ToolCall
from evalcore.text import as_text

ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "bot", "agent", "model"), "assistant"),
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


@dataclass(frozen=True)
class Exchange:
    """The person's last message, with what came before it and what came of it."""

    history: list[Message]
    input: JsonValue
    steps: list[Message]
    output: JsonValue


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_role, value))


def turns(messages: list[dict[str, Any]]) -> list[Message]:
    """Convert any vendor's messages, with tool results as messages of their own."""
    return [turn for message in messages for turn in _turns(message)]


def chat_in(value: Any, depth: int = DEEPEST_HOLDER) -> list[Message]:
    """Return the turns of a chat, a request or a response. Other values have none."""
    value = decoded(value)
    if is_chat(value):
        return turns(value)
    if not depth or not value:
        return []
    if isinstance(value, list):
        return chat_in(value[0], depth - 1) if isinstance(value[0], list | dict) else []
    if not isinstance(value, dict):
        return []
    if _role(value):
        return turns([value])
    if choice := at(value, "choices.0", "generations.0.0", "generations.0", "candidates.0"):
        text = at(choice, "text")
        return chat_in(choice, depth - 1) or [Message("assistant", text)]
    held = (value[key] for key in HOLDERS if isinstance(value.get(key), list | dict))
    return next(filter(None, (chat_in(each, depth - 1) for each in held)), [])


def last_exchange(conversation: list[Message]) -> Exchange:
    asked = [place for place, turn in enumerate(conversation) if turn.role == "user"]
    if not asked:
        raise InputError("the conversation has no message from a person")
    place = asked[-1]
    steps, output = outcome(conversation[place + 1 :])
    return Exchange(conversation[:place], conversation[place].content, steps, output)


def outcome(after: list[Message]) -> tuple[list[Message], JsonValue]:
    """Split what followed a message into the tool steps and the answer, if there was one."""
    if after and after[-1].role == "assistant" and not after[-1].tool_calls:
        return after[:-1], after[-1].content
    return after, None


def text_of(content: Any) -> str:
    """Join the text of a string or of a list of parts."""
    found = turns([{"role": "system", "content": content}])
    return found[-1].text if found else ""


def _role(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    for key in ROLE_KEYS:
        if isinstance(role := message.get(key), str) and role:
            return ROLES.get(role.lower(), role.lower() if key != "author" else None)
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        return ROLES.get(str(path[-1]).removesuffix("Chunk").removesuffix("Message").lower())
    kind = str(message.get("type"))
    return "function_call" if kind.endswith("_call") and "id" in message else ROLES.get(kind)


def _turns(message: dict[str, Any]) -> Iterator[Message]:
    role = _role(message)
    # LangChain serialises a message's fields one level down.
    inner = message.get("kwargs") or message.get("data")
    message = inner if isinstance(inner, dict) else message
    content = next((message[key] for key in TEXT_KEYS if message.get(key) is not None), None)
    if role == "function_call":
        yield Message("assistant", tool_calls=(ToolCall.parse(decoded(content) or message),))
    elif role != "reasoning" and not (role == "tool" and _is_definition(content)):
        given = at(message, "tool_calls", "additional_kwargs.tool_calls", "function_call")
        texts, calls, results = _parts(content)
        calls += [given] if isinstance(given, dict) else objects(given)
        yield from results
        if any(texts) or calls or not results:
            call_id = at(message, "tool_call_id", "call_id") or None
            yield Message(role or "", "\n".join(texts), tuple(map(ToolCall.parse, calls)), call_id)


def _parts(content: Any) -> tuple[list[str], list[Any], list[Message]]:
    texts, calls, results = [], [], []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case str():
                texts.append(part)
            case {"type": "tool_result" | "tool_call_response"} | {"function_response": _}:
                result = at(part, "content", "response", "result", "function_response")
                call = at(part, "tool_use_id", "id")
                results.append(Message("tool", result, tool_call_id=call or None))
            case {"type": "tool_use" | "tool_call" | "server_tool_use"} | {"function_call": _}:
                calls.append(part)
            case {"type": "thinking" | "redacted_thinking" | "reasoning"} | {"thought": True}:
                pass
            case {"text": str(text)} | {"type": "text", "content": str(text)}:
                texts.append(text)
            case {"refusal": str(text)} | {"message_content": {"text": str(text)}}:
                texts.append(text)
            case {"type": str(kind)} if isinstance(content, list):
                texts.append(f"[{kind}]")
            case _:
                texts.append(as_text(part))
    return texts, calls, results


def _is_definition(content: Any) -> bool:
    """Whether this describes a tool on offer, which LangGraph logs as if it were a result."""
    return isinstance(content, dict) and content.get("type") == "function" and "function" in content
