"""A log as a database row: encoding it, and updating it when the log is imported again."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import orjson
from pydantic import JsonValue
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from evalcore.core.messages import (
    Message,
    Turn,
    calls_in,
    join_context,
    read_messages,
    split_context,
    write_messages,
)
from evalcore.core.text import as_text, strings_in
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.workspace.logs.log import Log, words_of
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor, unchanged
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.tables import CaseRow, LogRow

COLUMNS = (
    *("identity", "fingerprint", "id", "input", "output", "history", "context", "timestamp"),
    *("feedback", "error", "model", "user", "conversation", "extra", "words", "search_text"),
    *("tools", "failed_tools", "label", "stated_category", "expected_output"),
)
IDENTITY_COLUMNS = 3
"""The number of leading `COLUMNS` that identify a log."""
JSON_COLUMNS = ("input", "output", "history", "context", "extra", "expected_output")
Values = tuple[Any, ...]
"""A log's values in the order of `COLUMNS`, ready for the database driver."""
Columns = dict[str, Any]
USER_KEYS = frozenset(
    ("user", "user_id", "userid", "username", "user_name", "end_user", "enduser_id", "customer_id")
)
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


class LogEncoder:
    """Encodes the logs of one file as the values of `COLUMNS`.

    A log's identity is hashed after the built-in redaction, whichever redaction is stored. So even
    with the hash key nobody can test a guessed card number against it, and a file is recognised
    under any redaction settings.
    """

    def __init__(
        self, keyed: KeyedHash, redactor: Redactor | None, *, is_pull: bool = False
    ) -> None:
        self._keyed = keyed
        self._is_pull = is_pull
        self._redact = redactor or unchanged
        self._is_default = redactor is not None and not redactor.patterns
        self._has_own_patterns = redactor is not None and bool(redactor.patterns)
        self._occurrences: Counter[bytes] = Counter()
        self._own_pattern_occurrences: Counter[bytes] = Counter()

    def __call__(self, log: Log) -> Values:
        """Redact a log, and return its values in the order of `COLUMNS`."""
        turns = write_messages(log.history) if log.history else []
        joined = join_context(log.retrieved, log.steps)
        given = [log.id, log.input, log.output, turns, joined, log.error]
        canonical: list[Any] = [part and DEFAULT(part) for part in given]
        stored = canonical if self._is_default else self._redact(given)
        log_id, asked, answer, history, context, error = stored
        time = format_time(log.timestamp) if log.timestamp else None
        exchange, content = _digests(canonical, log.feedback, time)
        occurrence = 0
        if log.id is None or canonical[0] != log.id:
            # Two users can ask the same thing, so equal rows with no id are numbered.
            occurrence = self._occurrences[content] = self._occurrences[content] + 1
        # Logs arrive roughly in order, so a date prefix keeps a batch in few index pages.
        identity = (time or "")[:10] + self._keyed.of(b"%b %d" % (content, occurrence))
        if self._has_own_patterns:  # No unkeyed hash may cover what those patterns redact.
            exchange, content = _digests(stored, log.feedback, time)
            self._own_pattern_occurrences[content] += 1
            occurrence = self._own_pattern_occurrences[content]
        suffix = f"-{occurrence}" if occurrence > 1 else ""
        if self._is_pull and log.id:
            log_id = self.trace_id(log.id)
        elif log_id is None or log_id != log.id:
            log_id = "-".join(filter(None, (log_id, content.hex()[:10]))) + suffix
        user = log.user and self._keyed.of_user(log.user)
        if history:
            earlier = history if self._has_own_patterns else canonical[3]
            latest = asked if self._has_own_patterns else canonical[1]
            exchange = _digest([*(turn["content"] for turn in earlier[:2]), latest][:2]).hex()
        messages = read_messages(history) if history else []
        tools, failed_tools = tool_columns(messages, context)
        return (
            identity,
            content.hex()[:16] + suffix,
            log_id,
            _to_json(asked),
            _to_json(answer),
            _to_json(history) if history else "[]",
            _to_json(context),
            time,
            log.feedback,
            error,
            log.model and self._redact(log.model),
            user,
            self._conversation_hash(log, user, exchange),
            _to_json(self._redact(self._hash_users(log.extra, log.user))) if log.extra else "{}",
            words_of(asked, messages),
            search_text(log_id, asked, answer, error, history, tools),
            tools,
            failed_tools,
            log.label and self._redact(log.label),
            log.stated_category and self._redact(log.stated_category),
            None if log.expected_output is None else _to_json(self._redact(log.expected_output)),
        )

    def trace_id(self, trace: str) -> str:
        """Return the log id for a trace id. If redaction changes the id, append a hash of it."""
        redacted: str = self._redact(trace)
        return trace if redacted == trace else f"{redacted}-{self._keyed.of(trace.encode())[:10]}"

    def _conversation_hash(self, log: Log, user: str | None, opening: str) -> str:
        """Hash a conversation's id or, if it has none, its user and its opening exchange."""
        if (name := log.conversation) is None:
            return _digest([user, opening]).hex() if user else opening
        is_personal = DEFAULT(name) != name or self._redact(name) != name
        may_be_phone = name.lstrip("+").isdecimal() and len(name) > 6
        if is_personal or may_be_phone or (log.user and log.user in name):
            return self._keyed.of(b"conversation " + name.encode())
        return _digest(name).hex()

    def _hash_users(self, value: Any, user: str | None, key: str = "") -> Any:
        """Return metadata with every occurrence of a user's id replaced by its keyed hash."""
        if isinstance(value, str) and isinstance(inner := parse_json_cell(value), dict):
            hashed = self._hash_users(inner, user)
            return value if hashed == inner else as_text(hashed)
        if isinstance(value, dict):
            return {name: self._hash_users(item, user, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._hash_users(item, user, key) for item in value]
        is_user = column_key(key) in USER_KEYS or (value == user and not str(user).isdecimal())
        return self._keyed.of_user(str(value)) if is_user and type(value) in (str, int) else value


def search_text(
    log_id: str, asked: Any, answer: Any, error: str | None, history: list[Turn], tools: str | None
) -> str:
    """Join a log's searchable fields into one case-folded text."""
    searched = [log_id, as_text(asked), as_text(answer), error or ""]
    if history:
        searched += [as_text(turn["content"]) for turn in history]
    return ("\n".join(searched) + (tools or "")).casefold()


def format_time(moment: datetime) -> str:
    """Format a UTC time without its zone, as `Instant` stores it."""
    return moment.isoformat(" ", "microseconds")[:-6]


def decode_log(values: Values) -> Columns:
    """Convert an encoded log to a dict by column name, with its JSON columns parsed."""
    columns = dict(zip(COLUMNS, values, strict=True))
    for name in JSON_COLUMNS:
        columns[name] = columns[name] and json.loads(columns[name])
    return columns


def tool_columns(history: list[Message], context: JsonValue) -> tuple[str | None, str | None]:
    """Return a log's `tools` and `failed_tools`, from its stored history and context."""
    if not history and not isinstance(context, list):
        return None, None
    turns = _group_by_turn(history, split_context(context)[1])
    calls = [call for turn in turns for call in calls_in(turn)]
    failed = (call.name for call in calls if call.error)
    return join_names(call.name for call in calls), join_names(failed)


def join_names(names: Iterable[str]) -> str | None:
    """Join distinct names, each between line breaks, so that SQL can match a whole name."""
    distinct = sorted(set(names))
    return "\n".join(["", *distinct, ""]) if distinct else None


def split_names(joined: str | None) -> list[str]:
    """Split the text that `join_names` made back into names."""
    return [name for name in (joined or "").split("\n") if name]


def _to_json(value: Any) -> str | None:
    return None if value is None else _serialize(value, 0).decode()


def _digests(parts: list[Any], feedback: str | None, time: str | None) -> tuple[str, bytes]:
    """Return a hash of the message with its answer, and a hash of the whole log."""
    log_id, asked, answer, history, context, error = parts
    exchange = _digest([asked, answer]).hex()
    return exchange, _digest([log_id, exchange, history, context, error, feedback, time])


def _digest(value: Any) -> bytes:
    return hashlib.sha256(_serialize(value, orjson.OPT_SORT_KEYS)).digest()[:16]


def _serialize(value: Any, option: int) -> bytes:
    """Serialize a value as JSON with these orjson options."""
    try:
        return orjson.dumps(value, option=option)
    except TypeError:  # It holds an integer of more than 64 bits.
        return json.dumps(value, ensure_ascii=False, sort_keys=bool(option)).encode()


def _group_by_turn(history: list[Message], steps: list[Message]) -> list[list[Message]]:
    """Group messages by turn, so that no result is paired with an earlier turn's call."""
    turns: list[list[Message]] = [[]]
    for message in history:
        if message.role == "user":
            turns.append([])
        turns[-1].append(message)
    return [*turns, steps]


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
