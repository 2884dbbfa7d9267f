"""A chat's transcript as support tools export it: a message a row, with its conversation's id."""

import re
from collections.abc import Iterator

from evalcore.formats.tables.rows import by_column_key, column_key
from evalcore.workspace.logs.formats.base import Record, Step, Traces, at, name_at
from evalcore.workspace.logs.formats.chats import ROLE_KEYS, ROLES
from evalcore.workspace.logs.formats.parts import FILE_LISTS, Placeholder

CONVERSATION = ("conversation_id", "session_id", "thread_id", "chat_id")
TEXT = ("content", "message", "text", "body")
ANSWER = ("output", "response", "answer", "reply", "completion")
TIME = ("timestamp", "created_at", "time", "sent_at")
USER = ("user_id", "customer_id")
KIND = ("message_type", "event_type", "content_type", "type", "kind")
EVENT_KIND = re.compile(
    r"(?!.*message)(\w+_)?(event|click|clicked|typing)(_\w+)?|(private_|internal_)?note"
    r"|activity|trace|system|page_?view|read|seen|delivered|joined|left|reaction|rating|csat"
)
ATTACHMENT_KIND = re.compile(
    r"(image|audio|video)(_\w+)?|file|document|media|attachment|photo|sticker"
)
"""Both match a whole value, since a column named `type` may hold topics such as `file_a_claim`."""


_JOINED_NAMES = {name.replace("_", ""): name for name in (*CONVERSATION, *KIND, *TIME, *USER)}


def _fields(record: Record) -> Record:
    """Return a row by column key. Databases export `conversationId` as `CONVERSATIONID`."""
    return {_JOINED_NAMES.get(key, key): value for key, value in by_column_key(record).items()}


def _recognises(record: Record) -> bool:
    """Whether a row is an assistant's message in a transcript.

    Only an answer in a row of its own shows that `role` is not a fact about the person.
    """
    fields = _fields(record)
    is_answer = ROLES.get(str(name_at(fields, *ROLE_KEYS)).lower()) == "assistant"
    is_message = at(fields, *CONVERSATION) is not None and at(fields, *TEXT) is not None
    return is_answer and is_message and fields.keys().isdisjoint(ANSWER)


def _steps(record: Record) -> Iterator[Step]:
    fields = _fields(record)
    conversation, role = name_at(fields, *CONVERSATION), name_at(fields, *ROLE_KEYS)
    if conversation and role:
        yield Step(
            conversation,
            id="conversation",
            kind="model",
            said=_said(role, fields),
            start=at(fields, *TIME),
            model=name_at(fields, "model"),
            user=name_at(fields, *USER),
            conversation=conversation,
            scores={
                key: value
                for key, value in fields.items()
                if key not in TEXT and value not in ("", None)
            },
        )


def _said(role: str, fields: Record) -> list[Record]:
    """Return a row's message. An event has none, and an attachment only a placeholder."""
    kinds = (column_key(name_at(fields, key) or "") for key in KIND)
    kind = next(filter(None, kinds), "")
    if EVENT_KIND.fullmatch(kind) and ROLES.get(role.lower()) != "system":
        return []
    if attachment := ATTACHMENT_KIND.fullmatch(kind):
        return [{"role": role, "content": str(Placeholder(attachment[1] or "file"))}]
    return [{"role": role, "content": at(fields, *TEXT), "files": at(fields, *FILE_LISTS)}]


FORMAT = Traces("Transcript", _recognises, _steps, "no row of it has the role user or customer")
