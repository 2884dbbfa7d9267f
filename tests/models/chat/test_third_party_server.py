"""`openai:` targets and judges against another maker's server: `transformers serve`."""

import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from evalcore import evaluate
from evalcore.evals.scorers import judge_prompts
from tests.support.ports import free_port
from tests.support.runs import write

pytestmark = [pytest.mark.model, pytest.mark.server]

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"openai:{NAME}"
CAPITAL = {"id": "a", "input": "What is the capital of France? Answer in one sentence."}


@pytest.fixture(scope="module")
def address():
    port, program = free_port(), Path(sys.executable).with_name("transformers")
    command = [program, "serve", NAME, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"]) as server:
        try:
            while True:
                assert server.poll() is None, "The server ended."
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def _configured(address, monkeypatch, _isolated):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    write(
        "evalcore.toml",
        f"""
        [models."{MODEL}"]
        token_limit = "max_tokens"
        json_mode = "none"
        [targets.whole]
        use = "{MODEL}"
        max_tokens = 200
        [targets.brief]
        use = "{MODEL}"
        max_tokens = 2
        """,
    )


def test_a_target_answers_and_reports_its_usage():
    results = evaluate([CAPITAL | {"expected_contains": ["Paris"]}], "whole")
    assert results.passed == 1, results.cases[0].reason
    assert results.tokens["target"]["output"] > 0


def test_a_reply_that_the_server_cut_off_is_an_error():
    (result,) = evaluate([CAPITAL | {"must_not_contain": ["Rome"]}], "brief").cases
    assert "cut off" in result.error


def test_a_judges_reply_is_a_verdict_or_an_error_and_never_a_guess(monkeypatch):
    """So small a model seldom writes the JSON that it is asked for."""
    monkeypatch.setattr(judge_prompts, "JUDGE_MAX_TOKENS", 60)
    results = evaluate([CAPITAL | {"rubric": "It says Paris."}], lambda _: "Paris.", judge=MODEL)
    score = results.cases[0].scores["judge"]
    assert results.tokens["judge"]["output"] > 0
    assert (score.status == "error") == (score.score is None)
    assert "answered 4" not in score.reason
