"""An input that is a list of chat messages, as Inspect, Ragas and OpenAI's evals write one."""

from typing import Any

from evalcore.errors import InputError
from evalcore.files.interop.foreign_case import ForeignCase
from evalcore.files.interop.list_cells import list_in
from evalcore.text import as_text, shorten

ROLES = {role: role for role in ("user", "assistant", "system", "developer", "tool", "function")}
ROLES |= {"human": "user", "ai": "assistant", "model": "assistant"}
TEXT_PARTS = ("text", "input_text", "output_text")


def set_input(draft: ForeignCase, value: Any) -> None:
    """Set the draft's input. Of a chat, it is the person's last message, after a history."""
    messages = list_in(value)
    if not messages or not all(map(_is_message, messages)):
        draft.fields["input"] = value
        return
    turns = [_turn(draft, message) for message in messages]
    user_turns = [place for place, turn in enumerate(turns) if turn["role"] == "user"]
    if not user_turns:
        raise InputError("its input is a chat with no message from a person")
    last = user_turns[-1]
    draft.fields["input"] = turns[last]["content"]
    if last:
        draft.fields["history"] = [*(list_in(draft.fields.get("history")) or []), *turns[:last]]
    if later := turns[last + 1 :]:
        draft.keep("later_turns", later)
        draft.warnings.append(
            "The turns after the person's last message are not sent, and are kept as metadata."
        )


def role_of(message: dict[str, Any]) -> str:
    """Return a message's role, which Ragas calls its `type`, or raise InputError.

    An unknown role could be the person's, and then an earlier message would become the input.
    """
    name = as_text(message.get("role") or message.get("type"))
    if role := ROLES.get(name.strip().lower()):
        return role
    raise InputError(
        f"a turn has the role {shorten(name)!r}; write user, assistant, system or tool"
    )


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys().isdisjoint(("content", "tool_calls")):
        return False
    return "role" in value or as_text(value.get("type")) in ROLES


def _turn(draft: ForeignCase, message: dict[str, Any]) -> dict[str, Any]:
    turn = {"role": role_of(message), "content": _text(draft, message.get("content"))}
    turn |= {key: message[key] for key in ("name", "tool_call_id") if message.get(key)}
    if calls := list_in(message.get("tool_calls")):
        turn["tool_calls"] = [_call(call) for call in calls]
    return turn


def _text(draft: ForeignCase, content: Any) -> Any:
    """Join the text parts of a message, and warn of any other part."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        if not isinstance(part, dict):
            texts.append(as_text(part))
        elif part.get("type", "text") in TEXT_PARTS and "text" in part:
            texts.append(as_text(part["text"]))
        else:
            kind = as_text(part.get("type")) or "unknown"
            draft.warnings.append(f"A message's {kind!r} part is not text, and is left out.")
    return "\n".join(texts)


def _call(call: Any) -> Any:
    """Return a call in a shape that `ToolCall` reads. Inspect puts the name under `function`."""
    if isinstance(call, dict) and isinstance(call.get("function"), str):
        return {("name" if key == "function" else key): value for key, value in call.items()}
    return call
