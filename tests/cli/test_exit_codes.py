"""Exit code 1 means only that the gate failed, and no target can keep a command from ending."""

import os
import resource
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from evalcore import evaluate
from evalcore.evals.scorers import patterns
from tests.support.runs import echoes, run, statuses, write
from tests.support.sets import written
from tests.support.shell import COMMAND, evalcore, ok, process

BACKTRACKS, SLOW_TEXT = r"^(\w+\s?)*$", "a" * 5000 + "!"
STUCK = {
    "pool": "from concurrent.futures import ThreadPoolExecutor\nimport time\n"
    "def answer(text): return ThreadPoolExecutor().submit(time.sleep, 900).result()",
    "to_thread": "import asyncio, time\n"
    "async def answer(text): return await asyncio.to_thread(time.sleep, 900)",
}


@pytest.mark.parametrize(
    ("schema", "output"),
    [
        ({"pattern": BACKTRACKS}, f'"{SLOW_TEXT}"'),
        ({"patternProperties": {BACKTRACKS: {}}, "additionalProperties": False}, {SLOW_TEXT: 1}),
    ],
    ids=["value", "key"],
)
def test_a_schemas_pattern_cannot_hang_a_run(monkeypatch, schema, output):
    monkeypatch.setattr(patterns, "REGEX_SECONDS", 0.1)
    case = {"id": "a", "input": "?", "scorers": [{"type": "json_schema", "schema": schema}]}
    assert evaluate([case], lambda _: output).passed == 0


@pytest.mark.parametrize(("output", "passes"), [({"n1": 1}, 1), ({"n1": "x"}, 0), ({"m": 1}, 0)])
def test_a_schemas_key_patterns_keep_their_meaning(output, passes):
    schema = {"patternProperties": {"^n": {"type": "integer"}}, "additionalProperties": False}
    case = {"id": "a", "input": "?", "scorers": [{"type": "json_schema", "schema": schema}]}
    assert evaluate([case], lambda _: output).passed == passes


@pytest.mark.parametrize("code", STUCK.values(), ids=STUCK)
def test_a_target_that_is_stuck_in_a_thread_pool_does_not_hang_the_exit(code):
    write("bot.py", code)
    arguments = write("golden.json", echoes(1)), "--target", "python:bot.py:answer"
    assert process("run", *arguments, "--timeout", 0.2, timeout=300).code == 3


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_passing_run_whose_reader_has_gone_exits_0(options):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "run", write("golden.json", echoes(1)), "--target", "python:builtins:str"]
    assert subprocess.run([*command, *options], stdout=writing, stderr=writing).returncode == 0


def test_code_that_calls_pytest_fail_gives_an_error():
    write("bot.py", "import pytest\ndef answer(*_): pytest.fail('No.')")
    write("evalcore.toml", '[scorers]\nmine = "bot.py:answer"')
    scored = echoes(1, scorers=[{"type": "python", "name": "mine"}])
    assert run(echoes(1), "python:bot.py:answer").code == 3
    assert statuses(run(scored, "python:builtins:str")) == ["error"]
    write("bot.py", "import pytest\npytest.skip('Not here.', allow_module_level=True)")
    assert run(echoes(1), "python:bot.py:answer").code == 2


def test_a_cache_that_is_damaged_inside_is_named(server):
    run(echoes(200))
    cache = Path(".evalcore/calls.sqlite")
    whole = cache.read_bytes()
    cache.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))
    done = run(echoes(200))
    assert (done.code, "calls.sqlite is damaged" in done.err) == (2, True)


def test_a_damaged_workspace_is_named():
    ok("logs", "import", written("logs.json", [{"input": f"Hello {n}"} for n in range(500)]))
    database = Path(".evalcore/evalcore.sqlite")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    database.write_bytes(database.read_bytes()[:-100_000] + b"\xff" * 100_000)
    done = process("logs", "list")
    assert (done.code, "Traceback" in done.err) == (2, False), done.err


@pytest.mark.parametrize("command", ["run", "import"])
def test_a_full_disk_is_named(command):
    """A limit on the size of files fails a write as a full disk does."""
    ok("status")
    golden = write("golden.json", echoes(3000))
    arguments = {
        "run": ("run", golden, "--target", "python:builtins:str"),
        "import": ("logs", "import", golden),
    }
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (40_000, 40_000))
    done = process(*arguments[command], preexec_fn=limit)
    assert (done.code, "Traceback" in done.err) == (2, False), done.err


@pytest.mark.parametrize("blocked", ["evalcore.lock", "journal", "calls.lock"])
def test_a_workspace_that_cannot_be_written_is_named(blocked):
    """Permissions don't stop root, so something else stands where a file must be written."""
    Path(".evalcore").mkdir()
    if blocked == "journal":
        Path(".evalcore", blocked).touch()
    else:
        Path(".evalcore", blocked).mkdir()
    done = (
        evalcore("status") if blocked == "evalcore.lock" else run(echoes(1), "python:builtins:str")
    )
    assert (done.code, blocked in done.err) == (2, True)
