import json
import random
from contextlib import suppress

import pytest

from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.evals.scorers.grader import preview
from evalcore.evals.scorers.registry import checks_of
from evalcore.formats.other_tools.conversion import FileCase
from evalcore.formats.other_tools.reader import foreign_cases
from evalcore.formats.tables.table import Table
from tests.formats.other_tools.case_files import FAULTS, released_ids, sorted_out
from tests.workspace.logs.table_files import table
from tests.workspace.logs.test_damage import damaged, reshaped

CONFIG = """
defaultTest:
  assert: [{type: not-icontains, value: sorry}]
assertionTemplates:
  polite: {type: llm-rubric, value: Is polite}
tests:
  - description: Says yes
    vars: {answer: Yes}
    assert:
      - {type: icontains, value: "{{answer}}"}
      - {type: javascript, value: output.length > 1}
      - $ref: '#/assertionTemplates/polite'
  - vars: {code: 0042, day: 2026-01-31}
    threshold: 0.5
    assert: [{type: latency, threshold: 100}]
  - file://more.csv
"""
GOLDEN = {
    "input": "Why?",
    "actual_output": "So.",
    "expected_output": "Because.",
    "context": ["a", "b"],
}


def test_promptfoo_tests_become_cases_and_every_lost_check_is_named():
    (first, second), [rejected], warnings = sorted_out(table(CONFIG, "a.yaml"))
    assert (first.input, first.expected_contains, first.must_not_contain) == (
        "Yes",
        ["Yes"],
        ["sorry"],
    )
    assert (first.rubric, second.input) == ("Is polite", {"code": "0042", "day": "2026-01-31"})
    assert first.metadata["checks_left_out"] == [
        {"type": "javascript", "value": "output.length > 1"}
    ]
    left_out = [warning for warning in warnings if "no equivalent" in warning]
    assert [warning.split("'")[2] for warning in left_out] == ["javascript", "latency", "threshold"]
    assert first.id in left_out[0]
    assert "more.csv" in rejected.reason


@pytest.mark.parametrize(
    ("cell", "passes", "fails"),
    [
        ("Note: done", "Note: done", "note: done"),
        ("contains-all:red, blue", "blue and red", "red"),
        ("contains-any:a.b,c", "a.b", "axb"),
        ("not-contains-all:red,blue", "red", "blue\nred"),
        ("not-icontains:Sorry", "Fine", "sorry"),
        ("starts-with:Hi", "Hi there", "Oh, Hi"),
        (r"not-regex:\d", "one", "1"),
        ("not-equals:no", "not", "no"),
        ("is-json", "{}", "{"),
        ('is-json:{"required": ["a"]}', '{"a": 1}', "{}"),
        ('contains-any: "1,000", thousand', "1,000", "1"),
        ("contains-any: yes, sure,", "sure", "no"),
        ('icontains-all: "say ""hi""", "a\\"b",,', 'say "hi" a"b', "say hi ab"),
    ],
)
def test_an_assertion_decides_as_it_did_in_promptfoo(cell, passes, fails):
    [case], _, _ = sorted_out(table([{"q": "Hi", "__expected": cell}], "a.csv"))
    statuses = [
        [score.status for score in preview(case, Response(out)).values()] for out in (passes, fails)
    ]
    assert statuses == [["pass"], ["fail"]]


@pytest.mark.parametrize(
    "cell", ["python:import os", "fn:1", "file://check.js", "contains:file://a"]
)
def test_code_in_a_cell_is_reported_and_never_a_check(cell):
    [case], _, [warning] = sorted_out(table([{"q": "Hi", "__expected": cell}], "a.csv"))
    assert (case.has_checks, "no equivalent" in warning) == (False, True)


def test_ids_outlast_reordering_and_changed_checks():
    def ids(tests):
        return [case.id for case in sorted_out(table(tests, "a.json"))[0]]

    tests = [{"vars": {"q": text}} for text in ("One", "Two", "Three")]
    changed = [test | {"assert": [{"type": "is-json"}]} for test in reversed(tests)]
    assert len(set(ids(tests))) == 3
    assert set(ids(tests)) == set(ids(changed))


def test_deepeval_goldens_are_the_same_from_json_and_csv():
    golden = GOLDEN | {"expected_tools": [{"name": "search"}]}
    [case], _, warnings = sorted_out(table([golden], "a.json"))
    assert (case.input, case.expected_output, case.context) == ("Why?", "Because.", ["a", "b"])
    assert case.expected_tools == [{"name": "search"}]
    assert "expected_tools must be called" in warnings[0]
    assert sorted_out(table([golden | {"context": "a|b"}], "a.csv"))[0] == [case]


def test_a_conversational_golden_needs_a_turn_from_a_person():
    turns = [{"role": r, "content": r[0]} for r in ("user", "assistant", "user", "assistant")]
    rows = [
        {"scenario": "A", "turns": json.dumps(turns), "expected_outcome": "Good"},
        {"scenario": "B"},
    ]
    [case], [rejected], _ = sorted_out(table(rows))
    assert (case.input, case.history, case.rubric, rejected.line) == ("u", turns[:2], "Good", 2)


def test_a_conversational_golden_keeps_its_tool_calls_passages_and_released_id():
    [case], _, _ = sorted_out(Table(FAULTS / "deepeval_turns.json"))
    assert case.history[1:] == [
        {"role": "assistant", "content": "Checking.", "tool_calls": [{"name": "track"}]},
        {"role": "tool", "content": "arrives Friday"},
    ]
    assert case.context == ["Parcel 9 left Leeds"]
    assert case.metadata["tools_called"] == [{"name": "eta", "output": "Friday"}]
    assert released_ids(Table(FAULTS / "deepeval_turns.json")) == ["so-when-0a8e91"]


@pytest.mark.parametrize("key", ["input_parameters", "inputParameters"])
def test_a_turns_tool_call_keeps_its_arguments(key):
    called = {"role": "assistant", "content": "", "tools_called": [{"name": "a", key: {"n": 9}}]}
    turns = [called, {"role": "user", "content": "So?"}]
    [case], _, _ = sorted_out(table([{"id": "mine", "scenario": "A", "turns": turns}]))
    assert case.history[0]["tool_calls"] == [{"name": "a", "arguments": {"n": 9}}]
    assert case.id == "mine"


def test_our_own_files_are_not_foreign():
    assert foreign_cases(table([{"id": "a", "input": "b", "actual_output": "c"}])) is None
    assert foreign_cases(table("{", "a.json")) is None
    assert foreign_cases(table([{"ID": "a", "Input": "b"}, {"Input": "c"}], "a.csv")) is None
    new_row = {"id": "", "status": "", "input": "b", "revision": "", "question": "c"}
    assert foreign_cases(table([new_row], "a.csv")) is None


def test_yaml_that_expands_without_end_or_names_code_is_refused(monkeypatch):
    monkeypatch.setattr("evalcore.formats.tables.yaml_documents.MAX_VALUES", 1000)
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="expands"):
        foreign_cases(table("\n".join(["a0: &a0 x", *levels]), "a.yaml"))
    with pytest.raises(InputError, match="line 1: it is not valid YAML"):
        foreign_cases(table("tests: !!python/name:os.getcwd", "a.yaml"))


def test_damaged_files_give_cases_reasons_or_a_clear_error():
    checks = [
        {"type": kind, "value": "a"} for kind in ("equals", "contains-any", "similar", "regex")
    ]
    tests = [{"vars": {"q": "Hi"}, "assert": checks, "metadata": {"a": 1}}]
    chat = [{"role": "user", "content": [{"type": "text", "text": "a"}], "tool_calls": [{"a": 1}]}]
    samples = [{"input": chat, "target": ["a", "b"], "metadata": {"a": 1}, "contexts": ["a"]}]
    turns = json.loads((FAULTS / "deepeval_turns.json").read_text())
    files = tests, [{"tests": tests, "prompts": ["{{q}}"]}], [GOLDEN], samples, turns
    read = 0
    for seed in range(100):
        chance = random.Random(seed)
        sources = [table(reshaped(rows, chance)) for rows in files]
        for source in (*sources, table(damaged(CONFIG.encode(), chance), "a.yaml")):
            with suppress(InputError):
                read += any(
                    isinstance(each, FileCase) for each in list(foreign_cases(source) or ())
                )
    assert read > 100


@pytest.mark.parametrize(
    ("file", "number"),
    [
        *(("promptfoo/promptfooconfig.yaml", 5), ("promptfoo/tests.csv", 10)),
        *((f"deepeval/{a}goldens.{b}", 15) for a in ("", "convo_") for b in ("csv", "json")),
    ],
)
def test_real_files_give_cases_with_valid_checks(public_data, file, number):
    cases, rejected, _ = sorted_out(Table(public_data / "log-formats" / file))
    assert (len(cases), rejected) == (number, [])
    assert all(checks_of(case) for case in cases)
