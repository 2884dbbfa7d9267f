"""Which column holds which part of a log."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from evalcore.core.errors import InputError
from evalcore.core.text import as_text, listing
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.times import read_time
from evalcore.workspace.logs.formats.base import decoded
from evalcore.workspace.logs.formats.chats import is_chat
from evalcore.workspace.logs.readers.survey import Column, Survey

USUAL_NAMES = {
    "input": "input user_input user_message user_msg customer_message user_query user_question "
    "user_text question query input_text prompt messages conversations conversation turns "
    "message utterance request text instruction content body user human",
    "output": "output response answer completion reply assistant_message assistant_response "
    "assistant_reply bot_response bot_reply bot_answer bot_message model_output model_response "
    "llm_response ai_response agent_reply actual_output output_text assistant bot",
    "history": "history chat_history conversation_history previous_messages earlier_turns messages",
    "timestamp": "timestamp created_at time datetime date created ts start_time sent_at logged_at "
    "when",
    "feedback": "feedback user_feedback thumbs thumb vote rating user_rating feedback_score stars "
    "csat helpful liked",
    "id": "id log_id request_id message_id trace_id event_id uuid ticket_id",
    "conversation": "conversation_id session_id thread_id chat_id conversation session",
    "user": "user_id customer_id end_user user",
    "error": "error error_message exception",
    "model": "model model_name",
    "context": "context contexts retrieved_context retrieved_contexts retrieval_context documents",
}
"""In order of preference. A bare `score` is left out: it is as often a judge's as a user's."""
NEVER_GUESSED = ("label", "category", "expected_output")
"""These say what is right, and a column named `label` may as well hold a model's own guess."""
FIELDS = (*USUAL_NAMES, *NEVER_GUESSED)
LABEL_NAMES = ["label", "intent", "class", "category"]
SAME_SHAPE = 0.75
"""The share of their columns that two files of one shape have in common. JSON omits some."""
_EVERY_NAME = frozenset(" ".join(USUAL_NAMES.values()).split())
ALIASES = {
    "time": "timestamp",
    "expected_label": "label",
    "reference": "expected_output",
    "messages": "input",
    "user_id": "user",
    "conversation_id": "conversation",
}


def guess_mapping(found: Survey, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """Complete a mapping from the columns' names and values. An empty name leaves one out."""
    mapping = chosen_columns(found, given or {})
    for name, usual in USUAL_NAMES.items():
        free = _free(found, mapping)
        if name not in mapping and (column := _by_name(name, usual.split(), free)):
            mapping[name] = column
        elif name == "input" and name not in mapping and name in free:
            mapping[name] = name  # People may type only numbers.
    if "input" not in mapping:
        free = _free(found, mapping)
        prose = [key for key, column in free.items() if _is_prose(column) or holds_chats(column)]
        mapping["input"] = prose[0] if len(prose) == 1 else ""
    return {name: mapping[name] for name in FIELDS if mapping.get(name)}


def possible_labels(found: Survey, mapping: Mapping[str, str]) -> str | None:
    """Return an unmapped column whose name says that it holds labels, if none is mapped."""
    if mapping.get("label") or mapping.get("category"):
        return None
    return _by_name("label", LABEL_NAMES, _free(found, mapping))


def chosen_columns(found: Survey, given: Mapping[str, str]) -> dict[str, str]:
    """Spell a person's choices as the fields and the file do."""
    return {_field(name): _column(column, found) for name, column in given.items()}


def corrected(
    found: Survey, mapping: Mapping[str, str], given: Mapping[str, str]
) -> dict[str, str]:
    """Lay a person's choices over a mapping. A column that they use is no other field's."""
    chosen = chosen_columns(found, given)
    return {
        name: key for name, key in mapping.items() if not key or key not in chosen.values()
    } | chosen


def shape_of(columns: Iterable[str]) -> list[str]:
    return sorted({column_key(name.partition(".")[0]) for name in columns})


def recalled(found: Survey, shape: list[str], mapping: Mapping[str, str]) -> dict[str, str] | None:
    """Fit an earlier file's mapping to this one, if they have nearly the same columns."""
    ours, theirs = set(shape_of(found.columns)), set(shape)
    if len(ours & theirs) < SAME_SHAPE * len(ours | theirs):
        return None
    fitted = {}
    for name, column in mapping.items():
        with suppress(InputError):
            fitted[name] = _column(column, found)
    return fitted if "input" in fitted else None


def holds_chats(column: Column) -> bool:
    return _mostly([is_chat(decoded(value)) for value in column.examples])


def _free(found: Survey, mapping: Mapping[str, str]) -> dict[str, Column]:
    """Return the columns left to guess from. What a message holds is no field of the log."""
    texts = [key for key, column in found.columns.items() if column.holds_text]
    closed = tuple(f"{key}." for key in (*texts, mapping.get("input")) if key)
    return {
        key: column
        for key, column in found.columns.items()
        if key not in mapping.values() and not key.startswith(closed)
    }


def _by_name(name: str, usual: list[str], columns: dict[str, Column]) -> str | None:
    ranked = sorted(
        (usual.index(spelling), key.count("."), key)
        for key, column in columns.items()
        for spelling in {column_key(key), column_key(key.rpartition(".")[2])}
        if spelling in usual and _suits(name, spelling, column)
        if not _is_a_count(name, key, columns)
        if spelling == column_key(key) or column_key(key) not in _EVERY_NAME
    )
    keys = [key for *_, key in ranked]
    if name in keys:
        return name
    # `request.prompt` is a better input than the `request` object that holds it.
    return next((key for key in keys if not any(k.startswith(f"{key}.") for k in keys)), None)


def _suits(name: str, spelling: str, column: Column) -> bool:
    """Whether a column's values suit a field.

    Some names are used for several things, and the values tell which.
    """
    if name == "input" and spelling in ("user", "conversation", "messages", "turns"):
        return _is_prose(column) or holds_chats(column)
    if name == "history":
        return all(isinstance(decoded(value), list) for value in column.examples[:3])
    if name == "timestamp":
        return _mostly([_is_time(value) for value in column.examples]) or spelling == "timestamp"
    return True


def _is_a_count(name: str, path: str, columns: dict[str, Column]) -> bool:
    """Whether a column with a message's name only measures the message, as token counts do.

    An answer may well be a number, unless a number beside it is named like the question.
    """
    if name not in ("input", "output") or not _holds_numbers(columns[path]):
        return False
    if name == "input" or re.search("token|usage", path, re.IGNORECASE):
        return True
    return any(
        column_key(key.rpartition(".")[2]) in USUAL_NAMES["input"].split()
        for key, column in columns.items()
        if key.rpartition(".")[0] == path.rpartition(".")[0] and _holds_numbers(column)
    )


def _holds_numbers(column: Column) -> bool:
    numbers = (re.fullmatch(r"[\d.,]+", as_text(value).strip()) for value in column.examples)
    return bool(column.examples) and all(numbers)


def _is_time(value: Any) -> bool:
    try:
        read_time(value)
    except InputError:
        return False
    return True


def _is_prose(column: Column) -> bool:
    return _mostly([isinstance(value, str) and len(value.split()) > 2 for value in column.examples])


def _mostly(answers: list[bool]) -> bool:
    return sum(answers) > len(answers) / 2


def _field(name: str) -> str:
    key = ALIASES.get(column_key(name), column_key(name))
    if key not in FIELDS:
        raise InputError(f"{name!r} is not a field of a log. The fields are {', '.join(FIELDS)}.")
    return key


def _column(name: str, found: Survey) -> str:
    """Find a column as the file spells it."""
    if not name or name in found.columns or found.column(name).examples:
        return name
    alike = [column for column in found.columns if column_key(column) == column_key(name)]
    if len(alike) != 1:
        raise InputError(f"There is no column {name!r}. The file has {listing(found.columns, 30)}.")
    return alike[0]
