"""Other tools' checks on tool calls keep their meaning, or a warning names them."""

import json

import pytest

from evalcore.core.messages import Response, ToolCall
from evalcore.evals.scorers.grader import preview
from evalcore.formats.tables.table import Table
from tests.formats.other_tools.case_files import sorted_out
from tests.workspace.logs.table_files import table

USED, SEQUENCE = "trajectory:tool-used", "trajectory:tool-sequence"
ARGUMENTS, F1 = "trajectory:tool-args-match", "tool-call-f1"
FIND_7, FIND_8 = ToolCall("find", {"id": 7, "full": True}), ToolCall("find", {"id": 8})


def check(kind, value, **settings):
    return {"type": kind, "value": value, **settings}


def with_id(number):
    return check(ARGUMENTS, {"name": "find", "args": {"id": number}})


def read(*checks):
    test = {"vars": {"q": "Hi"}, "assert": list(checks)}
    [case], _, warnings = sorted_out(table([{"tests": [test]}]))
    return case, warnings


def passes(case, calls):
    made = tuple(ToolCall(call) if isinstance(call, str) else call for call in calls)
    return all(score.status == "pass" for score in preview(case, Response("So.", made)).values())


@pytest.mark.parametrize(
    ("checks", "passing", "failing"),
    [
        ([check(USED, "a")], ["a", "baa"], ["", "b"]),
        ([check(USED, ["a", "b", "a"])], ["ba", "abc"], ["a"]),
        ([check(USED, {"name": "a", "min": 2})], ["aa", "abaa"], ["ab"]),
        ([check(USED, {"pattern": "a", "min": 0, "max": 0})], ["", "b"], ["a"]),
        ([check(f"not-{USED}", ["a", "b"])], ["", "c"], ["a", "cb"]),
        ([check(SEQUENCE, ["a", {"name": "b"}])], ["ab", "bacb"], ["ba", "a"]),
        ([check(SEQUENCE, {"steps": ["a", "b"], "mode": "exact"})], ["ab"], ["ba", "abb", "acb"]),
        ([check(F1, "a, b")], ["ab", "ba"], ["a", "abc"]),
        ([check(F1, ["a"], threshold=1)], ["a"], ["", "ab"]),
        ([check(USED, "c"), check(SEQUENCE, ["a", "b"])], ["cab", "acb", "abc"], ["ab", "bac"]),
        ([check(F1, "b,a"), check(SEQUENCE, ["a", "b"])], ["ab"], ["ba", "abc"]),
        ([check(USED, "find"), with_id(7)], [[FIND_7], [FIND_8, FIND_7]], [[FIND_8]]),
        ([with_id(7), with_id(8), with_id(7)], [[FIND_8, FIND_7]], [[FIND_7]]),
        ([with_id(7), check(SEQUENCE, ["find", "b"])], [[FIND_7, "b"]], [[FIND_8, "b"]]),
        ([{"type": "assert-set", "assert": [check(USED, "a")]}, check(USED, "a")], ["a"], [""]),
    ],
)
def test_promptfoos_tool_checks_pass_and_fail_the_same_calls(checks, passing, failing):
    case, _ = read(*checks)
    assert "checks_left_out" not in case.metadata
    assert [calls for calls in passing + failing if passes(case, calls)] == passing


@pytest.mark.parametrize(
    "assertion",
    [
        check(USED, "search_*"),
        check(USED, []),
        check(USED, {"name": "a", "max": 2}),
        check(USED, {"name": "a", "min": 10**9}),
        check(USED, {"name": "a", "type": "command"}),
        check(USED, "a", weight=0),
        check(f"not-{USED}", {"name": "a", "min": 2}),
        check(f"not-{SEQUENCE}", ["a", "b"]),
        check(SEQUENCE, {"steps": ["a", "b"], "mode": "any"}),
        check(SEQUENCE, {"steps": ["a", "{{ tool | lower }}"]}),
        check(ARGUMENTS, {"name": "a", "args": {"n": 1}, "mode": "exact"}),
        check(ARGUMENTS, {"name": "a", "args": {"n": 1}, "defaults": {"n": 1}}),
        check(ARGUMENTS, {"name": "a", "args": {"n": None}}),
        check(ARGUMENTS, {"name": "a", "args": "n"}),
        check(ARGUMENTS, "a"),
        check(F1, ["a", "b"], threshold=0.8),
        check(F1, None),
        check(f"not-{F1}", ["a"]),
        check("trajectory:step-count", {"max": 3}),
        check("trajectory:goal-success", "Books the flight"),
        check("context-faithfulness", None, threshold=0.9),
        {"type": "is-valid-openai-tools-call"},
    ],
)
def test_one_with_no_equivalent_is_named_and_checks_nothing(assertion):
    case, [warning] = read(assertion)
    assert not case.has_checks
    assert case.metadata["checks_left_out"] == [assertion]
    assert repr(assertion["type"]) in warning


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (check(SEQUENCE, ["a", "b"]), check(SEQUENCE, ["b", "c"])),
        (check(SEQUENCE, ["a", "b"]), check(USED, {"name": "a", "min": 2})),
        (check(SEQUENCE, ["find", "find"]), with_id(7)),
        (check(F1, ["a"]), check(USED, ["a", "b"])),
        (with_id(7), check(ARGUMENTS, {"name": "find", "args": {"full": True}})),
    ],
)
def test_one_that_cannot_join_the_others_is_left_out(first, second):
    case, _ = read(first, second)
    assert case.metadata["checks_left_out"] == [second]
    assert case.content_hash == read(first)[0].content_hash


def test_what_differs_is_named():
    _, warnings = read(check(F1, ["a"]))
    assert "A tool call that fails" in warnings[0]
    assert "second call" in warnings[1]


def test_tool_checks_are_read_from_cells_and_change_no_id():
    rows = [{"q": "Hi", "__expected1": f"{F1}:a,b", "__expected2": f"not-{USED}:c"}]
    [case], _, _ = sorted_out(table(rows, "a.csv"))
    assert (case.expected_tools, case.forbidden_tools) == ([{"name": "a"}, {"name": "b"}], ["c"])
    assert case.id == read()[0].id


def golden(file="a.json", **fields):
    [case], _, warnings = sorted_out(table([{"input": "Where?", **fields}], file))
    return case, warnings


@pytest.mark.parametrize("key", ["input_parameters", "inputParameters", "arguments"])
@pytest.mark.parametrize("own", [{}, {"category": "Orders"}])
def test_deepevals_expected_tools_keep_their_arguments(key, own):
    case, _ = golden(expected_tools=[{"name": "find", key: {"id": 7}}], **own)
    assert case.expected_tools == [{"name": "find", "arguments": {"id": 7}}]
    assert case.id == golden(actual_output="Here.")[0].id


@pytest.mark.parametrize("cell", ["a;b", "a|b", '["a", "b"]', json.dumps([{"name": "a"}, "b"])])
def test_deepevals_tools_are_read_from_a_cell(cell):
    assert golden("a.csv", expected_tools=cell)[0].expected_tools == [{"name": "a"}, {"name": "b"}]


@pytest.mark.parametrize(
    "tools", [[{"description": "a"}], [{"name": "a", "input_parameters": 1}], "ToolCall(name='a')"]
)
def test_unreadable_expected_tools_are_named(tools):
    case, [warning] = golden(expected_tools=tools)
    assert not case.has_checks
    assert "expected_tools has no equivalent" in warning


def test_an_expected_tools_output_is_named_and_not_checked():
    case, warnings = golden(expected_tools=[{"name": "find", "output": "Leeds"}])
    assert case.expected_tools == [{"name": "find"}]
    assert "The output of one" in warnings[1]


def test_the_tools_that_were_called_are_replayed_and_never_expected():
    called = [{"name": "find", "input_parameters": {"id": 7}, "output": "Leeds"}, {"name": "log"}]
    case, _ = golden(tools_called=called)
    assert case.tool_results == [{"name": "find", "arguments": {"id": 7}, "result": "Leeds"}]
    assert not case.has_checks


def test_our_own_fields_beside_expected_tools_are_kept():
    case, _ = golden(expected_tools=["find"], forbidden_tools=["refund"])
    assert (case.forbidden_tools, case.metadata) == (["refund"], {})


def test_deepevals_own_fixture(public_data):
    cases, _, _ = sorted_out(Table(public_data / "log-formats" / "deepeval" / "goldens.csv"))
    assert cases[1].expected_tools == [{"name": "calculator", "arguments": {"query": "5 * 7"}}]
