"""evalcore outside its checkout: from a built wheel, and from a git URL."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from evalcore.core.settings import APP_FOLDER
from evalcore.ui.navigation import SECTION_OF
from tests.support.browser import Tab, chromium, serving

pytestmark = pytest.mark.server

SHIPPED = ("evalcore", "pages", "data", ".streamlit", "app.py", "pyproject.toml", "README.md")


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_the_source():
    Path("source").mkdir()
    for name in SHIPPED:
        copy = shutil.copytree if (APP_FOLDER / name).is_dir() else shutil.copy
        copy(APP_FOLDER / name, Path("source", name))
    return Path("source").resolve()


def installed(source):
    """A new environment that borrows this one's dependencies, but not its editable evalcore."""
    folder = Path(f"environment-{source.__name__}").absolute()
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source())
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree("source")
    assert "environment" in call(python, "-c", "import evalcore; print(evalcore.__file__)")
    return python.with_name("evalcore"), packages / "evalcore"


def files_of(package):
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


def wheel():
    call(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "-o",
        "dist",
        copy_of_the_source(),
    )
    return next(Path("dist").iterdir())


def git_url():
    git = (
        "git",
        "-C",
        copy_of_the_source(),
        "-c",
        "user.name=test",
        "-c",
        "user.email=t@example.com",
    )
    for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        call(*git, *step)
    return f"git+{Path('source').resolve().as_uri()}"


def test_the_commands_do_the_main_job_and_the_app_serves_every_page(provider):
    provider.script = lambda call: {"reason": "It helps.", "verdict": "pass"}
    (_, from_wheel), (evalcore, package) = installed(wheel), installed(git_url)
    assert files_of(from_wheel) == files_of(package)
    data = package / "_app" / "data"
    Path("logs.jsonl").write_bytes(
        b"".join((data / "support_logs.jsonl").read_bytes().splitlines(True)[:80])
    )
    call(evalcore, "logs", "import", "logs.jsonl")
    call(evalcore, "topics", "build")
    call(evalcore, "cases", "propose", "--size", 10, "--mix", "typical=1")
    call(evalcore, "cases", "approve", "--all", "--reviewer", "test")
    call(evalcore, "export", "evals")
    run = (
        "run",
        "evals/golden.json",
        "--target",
        f"python:{data}/bot.py:v1",
        "--judge",
        "openai:judge",
    )
    assert json.loads(call(evalcore, *run, "--json"))["passed"] == 8
    with serving(command=[evalcore, "app"]) as url, chromium() as browser:
        tab = Tab(browser, url, "test").open("topics").see("topics in")
        for name, place in SECTION_OF.items():
            assert tab.visit(name).page.locator("h1").inner_text() == place
