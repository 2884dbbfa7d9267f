"""Pulling a source's traces in batches, from where the last pull ended.

A pull lists the spans of a period, window by window. A trace that a window holds only part of is
fetched by its id. So is an earlier trace that has gained spans or feedback since it was read.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import SourceSettings
from evalcore.core.text import count, digest
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.workspace.logs.display import how_to_pull_again
from evalcore.workspace.logs.importer import import_logs
from evalcore.workspace.logs.readers.feedback import AmbiguousScaleError, Scale
from evalcore.workspace.logs.readers.reader import LogReader
from evalcore.workspace.logs.storage import LogEncoder
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables.logs import CheckpointRow, TraceRow
from evalcore.workspace.sync.platforms import PLATFORMS
from evalcore.workspace.sync.platforms.platform import Period, Platform, Query, Span, in_batches

MIN_WINDOW, MAX_WINDOW = timedelta(hours=2), timedelta(days=366)
MAX_WINDOW_SPANS = 10_000
"""A window with more spans is retried as a shorter one, so that an interruption loses little."""
SEARCH_MARGIN = timedelta(days=30)
"""A query by trace id also needs a period. It extends this far beyond the trace's known spans."""
FIRST_PULL = timedelta(days=365)
OVERLAP = timedelta(hours=2)
"""An unfinished trace is held back this long after its last span, so pulls overlap by this much."""
SPANS_RECHECKED = 5000
"""The search for late spans stops after this many known spans in a row."""


@dataclass(frozen=True)
class Trace:
    """Some or all of a trace's spans, in the order of their start."""

    id: str
    spans: list[Span]

    @cached_property
    def span_hashes(self) -> frozenset[str]:
        """Short hashes of the ids of the trace's finished spans."""
        return frozenset(digest(span.id)[:10] for span in self.spans if span.end)

    @property
    def period(self) -> Period:
        return Period(self.spans[0].start, max(span.end or span.start for span in self.spans))

    @property
    def has_finished_root(self) -> bool:
        return any(span.is_root and span.end for span in self.spans)

    @property
    def is_traffic(self) -> bool:
        """Whether the trace comes from production use, and not from an experiment or evaluator."""
        return self.spans[0].is_traffic


def windows(
    platform: Platform, period: Period, progress: Progress
) -> Iterator[tuple[Period, list[Trace]]]:
    """Divide a period into windows, and yield each with its spans, grouped by trace.

    Platforms list the newest span first, so only a complete window can be stored.
    """
    start, length, read = period.start, MAX_WINDOW, 0
    while start < period.end:
        window = Period(start, min(start + length, period.end))
        length, spans = window.end - start, list[Span]()
        for page in platform.spans(Query(window)):
            spans += page
            progress(f"Pulling from {start:%Y-%m-%d}", read + len(spans), read + len(spans) + 1)
            if len(spans) > MAX_WINDOW_SPANS and length > MIN_WINDOW:
                times = [span.start for span in spans]
                length = max(min(max(times) - min(times), length) / 2, MIN_WINDOW)
                break
        else:
            yield window, by_trace(spans)
            start, read = window.end, read + len(spans)
            if len(spans) < MAX_WINDOW_SPANS / 3:
                length = min(2 * length, MAX_WINDOW)


def whole_traces(
    platform: Platform, periods: Mapping[str, Period], progress: Progress
) -> list[Trace]:
    """Fetch all spans of some traces. `periods` maps each trace id to its known spans' period."""
    spans: list[Span] = []
    for ids in in_batches(sorted(periods, key=lambda trace: periods[trace].start)):
        start = periods[ids[0]].start - SEARCH_MARGIN
        end = max(periods[trace].end for trace in ids) + SEARCH_MARGIN
        for page in platform.spans(Query(Period(start, min(end, datetime.now(UTC))), ids)):
            spans += (span for span in page if span.trace in periods)
            progress("Completing traces", len(spans), len(spans) + 1)
    return by_trace(spans)


def by_trace(spans: Iterable[Span]) -> list[Trace]:
    """Group spans into traces, sorted by start time, dropping duplicate spans."""
    traces = defaultdict[str, dict[str, Span]](dict)
    for span in sorted(spans, key=lambda span: (span.start, span.trace, not span.is_root, span.id)):
        traces[span.trace][span.id] = span
    return [Trace(trace, list(own.values())) for trace, own in traces.items()]


def is_sampled(trace: str, source: SourceSettings) -> bool:
    """Whether a trace id is in the source's sample. Every pull gives the same answer."""
    return int(digest(source.seed, trace)[:8], 16) < source.sample * 16**8


@dataclass(frozen=True)
class Checkpoint:
    """The times up to which a source's traces, and its feedback, have been pulled with no gap."""

    traces_from: datetime
    """The start of the first pull. Earlier traces are pulled only on request."""
    traces_until: datetime
    feedback_until: datetime
    highest_scores: dict[str, float] = field(default_factory=dict)
    """The highest value seen of each score, so that a small pull can still infer its scale."""


@dataclass(frozen=True)
class PulledTrace:
    """What earlier pulls read of a trace."""

    period: Period
    span_hashes: frozenset[str] | None
    undone: bool

    def lacks_spans_of(self, trace: Trace) -> bool:
        """Whether `trace` may have spans that earlier pulls did not read."""
        return self.span_hashes is None or not trace.span_hashes <= self.span_hashes

    def is_within(self, trace: Trace) -> bool:
        """Whether `trace` has every span that earlier pulls read."""
        return self.span_hashes is not None and self.span_hashes <= trace.span_hashes


@dataclass(frozen=True)
class PulledTraces:
    """The traces that a suite has pulled from one project. `log_id` maps a trace id to a log id."""

    suite: SuiteStore
    trace_url: str
    log_id: Callable[[str], str]

    def among(self, traces: Iterable[str]) -> dict[str, PulledTrace]:
        """Return what earlier pulls read of each of these trace ids, omitting new traces."""
        with self.suite.reading() as session:
            return {
                trace: PulledTrace(
                    Period(row.first_span_at, row.last_span_at),
                    None if row.span_hashes is None else frozenset(row.span_hashes),
                    row.undone,
                )
                for trace, row in self._rows(session, traces).items()
            }

    def undone(self) -> tuple[int, datetime, datetime]:
        """Return the number of traces whose pull was undone, and the first and last start times."""
        start = TraceRow.first_span_at
        found = select(func.count(start), func.min(start), func.max(start))
        found = found.filter_by(suite_key=self.suite.key, trace_url=self.trace_url, undone=True)
        with self.suite.reading() as session:
            number, first, last = session.execute(found).one()
        return number, first, last

    def record(self, session: Session, traces: Sequence[Trace]) -> None:
        """Record that these traces and their spans have been read."""
        rows = self._rows(session, (trace.id for trace in traces))
        for trace in traces:
            row = rows.get(trace.id) or TraceRow(
                suite_key=self.suite.key, trace_url=self.trace_url, id=self.log_id(trace.id)
            )
            row.first_span_at, row.last_span_at = trace.period.start, trace.period.end
            row.span_hashes, row.undone = sorted(trace.span_hashes), False
            session.add(row)

    def _rows(self, session: Session, traces: Iterable[str]) -> dict[str, TraceRow]:
        by_log_id = {self.log_id(trace): trace for trace in traces}
        own = select(TraceRow).filter_by(suite_key=self.suite.key, trace_url=self.trace_url)
        return {
            by_log_id[row.id]: row
            for ids in key_batches(by_log_id)
            for row in session.scalars(own.where(TraceRow.id.in_(ids)))
        }


def load_checkpoint(suite: SuiteStore, source: SourceSettings) -> Checkpoint | None:
    """Load how far a source has been pulled, or None if it never was."""
    with suite.reading() as session:
        if (row := _checkpoint_row(session, suite, source)) is None:
            return None
        return Checkpoint(row.traces_from, row.traces_until, row.feedback_until, row.highest_scores)


def save_checkpoint(suite: SuiteStore, source: SourceSettings, checkpoint: Checkpoint) -> None:
    with suite.writing() as session:
        row = _checkpoint_row(session, suite, source) or CheckpointRow(
            suite_key=suite.key, source=_source_hash(source)
        )
        row.traces_until, row.feedback_until = checkpoint.traces_until, checkpoint.feedback_until
        row.traces_from, row.highest_scores = checkpoint.traces_from, checkpoint.highest_scores
        session.add(row)


def _checkpoint_row(
    session: Session, suite: SuiteStore, source: SourceSettings
) -> CheckpointRow | None:
    return session.scalar(
        select(CheckpointRow).filter_by(suite_key=suite.key, source=_source_hash(source))
    )


def _source_hash(source: SourceSettings) -> str:
    """Hash the settings that select a source's traces, so that a renamed source resumes.

    A different sample or environment selects other traces, so it gets its own checkpoint.
    """
    sample = (source.sample, source.seed) if source.sample < 1 else None
    platform = PLATFORMS[source.platform]
    resolved = source.url or platform.url_of(source)
    url = source.url or (None if resolved == platform.usual_url else resolved)
    environment = [source.environment] if source.environment else []
    return digest(source.platform, url, source.project, source.env_prefix, sample, *environment)


class _NothingNewError(Exception):
    """Cancels an import that would only record that its logs were seen again."""


@dataclass
class Pull:
    """One pull of the source `name`. `on_commit` is as for `import_logs`."""

    suite: SuiteStore
    name: str
    platform: Platform
    by: str
    redactor: Redactor | None
    on_commit: Callable[[Session, ImportReport], None]
    progress: Progress = silent
    report: ImportReport = field(default_factory=ImportReport, init=False)
    """What has been stored so far. It stays stored if the pull then fails."""
    checkpoint: Checkpoint = field(init=False)
    _stored: set[str] = field(default_factory=set, init=False)
    """The ids of the traces that this pull has stored."""
    _skipped_undone: bool = field(default=False, init=False)
    _scale_changed: bool = field(default=False, init=False)
    """Whether a score is higher than any before, so that earlier scores may have been misread."""

    def run(self, since: datetime | None = None, until: datetime | None = None) -> ImportReport:
        """Import a period's traces, by default since the last pull, plus late spans and feedback.

        Only an explicit `since` restores the traces of an undone pull. Each batch is stored before
        the checkpoint moves past it, so an interruption loses nothing.
        """
        now = datetime.now(UTC)
        if since and since >= (until or now):
            raise InputError("The period must start in the past, and before it ends.")
        with suite_lock(self.suite, "pull", self.progress, "Waiting for another pull"):
            last = load_checkpoint(self.suite, self.platform.source)
            usual = last.traces_until - OVERLAP if last else (until or now) - FIRST_PULL
            period = Period(since or usual, min(until or now, now))
            self.checkpoint = last or Checkpoint(period.start, period.start, now)
            late_since = min(period.start, self.checkpoint.feedback_until - OVERLAP)
            leaves_no_gap = period.start <= self.checkpoint.traces_until
            for window, parts in windows(self.platform, period, self.progress):
                if not parts:
                    continue
                if not last:  # Keep the first pull's start even if it is interrupted.
                    self._save(self.checkpoint)
                traces = self._complete_traces(parts, window, with_undone=since is not None)
                self._store(traces, late_since, f"{window.start:%Y-%m-%d} to {window.end:%Y-%m-%d}")
                newest = max(part.spans[-1].start for part in parts)
                if leaves_no_gap and newest > self.checkpoint.traces_until:
                    self._save(replace(self.checkpoint, traces_until=newest))
            if last and not until:
                late = self._with_late_feedback(late_since, min(period.start, last.traces_until))
                if not since:
                    late |= self._with_late_spans(late_since, period.start)
                self._store(self._fetch(late), late_since, "late arrivals")
                if self.report.imported or self.report.updated:
                    self._save(replace(self.checkpoint, feedback_until=now))
            if self._scale_changed:
                self._read_feedback_again(now)
        if self._skipped_undone:
            number, first, latest = self._pulled.undone()
            self.report.warnings.append(
                f"Left out, because their pull was undone: {count(number, 'trace')}. "
                + how_to_pull_again(self.name, first, latest)
            )
        return self.report

    @cached_property
    def _pulled(self) -> PulledTraces:
        encoder = LogEncoder(KeyedHash.of_workspace(self.suite.workspace), self.redactor)
        return PulledTraces(self.suite, self.platform.trace_url(), encoder.trace_id)

    def _save(self, checkpoint: Checkpoint) -> None:
        save_checkpoint(self.suite, self.platform.source, checkpoint)
        self.checkpoint = checkpoint

    def _sampled(self, parts: Sequence[Trace]) -> list[tuple[Trace, PulledTrace | None]]:
        """Return the sampled production traces, each with what earlier pulls read of it."""
        source = self.platform.source
        wanted = [part for part in parts if part.is_traffic and is_sampled(part.id, source)]
        pulled = self._pulled.among(part.id for part in wanted)
        return [(part, pulled.get(part.id)) for part in wanted]

    def _complete_traces(
        self, parts: list[Trace], window: Period, *, with_undone: bool
    ) -> list[Trace]:
        """Return a window's traces, fetching by id those that may have spans outside it."""
        whole, partial = [], {}
        for part, known in self._sampled(parts):
            if known and known.undone and not with_undone:
                self._skipped_undone = True
            elif known and part.id in self._stored and not known.lacks_spans_of(part):
                continue
            elif (
                part.has_finished_root
                and part.period.end < window.end
                and (known is None or known.is_within(part))
            ):
                whole.append(part)
            else:
                partial[part.id] = _known_period(part, known)
        return sorted(whole + self._fetch(partial), key=lambda trace: trace.spans[0].start)

    def _fetch(self, periods: Mapping[str, Period]) -> list[Trace]:
        """Fetch whole traces, except those still running and those that have only lost spans.

        A platform deletes old spans, and that must not truncate a stored log.
        """
        traces = whole_traces(self.platform, periods, self.progress)
        pulled, idle_since = self._pulled.among(periods), datetime.now(UTC) - OVERLAP
        return [
            trace
            for trace in traces
            if trace.has_finished_root or trace.spans[-1].start < idle_since
            if not (known := pulled.get(trace.id))
            or known.is_within(trace)
            or known.lacks_spans_of(trace)
        ]

    def _with_late_feedback(self, since: datetime, before: datetime) -> dict[str, Period]:
        """Find the traces of earlier pulls that got feedback since a time."""
        self.progress("Looking for late feedback", 0, 1)
        rated = self._pulled.among(self.platform.rated_traces(since, before) - self._stored)
        return {trace: known.period for trace, known in rated.items() if not known.undone}

    def _read_feedback_again(self, now: datetime) -> None:
        """Read the traces that have feedback again, on the scale that the scores now show."""
        since = self.checkpoint.traces_from
        self._stored.clear()
        self._store(self._fetch(self._with_late_feedback(since, now)), since, "rescaled feedback")

    def _with_late_spans(self, since: datetime, before: datetime) -> dict[str, Period]:
        """Find the traces with spans that started before `before` and that no pull has read.

        If there are too many spans to list, only those that ended after `since` are checked.
        """
        self.progress("Looking for late spans", 0, 1)
        days = timedelta(days=self.platform.source.feedback_days)
        query = Query(Period(before - days, before), with_content=False)
        found, unchanged = dict[str, Period](), 0
        for page in self.platform.spans(query):
            unread = dict(self._with_unread_spans(page))
            found, unchanged = found | unread, 0 if unread else unchanged + len(page)
            if unchanged >= SPANS_RECHECKED:
                for ended in self.platform.spans(replace(query, ended_after=since)):
                    found.update(self._with_unread_spans(ended))
                break
        return found

    def _with_unread_spans(self, spans: list[Span]) -> Iterator[tuple[str, Period]]:
        """Yield the id and known period of each trace that has an unread span among these."""
        for part, known in self._sampled(by_trace(spans)):
            if known:
                is_unread = not known.undone and known.lacks_spans_of(part)
            else:
                is_unread = part.period.start >= self.checkpoint.traces_from
            if is_unread:
                yield part.id, _known_period(part, known)

    def _store(self, traces: Sequence[Trace], rated_since: datetime, what: str) -> None:
        """Import traces and their feedback. Nothing is written to disk before it is redacted."""
        if not traces:
            return
        self._stored.update(trace.id for trace in traces)
        if not (spans := [span for trace in traces if trace.is_traffic for span in trace.spans]):
            self._record(traces)
            return
        pulled = self._pulled.among(trace.id for trace in traces)
        new_starts = (trace.spans[0].start for trace in traces if trace.id not in pulled)
        feedback = self.platform.feedback(spans, min([rated_since, *new_starts]))
        rows = [span.row for span in spans] + feedback
        content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        report = self._import(Table(Path(f"{self.name}, {what}"), content), traces)
        ids = {line: span.trace for line, span in enumerate(spans, 1)}
        report.rejected = [
            replace(row, reason=f"trace {ids.get(row.line, 'unknown')}: {row.reason}")
            for row in report.rejected
        ]
        self.report += report

    def _record(self, traces: Sequence[Trace]) -> None:
        with self.suite.writing() as session:
            self._pulled.record(session, traces)

    def _import(self, table: Table, traces: Sequence[Trace]) -> ImportReport:
        """Import a table of spans and feedback, and record its traces as pulled."""

        def on_commit(session: Session, report: ImportReport) -> None:
            if not (report.imported or report.updated):
                raise _NothingNewError(report)
            self._pulled.record(session, traces)
            self.on_commit(session, report)

        scale = self.platform.source.scale
        reader = LogReader(table, scale=Scale.parse(scale) if scale else None)
        earlier = self.checkpoint.highest_scores
        if reader.traces and (highest := reader.traces.widen_scores(earlier)) != earlier:
            self._scale_changed |= self.checkpoint.traces_until > self.checkpoint.traces_from
            self._save(replace(self.checkpoint, highest_scores=highest))
        try:
            return import_logs(
                self.suite,
                [reader],
                self.by,
                self.progress,
                redactor=self.redactor,
                on_commit=on_commit,
                trace_url=self._pulled.trace_url,
            )
        except _NothingNewError as unchanged:
            self._record(traces)
            report: ImportReport = unchanged.args[0]
            return report
        except AmbiguousScaleError:
            raise InputError(
                f"Every feedback score from {self.name} is 1, which could be the best or the "
                f'worst. Set scale = "0-1" or "1-5" under [sources.{self.name}].'
            ) from None


def _known_period(part: Trace, known: PulledTrace | None) -> Period:
    """Return the period that covers a trace's new spans and those that were read before."""
    periods = [part.period, known.period] if known else [part.period]
    return Period(min(each.start for each in periods), max(each.end for each in periods))
