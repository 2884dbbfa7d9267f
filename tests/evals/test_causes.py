import pytest

from benchmarks import agents
from evalcore import evaluate, load_results

BOOK = {"name": "book", "arguments": {"seat": "1A"}}
CANCEL = {"name": "cancel"}


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        ([], "missing_call"),
        ([CANCEL], "wrong_tool"),
        ([BOOK | {"arguments": {"seat": "9F"}}], "wrong_argument"),
        ([BOOK | {"error": "Full"}], "failed_call"),
        ([BOOK, CANCEL], "extra_call"),
    ],
)
def test_a_fault_in_the_calls_outranks_the_answer_that_it_spoils(made, cause):
    case = {"id": "a", "input": "Book 1A", "expected_tools": [BOOK], "expected_contains": ["1A"]}
    case["scorers"] = [{"type": "tools", "extra": "forbid"}]
    results = evaluate([case], lambda text: {"output": "Done.", "tool_calls": made})
    assert results.causes == {cause: ["a"]}


def test_causes_are_saved_commonest_first_and_leave_out_passes_and_errors():
    answers = {"a": "30 days", "b": "", "c": "A month", "d": "Two weeks"}
    cases = [{"id": name, "input": name, "expected_contains": ["30"]} for name in "abcde"]
    evaluate(cases, lambda text: answers[text]).save("results.json")
    causes = load_results("results.json").to_json()["causes"]
    assert list(causes.items()) == [("missing_fact", ["c", "d"]), ("empty_answer", ["b"])]


def test_every_failure_of_a_real_agent_gets_a_cause(public_data, tmp_path):
    causes = agents.by_tool_check(agents.conversations(), tmp_path).causes
    assert sum(map(len, causes.values())) == 112
    assert "other" not in causes
