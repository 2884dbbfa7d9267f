from functools import partial

import pytest

from evalcore import load_results
from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.evals.plan import Filter
from evalcore.workspace.runs.api import RunRequest
from evalcore.workspace.runs.history import list_runs, load_run, save_run
from tests.support.jobs import as_reviewer, perform
from tests.support.runs import MODEL, echoes, run, write
from tests.support.sets import add_cases
from tests.support.shell import evalcore

SETTINGS = """
[run]
cache = false
concurrency = 1
[prices."anthropic:bot"]
input = 0
output = 1000
[targets.bot]
use = "anthropic:bot"
max_tokens = 100
"""
STOPS_EARLY = 0.15


@pytest.fixture(autouse=True)
def _priced(server):
    write("evalcore.toml", SETTINGS)


def finish(suite, cases, **request):
    call = partial(as_reviewer(suite).runs.start, cases, RunRequest(**request))
    return load_run(suite, perform(suite, call).number)


def resume(suite, by, **arguments):
    call = partial(as_reviewer(suite).runs.resume, **arguments)
    return load_run(suite, perform(suite, call, by=by).number)


def test_a_stopped_run_goes_on_with_its_prompt_filter_and_gate(suite, server):
    cases = list(map(Case.parse, [*echoes(6, tags=["x"]), *echoes(1, "other")]))
    finish(suite, cases=cases, target="bot")
    server.calls.clear()
    options = {"only": Filter(tags=("x",)), "baseline_run": 1, "threshold": 0.5, "system": "Echo."}
    stopped = finish(suite, cases=cases, target="bot", max_cost=STOPS_EARLY, **options)
    assert 0 < stopped.passed < 6
    whole = resume(suite, by="other", number=2)
    assert sorted(call.prompt for call in server.calls) == [f"c{n}" for n in range(6)]
    assert (whole.passed, whole.target.system, whole.filtered_out) == (6, "Echo.", ["other0"])
    assert (whole.gate.outcome, whole.gate.threshold) == ("passed", 0.5)
    assert whole.gate.changes["removed"] == []
    assert [stored.options.resumes for stored in list_runs(suite)] == [2, None, None]


def test_a_run_that_a_command_stored_resumes_with_its_options(suite, server):
    add_cases(suite, echoes(4, split="dev"))
    assert evalcore("run", "--target", "bot", "--trials", 2, "--max-cost", STOPS_EARLY).code == 3
    whole = resume(suite, by="r", number=1)
    assert (whole.passed, len(server.calls)) == (4, 8)


def test_resuming_cannot_raise_the_settings_limit(suite):
    write("evalcore.toml", SETTINGS.replace("[run]", f"[run]\nmax_cost = {STOPS_EARLY}"))
    finish(suite, cases=list(map(Case.parse, echoes(20))), target="bot")
    assert "$0.15" in resume(suite, by="r", number=1, max_cost=100).stopped


def test_an_imported_run_is_not_resumed(suite):
    run(echoes(6), MODEL, "--max-cost", STOPS_EARLY, "--out", "results.json")
    save_run(suite, load_results("results.json"))
    with pytest.raises(InputError, match="not recorded here"):
        resume(suite, by="r", number=1)


def test_a_target_that_the_settings_no_longer_name_is_not_resumed(suite):
    cases = list(map(Case.parse, echoes(6)))
    finish(suite, cases=cases, target="bot", max_cost=STOPS_EARLY)
    write("evalcore.toml", "")
    with pytest.raises(InputError, match="doesn't offer"):
        resume(suite, by="r", number=1)
