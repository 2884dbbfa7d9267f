"""Encoding a log as a database row: redacted, with the hashes that identify it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import orjson
from pydantic import JsonValue

from evalcore.core.messages import (
    Message,
    Turn,
    calls_in,
    join_context,
    read_messages,
    split_context,
    write_messages,
)
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.workspace.logs.log import Log, words_of
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor, unchanged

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
