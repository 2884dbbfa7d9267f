"""ShareGPT: `conversations` of `from` and `value`."""

from evalcore.workspace.logs.formats.base import Chats, Record, at


def _columns(record: Record) -> dict[str, str] | None:
    if at(record, "conversations.0.from") is None:
        return None
    # In preference data the conversation ends with the person, and the better answer is apart.
    answer = {"output": "chosen"} if "chosen" in record else {}
    label = {"feedback": "kto_tag"} if "kto_tag" in record else {}
    return {"input": "conversations"} | answer | label


FORMAT = Chats("ShareGPT", _columns)
