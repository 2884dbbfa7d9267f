"""The names of a log's tools as one text, in which a query can find a whole name."""

from collections.abc import Iterable

from pydantic import JsonValue

from evalcore.core.messages import Message, calls_in, split_context


def tool_columns(history: list[Message], context: JsonValue) -> tuple[str | None, str | None]:
    """Return a log's `tools` and `failed_tools`, from its stored history and context."""
    if not history and not isinstance(context, list):
        return None, None
    calls = [call for turn in _turns(history, split_context(context)[1]) for call in calls_in(turn)]
    failed = (call.name for call in calls if call.error)
    return joined_names(call.name for call in calls), joined_names(failed)


def joined_names(names: Iterable[str]) -> str | None:
    """Put each distinct name between line breaks."""
    distinct = sorted(set(names))
    return "\n".join(["", *distinct, ""]) if distinct else None


def split_names(joined: str | None) -> list[str]:
    return [name for name in (joined or "").split("\n") if name]


def _turns(history: list[Message], steps: list[Message]) -> list[list[Message]]:
    """Group messages by turn, so that no result is paired with an earlier turn's call."""
    turns: list[list[Message]] = [[]]
    for message in history:
        if message.role == "user":
            turns.append([])
        turns[-1].append(message)
    return [*turns, steps]
