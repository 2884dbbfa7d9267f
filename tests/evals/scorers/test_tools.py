"""Checks on tool calls and on retrieval."""

import pytest

from evalcore import Case, InputError, evaluate
from evalcore.core.messages import Response, ToolCall
from evalcore.evals.scorers.grader import preview


def call(name, error=None, **arguments):
    return ToolCall(name, arguments, error=error)


def marked(expected, made, **settings):
    scorers = [{"type": "tools"} | settings] if settings else []
    expected = [each.to_plain_json() for each in expected]
    case = Case(id="a", input="?", expected_tools=expected, scorers=scorers)
    (score,) = preview(case, Response("", tuple(made))).values()
    return score


A, B = call("a"), call("b")
SEATS = [{"flight": "H1", "date": "05-20"}, {"flight": "H2", "date": "05-21"}]


@pytest.mark.parametrize(
    ("expected", "made", "settings", "passes"),
    [
        ([call("a", x=1)], [call("a", x=1.0, y=2)], {}, True),
        ([call("a", x={"y": 1})], [call("a", x={"y": 1, "z": 2})], {}, True),
        ([call("a", x=[{"flight": "H1"}, {}])], [call("a", x=SEATS)], {}, True),
        ([call("a", x=[{"flight": "H1"}])], [call("a", x=SEATS)], {}, False),
        ([call("a", x=SEATS)], [call("a", x=SEATS[::-1])], {}, False),
        ([call("a", x=1)], [call("a", x=True)], {}, False),
        ([call("a", x=1)], [call("a", x="1")], {}, False),
        ([call("a", x=None)], [A], {}, True),
        ([A, call("a", x=1)], [call("a", x=1), call("a", x=2)], {}, True),
        ([A, A], [A], {}, False),
        ([A], [call("a", "Error")], {}, False),
        ([A], [call("a", "Error"), A], {"extra": "forbid"}, True),
        ([A], [A, B], {"extra": "forbid"}, False),
        ([], [], {"extra": "forbid"}, True),
        ([], [A], {"extra": "forbid"}, False),
        ([A, B], [A, call("c")], {"extra": "forbid", "only": ["a"]}, True),
        ([A, B], [B, A], {}, True),
        ([A, B], [B, A], {"order": "strict"}, False),
        ([A, B], [B, A, call("c"), B], {"order": "strict"}, True),
        ([call("a", x=1, why="So")], [call("a", x=1, why="Well")], {"ignore": "why"}, True),
        ([call("a", x=[{"date": "1"}] * 2)], [call("a", x=SEATS)], {"ignore": ["x.date"]}, True),
        ([call("a", x=[{"date": "1"}] * 2)], [call("a", x=SEATS)], {"ignore": ["x[*].date"]}, True),
        ([call("a", x=[{"date": "1"}] * 2)], [call("a", x=SEATS)], {"ignore": ["x.0.date"]}, False),
    ],
)
def test_calls_match(expected, made, settings, passes):
    assert (marked(expected, made, **settings).status == "pass") == passes


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (
            [call("book", cabin="business")],
            "book was called with cabin=business; expected economy.",
        ),
        ([call("book")], "book was called without cabin; expected economy."),
        ([call("search")], "book was not called; it called search."),
        ([call("book", "Error: full")], "book was called, but it failed: “Error: full”."),
        ([ToolCall("book", '{"cab')], 'book was called with unreadable arguments: {"cab.'),
    ],
)
def test_a_failure_says_what_a_person_would(made, reason):
    assert marked([call("book", cabin="economy")], made).reason == reason


def test_a_forbidden_tool_fails_even_when_its_call_failed():
    case = {"id": "a", "input": "?", "forbidden_tools": ["refund"]}
    reply = {"output": "No.", "tool_calls": [{"name": "refund", "error": "Denied"}]}
    (result,) = evaluate([case], lambda _: reply).cases
    assert (result.reason, result.failed_in) == ("It called refund, which is forbidden.", "tools")


def test_a_response_of_only_calls_passes_a_case_that_expects_them():
    case = {"id": "a", "input": "?", "expected_tools": ["a"], "must_not_contain": ["sorry"]}
    assert evaluate([case], lambda _: {"tool_calls": [{"name": "a"}]}).passed == 1


@pytest.mark.parametrize("check", [{"expected_label": "x"}, {"expected_output": "x"}])
def test_a_check_on_calls_turns_off_no_check_on_the_answer(check):
    case = {"id": "a", "input": "?", "scorers": [{"type": "tools", "extra": "forbid"}]} | check
    assert evaluate([case], lambda _: {"output": "y", "tool_calls": []}).failed == 1


def test_a_python_scorer_can_ask_for_the_calls():
    case = {"id": "a", "input": "?", "scorers": [{"type": "python", "name": "once"}]}
    scorers = {"once": lambda output, case, tool_calls: tool_calls == [{"name": "a"}]}
    assert evaluate([case], lambda _: {"tool_calls": [{"name": "a"}]}, scorers=scorers).passed == 1


FOUND = [
    {"id": "12", "text": "Returns take\n30 days in all."},
    "Bikes ship in 2 days.",
    {"id": "c"},
]


@pytest.mark.parametrize(
    ("expected", "settings", "score"),
    [
        (["12", "c"], {}, 1),
        (["bikes ship in 2 days."], {}, 1),
        (["Returns take 30 days"], {}, 1),
        (["30", "2"], {}, 0),
        (["12", "c"], {"k": 2}, 0.5),
    ],
)
def test_retrieval_is_the_share_of_expected_passages(expected, settings, score):
    case = Case(
        id="a", input="?", expected_passages=expected, scorers=[{"type": "retrieval"} | settings]
    )
    assert preview(case, Response("", context=FOUND))["retrieval"].score == score


def test_a_cases_own_passages_are_not_taken_for_retrieved_ones():
    case = {"id": "a", "input": "?", "context": FOUND, "expected_passages": ["12"]}
    assert evaluate([case], str).cases[0].reason == "The target returned no passages."


def test_retrieval_needs_expected_passages():
    with pytest.raises(InputError, match="needs expected_passages"):
        evaluate([{"id": "a", "input": "?", "scorers": [{"type": "retrieval"}]}], str)


def test_a_run_says_whether_retrieval_or_the_answer_failed():
    checks = {"input": "?", "expected_contains": ["14 days"]}
    cases = [checks | {"id": name, "expected_passages": [name]} for name in ("12", "13")]
    results = evaluate(cases, lambda _: {"output": "30 days", "context": FOUND})
    assert results.to_json()["failed_in"] == {"retrieval": ["13"], "answer": ["12"]}


@pytest.mark.parametrize("listed", ["refund, cancel", ["refund "], "cancel;refund"])
def test_forbidden_tools_are_found_however_they_are_listed(listed):
    case = Case(id="a", input="?", forbidden_tools=listed)
    assert preview(case, Response("", (call("refund"),)))["forbidden_tools"].status == "fail"


def test_expected_arguments_are_read_or_refused_and_never_dropped():
    case = {"id": "a", "input": "?", "expected_tools": [{"name": "f", "parameters": {"x": 1}}]}
    assert Case.parse(case).expected_tools == [{"name": "f", "arguments": {"x": 1}}]
    with pytest.raises(InputError, match="not 'params'"):
        Case.parse(case | {"expected_tools": [{"name": "f", "params": {"x": 1}}]})


def test_the_gate_names_a_check_that_an_earlier_import_made_metadata():
    case = {"id": "a", "input": "?", "expected_contains": "ok"}
    case["metadata"] = {"must_not_call": ["refund"]}
    (note,) = evaluate([case], lambda _: "ok").gate.notes
    assert note.endswith("Did you mean forbidden_tools?")


def test_an_expected_text_does_not_match_inside_a_longer_number():
    case = Case(id="a", input="?", expected_passages=["5 days from delivery"])
    found = [Response("", (), [f"You have {days} days from delivery."]) for days in (5, 15)]
    assert [preview(case, each)["retrieval"].status for each in found] == ["pass", "fail"]
