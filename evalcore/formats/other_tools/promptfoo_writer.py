"""Writing cases as promptfoo tests, with assertions and the JavaScript transforms that they need.

The transforms hold no user text. The reader recognizes them by their exact source, so changing one
makes the checks in earlier exports unreadable.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

from evalcore.core.cases import QUESTION_FIELDS, Case
from evalcore.core.disk import json_bytes
from evalcore.core.messages import ToolCall
from evalcore.core.text import as_json, as_structure, as_text, as_typed, whole_number_bounds
from evalcore.formats.other_tools.conversion import (
    Check,
    CheckedCases,
    ForeignFile,
    Gap,
    ids_by_gap,
)
from evalcore.formats.other_tools.promptfoo_vars import (
    EXTERNAL,
    escape_template,
    is_dynamic,
    is_inert,
)

FILE = "promptfoo-tests.json"
UNCHECKED = Gap("every check", "These tests have no assertion, so they pass until you add one.")
ESCAPED = (
    "Its braces or prefix are escaped, so that promptfoo runs nothing in it. A text prompt gets "
    "the text as typed, but a JSON prompt gets the escapes."
)
AS_JSON_TEXT = "It is written as JSON text, since a prompt would show it as [object Object]."

TEXT = '(typeof output === "string" ? output : JSON.stringify(output))'
_FOLD = '.toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize()'
_AS_TYPED = (
    r""".replace(/[\u2018\u2019]/g, "'").replace(/[\u201c\u201d]/g, '"')"""
    r""".replace(/[\u00a0\u202f\u2009]/g, " ").replace(/\u2011/g, "-")"""
)

TRIMMED = f"{TEXT}.trim()"
TRIMMED_AND_FOLDED = TRIMMED + _FOLD
LOWER_CASE = f"{TEXT}.toLowerCase()"
AS_TYPED = TEXT + _FOLD + _AS_TYPED
UNFENCED = TRIMMED + r'.replace(/^```[\w-]*([\s\S]*)```$/, "$1")'
LABEL = (
    f"let label = {TEXT};\n"
    f'try {{ const found = JSON.parse({UNFENCED}); if ("label" in found) label = found.label; }} '
    "catch {}\n"
    f'return String(label ?? "").trim(){_FOLD};'
)

WITHOUT_THINKING = (
    'typeof output === "string" ? output.replace('
    r'/<(think|thinking)>[\s\S]*?<\/\1>\s*|\[THINK\][\s\S]*?\[\/THINK\]\s*/g, "") : output'
)
OPTIONS = {"showThinking": False, "transform": WITHOUT_THINKING}
"""Each test's options, with which promptfoo checks the answer and not the model's thinking."""

READ_WITH = {
    TRIMMED: ("equals",),
    TRIMMED_AND_FOLDED: ("equals",),
    LABEL: ("equals",),
    UNFENCED: ("equals", "is-json"),
    LOWER_CASE: ("regex", "not-regex"),
    AS_TYPED: ("icontains-all", "not-icontains-any", "regex"),
}
"""The types of assertion that each transform is written with."""

_END = r"(?![\s\S])"
_JAVASCRIPT_TOKENS = {"$": rf"(?=\n?{_END})", r"\Z": _END, r"\A": "^", ".": r"[^\n]"}
_SHARED_ESCAPE = r"\\[^A-Za-z0-9]|\\[dDsSwWnrtf]"
_TOKEN = re.compile(
    rf"""
      {_SHARED_ESCAPE} | \\[bBAZ]
    | \[\^?+ (?: {_SHARED_ESCAPE} | [^\[\]\\] )++ \]
    | \(\?(?:[:=!]|<[=!]) | \((?![?*])
    | (?: [*+?] | \{{\d+(?:,\d*)?\}} ) \??+ (?!\+)
    | [^\\\[({{*+?]
    """,
    re.VERBOSE,
)
_UNICODE_CLASSES = (r"\w", r"\W", r"\d", r"\D", r"\b", r"\B")

Assertion = dict[str, Any]
Assertions = Iterator[Assertion | Gap]

PLAIN_KEYWORDS = {
    *("type", "required", "enum", "const", "title", "description", "uniqueItems"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
}
"""The keywords of a JSON Schema that hold no schema, and mean the same in every draft."""
FROM_A_TRACE = (
    "promptfoo reads the calls from an OpenTelemetry trace, so turn its tracing on. "
    "It also counts a call that failed."
)
OWN_GRADER = (
    "promptfoo's grader decides. It sees the answer and the rubric, but not the question, the "
    "passages or the reference."
)


def write_tests(cases: CheckedCases) -> ForeignFile:
    """Write one test for each case, with its fields as the variables."""
    tests = {case.id: _test(case, checks) for case, checks in cases}
    content = json_bytes([test for test, _ in tests.values()])
    gaps = ids_by_gap((case_id, own) for case_id, (_, own) in tests.items())
    return ForeignFile(FILE, content, len(tests), gaps)


def _test(case: Case, checks: Sequence[Check]) -> tuple[dict[str, Any], list[Gap]]:
    """Convert a case to a promptfoo test, and list what is lost or differs."""
    assertions, gaps = [], []
    for check in checks:
        for each in _assertions_of(check, case):
            if isinstance(each, Gap):
                gaps.append(each)
            else:
                assertions.append(each | {"metric": check.type})
    if not assertions:
        gaps.append(UNCHECKED)
    fields = case.to_json()
    given = {name: fields[name] for name in QUESTION_FIELDS if name in fields}
    gaps += [gap for name, value in given.items() for gap in _variable_gaps(name, value)]
    variables = {name: _variable_value(value) for name, value in given.items()}
    labels = {"id": _inert_name(case.id), "category": _inert_name(case.category), "kind": case.kind}
    test = {
        "description": _inert_name(case.id),
        "vars": variables,
        "assert": assertions,
        "metadata": labels | ({"tags": list(map(_inert_name, case.tags))} if case.tags else {}),
        "options": OPTIONS,
    }
    return test, gaps


def _variable_value(value: Any) -> Any:
    """Escape a field's value so that promptfoo passes it on unchanged, with data as JSON text."""
    if not isinstance(value, str):
        return escape_template(as_text(value)) if isinstance(value, dict | list) else value
    last_line_break = "\n" if value.endswith("\n") else ""  # promptfoo takes one off.
    return escape_template(value) + last_line_break


def _variable_gaps(name: str, value: Any) -> Iterator[Gap]:
    """Yield a gap for each way in which promptfoo treats a field differently."""
    if name != "input":
        reason = f"It is the variable {name}, which your prompt or provider must send."
        yield Gap(name, reason, is_left_out=False)
    if isinstance(value, dict | list):
        yield Gap(name, AS_JSON_TEXT, is_left_out=False)
    elif isinstance(value, str) and escape_template(value) != value:
        yield Gap(name, ESCAPED, is_left_out=False)


def _inert_name(text: str) -> str:
    """Break any template or file syntax in an id, category or tag, where escapes don't work."""
    if is_inert(text):
        return text
    return (" " if text.startswith(EXTERNAL) else "") + text.replace("{", "{ ")


def _fold_case(text: str) -> str:
    """Fold a text's letter case as the transforms fold an output's."""
    return unicodedata.normalize("NFC", text.upper().lower().replace("ς", "σ"))


def _normalized_phrase(phrase: str) -> str:
    """Normalize a phrase so that it matches an output that `AS_TYPED` has transformed."""
    normalized = as_typed(_fold_case(phrase))
    return phrase if phrase.lower() == normalized else normalized


def whole_number_pattern(phrase: str) -> str | None:
    """Return the pattern that keeps "30 days" from matching "130 days", if a phrase needs one."""
    before, after = whole_number_bounds(phrase)
    literal = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", as_typed(_fold_case(phrase)))
    return before + literal + after if before or after else None


def in_javascript(pattern: str, *, lower_case: bool) -> str | None:
    """Translate a Python regex to JavaScript, or return None if they don't share its syntax.

    With `lower_case`, the result matches text that has been lower-cased.
    """
    tokens = _TOKEN.findall(pattern)
    if not tokens or "".join(tokens) != pattern or max(pattern) > "\uffff":
        return None
    if lower_case:
        tokens = [re.sub(r"(\\.)|.", lambda m: m[1] or m[0].lower(), each) for each in tokens]
    return "".join(_JAVASCRIPT_TOKENS.get(token, token) for token in tokens)


def has_unicode_class(pattern: str) -> bool:
    """Return whether a pattern has a class that JavaScript limits to ASCII."""
    return any(each in _UNICODE_CLASSES for each in re.findall(r"\\.", pattern))


def _assertions_of(check: Check, case: Case) -> Assertions:
    """Yield the assertions that implement a check, and a gap for each difference."""
    if check.type not in WRITERS:
        yield Gap(check.type, "promptfoo has no equivalent.")
    elif check.settings["pass_mark"] != 1 and check.type != "judge":
        yield Gap(check.type, "promptfoo's assertion has no pass mark below 1.")
    else:
        yield from WRITERS[check.type](check, case)


def _assertion(kind: str, value: Any, transform: str | None = None) -> Assertion:
    """Build an assertion, escaping a text value and omitting empty settings."""
    fields = {"type": kind, "value": escape_template(value) if isinstance(value, str) else value}
    return {k: v for k, v in (fields | {"transform": transform}).items() if v is not None}


def _phrases(kind: str, check: Check) -> Assertion:
    """Build an assertion of this type on the check's phrases, ignoring case and quote style."""
    phrases = [escape_template(_normalized_phrase(each)) for each in check.settings["phrases"]]
    return _assertion(kind, phrases, AS_TYPED)


def _contains_assertions(check: Check, case: Case) -> Assertions:
    yield _phrases("icontains-all", check)
    for pattern in filter(None, map(whole_number_pattern, check.settings["phrases"])):
        yield _assertion("regex", pattern, AS_TYPED)


def _forbidden_assertions(check: Check, case: Case) -> Assertions:
    yield _phrases("not-icontains-any", check)


def _exact_assertions(check: Check, case: Case) -> Assertions:
    expected = case.expected_output
    if (data := as_structure(expected)) is not None:
        yield _equals_json(check, data)
        return
    text = as_text(expected).strip()
    if check.settings["ignore_case"]:
        yield _assertion("equals", _fold_case(text), TRIMMED_AND_FOLDED)
    else:
        yield _assertion("equals", text, TRIMMED)
    if not isinstance(expected, str):
        reason = "promptfoo compares a number as text, so 3.0 is not 3."
        yield Gap(check.type, reason, is_left_out=False)


def _structured_assertions(check: Check, case: Case) -> Assertions:
    try:
        expected = as_json(case.expected_output)
    except ValueError:
        expected = None
    if check.settings["by_type"]:
        yield Gap(check.type, "promptfoo's equals can't compare values by their type.")
    elif check.settings["ignore"] or check.settings["ignore_order"]:
        yield Gap(check.type, "promptfoo's equals can't ignore keys or their order.")
    else:
        yield _equals_json(check, expected)


def _equals_json(check: Check, expected: Any) -> Assertion | Gap:
    """Build an assertion that the output is this JSON, or a gap if promptfoo can't check it."""
    if not isinstance(expected, dict | list):
        return Gap(check.type, "promptfoo compares only an object or an array as data.")
    if not is_inert(expected) or is_dynamic(expected) or "#}" in as_text(expected):
        return Gap(check.type, "promptfoo would read part of the reference as a template or file.")
    return _assertion("equals", expected, UNFENCED)


def _label_assertions(check: Check, case: Case) -> Assertions:
    label = _fold_case(check.settings["label"].strip())
    yield _assertion("equals", label, LABEL)


def _regex_assertions(check: Check, case: Case) -> Assertions:
    written: str = check.settings["pattern"]
    ignore_case = check.settings["ignore_case"] or written.startswith("(?i)")
    pattern = in_javascript(written.removeprefix("(?i)"), lower_case=ignore_case)
    if pattern is None:
        yield Gap(check.type, "The pattern has syntax that JavaScript may read differently.")
        return
    kind = "regex" if check.settings["match"] else "not-regex"
    yield _assertion(kind, pattern, LOWER_CASE if ignore_case else None)
    if has_unicode_class(pattern):
        reason = r"In promptfoo, \w, \d and \b know only ASCII letters and digits."
        yield Gap(check.type, reason, is_left_out=False)


def _length_assertions(check: Check, case: Case) -> Assertions:
    least, most = check.settings["min"], check.settings["max"]
    if check.settings["unit"] == "words":
        yield _assertion("word-count", {"min": least} | ({} if most is None else {"max": most}))
    else:
        within = f"length >= {least}" + ("" if most is None else f" && length <= {most}")
        code = f"const length = [...{TRIMMED}].length;\nreturn {within};"
        yield _assertion("javascript", code)


def _json_assertions(check: Check, case: Case) -> Assertions:
    keys = list(dict.fromkeys(check.settings["required_keys"]))
    if any("." in key or key.isdecimal() or not key or not is_inert(key) for key in keys):
        yield Gap(check.type, "promptfoo can't require a key by its path.")
        return
    one = {"type": "object", "required": keys}
    schema = {"anyOf": [one, {"type": "array", "minItems": 1, "items": one}]}
    yield _assertion("is-json", schema if keys else None, UNFENCED)


def _json_schema_assertions(check: Check, case: Case) -> Assertions:
    schema = check.settings["schema"]
    if _is_portable(schema) and is_inert(schema):
        yield _assertion("is-json", schema, UNFENCED)
    else:
        yield Gap(check.type, "The schema has keywords that promptfoo may read differently.")


def _is_portable(schema: Any) -> bool:
    """Whether a JSON Schema uses only keywords that mean the same in promptfoo."""
    if not isinstance(schema, dict):
        return isinstance(schema, bool)
    parts: list[Any] = []
    for keyword, value in schema.items():
        if keyword == "properties":
            parts += value.values()
        elif keyword in ("anyOf", "oneOf", "allOf"):
            parts += value
        elif keyword in ("items", "additionalProperties", "not"):
            parts.append(value)
        elif keyword not in PLAIN_KEYWORDS:
            return False
    return all(map(_is_portable, parts))


def _judge_assertions(check: Check, case: Case) -> Assertions:
    if not check.rubrics:
        yield Gap(check.type, "promptfoo's grader has another scale, so no pass mark carries over.")
    elif check.settings["needs_background"]:
        yield Gap(check.type, "A ready criterion needs more than promptfoo's grader is shown.")
    else:
        yield from (_assertion("llm-rubric", rubric) for rubric in check.rubrics)
        yield Gap(check.type, OWN_GRADER, is_left_out=False)


def _tools_assertions(check: Check, case: Case) -> Assertions:
    calls, settings = list(map(ToolCall.parse, case.expected_tools)), check.settings
    is_default = (settings["order"], settings["extra"]) == ("any", "allow")
    if not (calls and is_default) or settings["only"] or settings["ignore"]:
        yield Gap(check.type, "promptfoo has no equivalent of its order, extra, only or ignore.")
        return
    with_arguments = [call for call in calls if call.arguments]
    could_share_a_call = any(
        a.name == b.name and not exclude_each_other(a.arguments, b.arguments)
        for a, b in combinations(with_arguments, 2)
    )
    if could_share_a_call or not all(map(_is_plain_call, calls)):
        yield Gap(check.type, "promptfoo would match these names or arguments differently.")
        return
    for name, times in Counter(call.name for call in calls).items():
        yield _assertion("trajectory:tool-used", {"name": name, "min": times})
    for call in with_arguments:
        yield _assertion("trajectory:tool-args-match", {"name": call.name, "args": call.arguments})
    yield Gap(check.type, FROM_A_TRACE, is_left_out=False)


def _forbidden_tools_assertions(check: Check, case: Case) -> Assertions:
    names = check.settings["tools"]
    if all(_is_plain_call(ToolCall(name)) for name in names):
        yield _assertion("not-trajectory:tool-used", list(map(escape_template, names)))
        yield Gap(check.type, FROM_A_TRACE, is_left_out=False)
    else:
        yield Gap(check.type, "promptfoo would match these names differently.")


def _is_plain_call(call: ToolCall) -> bool:
    """Return whether a call has no wildcard, null or reference."""
    if set("*?") & set(call.name) or holds_null(call.arguments or {}):
        return False
    return is_inert([call.name, call.arguments])


WRITERS: dict[str, Callable[[Check, Case], Assertions]] = {
    "contains": _contains_assertions,
    "forbidden": _forbidden_assertions,
    "exact": _exact_assertions,
    "structured": _structured_assertions,
    "label": _label_assertions,
    "regex": _regex_assertions,
    "length": _length_assertions,
    "json": _json_assertions,
    "json_schema": _json_schema_assertions,
    "judge": _judge_assertions,
    "tools": _tools_assertions,
    "forbidden_tools": _forbidden_tools_assertions,
}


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
