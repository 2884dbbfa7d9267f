"""What earlier pulls have read: up to which time, and which spans of which traces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.logs.sources.connecting import PLATFORMS
from evalcore.logs.sources.platform import Period
from evalcore.logs.sources.traces import Trace
from evalcore.settings import SourceSettings
from evalcore.store.batching import key_batches
from evalcore.store.suites import Suite
from evalcore.store.tables.sources import CheckpointRow, TraceRow
from evalcore.text import digest


@dataclass(frozen=True)
class Checkpoint:
    """The times up to which a source's traces, and its feedback, have been pulled with no gap."""

    traces_from: datetime
    """Where the first pull began. No pull takes an earlier trace unless it is asked to."""
    traces_until: datetime
    feedback_until: datetime
    highest_scores: dict[str, float] = field(default_factory=dict)
    """The highest that each score has been, which shows its scale to a pull of only a few."""


@dataclass(frozen=True)
class PulledTrace:
    """What earlier pulls read of a trace."""

    period: Period
    span_hashes: frozenset[str] | None
    undone: bool

    def lacks_spans_of(self, trace: Trace) -> bool:
        return self.span_hashes is None or not trace.span_hashes <= self.span_hashes

    def is_within(self, trace: Trace) -> bool:
        return self.span_hashes is not None and self.span_hashes <= trace.span_hashes


@dataclass(frozen=True)
class PulledTraces:
    """The traces that a suite has read from one project. `log_id` redacts a trace's id."""

    suite: Suite
    trace_url: str
    log_id: Callable[[str], str]

    def among(self, traces: Iterable[str]) -> dict[str, PulledTrace]:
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
        """Count the traces whose pull was undone, with the starts of the first and the last."""
        start = TraceRow.first_span_at
        found = select(func.count(start), func.min(start), func.max(start))
        found = found.filter_by(suite_key=self.suite.key, trace_url=self.trace_url, undone=True)
        with self.suite.reading() as session:
            number, first, last = session.execute(found).one()
        return number, first, last

    def record(self, session: Session, traces: Sequence[Trace]) -> None:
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


def load_checkpoint(suite: Suite, source: SourceSettings) -> Checkpoint | None:
    with suite.reading() as session:
        if (row := _row(session, suite, source)) is None:
            return None
        return Checkpoint(row.traces_from, row.traces_until, row.feedback_until, row.highest_scores)


def save_checkpoint(suite: Suite, source: SourceSettings, checkpoint: Checkpoint) -> None:
    with suite.writing() as session:
        row = _row(session, suite, source) or CheckpointRow(suite_key=suite.key, source=_id(source))
        row.traces_until, row.feedback_until = checkpoint.traces_until, checkpoint.feedback_until
        row.traces_from, row.highest_scores = checkpoint.traces_from, checkpoint.highest_scores
        session.add(row)


def _row(session: Session, suite: Suite, source: SourceSettings) -> CheckpointRow | None:
    return session.scalar(select(CheckpointRow).filter_by(suite_key=suite.key, source=_id(source)))


def _id(source: SourceSettings) -> str:
    """Identify a source by the traces that it takes, so that a renamed one resumes.

    Another sample or environment has a checkpoint of its own, since it passes over other traces.
    """
    sample = (source.sample, source.seed) if source.sample < 1 else None
    platform = PLATFORMS[source.platform]
    url = source.url or (
        None if (named := platform.url_of(source)) == platform.usual_url else named
    )
    environment = [source.environment] if source.environment else []
    return digest(source.platform, url, source.project, source.env_prefix, sample, *environment)
