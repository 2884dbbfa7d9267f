import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import Environment

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.evals.scorers.grader import preview
from evalcore.evals.scorers.registry import SCORERS
from evalcore.formats.other_tools.promptfoo_vars import (
    EXTERNAL,
    escape_template,
    is_inert,
    unescape_template,
)
from evalcore.formats.other_tools.promptfoo_writer import in_javascript
from evalcore.formats.tables.table import Table
from evalcore.workspace.sync.other_tools import WRITERS, with_checks
from tests.formats.other_tools.case_files import sorted_out
from tests.formats.other_tools.exported_cases import ECHOED, TEMPLATES

HISTORY = [{"role": "user", "content": "Hi {{name}}"}, {"role": "assistant", "content": "Hello"}]
CALLS = [{"name": "book", "arguments": {"cabin": "economy"}}, {"name": "pay"}]
WHOLE = {
    "id": "whole",
    "input": "Book it",
    "history": HISTORY,
    "context": ["Fares vary.", "Bags cost extra."],
    "category": "Booking",
    "kind": "edge",
    "tags": ["new"],
    "expected_contains": ["30 days", "booked"],
    "must_not_contain": ["sorry"],
    "expected_tools": CALLS,
    "forbidden_tools": ["cancel"],
    "rubric": "It is {{polite}}.",
}


def written(tool, *rows):
    cases = (Case.parse({"id": "c", "input": "Hi"} | row) for row in rows)
    return WRITERS[tool](list(map(with_checks, cases)))


def read_back(file, **mapping):
    cases, rejected, warnings = sorted_out(Table(Path(file.name), file.content), **mapping)
    assert rejected == []
    return cases, warnings


def left_out(file):
    return {gap.name for gap in file.gaps if gap.is_left_out}


def passes(case):
    return all(score.status == "pass" for score in preview(case, Response(case.input)).values())


def test_promptfoo_tests_read_back_with_the_same_inputs_and_verdicts():
    file = written("promptfoo", *ECHOED)
    assert left_out(file) == set()
    cases, _ = read_back(file, id="id")
    assert [case.input for case in cases] == [row["input"] for row in ECHOED]
    unread = [case.id for case in cases if not case.has_checks]
    assert unread == ["r12-0", "r12-1", "r12-2"]  # A length in characters is JavaScript.
    ours = {row["id"]: passes(Case.parse(row)) for row in ECHOED if row["id"] not in unread}
    assert {case.id: passes(case) for case in cases if case.has_checks} == ours


@pytest.mark.parametrize("tool", WRITERS)
def test_a_whole_case_reads_back(tool):
    names = ("id", "input", "history", "context", "category", "kind", "tags")
    mapping = {name: name for name in names} if tool == "promptfoo" else {}
    (case,), _ = read_back(written(tool, WHOLE), **mapping)
    assert case.edit(metadata={}) == Case.parse(WHOLE)


@given(st.lists(st.sampled_from([*'{}%#" a\n', "input", "file://", '{{ "" }}'])).map("".join))
def test_an_escaped_text_is_a_template_that_gives_the_text(text):
    template = escape_template(text)
    assert not template.startswith(EXTERNAL)
    assert unescape_template(template) == text
    assert Environment(keep_trailing_newline=True).from_string(template).render(input="x") == text


@pytest.mark.parametrize("text", [*TEMPLATES, "file://{{env.HOME}}"])
def test_no_field_reaches_promptfoo_as_a_reference(text):
    reference = {"$ref": "notes.json"}
    fields = dict.fromkeys(("id", "input", "category", "rubric"), text)
    fields |= {name: [text] for name in ("context", "tags", "must_not_contain", "forbidden_tools")}
    fields["history"] = [{"role": "user", "content": text}]
    fields["expected_tools"] = [{"name": "find", "arguments": {"words": text}}]
    other = {"input": reference, "expected_output": reference}
    tests = json.loads(written("promptfoo", fields, other).content)
    assert is_inert(tests)


def test_data_is_json_text_and_so_stays_one_test():
    file = written("promptfoo", {"input": ["a", "b"], "context": ["c", "d"], "rubric": "Kind."})
    (case,), _ = read_back(file, input="input")
    assert case.input == '["a", "b"]'


def test_a_tool_that_is_expected_by_name_has_empty_parameters_in_deepeval():
    (golden,) = json.loads(written("deepeval", {"expected_tools": ["pay"]}).content)
    assert golden["expected_tools"] == [{"name": "pay", "input_parameters": {}}]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("contains", {"scorers": [{"type": "contains", "phrases": ["a", "b"], "pass_mark": 0.5}]}),
        ("embedding", {"expected_output": "a", "scorers": [{"type": "embedding"}]}),
        ("python", {"scorers": [{"type": "python", "name": "mine"}]}),
        ("number", {"scorers": [{"type": "number", "value": 30}]}),
        ("retrieval", {"expected_passages": ["fares"]}),
        ("regex", {"scorers": [{"type": "regex", "pattern": r"\p{Lu}"}]}),
        ("json", {"scorers": [{"type": "json", "required_keys": ["a.b"]}]}),
        ("json_schema", {"scorers": [{"type": "json_schema", "schema": {"format": "date"}}]}),
        ("judge", {"scorers": [{"type": "judge", "rubric": "Kind.", "scale": "0-10"}]}),
        ("judge", {"scorers": [{"type": "judge", "criteria": ["faithful"]}]}),
        ("tools", {"expected_tools": CALLS, "scorers": [{"type": "tools", "order": "strict"}]}),
        ("tools", {"expected_tools": [CALLS[0], CALLS[0]]}),
        ("tools", {"expected_tools": [{"name": "book", "arguments": {"seat": None}}]}),
        ("forbidden_tools", {"forbidden_tools": ["book*"]}),
        ("exact", {"expected_output": ["{{input}}"]}),
    ],
)
def test_a_check_that_promptfoo_lacks_is_named_and_not_replaced(name, fields):
    file = written("promptfoo", fields)
    assert left_out(file) == {name, "every check"}
    assert json.loads(file.content)[0]["assert"] == []


def test_a_label_beside_other_checks_is_not_made_the_whole_answer():
    fields = {"expected_label": "refund", "expected_contains": ["money"]}
    assert left_out(written("promptfoo", fields)) == set()
    assert json.loads(written("deepeval", fields).content)[0]["expected_output"] is None


def test_deepeval_names_every_check_since_a_golden_holds_no_metric():
    gaps = written("deepeval", WHOLE).gaps
    assert {gap.name: gap.is_left_out for gap in gaps if gap.name in SCORERS} == {
        **dict.fromkeys(("contains", "forbidden", "forbidden_tools"), True),
        **dict.fromkeys(("judge", "tools"), False),
    }


def test_a_case_that_would_make_deepeval_open_a_file_is_left_out():
    file = written("deepeval", {"input": "See [DEEPEVAL:IMAGE:notes.png]"}, WHOLE)
    assert [golden["name"] for golden in json.loads(file.content)] == ["whole"]
    assert [ids for gap, ids in file.gaps.items() if gap.name == "the whole case"] == [["c"]]


def test_what_a_deepeval_golden_must_not_do_goes_to_the_judge():
    golden = {"input": "Hi", "expected_tools": None, "expectations": {"must_not": ["Swear"]}}
    [case], _, _ = sorted_out(Table(Path("goldens.json"), json.dumps([golden]).encode()))
    assert case.rubric == "The answer must not do this: Swear"


@pytest.mark.parametrize(
    "pattern", ["", "(?s)a", "a++", "a{,2}", "(?P<n>a)", "[[:alpha:]]", "[]a]", r"(a)\1", "[😀]"]
)
def test_a_pattern_that_javascript_reads_differently_is_not_translated(pattern):
    assert in_javascript(pattern, lower_case=False) is None
