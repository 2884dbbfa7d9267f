"""Scenarios cut from logs, and played from the logged messages with no key."""

import pytest

from evalcore import evaluate
from evalcore.evals.scenarios.transcripts import failure_in, parting_turn
from tests.support.bookings import BOOKING, SAID, agent, logged_call, scenario_suite
from tests.support.shell import ok

pytestmark = pytest.mark.model
HOURS = "Luigi closes at 23:00 on every day of the week."


@pytest.fixture
def scenario():
    suite, case_id = scenario_suite()
    return suite.cases.get(case_id).as_suggested


def said_in(result):
    return [each.text for each in result.trials[0].transcript if each.role == "user"]


def test_only_the_calls_that_change_state_are_required(scenario):
    assert scenario.to_json()["expected_tools"] == [{"name": "book_table", "arguments": BOOKING}]
    assert (scenario.input, scenario.scenario.messages) == (SAID[0], SAID[1:])
    assert scenario.scenario.knows == BOOKING


def test_the_person_answers_questions_in_the_order_they_are_asked(scenario):
    results = evaluate([scenario], agent(order=("time", "name")))
    assert results.cases[0].status == "pass"
    assert said_in(results.cases[0])[:4] == [SAID[0], SAID[2], SAID[1], SAID[3]]
    assert "logged" in results.to_json()["simulator"]


@pytest.mark.parametrize(
    ("fault", "turn", "call"),
    [
        ({"books": None}, 4, None),
        ({"books": BOOKING | {"time": "20:00"}}, 4, "book_table"),
        ({"cancels_first": True}, 1, "cancel_table"),
    ],
)
def test_a_failure_is_placed_at_its_turn(scenario, fault, turn, call):
    (result,) = evaluate([scenario], agent(**fault)).cases
    found = failure_in(scenario, result.trials[0])
    assert (result.status, found.turn, found.call and found.call.name) == ("fail", turn, call)
    assert parting_turn(scenario, result.trials[0]) <= turn


def test_a_failed_turn_becomes_a_regression_case_that_the_good_agent_passes():
    suite, case_id = scenario_suite()
    scenario, bad = suite.cases.get(case_id).as_suggested, agent(books=None)
    (result,) = evaluate([scenario], bad).cases
    case = suite.cases.get(suite.cases.add_from_scenario(scenario, result.trials[0])).case
    assert (case.kind, case.scenario, case.input) == ("regression", None, "Yes, please.")
    assert [evaluate([case], each).cases[0].status for each in (bad, agent())] == ["fail", "pass"]


def test_the_reviewer_says_which_tools_change_state():
    suite, case_id = scenario_suite()
    assert suite.cases.tools() == {"book_table": True, "get_hours": False}
    ok("logs", "tools", "--changing", "get_hours", "--changing", "book_table")
    expected = suite.cases.get(case_id).as_suggested.to_json()["expected_tools"]
    assert [each["name"] for each in expected] == ["get_hours", "book_table"]


@pytest.mark.parametrize(
    ("output", "tool", "status"),
    [
        (HOURS, "find_hours", "pass"),
        (HOURS, "cancel_table", "fail"),
        ("I can't say.", "get_hours", "fail"),
    ],
)
def test_a_lookup_must_be_told_to_the_person_and_change_nothing(output, tool, status):
    suite, _ = scenario_suite()
    asked = {"role": "user", "content": "When does Luigi close?"}
    lookup = logged_call("get_hours", {"name": "Luigi"}, "23:00")
    told = {"role": "assistant", "content": HOURS}
    suite.logs.add([{"id": "hours", "messages": [asked, *lookup, told]}])
    case = suite.cases.get(suite.cases.cut(suite.logs.get("hours"), whole=True)).as_suggested
    reply = {"output": output, "tool_calls": [{"name": tool, "arguments": {}}]}
    assert evaluate([case], lambda message: reply).cases[0].status == status


def test_a_scenario_is_exported_and_runs_from_the_file():
    suite, case_id = scenario_suite()
    ok("cases", "suggest", case_id)
    ok("cases", "approve", case_id, "--reviewer", "Bo")
    suite.export("evals")
    assert evaluate("evals", agent()).cases[0].status == "pass"


def test_erasing_the_log_erases_the_scenario_and_its_regression_case():
    suite, case_id = scenario_suite()
    scenario = suite.cases.get(case_id).as_suggested
    (result,) = evaluate([scenario], agent(books=None)).cases
    suite.cases.add_from_scenario(scenario, result.trials[0])
    ok("logs", "erase", "booking", "--reason", "Asked")
    assert "Luigi" not in str([each.case.to_json() for each in suite.cases.list()])
