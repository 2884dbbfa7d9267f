"""What a log that comes again changes in the stored one, and how that is written and undone."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from evalcore.logs.log import words_of
from evalcore.logs.stored import Columns, search_text, time_text
from evalcore.messages import read_messages
from evalcore.store.batching import key_batches
from evalcore.store.tables import CaseRow, LogRow

TEXTS = ("output", "history", "context", "error")
"""These are only ever filled in, since the new value may just be redacted otherwise."""
FACTS = ("feedback", "timestamp", "user", "model")
"""The latest value of these stands."""
COMPARED = (
    *("key", "import_key", "identity", "lacks_tombstone", "id", "input"),
    *(*TEXTS, *FACTS, "conversation", "extra"),
)


def stored_logs(session: Session, column: Any, values: Collection[Any]) -> list[Columns]:
    """Return the `COMPARED` columns of the logs with these values in a column, of any suite."""
    found = []
    columns = select(LogRow.suite_key, *(getattr(LogRow, name) for name in COMPARED))
    for batch in key_batches(values):
        some = columns.where(column.in_(batch))
        found += [row._asdict() for row in session.connection().execute(some)]
    return [log | {"timestamp": log["timestamp"] and time_text(log["timestamp"])} for log in found]


def changes(
    old: Columns, new: Columns, mapped: Collection[str], *, has_id: bool, has_conversation: bool
) -> Columns:
    """Return the columns that a later copy of a log changes. An empty cell blanks nothing.

    With no id, the copy may be another person's equal words, so it only fills in.
    `mapped` names the file's columns that have a field, and so no longer belong in `extra`.
    """
    found = {name: new[name] for name in (*TEXTS, *FACTS) if new[name] and not old[name]}
    if has_id:
        found |= {name: new[name] for name in FACTS if new[name]}
    if has_conversation:
        found["conversation"] = new["conversation"]
    kept = {name: value for name, value in old["extra"].items() if name not in mapped}
    found["extra"] = new["extra"] | kept
    return {name: value for name, value in found.items() if value != old[name]}


def write_changes(session: Session, changed: Mapping[int, Columns]) -> dict[int, Columns]:
    """Change these columns of the logs with these keys, and return the values that they had."""
    before: dict[int, Columns] = {}
    for keys in key_batches(changed):
        logs = stored_logs(session, LogRow.key, keys)
        before |= {log["key"]: {name: log[name] for name in changed[log["key"]]} for log in logs}
        rows = [_row(log | changed[log["key"]]) for log in logs]
        session.connection().execute(update(LogRow).where(LogRow.key == bindparam("log")), rows)
    if any("conversation" in each for each in changed.values()):
        of_its_log = select(LogRow.conversation).where(LogRow.key == CaseRow.log_key)
        cases = update(CaseRow).where(of_its_log.where(~LogRow.erased).exists())
        session.connection().execute(cases.values(conversation=of_its_log.scalar_subquery()))
    return before


def _row(log: Columns) -> Columns:
    time = log["timestamp"] and datetime.fromisoformat(log["timestamp"]).replace(tzinfo=UTC)
    searched = log["id"], log["input"], log["output"], log["error"], log["history"]
    return {name: log[name] for name in (*TEXTS, *FACTS, "conversation", "extra")} | {
        "log": log["key"],
        "timestamp": time,
        "words": words_of(log["input"], read_messages(log["history"])),
        "search_text": search_text(*searched),
    }
