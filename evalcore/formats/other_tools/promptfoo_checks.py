"""promptfoo's assertions as a case's checks."""

import re
from typing import Any

from evalcore.core.text import as_text
from evalcore.formats.other_tools import promptfoo_assertions
from evalcore.formats.other_tools.foreign_case import ForeignCase
from evalcore.formats.other_tools.promptfoo_csv import split_phrases
from evalcore.formats.other_tools.promptfoo_tools import READERS, ToolAssertion, add_tool_checks
from evalcore.formats.other_tools.promptfoo_vars import is_dynamic, render, unescaped
from evalcore.formats.tables.table import parse_json_cell

SIMILARITY = 0.75
SIMILAR = ("similar", "similar:cosine")
WITH_THRESHOLD = (*SIMILAR, "tool-call-f1")
HONOURED = {"type", "value", "metric", "weight"}
"""An assertion's settings that are applied, or that change no outcome. Any other is named.

A weight above 0 counts only towards a threshold, which is named itself.
"""


def add_checks(draft: ForeignCase, checks: list[Any], variables: dict[str, Any]) -> None:
    """Add a test's assertions to the draft as checks, and record those with no equivalent."""
    on_tools: list[ToolAssertion] = []
    for check in checks:
        _add_check(draft, check, variables, on_tools)
    left_out = add_tool_checks(draft, on_tools)
    for each in on_tools:
        if each in left_out:
            what = f"promptfoo's check {each.kind!r}, as this test uses it,"
            draft.leave_out(what, each.written)
        else:
            _warn_of_settings(draft, each.kind, each.written)


def _add_check(
    draft: ForeignCase, check: Any, variables: dict[str, Any], on_tools: list[ToolAssertion]
) -> None:
    """Add one assertion. Those on tool calls go to `on_tools`, since they are read together."""
    settings = check if isinstance(check, dict) else {"type": check}
    kind = as_text(settings.get("type") or settings.get("$ref"))
    value = _rendered(settings.get("value"), variables)
    what = f"promptfoo's check {kind!r}"
    transform = as_text(settings.get("transform"))
    is_ours = kind in promptfoo_assertions.READ_WITH.get(transform, ())
    if re.fullmatch(r"0(\.0*)?", as_text(settings.get("weight"))):
        draft.leave_out(f"{what} with a weight of 0, which never fails,", check)
    elif is_dynamic(value) or (settings.get("transform") and not is_ours):
        draft.leave_out(f"{what} with a file, template or transform", check)
    elif (
        kind == "assert-set"
        and "threshold" not in settings
        and isinstance(settings.get("assert"), list)
    ):
        for member in settings["assert"]:
            _add_check(draft, member, variables, on_tools)
    elif kind in READERS:
        on_tools.append(ToolAssertion(kind, value, settings))
    elif is_ours and _add_exported(draft, kind, unescaped(value), transform):
        _warn_of_settings(draft, kind, {k: v for k, v in settings.items() if k != "transform"})
    elif not is_ours and (
        _add_phrases(draft, kind, unescaped(value))
        or _add_other(draft, kind, unescaped(value), settings)
    ):
        _warn_of_settings(draft, kind, settings)
    else:
        draft.leave_out(what, check)


def _warn_of_settings(draft: ForeignCase, kind: str, settings: dict[str, Any]) -> None:
    draft.warnings += [
        f"The {name} of promptfoo's check {kind!r} is not applied."
        for name in settings
        if name not in HONOURED and not (name == "threshold" and kind in WITH_THRESHOLD)
    ]


def _rendered(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [render(item, variables) if isinstance(item, str) else item for item in value]
    return render(value, variables) if isinstance(value, str) else value


def _add_exported(draft: ForeignCase, kind: str, value: Any, transform: str) -> bool:
    """Add an assertion that has one of evalcore's own transforms, as the check that it was."""
    if transform == promptfoo_assertions.LABEL:
        draft.add("scorers", {"type": "label", "label": value})
    elif kind == "equals":
        if draft.fields.setdefault("expected_output", value) != value:
            return False
        draft.add(
            "scorers", {"type": "exact", "ignore_case": transform != promptfoo_assertions.TRIMMED}
        )
    elif kind == "is-json":
        draft.add(
            "scorers", {"type": "json_schema", "schema": value} if value else {"type": "json"}
        )
    elif kind.endswith("regex"):
        phrases = draft.fields.get("expected_contains", [])
        if value not in map(promptfoo_assertions.whole_number_pattern, phrases):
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
    negated, any_case, quantity, special = found.groups()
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
        if not any_case:
            draft.warnings.append(f"promptfoo's check {kind!r} ignores letter case here.")
        return True
    scorer = {"type": "regex", "pattern": pattern, "match": not negated}
    draft.add("scorers", scorer | {"ignore_case": bool(any_case)})
    return True


def _add_other(draft: ForeignCase, kind: str, value: Any, settings: dict[str, Any]) -> bool:
    """Add any other assertion that has an equivalent, and return whether it had one."""
    # A case has one expected output, so a second check can use only the same one.
    can_refer = as_text(value).strip() and draft.fields.get("expected_output", value) == value
    match kind, value:
        case "equals", _ if can_refer:
            draft.fields["expected_output"] = value
            draft.add("scorers", {"type": "exact", "ignore_case": False})
        case _, str() if kind in SIMILAR and can_refer:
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
