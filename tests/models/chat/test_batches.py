import sqlite3
from contextlib import closing

import pytest

from evalcore.models.chat import anthropic_batches
from tests.support.loopback import failure
from tests.support.runs import (
    JUDGE,
    MODEL,
    PRICES,
    echoes,
    judging,
    run,
    started,
    statuses,
    verdict,
    write,
)


def sizes(server):
    return [len(rows) for rows in server.batches.values()]


def test_answers_then_verdicts_go_in_a_batch_each_at_half_price(server):
    write("evalcore.toml", PRICES)
    server.script = judging(verdict("pass"))
    cases = echoes(20, rubric="Good")
    results = run(cases, MODEL, "--judge", JUDGE, "--batch").json
    assert (sizes(server), {call.api for call in server.calls}) == ([20, 20], {"batch"})
    assert [case["output"] for case in results["cases"]] == [case["id"] for case in cases]
    assert (results["cost"]["target"], results["cost"]["judge"]) == (2.0, 0.2)
    assert run(cases, MODEL, "--judge", JUDGE, "--batch", "--cache").json["cost"]["new"] == 0


@pytest.mark.parametrize("options", [[], ["--resume"]])
def test_a_stopped_runs_batch_is_collected_once_more_and_then_no_longer(server, options):
    def batched(*options):
        return run(echoes(3, rubric="Good"), MODEL, "--judge", "openai:judge", "--batch", *options)

    server.script = judging(failure(401))
    assert batched().code == 3
    server.script = judging(verdict("pass"))
    assert (batched(*options).code, sizes(server)) == (0, [3])
    assert (batched().code, sizes(server)) == (0, [3, 3])


def test_a_judges_unreadable_reply_is_asked_for_in_a_new_batch(server):
    replies = iter(["Hm.", verdict("pass")])
    server.script = lambda call: next(replies) if call.model == "judge" else call.prompt
    assert run(echoes(1, rubric="Good"), MODEL, "--judge", JUDGE, "--batch").code == 0


def test_a_large_run_is_split(server, monkeypatch):
    monkeypatch.setattr(anthropic_batches, "MAX_REQUESTS", 4)
    assert run(echoes(5), MODEL, "--batch", "--trials", 2).code == 0
    assert sorted(sizes(server)) == [2, 4, 4]


def test_cases_with_one_input_share_a_request(server):
    assert run(echoes(3, input="same", expected_output="same"), MODEL, "--batch").code == 0
    assert sizes(server) == [1]


@pytest.mark.parametrize("kind", ["expired", "canceled", "invalid_request_error"])
def test_a_request_that_does_not_succeed_is_an_error_for_its_case(server, kind):
    server.script = lambda call: failure(400, kind) if call.prompt == "c1" else call.prompt
    assert statuses(run(echoes(3), MODEL, "--batch")) == ["pass", "error", "pass"]


def test_an_overloaded_request_goes_in_another_batch(server):
    faults = [failure(529, "overloaded_error")]
    server.script = lambda call: faults.pop() if faults else call.prompt
    assert (run(echoes(3), MODEL, "--batch").code, sizes(server)) == (0, [3, 1])


def test_a_killed_run_collects_the_batch_that_it_paid_for(server):
    def remembered():
        with closing(sqlite3.connect(".evalcore/calls.sqlite")) as cache:
            return cache.execute("SELECT count(*) FROM entries").fetchone()[0]

    server.holding = True
    command = ["run", write("golden.json", echoes(3)), "--target", MODEL, "--batch"]
    with started(*command, until=lambda: server.batches and remembered()):
        pass
    server.holding = False
    assert (run(echoes(3), MODEL, "--batch").code, sizes(server)) == (0, [3])
