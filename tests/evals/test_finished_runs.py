"""Comparing and rescoring."""

import pytest

from tests.support.loopback import Said, failure
from tests.support.runs import (
    JUDGE,
    MODEL,
    PRICES,
    calls_to,
    echoes,
    judging,
    recorded,
    run,
    statuses,
    verdict,
    write,
)
from tests.support.shell import evalcore, ok


@pytest.mark.parametrize(
    ("in_a", "in_b", "winner", "words"),
    [
        (0, 12, "a", "wins"),
        (12, 0, "b", "wins"),
        (0, 2, None, "Too close"),
        (3, 3, None, "Too close"),
    ],
)
def test_a_winner_needs_an_interval_that_leaves_out_zero(in_a, in_b, winner, words):
    cases = echoes(40)
    for name, failing in (("a.json", in_a), ("b.json", in_b)):
        run(cases, recorded(cases, [f"c{n}" for n in range(failing)]), "--out", name)
    compared = ok("compare", "a.json", "b.json")
    assert (compared["winner"], compared["difference"]["value"]) == (winner, (in_a - in_b) / 40)
    assert len(compared["changes"]["broke"]) == max(0, in_b - in_a)
    assert words in evalcore("compare", "a.json", "b.json").out


def test_two_prompts_differ_in_cost_even_when_one_is_cached(server):
    write("evalcore.toml", PRICES)
    server.script = lambda call: Said(call.prompt, input_tokens=300 if call.system else 100)
    run(echoes(2))
    run(echoes(2), MODEL, "--out", "a.json")
    run(echoes(2), MODEL, "--out", "b.json", "--system", write("s.txt", "Be thorough."))
    assert ok("compare", "a.json", "b.json")["cost_difference"] == 0.4
    assert "+$0.40" in evalcore("compare", "a.json", "b.json").out


def test_runs_of_other_cases_or_judges_cannot_be_compared(server):
    server.script = lambda call: verdict("pass")
    for name, prefix, judge in (("a", "c", JUDGE), ("b", "x", JUDGE), ("c", "c", "openai:judge")):
        run(echoes(1, prefix, rubric="Good"), MODEL, "--judge", judge, "--out", f"{name}.json")
    assert [evalcore("compare", "a.json", other).code for other in ("b.json", "c.json")] == [3, 3]


def test_rescore_applies_new_checks_without_calling_the_target(server):
    write("evalcore.toml", PRICES)
    first = run(echoes(3), MODEL, "--trials", 2, "--out", "r.json").json
    cases = echoes(3)
    cases[1]["expected_output"] = "stricter"
    cases[2]["input"] = "another question"
    done = evalcore(
        "rescore", "r.json", "--golden", write("new.json", cases), "--json", "--no-cache"
    )
    assert (statuses(done), len(server.calls)) == (["pass", "fail", "error"], 6)
    assert done.json["cases"][0]["latency_ms"] == first["cases"][0]["latency_ms"]
    assert (done.json["target"], done.json["cost"]["new"]) == (first["target"], 0)


def test_rescore_mends_the_judges_errors_but_not_the_targets(server):
    server.script = lambda call: failure(400) if call.prompt == "c1" else "Hmm."
    assert (
        run(echoes(2, rubric="Good"), MODEL, "--judge", JUDGE, "--out", "r.json").json["errors"]
        == 2
    )
    server.script = judging(verdict("pass"))
    assert statuses(evalcore("rescore", "r.json", "--json")) == ["pass", "error"]
    assert len(calls_to(server, "bot")) == 2


def test_rescore_with_no_settings_keeps_the_runs_own_judge(server):
    server.script = judging(verdict(5))
    config = write(
        "other.toml", '[judge]\nscale = "0-10"\npass_mark = 0.5\ninstructions = "Be fair."'
    )
    first = run(
        echoes(1, rubric="Good"), MODEL, "--judge", JUDGE, "--config", config, "--out", "r.json"
    )
    assert ok("rescore", "r.json")["judge"] == first.json["judge"]
