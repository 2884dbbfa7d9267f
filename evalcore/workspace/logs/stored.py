"""A log as it is stored: without its personal data, and with what identifies it."""

import hashlib
import json
from collections import Counter
from datetime import datetime
from typing import Any

import orjson

from evalcore.core.messages import Turn, join_context, read_messages, write_messages
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.workspace.logs.log import Log, words_of
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor, unchanged
from evalcore.workspace.store.tool_names import tool_columns

COLUMNS = (
    *("identity", "fingerprint", "id", "input", "output", "history", "context", "timestamp"),
    *("feedback", "error", "model", "user", "conversation", "extra", "words", "search_text"),
    *("tools", "failed_tools", "label", "stated_category", "expected_output"),
)
IDENTIFIERS = 3
"""How many of the first columns only identify the log."""
JSON_COLUMNS = ("input", "output", "history", "context", "extra", "expected_output")
Values = tuple[Any, ...]
"""A log in the order of `COLUMNS`, as the database's driver takes it."""
Columns = dict[str, Any]
USER_KEYS = frozenset(
    (
        *("user", "user_id", "userid", "username", "user_name"),
        *("end_user", "enduser_id", "customer_id"),
    )
)


class LogEncoder:
    """Turns one file's logs into the values of `COLUMNS`.

    An identity is made from the log as the built-in redaction leaves it, whatever is stored. So
    not even the key's holder can test a guessed card number on it, and a file is known again
    under any redaction.
    """

    def __init__(
        self, keyed: KeyedHash, redactor: Redactor | None, *, is_pull: bool = False
    ) -> None:
        self._keyed = keyed
        self._is_pull = is_pull
        self._redact = redactor or unchanged
        self._is_default = redactor is not None and not redactor.patterns
        self._is_stricter = redactor is not None and bool(redactor.patterns)
        self._occurrences: Counter[bytes] = Counter()
        self._stricter_occurrences: Counter[bytes] = Counter()

    def __call__(self, log: Log) -> Values:
        turns = write_messages(log.history) if log.history else []
        joined = join_context(log.retrieved, log.steps)
        given = [log.id, log.input, log.output, turns, joined, log.error]
        neutral: list[Any] = [part and DEFAULT(part) for part in given]
        kept = neutral if self._is_default else self._redact(given)
        log_id, asked, told, history, context, error = kept
        time = time_text(log.timestamp) if log.timestamp else None
        exchange, content = _digests(neutral, log.feedback, time)
        occurrence = 0
        if log.id is None or neutral[0] != log.id:
            # Two people can ask the same thing, so rows with no id are told apart by their turn.
            occurrence = self._occurrences[content] = self._occurrences[content] + 1
        # Logs come roughly in order, so with the day in front a batch touches little of the index.
        identity = (time or "")[:10] + self._keyed.of(b"%b %d" % (content, occurrence))
        if self._is_stricter:  # What a team's own patterns hide must be in no unkeyed hash.
            exchange, content = _digests(kept, log.feedback, time)
            self._stricter_occurrences[content] += 1
            occurrence = self._stricter_occurrences[content]
        turn = f"-{occurrence}" if occurrence > 1 else ""
        if self._is_pull and log.id:
            log_id = self.trace_id(log.id)
        elif log_id is None or log_id != log.id:
            log_id = "-".join(filter(None, (log_id, content.hex()[:10]))) + turn
        user = log.user and self._keyed.of_user(log.user)
        if history:
            earlier = history if self._is_stricter else neutral[3]
            latest = asked if self._is_stricter else neutral[1]
            exchange = _digest([*(turn["content"] for turn in earlier[:2]), latest][:2]).hex()
        messages = read_messages(history) if history else []
        tools, failed_tools = tool_columns(messages, context)
        return (
            identity,
            content.hex()[:16] + turn,
            log_id,
            _json(asked),
            _json(told),
            _json(history) if history else "[]",
            _json(context),
            time,
            log.feedback,
            error,
            log.model and self._redact(log.model),
            user,
            self._thread(log, user, exchange),
            _json(self._redact(self._without_users(log.extra, log.user))) if log.extra else "{}",
            words_of(asked, messages),
            search_text(log_id, asked, told, error, history, tools),
            tools,
            failed_tools,
            log.label and self._redact(log.label),
            log.stated_category and self._redact(log.stated_category),
            None if log.expected_output is None else _json(self._redact(log.expected_output)),
        )

    def trace_id(self, trace: str) -> str:
        """Return a pulled log's id. One that redaction changes gets a hash of the original."""
        redacted: str = self._redact(trace)
        return trace if redacted == trace else f"{redacted}-{self._keyed.of(trace.encode())[:10]}"

    def _thread(self, log: Log, user: str | None, opening: str) -> str:
        """Identify the conversation: by its id, or else by its user and its opening exchange."""
        if (name := log.conversation) is None:
            return _digest([user, opening]).hex() if user else opening
        is_personal = DEFAULT(name) != name or self._redact(name) != name
        if (
            is_personal
            or (name.lstrip("+").isdecimal() and len(name) > 6)
            or (log.user and log.user in name)
        ):
            return self._keyed.of(b"conversation " + name.encode())
        return _digest(name).hex()

    def _without_users(self, value: Any, user: str | None, key: str = "") -> Any:
        """Hash the user's id wherever an export repeats it in its metadata."""
        if isinstance(value, str) and isinstance(inner := parse_json_cell(value), dict):
            hashed = self._without_users(inner, user)
            return value if hashed == inner else as_text(hashed)
        if isinstance(value, dict):
            return {name: self._without_users(item, user, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._without_users(item, user, key) for item in value]
        is_user = column_key(key) in USER_KEYS or (value == user and not str(user).isdecimal())
        return self._keyed.of_user(str(value)) if is_user and type(value) in (str, int) else value


def search_text(
    log_id: str, asked: Any, told: Any, error: str | None, history: list[Turn], tools: str | None
) -> str:
    searched = [log_id, as_text(asked), as_text(told), error or ""]
    if history:
        searched += [as_text(turn["content"]) for turn in history]
    return ("\n".join(searched) + (tools or "")).casefold()


def time_text(moment: datetime) -> str:
    """Write a time in UTC as `Instant` stores it, without the zone."""
    return moment.isoformat(" ", "microseconds")[:-6]


def decoded(values: Values) -> Columns:
    """Return an encoded log by its columns' names, with its JSON parsed."""
    columns = dict(zip(COLUMNS, values, strict=True))
    for name in JSON_COLUMNS:
        columns[name] = columns[name] and json.loads(columns[name])
    return columns


def _json(value: Any) -> str | None:
    return None if value is None else _encoded(value, 0).decode()


def _digests(parts: list[Any], feedback: str | None, time: str | None) -> tuple[str, bytes]:
    """Hash the message with its answer, and then the whole log."""
    log_id, asked, told, history, context, error = parts
    exchange = _digest([asked, told]).hex()
    return exchange, _digest([log_id, exchange, history, context, error, feedback, time])


def _digest(value: Any) -> bytes:
    return hashlib.sha256(_encoded(value, orjson.OPT_SORT_KEYS)).digest()[:16]


def _encoded(value: Any, option: int) -> bytes:
    try:
        return orjson.dumps(value, option=option)
    except TypeError:  # It holds an integer of more than 64 bits.
        return json.dumps(value, ensure_ascii=False, sort_keys=bool(option)).encode()
