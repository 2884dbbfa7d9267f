"""Input past a stated limit is refused with exit code 2, before it can fill the memory."""

import os
from pathlib import Path

import pytest

from evalcore.models import http
from tests.support.runs import echoes, recorded, run, write
from tests.support.shell import evalcore

CASES = echoes(2)


def refusal(done):
    assert done.code == 2
    return done.err


@pytest.mark.parametrize(
    "command",
    [
        ["run", "golden.json", "--target", "recorded:outputs.json", "--baseline", "huge.json"],
        ["rescore", "huge.json"],
        ["compare", "huge.json", "huge.json"],
    ],
)
def test_a_huge_baseline_or_results_file(command):
    write("golden.json", CASES)
    recorded(CASES)
    os.truncate(write("huge.json", "{}"), 3 * 1024**3)
    assert "larger than the limit of 1,024 MB" in refusal(evalcore(*command))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (f"a = {'[' * 50_000}{']' * 50_000}", "100 levels"),
        (f"a = {'{b = ' * 150}1{'}' * 150}", "100 levels"),
        (f"{'a.' * 200_000}a = 1", "100 levels"),
        ("[" + '"a b" . ' * 100_000 + "a]", "100 levels"),
        ("#" * 2_000_000, "1 MB"),
    ],
    ids=["arrays", "tables", "keys", "quoted keys", "size"],
)
def test_huge_settings(text, limit):
    Path("evalcore.toml").write_text(text)
    assert f"the limit of {limit}" in refusal(run(CASES, recorded(CASES)))


@pytest.mark.parametrize(
    ("cases", "options", "limit"),
    [
        (2, ["--trials", 100_000_000], "1,000 trials of each case"),
        (1001, ["--trials", 1000], "1,000,000 trials in all"),
        (2, ["--concurrency", 100_000_000], "10,000 calls at once"),
    ],
)
def test_too_many_trials(cases, options, limit):
    assert f"The limit is {limit}" in refusal(run(echoes(cases), recorded(CASES), *options))


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("part", ["'x' * 100_000", "''"])
def test_a_generator_that_never_ends(kind, part):
    write("bot.py", f"{kind} answer(text):\n    while True:\n        yield {part}")
    assert "answer to c0 is over the limit" in refusal(run(echoes(1), "python:bot.py:answer"))


def test_an_endpoints_huge_reply(server, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1000)
    server.script = lambda call: "x" * 2000
    assert "over the limit of 1,000 bytes" in refusal(run(CASES, f"{server.url}/bot"))
