"""Turning a failure mode into regression cases and a shared criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from evalcore.core.errors import InputError
from evalcore.workspace.cases.criteria import is_retired, save_criterion
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.proposals.regressions import from_log, from_result
from evalcore.workspace.review.failure_modes import mode_row
from evalcore.workspace.review.failure_notes import Item, load_item, readable
from evalcore.workspace.review.queue import Skipped
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AnnotationRow

MAX_CASES = 10
"""How many of a mode's most typical notes become cases. The criterion covers the rest."""


@dataclass
class Converted:
    """The criterion and the ids of the regression cases that were made from a failure mode."""

    criterion: str
    cases: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    is_retired: bool = False


def usual_rubric(name: str) -> str:
    """Return the default rubric for a criterion against the failure mode with this name."""
    return f"The answer does not make this mistake: {name}"


def categories_seen(suite: SuiteStore, key: int) -> list[str]:
    """Return the categories of the logs and results that show a failure mode."""
    return sorted(set(map(_category, _mode_items(suite, key))))


def convert_mode(
    suite: SuiteStore,
    key: int,
    name: str,
    rubric: str,
    categories: Sequence[str],
    by: str,
    phrases: Sequence[str] = (),
) -> Converted:
    """Save a shared criterion against a failure mode, and queue regression cases for review.

    With no `categories`, the criterion applies to every case. Calling this again adds cases for new
    notes and leaves the criterion as it is, even if it was retired.
    """
    with suite.reading() as session:
        known = mode_row(session, suite, key).criterion
        retired = is_retired(session, suite, known or name)
    if known is None:
        if retired:
            raise InputError(f"The criterion “{name}” was retired. Choose another name.")
        known = save_criterion(
            suite,
            name,
            by,
            rubric=rubric,
            must_not_contain=phrases,
            categories=categories,
            why="Made from a failure mode.",
            based_on=0,
        ).name
    outcome = Converted(known, is_retired=retired)
    with suite.writing() as session:
        row = mode_row(session, suite, key)
        row.name, row.criterion = row.name or outcome.criterion, outcome.criterion
    for item in reversed(_mode_items(suite, key)[:MAX_CASES]):
        mode = outcome.criterion
        try:
            if isinstance(item.source, StoredLog):
                outcome.cases.append(
                    from_log(suite, item.source, by, item.note, turn=item.turn, mode=mode)
                )
            else:
                outcome.cases.append(from_result(suite, item.source, by, item.note, mode=mode))
        except InputError as error:
            outcome.skipped.append(Skipped(f"“{item.note}”", str(error)))
    return outcome


def _mode_items(suite: SuiteStore, key: int) -> list[Item]:
    """Load the logs and results that have notes in a failure mode, most typical first."""
    notes = (
        select(AnnotationRow)
        .filter_by(mode_key=key)
        .where(readable(suite), AnnotationRow.note != "")
    )
    with suite.reading() as session:
        rows = session.scalars(notes.order_by(AnnotationRow.typicality.desc(), AnnotationRow.key))
        return [load_item(session, row) for row in rows.all()]


def _category(item: Item) -> str:
    return item.source.filed_under if isinstance(item.source, StoredLog) else item.source.category
