import subprocess
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from tests.support.loopback import Loopback, Said, failure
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
from tests.support.shell import evalcore, process


def test_five_passes_and_five_time_outs_are_five_errors_and_exit_3(server):
    cases = echoes(5) + echoes(5, "slow")
    run(cases[:5])  # Cached answers can't time out, however busy the machine is.
    server.script = lambda call: server.hang()
    done = run(cases, MODEL, "--timeout", 0.1, "--threshold", 0.5, "--cache")
    assert (done.code, statuses(done)) == (3, ["pass"] * 5 + ["error"] * 5)
    assert [done.json[key] for key in ("passed", "failed", "errors", "score")] == [5, 0, 5, 0.5]
    assert all(f"slow{n}" in done.err for n in range(5))


def test_a_function_that_never_returns_does_not_keep_the_process_alive():
    write("bot.py", "import threading\ndef answer(text): threading.Event().wait()")
    golden = write("golden.json", echoes(1))
    done = process("run", golden, "--target", "python:bot.py:answer", "--timeout", 0.1, timeout=120)
    assert done.code == 3
    assert "within 0.1 s" in done.out


@pytest.mark.parametrize("content", ["[]", "", "\n", "{}", "null"])
def test_an_empty_golden_file_never_passes(server, content):
    assert evalcore("run", write("golden.json", content), "--target", MODEL).code in (2, 3)


@pytest.mark.parametrize(
    "bad",
    [
        {},
        {"expected_contains": []},
        {"expected_contain": ["x"]},
        {"scorers": [{"type": "regex", "pattern": "("}]},
        {"scorers": [{"type": "python", "name": "os:system"}]},
    ],
)
def test_a_case_that_cannot_be_checked_is_refused_before_anything_is_spent(server, bad):
    done = run([*echoes(2), {"id": "lonely", "input": "?"} | bad])
    assert (done.code, server.calls) == (2, [])
    assert "lonely" in done.err or "expected_contains" in done.err


def test_a_report_that_cannot_be_written_is_refused_before_anything_is_spent(server):
    assert (run(echoes(1), MODEL, "--out", "golden.json/results.json").code, server.calls) == (
        2,
        [],
    )


@pytest.mark.parametrize("headers", [{}, {"retry-after": "3600"}])
def test_a_server_that_is_overloaded_for_ever_gives_errors(server, headers):
    server.script = lambda call: failure(529, "overloaded_error", headers=headers)
    done = run(echoes(20), MODEL, "--retry-for", 0.1, "--concurrency", 2, "--max-errors", 99)
    assert (done.code, done.json["errors"]) == (3, 20)
    assert "529" in done.json["cases"][0]["error"]
    assert Counter(call.prompt for call in server.calls)["c19"] == 1, (
        "An outage costs one deadline."
    )


def test_a_server_that_has_gone_gives_errors(server, monkeypatch):
    with Loopback() as gone:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", gone.url)
    done = run(echoes(2), MODEL, "--retry-for", 0)
    assert (done.code, statuses(done)) == (3, ["error"] * 2)


@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_passing_fault_is_retried(server, status):
    faults = [failure(status)] * 2
    server.script = lambda call: faults.pop() if faults else call.prompt
    assert (run(echoes(1)).code, len(server.calls)) == (0, 3)


@pytest.mark.parametrize("status", [401, 402, 403, 404])
def test_a_fault_that_no_retry_cures_stops_the_run(server, status):
    server.script = lambda call: failure(status, message="Not allowed.")
    done = run(echoes(9), MODEL, "--concurrency", 1)
    assert (done.code, done.json["errors"], len(server.calls)) == (3, 9, 1)
    assert "Not allowed." in done.err


@pytest.mark.parametrize("code", ["enforced_spend_limit_reached", "contract_spend_limit_reached"])
def test_the_providers_spending_limit_is_not_retried(server, code):
    reply = failure(429, "rate_limit_error")
    reply.body["error"]["details"] = {"error_code": code}
    server.script = lambda call: reply
    done = run(echoes(3), MODEL, "--concurrency", 1)
    assert (done.code, len(server.calls)) == (3, 1)
    assert "spending limit" in done.err


def test_concurrency_is_reached_and_never_passed(server):
    together, active, peaks = threading.Barrier(4, timeout=60), [], []

    def script(call):
        active.append(call)
        peaks.append(len(active))
        together.wait()
        active.pop()
        return call.prompt

    server.script = script
    assert (run(echoes(12), MODEL, "--concurrency", 4).code, max(peaks)) == (0, 4)


@pytest.mark.parametrize("target", [MODEL, "openai:bot"])
def test_a_model_that_has_gone_wrong_is_not_answered_for_by_the_cache(server, target):
    assert run(echoes(10), target).code == 0
    server.script = lambda call: "wrong"
    assert (run(echoes(10), target).json["passed"], len(server.calls)) == (0, 20)
    assert (run(echoes(10), target, "--cache").json["passed"], len(server.calls)) == (0, 20)


@pytest.mark.parametrize(("options", "calls"), [([], 1), (["--cache"], 1), (["--no-cache"], 2)])
def test_the_judges_replies_stay_cached(server, options, calls):
    server.script = judging(verdict("pass"))
    for _ in range(2):
        run(echoes(1, rubric="Good"), MODEL, "--judge", JUDGE, *options)
    assert len(calls_to(server, "judge")) == calls


def test_three_trials_run_twice_make_three_calls_and_then_none(server):
    write("evalcore.toml", PRICES)
    first = run(echoes(1), MODEL, "--trials", 3, "--cache").json
    assert len(server.calls) == 3
    second = run(echoes(1), MODEL, "--trials", 3, "--cache").json
    assert len(server.calls) == 3
    assert (first["cost"]["new"], second["cost"]["new"], second["cost"]["total"]) == (0.6, 0, 0.6)
    assert (first["cases"][0]["cached"], second["cases"][0]["cached"]) == (False, True)
    before, after = (
        [t["latency_ms"] for t in run["cases"][0]["trials"]] for run in (first, second)
    )
    assert before == after


def test_the_cache_answers_only_the_same_call(server):
    write("evalcore.toml", "[run]\ncache = true")
    run(echoes(1))
    run(echoes(1), MODEL, "--system", write("s.txt", "Be brief."))
    run(echoes(1), "anthropic:other")
    run(echoes(1), MODEL, "--no-cache")
    run(echoes(1, history=[{"role": "user", "content": "Hi"}]))
    assert len(server.calls) == 5
    run(echoes(1, expected_contains=["c"]))
    assert len(server.calls) == 5


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        (["c0", "no", "c0"], "pass"),
        (["no", "c0", "no"], "fail"),
        (["c0", "no"], "fail"),
        (["c0", "c0", failure(400)], "error"),
    ],
)
def test_trials_vote_and_any_error_wins(server, replies, status):
    turn = count()
    server.script = lambda call: replies[next(turn)]
    done = run(echoes(1), MODEL, "--trials", len(replies))
    assert (statuses(done), done.json["total"]) == ([status], 1)
    assert len(done.json["cases"][0]["trials"]) == len(replies)


def test_the_targets_cost_is_kept_apart_from_the_judges(server):
    write("evalcore.toml", PRICES)
    server.script = judging(verdict("pass"))
    results = run(echoes(2, rubric="Good"), MODEL, "--judge", JUDGE).json
    assert results["cost"] == {"target": 0.4, "judge": 0.04, "total": 0.44, "new": 0.44}
    assert results["cases"][0]["trials"][0]["judge_spend"]["cost"] == 0.02


def test_a_price_is_looked_up_and_an_unknown_one_is_never_zero(server):
    known = "anthropic:claude-haiku-4-5"
    assert run(echoes(1), known).json["cost"]["total"] == pytest.approx((100 + 20 * 5) / 1e6)
    assert run(echoes(1)).json["cost"]["total"] is None
    server.script = lambda call: Said("c0", input_tokens=0, output_tokens=0)
    assert run(echoes(1), known, "--no-cache").json["cost"]["total"] is None


def test_the_spending_limit_holds_under_concurrency_and_the_run_can_go_on(server):
    write("evalcore.toml", f'[targets.bot]\nuse = "{MODEL}"\nmax_tokens = 40\n{PRICES}')
    done = run(echoes(12), "bot", "--max-cost", 1.1, "--no-cache")
    assert (done.code, len(server.calls), done.json["cost"]["new"]) == (3, 5, 1.0)
    assert "spending limit" in done.err
    assert "--resume" in done.err
    rest = run(echoes(12), "bot", "--no-cache", "--resume")
    assert (rest.code, len(server.calls), rest.json["cost"]["new"]) == (0, 12, 1.4)


def test_the_spending_limit_covers_the_judge(server):
    write("evalcore.toml", PRICES)
    cases = echoes(2, rubric="Good")
    done = run(cases, recorded(cases), "--judge", JUDGE, "--max-cost", 0.01)
    assert (done.code, calls_to(server, "judge")) == (3, [])


def test_a_spending_limit_needs_a_price(server):
    done = run(echoes(1), MODEL, "--max-cost", 1)
    assert (done.code, server.calls) == (2, [])
    assert "[prices." in done.err


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["--tag", "smoke"], ["a0"]),
        (["--category", "billing"], ["b0", "c0"]),
        (["--category", "Billing", "--kind", "edge"], ["c0"]),
        (["--kind", "edge", "--kind", "typical"], ["a0", "b0", "c0"]),
    ],
)
def test_filters(options, ids):
    cases = echoes(1, "a", tags=["smoke"]) + echoes(1, "b", category="Billing")
    cases += echoes(1, category="Billing", kind="edge")
    assert [case["id"] for case in run(cases, recorded(cases), *options).json["cases"]] == ids


def test_a_filter_that_matches_nothing_names_the_categories():
    cases = echoes(1, category="Billing")
    done = run(cases, recorded(cases), "--category", "Biling")
    assert done.code == 3
    assert "Billing" in done.err


def test_a_run_carries_its_description_owner_and_commit_and_needs_no_database():
    git = [
        "git",
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    results = run(echoes(1), recorded(echoes(1)), "--description", "Shorter", "--owner", "ana").json
    assert [results[key] for key in ("description", "owner", "git_commit")] == [
        "Shorter",
        "ana",
        commit,
    ]
    stores = {
        path.name for path in Path(".evalcore").iterdir() if path.suffix in (".db", ".sqlite")
    }
    assert stores == {"calls.sqlite"}


@pytest.mark.parametrize("toml", ["[gate]\ntreshold = 0.5", "[gate]\nthreshold = 90", "[gate"])
def test_bad_settings_are_refused(toml):
    write("evalcore.toml", toml)
    done = run(echoes(1), recorded(echoes(1)))
    assert done.code == 2
    assert "evalcore.toml" in done.err
