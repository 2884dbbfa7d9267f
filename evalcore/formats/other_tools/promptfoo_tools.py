"""promptfoo's assertions on tool calls, as a case's expected and forbidden tools.

Each assertion looks at all calls by itself, while a case has one list of expected calls that each
need a call of their own. So the assertions are merged, and one that can't be is left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalcore.core.messages import ToolCall
from evalcore.core.text import strings_in
from evalcore.formats.other_tools.foreign_case import ForeignCase
from evalcore.formats.other_tools.promptfoo_vars import is_dynamic

MAX_CALLS = 100
FAILED_CALLS = "A tool call that fails does not count as made here, as it does in promptfoo."
REPEATS = "promptfoo's check 'tool-call-f1' also fails a second call of an expected tool here."
SAME_CALL = "The call that is in promptfoo's 'trajectory:tool-sequence' must have the arguments."


@dataclass(frozen=True)
class ToolAssertion:
    """An assertion as it is written, with its type and its filled-in value."""

    kind: str
    value: Any
    written: dict[str, Any]


@dataclass(frozen=True)
class _Expectation:
    """What the assertions so far ask for."""

    calls: tuple[ToolCall, ...] = ()
    ordered: tuple[str, ...] = ()
    """The names of the first calls, which must come in this order."""
    allows_extra: bool = True
    forbidden: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def calls_to(self, name: str) -> list[ToolCall]:
        return [call for call in self.calls if call.name == name]

    def plus(self, call: ToolCall, times: int = 1) -> "_Expectation | None":
        """Expect more calls, unless an earlier assertion fixed their number or their order."""
        if not self.allows_extra or call.name in self.ordered:
            return None
        return replace(self, calls=self.calls + (call,) * times)

    @property
    def scorers(self) -> list[dict[str, Any]]:
        """The `tools` scorers to list, where the default one won't do."""
        check: dict[str, Any] = {"type": "tools"}
        if len(self.ordered) > 1:
            check["order"] = "strict"
            if len(self.calls) > len(self.ordered):
                return [{"type": "tools"}, check | {"only": list(dict.fromkeys(self.ordered))}]
        if not self.allows_extra:
            check["extra"] = "forbid"
        return [check] if len(check) > 1 else []


def add_tool_checks(draft: ForeignCase, assertions: Sequence[ToolAssertion]) -> list[ToolAssertion]:
    """Add the assertions that have an equivalent to the draft, and return the others."""
    expected, left_out = _Expectation(), []
    for assertion in sorted(assertions, key=lambda each: list(READERS).index(each.kind)):
        is_plain = not is_dynamic(list(strings_in(assertion.value)))
        if is_plain and (merged := READERS[assertion.kind](expected, assertion)):
            expected = merged
        else:
            left_out.append(assertion)
    if expected.calls:
        draft.add("expected_tools", *(call.to_plain_json() for call in expected.calls))
        draft.add("scorers", *expected.scorers)
        draft.warnings += [FAILED_CALLS, *expected.warnings]
    if expected.forbidden:
        draft.add("forbidden_tools", *dict.fromkeys(expected.forbidden))
    return left_out


def _add_sequence(expected: _Expectation, assertion: ToolAssertion) -> _Expectation | None:
    """Add the ordered calls of a `tool-sequence` assertion, or return None if they don't fit."""
    value = assertion.value if isinstance(assertion.value, dict) else {"steps": assertion.value}
    steps, mode = value.get("steps"), value.get("mode") or "in_order"
    if expected.calls or value.keys() - {"steps", "mode"} or mode not in ("in_order", "exact"):
        return None
    if not isinstance(steps, list) or not (names := _names(steps)):
        return None
    return _Expectation(tuple(map(ToolCall, names)), names, allows_extra=mode == "in_order")


def _add_f1(expected: _Expectation, assertion: ToolAssertion) -> _Expectation | None:
    """Add a `tool-call-f1` assertion. Only a threshold of 1 has an equivalent."""
    listed = assertion.value.split(",") if isinstance(assertion.value, str) else assertion.value
    if assertion.written.get("threshold") not in (None, 1) or not isinstance(listed, list):
        return None
    names = _names([name for name in listed if str(name).strip()])
    calls = expected.calls or tuple(map(ToolCall, dict.fromkeys(names)))
    if not names or set(names) != {call.name for call in calls}:
        return None
    return replace(expected, calls=calls, allows_extra=False, warnings=(REPEATS,))


def _add_arguments(expected: _Expectation, assertion: ToolAssertion) -> _Expectation | None:
    """Add the call of a `tool-args-match` assertion, or return None if it doesn't fit."""
    value = assertion.value
    name = _name(value, "args", "arguments", "mode")
    if not name or not isinstance(value, dict) or value.get("mode", "partial") != "partial":
        return None
    arguments = value.get("args", value.get("arguments"))
    if not isinstance(arguments, dict) or holds_null(arguments) or expected.ordered.count(name) > 1:
        return None
    call, same_tool = ToolCall(name, arguments), expected.calls_to(name)
    if call in same_tool:
        return expected
    if same_tool == [ToolCall(name)]:
        calls = tuple(call if each.name == name else each for each in expected.calls)
        differs = name in expected.ordered and expected.allows_extra
        warnings = (*expected.warnings, SAME_CALL) if differs else expected.warnings
        return replace(expected, calls=calls, warnings=warnings)
    is_another_call = all(exclude_each_other(arguments, each.arguments) for each in same_tool)
    return expected.plus(call) if is_another_call else None


def _add_used(expected: _Expectation, assertion: ToolAssertion) -> _Expectation | None:
    """Add the required or forbidden calls of a `tool-used` assertion, or return None."""
    names, minimum, maximum = _call_limits(assertion.value)
    if names and minimum == maximum == 0:
        return replace(expected, forbidden=expected.forbidden + names)
    if (
        not names
        or maximum is not None
        or type(minimum) is not int
        or not 1 <= minimum <= MAX_CALLS
    ):
        return None
    for name in names:
        if (missing := minimum - len(expected.calls_to(name))) > 0:
            if not (more := expected.plus(ToolCall(name), missing)):
                return None
            expected = more
    return expected


def _add_not_used(expected: _Expectation, assertion: ToolAssertion) -> _Expectation | None:
    """Forbid the tools of a negated `tool-used` assertion, or return None."""
    names, minimum, maximum = _call_limits(assertion.value)
    if not names or minimum != 1 or maximum is not None:
        return None
    return replace(expected, forbidden=expected.forbidden + names)


READERS: dict[str, Callable[[_Expectation, ToolAssertion], _Expectation | None]] = {
    "trajectory:tool-sequence": _add_sequence,
    "tool-call-f1": _add_f1,
    "trajectory:tool-args-match": _add_arguments,
    "trajectory:tool-used": _add_used,
    "not-trajectory:tool-used": _add_not_used,
}
"""Each type's reader, which returns None where there is no equivalent. They apply in this order."""


def _call_limits(value: Any) -> tuple[tuple[str, ...], Any, Any]:
    """Return the tools of a `tool-used` value, with the least and the most calls of each."""
    if isinstance(value, dict):
        name = _name(value, "min", "max")
        return (name,) if name else (), value.get("min", 1), value.get("max")
    return _names(value if isinstance(value, list) else [value]), 1, None


def _names(matchers: list[Any]) -> tuple[str, ...]:
    """Return the tool that each matcher names, or nothing unless all name one."""
    names = tuple(map(_name, matchers))
    return names if all(names) else ()


def _name(matcher: Any, *other_keys: str) -> str:
    """Return the one tool that a matcher names. A wildcard or an unknown setting gives none."""
    if isinstance(matcher, dict):
        unknown = matcher.keys() - {"name", "pattern", "type", *other_keys}
        if unknown or matcher.get("type", "tool") != "tool":
            return ""
        matcher = matcher.get("pattern") or matcher.get("name")
    return matcher.strip() if isinstance(matcher, str) and not set("*?") & set(matcher) else ""


def holds_null(value: Any) -> bool:
    """Whether any nested argument is null, which in evalcore also matches a missing one."""
    if isinstance(value, dict | list):
        return any(map(holds_null, value.values() if isinstance(value, dict) else value))
    return value is None


def exclude_each_other(first: Any, second: Any) -> bool:
    """Whether no one call could have both sets of arguments."""
    if isinstance(first, dict) and isinstance(second, dict):
        return any(exclude_each_other(first[key], second[key]) for key in first.keys() & second)
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return any(map(exclude_each_other, first, second))
    return bool(first != second)
