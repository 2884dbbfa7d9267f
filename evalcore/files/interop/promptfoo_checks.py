"""promptfoo's assertions as a case's checks."""

import re
from typing import Any

from evalcore.files.interop.foreign_case import ForeignCase
from evalcore.text import as_text

SIMILARITY_IN_A_CELL, SIMILARITY = 0.8, 0.75
ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_TYPED_CELL = re.compile(
    r"((?:not-)?(?:(?:is|i?contains|context|model-graded|rouge|trace|perplexity)-[a-z-]+"
    r"|i?contains|equals|regex|similar|starts-with|llm-rubric|g-eval|grade|factuality|fn|eval"
    r"|javascript|python|ruby|webhook|levenshtein|latency|cost|perplexity|bleu|gleu|meteor"
    r"|classifier|moderation|guardrails|answer-relevance|conversation-relevance|select-best"
    r"|finish-reason|word-count|tool-call-f1))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?",
    re.DOTALL,
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def from_cell(cell: str) -> dict[str, Any]:
    """Read `type:value` or `type(threshold):value`. Anything else is an exact match."""
    typed = _TYPED_CELL.fullmatch(cell)
    if not typed:
        return {"type": "file" if cell.startswith("file://") else "equals", "value": cell}
    kind, value = ALIASES.get(typed[1], typed[1]), (typed[3] or "").strip()
    check: dict[str, Any] = {"type": kind, "value": value}
    if kind.endswith(("-all", "-any")):
        check["value"] = [item.strip() for item in value.split(",")]
    if typed[2] or kind == "similar":
        check["threshold"] = float(typed[2] or SIMILARITY_IN_A_CELL)
    return check


def add_check(draft: ForeignCase, check: Any, variables: dict[str, Any]) -> None:
    """Add an assertion to the draft as a check, or record that it has no equivalent."""
    settings = check if isinstance(check, dict) else {"type": check}
    kind = as_text(settings.get("type") or settings.get("$ref"))
    value = _substitute(settings.get("value"), variables)
    is_dynamic = re.search(r"^(file://|package:)|\{[{%]\s*\w", as_text(value))
    if (
        kind == "assert-set"
        and "threshold" not in settings
        and isinstance(settings.get("assert"), list)
    ):
        for member in settings["assert"]:
            add_check(draft, member, variables)
    elif is_dynamic or "transform" in settings or settings.get("weight") == 0:
        draft.leave_out(
            f"promptfoo's check {kind!r} with a file, template, transform or no weight", check
        )
    elif not (_add_phrases(draft, kind, value) or _add_other(draft, kind, value, settings)):
        draft.leave_out(f"promptfoo's check {kind!r}", check)


def _substitute(value: Any, variables: dict[str, Any]) -> Any:
    """Replace each `{{name}}` with that variable's value."""
    if isinstance(value, list):
        return [_substitute(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda found: as_text(variables.get(found[1], found[0])), value)


def _add_phrases(draft: ForeignCase, kind: str, value: Any) -> bool:
    """Add a contains, starts-with or regex assertion, and return whether it was one."""
    found = re.fullmatch(r"(not-)?(?:(i)?contains(-all|-any)?|(starts-with|regex))", kind)
    if not found or value in (None, "", []):
        return False
    negated, any_case, quantity, special = found.groups()
    if quantity and isinstance(value, str):
        value = [item.strip() for item in value.split(",")]
    phrases = [as_text(item) for item in (value if isinstance(value, list) else [value])]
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
    can_refer = value is not None and draft.fields.get("expected_output", value) == value
    match kind, value:
        case "equals", _ if can_refer:
            draft.fields["expected_output"] = value
            draft.add("scorers", {"type": "exact", "ignore_case": False})
        case "similar", str() if can_refer:
            draft.fields["expected_output"] = value
            draft.add(
                "scorers", {"type": "embedding", "pass_mark": settings.get("threshold", SIMILARITY)}
            )
            draft.warnings.append(
                "promptfoo's check 'similar' uses another encoder here, so try its threshold."
            )
        case "not-equals", str():
            draft.add(
                "scorers", {"type": "regex", "pattern": rf"^{re.escape(value)}\Z", "match": False}
            )
        case "is-json", None | "":
            draft.add("scorers", {"type": "json"})
        case "is-json", dict():
            draft.add("scorers", {"type": "json_schema", "schema": value})
        case "word-count", int() | dict():
            bounds = value if isinstance(value, dict) else {"min": value, "max": value}
            draft.add("scorers", {"type": "length", "unit": "words"} | bounds)
        case "llm-rubric" | "g-eval" | "model-graded-closedqa", str() if value:
            _add_rubric(draft, value)
        case "factuality" | "model-graded-factuality", str() if value:
            _add_rubric(draft, f"The answer is consistent with this: {value}")
        case _:
            return False
    return True


def _add_rubric(draft: ForeignCase, rubric: str) -> None:
    if "rubric" in draft.fields:
        draft.add("scorers", {"type": "judge", "rubric": rubric})
    else:
        draft.fields["rubric"] = rubric
