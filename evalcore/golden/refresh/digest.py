"""What a refresh found, and its record."""

from dataclasses import asdict, dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.store.suites import Suite
from evalcore.store.tables import RefreshRow, now


@dataclass(frozen=True)
class Proposed:
    """How many cases were proposed for each reason."""

    failures: int = 0
    new_topics: int = 0
    gaps: int = 0

    @property
    def total(self) -> int:
        return self.failures + self.new_topics + self.gaps


@dataclass(frozen=True)
class Digest:
    """What came since the refresh before. Topics are given by id, as their names can change."""

    logs: int = 0
    updated: int = 0
    """Earlier logs that gained something, such as feedback."""
    failures: int = 0
    new_topics: list[int] = field(default_factory=list)
    growing_topics: list[int] = field(default_factory=list)
    proposed: Proposed = Proposed()
    unpulled: list[str] = field(default_factory=list)
    """The sources that could not be pulled."""
    at: datetime = field(default_factory=now)

    @property
    def has_news(self) -> bool:
        return bool(self.logs or self.updated)


def record_digest(session: Session, suite: Suite, digest: Digest, by: str) -> None:
    found = asdict(digest)
    session.add(RefreshRow(suite_key=suite.key, by=by, at=found.pop("at"), found=found))


def latest_digest(suite: Suite) -> Digest | None:
    """Return the digest of the last refresh that found something, or a change in what fails."""
    rows = select(RefreshRow).filter_by(suite_key=suite.key).order_by(RefreshRow.key.desc())
    with suite.reading() as session:
        if (row := session.scalar(rows.limit(1))) is None:
            return None
        return Digest(**row.found | {"proposed": Proposed(**row.found["proposed"])}, at=row.at)
