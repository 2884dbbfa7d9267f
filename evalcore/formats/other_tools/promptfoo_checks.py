"""Reading promptfoo's assertions, from a configuration or from CSV cells, as a case's checks.

Each assertion on tool calls looks at all calls by itself, while a case has one list of expected
calls that each need a call of their own. So those assertions are merged, and one that can't be is
left out.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, strings_in
from evalcore.formats.other_tools import promptfoo_writer
from evalcore.formats.other_tools.conversion import ForeignCase
from evalcore.formats.other_tools.promptfoo_vars import is_dynamic, render, unescape_template
from evalcore.formats.other_tools.promptfoo_writer import exclude_each_other, holds_null
from evalcore.formats.tables.table import parse_json_cell

SIMILARITY = 0.75
SIMILAR = ("similar", "similar:cosine")
WITH_THRESHOLD = (*SIMILAR, "tool-call-f1")
SUPPORTED_SETTINGS = {"type", "value", "metric", "weight"}
"""An assertion's settings that are applied, or that change no outcome. Any other gets a warning.

A weight above 0 counts only towards a threshold, which gets its own warning.
"""

SPECIAL_COLUMNS = ("__expected", "__description", "__metadata")
CELL_SIMILARITY = 0.8
"""The threshold of `similar` in a cell. A configuration has another default."""
ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}

_TYPES = (
    r"(?:is|i?contains|context|model-graded|rouge|trace|perplexity)-[a-z-]+|trajectory:[a-z-]+"
    r"|similar(?::(?:cosine|dot|euclidean))?|i?contains|equals|regex|starts-with|llm-rubric|g-eval"
    r"|factuality|javascript|python|ruby|webhook|levenshtein|latency|cost|perplexity|bleu|gleu|pi"
    r"|meteor|classifier|moderation|guardrails|answer-relevance|conversation-relevance|select-best"
    r"|max-score|finish-reason|word-count|tool-call-f1|skill-used|search-rubric|agent-rubric"
)
_NEEDING_A_VALUE = rf"(?:{'|'.join(ALIASES)}|promptfoo|[a-z][a-z0-9]*(?:-[a-z0-9]+)+)(?=[:(])"
"""Any hyphenated name before a colon counts, since each promptfoo release adds types."""
_TYPED_CELL = re.compile(
    rf"((?:not-)?(?:{_TYPES}|{_NEEDING_A_VALUE}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL
)
_ITEM = re.compile(r'[\s,]*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+(?=,|\Z)|([^",][^,]*+)|\Z)', re.DOTALL)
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


def add_checks(draft: ForeignCase, checks: list[Any], variables: dict[str, Any]) -> None:
    """Add a test's assertions to the draft as checks, and record those with no equivalent."""
    tool_assertions: list[ToolAssertion] = []
    for check in checks:
        _add_check(draft, check, variables, tool_assertions)
    left_out = add_tool_checks(draft, tool_assertions)
    for each in tool_assertions:
        if each in left_out:
            what = f"promptfoo's check {each.kind!r}, as this test uses it,"
            draft.leave_out(what, each.written)
        else:
            _warn_of_settings(draft, each.kind, each.written)


def _add_check(
    draft: ForeignCase, check: Any, variables: dict[str, Any], tool_assertions: list[ToolAssertion]
) -> None:
    """Add one assertion to the draft. Those on tool calls are collected, to be merged later."""
    settings = check if isinstance(check, dict) else {"type": check}
    kind = as_text(settings.get("type") or settings.get("$ref"))
    value = _rendered(settings.get("value"), variables)
    what = f"promptfoo's check {kind!r}"
    transform = as_text(settings.get("transform"))
    is_exported = kind in promptfoo_writer.READ_WITH.get(transform, ())
    if re.fullmatch(r"0(\.0*)?", as_text(settings.get("weight"))):
        draft.leave_out(f"{what} with a weight of 0, which never fails,", check)
    elif is_dynamic(value) or (settings.get("transform") and not is_exported):
        draft.leave_out(f"{what} with a file, template or transform", check)
    elif (
        kind == "assert-set"
        and "threshold" not in settings
        and isinstance(settings.get("assert"), list)
    ):
        for member in settings["assert"]:
            _add_check(draft, member, variables, tool_assertions)
    elif kind in READERS:
        tool_assertions.append(ToolAssertion(kind, value, settings))
    elif is_exported and _add_exported(draft, kind, unescape_template(value), transform):
        _warn_of_settings(draft, kind, {k: v for k, v in settings.items() if k != "transform"})
    elif not is_exported and (
        _add_phrases(draft, kind, unescape_template(value))
        or _add_other(draft, kind, unescape_template(value), settings)
    ):
        _warn_of_settings(draft, kind, settings)
    else:
        draft.leave_out(what, check)


def _warn_of_settings(draft: ForeignCase, kind: str, settings: dict[str, Any]) -> None:
    """Warn about each setting of an assertion that is not applied."""
    draft.warnings += [
        f"The {name} of promptfoo's check {kind!r} is not applied."
        for name in settings
        if name not in SUPPORTED_SETTINGS and not (name == "threshold" and kind in WITH_THRESHOLD)
    ]


def _rendered(value: Any, variables: dict[str, Any]) -> Any:
    """Fill in the variables in a string, or in the strings of a list."""
    if isinstance(value, list):
        return [render(item, variables) if isinstance(item, str) else item for item in value]
    return render(value, variables) if isinstance(value, str) else value


def _add_exported(draft: ForeignCase, kind: str, value: Any, transform: str) -> bool:
    """Add an assertion that has one of evalcore's own transforms, as the check that it was."""
    if transform == promptfoo_writer.LABEL:
        draft.add("scorers", {"type": "label", "label": value})
    elif kind == "equals":
        if draft.fields.setdefault("expected_output", value) != value:
            return False
        draft.add(
            "scorers", {"type": "exact", "ignore_case": transform != promptfoo_writer.TRIMMED}
        )
    elif kind == "is-json":
        draft.add(
            "scorers", {"type": "json_schema", "schema": value} if value else {"type": "json"}
        )
    elif kind.endswith("regex"):
        phrases = draft.fields.get("expected_contains", [])
        if value not in map(promptfoo_writer.whole_number_pattern, phrases):
            scorer = {"type": "regex", "pattern": value, "match": kind == "regex"}
            draft.add("scorers", scorer | {"ignore_case": True})
    else:
        return _add_phrases(draft, kind, value)
    return True


def _add_phrases(draft: ForeignCase, kind: str, value: Any) -> bool:
    """Add a contains, starts-with or regex assertion, and return whether it was one."""
    found = re.fullmatch(r"(not-)?(?:(i)?contains(-all|-any)?|(starts-with|regex))", kind)
    if not found:
        return False
    negated, ignore_case, quantity, special = found.groups()
    if quantity and isinstance(value, str):
        value = split_phrases(value)
    phrases = [as_text(item) for item in (value if isinstance(value, list) else [value])]
    if not phrases or not all(map(str.strip, phrases)):
        return False  # Every output holds an empty phrase.
    if negated and quantity == "-all":
        pattern = "(?s)^" + "".join(f"(?=.*{re.escape(phrase)})" for phrase in phrases)
    elif special:
        pattern = phrases[0] if special == "regex" else "^" + re.escape(phrases[0])
    elif quantity == "-any" and not negated:
        pattern = "|".join(map(re.escape, phrases))
    else:
        draft.add("must_not_contain" if negated else "expected_contains", *phrases)
        if not ignore_case:
            draft.warnings.append(f"promptfoo's check {kind!r} ignores letter case here.")
        return True
    scorer = {"type": "regex", "pattern": pattern, "match": not negated}
    draft.add("scorers", scorer | {"ignore_case": bool(ignore_case)})
    return True


def _add_other(draft: ForeignCase, kind: str, value: Any, settings: dict[str, Any]) -> bool:
    """Add any other assertion that has an equivalent, and return whether it had one."""
    # A case has one expected output, so a second check can use only the same one.
    fits_expected_output = (
        as_text(value).strip() and draft.fields.get("expected_output", value) == value
    )
    match kind, value:
        case "equals", _ if fits_expected_output:
            draft.fields["expected_output"] = value
            draft.add("scorers", {"type": "exact", "ignore_case": False})
        case _, str() if kind in SIMILAR and fits_expected_output:
            draft.fields["expected_output"] = value
            draft.add(
                "scorers", {"type": "embedding", "pass_mark": settings.get("threshold", SIMILARITY)}
            )
            draft.warnings.append(
                "promptfoo's check 'similar' uses another encoder here, so try its threshold."
            )
        case "not-equals", str() | int() | float():
            pattern = rf"^{re.escape(as_text(value))}\Z"
            draft.add("scorers", {"type": "regex", "pattern": pattern, "match": False})
        case "is-json", _ if not value or isinstance(parse_json_cell(value), dict):
            schema = {"type": "json_schema", "schema": parse_json_cell(value)}
            draft.add("scorers", schema if value else {"type": "json"})
            draft.warnings.append("promptfoo's check 'is-json' also takes a code fence here.")
        case "word-count", int() | dict():
            bounds = value if isinstance(value, dict) else {"min": value, "max": value}
            draft.add("scorers", {"type": "length", "unit": "words"} | bounds)
        case "llm-rubric" | "g-eval" | "model-graded-closedqa", str() if value:
            draft.add_rubric(value)
        case "factuality" | "model-graded-factuality", str() if value:
            draft.add_rubric(f"The answer is consistent with this: {value}")
        case _:
            return False
    return True


def from_row(cells: dict[str, Any]) -> dict[str, Any]:
    """Convert a row of promptfoo's CSV layout to the test that a configuration would hold."""
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
    thresholds = {}
    for column, value in cells.items():
        text, name = as_text(value), column.removeprefix("__").lower()
        if not column.startswith("__"):
            test["vars"][column] = value
        elif not text.strip():
            continue
        elif name.startswith("expected"):
            test["assert"].append(_cell_assertion(text.strip()))
        elif name.startswith("metadata:"):
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", text)]
            key = column.partition(":")[2]
            test["metadata"][key.removesuffix("[]")] = items if key.endswith("[]") else text
        elif target := re.fullmatch(r"config:__expected(\d{0,4}):threshold", name):
            thresholds[int(target[1] or 1)] = _number_or_text(text.strip())
        elif name in ("prefix", "suffix"):
            test["options"][name] = text
        elif name == "metric":
            test["metadata"][name] = text
        else:
            test[name if name in ("description", "threshold") else column] = text
    for number, assertion in enumerate(test["assert"], 1):
        if number in thresholds:
            assertion["threshold"] = thresholds[number]
    return test


def cell_warnings(cells: dict[str, Any]) -> list[str]:
    """Warn of each exact answer that starts like a type of check, as `status: ok` does."""
    texts = [as_text(v).strip() for k, v in cells.items() if k.lower().startswith("__expected")]
    return [
        f"{start[0]!r} is not a type of check, so the whole cell is the exact answer."
        for text in texts
        if not _TYPED_CELL.fullmatch(text) and (start := re.match(r"[a-z]\w*(?=:(?!//))", text))
    ]


def split_phrases(text: str) -> list[str] | None:
    """Split a list of phrases at its commas, or return None if its quotes are broken.

    Double quotes keep a comma in a phrase, and stray commas make no empty phrase.
    """
    phrases, position = [], 0
    while position < len(text):
        if not (item := _ITEM.match(text, position)):
            return None
        quoted, bare = item.groups()
        if quoted is not None:
            phrases.append(re.sub(r'\\["\\]|""', lambda escape: escape[0][1], quoted))
        elif bare:
            phrases.append(bare.strip())
        position = item.end()
    return phrases


def _cell_assertion(cell: str) -> dict[str, Any]:
    """Read `type:value` or `type(threshold):value`. Anything else is an exact match."""
    typed = _TYPED_CELL.fullmatch(cell)
    if not typed:
        return {"type": "equals", "value": cell}
    kind, value = ALIASES.get(typed[1], typed[1]), (typed[3] or "").strip()
    assertion: dict[str, Any] = {"type": kind, "value": value}
    if kind.endswith(("contains-all", "contains-any")):
        assertion["value"] = split_phrases(value) or value
    if typed[2] or kind.startswith("similar"):
        assertion["threshold"] = float(typed[2] or CELL_SIMILARITY)
    return assertion


def _number_or_text(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\d*\.?\d+", text) else text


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
