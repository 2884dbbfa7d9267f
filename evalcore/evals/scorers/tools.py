"""Checks on the tools that a system called."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, JsonValue

from evalcore.core.messages import ToolCall, calls_in, split_turns
from evalcore.core.results import Cause
from evalcore.core.text import as_text, count, listing, shorten
from evalcore.evals.scorers.scorer import Grade, Names, Scorer, ScoringContext, ScoringError

MAX_FAULTS_SHOWN = 3
_READ_VERB = re.compile(
    r"(?:^|_)(?:get|list|search|find|look_?up|read|fetch|query|retrieve|check|view|show|describe"
    r"|calculate|think|status|details)(?:_|$)"
)
_WRITE_VERB = re.compile(
    r"(?:^|_)(?:add|cancel|create|delete|remove|send|set|update|write|in)(?:_|$)"
)
ArgumentPath = tuple[str | int, ...]
"""The keys and list positions that lead to an argument."""


def is_named_as_lookup(tool: str) -> bool:
    """Whether a tool's name says that it only reads."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", tool).lower()
    return bool(_READ_VERB.search(words)) and not _WRITE_VERB.search(words)


class Tools(Scorer):
    """Checks the target's tool calls against `expected_tools`. A failed call doesn't count.

    `ignore` takes argument names, which match at any depth, and dotted paths, with or without their
    list positions. In a scenario, no call that counts may come before the turn `from_turn`. With
    `lookups`, a tool that is not listed there counts too, unless its name says that it only reads.
    """

    name = "tools"
    stage = "tools"

    order: Literal["any", "strict"] = "any"
    extra: Literal["allow", "forbid"] = "allow"
    only: Names = ()
    lookups: Names | None = Field(None, exclude_if=lambda names: names is None)
    ignore: Names = ()
    from_turn: int = Field(1, ge=1, exclude_if=lambda turn: turn == 1)

    async def score(self, ctx: ScoringContext) -> Grade:
        expected = self._counted(tuple(map(ToolCall.parse, ctx.case.expected_tools)))
        tried = self._counted(ctx.response.tool_calls)
        made = [call for call in tried if not call.error]
        fits = [[n for n, call in enumerate(made) if self.fits(call, each)] for each in expected]
        matched = _maximum_matching(fits)
        unmatched = [call for number, call in enumerate(made) if number not in matched]
        faults: list[tuple[Cause, str]] = [
            ("extra_call", f"{call.name} was called in turn {number}, which is too early.")
            for number, turn in enumerate(
                split_turns(ctx.response.transcript)[: self.from_turn - 1], 1
            )
            for call in self._counted(calls_in(turn))
            if not call.error
        ]
        for number, wanted in enumerate(expected):
            if number in matched.values():
                continue
            if nearest := self._nearest(unmatched, wanted):
                unmatched.remove(nearest)
                faults.append(("wrong_argument", self._wrong_arguments(nearest, wanted)))
            else:
                faults.append(_explain_missing_call(wanted, tried))
        if self.extra == "forbid":
            extras = (
                f"{_format_call(call)} was called, which was not expected." for call in unmatched
            )
            faults += [("extra_call", why) for why in extras]
        if not faults and self.order == "strict" and not _in_order(fits):
            why = f"The calls came as {_join_names(made)}; expected {_join_names(expected)}."
            faults.append(("wrong_order", why))
        if faults:
            return _failure(faults)
        if expected:
            return Grade(1, f"It called {listing(call.name for call in expected)}, as expected.")
        return Grade(1, "It made no call that was not allowed.")

    def _counted(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        return list(filter(self.counts, calls))

    def counts(self, call: ToolCall) -> bool:
        if self.lookups is None or call.name in self.only:
            return not self.only or call.name in self.only
        return call.name not in self.lookups and not is_named_as_lookup(call.name)

    def fits(self, call: ToolCall, wanted: ToolCall) -> bool:
        """Whether a call has the expected call's tool and arguments."""
        return call.name == wanted.name and not self._differences(call, wanted)

    def _differences(self, call: ToolCall, wanted: ToolCall) -> list["Difference"]:
        """List the expected arguments that a call gets wrong, except the ignored ones."""
        found = differences(wanted.arguments or {}, call.arguments)
        return [each for each in found if not self._ignores(each.path)]

    def _ignores(self, path: ArgumentPath) -> bool:
        """Whether an argument, or an object that contains it, is named in `ignore`."""
        names = {step for step in path if isinstance(step, str)}
        for end in range(1, len(path) + 1):
            names.add(".".join(map(str, path[:end])))
            names.add(".".join(step for step in path[:end] if isinstance(step, str)))
        return any(_normalize_path(ignored) in names for ignored in self.ignore)

    def _nearest(self, calls: Sequence[ToolCall], wanted: ToolCall) -> ToolCall | None:
        """Return the call to the expected tool that has the fewest wrong arguments, if any."""
        same_tool = (call for call in calls if call.name == wanted.name)
        return min(same_tool, key=lambda call: len(self._differences(call, wanted)), default=None)

    def _wrong_arguments(self, call: ToolCall, wanted: ToolCall) -> str:
        """Describe how a call's arguments differ from the expected ones."""
        if not isinstance(call.arguments, dict | None):
            arguments = _format_value(call.arguments)
            return f"{call.name} was called with unreadable arguments: {arguments}."
        found = self._differences(call, wanted)
        rest = len(found) - MAX_FAULTS_SHOWN
        more = f", and {count(rest, 'more difference')}" if rest > 0 else ""
        return f"{call.name} was called {', and '.join(map(str, found[:MAX_FAULTS_SHOWN]))}{more}."


class ForbiddenTools(Scorer):
    """Checks that none of the tools was called, even by a call that failed."""

    name = "forbidden_tools"
    cause = "extra_call"
    stage = "tools"

    tools: Names = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Grade:
        called = {call.name for call in ctx.response.tool_calls}
        if found := [name for name in self.tools if name in called]:
            return Grade(0, f"It called {listing(found)}, which is forbidden.")
        return Grade(1, "It called no forbidden tool.")


class FinalState(Scorer):
    """Checks that the state of a factory's tools ends up with these values, and maybe others."""

    name = "state"
    cause = "wrong_state"
    stage = "tools"

    expected: dict[str, JsonValue] = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Grade:
        if ctx.response.state is None:
            raise ScoringError(
                "There is no state to check. It needs a tool_factory with a `state`."
            )
        if found := list(differences(self.expected, ctx.response.state)):
            return Grade(0, f"The state ends {', and '.join(map(str, found[:MAX_FAULTS_SHOWN]))}.")
        return Grade(1, "The final state is as expected.")


@dataclass(frozen=True)
class Difference:
    """An argument that is not as expected. `actual` is None if the argument is missing."""

    path: ArgumentPath
    expected: Any
    actual: Any

    def __str__(self) -> str:
        name = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.path)[1:]
        expected, actual = _format_value(self.expected), _format_value(self.actual)
        if self.actual is None:
            return f"without {name}; expected {expected}"
        if isinstance(self.expected, list) and isinstance(self.actual, list):
            return (
                f"with {count(len(self.actual), 'item')} in {name}; expected {len(self.expected)}"
            )
        if expected == actual:  # They differ in type, as 2 and "2" do, or where truncated.
            expected, actual = (shorten(repr(value), 300) for value in (self.expected, self.actual))
        return f"with {name}={actual}; expected {expected}"


def differences(expected: Any, actual: Any, path: ArgumentPath = ()) -> Iterator[Difference]:
    """Yield each value of `expected` that `actual` lacks or differs in. Extra keys are allowed."""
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
    """Pair expected calls with actual calls one to one, by maximum bipartite matching.

    `fits` lists the indexes of the actual calls that fit each expected call. The result maps actual
    indexes to expected indexes.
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
    """Whether the expected calls were made in order. `fits` is as for `_maximum_matching`."""
    last = -1
    for indexes in fits:
        if not (later := [number for number in indexes if number > last]):
            return False
        last = later[0]
    return True


def _failure(faults: Sequence[tuple[Cause, str]]) -> Grade:
    """Return a failing grade that reports the first few faults."""
    causes, reasons = zip(*faults, strict=True)
    rest = len(faults) - MAX_FAULTS_SHOWN
    more = [f"There {'is' if rest == 1 else 'are'} {rest} more."] if rest > 0 else []
    cause: Cause = "wrong_tool" if set(causes) == {"missing_call", "extra_call"} else causes[0]
    return Grade(0, " ".join([*reasons[:MAX_FAULTS_SHOWN], *more]), cause=cause)


def _explain_missing_call(wanted: ToolCall, tried: Sequence[ToolCall]) -> tuple[Cause, str]:
    """Return the cause and the explanation for an expected call that has no successful match."""
    name, same_tool = wanted.name, [call for call in tried if call.name == wanted.name]
    if errors := [call.error for call in same_tool if call.error]:
        return "failed_call", f"{name} was called, but it failed: “{shorten(errors[-1])}”."
    if same_tool:
        times = count(len(same_tool), "time")
        return "missing_call", f"{name} was called {times}; expected also {_format_call(wanted)}."
    others = listing(dict.fromkeys(call.name for call in tried), 5)
    return "missing_call", f"{name} was not called{f'; it called {others}' if others else ''}."


def _normalize_path(path: str) -> str:
    """Normalize `flights[0].date` to `flights.0.date`, and `flights[*].date` to `flights.date`."""
    return ".".join(step for step in re.split(r"[.\[\]]", path) if step not in ("", "*"))


def _format_call(call: ToolCall) -> str:
    """Format a call as `name(arguments)`, or as its name if it has no arguments."""
    return f"{call.name}({shorten(call.argument_text)})" if call.arguments else call.name


def _join_names(calls: Sequence[ToolCall]) -> str:
    return " → ".join(call.name for call in calls)


def _format_value(value: Any) -> str:
    """Format an argument's value for a message, shortened."""
    return shorten(as_text(value), 60) or ("null" if value is None else '""')
