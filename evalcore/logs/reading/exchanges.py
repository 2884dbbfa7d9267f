"""What logs of whole conversations need, whichever file they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from evalcore.cases import Turn
from evalcore.files.tables.rows import Rejected
from evalcore.logs.log import Log
from evalcore.text import as_text, digest

PATIENCE = 1000
"""For how many logs an unanswered tool call waits for the call that follows it up."""


def with_steps(context: Any, steps: list[Turn]) -> Any:
    if not steps:
        return context
    return [*filter(None, context if isinstance(context, list) else [context]), *steps]


def without_system(log: Log) -> Log:
    """The system prompt is the product's, so it is set aside from the earlier turns."""
    system = [as_text(turn["content"]) for turn in log.history if turn["role"] == "system"]
    if not system:
        return log
    history = [turn for turn in log.history if turn["role"] != "system"]
    return replace(log, history=history, extra=log.extra | {"system": "\n\n".join(system)})


def joined_calls(logs: Iterable[Log | Rejected]) -> Iterator[Log | Rejected]:
    """A call that ends by asking for a tool gives way to the one that carries the tool's result."""
    waiting: dict[str, tuple[int, Log]] = {}
    for number, log in enumerate(logs):
        if isinstance(log, Rejected) or not (steps := _steps(log)):
            yield log
        else:
            key = digest(log.user, log.conversation, log.history, log.input)
            _, earlier = waiting.pop(key, (0, None))
            if earlier and len(_steps(earlier)) >= len(steps):
                yield earlier
            if log.output is None and log.error is None and "tool_calls" in steps[-1]:
                waiting[key] = number, log
            else:
                yield log
        while waiting and waiting[oldest := next(iter(waiting))][0] < number - PATIENCE:
            yield waiting.pop(oldest)[1]
    yield from (log for _, log in waiting.values())


def _steps(log: Log) -> list[Any]:
    parts = log.context if isinstance(log.context, list) else []
    return [part for part in parts if isinstance(part, dict) and "role" in part]
