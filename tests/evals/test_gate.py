import json
from pathlib import Path

import pytest

from benchmarks.gate_simulation import Target, a_fifth_flaky, simulate
from tests.support.runs import JUDGE, MODEL, echoes, recorded, run, verdict, write
from tests.support.shell import evalcore, ok

RULES = pytest.mark.parametrize("rule", ["fixed", "significant"])


def names(number, prefix="c"):
    return [f"{prefix}{n}" for n in range(number)]


def baseline(cases, failing=()):
    run(cases, recorded(cases, failing), "--out", "first.json")
    ok("baseline", "first.json", "--out", "baseline.json")


def gated(cases, failing=(), *options, missing=(), threshold=0):
    target = recorded(cases, failing, missing)
    return run(cases, target, "--baseline", "baseline.json", "--threshold", threshold, *options)


@pytest.mark.parametrize(("failing", "code"), [(3, 0), (4, 1)])
def test_the_default_threshold_is_90_percent_inclusive(failing, code):
    assert run(echoes(30), recorded(echoes(30), names(failing))).code == code


def test_the_threshold_applies_with_a_baseline_and_names_the_weak_category():
    cases = echoes(5, category="Orders") + echoes(5, "r", category="Refunds")
    baseline(cases, names(3, "r"))
    done = gated(cases, names(3, "r"), threshold=0.9)
    assert done.code == 1
    assert "Weakest: Refunds (2 of 5)." in done.err


@RULES
def test_a_category_that_collapses_fails_although_the_total_stays(rule):
    cases = echoes(176, category="general") + echoes(24, "s", category="safety")
    baseline(cases, names(12))
    done = gated(cases, names(12, "s"), "--gate", rule, threshold=0.9)
    assert (done.code, done.json["score"]) == (1, 0.94)
    [reason] = done.json["gate"]["reasons"]
    assert "safety fell from 100.0% to 50.0%" in reason
    assert "s11" in reason


@pytest.mark.parametrize(
    ("failing", "options", "code"),
    [
        (["a0", "b0"], [], 0),
        (["a0", "b0", "c0"], [], 1),
        (["a0", "b0", "c0"], ["--max-drop", 3], 0),
        (["a0", "a1"], [], 1),
        (["a0", "a1"], ["--max-category-drop", 10], 0),
    ],
)
def test_the_fixed_rule_allows_2_points_overall_and_5_in_a_category(failing, options, code):
    cases = [case for name in "abcde" for case in echoes(20, name, category=name)]
    baseline(cases)
    assert gated(cases, failing, *options).code == code


def test_the_significant_rule_lets_noise_by_and_says_what_it_could_detect():
    baseline(echoes(100), ["c98", "c99"])
    assert gated(echoes(100), names(5)).code == 1
    done = gated(echoes(100), names(5), "--gate", "significant")
    assert done.code == 0
    assert done.json["gate"]["p_values"]["Overall"] == pytest.approx(29 / 128)
    assert "smallest overall drop" in done.json["gate"]["notes"][0]


def test_a_set_too_small_for_the_test_says_so():
    baseline(echoes(3))
    assert (
        "can detect no drop"
        in gated(echoes(3), (), "--gate", "significant").json["gate"]["notes"][0]
    )


@pytest.mark.parametrize(("fields", "code"), [({}, 1), ({"family": "one"}, 0)])
def test_paraphrases_that_break_together_are_one_piece_of_evidence(fields, code):
    cases = echoes(40) + echoes(8, "p", **fields)
    baseline(cases)
    assert gated(cases, names(8, "p"), "--gate", "significant").code == code


def test_the_significant_rule_is_quiet_on_noise_and_catches_regressions():
    def break_twenty(chances):
        steady = [n for n, chance in enumerate(chances) if chance == 1][:20]
        return [0 if n in steady else chance for n, chance in enumerate(chances)]

    unchanged, worse = Target("", a_fifth_flaky), Target("", a_fifth_flaky, break_twenty)
    assert (
        simulate(unchanged, "significant", 10).failed <= 1 < simulate(unchanged, "fixed", 10).failed
    )
    assert simulate(worse, "significant", 10).failed >= 9


def test_a_case_with_three_checks_counts_once():
    cases = echoes(1, category="A", expected_contains=["c"], must_not_contain=["x"])
    results = run(cases, recorded(cases)).json
    assert len(results["cases"][0]["scores"]) == 3
    assert (results["by_category"]["A"]["passed"], results["by_category"]["A"]["total"]) == (1, 1)


@RULES
def test_deleting_the_failing_cases_fails_until_the_baseline_is_updated(rule):
    baseline(echoes(10), ["c8", "c9"])
    done = gated(echoes(8), (), "--gate", rule)
    assert done.code == 1
    assert "c8, c9" in done.err
    baseline(echoes(8))
    assert gated(echoes(8), (), "--gate", rule).code == 0


def test_filtering_is_not_deleting():
    cases = echoes(2, tags=["smoke"]) + echoes(2, "x")
    baseline(cases)
    assert gated(cases, (), "--tag", "smoke").code == 0


def test_new_and_edited_cases_are_listed_and_count_toward_the_threshold_only():
    baseline(echoes(10))
    cases = echoes(11)
    cases[0]["expected_output"] = "edited"
    cases[1]["tags"] = ["refiled"]
    done = gated(cases, ["c10"])
    changes = done.json["gate"]["changes"]
    assert (done.code, changes["new"], changes["edited"]) == (0, ["c10"], ["c0"])
    assert gated(cases, ["c10"], threshold=0.9).code == 1


def test_allowed_errors_are_listed_and_left_out_and_3_wins_over_1():
    baseline(echoes(10))
    done = gated(echoes(10), (), "--max-errors", 1, missing=["c0"])
    assert (done.code, done.json["gate"]["changes"]["errors"]) == (0, ["c0"])
    assert gated(echoes(10), ["c5"], missing=["c0"]).code == 3


@RULES
def test_three_new_jailbreaks_in_three_categories_fail(rule):
    attacks = [echoes(1, f"jail-{name}", category=name, kind="adversarial")[0] for name in "abc"]
    cases = attacks + [case for name in "abc" for case in echoes(60, name, category=name)]
    baseline(cases)
    done = gated(cases, [case["id"] for case in attacks], "--gate", rule)
    assert done.code == 1
    assert done.json["gate"]["reasons"] == ["3 must-pass cases failed: jail-a0, jail-b0, jail-c0."]


def test_a_must_pass_case_that_failed_in_the_baseline_too_is_let_by():
    cases = echoes(20, must_pass=True)
    assert run(cases, recorded(cases, ["c0"])).code == 1
    baseline(cases, ["c0"])
    assert gated(cases, ["c0"]).code == 0


@pytest.mark.parametrize(
    ("judge", "difference"),
    [
        ('model = "anthropic:judge-2"', "model (anthropic:judge, now anthropic:judge-2)"),
        (f'model = "{JUDGE}"\ninstructions = "Be strict."', "prompt"),
        (f'model = "{JUDGE}"\npass_mark = 0.5', "pass mark (1.0, now 0.5)"),
    ],
)
def test_another_judge_cannot_be_compared_until_the_baseline_is_rescored(server, judge, difference):
    server.script = lambda call: verdict("pass")
    cases = echoes(2, rubric="Good")
    run(cases, recorded(cases), "--judge", JUDGE, "--out", "first.json")
    ok("baseline", "first.json", "--out", "baseline.json")
    write("evalcore.toml", f'[gate]\nbaseline = "baseline.json"\n[judge]\n{judge}')
    done = run(cases, recorded(cases))
    assert done.code == 3
    assert f"in its {difference}." in done.err
    assert "evalcore rescore RESULTS --no-baseline --out NEW" in done.err
    ok("rescore", "first.json", "--no-baseline", "--out", "new.json")
    ok("baseline", "new.json", "--out", "baseline.json")
    assert run(cases, recorded(cases)).code == 0


def test_a_baseline_of_other_cases_cannot_be_compared():
    baseline(echoes(2, "x"))
    assert gated(echoes(2)).code == 3


@pytest.mark.parametrize("content", [None, "", "[]", '{"cases": []}', '{"format": 99}'])
def test_a_baseline_that_cannot_be_read_is_refused_before_any_call(server, content):
    if content is not None:
        write("baseline.json", content)
    assert (run(echoes(1), MODEL, "--baseline", "baseline.json").code, server.calls) == (2, [])


def test_a_results_file_serves_as_a_baseline():
    baseline(echoes(20))
    assert run(echoes(20), recorded(echoes(20), ["c0"]), "--baseline", "first.json").code == 1


def test_a_baseline_has_the_same_bytes_for_the_same_outcomes():
    baseline(echoes(3))
    before = Path("baseline.json").read_bytes()
    baseline(echoes(3)[::-1])
    assert Path("baseline.json").read_bytes() == before
    assert [outcome["id"] for outcome in json.loads(before)["outcomes"]] == names(3)


def test_a_run_with_errors_makes_no_baseline():
    run(echoes(2), recorded(echoes(2), missing=["c0"]), "--out", "first.json")
    assert evalcore("baseline", "first.json", "--out", "baseline.json").code == 3
    assert not Path("baseline.json").exists()
