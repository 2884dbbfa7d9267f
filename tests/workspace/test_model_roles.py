"""Choosing and testing the judge, the writer and the namer."""

from pathlib import Path

import pytest

from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.settings import Settings, load_settings
from evalcore.workspace.activity import activity
from evalcore.workspace.model_roles import offered, save_choices
from evalcore.workspace.model_tests import RIGHT, try_model
from tests.support.loopback import failure

CONFIG = Path("evalcore.toml")


@pytest.fixture
def only_anthropic(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-secret")


def test_only_providers_with_a_key_are_offered(only_anthropic, monkeypatch):
    providers = {model.split(":")[0] for model in offered("writer", Settings())}
    assert providers == {"local", "anthropic"}
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert offered("namer", Settings()) == [None]


def test_saving_changes_only_the_chosen_lines(suite, only_anthropic):
    CONFIG.write_text('# Ours\n[judge]\nalways = true\n\n[topics]\nnamer = "openai:old"\n')
    chosen = {"judge": "anthropic:new", "writer": Settings().writer.model, "namer": None}
    assert save_choices(suite, load_settings(), chosen, "Ada") == ["judge", "namer"]
    lines = [line for line in CONFIG.read_text().splitlines() if line]
    assert lines == ["# Ours", "[judge]", "always = true", 'model = "anthropic:new"', "[topics]"]
    assert {(each.by, each.action, each.subject) for each in activity(suite)} == {
        ("Ada", "chose the judge", "anthropic:new"),
        ("Ada", "chose the namer", "None"),
    }


@pytest.mark.parametrize(
    ("model", "told"),
    [
        ("openai:any", "Set OPENAI_API_KEY in its environment"),
        ("local:someone/another", "Choose the writer from the list"),
        ("anthropic:", "Choose the writer from the list"),
        (None, "Choose the writer from the list"),
    ],
)
def test_a_refused_model_saves_nothing(suite, only_anthropic, model, told):
    with pytest.raises(InputError, match=told):
        save_choices(suite, load_settings(), {"judge": "anthropic:new", "writer": model}, "Ada")
    assert not CONFIG.exists()
    assert activity(suite) == []


@pytest.mark.parametrize("model", ["anthropic:any", "openai:any"])
def test_a_judge_must_tell_right_from_wrong_and_is_asked_each_time(server, tmp_path, model):
    server.script = lambda call: {
        "reason": "",
        "verdict": "pass" if RIGHT in call.prompt else "fail",
    }
    assert try_model("judge", model, Settings(), tmp_path).passed
    server.script = lambda call: {"reason": "", "verdict": "pass"}
    lenient = try_model("judge", model, Settings(), tmp_path)
    assert not lenient.passed
    assert lenient.message == "It passed a right answer and passed a wrong one."


def test_a_writer_must_reply_with_a_draft(server, tmp_path):
    server.script = lambda call: {"reference": "Thirty days.", "facts": [], "rubric": "It says."}
    assert "“Thirty days.”" in try_model("writer", "openai:any", Settings(), tmp_path).message
    server.script = lambda call: "Hello!"
    with pytest.raises(CannotMeasureError, match="not a draft"):
        try_model("writer", "openai:any", Settings(), tmp_path)


@pytest.mark.parametrize("role", ["judge", "writer", "namer"])
def test_a_providers_refusal_is_passed_on(server, tmp_path, role):
    server.script = lambda call: failure(404, "not_found_error", "No such model.")
    with pytest.raises(CannotMeasureError, match="No such model"):
        try_model(role, "anthropic:typo", Settings(), tmp_path)
