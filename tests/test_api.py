import asyncio

import pytest

import evalcore
from evalcore.core.settings import load_settings, workspace_folder
from evalcore.evals import runner
from evalcore.evals.cost_estimate import estimate_cost
from evalcore.evals.plan import Plan
from evalcore.evals.reports.summaries import estimate_summary
from evalcore.evals.targets import resolve_target
from tests.support.loopback import failure
from tests.support.runs import JUDGE, MODEL, PRICES, echoes, judging, verdict, write


def test_a_failed_gate_is_an_assertion_that_names_the_cases():
    golden = write("golden.json", echoes(20))
    good = evalcore.evaluate(golden, str.lower)
    good.assert_passed()
    worse = evalcore.evaluate(golden, lambda text: text.replace("c7", "no"), baseline=good)
    with pytest.raises(AssertionError, match="Newly failing: c7"):
        worse.assert_passed()
    assert (
        evalcore.evaluate(
            golden, lambda text: text.replace("c7", "no"), baseline=good, gate="significant"
        ).gate.outcome
        == "passed"
    )


def test_an_outage_does_not_pass_an_assertion():
    with pytest.raises(AssertionError, match="error"):
        evalcore.evaluate(echoes(2), lambda text: 1 / 0, threshold=0).assert_passed()


def test_it_works_inside_a_running_event_loop(server):
    async def bot(text):
        await asyncio.sleep(0)
        return text

    async def cell():
        with pytest.raises(evalcore.InputError):
            evalcore.evaluate(echoes(1), MODEL, template="No placeholder")
        return [evalcore.evaluate(echoes(3, rubric="Good"), t, judge=JUDGE) for t in (bot, MODEL)]

    server.script = judging(verdict("pass"))
    a, b = asyncio.run(cell())
    assert (a.passed, b.passed, evalcore.compare(a, b).winner) == (3, 3, None)
    assert "3 of 3" in repr(a)


def test_a_function_in_memory_never_takes_the_outputs_of_another(server):
    def outputs(word):
        results = evalcore.evaluate(echoes(1, rubric="Good"), lambda text: word, judge=JUDGE)
        return [case.output for case in results.cases]

    server.script = lambda call: failure(401)
    outputs("old")
    server.script = judging(verdict("pass"))
    assert outputs("new") == ["new"]


def test_options_reach_the_run(server):
    cases = echoes(1, tags=["smoke"]) + echoes(1, "x")
    for _ in range(2):
        only = evalcore.Filter(tags=("smoke",))
        results = evalcore.evaluate(cases, MODEL, system="Hi", only=only, trials=2, cache=False)
    assert (results.filtered_out, [call.system for call in server.calls]) == (["x0"], ["Hi"] * 4)


def test_bad_input_raises():
    with pytest.raises(evalcore.CannotMeasureError):
        evalcore.evaluate([], str.lower)
    with pytest.raises(evalcore.InputError, match="c0"):
        evalcore.evaluate(echoes(1) * 2, str.lower)
    with pytest.raises(evalcore.InputError, match="threshold"):
        evalcore.evaluate(echoes(1), str.lower, threshold=90)
    with pytest.raises(evalcore.InputError, match="several values"):
        evalcore.Filter(tags="smoke")


def test_progress_counts_every_trial():
    settings, seen = load_settings().overriding(run={"trials": 2}), []
    cases = [evalcore.Case.parse(case) for case in echoes(2)]
    plan = Plan(cases, resolve_target(str.lower, settings), settings, workspace_folder())
    runner.run(plan, lambda step, done, total: seen.append((done, total)))
    assert seen[1:] == [(done, 4) for done in range(5)]


def test_an_estimate_counts_calls_and_never_guesses_a_price():
    settings = load_settings(write("evalcore.toml", PRICES))
    settings = settings.overriding(run={"trials": 2}, judge={"model": JUDGE})
    cases = [evalcore.Case.parse(case) for case in echoes(3) + echoes(1, "j", rubric="Good")]
    priced = estimate_cost(cases, resolve_target(MODEL, settings), settings)
    assert (priced.target_calls, priced.judge_calls) == (8, 2)
    assert priced.cost == pytest.approx(8 * 1.5, rel=0.05)
    assert "unknown" in estimate_summary(
        estimate_cost(cases, resolve_target("anthropic:new", settings), settings)
    )
