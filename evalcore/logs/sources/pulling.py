"""Pulling a source's logs. They are stored by the importer, like the logs of a file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.files.tables.rows import ImportReport
from evalcore.files.tables.table import Table
from evalcore.logs.importer import import_logs
from evalcore.logs.reading.reader import LogReader
from evalcore.logs.reading.scales import AmbiguousScaleError, Scale
from evalcore.logs.redact import Redactor
from evalcore.logs.sources.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from evalcore.logs.sources.platform import Period, Platform, Span, in_batches
from evalcore.logs.sources.traces import LONGEST_TRACE, OVERLAP, Batch, batches, by_trace
from evalcore.progress import Progress, silent
from evalcore.store.batching import key_batches
from evalcore.store.locks import suite_lock
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow

FIRST_PULL = timedelta(days=365)


class _NothingNewError(Exception):
    """Stops an import that would only record that its logs were seen again."""


@dataclass
class Pull:
    """One pull of the source `name`. `on_commit` is as for `import_logs`."""

    suite: Suite
    name: str
    platform: Platform
    by: str
    redactor: Redactor | None
    on_commit: Callable[[Session, ImportReport], None]
    progress: Progress = silent
    report: ImportReport = field(default_factory=ImportReport, init=False)
    """What has been stored so far, which stays if the pull then fails."""
    checkpoint: Checkpoint = field(init=False)

    def run(self, since: datetime | None = None, until: datetime | None = None) -> ImportReport:
        """Pull a period, by default from the last pull until now, and any late feedback.

        Each batch is stored before the checkpoint passes it, so a kill loses nothing.
        """
        now = datetime.now(UTC)
        if since and since >= (until or now):
            raise InputError("The period must start in the past, and before it ends.")
        trace_url = self.platform.trace_url()
        with suite_lock(self.suite, "pull", self.progress, "Waiting for another pull"):
            last = load_checkpoint(self.suite, self.platform.source)
            usual = last.traces_until - OVERLAP if last else (until or now) - FIRST_PULL
            period = Period(since or usual, min(until or now, now))
            self.checkpoint = last or Checkpoint(period.start, now)
            rated_since = min(period.start, self.checkpoint.feedback_until - OVERLAP)
            leaves_no_gap = period.start <= self.checkpoint.traces_until
            for batch in batches(self.platform, period, now, self.progress):
                if batch.spans and not last:  # A kill must not forget where the first pull began.
                    self._save(self.checkpoint)
                times = f"{batch.period.start:%Y-%m-%d} to {batch.period.end:%Y-%m-%d}"
                self._store(self._without_tails(batch), rated_since, times, trace_url)
                if leaves_no_gap and batch.newest and batch.newest > self.checkpoint.traces_until:
                    self._save(replace(self.checkpoint, traces_until=batch.newest))
            if last and not until:
                late = self._rated_outside(period, rated_since, last)
                self._store(late, rated_since, "late feedback", trace_url)
                if self.report.imported or self.report.updated:
                    self._save(replace(self.checkpoint, feedback_until=now))
        return self.report

    def _save(self, checkpoint: Checkpoint) -> None:
        save_checkpoint(self.suite, self.platform.source, checkpoint)
        self.checkpoint = checkpoint

    def _without_tails(self, batch: Batch) -> list[Span]:
        """Leave out the late spans of long traces that were stored from an earlier period."""
        rooted = {span.trace for span in batch.spans if span.is_finished_root}
        rootless = {span.trace for span in batch.spans} - rooted
        stored = self._stored_starts(rootless, before=batch.period.start)
        return [span for span in batch.spans if span.trace not in stored]

    def _stored_starts(self, traces: set[str], before: datetime) -> dict[str, datetime]:
        """Return the start of each of these traces that is stored, and started before a time."""
        earlier = select(LogRow.id, LogRow.timestamp).where(LogRow.timestamp < before)
        with self.suite.reading() as session:
            return {
                trace: start
                for ids in key_batches(traces)
                for trace, start in session.execute(
                    earlier.where(self.suite.logs, LogRow.id.in_(ids))
                )
                if start
            }

    def _rated_outside(self, period: Period, since: datetime, last: Checkpoint) -> list[Span]:
        """Fetch again the stored traces from before a period that got feedback since a time."""
        self.progress("Looking for late feedback", 0, 1)
        rated = self.platform.rated_traces(since, min(period.start, last.traces_until))
        starts = self._stored_starts(rated, before=period.start)
        spans: list[Span] = []
        for traces in in_batches(sorted(starts, key=starts.__getitem__)):
            times = Period(starts[traces[0]] - LONGEST_TRACE, starts[traces[-1]] + LONGEST_TRACE)
            for page in self.platform.spans_of(traces, times):
                spans += page
                self.progress("Looking for late feedback", len(spans), len(spans) + 1)
        return [span for own in by_trace(spans) for span in own]

    def _store(self, spans: Sequence[Span], rated_since: datetime, what: str, url: str) -> None:
        """Import spans and their feedback. They never touch the disk before they are redacted."""
        if not spans:
            return
        rows = [span.row for span in spans] + self.platform.feedback(spans, rated_since)
        content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        report = self._import(Table(Path(f"{self.name}, {what}"), content), url)
        traces = {line: span.trace for line, span in enumerate(spans, 1)}
        report.rejected = [
            replace(row, reason=f"trace {traces.get(row.line, 'unknown')}: {row.reason}")
            for row in report.rejected
        ]
        self.report += report

    def _import(self, table: Table, trace_url: str) -> ImportReport:
        def on_commit(session: Session, report: ImportReport) -> None:
            if not (report.imported or report.updated):
                raise _NothingNewError(report)
            self.on_commit(session, report)

        scale = self.platform.source.scale
        reader = LogReader(table, scale=Scale.parse(scale) if scale else None)
        earlier = self.checkpoint.highest_scores
        if reader.traces and (highest := reader.traces.widen_scores(earlier)) != earlier:
            self._save(replace(self.checkpoint, highest_scores=highest))
        try:
            return import_logs(
                self.suite,
                [reader],
                self.by,
                self.progress,
                redactor=self.redactor,
                on_commit=on_commit,
                trace_url=trace_url,
            )
        except _NothingNewError as unchanged:
            report: ImportReport = unchanged.args[0]
            return report
        except AmbiguousScaleError:
            raise InputError(
                f"Every feedback score from {self.name} is 1, which could be the best or the "
                f'worst. Set scale = "0-1" or "1-5" under [sources.{self.name}].'
            ) from None
