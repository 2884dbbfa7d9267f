"""What a job is asked to do, and what it has to say afterwards."""

import re
from typing import ClassVar

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.progress import Progress
from evalcore.core.settings import Settings, WritingSettings
from evalcore.workspace.model_roles import KEYLESS_JUDGE
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import JobRow

_HOSTED_MODEL = re.compile(r"(anthropic|openai):\S+")


class JobResult(BaseModel):
    """What a job says when it ends. `number` is that of the run that it stored, if any."""

    message: str
    warnings: list[str] = []
    number: int | None = None
    made_nothing: bool = False
    """Whether it ran to its end, but nothing that it was given could be used."""


class JobSpec(BaseModel):
    """The work that a job is asked to do.

    It comes from a browser, so it can't name code, an address or a file on the server.
    """

    kind: ClassVar[str]
    is_routine: ClassVar[bool] = False
    """Whether it follows from other work, so that its success needs no notice."""

    by: str
    job: int | None = Field(None, exclude=True)
    """The key of the job that is running it."""
    resumed: bool = False
    """Whether a person pressed Resume, so that it goes on from where it stopped."""

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def follow_ups(self) -> "list[JobSpec]":
        """The jobs that start once this one has succeeded."""
        return []

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        raise NotImplementedError

    def keep_result(self, session: Session, result: JobResult) -> None:
        """Record what the job is committing, so that a later cancel says so. Raise if it ended."""
        if job := self.job and session.get_one(JobRow, self.job):
            if job.status != "running":
                raise InputError("It was cancelled.")
            job.outcome = result.model_dump()

    @classmethod
    def clean_up(cls, suite: SuiteStore) -> None:
        """Remove what a job of this kind left unfinished, once its process has exited."""


def judges(settings: Settings) -> list[str]:
    return list(dict.fromkeys(filter(None, [settings.judge.model, KEYLESS_JUDGE])))


def writers(settings: Settings) -> list[str]:
    return list(dict.fromkeys([settings.writer.model, WritingSettings().model]))


def permitted(name: str | None, offered: list[str]) -> str | None:
    """Allow what the settings offer, and any hosted model by name."""
    if name is None or name in offered or _HOSTED_MODEL.fullmatch(name):
        return name
    raise InputError(
        "Choose from the list, or name a hosted model as anthropic:NAME or openai:NAME."
    )
