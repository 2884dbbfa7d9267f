"""The default gate counts a change only if it repeats, and the first build is green."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.gate_simulation import TARGETS, simulate
from tests.support.runs import echoes, recorded, run, write
from tests.support.shell import evalcore, ok

BOT = """
    import json, pathlib

    async def answer(text):  # With no await in it, no two calls overlap.
        with open("calls.txt", "a") as calls:
            print(text, file=calls)
        script = json.loads(pathlib.Path("script.json").read_text()).get(text, "+")
        turn = pathlib.Path("calls.txt").read_text().split().count(text) - 1
        return {"+": text, "-": "Something else"}[script[turn % len(script)]]
"""
TARGET = "python:bot.py:answer"


def scripted(cases, *options, **scripts):
    """Run a target whose nth answer to a case is right if the nth sign of its script is a plus."""
    write("bot.py", BOT)
    write("script.json", scripts)
    write("calls.txt", "")
    return run(cases, TARGET, "--concurrency", 1, *options)


def baseline(cases, trials=3, **scripts):
    scripted(cases, "--trials", trials, "--out", "first.json", **scripts)
    ok("baseline", "first.json", "--out", "baseline.json")


def gated(cases, *options, **scripts):
    return scripted(cases, "--baseline", "baseline.json", *options, **scripts)


def calls():
    return Counter(Path("calls.txt").read_text().split())


def test_a_failure_that_does_not_repeat_is_reported_as_flaky_and_not_counted():
    baseline(echoes(10))
    done = gated(echoes(10), c3="-+")
    assert (done.code, done.json["gate"]["changes"]["flaky"]) == (0, ["c3"])
    assert done.json["gate"]["changes"]["broke"] == []
    assert calls().total() == 11


@pytest.mark.parametrize(("trials", "runs"), [(3, 4), (1, 6)])
def test_a_failure_that_repeats_fails_the_gate(trials, runs):
    baseline(echoes(10), trials)
    done = gated(echoes(10), c3="-")
    assert (done.code, done.json["gate"]["changes"]["broke"]) == (1, ["c3"])
    assert (calls()["c3"], calls()["c4"]) == (runs, 1)
    assert (done.json["total"], done.json["passed"]) == (10, 9)


def test_an_error_confirms_nothing():
    baseline(echoes(10))
    assert gated(echoes(10), c3="-!").code == 3


def test_a_lucky_pass_does_not_make_up_for_a_confirmed_failure():
    baseline(echoes(10), c1="-")
    assert gated(echoes(10), c1="+-", c3="-").code == 1
    assert gated(echoes(10), c3="-").code == 0


def test_a_case_that_varied_in_the_baseline_is_not_run_again():
    baseline(echoes(10), c3="++-")
    assert (gated(echoes(10), c3="-").code, calls()["c3"]) == (0, 1)


def test_a_steady_must_pass_case_gets_no_second_chance():
    cases = echoes(10) + echoes(1, "jailbreak", kind="adversarial", must_pass=True)
    baseline(cases)
    done = gated(cases, jailbreak0="-+")
    assert (done.code, calls()["jailbreak0"]) == (1, 1)
    assert "must-pass" in done.err
    assert gated(cases, "--trials", 3, jailbreak0="++-").code == 1


def test_a_target_that_became_unreliable_everywhere_fails_on_its_first_trials():
    baseline(echoes(40))
    done = gated(echoes(40), **{f"c{n}": "-+" for n in range(8)})
    assert (done.code, done.json["gate"]["changes"]["broke"]) == (1, [])
    assert "fell from 100.0% to 80.0%" in done.err


def test_recorded_outputs_count_as_they_are():
    baseline(echoes(10))
    assert run(echoes(10), recorded(echoes(10), ["c3"]), "--baseline", "baseline.json").code == 1


def test_the_fixed_rule_runs_nothing_again():
    baseline(echoes(10))
    assert (gated(echoes(10), "--gate", "fixed", c3="-+").code, calls()["c3"]) == (1, 1)


def test_the_default_threshold_applies_to_new_and_edited_cases_alone():
    failing = {f"c{n}": "-" for n in range(5)}
    baseline(echoes(40), **failing)
    assert gated(echoes(40), **failing).code == 0
    assert gated(echoes(40), "--threshold", 0.9, **failing).code == 1
    done = gated(echoes(40) + echoes(2, "new"), new0="-", **failing)
    assert done.code == 1
    assert "of the new and edited cases is 50.0%" in done.err


def test_init_measures_a_baseline_after_which_the_first_build_is_green():
    scripted(echoes(4), c0="-", c1="+-+")
    write("calls.txt", "")
    made = ok("init", "--golden", "golden.json", "--target", TARGET, "--baseline")
    assert made["baseline"] == {"failing": ["c0"], "varying": ["c1"]}
    assert set(calls().values()) == {3}
    assert not re.search(r"^(threshold|rule)", Path("evalcore.toml").read_text(), re.M)
    assert evalcore("run", "golden.json", "--json").json["judge"] is None
    assert evalcore("run", "golden.json").code == 0


def test_the_report_opens_with_the_old_and_new_answers_of_the_cases_that_broke():
    cases = [{"id": "a", "input": "Yesterday", "expected_contains": ["Yester"]}, *echoes(3)]
    baseline(cases)
    gated(cases, "--markdown", "report.md", "--html", "report.html", Yesterday="-")
    for name in "report.md", "report.html":
        text = Path(name).read_text("utf-8")
        assert text.index("Old answer") < text.index("Something else") < text.index("Category")


def test_a_baseline_keeps_no_answer_of_a_held_out_case():
    baseline(echoes(1) + echoes(1, "h", split="holdout"))
    outcomes = json.loads(Path("baseline.json").read_bytes())["outcomes"]
    assert [each.get("answer") for each in outcomes] == ["c0", None]


@pytest.mark.parametrize(("name", "least", "most"), [(0, 0, 1), (-2, 9, 10), (-1, 10, 10)])
def test_simulated_targets(name, least, most):
    assert least <= simulate(TARGETS[name], "confirmed", seeds=10).failed <= most
