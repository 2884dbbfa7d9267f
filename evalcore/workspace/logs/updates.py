"""Recognizing a log that is imported again, and updating the stored one."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from evalcore.core.messages import Turn, read_messages
from evalcore.core.text import strings_in
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.logs.stored import Columns, search_text, time_text
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.tables import CaseRow, LogRow
from evalcore.workspace.store.tool_names import tool_columns

TEXTS = ("output", "history", "context", "error", "expected_output")
"""A file only fills these in, since its value may just be redacted otherwise."""
TRACED = ("input", "output", "history", "context", "error")
"""These follow a pulled trace as more of its spans arrive."""
FACTS = ("feedback", "timestamp", "user", "model", "label", "stated_category")
"""The latest value of these stands."""
EXTRA = "extra."
"""With this prefix, each unmapped column is changed and undone like a column of the log."""
COMPARED = (
    *("key", "import_key", "identity", "lacks_tombstone", "id", "input"),
    *(*TEXTS, *FACTS, "conversation", "extra"),
)


def stored_logs(session: Session, keys: Collection[int]) -> list[Columns]:
    """Return the `COMPARED` columns of the logs with these keys."""
    found = []
    columns = select(*(getattr(LogRow, name) for name in COMPARED))
    for batch in key_batches(keys):
        rows = session.connection().execute(columns.where(LogRow.key.in_(batch))).all()
        found += [dict(zip(COMPARED, row, strict=True)) for row in rows]
    for log in found:
        log["timestamp"] = log["timestamp"] and time_text(log["timestamp"])
    return found


def supplied(log: Columns, mapped: Collection[str] = (), *, has_conversation: bool) -> Columns:
    """Return the values that a copy of a log states. An empty cell states nothing.

    `mapped` names the file's columns that have a field, and so no longer belong in `extra`.
    """
    values = {name: log[name] for name in (*TEXTS, *FACTS) if log[name]}
    if has_conversation:
        values["conversation"] = log["conversation"]
    values |= {EXTRA + name: None for name in mapped}
    return values | {EXTRA + name: each for name, each in log["extra"].items() if each is not None}


def changes(old: Columns, values: Columns, *, has_id: bool) -> Columns:
    """Return those of a later copy's values that change a log.

    With no id, the copy may be another person's equal words, so it only fills in.
    """
    stored = old | {EXTRA + name: each for name, each in old["extra"].items()}
    return {
        name: value
        for name, value in values.items()
        if value != stored.get(name) and _replaces(name, stored.get(name), value, has_id=has_id)
    }


def replacements(old: Columns, new: Columns) -> Columns:
    """Return what differs in a later reading of a log, other than by its redaction."""
    differing = (name for name in TRACED if old[name] != new[name])
    found = {name: new[name] for name in differing if DEFAULT(old[name]) != DEFAULT(new[name])}
    if found and old["conversation"] != new["conversation"]:
        found["conversation"] = new["conversation"]  # With no id, it is a hash of the exchange.
    return found


def _replaces(name: str, was: Any, value: Any, *, has_id: bool) -> bool:
    if not name.startswith(EXTRA):
        return not was or name == "conversation" or (has_id and name in FACTS)
    if was is None or value is None:
        return True
    column = name.removeprefix(EXTRA)  # Redaction reads a column's name too.
    return has_id and DEFAULT({column: was}) != DEFAULT({column: value})


def _value_of(log: Columns, name: str) -> Any:
    return log["extra"].get(name.removeprefix(EXTRA)) if name.startswith(EXTRA) else log[name]


def with_changes(log: Columns, changed: Columns) -> Columns:
    """Return a log with these values. None removes an unmapped column."""
    result = log | {"extra": dict(log["extra"])}
    for name, value in changed.items():
        if not name.startswith(EXTRA):
            result[name] = value
        elif value is None:
            result["extra"].pop(name.removeprefix(EXTRA), None)
        else:
            result["extra"][name.removeprefix(EXTRA)] = value
    return result


def write_changes(session: Session, changed: Mapping[int, Columns]) -> dict[int, Columns]:
    """Change these columns of the logs with these keys, and return the values that they had."""
    before: dict[int, Columns] = {}
    for keys in key_batches(changed):
        logs = stored_logs(session, keys)
        for log in logs:
            before[log["key"]] = {name: _value_of(log, name) for name in changed[log["key"]]}
        rows = [_row(with_changes(log, changed[log["key"]])) for log in logs]
        session.connection().execute(update(LogRow).where(LogRow.key == bindparam("log")), rows)
    if any("conversation" in each for each in changed.values()):
        of_its_log = select(LogRow.conversation).where(LogRow.key == CaseRow.log_key)
        cases = update(CaseRow).where(of_its_log.where(~LogRow.erased).exists())
        session.connection().execute(cases.values(conversation=of_its_log.scalar_subquery()))
    return before


def _row(log: Columns) -> Columns:
    time = log["timestamp"] and datetime.fromisoformat(log["timestamp"]).replace(tzinfo=UTC)
    searched = log["id"], log["input"], log["output"], log["error"], log["history"]
    history = read_messages(log["history"])
    tools, failed_tools = tool_columns(history, log["context"])
    return {name: log[name] for name in ("input", *TEXTS, *FACTS, "conversation", "extra")} | {
        "log": log["key"],
        "timestamp": time,
        "words": words_of(log["input"], history),
        "search_text": search_text(*searched, tools),
        "tools": tools,
        "failed_tools": failed_tools,
    }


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
