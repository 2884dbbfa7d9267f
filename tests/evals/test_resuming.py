import signal
from collections import Counter
from pathlib import Path

import pytest

from evalcore import evaluate
from tests.support.loopback import failure
from tests.support.runs import JUDGE, MODEL, echoes, judging, run, started, statuses, verdict, write
from tests.support.shell import evalcore, process

RUBRIC = echoes(2, rubric="Good")


def test_after_kill_9_only_the_calls_in_flight_are_repeated(server):
    """With the cache off, so that the journal alone does it."""
    command = ["run", write("golden.json", echoes(20)), "--target", MODEL, "--concurrency", 4]
    command += ["--no-cache", "--json"]
    server.script = lambda call: call.prompt if int(call.prompt[1:]) < 10 else server.hang()
    with started(*command, until=lambda: len(server.calls) == 14):
        pass
    [journal] = Path(".evalcore/journal").glob("*.jsonl")
    journal.write_bytes(journal.read_bytes() + b'\n["c10", 0, {"status": "pa')

    server.script = lambda call: call.prompt
    done = evalcore(*command, "--resume")
    times = Counter(call.prompt for call in server.calls)
    assert (done.code, done.json["passed"]) == (0, 20)
    assert {prompt for prompt in times if times[prompt] > 1} == {"c10", "c11", "c12", "c13"}
    assert "Resuming" in done.err
    assert not journal.exists()


def test_ctrl_c_is_neither_a_pass_nor_a_failed_gate(server):
    server.script = lambda call: server.hang()
    command = ["run", write("golden.json", echoes(2)), "--target", f"{server.url}/bot"]
    with started(*command, until=lambda: len(server.calls) == 2) as child:
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == 130


@pytest.fixture
def again(server):
    """Stop a function's run at the judge. The result repeats the command, and counts the calls."""
    write("words.py", "WORD = 'old'")
    write(
        "bot.py",
        """
        from words import WORD
        def answer(text):
            with open("calls", "a") as calls:
                calls.write("x")
            return WORD
        """,
    )
    command = ["run", write("golden.json", RUBRIC), "--target", "python:bot.py:answer", "--json"]
    command += ["--judge", "openai:judge", "--concurrency", 1]
    server.script = lambda call: failure(401)
    assert process(*command).code == 3
    server.script = judging(verdict("pass"))
    return lambda *options: (process(*command, *options), len(Path("calls").read_text()))


def test_an_output_that_was_not_judged_yet_is_reused_with_a_notice(again):
    done, calls = again("--resume")
    assert (done.code, calls) == (0, 2)
    assert "Resuming an unfinished run with its 1 output" in done.err


def test_an_edit_to_any_of_the_projects_code_starts_again(again):
    write("words.py", "WORD = 'new'")
    done, _ = again("--resume")
    assert [case["output"] for case in done.json["cases"]] == ["new", "new"]


def test_a_stopped_run_is_not_continued_unasked_though_no_code_changed(server):
    def bot(message):
        return Path("prompt.txt").read_text()

    write("prompt.txt", "old")
    server.script = lambda call: failure(401)
    assert evaluate(RUBRIC, bot, judge=JUDGE).stopped
    write("prompt.txt", "new")
    server.script = judging(verdict("pass"))
    assert [case.output for case in evaluate(RUBRIC, bot, judge=JUDGE).cases] == ["new", "new"]


@pytest.mark.parametrize("options", [[], ["--fresh"]])
def test_a_run_starts_afresh_and_names_the_other_way(server, options):
    server.script = lambda call: failure(401) if call.model == "judge" else "old"
    assert run(RUBRIC, f"{server.url}/bot", "--judge", JUDGE).code == 3
    server.script = judging(verdict("pass"))
    done = run(RUBRIC, f"{server.url}/bot", "--judge", JUDGE, *options)
    assert "Next time, give --resume" in done.err
    assert [case["output"] for case in done.json["cases"]] == ["c0", "c1"]


def test_an_edited_scorer_marks_every_case(server):
    write("evalcore.toml", '[scorers]\nmine = "checks.py:mine"')
    write("checks.py", "def mine(output, case): return True")
    cases = echoes(2, scorers=[{"type": "python", "name": "mine"}])
    server.script = lambda call: failure(401) if call.prompt == "c1" else call.prompt
    assert statuses(run(cases, MODEL, "--concurrency", 1)) == ["pass", "error"]
    write("checks.py", "def mine(output, case): return False")
    server.script = lambda call: call.prompt
    assert statuses(run(cases, MODEL, "--resume")) == ["fail", "fail"]
