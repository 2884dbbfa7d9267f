"""Where each source's last pull ended."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.settings import SourceSettings
from evalcore.store.suites import Suite
from evalcore.store.tables import CheckpointRow
from evalcore.text import digest


@dataclass(frozen=True)
class Checkpoint:
    """The times up to which a source's traces, and its feedback, have been pulled with no gap."""

    traces_until: datetime
    feedback_until: datetime
    highest_scores: dict[str, float] = field(default_factory=dict)
    """The highest that each score has been, which shows its scale to a pull of only a few."""


def load_checkpoint(suite: Suite, source: SourceSettings) -> Checkpoint | None:
    with suite.reading() as session:
        row = _row(session, suite, source)
        return Checkpoint(row.traces_until, row.feedback_until, row.highest_scores) if row else None


def save_checkpoint(suite: Suite, source: SourceSettings, checkpoint: Checkpoint) -> None:
    with suite.writing() as session:
        row = _row(session, suite, source) or CheckpointRow(suite_key=suite.key, source=_id(source))
        row.traces_until, row.feedback_until = checkpoint.traces_until, checkpoint.feedback_until
        row.highest_scores = checkpoint.highest_scores
        session.add(row)


def _row(session: Session, suite: Suite, source: SourceSettings) -> CheckpointRow | None:
    return session.scalar(select(CheckpointRow).filter_by(suite_key=suite.key, source=_id(source)))


def _id(source: SourceSettings) -> str:
    """Identify a source by the traces that it takes, so that a renamed one resumes.

    Another sample has a checkpoint of its own, since it passes over traces that this one wants.
    """
    sample = (source.sample, source.seed) if source.sample < 1 else None
    return digest(source.platform, source.url, source.project, source.env_prefix, sample)
