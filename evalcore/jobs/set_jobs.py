"""Jobs that build the set: importing logs, finding topics, and proposing or writing cases."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from pydantic import AliasChoices, BaseModel, Field
from sqlalchemy.orm import Session

from evalcore.core.cases import Kind
from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder
from evalcore.jobs.check_jobs import StrengthJob
from evalcore.jobs.scan_job import ScanJob
from evalcore.jobs.spec import JobResult, JobSpec, permitted, writers
from evalcore.models.hub import check_hub_id
from evalcore.workspace.cases.display import (
    drafting_summary,
    proposal_summary,
    proposal_warnings,
    skipped_line,
    variation_summary,
)
from evalcore.workspace.cases.families import relink
from evalcore.workspace.cases.reclassification import file_again
from evalcore.workspace.logs.importer import discard_unfinished, import_lock, import_logs
from evalcore.workspace.logs.readers.feedback import Scale
from evalcore.workspace.logs.readers.reader import LogReader, joined
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.proposals.drafted_checks import draft_expectations
from evalcore.workspace.proposals.proposer import fill_gaps, propose
from evalcore.workspace.proposals.variations import vary
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.topics.build import build_topics
from evalcore.workspace.topics.catalogue import list_topics
from evalcore.workspace.topics.categories.catalogue import has_categories
from evalcore.workspace.topics.display import topics_summary
from evalcore.workspace.topics.incremental import update_topics
from evalcore.workspace.topics.options import (
    MULTILINGUAL,
    TopicOptions,
    encoder_advice,
    last_options,
)

MOST_REJECTED_ROWS = 1000
FIRST_CASES = 50


class Upload(BaseModel):
    """How to read one file. With no mapping, its format decides."""

    name: str
    mapping: dict[str, str] | None = None
    dates: DateOrder | None = None
    scale: Scale | None = None

    def path(self, folder: Path, place: int) -> Path:
        return folder / str(place) / Path(self.name).name


def stage_uploads(contents: Sequence[IO[bytes]], files: Sequence[Upload]) -> Path:
    """Put uploads in a private folder outside the workspace. The end of their job deletes it."""
    folder = Path(tempfile.mkdtemp(prefix="evalcore-upload-"))
    for place, (content, file) in enumerate(zip(contents, files, strict=True)):
        file.path(folder, place).parent.mkdir()
        content.seek(0)
        with file.path(folder, place).open("wb") as copy:
            shutil.copyfileobj(content, copy)
    return folder


class StoringJob(JobSpec):
    """A job that stores logs."""

    def finish(
        self, suite: SuiteStore, settings: Settings, report: ImportReport, progress: Progress
    ) -> JobResult:
        """Give the new logs their topics and categories, and report on them."""
        if report.imported and list_topics(suite):
            update_topics(suite, settings, progress)
        file_again(suite, settings, progress)
        return _import_result(report)

    @classmethod
    def clean_up(cls, suite: SuiteStore) -> None:
        """Delete the logs that a cancelled or killed import had written."""
        with import_lock(suite):
            discard_unfinished(suite)


class ImportJob(StoringJob):
    kind = "import"

    uploads: Path
    files: list[Upload]
    encoding: str = "utf-8"
    redact: bool = True
    then_propose: bool = False

    @property
    def title(self) -> str:
        return f"An import of {count(len(self.files), 'file')}"

    @property
    def follow_ups(self) -> list[JobSpec]:
        return [FirstCasesJob(by=self.by)] if self.then_propose else []

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        redactor = Redactor(settings.redaction.patterns) if self.redact else None
        readers = [
            LogReader(
                Table(file.path(self.uploads, place), encoding=self.encoding),
                file.mapping,
                file.dates,
                scale=file.scale,
            )
            for place, file in enumerate(self.files)
        ]

        def on_commit(session: Session, report: ImportReport) -> None:
            relink(suite, session, report)
            self.keep_result(session, _import_result(report))

        report = import_logs(
            suite, list(joined(readers)), self.by, progress, redactor=redactor, on_commit=on_commit
        )
        return self.finish(suite, settings, report, progress)


def _import_result(report: ImportReport) -> JobResult:
    rejected = [
        f"{Path(r.file).name}, line {r.line}: {r.reason}"
        for r in report.rejected[:MOST_REJECTED_ROWS]
    ]
    if more := len(report.rejected) - len(rejected):
        rejected.append(f"And {count(more, 'more row')}.")
    return JobResult(
        message=str(report), warnings=report.warnings + rejected, made_nothing=not report.usable
    )


class TopicsJob(JobSpec):
    """Builds the topics or, with no `options`, gives a topic to the logs that have none."""

    kind = "topics"

    options: TopicOptions | None = Field(None, validation_alias=AliasChoices("options", "recipe"))
    """Release 0.1.0 stored these as `recipe`."""

    @property
    def title(self) -> str:
        return "Finding topics"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        if self.options is None:
            update_topics(suite, settings, progress)
        else:
            if self.options.model != last_options(suite).model:
                check_hub_id(self.options.model)
            build_topics(suite, self.options, settings, progress)
        file_again(suite, settings, progress)
        return JobResult(
            message=f"Found {topics_summary(list_topics(suite), has_categories(suite))}."
        )


class ProposalJob(JobSpec):
    """Proposes cases in a mix or, with none, for the gaps in coverage."""

    kind = "proposal"

    size: int
    mix: dict[Kind, float] | None = None
    balance: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"A proposal of up to {count(self.size, 'case')}"

    @property
    def follow_ups(self) -> list[JobSpec]:
        return [ScanJob(by=self.by), StrengthJob(by=self.by)]

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        if self.mix is None:
            made = fill_gaps(suite, self.size, settings, progress, self.balance)
        else:
            made = propose(
                suite, self.size, settings, self.mix, progress=progress, balance=self.balance
            )
        return JobResult(message=proposal_summary(made), warnings=proposal_warnings(made))


class FirstCasesJob(ProposalJob):
    """Finds the topics, with the encoder that suits the logs, and proposes in the suite's mix."""

    kind = "first cases"

    size: int = FIRST_CASES

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        if not list_topics(suite) and encoder_advice(suite):
            build_topics(suite, TopicOptions(MULTILINGUAL), settings, progress)
        made = propose(suite, self.size, settings, progress=progress)
        found = topics_summary(list_topics(suite), has_categories(suite))
        return JobResult(
            message=f"Found {found}. {proposal_summary(made)}",
            warnings=proposal_warnings(made),
            made_nothing=not made.proposed,
        )


class WritingJob(JobSpec):
    ids: list[str]
    model: str

    def applied_to(self, settings: Settings) -> Settings:
        return settings.overriding(writer={"model": permitted(self.model, writers(settings))})


class DraftJob(WritingJob):
    kind = "drafts"

    @property
    def title(self) -> str:
        return f"Drafting expectations for {count(len(self.ids), 'case')}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        done = draft_expectations(suite, self.ids, self.applied_to(settings), self.by, progress)
        return JobResult(
            message=drafting_summary(done),
            warnings=list(map(skipped_line, done.skipped)),
            made_nothing=not done.drafted,
        )


class VariationJob(WritingJob):
    kind = "variations"

    ways: list[str]
    seed: int = 0

    @property
    def title(self) -> str:
        return f"Variations of {count(len(self.ids), 'case')}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        done = vary(
            suite, self.ids, self.ways, self.applied_to(settings), self.by, self.seed, progress
        )
        return JobResult(
            message=variation_summary(done),
            warnings=list(map(skipped_line, done.skipped)),
            made_nothing=not done.proposed,
        )
