"""Recorded trials, pass^k, slices, and the gate's limits on single figures."""

import pytest

from evalcore import Filter, evaluate
from tests.support.runs import echoes, run, verdict, write
from tests.support.shell import evalcore

CASES = echoes(3)


def trials(*outcomes, **columns):
    """Record, for each case, a right output for each + and a wrong one for each -."""
    rows = [
        {"id": case["id"], "output": case["input"] if own[number] == "+" else "no"} | columns
        for number in range(max(map(len, outcomes)))
        for case, own in zip(CASES, outcomes, strict=True)
        if number < len(own)
    ]
    return f"recorded:{write('outputs.json', rows)}"


def test_the_rows_of_an_id_are_its_trials_and_one_row_serves_all():
    done = run(CASES, trials("+-+", "--+", "+"), "--trials", 3).json
    assert [trial["status"] for trial in done["cases"][1]["trials"]] == ["fail", "fail", "pass"]
    assert done["pass_k"] == pytest.approx({"1": 6 / 9, "2": 4 / 9, "3": 1 / 3})
    assert done["flaky"] == ["c0", "c1"]


@pytest.mark.parametrize("number", [1, 3])
def test_any_other_count_of_rows_is_an_input_error(number):
    done = run(CASES, trials("++", "+", "+"), "--trials", number)
    assert (done.code, "c0 has 2 outputs" in done.out + done.err) == (2, True)


def test_a_case_with_an_error_is_in_no_pass_k():
    assert run(CASES, trials("+", "-", "")).json["pass_k"] == {"1": 0.5}


def test_the_gate_can_require_every_trial():
    target = trials("+-+", "+", "+")
    assert run(CASES, target, "--trials", 3).code == 0
    strict = run(CASES, target, "--trials", 3, "--every-trial")
    assert (strict.code, strict.json["passed"]) == (1, 3)
    (note,) = strict.json["gate"]["notes"]
    assert note.startswith("Counted as failed, since not every trial passed: c0 (Expected")


@pytest.mark.parametrize(
    ("options", "columns", "code"),
    [
        (["--min-score", "exact=0.6"], {}, 0),
        (["--min-score", "exact=0.7"], {}, 1),
        (["--min-score", "exakt=0.1"], {}, 3),
        (["--min-score", "exact"], {}, 2),
        (["--min-score", "exact=70"], {}, 2),
        (["--max-latency-ms", 100], {"latency_ms": 100}, 0),
        (["--max-latency-ms", 99], {"latency_ms": 100}, 1),
        (["--max-latency-ms", 99], {}, 3),
        (["--max-cost-per-case", 0.1], {"cost_usd": 0.1}, 0),
        (["--max-cost-per-case", 0.09], {"cost_usd": 0.1}, 1),
        (["--max-cost-per-case", 0.09], {}, 3),
    ],
)
def test_a_limit_passes_fails_or_says_that_it_was_not_measured(options, columns, code):
    assert run(CASES, trials("+", "+", "-", **columns), "--threshold", 0, *options).code == code


def test_an_answer_with_no_cost_does_not_lower_the_mean():
    rows = [{"id": "c0", "output": "x", "cost_usd": 0.018}, {"id": "c1", "output": "x"}]
    write("costs.json", rows)
    options = "--threshold", 0, "--max-cost-per-case", 0.01
    assert run(CASES[:2], "recorded:costs.json", *options).code == 1


def test_a_floor_on_a_criterion_counts_cases_that_failed_another_check(server):
    def judge(call):
        kind = verdict("fail" if "\nno\n" in call.prompt else "pass")
        return {"criterion_1": kind, "criterion_2": verdict("pass")}

    server.script = judge
    checks = [{"type": "exact"}, {"type": "judge", "criteria": ["Kind", "Short"]}]
    write("evalcore.toml", "[gate]\nthreshold = 0\nmin_scores = { Kind = 0.9, Short = 0.9 }")
    results = evaluate(echoes(3, scorers=checks), trials("+", "+", "-"), judge="openai:judge")
    assert results.gate.reasons == ["The mean score of “Kind” is 0.6667, below its floor of 0.9."]


SLICED = [
    CASES[0] | {"tags": ["a", "b"], "metadata": {"plan": "Pro", "user": {"tier": 1}}},
    CASES[1] | {"tags": ["a"], "metadata": {"plan": "Free"}},
    CASES[2],
]


def test_results_break_down_by_tag_and_by_metadata():
    by = run(SLICED, trials("+", "-", "+"), "--by", "tag", "--by", "user.tier").json["by"]
    counts = {f: {name: (g["passed"], g["total"]) for name, g in by[f].items()} for f in by}
    assert counts == {
        "tag": {"(none)": (1, 1), "a": (1, 2), "b": (1, 1)},
        "user.tier": {"(none)": (1, 2), "1": (1, 1)},
    }


def test_the_reports_have_a_table_for_each_field():
    golden = write("golden.json", SLICED)
    done = evalcore(
        "run", golden, "--target", trials("+", "-", "+"), "--by", "plan", "--markdown", "r.md"
    )
    assert ["Free", "FAIL", "0", "of", "1"] in [line.split()[:5] for line in done.out.splitlines()]
    assert "| Free | FAIL | 0 of 1 |" in golden.with_name("r.md").read_text("utf-8")


def test_cases_are_chosen_by_metadata():
    assert run(SLICED, trials("+", "-", "+"), "--where", "plan=pro").json["filtered_out"] == [
        "c1",
        "c2",
    ]
    assert evaluate(SLICED, str, only=Filter(metadata={"plan": ("Pro", "Free")})).total == 2


@pytest.mark.parametrize("option", [["--by", "plam"], ["--where", "plam=Pro"]])
def test_a_field_that_no_case_has_is_refused(option):
    done = run(SLICED, trials("+", "+", "+"), *option)
    assert (done.code, "category, kind, tag, plan" in done.out + done.err) == (2, True)
