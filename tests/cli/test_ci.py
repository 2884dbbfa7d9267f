import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.loopback import Loopback
from tests.support.runs import JUDGE, echoes, judging, verdict, write
from tests.support.shell import evalcore, ok

PROJECT = Path(__file__).parents[2]
WORKFLOW = Path(".github/workflows/evals.yml")
HEAVY = {"torch", "streamlit", "pandas", "sklearn", "numpy", "sqlalchemy", "anthropic"}
BOT = "def answer(text): return text"


@pytest.mark.parametrize(
    "arguments", [["--help"], ["run", "golden.json", "--target", "python:bot.py:answer"]]
)
def test_help_and_a_rule_scored_run_load_nothing_heavy(arguments):
    write("bot.py", BOT)
    write("golden.json", echoes(1, scorers=[{"type": "regex", "pattern": "c"}]))
    command = [sys.executable, "-X", "importtime", "-m", "evalcore", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in loaded
    assert not loaded & HEAVY


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH.")
@pytest.mark.parametrize("golden", ["evals/golden.json", "my cases.csv"])
def test_the_workflow_passes_actionlint(golden):
    write("evals/golden.json", echoes(1, scorers=[{"type": "consistent"}]))
    ok("init", "--golden", golden)
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def generated_workflow():
    ok("init")
    return YAML(typ="base").load(WORKFLOW.read_text())


def test_the_workflow_runs_on_every_pull_request():
    assert not generated_workflow()["on"]["pull_request"]


def test_the_workflow_uploads_after_a_failure():
    summary, _comment, upload = generated_workflow()["jobs"]["evals"]["steps"][-3:]
    assert [summary["if"], upload["if"]] == ["always()"] * 2
    assert upload["uses"] == "actions/upload-artifact@v7"


@pytest.mark.skipif(not shutil.which("bash"), reason="The workflow's steps need bash.")
@pytest.mark.parametrize("name", ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"])
@pytest.mark.parametrize(("given", "seen"), [("", "unset"), ("http://127.0.0.1:1",) * 2])
def test_the_workflow_passes_a_base_url_only_where_one_is_set(name, given, seen):
    steps = generated_workflow()["jobs"]["evals"]["steps"]
    [step] = [each for each in steps if name in each.get("env", ())]
    assert f"vars.{name}" in step["env"][name]
    script = f'evalcore() {{ echo "${{{name}-unset}}"; }}\n{step["run"]}'
    environment = os.environ | {name: given}
    assert subprocess.check_output(["bash", "-ec", script], env=environment).decode() == f"{seen}\n"


@pytest.mark.parametrize("provider", ["ANTHROPIC", "OPENAI"])
@pytest.mark.parametrize("setting", ["API_KEY", "BASE_URL"])
def test_compose_passes_on_the_providers_settings(provider, setting):
    services = YAML(typ="safe").load((PROJECT / "compose.yaml").read_text())["services"]
    assert services["app"]["environment"][f"{provider}_{setting}"] is None


def test_init_replaces_files_only_when_told_to():
    write("evalcore.toml", "# Mine")
    assert ok("init")["kept"] == ["evalcore.toml"]
    assert Path("evalcore.toml").read_text() == "# Mine"
    assert ok("init", "--force")["kept"] == []


def test_init_checks_the_judge():
    assert evalcore("init", "--judge", "haiku").code == 2


@pytest.mark.parametrize(
    ("scorer", "settings", "packages"),
    [
        ("exact", "", set()),
        ("embedding", "", {"onnxruntime"}),
        ("bertscore", "", {"torch"}),
        ("consistent", "", {"torch", "onnxruntime"}),
        ("exact", '[judge]\nmodel = "local:google/flan-t5-base"', {"torch"}),
    ],
)
def test_the_workflow_installs_and_caches_only_the_models_that_it_needs(scorer, settings, packages):
    write("evalcore.toml", settings)
    write("evals/golden.json", echoes(1, scorers=[{"type": scorer}]))
    steps = str(generated_workflow()["jobs"]["evals"]["steps"])
    pins = Path("requirements-eval.txt").read_text()
    assert set(re.findall(r"^(torch|onnxruntime|nvidia.*)==[\d.]+$", pins, re.M)) == packages
    assert ("--torch-backend cpu" in steps) == ("torch" in packages)
    assert (".cache/huggingface" in steps) == bool(packages)


def test_a_given_package_takes_the_wheels_place():
    assert len(ok("init", "--package", "git+https://example.com/evalcore")["written"]) == 3


@pytest.mark.skipif(not shutil.which("bash"), reason="The workflow's steps need bash.")
@pytest.mark.server
def test_the_workflows_own_steps_install_a_light_evalcore_and_gate_a_run(tmp_path):
    """Installs from the package index, as CI does."""
    ok("init", "--judge", JUDGE)
    write("bot.py", BOT)
    rules = [{"type": "regex", "pattern": "1"}, {"type": "json_schema", "schema": {}}]
    write(
        "evals/golden.json",
        [*echoes(1, rubric="Good"), *echoes(1, "x", input="1", expected_output="1", scorers=rules)],
    )
    venv.create("ci", symlinks=True)
    # This pip stands in for the runner's own, which takes seconds to set up.
    write(
        "ci/bin/pip",
        f'#!/bin/sh\nexec "{sys.executable}" -m pip --python ci/bin/python "$@" -q --no-compile',
    ).chmod(0o755)
    workflow = YAML(typ="base").load(WORKFLOW.read_text())
    environment = os.environ | workflow["env"] | {"GITHUB_STEP_SUMMARY": "summary.md"}
    environment["PATH"] = f"{tmp_path / 'ci/bin'}{os.pathsep}{environment['PATH']}"
    environment.pop("PYTHONPATH", None)

    scripts = [step["run"] for step in workflow["jobs"]["evals"]["steps"] if "run" in step]
    with Loopback(judging(verdict("fail"))) as server:
        environment |= server.environment
        steps = [subprocess.run(["bash", "-ec", text], env=environment) for text in scripts]
    assert [step.returncode for step in steps] == [0, 1, 0, 0]
    assert "1 passed, 1 failed, 0 errors" in Path("summary.md").read_text(encoding="utf-8")
    installed = {path.name for path in Path("ci/lib").glob("*/site-packages/*")}
    # The language identifier brings numpy.
    assert installed & (HEAVY | {"evalcore"}) == {"anthropic", "evalcore", "numpy"}

    needs_more = ["ci/bin/evalcore", "run", "evals/golden.json", "--judge", "local:any/model"]
    done = subprocess.run(needs_more, capture_output=True, text=True)
    assert done.returncode == 2
    assert "transformers" in done.stderr
