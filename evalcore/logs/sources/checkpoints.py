"""Where each source's last pull ended."""

from dataclasses import dataclass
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


def load_checkpoint(suite: Suite, source: SourceSettings) -> Checkpoint | None:
    with suite.reading() as session:
        row = _row(session, suite, source)
        return Checkpoint(row.traces_until, row.feedback_until) if row else None


def save_checkpoint(suite: Suite, source: SourceSettings, checkpoint: Checkpoint) -> None:
    with suite.writing() as session:
        row = _row(session, suite, source) or CheckpointRow(suite_key=suite.key, source=_id(source))
        row.traces_until, row.feedback_until = checkpoint.traces_until, checkpoint.feedback_until
        session.add(row)


def _row(session: Session, suite: Suite, source: SourceSettings) -> CheckpointRow | None:
    return session.scalar(select(CheckpointRow).filter_by(suite_key=suite.key, source=_id(source)))


def _id(source: SourceSettings) -> str:
    """Identify a source by what it points to. Renamed, it resumes; repointed, it starts anew."""
    return digest(source.platform, source.url, source.project, source.env_prefix)
