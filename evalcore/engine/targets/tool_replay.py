"""Answering a model's tool calls from a case's logged results. No real tool is run."""

from collections.abc import Sequence
from dataclasses import replace

from evalcore.messages import ToolCall
from evalcore.scoring.tools import Difference, differences
from evalcore.text import is_prose


class ToolReplay:
    """The logged results of one trial. Like calls get them in their logged order."""

    def __init__(self, logged: Sequence[ToolCall]) -> None:
        self._logged = logged
        self._used: set[int] = set()

    def answer(self, call: ToolCall) -> ToolCall:
        """Return a call with its logged result. One that matches none gets no result or error.

        An error would count as a call that was not made, and so hide it from the checks.
        """
        ranked = [
            (distance, number in self._used, -number if number in self._used else number)
            for number, logged in enumerate(self._logged)
            if (distance := _distance(logged, call)) is not None
        ]
        if not ranked:
            return replace(call, raw=None)
        number = abs(min(ranked)[-1])
        self._used.add(number)
        logged = self._logged[number]
        return replace(call, result=logged.result, error=logged.error, raw=None)


def _distance(logged: ToolCall, call: ToolCall) -> int | None:
    """Count the arguments that differ, or return None if the call asks for something else.

    Free text, such as a search's query, may be reworded, and an optional argument left out. An
    id or a number may not differ, or the wrong order's lookup would get the right order.
    """
    if logged.name != call.name:
        return None
    found = list(differences(logged.arguments or {}, call.arguments))
    return len(found) if all(map(_is_harmless, found)) else None


def _is_harmless(difference: Difference) -> bool:
    values = difference.expected, difference.actual
    is_reworded = all(isinstance(value, str) for value in values) and any(map(is_prose, values))
    return difference.actual is None or is_reworded
