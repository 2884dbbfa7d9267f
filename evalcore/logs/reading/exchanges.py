"""What logs of whole conversations need, whichever file they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalcore.files.tables.rows import Rejected
from evalcore.logs.log import Log
from evalcore.messages import write_messages
from evalcore.text import digest

LOOKAHEAD = 1000
"""For how many logs an unanswered tool call waits for the call that follows it up."""


def without_system(log: Log) -> Log:
    """Move the system prompt from the earlier turns to `extra`, since it is the product's."""
    system = [turn.text for turn in log.history if turn.role == "system"]
    if not system:
        return log
    history = [turn for turn in log.history if turn.role != "system"]
    return replace(log, history=history, extra=log.extra | {"system": "\n\n".join(system)})


def joined_calls(logs: Iterable[Log | Rejected]) -> Iterator[Log | Rejected]:
    """Drop each model call that ends by asking for a tool, if a later one carries the result."""
    waiting: dict[str, tuple[int, Log]] = {}
    for number, log in enumerate(logs):
        if isinstance(log, Rejected) or not log.steps:
            yield log
        else:
            key = digest(log.user, log.conversation, write_messages(log.history), log.input)
            _, earlier = waiting.pop(key, (0, None))
            if earlier and len(earlier.steps) >= len(log.steps):
                yield earlier
            if log.output is None and log.error is None and log.steps[-1].tool_calls:
                waiting[key] = number, log
            else:
                yield log
        while waiting and waiting[oldest := next(iter(waiting))][0] < number - LOOKAHEAD:
            yield waiting.pop(oldest)[1]
    yield from (log for _, log in waiting.values())
