"""Keeping families whole when an import of logs, or its undo, changes their conversations."""

from sqlalchemy.orm import Session

from evalcore.files.tables.rows import ImportReport
from evalcore.logs.undo import Undo, undo_import
from evalcore.store.suites import Suite
from evalcore.text import count


def relink(suite: Suite, session: Session, report: ImportReport) -> None:
    """Join the families that an import ties together, as the `on_commit` of `import_logs`."""
    if report.updated and (moved := _join(session, suite)):
        report.warnings.append(
            "Moved to dev, because a conversation now ties them to a dev case: "
            f"{count(moved, 'held-out case')}."
        )


def undo_and_relink(suite: Suite, key: int, by: str) -> Undo:
    """Undo an import, and join the families whose earlier conversations that brings back."""
    return undo_import(suite, key, by, on_commit=lambda session: _join(session, suite))


def _join(session: Session, suite: Suite) -> int:
    # This loads NumPy, which an import of new logs doesn't need.
    from evalcore.golden.split.families import join_conversations

    return join_conversations(session, suite)
