"""The manual's commands, settings and examples work, and its links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import evalcore
from evalcore.cli import build
from evalcore.core.settings import APP_FOLDER, load_settings
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import ScorerSetup
from tests.support.sets import DATA, add_cases, in_dev
from tests.support.shell import evalcore as command

PAGES = [APP_FOLDER / "README.md", *sorted((APP_FOLDER / "docs").glob("*.md"))]
SET_UP = ("make", "pip", "python3.11", "source")
"""These brought the tests here, or are tried by test_installed.py."""
START_FROM_A_SET = ("deployment.md", "formats.md")


def examples(page, language):
    blocks = MarkdownIt().parse(page.read_text("utf-8"))
    return [block.content for block in blocks if block.type == "fence" and block.info == language]


def pages_with(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("sh")
def test_the_commands_run(page, provider, request, monkeypatch):
    provider.script = lambda call: {"reason": "It helps.", "verdict": "pass"}
    shutil.copytree(DATA, "data")
    shutil.copy("data/support_logs.jsonl", "logs.jsonl")
    if page.name in START_FROM_A_SET:
        add_cases(request.getfixturevalue("suite"), in_dev("Where is my parcel?"))
    for line in "".join(examples(page, "sh")).splitlines():
        match shlex.split(line, comments=True):
            case ["evalcore", "app" | "demo" as name, *options]:  # tests/app starts the server.
                get_command(build()).commands[name].make_context(name, options)
            case ["evalcore", *arguments]:
                done = command(*arguments)
                assert done.code == 0, (line, done.out, done.err)
            case ["export", setting] if setting.startswith("EVALCORE_DATABASE_URL="):
                server = request.getfixturevalue("postgresql_server")
                monkeypatch.setenv("EVALCORE_DATABASE_URL", server.new_database(migrated=False))
            case [program, *_] if program not in SET_UP:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.model
@pages_with("python")
def test_the_python_examples_run(page):
    names = {}
    for example in examples(page, "python"):
        exec(example, names)
    names["test_the_bot"]()
    assert "hours" in [case.id for case in evalcore.load_cases("evals")]
    assert names["report"].export.manifest.counts.total == 4
    assert evalcore.load_results("results.json").passed == names["results"].total == 2


@pages_with("toml")
def test_the_settings_are_valid(page):
    for text in examples(page, "toml"):
        Path("evalcore.toml").write_text(text, "utf-8")
        assert load_settings().model_fields_set > {"root", "file"}


@pages_with("json")
def test_the_cases_are_valid(page):
    judge = load_settings().judge.override(model="anthropic:judge")
    for text in examples(page, "json"):
        assert checks_of(evalcore.Case.parse(json.loads(text)), ScorerSetup(judge))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_benchmarks_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
    assert all(map(find_spec, re.findall(r"python -m ([\w.]+)", text)))
