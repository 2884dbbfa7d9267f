"""The team's git repository: taking in its changes, sending the set to it, and CI's results.

Each operation works in a fresh shallow clone, so that no copy outlives an erasure. Plain `git` does
the transport, with the credentials that it has anyway, or with the token for GitHub over HTTPS.
"""

import base64
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import RepositorySettings, Settings
from evalcore.core.text import count, shorten
from evalcore.evals.github import TOKEN_VARIABLE, GitHub
from evalcore.evals.reports.ci import literal
from evalcore.formats.golden import GOLDEN, HOLDOUT, MANIFEST, load_cases
from evalcore.formats.tables.table import Table
from evalcore.workspace.cases.differences import changed_fields
from evalcore.workspace.runs.history import CiOrigin, list_runs, parse_results, save_run
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.sync.export import Export, last_approvers
from evalcore.workspace.sync.importer import CaseImportReport, import_cases
from evalcore.workspace.sync.restore import restore_export

GIT_TIMEOUT_SECONDS = 300
MAX_LISTED = 100


@dataclass(frozen=True)
class Sent:
    """Where the set was pushed. With no `branch`, the repository already had it."""

    branch: str | None
    pull_request: str | None = None

    def __str__(self) -> str:
        if not self.branch:
            return "The repository already has this set."
        opened = f" Its pull request is {self.pull_request}" if self.pull_request else ""
        return f"The set is on the branch {self.branch}.{opened}"


@dataclass
class PulledRuns:
    """The numbers of the runs that were fetched from CI, and why any others were left out."""

    numbers: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"Fetched {count(len(self.numbers), 'new run')} from CI."


def repository_of(settings: Settings) -> RepositorySettings:
    if settings.repository is None:
        raise InputError("No repository is named. Add its url under [repository] in evalcore.toml.")
    return settings.repository


def take_in(
    suite: SuiteStore, settings: Settings, by: str, branch: str | None = None
) -> CaseImportReport:
    """Import what has changed in the repository's copy of the set. Changes wait for review."""
    with _cloned(settings, branch) as clone:
        return clone.import_into(suite, by)


def send(
    suite: SuiteStore,
    settings: Settings,
    by: str,
    write_export: Callable[[Path], Export],
    base: str | None = None,
) -> Sent:
    """Push the set to a new branch off `base`, and on GitHub open a pull request for it."""
    github = GitHub.of(repository_of(settings))
    with _cloned(settings, base) as clone:
        clone.import_into(suite, by)
        before = _cases_in(clone.folder)
        export = write_export(clone.folder)
        clone.git("add", "--force", "--", ":(literal)" + clone.settings.folder)
        if not clone.git("status", "--porcelain"):
            return Sent(None)
        title = f"Update the golden set to version {export.manifest.version}"
        clone.git("commit", "--message", title, author=by)
        # The same change on the same base gets the same branch, so sending twice opens one request.
        tree = clone.git("rev-parse", "HEAD^{tree}")[:7]
        name = re.sub(r"[^a-z0-9]+", "-", suite.name.lower()).strip("-") or "set"
        branch = f"evalcore/{name}-v{export.manifest.version}-{tree}"
        if not clone.git("ls-remote", "--heads", "origin", branch):
            clone.git("push", "origin", f"HEAD:refs/heads/{branch}")
    body = describe_changes(before, export.cases, last_approvers(suite))
    address = github.open_pull_request(branch, clone.branch, title, body) if github else None
    return Sent(branch, address)


def describe_changes(
    before: Mapping[str, Case], cases: Sequence[Case], approvers: Mapping[str, str]
) -> str:
    """Write a pull request's text: each dev change with its approver, and a count of the rest."""
    after, lines, hidden = {case.id: case for case in cases}, [], 0
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if (new or before[name]).split == "holdout":
            hidden += 1
        elif new is None:
            lines.append(f"Removed {name}.")
        else:
            fields = [each.replace("_", " ") for each in changed_fields(old, new)] if old else []
            what = f"Changed {name} ({', '.join(fields) or 'split'})" if old else f"Added {name}"
            lines.append(f"{what}, approved by {approvers[name]}.")
    listed = [f"- {literal(line)}" for line in lines[:MAX_LISTED]]
    if more := len(lines) - len(listed):
        listed.append(f"- And {more:,} more.")
    summary = f"{count(len(lines), 'dev case')} and {count(hidden, 'held-out case')} changed."
    return "\n".join([summary, "", *listed])


def pull_runs(suite: SuiteStore, settings: Settings, progress: Progress = silent) -> PulledRuns:
    """Store each result that the workflow has uploaded and the suite lacks."""
    if not (github := GitHub.of(repository_of(settings))):
        raise InputError("Results come from GitHub. Set `github` under [repository].")
    known, pulled = {run.ci.artifact for run in list_runs(suite) if run.ci}, PulledRuns()
    new = [each for each in github.artifacts() if each.id not in known]
    for done, artifact in enumerate(new):
        progress("Fetching results from CI", done, len(new))
        origin = CiOrigin(
            artifact=artifact.id,
            workflow_run=artifact.workflow_run,
            branch=artifact.branch,
            pull_request=github.pull_request_of(artifact),
        )
        try:
            results = parse_results(github.results_in(artifact), "results.json")
            pulled.numbers.append(save_run(suite, results, ci=origin))
        except InputError as error:
            pulled.warnings.append(f"Left out CI's run {artifact.workflow_run}: {error}")
    return pulled


@dataclass(frozen=True)
class _Clone:
    """A temporary clone of one branch."""

    settings: RepositorySettings
    root: Path
    branch: str

    @property
    def folder(self) -> Path:
        folder = (self.root / self.settings.folder).resolve()
        root = self.root.resolve()
        if not folder.is_relative_to(root) or ".git" in folder.relative_to(root).parts:
            raise InputError("The folder under [repository] must be inside the repository.")
        return folder

    def import_into(self, suite: SuiteStore, by: str) -> CaseImportReport:
        if (self.folder / MANIFEST).is_file():
            return restore_export(suite, Table(self.folder), by)
        if (self.folder / GOLDEN).is_file():
            return import_cases(suite, Table(self.folder / GOLDEN), by)
        return CaseImportReport()

    def git(self, *arguments: str, author: str = "evalcore") -> str:
        """Run git in the clone, and return its output. Raise CannotMeasureError if it fails."""
        options = {"core.symlinks": "false", "core.autocrlf": "false", "commit.gpgsign": "false"}
        email = author if "@" in author else "evalcore@localhost"
        options |= {"user.name": author, "user.email": email}
        token, url = os.environ.get(TOKEN_VARIABLE), self.settings.url
        is_github = self.settings.github or url.startswith("https://github.com/")
        if token and is_github and url.startswith("https://"):
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            options[f"http.{url}.extraHeader"] = f"Authorization: Basic {credentials}"
        # Settings go through the environment, where other users of the machine can't read them.
        environment = dict(os.environ, GIT_TERMINAL_PROMPT="0", GIT_CONFIG_COUNT=str(len(options)))
        for number, (key, value) in enumerate(options.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=GIT_TIMEOUT_SECONDS,
            )
        except FileNotFoundError:
            raise InputError("The repository needs git, which is not installed here.") from None
        except subprocess.TimeoutExpired:
            raise CannotMeasureError(f"git {arguments[0]} did not finish in time.") from None
        if done.returncode:
            said = re.sub(r"(?<=://)[^/@\s]+@", "", done.stderr)
            raise CannotMeasureError(f"git {arguments[0]} failed: {shorten(said, 300)}")
        return done.stdout.strip()


@contextmanager
def _cloned(settings: Settings, branch: str | None) -> Iterator[_Clone]:
    repository = repository_of(settings)
    local = settings.root / repository.url
    with TemporaryDirectory(prefix="evalcore-", ignore_cleanup_errors=True) as folder:
        clone = _Clone(repository, Path(folder), branch or repository.branch)
        url = local.resolve().as_uri() if local.is_dir() else repository.url
        clone.git("clone", "--quiet", "--depth=1", f"--branch={clone.branch}", "--", url, ".")
        yield clone


def _cases_in(folder: Path) -> dict[str, Case]:
    cases: list[Case] = []
    for name in GOLDEN, HOLDOUT:
        with suppress(InputError):
            cases += load_cases(folder / name)
    return {case.id: case for case in cases}
