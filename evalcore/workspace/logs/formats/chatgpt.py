"""ChatGPT's `conversations.json`, in which edits and retries make each conversation a tree."""

from collections.abc import Iterator
from typing import Any

from evalcore.workspace.logs.formats.base import Record, Step, Traces, at, decoded, name_at, objects
from evalcore.workspace.logs.formats.chats import text_of
from evalcore.workspace.logs.formats.parts import Placeholder

SPOKEN = ("text", "multimodal_text", "code")
"""An assistant's other kinds of content are thinking, or its memory."""
CUSTOM_INSTRUCTIONS = "user_editable_context"


def _recognises(record: Record) -> bool:
    return "current_node" in record and isinstance(decoded(record.get("mapping")), dict)


def _steps(record: Record) -> Iterator[Step]:
    if not _recognises(record):
        return
    messages = [each for each in _branch(record) if _is_shown(each)]
    asked = [each for each in messages if at(each, "author.role") == "user"]
    models = [name for each in messages if (name := name_at(each, "metadata.model_slug"))]
    conversation = name_at(record, "conversation_id", "id")
    yield Step(
        trace=None,
        log_id=conversation,
        kind="model",
        said=[turn for each in messages if (turn := _turn(each))],
        start=at(asked[-1:], "0.create_time") or at(record, "create_time"),
        model=models[-1] if models else name_at(record, "default_model_slug"),
        conversation=conversation,
        extra={"title": record.get("title")},
    )


def _branch(record: Record) -> list[Any]:
    """Return the messages from the root to `current_node`, which the person last saw."""
    nodes = dict(decoded(record["mapping"]))
    key, messages = name_at(record, "current_node") or next(reversed(nodes), None), []
    while node := nodes.pop(key, None):
        messages.append(at(node, "message"))
        key = name_at(node, "parent")
    return messages[::-1]


def _is_shown(message: Any) -> bool:
    role, kind = at(message, "author.role"), at(message, "content.content_type")
    if role == "tool":
        return True
    if at(message, "metadata.is_visually_hidden_from_conversation"):
        return False
    return kind != CUSTOM_INSTRUCTIONS if role == "user" else kind in SPOKEN


def _turn(message: Record) -> Record | None:
    role, kind = name_at(message, "author.role"), name_at(message, "content.content_type")
    text = text_of(at(message, "content.parts", "content.text", "content.result"))
    recipient = name_at(message, "recipient") or "all"
    if role == "assistant" and recipient != "all":
        return {"role": role, "tool_calls": [{"name": recipient, "arguments": text}]}
    if role == "user" and kind and kind not in SPOKEN:
        # Without this turn, its answer would seem to be the one to the question before.
        text = text or str(Placeholder(kind))
    # An image is listed among the attachments and is a part too.
    images = text.count("_asset_pointer]")
    files = objects(at(message, "metadata.attachments"))[images:]
    turn = {"role": role, "content": text, "is_error": kind == "system_error", "files": files}
    return turn if text or files else None


FORMAT = Traces("ChatGPT", _recognises, _steps, "the branch that ends at current_node has none")
