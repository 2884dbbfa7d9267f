"""A few cheap calls to the real providers. Each is skipped unless its provider's key is set.

LIVE_ANTHROPIC_MODEL and LIVE_OPENAI_MODEL name other models.
"""

import os

import pytest

from evalcore import evaluate

ENVIRONMENT = dict(os.environ)
MODELS = {"anthropic": "claude-haiku-5-5", "openai": "gpt-6.1-terra"}
CAPITAL = {"id": "capital", "input": "What is the capital of Peru? Answer in one word."}


@pytest.fixture(params=MODELS)
def model(request, monkeypatch, _isolated):
    prefix = request.param.upper()
    if not ENVIRONMENT.get(f"{prefix}_API_KEY"):
        pytest.skip(f"{prefix}_API_KEY is not set.")
    monkeypatch.delenv(f"{prefix}_BASE_URL")
    for name in (name for name in ENVIRONMENT if name.startswith(f"{prefix}_")):
        monkeypatch.setenv(name, ENVIRONMENT[name])
    return f"{request.param}:{ENVIRONMENT.get(f'LIVE_{prefix}_MODEL', MODELS[request.param])}"


def test_a_model_answers_and_reports_its_usage(model):
    results = evaluate([CAPITAL | {"expected_contains": ["Lima"]}], model)
    results.assert_passed()
    assert results.tokens["target"]["output"] > 0


@pytest.mark.parametrize(("answer", "status"), [("Lima", "pass"), ("Madrid", "fail")])
def test_a_judge_tells_right_from_wrong(model, answer, status):
    case = CAPITAL | {"rubric": "It names the right city."}
    (result,) = evaluate([case], lambda _: answer, judge=model).cases
    assert result.status == status, result.reason


def test_a_wrong_key_stops_the_run(model, monkeypatch):
    monkeypatch.setenv(f"{model.partition(':')[0].upper()}_API_KEY", "not-a-key")
    assert evaluate([CAPITAL | {"expected_contains": ["Lima"]}], model).stopped
