import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from evalcore.models.chat import anthropic_batches, failures
from evalcore.models.vectors import unit
from evalcore.workspace.privacy.report import Report
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.workspace import Workspace
from tests.support import platforms, postgresql
from tests.support.github import TOKEN, FakeGitHub, make_repository
from tests.support.loopback import Loopback
from tests.support.open_gate import sitecustomize
from tests.support.sets import SAMPLE_LOGS, add_cases, in_dev
from tests.support.shell import ok, process

SHARED = Path(__file__).parents[2] / "shared" / "data"
WITH_THE_GATE = (
    *(
        "tests/workspace/privacy/test_gate",
        "tests/workspace/privacy/test_findings",
        "tests/workspace/privacy/test_scanning",
        "tests/ui/test_findings.py",
    ),
    *("tests/test_released.py", "tests/test_manual.py"),
)
NOBODY_LISTENS = "http://127.0.0.1:9"
OUR_VARIABLES = (
    *("ANTHROPIC_", "OPENAI_", "EVALCORE_", "GITHUB_"),
    *("LANGCHAIN_", "LANGFUSE_", "LANGSMITH_", "PHOENIX_"),
)
MARKS_BY_FIXTURE = {
    "browser": "browser",
    "built": "model",
    **dict.fromkeys(("server", "provider", "postgresql_server", "github"), "server"),
}


def pytest_itemcollected(item):
    """Mark a test by the fixtures that it uses, so that `make quick` can leave it out."""
    for fixture in MARKS_BY_FIXTURE.keys() & set(item.fixturenames):
        item.add_marker(MARKS_BY_FIXTURE[fixture])


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has a folder of its own, and can reach no live model."""
    for name in list(os.environ):
        if name.startswith(OUR_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", NOBODY_LISTENS)
    monkeypatch.setenv("OPENAI_BASE_URL", NOBODY_LISTENS)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _open_gate(request, monkeypatch):
    """An export scans and refuses nothing, except in the tests that are `WITH_THE_GATE`."""
    if not request.node.nodeid.startswith(WITH_THE_GATE):
        monkeypatch.setattr(Report, "without_exempt", sitecustomize.NOTHING)
        monkeypatch.setenv(
            "PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep
        )


@pytest.fixture
def suite():
    """The suite that commands use by default."""
    with closing(Workspace()) as workspace:
        yield open_store(workspace)


@pytest.fixture(scope="session")
def postgresql_server():
    if not postgresql.programs():
        pytest.skip("PostgreSQL is not installed. `make test` installs it.")
    with postgresql.postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def either_database(request, monkeypatch, _isolated):
    """Run a test once on each database."""
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql_server").new_database()
        monkeypatch.setenv("EVALCORE_DATABASE_URL", url)
    return request.param


@pytest.fixture
def provider(monkeypatch):
    """A loopback server that `anthropic:` and `openai:` models reach."""
    with Loopback() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """Build a named workspace once for all workers, by real commands."""
    own = tmp_path_factory.getbasetemp()

    def build(name, *commands):
        folder = (own if worker_id == "master" else own.parent) / name
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                environment = os.environ | {"EVALCORE_DATABASE_URL": ""}
                for command in commands:
                    done = process(*command, "--workspace", folder, env=environment)
                    assert done.code == 0, done.err
        return folder

    return build


@pytest.fixture
def demo(built):
    """The sample workspace, as the one that commands use by default."""
    shutil.copytree(built("demo", ["demo", "--no-app"]), ".evalcore")
    with closing(Workspace()) as workspace:
        yield open_store(workspace)


@pytest.fixture
def logged(suite, built):
    """A suite with the sample logs and their topics."""
    folder = built("logged", ["logs", "import", SAMPLE_LOGS], ["topics", "build"])
    shutil.copy(folder / "vectors.sqlite", suite.folder)
    with closing(Workspace(folder, url="")) as original:
        suite.workspace.fill_from(original)
    return suite


@pytest.fixture(scope="session")
def public_data():
    if not SHARED.is_dir():
        pytest.skip("The public data sets are not in ../shared/data.")
    return SHARED


@pytest.fixture
def exported_golden(suite):
    """The dev file of an export of two approved cases."""
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password", review_by="2027-06-03"))
    ok("export", "evals")
    return Path("evals/golden.json")


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Both providers, on 127.0.0.1. It echoes until a test gives it a script."""
    # It has no TLS, and loading the usual certificates would be most of each test's time.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with Loopback() as loopback:
        for name, value in loopback.environment.items():
            monkeypatch.setenv(name, value)
        yield loopback


@pytest.fixture
def platform(request, monkeypatch, tmp_path):
    """A stand-in for a tracing platform, as the source `prod`. It is Langfuse unless chosen."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with getattr(request, "param", platforms.FakeLangfuse)() as fake:
        for name, value in fake.environment:
            monkeypatch.setenv(name, value)
        platforms.configure(fake.name, fake.url)
        yield fake


@pytest.fixture
def github(monkeypatch, tmp_path):
    """A bare repository with a checkout, and a stand-in for GitHub. The settings name both."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    make_repository()
    with FakeGitHub() as fake:
        Path("evalcore.toml").write_text(fake.settings)
        yield fake


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(anthropic_batches, "QUIET_SECONDS", 0.05)


@pytest.fixture(autouse=True)
def _forget_imported_targets(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(getattr(sys.modules[name], "__dict__", {}).get("__spec__")):
            del sys.modules[name]


@pytest.fixture
def blobs():
    """Make vectors around a random direction for each size, and say which direction each has."""

    def make(*sizes, noise=0.6, seed=0):
        chance = np.random.default_rng(seed)
        truth = np.repeat(np.arange(len(sizes)), sizes)
        centres = unit(chance.normal(size=(len(sizes), 96)))
        return unit(centres[truth] + noise * unit(chance.normal(size=(len(truth), 96)))), truth

    return make
