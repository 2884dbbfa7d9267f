"""Whether a row with a stored log's id and message is that log, or another."""

import re

from evalcore.logs.redact import DEFAULT
from evalcore.logs.stored import Columns
from evalcore.messages import Turn, read_messages
from evalcore.text import strings_in

_PLACEHOLDER = re.compile(r"\[\w+\]")
"""What stands for a redacted value or an attachment, such as `[EMAIL]` or `[image]`."""


def has_same_answer(old: Columns, new: Columns) -> bool:
    """Whether two logs' answers are alike under the built-in redaction, or one has none."""
    answers = old["output"], new["output"]
    return None in answers or DEFAULT(answers[0]) == DEFAULT(answers[1])


def has_same_user(old: Columns, new: Columns, user_as_typed: str | None) -> bool:
    """Whether two logs have one user, or one has none.

    The stored user may be hashed in its own letter case, or be in a column that is now unmapped.
    """
    if None in (old["user"], new["user"]) or old["user"] in (new["user"], user_as_typed):
        return True
    return old["user"] in strings_in(new["extra"])


def has_same_history(old: Columns, new: Columns) -> bool:
    """Whether the person and the assistant said the same before, as far back as both logs go.

    Tool steps, attachments and redaction don't count, since they depend on how a file was read.
    """
    if old["history"] == new["history"]:
        return True
    pairs = zip(_latest_texts(old["history"]), _latest_texts(new["history"]), strict=False)
    return all(_fits(one, other) or _fits(other, one) for one, other in pairs)


def _latest_texts(history: list[Turn]) -> list[str]:
    """Return what the person and the assistant said, the latest first."""
    turns = reversed(read_messages(history))
    texts = (" ".join(turn.text.split()) for turn in turns if turn.role in ("user", "assistant"))
    return [text for text in map(DEFAULT, texts) if _PLACEHOLDER.sub("", text).strip()]


def _fits(pattern: str, text: str) -> bool:
    """Whether a text equals a pattern whose placeholders may stand for anything."""
    first, *others = (part.strip() for part in _PLACEHOLDER.split(pattern))
    if not others:
        return first == text
    if not text.startswith(first):
        return False
    rest = text.removeprefix(first)
    for part in others[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(others[-1])
