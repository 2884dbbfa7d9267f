"""What the imports and pulls have brought that no refresh has dealt with."""

from dataclasses import dataclass

from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from evalcore.logs.search import FAILED
from evalcore.store.suites import Suite
from evalcore.store.tables import ImportRow, LogRow, RepeatRow, TopicRow


@dataclass(frozen=True)
class NewLogs:
    added: int
    updated: int
    failures: dict[int, int]
    """The key of each log that came failed or has since been marked so, with its topic's id."""


def new_imports(suite: Suite) -> list[int]:
    own = select(ImportRow.key).filter_by(suite_key=suite.key, finished=True, refreshed=None)
    with suite.reading() as session:
        return list(session.scalars(own.order_by(ImportRow.key)))


def new_logs(suite: Suite, imports: list[int]) -> NewLogs:
    is_added = LogRow.import_key.in_(imports)
    changes = select(RepeatRow.log_key, RepeatRow.before).join(LogRow).where(suite.logs, ~is_added)
    changes = changes.where(RepeatRow.import_key.in_(imports), RepeatRow.before.is_not(None))
    is_changed = LogRow.key.in_(changes.with_only_columns(RepeatRow.log_key).correlate(None))
    failed = select(LogRow.key, TopicRow.id, is_added).join(LogRow.topic)
    failed = failed.where(suite.logs, FAILED, or_(is_added, is_changed))
    with suite.reading() as session:
        added = session.scalars(select(func.count(LogRow.key)).where(suite.logs, is_added)).one()
        changed = session.execute(changes).all()
        rated = {key for key, before in changed if before.keys() & {"feedback", "error"}}
        failures = {
            key: topic for key, topic, is_new in session.execute(failed) if is_new or key in rated
        }
    return NewLogs(added, len({key for key, _ in changed}), failures)


def mark_refreshed(session: Session, imports: list[int]) -> None:
    session.execute(update(ImportRow).where(ImportRow.key.in_(imports)).values(refreshed=True))
