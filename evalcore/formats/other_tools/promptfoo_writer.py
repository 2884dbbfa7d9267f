"""Cases as a file of promptfoo's tests."""

from collections.abc import Iterator, Sequence
from typing import Any

from evalcore.core.cases import QUESTION_FIELDS, Case
from evalcore.core.disk import json_bytes
from evalcore.core.text import as_text
from evalcore.formats.other_tools.foreign_file import (
    Check,
    CheckedCases,
    ForeignFile,
    Gap,
    ids_by_gap,
)
from evalcore.formats.other_tools.promptfoo_assertions import assertions_of
from evalcore.formats.other_tools.promptfoo_vars import EXTERNAL, escaped, is_inert

FILE = "promptfoo-tests.json"
UNCHECKED = Gap("every check", "These tests have no assertion, so they pass until you add one.")
ESCAPED = (
    "Its braces or prefix are escaped, so that promptfoo runs nothing in it. A text prompt gets "
    "the text as typed, but a JSON prompt gets the escapes."
)
AS_JSON_TEXT = "It is written as JSON text, since promptfoo would follow a reference in it."


def write_tests(cases: CheckedCases) -> ForeignFile:
    """Write one test for each case, with its fields as the variables."""
    tests = {case.id: _test(case, checks) for case, checks in cases}
    content = json_bytes([test for test, _ in tests.values()])
    gaps = ids_by_gap((case_id, own) for case_id, (_, own) in tests.items())
    return ForeignFile(FILE, content, len(tests), gaps)


def _test(case: Case, checks: Sequence[Check]) -> tuple[dict[str, Any], list[Gap]]:
    assertions, gaps = [], []
    for check in checks:
        for each in assertions_of(check, case):
            if isinstance(each, Gap):
                gaps.append(each)
            else:
                assertions.append(each | {"metric": check.type})
    if not assertions:
        gaps.append(UNCHECKED)
    fields = case.to_json()
    given = {name: fields[name] for name in QUESTION_FIELDS if name in fields}
    gaps += [gap for name, value in given.items() for gap in _variable_gaps(name, value)]
    variables = {name: _variable(value) for name, value in given.items()}
    filing = {"id": _name(case.id), "category": _name(case.category), "kind": case.kind}
    test = {
        "description": _name(case.id),
        "vars": variables,
        "assert": assertions,
        "metadata": filing | ({"tags": list(map(_name, case.tags))} if case.tags else {}),
    }
    if any(isinstance(value, list) for value in variables.values()):
        test["options"] = {"disableVarExpansion": True}
    return test, gaps


def _variable(value: Any) -> Any:
    if not isinstance(value, str):
        return value if is_inert(value) else escaped(as_text(value))
    last_line_break = "\n" if value.endswith("\n") else ""  # promptfoo takes one off.
    return escaped(value) + last_line_break


def _variable_gaps(name: str, value: Any) -> Iterator[Gap]:
    if name != "input":
        reason = f"It is the variable {name}, which your prompt or provider must send."
        yield Gap(name, reason, is_left_out=False)
    if not isinstance(value, str) and not is_inert(value):
        yield Gap(name, AS_JSON_TEXT, is_left_out=False)
    elif isinstance(value, str) and escaped(value) != value:
        yield Gap(name, ESCAPED, is_left_out=False)


def _name(text: str) -> str:
    """Write an id, a category or a tag. No escape is undone there, so a space breaks the markup."""
    if is_inert(text):
        return text
    return (" " if text.startswith(EXTERNAL) else "") + text.replace("{", "{ ")
