"""Answering a model's tool calls from a case's logged results. No real tool is run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evalcore.messages import ToolCall
from evalcore.scoring.factual.words import content_words, is_prose
from evalcore.scoring.tools import Difference, differences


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

    Free text, such as a search's query, may be reworded, and some arguments left out. An id, a
    name or a number may not differ, or the wrong order's lookup would get the right order. An
    error is replayed only to the same call, since any change may have mended it.
    """
    if logged.name != call.name:
        return None
    found = list(differences(logged.arguments or {}, call.arguments))
    if not found:
        return 0
    left_out = {each.path for each in found if each.actual is None}
    has_none_left = left_out == {each.path for each in differences(logged.arguments, {})}
    if logged.error or has_none_left or not all(map(_is_harmless, found)):
        return None
    return len(found)


def _is_harmless(difference: Difference) -> bool:
    logged, given = difference.expected, difference.actual
    if not (isinstance(logged, str) and isinstance(given, str)):
        return given is None
    same_numbers = set(re.findall(r"\d+", logged)) == set(re.findall(r"\d+", given))
    share_a_word = not set(content_words(logged)).isdisjoint(content_words(given))
    return is_prose(logged, fewest_words=2) and same_numbers and share_a_word
