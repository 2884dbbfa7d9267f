"""Every expectation of a case is checked, or the case is refused by name."""

import pytest

from evalcore import InputError, evaluate
from evalcore.core.cases import (
    READY_CRITERION_NAMES,
    REFERENCE_SCORERS,
    Case,
    with_extra_as_metadata,
)
from evalcore.evals.scorers.criteria import READY_CRITERIA
from evalcore.evals.scorers.registry import SCORERS, checks_of
from evalcore.evals.scorers.versions import changed_checks
from tests.support.runs import recorded, run

ASKED = {"id": "a", "input": "Hi"}
LENGTH = {"type": "length", "max": 100}


def status_of(fields, output):
    return evaluate([ASKED | fields], lambda _: output).cases[0].status


@pytest.mark.parametrize(
    "beside",
    [
        {"must_not_contain": ["sorry"]},
        {"expected_contains": ["n"]},
        {"scorers": [LENGTH]},
        {"shared_criteria": [{"name": "Polite", "must_not_contain": ["idiot"]}]},
    ],
)
@pytest.mark.parametrize(
    ("output", "status"), [("refund", "pass"), ("billing", "fail"), ({"label": "billing"}, "fail")]
)
def test_a_label_is_checked_beside_any_other_check(beside, output, status):
    assert status_of({"expected_label": "refund"} | beside, output) == status


@pytest.mark.parametrize(
    "scorer",
    [
        LENGTH,
        {"type": "regex", "pattern": r"^\w+\Z"},
        {"type": "forbidden", "phrases": ["sorry"]},
        {"type": "contains", "phrases": ["s"]},
    ],
)
@pytest.mark.parametrize(("output", "status"), [("Paris", "pass"), ("Oslo", "fail")])
def test_a_reference_is_compared_beside_a_scorer_that_ignores_it(scorer, output, status):
    assert status_of({"expected_output": "Paris", "scorers": [scorer]}, output) == status


def test_a_json_reference_is_compared_beside_a_check_of_its_form():
    fields = {"expected_output": {"total": 5}, "scorers": [{"type": "json"}]}
    assert status_of(fields, {"total": 6}) == "fail"


@pytest.mark.parametrize(
    ("judge", "is_exact"),
    [
        ({"criteria": ["faithful"]}, True),
        ({"criteria": ["faithful", "It gives the reference's city."]}, False),
        ({"rubric": "It is right."}, False),
    ],
)
def test_a_judge_takes_the_reference_unless_its_criteria_ignore_it(judge, is_exact):
    case = Case.parse(ASKED | {"expected_output": "Paris", "scorers": [{"type": "judge"} | judge]})
    assert ("exact" in checks_of(case)) == is_exact


@pytest.mark.parametrize(
    ("function", "is_exact"),
    [
        (lambda output, case: len(output) < 10 and case.category != "", True),
        (lambda output, case: len(output) > len(case.expected_output), False),
        (lambda output, case: "expected_output" in case.to_json(), False),
        (lambda output, case: "Paris" in case.model_dump_json(), False),
    ],
)
def test_a_reference_is_compared_unless_a_python_scorer_reads_it(function, is_exact):
    case = ASKED | {"expected_output": "Paris", "scorers": [{"type": "python", "name": "own"}]}
    (result,) = evaluate([case], lambda _: "London", scorers={"own": function}).cases
    assert result.status == ("fail" if is_exact else "pass")
    assert changed_checks(result, since=1) == ({"exact"} if is_exact else set())


def test_a_reference_that_a_local_judge_would_not_see_is_refused():
    judged = {"type": "judge", "criteria": ["It gives the reference's city."]}
    case = ASKED | {"expected_output": "Paris", "scorers": [judged]}
    with pytest.raises(InputError, match="Nothing would check the expected output of a,"):
        evaluate([case], lambda _: "London", judge="local:google/flan-t5-base")


@pytest.mark.parametrize("key", ["with", "times"])
def test_an_expected_call_with_an_unknown_key_is_refused(key):
    with pytest.raises(InputError, match=f"not '{key}'"):
        Case.parse(ASKED | {"expected_tools": [{"name": "refund", "arguments": {}, key: 2}]})


def test_an_expected_call_may_have_a_vendors_keys():
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"id": 1}'}}
    case = Case.parse(ASKED | {"expected_tools": [call | {"result": "Done"}]})
    assert case.expected_tools == [{"name": "refund", "arguments": {"id": 1}}]


def test_the_case_knows_the_scorers_and_criteria_by_their_own_names():
    readers = {name for name, scorer in SCORERS.items() if scorer.uses_reference}
    assert set(REFERENCE_SCORERS) == readers | {"python"}
    assert set(READY_CRITERION_NAMES) == set(READY_CRITERIA)


CHECKS_UNDER_OTHER_NAMES = {
    "not_contains": "must_not_contain",
    "shouldNotInclude": "must_not_contain",
    "forbidden_phrases": "must_not_contain",
    "must_not_call": "forbidden_tools",
    "forbidden_tool": "forbidden_tools",
    "must_call": "expected_tools",
    "contains": "expected_contains",
    "required_keywords": "expected_contains",
    "expected": "expected_output",
    "Expected Answer": "expected_output",
    "expected_intent": "expected_label",
    "expected_docs": "expected_passages",
    "rubrics": "rubric",
    "assert": "scorers",
    "key_facts": "expected_facts",
    "expected_tone": "rubric",
    "expected_delivery": "rubric",
    "should_refuse": "rubric",
    "excludes": "must_not_contain",
}


@pytest.mark.parametrize(
    ("key", "meant"),
    [*CHECKS_UNDER_OTHER_NAMES.items(), ("reference", "expected_output"), ("tag", "tags")],
)
def test_an_unknown_key_in_a_golden_file_is_refused_with_the_right_one(key, meant):
    cases = [ASKED | {"expected_contains": ["Hi"], key: ["refund"]}]
    done = run(cases, recorded(cases))
    assert done.code == 2
    assert f"{key!r} is not a field. Did you mean {meant!r}?" in done.err


def test_other_data_belongs_under_metadata():
    with pytest.raises(InputError, match=r"'plan' is not a field\. Other data belongs under"):
        status_of({"expected_contains": ["Hi"], "plan": "pro"}, "Hi")
    assert status_of({"expected_contains": ["Hi"], "metadata": {"plan": "pro"}}, "Hi") == "pass"


@pytest.mark.parametrize("key", CHECKS_UNDER_OTHER_NAMES)
def test_a_tables_column_that_reads_like_a_check_never_becomes_metadata(key):
    with pytest.raises(InputError, match="is not a field"):
        with_extra_as_metadata(ASKED | {key: "refund"})


@pytest.mark.parametrize("key", ["plan", "notes", "score", "no_of_words", "requires_human"])
def test_a_tables_other_columns_become_metadata(key):
    assert with_extra_as_metadata(ASKED | {key: "x"}) == ASKED | {"metadata": {key: "x"}}
