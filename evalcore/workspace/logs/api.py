"""The operations of `suite.logs`."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel
from sqlalchemy.orm import Session

from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder
from evalcore.workspace.cases import families
from evalcore.workspace.cases.families import relink
from evalcore.workspace.logs import importer, undo
from evalcore.workspace.logs import search as logs_search
from evalcore.workspace.logs.log import Log, LogTurn, failed_turn, proposed_turn, turns_of
from evalcore.workspace.logs.readers.feedback import STARS, THUMBS, AmbiguousScaleError, Scale
from evalcore.workspace.logs.readers.mapping import (
    FIELDS,
    NEVER_GUESSED,
    Survey,
    guess_mapping,
    override_mapping,
    possible_labels,
    survey,
)
from evalcore.workspace.logs.readers.reader import AmbiguousDatesError, LogReader, group_readers
from evalcore.workspace.logs.search import EVERYTHING, OutcomeFilter, Query, StoredLog
from evalcore.workspace.logs.undo import Undo
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.privacy.redaction import Redactor

__all__ = [
    "EVERYTHING",
    "FIELDS",
    "NEVER_GUESSED",
    "STARS",
    "THUMBS",
    "AmbiguousDatesError",
    "AmbiguousScaleError",
    "Log",
    "LogReader",
    "LogTurn",
    "OutcomeFilter",
    "Query",
    "Scale",
    "StoredLog",
    "Survey",
    "failed_turn",
    "group_readers",
    "guess_mapping",
    "override_mapping",
    "possible_labels",
    "proposed_turn",
    "survey",
    "turns_of",
]
"""The types, constants and pure functions that callers of these operations need."""


class Upload(BaseModel):
    """How to read one uploaded file. With no mapping, its format decides."""

    name: str
    mapping: dict[str, str] | None = None
    dates: DateOrder | None = None
    scale: Scale | None = None

    def path(self, folder: Path, position: int) -> Path:
        return folder / str(position) / Path(self.name).name


def stage_uploads(contents: Sequence[IO[bytes]], files: Sequence[Upload]) -> Path:
    """Copy uploads to a private folder outside the workspace, which their job deletes."""
    folder = Path(tempfile.mkdtemp(prefix="evalcore-upload-"))
    for position, (content, file) in enumerate(zip(contents, files, strict=True)):
        file.path(folder, position).parent.mkdir()
        content.seek(0)
        with file.path(folder, position).open("wb") as copy:
            shutil.copyfileobj(content, copy)
    return folder


class LogOperations(Operations):
    """Import, search and undo production logs."""

    @operation("reviewer")
    def add(
        self,
        rows: Iterable[Mapping[str, Any]],
        mapping: Mapping[str, str] | None = None,
        *,
        redact: bool = True,
    ) -> ImportReport:
        """Import logs from dicts, which are read as a file's rows are.

        `mapping` gives the key of a field that is not guessed, as in `{"input": "body.text"}`.
        """
        lines = (json.dumps(dict(row), default=str) for row in rows)
        table = Table(Path("rows.jsonl"), "\n".join(lines).encode())
        return self.import_files([LogReader(table, mapping)], redact=redact)

    @operation("reviewer")
    def import_files(
        self, readers: Sequence[LogReader], *, redact: bool = True, update_topics: bool = False
    ) -> ImportReport:
        """Store the logs of several files, all or none, and classify them."""

        def on_commit(session: Session, report: ImportReport) -> None:
            relink(self._store, session, report)
            self._context.on_import(session, report)

        report = importer.import_logs(
            self._store,
            readers,
            self._reviewer,
            self._progress,
            redactor=self._redactor(redact),
            on_commit=on_commit,
        )
        return self._process_new_logs(report, update_topics)

    @operation("reviewer")
    def import_uploads(
        self, uploads: Path, files: Sequence[Upload], encoding: str = "utf-8", redact: bool = True
    ) -> ImportReport:
        """Import the files that `stage_uploads` put in a folder, and update the topics."""
        tables = (Table(file.path(uploads, n), encoding=encoding) for n, file in enumerate(files))
        readers = [
            LogReader(table, file.mapping, file.dates, scale=file.scale)
            for table, file in zip(tables, files, strict=True)
        ]
        return self.import_files(list(group_readers(readers)), redact=redact, update_topics=True)

    @operation("reviewer")
    def pull(
        self,
        source: str,
        since: datetime | None = None,
        until: datetime | None = None,
        sample: float | None = None,
        seed: int | None = None,
        *,
        redact: bool = True,
        update_topics: bool = False,
    ) -> ImportReport:
        """Import new logs and late feedback from a source that the settings name."""
        from evalcore.workspace.sync.platforms import connect
        from evalcore.workspace.sync.pull import Pull

        store, redactor = self._store, self._redactor(redact)
        with connect(source, self._settings, sample=sample, seed=seed) as platform:
            on_commit = partial(relink, store)
            pull = Pull(
                store, source, platform, self._reviewer, redactor, on_commit, self._progress
            )
            report = pull.run(since, until)
        return self._process_new_logs(report, update_topics)

    def _redactor(self, redact: bool) -> Redactor | None:
        return Redactor(self._settings.redaction.patterns) if redact else None

    def _process_new_logs(self, report: ImportReport, update_topics: bool) -> ImportReport:
        """Give new logs their categories and, if asked, their topics."""
        suite = self._suite
        if update_topics and report.imported and suite.topics.list():
            suite.topics.update()
        elif update_topics or suite.categories.need_classification():
            suite.categories.reclassify()
        return report

    @operation("admin")
    def undo_import(self, key: int) -> Undo:
        """Undo an import, and join the families whose earlier conversations that brings back."""
        return families.undo_and_relink(self._store, key, self._reviewer)

    all = delegate(logs_search.every_log, "viewer")
    count = delegate(logs_search.count_logs, "viewer")
    get = delegate(logs_search.log_by_id, "viewer")
    get_visible = delegate(logs_search.visible_log_by_id, "viewer")
    grouping_fields = delegate(logs_search.grouping_fields, "viewer")
    imports = delegate(importer.list_imports, "viewer")
    preview_undo = delegate(undo.preview_undo, "admin")
    remembered_mapping = delegate(importer.remembered_mapping, "viewer")
    search = delegate(logs_search.find_logs, "viewer")
    tools = delegate(logs_search.list_tools, "viewer")
    trace_urls = delegate(importer.trace_urls, "viewer")
