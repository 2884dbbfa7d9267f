"""The `Suite`: the one API under the app, the command line and users' scripts.

Its operations are grouped by noun, as in `suite.cases.approve`. Each group is defined in the
`api.py` of its package, and is imported on first use so that a command starts quickly.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from evalcore.core.access import Role
from evalcore.core.progress import Progress
from evalcore.core.settings import Settings, current_user, load_settings
from evalcore.workspace.operations import Context, Operations, Result, operation
from evalcore.workspace.store.suites import (
    DEFAULT_SUITE,
    Profile,
    open_store,
    remove_suite,
    suite_names,
)
from evalcore.workspace.store.workspace import Workspace

if TYPE_CHECKING:
    from evalcore.workspace.api import OverviewOperations
    from evalcore.workspace.audits.api import AuditOperations, QuarterlyOperations
    from evalcore.workspace.cases.api import CaseOperations, CriterionOperations, HoldoutOperations
    from evalcore.workspace.logs.api import LogOperations
    from evalcore.workspace.privacy.api import PrivacyOperations
    from evalcore.workspace.production.api import ProductionOperations
    from evalcore.workspace.review.api import DraftOperations, FailureOperations, ReviewOperations
    from evalcore.workspace.runs.api import RunOperations
    from evalcore.workspace.sync.api import (
        ExportReport,
        FileOperations,
        RepositoryOperations,
        SourceOperations,
        VersionOperations,
    )
    from evalcore.workspace.topics.api import CategoryOperations, TopicOperations

__all__ = [
    "DEFAULT_SUITE",
    "Profile",
    "Suite",
    "Workspace",
    "open_for_visitor",
    "open_suite",
    "remove_suite",
    "suite_names",
]


def _lazy_group(path: str) -> Any:
    """Return a property that imports a group of operations from `module:Class` on first use."""
    return cached_property(lambda suite: resolve_name(f"evalcore.workspace.{path}")(suite._context))


class Suite(Operations):
    """One product's logs, topics, cases, runs and audits, as one person works on them."""

    @property
    def name(self) -> str:
        return self._store.name

    @property
    def key(self) -> int:
        """The suite's number in its workspace."""
        return self._store.key

    @property
    def folder(self) -> Path:
        """The folder of the suite's workspace."""
        return self._store.folder

    @property
    def database(self) -> str:
        """The kind of database that the workspace uses."""
        return "SQLite" if self._store.workspace.database.is_sqlite else "PostgreSQL"

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def reviewer(self) -> str:
        """The name under which this suite's operations are recorded."""
        return self._reviewer

    @property
    def role(self) -> Role:
        return self._context.role

    def using(
        self,
        *,
        reviewer: str | None = None,
        settings: Settings | None = None,
        progress: Progress | None = None,
    ) -> "Suite":
        """Return the same suite with another reviewer, other settings or a progress callback."""
        given: dict[str, Any] = {"reviewer": reviewer, "settings": settings, "progress": progress}
        return Suite(replace(self._context, **{k: v for k, v in given.items() if v is not None}))

    def cached(self, key: Hashable, read: Callable[[], Result]) -> Result:
        """Call `read`, which reads this suite. The app reuses its result until that data changes.

        `key` must hold all else that the result depends on.
        """
        return self._store.cached(key, read)

    @operation("viewer")
    def profile(self) -> Profile:
        """Return the suite's own settings, such as its default rubric and its held-out share."""
        return self._store.profile()

    @operation("admin")
    def configure(self, /, **changes: Any) -> Profile:
        """Change the fields of the profile that are given and not None."""
        return self._store.configure(self._reviewer, **changes)

    @operation("reviewer")
    def export(
        self, folder: str | Path, *, version: str | None = None, allow_personal_data: bool = False
    ) -> "ExportReport":
        """Write the approved cases to `golden.json`, `holdout.json` and `manifest.json`.

        This raises InputError while a case holds unreviewed personal data, unless that is allowed.
        """
        return self.files.write_export(Path(folder), version, allow_personal_data)

    @operation("admin")
    def create_sibling(self, name: str) -> str:
        """Start another suite in the same workspace, and return its name as it is stored."""
        return open_store(self._store.workspace, name).name

    logs: "LogOperations" = _lazy_group("logs.api:LogOperations")
    topics: "TopicOperations" = _lazy_group("topics.api:TopicOperations")
    categories: "CategoryOperations" = _lazy_group("topics.api:CategoryOperations")
    cases: "CaseOperations" = _lazy_group("cases.api:CaseOperations")
    criteria: "CriterionOperations" = _lazy_group("cases.api:CriterionOperations")
    holdout: "HoldoutOperations" = _lazy_group("cases.api:HoldoutOperations")
    review: "ReviewOperations" = _lazy_group("review.api:ReviewOperations")
    drafts: "DraftOperations" = _lazy_group("review.api:DraftOperations")
    failures: "FailureOperations" = _lazy_group("review.api:FailureOperations")
    production: "ProductionOperations" = _lazy_group("production.api:ProductionOperations")
    privacy: "PrivacyOperations" = _lazy_group("privacy.api:PrivacyOperations")
    files: "FileOperations" = _lazy_group("sync.api:FileOperations")
    repository: "RepositoryOperations" = _lazy_group("sync.api:RepositoryOperations")
    versions: "VersionOperations" = _lazy_group("sync.api:VersionOperations")
    sources: "SourceOperations" = _lazy_group("sync.api:SourceOperations")
    runs: "RunOperations" = _lazy_group("runs.api:RunOperations")
    audits: "AuditOperations" = _lazy_group("audits.api:AuditOperations")
    quarterly: "QuarterlyOperations" = _lazy_group("audits.api:QuarterlyOperations")
    overview: "OverviewOperations" = _lazy_group("api:OverviewOperations")


def open_suite(
    workspace: str | Path | Workspace | None = None,
    name: str = DEFAULT_SUITE,
    reviewer: str | None = None,
    *,
    config: str | Path | None = None,
) -> Suite:
    """Open a suite of a workspace, creating either on first use.

    `workspace` is a folder, by default `.evalcore`. Changes are recorded under the name `reviewer`,
    by default the current user's. `config` is a settings file other than `evalcore.toml`.
    """
    opened = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
    settings = load_settings(config, opened.folder)
    return Suite(Context(open_store(opened, name), settings, reviewer or current_user()))


def open_for_visitor(
    workspace: Workspace,
    name: str,
    settings: Settings,
    *,
    reviewer: str,
    role: Role,
    is_signed_in: bool,
    check_access: Callable[[], None],
) -> Suite:
    """Open a suite for a visitor to the app. `check_access` runs before each read and write."""
    store = replace(
        open_store(workspace, name),
        read_only=role == "viewer",
        signed_in=reviewer if is_signed_in else None,
        check_access=check_access,
    )
    return Suite(Context(store, settings, reviewer, role, from_browser=True))
