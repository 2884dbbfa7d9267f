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
from evalcore.workspace.logs.stored import Columns, format_time, search_text, tool_columns
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.tables import CaseRow, LogRow

FILLED_COLUMNS = ("output", "history", "context", "error", "expected_output")
"""A later import only fills these in if empty, since its value may differ just by redaction."""
TRACE_COLUMNS = ("input", "output", "history", "context", "error")
"""A later pull replaces these as more of a trace's spans arrive."""
OVERWRITTEN_COLUMNS = ("feedback", "timestamp", "user", "model", "label", "stated_category")
"""A later import overwrites these."""
EXTRA = "extra."
"""The prefix that lets an unmapped column be updated and undone like a log's own column."""
COMPARED_COLUMNS = (
    *("key", "import_key", "identity", "lacks_tombstone", "id", "input"),
    *(*FILLED_COLUMNS, *OVERWRITTEN_COLUMNS, "conversation", "extra"),
)
_PLACEHOLDER = re.compile(r"\[\w+\]")
"""The placeholder of a redacted value or an attachment, such as `[EMAIL]` or `[image]`."""


def stored_logs(session: Session, keys: Collection[int]) -> list[Columns]:
    """Return the `COMPARED_COLUMNS` columns of the logs with these keys."""
    found = []
    columns = select(*(getattr(LogRow, name) for name in COMPARED_COLUMNS))
    for batch in key_batches(keys):
        rows = session.connection().execute(columns.where(LogRow.key.in_(batch))).all()
        found += [dict(zip(COMPARED_COLUMNS, row, strict=True)) for row in rows]
    for log in found:
        log["timestamp"] = log["timestamp"] and format_time(log["timestamp"])
    return found


def given_values(log: Columns, mapped: Collection[str] = (), *, has_conversation: bool) -> Columns:
    """Return the non-empty values that an imported log supplies, by column name.

    `mapped` names the file's columns that are mapped to a field, and so must leave `extra`.
    """
    values = {name: log[name] for name in (*FILLED_COLUMNS, *OVERWRITTEN_COLUMNS) if log[name]}
    if has_conversation:
        values["conversation"] = log["conversation"]
    values |= {EXTRA + name: None for name in mapped}
    return values | {EXTRA + name: each for name, each in log["extra"].items() if each is not None}


def updated_values(old: Columns, values: Columns, *, has_id: bool) -> Columns:
    """Return the imported `values` that should update the stored log `old`.

    A row with no id may be another user's identical message, so it only fills in empty columns.
    """
    stored = old | {EXTRA + name: each for name, each in old["extra"].items()}
    return {
        name: value
        for name, value in values.items()
        if value != stored.get(name)
        and _should_replace(name, stored.get(name), value, has_id=has_id)
    }


def reread_values(old: Columns, new: Columns) -> Columns:
    """Return the `TRACE_COLUMNS` columns of `new` that differ from `old` by more than redaction."""
    differing = (name for name in TRACE_COLUMNS if old[name] != new[name])
    found = {name: new[name] for name in differing if DEFAULT(old[name]) != DEFAULT(new[name])}
    if found and old["conversation"] != new["conversation"]:
        found["conversation"] = new["conversation"]  # With no id, it is a hash of the exchange.
    return found


def _should_replace(name: str, was: Any, value: Any, *, has_id: bool) -> bool:
    """Whether an imported value should replace the stored value `was` of a column."""
    if not name.startswith(EXTRA):
        return not was or name == "conversation" or (has_id and name in OVERWRITTEN_COLUMNS)
    if was is None or value is None:
        return True
    column = name.removeprefix(EXTRA)  # Redaction reads a column's name too.
    return has_id and DEFAULT({column: was}) != DEFAULT({column: value})


def _value_of(log: Columns, name: str) -> Any:
    return log["extra"].get(name.removeprefix(EXTRA)) if name.startswith(EXTRA) else log[name]


def with_changes(log: Columns, changed: Columns) -> Columns:
    """Return a copy of a log with the changes applied. None removes an unmapped column."""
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
    """Update logs with the given columns, by log key, and return the previous values."""
    before: dict[int, Columns] = {}
    for keys in key_batches(changed):
        logs = stored_logs(session, keys)
        for log in logs:
            before[log["key"]] = {name: _value_of(log, name) for name in changed[log["key"]]}
        rows = [_update_parameters(with_changes(log, changed[log["key"]])) for log in logs]
        session.connection().execute(update(LogRow).where(LogRow.key == bindparam("log")), rows)
    if any("conversation" in each for each in changed.values()):
        log_conversation = select(LogRow.conversation).where(LogRow.key == CaseRow.log_key)
        cases = update(CaseRow).where(log_conversation.where(~LogRow.erased).exists())
        session.connection().execute(cases.values(conversation=log_conversation.scalar_subquery()))
    return before


def _update_parameters(log: Columns) -> Columns:
    """Return the parameters for updating a log's row, with its derived columns recomputed."""
    time = log["timestamp"] and datetime.fromisoformat(log["timestamp"]).replace(tzinfo=UTC)
    searched = log["id"], log["input"], log["output"], log["error"], log["history"]
    history = read_messages(log["history"])
    tools, failed_tools = tool_columns(history, log["context"])
    names = ("input", *FILLED_COLUMNS, *OVERWRITTEN_COLUMNS, "conversation", "extra")
    return {name: log[name] for name in names} | {
        "log": log["key"],
        "timestamp": time,
        "words": words_of(log["input"], history),
        "search_text": search_text(*searched, tools),
        "tools": tools,
        "failed_tools": failed_tools,
    }


def has_same_answer(old: Columns, new: Columns) -> bool:
    """Whether two logs' answers are equal after the built-in redaction, or either is missing."""
    answers = old["output"], new["output"]
    return None in answers or DEFAULT(answers[0]) == DEFAULT(answers[1])


def has_same_user(old: Columns, new: Columns, user_as_typed: str | None) -> bool:
    """Whether two logs have the same user, or either has none.

    The stored hash may be `user_as_typed`, or come from a column that is now unmapped.
    """
    if None in (old["user"], new["user"]) or old["user"] in (new["user"], user_as_typed):
        return True
    return old["user"] in strings_in(new["extra"])


def has_same_history(old: Columns, new: Columns) -> bool:
    """Whether two logs have the same earlier messages, as far back as both go.

    Tool steps, attachments and redaction are ignored, since they depend on how a file was read.
    """
    if old["history"] == new["history"]:
        return True
    pairs = zip(_latest_texts(old["history"]), _latest_texts(new["history"]), strict=False)
    return all(_matches(one, other) or _matches(other, one) for one, other in pairs)


def _latest_texts(history: list[Turn]) -> list[str]:
    """Return the redacted texts of the user's and the assistant's messages, latest first."""
    turns = reversed(read_messages(history))
    texts = (" ".join(turn.text.split()) for turn in turns if turn.role in ("user", "assistant"))
    return [text for text in map(DEFAULT, texts) if _PLACEHOLDER.sub("", text).strip()]


def _matches(pattern: str, text: str) -> bool:
    """Whether a text equals a pattern in which each placeholder matches anything."""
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
