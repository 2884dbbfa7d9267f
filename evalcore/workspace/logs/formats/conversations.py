"""Exported conversations: ChatGPT's `conversations.json`, ShareGPT, and support transcripts.

In ChatGPT's export, edits and retries make each conversation a tree. A transcript has one message
in each row, with its conversation's id.
"""

import re
from collections.abc import Iterator
from typing import Any

from evalcore.formats.tables.rows import by_column_key, column_key
from evalcore.formats.vendors.chats import ROLE_KEYS, ROLES, text_of
from evalcore.formats.vendors.parts import FILE_LIST_KEYS, Placeholder
from evalcore.formats.vendors.records import Record, at, dicts_in, parse_embedded, text_at
from evalcore.workspace.logs.formats.base import Chats, Step, Traces

CHATGPT_VISIBLE_TYPES = ("text", "multimodal_text", "code")
"""An assistant's other kinds of content are thinking, or its memory."""
CHATGPT_CUSTOM_INSTRUCTIONS = "user_editable_context"
CONVERSATION_COLUMNS = ("conversation_id", "session_id", "thread_id", "chat_id")
TEXT_COLUMNS = ("content", "message", "text", "body")
ANSWER_COLUMNS = ("output", "response", "answer", "reply", "completion")
TIME_COLUMNS = ("timestamp", "created_at", "time", "sent_at")
USER_COLUMNS = ("user_id", "customer_id")
KIND_COLUMNS = ("message_type", "event_type", "content_type", "type", "kind")
EVENT_KIND = re.compile(
    r"(?!.*message)(\w+_)?(event|click|clicked|typing)(_\w+)?|(private_|internal_)?note"
    r"|activity|trace|system|page_?view|read|seen|delivered|joined|left|reaction|rating|csat"
)
ATTACHMENT_KIND = re.compile(
    r"(image|audio|video)(_\w+)?|file|document|media|attachment|photo|sticker"
)
"""Both match a whole value, since a column named `type` may hold topics such as `file_a_claim`."""


_JOINED_NAMES = {
    name.replace("_", ""): name
    for name in (*CONVERSATION_COLUMNS, *KIND_COLUMNS, *TIME_COLUMNS, *USER_COLUMNS)
}


def _is_chatgpt(record: Record) -> bool:
    return "current_node" in record and isinstance(parse_embedded(record.get("mapping")), dict)


def _chatgpt_steps(record: Record) -> Iterator[Step]:
    """Convert the branch of a conversation that the user last saw to one step."""
    if not _is_chatgpt(record):
        return
    messages = [each for each in _current_branch(record) if _is_shown(each)]
    user_messages = [each for each in messages if at(each, "author.role") == "user"]
    models = [name for each in messages if (name := text_at(each, "metadata.model_slug"))]
    conversation = text_at(record, "conversation_id", "id")
    yield Step(
        trace=None,
        log_id=conversation,
        kind="model",
        said=[turn for each in messages if (turn := _chatgpt_turn(each))],
        start=at(user_messages[-1:], "0.create_time") or at(record, "create_time"),
        model=models[-1] if models else text_at(record, "default_model_slug"),
        conversation=conversation,
        extra={"title": record.get("title")},
    )


def _current_branch(record: Record) -> list[Any]:
    """Return the messages from the root to `current_node`, which the user last saw."""
    nodes = dict(parse_embedded(record["mapping"]))
    key, messages = text_at(record, "current_node") or next(reversed(nodes), None), []
    while node := nodes.pop(key, None):
        messages.append(at(node, "message"))
        key = text_at(node, "parent")
    return messages[::-1]


def _is_shown(message: Any) -> bool:
    """Whether a ChatGPT message belongs in the log: a visible message or a tool's result."""
    role, kind = at(message, "author.role"), at(message, "content.content_type")
    if role == "tool":
        return True
    if at(message, "metadata.is_visually_hidden_from_conversation"):
        return False
    return kind != CHATGPT_CUSTOM_INSTRUCTIONS if role == "user" else kind in CHATGPT_VISIBLE_TYPES


def _chatgpt_turn(message: Record) -> Record | None:
    """Convert a ChatGPT message to a plain one, or return None if it is empty."""
    role, kind = text_at(message, "author.role"), text_at(message, "content.content_type")
    text = text_of(at(message, "content.parts", "content.text", "content.result"))
    recipient = text_at(message, "recipient") or "all"
    if role == "assistant" and recipient != "all":
        return {"role": role, "tool_calls": [{"name": recipient, "arguments": text}]}
    if role == "user" and kind and kind not in CHATGPT_VISIBLE_TYPES:
        # Without this turn, its answer would seem to be the one to the question before.
        text = text or str(Placeholder(kind))
    # An image is listed among the attachments and is a part too.
    images = text.count("_asset_pointer]")
    files = dicts_in(at(message, "metadata.attachments"))[images:]
    turn = {"role": role, "content": text, "is_error": kind == "system_error", "files": files}
    return turn if text or files else None


def _sharegpt_columns(record: Record) -> dict[str, str] | None:
    """Return the columns of a ShareGPT row, or None for another format's row."""
    if at(record, "conversations.0.from") is None:
        return None
    # In preference data, the conversation ends with the user, and `chosen` holds the answer.
    answer = {"output": "chosen"} if "chosen" in record else {}
    label = {"feedback": "kto_tag"} if "kto_tag" in record else {}
    return {"input": "conversations"} | answer | label


def _transcript_fields(record: Record) -> Record:
    """Normalize a row's column names. Databases export `conversationId` as `CONVERSATIONID`."""
    return {_JOINED_NAMES.get(key, key): value for key, value in by_column_key(record).items()}


def _is_transcript(record: Record) -> bool:
    """Whether a row is an assistant's message in a transcript.

    A user's row proves nothing, since its `role` could be the user's job or permission level.
    """
    fields = _transcript_fields(record)
    is_answer = ROLES.get(str(text_at(fields, *ROLE_KEYS)).lower()) == "assistant"
    is_message = (
        at(fields, *CONVERSATION_COLUMNS) is not None and at(fields, *TEXT_COLUMNS) is not None
    )
    return is_answer and is_message and fields.keys().isdisjoint(ANSWER_COLUMNS)


def _transcript_steps(record: Record) -> Iterator[Step]:
    """Convert a transcript's row to a step, which is merged with the rest of its conversation."""
    fields = _transcript_fields(record)
    conversation, role = text_at(fields, *CONVERSATION_COLUMNS), text_at(fields, *ROLE_KEYS)
    if conversation and role:
        yield Step(
            conversation,
            id="conversation",
            kind="model",
            said=_transcript_message(role, fields),
            start=at(fields, *TIME_COLUMNS),
            model=text_at(fields, "model"),
            user=text_at(fields, *USER_COLUMNS),
            conversation=conversation,
            scores={
                key: value
                for key, value in fields.items()
                if key not in TEXT_COLUMNS and value not in ("", None)
            },
        )


def _transcript_message(role: str, fields: Record) -> list[Record]:
    """Return a row's message as a list. An event has none, and an attachment is a placeholder."""
    kinds = (column_key(text_at(fields, key) or "") for key in KIND_COLUMNS)
    kind = next(filter(None, kinds), "")
    if EVENT_KIND.fullmatch(kind) and ROLES.get(role.lower()) != "system":
        return []
    if attachment := ATTACHMENT_KIND.fullmatch(kind):
        return [{"role": role, "content": str(Placeholder(attachment[1] or "file"))}]
    return [
        {"role": role, "content": at(fields, *TEXT_COLUMNS), "files": at(fields, *FILE_LIST_KEYS)}
    ]


CHATGPT = Traces(
    "ChatGPT", _is_chatgpt, _chatgpt_steps, "the branch that ends at current_node has none"
)
SHAREGPT = Chats("ShareGPT", _sharegpt_columns)
TRANSCRIPT = Traces(
    "Transcript", _is_transcript, _transcript_steps, "no row of it has the role user or customer"
)
