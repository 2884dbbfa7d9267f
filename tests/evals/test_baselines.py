"""A baseline is compared only with what it can be compared with, and like with like."""

import json
from pathlib import Path

import pytest

from evalcore import CannotMeasureError, Case, compare, evaluate
from evalcore.core.cases import id_digest
from evalcore.core.results import CaseResult, Trial
from evalcore.evals.scorers.versions import changed_checks
from evalcore.formats.baseline import follow_export
from tests.evals.test_finished_answers import CALL, completion
from tests.support.runs import echoes, run, write
from tests.support.shell import evalcore, ok

EVERY_TRIAL = "--trials", 3, "--every-trial", "--threshold", 0


def outputs(cases, **passes):
    """A recorded target of three trials, of which the named cases pass only so many."""
    rows = [
        {"id": case["id"], "output": case["input"] if n < passes.get(case["id"], 3) else "wrong"}
        for case in cases
        for n in range(3)
    ]
    return f"recorded:{write('outputs.json', rows)}"


def save_baseline(cases, target, *options):
    run(cases, target, "--out", "first.json", *options)
    return ok("baseline", "first.json", "--out", "baseline.json")


def as_released(baseline, status="pass"):
    """Write a baseline as release 0.2.0 would have."""
    outcomes = [
        {"id": each["id"], "content": each["content"], "status": status}
        for each in baseline["outcomes"]
    ]
    write("baseline.json", {"format": 1, "target": "bot", "judge": None, "outcomes": outcomes})


@pytest.mark.parametrize("file", ["baseline.json", "first.json"])
def test_under_every_trial_a_case_that_turns_flaky_is_a_drop(file):
    cases = echoes(10)
    save_baseline(cases, outputs(cases), *EVERY_TRIAL)
    done = run(cases, outputs(cases, c0=2), "--baseline", file, *EVERY_TRIAL)
    assert done.code == 1
    assert "Overall fell from 100.0% to 90.0%" in done.err


@pytest.mark.parametrize(("passes", "code"), [(2, 0), (1, 0), (0, 1)])
def test_under_every_trial_a_flaky_must_pass_case_may_stay_flaky(passes, code):
    cases = echoes(3, must_pass=True)
    save_baseline(cases, outputs(cases, c0=2), *EVERY_TRIAL)
    again = run(cases, outputs(cases, c0=passes), "--baseline", "baseline.json", *EVERY_TRIAL)
    assert again.code == code


@pytest.mark.parametrize(("passes", "code"), [(3, 0), (2, 3), (0, 1)])
def test_a_baseline_without_counts_of_trials_says_nothing_of_a_flaky_case(passes, code):
    cases = echoes(10)
    as_released(save_baseline(cases, outputs(cases), *EVERY_TRIAL))
    again = run(cases, outputs(cases, c0=passes), "--baseline", "baseline.json", *EVERY_TRIAL)
    assert again.code == code


LABEL = {"expected_label": "refund", "must_not_contain": ["sorry"]}
FORBIDS = {"forbidden_tools": ["refund"]}
LENGTH = {"expected_output": "Paris", "scorers": [{"type": "length", "max": 9}]}


def against_released_baseline(fields, row):
    cases = [{"id": "a", "input": "?"} | fields]
    target = f"recorded:{write('outputs.json', [{'id': 'a'} | row])}"
    as_released(save_baseline(cases, target))
    return run(cases, target, "--baseline", "baseline.json", "--threshold", 0)


@pytest.mark.parametrize(
    ("fields", "row", "check"),
    [
        (LABEL, {"output": "billing"}, "label"),
        (LENGTH, {"output": "Oslo"}, "exact"),
        (FORBIDS, {"output": completion("tool_calls", tool_calls=[CALL])}, "forbidden_tools"),
        (FORBIDS, {"output": {"text": "Done.", "toolCalls": [CALL]}}, "forbidden_tools"),
    ],
)
def test_a_check_that_changed_since_the_baseline_is_no_regression(fields, row, check):
    done = against_released_baseline(fields, row)
    assert done.code == 3
    assert f"decided the check {check} differently, in 1 case (a)" in done.err
    assert "evalcore baseline NEW" in done.err


@pytest.mark.parametrize(
    ("fields", "row"),
    [
        (LABEL, {"output": {"label": "billing"}}),
        ({"expected_label": "refund"}, {"output": "billing"}),
        ({"expected_output": "Paris", "must_not_contain": ["x"]}, {"output": "Oslo"}),
        (FORBIDS, {"output": "Done.", "tool_calls": [CALL]}),
    ],
)
def test_a_check_that_did_not_change_still_finds_a_regression(fields, row):
    assert against_released_baseline(fields, row).code == 1


def test_rescoring_the_old_run_gives_a_baseline_that_compares():
    against_released_baseline(LABEL, {"output": "billing"})
    evalcore("rescore", "first.json", "--out", "new.json")
    ok("baseline", "new.json", "--out", "baseline.json")
    gated = "--target", "recorded:outputs.json", "--baseline", "baseline.json", "--threshold", 0
    assert ok("run", "golden.json", *gated)["gate"]["changes"]["broke"] == []


def test_runs_of_two_scoring_versions_are_not_compared_on_a_changed_check():
    new = evaluate([{"id": "a", "input": "?"} | LABEL], lambda _: "billing")
    with pytest.raises(CannotMeasureError, match="decided the check label differently"):
        compare(new, new.model_copy(update={"scoring_version": 1}))


@pytest.mark.parametrize(
    ("scorer", "check"),
    [({"type": "grounded"}, "grounded"), ({"type": "consistent", "name": "same"}, "same")],
)
def test_the_checks_that_stem_words_changed_in_version_2(scorer, check):
    case = Case.parse({"id": "a", "input": "?", "rubric": "Kind", "scorers": [scorer]})
    result = CaseResult.of(case, [Trial(status="pass")])
    assert changed_checks(result, since=1) == {check}
    assert changed_checks(result, since=2) == set()


def test_a_run_from_before_a_check_changed_is_refused_with_the_cause_and_can_be_rescored():
    evaluate(echoes(2), str.lower).save("a.json")
    criterion = {"name": "Brief", "must_not_contain": ["c1"]}
    evaluate(echoes(2, shared_criteria=[criterion]), str.lower).save("b.json")
    refused = evalcore("compare", "a.json", "b.json")
    assert "The checks of 2 cases changed between these runs (shared criteria)" in refused.err
    evalcore("rescore", "a.json", "--like", "b.json", "--out", "again.json")
    assert ok("compare", "again.json", "b.json")["a"]["passed"] == 1


RENAMED = echoes(2, tags=["old"])
RENAMED[0] |= {"id": "new", "renamed_from": [id_digest("c0")], "tags": ["new"]}


def test_a_baseline_follows_a_renamed_case():
    save_baseline(echoes(2), outputs(echoes(2)), "--trials", 3)
    options = "--baseline", "baseline.json", "--trials", 3
    changes = run(RENAMED, outputs(RENAMED, new=0), *options).json["gate"]["changes"]
    assert {name: ids for name, ids in changes.items() if ids} == {"broke": ["new"]}
    assert run(RENAMED, outputs(RENAMED), *options, "--tag", "old").code == 0


def test_a_baseline_file_is_given_the_new_id_and_a_results_file_is_left_alone():
    save_baseline(echoes(2), outputs(echoes(2)), "--trials", 3)
    cases = list(map(Case.parse, RENAMED))
    assert [follow_export(Path(name), cases) for name in ("baseline.json", "first.json")] == [
        True,
        False,
    ]
    saved = json.loads(Path("baseline.json").read_bytes())
    assert [each["id"] for each in saved["outcomes"]] == ["c1", "new"]
