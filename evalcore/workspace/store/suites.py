"""Suites. A suite holds one product's logs, topics, cases and runs."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, and_, delete, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Kind
from evalcore.core.errors import InputError
from evalcore.core.settings import Section
from evalcore.workspace.store.tables import Base, EventRow, ImportRow, LogRow, SuiteRow, TopicRow
from evalcore.workspace.store.workspace import Workspace

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

DEFAULT_SUITE = "default"
GENERIC_RUBRIC = "The answer addresses what the person asked, and is accurate and helpful."


class Profile(Section):
    """A suite's settings. They are exported in the manifest."""

    description: str = ""
    default_rubric: str = GENERIC_RUBRIC
    mix: dict[Kind, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        default={"typical": 60.0, "edge": 20.0, "adversarial": 10.0, "regression": 10.0}
    )
    holdout_share: float = Field(0.2, ge=0, le=0.5)
    link_encoder: str = "minilm"
    link_threshold: float = Field(0.9, gt=0, le=1)
    changing_tools: dict[str, bool] = Field({}, exclude_if=lambda tools: not tools)
    """Whether each tool changes state, as a reviewer has said. Others are guessed by name."""

    @field_validator("mix")
    @classmethod
    def _require_positive_share(cls, mix: dict[Kind, float]) -> dict[Kind, float]:
        if not any(mix.values()):
            raise ValueError("at least one kind needs a share above zero")
        return mix


@dataclass(frozen=True)
class SuiteStore:
    """Database access to one suite. A viewer's is `read_only`, and refuses every write."""

    workspace: Workspace
    key: int
    name: str
    read_only: bool = False
    signed_in: str | None = None
    """The logged-in user. An uploaded file may not attribute its decisions to anyone else."""
    check_access: Callable[[], None] = field(default=lambda: None, compare=False)
    """Called before each read or write. It raises if the user logged out or lost their role."""

    @property
    def folder(self) -> Path:
        return self.workspace.folder

    @property
    def live_logs(self) -> ColumnElement[bool]:
        """The SQL condition that a log is in this suite, not erased, and fully imported."""
        unfinished = select(ImportRow.key).where(~ImportRow.finished)
        whole = LogRow.import_key.not_in(unfinished), ~LogRow.erased
        return and_(LogRow.suite_key == self.key, *whole)

    @property
    def live_topics(self) -> ColumnElement[bool]:
        """The SQL condition that a topic is in this suite and has logs."""
        return and_(TopicRow.suite_key == self.key, TopicRow.size > 0)

    def reading(self) -> AbstractContextManager[Session]:
        """Check access, and open a session that sees one consistent snapshot."""
        self.check_access()
        return self.workspace.reading()

    def writing(self) -> AbstractContextManager[Session]:
        """Check access, and open a transaction that holds the write lock."""
        self.check_access()
        if self.read_only:
            raise InputError("You are a viewer here, so you can look but not change anything.")
        return self.workspace.writing()

    def cached(self, key: Hashable, read: Callable[[], Result]) -> Result:
        """Check access, and read something. In the app, reuse it until its tables change."""
        if (cache := self.workspace.read_cache) is None:
            return read()
        self.check_access()
        with self.workspace.database.reachable():
            return cache.get((self.key, key), read)

    def note(self, session: Session, by: str, action: str, subject: str, reason: str = "") -> None:
        """Add an event to the suite's activity log."""
        event = EventRow(suite_key=self.key, by=by, action=action, subject=subject, reason=reason)
        session.add(event)

    def row(self, session: Session) -> SuiteRow:
        """Load the suite's own database row."""
        return session.get_one(SuiteRow, self.key)

    def profile(self) -> Profile:
        """Load the suite's settings."""
        with self.reading() as session:
            return Profile.model_validate(self.row(session).profile)

    def configure(self, by: str, **changes: Any) -> Profile:
        """Save changes to the suite's settings, ignoring None, and return the new settings."""
        with self.writing() as session:
            row = self.row(session)
            before = Profile.model_validate(row.profile)
            profile = before.override(**changes)
            if changed := [name for name, value in profile if value != getattr(before, name)]:
                self.note(session, by, "changed the suite's settings", ", ".join(changed))
            row.profile = profile.model_dump()
        return profile


def cached_read(
    read: Callable[Concatenate[SuiteStore, Arguments], Result],
) -> Callable[Concatenate[SuiteStore, Arguments], Result]:
    """Declare a slow function that depends only on the database and on hashable arguments."""

    @wraps(read)
    def reuse(suite: SuiteStore, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return suite.cached((read, args, *kwargs.items()), partial(read, suite, *args, **kwargs))

    return reuse


def open_store(workspace: Workspace, name: str = DEFAULT_SUITE) -> SuiteStore:
    """Return the suite with this name, which is created on first use."""
    name = name.strip()
    if not name:
        raise InputError("A suite needs a name.")
    named = select(SuiteRow.key).where(SuiteRow.name == name)
    with workspace.reading() as session:
        key = session.scalar(named)
    if key is None:
        with workspace.writing() as session:
            if session.scalar(named) is None:
                session.add(SuiteRow(name=name, profile=Profile().model_dump()))
            key = session.scalars(named).one()
    return SuiteStore(workspace, key, name)


def remove_suite(workspace: Workspace, name: str) -> None:
    """Delete a suite that holds no work, such as one whose name was mistyped."""
    with workspace.writing() as session:
        key = session.scalar(select(SuiteRow.key).filter_by(name=name))
        if key is None:
            raise InputError(f"There is no suite named {name!r}.")
        for table in (each for each in Base.metadata.sorted_tables if "suite_key" in each.c):
            if session.execute(select(table).filter_by(suite_key=key).limit(1)).first():
                raise InputError(f"The suite {name} has {table.name}. Only an unused one can go.")
        session.execute(delete(SuiteRow).filter_by(key=key))


def suite_names(workspace: Workspace) -> list[str]:
    with workspace.reading() as session:
        return list(session.scalars(select(SuiteRow.name).order_by(SuiteRow.key)))


def require_reviewer(person: str) -> str:
    """Return a reviewer's name without surrounding spaces. Raise InputError if it is blank."""
    if not person.strip():
        raise InputError("Every decision needs the reviewer's name.")
    return person.strip()
