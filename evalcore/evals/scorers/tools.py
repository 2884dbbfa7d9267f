"""Checks on the tools that a system called."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from evalcore.core.messages import ToolCall
from evalcore.core.results import Cause
from evalcore.core.text import as_text, count, listing, shorten
from evalcore.evals.scorers.scorer import Mark, Names, Scorer, ScoringContext

MOST_FAULTS = 3
Path = tuple[str | int, ...]
"""The keys and list positions that lead to an argument."""


class Tools(Scorer):
    """Checks the calls that were made against `expected_tools`. A failed call was not made.

    `ignore` takes argument names, which match at any depth, and dotted paths, with or without
    their list positions.
    """

    name = "tools"
    stage = "tools"

    order: Literal["any", "strict"] = "any"
    extra: Literal["allow", "forbid"] = "allow"
    only: Names = ()
    ignore: Names = ()

    async def score(self, ctx: ScoringContext) -> Mark:
        expected = self._counted(tuple(map(ToolCall.parse, ctx.case.expected_tools)))
        tried = self._counted(ctx.response.tool_calls)
        made = [call for call in tried if not call.error]
        fits = [[n for n, call in enumerate(made) if self._fits(call, own)] for own in expected]
        matched = _maximum_matching(fits)
        spare = [call for number, call in enumerate(made) if number not in matched]
        faults: list[tuple[Cause, str]] = []
        for number, wanted in enumerate(expected):
            if number in matched.values():
                continue
            if nearest := self._nearest(spare, wanted):
                spare.remove(nearest)
                faults.append(("wrong_argument", self._wrong_arguments(nearest, wanted)))
            else:
                faults.append(_not_made(wanted, tried))
        if self.extra == "forbid":
            extras = (f"{_spelt(call)} was called, which was not expected." for call in spare)
            faults += [("extra_call", why) for why in extras]
        if not faults and self.order == "strict" and not _in_order(fits):
            why = f"The calls came as {_sequence(made)}; expected {_sequence(expected)}."
            faults.append(("wrong_order", why))
        if faults:
            return _failure(faults)
        if expected:
            return Mark(1, f"It called {listing(call.name for call in expected)}, as expected.")
        return Mark(1, "It made no call that was not allowed.")

    def _counted(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        return [call for call in calls if not self.only or call.name in self.only]

    def _fits(self, call: ToolCall, wanted: ToolCall) -> bool:
        return call.name == wanted.name and not self._differences(call, wanted)

    def _differences(self, call: ToolCall, wanted: ToolCall) -> list["Difference"]:
        found = differences(wanted.arguments or {}, call.arguments)
        return [each for each in found if not self._ignores(each.path)]

    def _ignores(self, path: Path) -> bool:
        """Whether an argument, or one that holds it, is named in `ignore`."""
        names = {step for step in path if isinstance(step, str)}
        for end in range(1, len(path) + 1):
            names.add(".".join(map(str, path[:end])))
            names.add(".".join(step for step in path[:end] if isinstance(step, str)))
        return any(_dotted(ignored) in names for ignored in self.ignore)

    def _nearest(self, calls: Sequence[ToolCall], wanted: ToolCall) -> ToolCall | None:
        same_tool = (call for call in calls if call.name == wanted.name)
        return min(same_tool, key=lambda call: len(self._differences(call, wanted)), default=None)

    def _wrong_arguments(self, call: ToolCall, wanted: ToolCall) -> str:
        if not isinstance(call.arguments, dict | None):
            return f"{call.name} was called with unreadable arguments: {_value(call.arguments)}."
        found = self._differences(call, wanted)
        rest = len(found) - MOST_FAULTS
        more = f", and {count(rest, 'more difference')}" if rest > 0 else ""
        return f"{call.name} was called {', and '.join(map(str, found[:MOST_FAULTS]))}{more}."


class ForbiddenTools(Scorer):
    """Checks that none of the tools was called, even by a call that failed."""

    name = "forbidden_tools"
    cause = "extra_call"
    stage = "tools"

    tools: Names = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Mark:
        called = {call.name for call in ctx.response.tool_calls}
        if found := [name for name in self.tools if name in called]:
            return Mark(0, f"It called {listing(found)}, which is forbidden.")
        return Mark(1, "It called no forbidden tool.")


@dataclass(frozen=True)
class Difference:
    """An argument that is not as expected. `actual` is None where it is missing."""

    path: Path
    expected: Any
    actual: Any

    def __str__(self) -> str:
        name = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.path)[1:]
        expected, actual = _value(self.expected), _value(self.actual)
        if self.actual is None:
            return f"without {name}; expected {expected}"
        if isinstance(self.expected, list) and isinstance(self.actual, list):
            return (
                f"with {count(len(self.actual), 'item')} in {name}; expected {len(self.expected)}"
            )
        if expected == actual:  # They differ only in type, as 2 and "2" do, or past the cut.
            expected, actual = (shorten(repr(value), 300) for value in (self.expected, self.actual))
        return f"with {name}={actual}; expected {expected}"


def differences(expected: Any, actual: Any, path: Path = ()) -> Iterator[Difference]:
    """Yield where `expected` is not a subset of `actual`. Lists match item by item."""
    if isinstance(expected, dict) and (isinstance(actual, dict) or not path):
        given = actual if isinstance(actual, dict) else {}
        for key, value in expected.items():
            yield from differences(value, given.get(key), (*path, key))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*path, position))
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield Difference(path, expected, actual)


def _maximum_matching(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """Give as many expected calls as possible a made call of their own, by augmenting paths.

    `fits` lists the made calls that fit each expected one. The result maps made to expected.
    """
    taken: dict[int, int] = {}

    def assign(expected: int, seen: set[int]) -> bool:
        for made in sorted(fits[expected], key=taken.__contains__):
            if made not in seen:
                seen.add(made)
                if made not in taken or assign(taken[made], seen):
                    taken[made] = expected
                    return True
        return False

    for expected in range(len(fits)):
        assign(expected, set())
    return taken


def _in_order(fits: Sequence[Sequence[int]]) -> bool:
    """Whether each expected call has a made one that comes after the one before."""
    last = -1
    for own in fits:
        if not (later := [number for number in own if number > last]):
            return False
        last = later[0]
    return True


def _failure(faults: Sequence[tuple[Cause, str]]) -> Mark:
    """Word the first faults. One call made in place of another is the wrong tool."""
    causes, reasons = zip(*faults, strict=True)
    rest = len(faults) - MOST_FAULTS
    more = [f"There {'is' if rest == 1 else 'are'} {rest} more."] if rest > 0 else []
    cause: Cause = "wrong_tool" if set(causes) == {"missing_call", "extra_call"} else causes[0]
    return Mark(0, " ".join([*reasons[:MOST_FAULTS], *more]), cause=cause)


def _not_made(wanted: ToolCall, tried: Sequence[ToolCall]) -> tuple[Cause, str]:
    name, same_tool = wanted.name, [call for call in tried if call.name == wanted.name]
    if errors := [call.error for call in same_tool if call.error]:
        return "failed_call", f"{name} was called, but it failed: “{shorten(errors[-1])}”."
    if same_tool:
        times = count(len(same_tool), "time")
        return "missing_call", f"{name} was called {times}; expected also {_spelt(wanted)}."
    others = listing(dict.fromkeys(call.name for call in tried), 5)
    return "missing_call", f"{name} was not called{f'; it called {others}' if others else ''}."


def _dotted(path: str) -> str:
    """Spell `flights[0].date` as `flights.0.date`, and `flights[*].date` as `flights.date`."""
    return ".".join(step for step in re.split(r"[.\[\]]", path) if step not in ("", "*"))


def _spelt(call: ToolCall) -> str:
    return f"{call.name}({shorten(call.argument_text)})" if call.arguments else call.name


def _sequence(calls: Sequence[ToolCall]) -> str:
    return " → ".join(call.name for call in calls)


def _value(value: Any) -> str:
    return shorten(as_text(value), 60) or ("null" if value is None else '""')
