"""Failure modes: grouping people's notes, editing the groups, and making cases from them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.errors import InputError
from evalcore.core.text import folded, shorten
from evalcore.models.encoders import load_encoder
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.criteria import is_retired, save_criterion
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.proposals.log_cases import regression_from_log, regression_from_result
from evalcore.workspace.review.failure_notes import Item, load_item, visible_annotations
from evalcore.workspace.review.queue import SkippedItem
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AnnotationRow, FailureModeRow, LogRow
from evalcore.workspace.topics.embeddings import last_options

LONGEST_NAME = 80
MIN_MODE_COSINE = 0.45
"""Two groups of notes are one failure mode if their mean similarity is at least this."""
MAX_CASES = 10
"""How many of a mode's most typical notes become cases. The criterion covers the rest."""


@dataclass(frozen=True)
class ModeNote:
    key: int
    text: str
    by: str
    log_id: str | None
    """None for a note on a run's failure."""


@dataclass(frozen=True)
class FailureMode:
    """A group of similar notes, most typical first. `rate` counts only randomly sampled logs."""

    key: int
    name: str
    notes: list[ModeNote]
    rate: stats.Rate
    criterion: str | None


def list_modes(suite: SuiteStore) -> list[FailureMode]:
    """Return the failure modes that have notes, most common in the random sample first."""
    read = select(AnnotationRow, LogRow.id, LogRow.conversation).outerjoin(LogRow)
    read = read.where(visible_annotations(suite), AnnotationRow.verdict.in_(["good", "bad"]))
    with suite.reading() as session:
        rows = session.execute(
            read.order_by(AnnotationRow.typicality.desc(), AnnotationRow.key)
        ).all()
        modes = session.scalars(select(FailureModeRow).filter_by(suite_key=suite.key)).all()
    sample = [(row.mode_key, conversation) for row, _, conversation in rows if row.is_random]
    notes = defaultdict(list)
    for row, log_id, _ in rows:
        if row.note:
            notes[row.mode_key].append(ModeNote(row.key, row.note, row.by or "", log_id))
    found = [
        FailureMode(
            mode.key,
            mode.name or shorten(notes[mode.key][0].text, LONGEST_NAME),
            notes[mode.key],
            stats.rate(
                sum(key == mode.key for key, _ in sample),
                [conversation for _, conversation in sample],
            ),
            mode.criterion,
        )
        for mode in modes
        if notes[mode.key]
    ]
    return sorted(found, key=lambda mode: (-mode.rate.hits, -len(mode.notes), mode.key))


def rename_mode(suite: SuiteStore, key: int, name: str, by: str) -> None:
    with suite.writing() as session:
        mode_row(session, suite, key).name = _validated_name(session, suite, name, key)
        suite.note(session, require_reviewer(by), "renamed a failure mode", name.strip())


def merge_modes(suite: SuiteStore, into: int, others: Collection[int], by: str) -> None:
    """Merge the failure modes `others` into `into`. Their criteria stay until they are retired."""
    if into in others or not others:
        raise InputError("Choose another failure mode to merge it with.")
    with suite.writing() as session:
        kept = mode_row(session, suite, into)
        for mode in (mode_row(session, suite, key) for key in set(others)):
            moved = update(AnnotationRow).filter_by(mode_key=mode.key)
            session.execute(moved.values(mode_key=into, typicality=0))
            kept.name, kept.criterion = kept.name or mode.name, kept.criterion or mode.criterion
            session.delete(mode)
        suite.note(session, require_reviewer(by), "merged failure modes", kept.name or f"#{into}")


def split_mode(suite: SuiteStore, key: int, notes: Collection[int], by: str) -> None:
    """Move some of a failure mode's notes into a new failure mode."""
    with suite.writing() as session:
        own = select(AnnotationRow).filter_by(mode_key=mode_row(session, suite, key).key)
        rows = session.scalars(own).all()
        leaving = [row for row in rows if row.key in notes]
        if not 0 < len(leaving) < len(rows):
            raise InputError("Choose some of the notes, and leave some.")
        session.add(mode := FailureModeRow(suite_key=suite.key))
        session.flush()
        for row in leaving:
            row.mode_key = mode.key
        suite.note(session, require_reviewer(by), "split a failure mode", f"#{key}")


def mode_row(session: Session, suite: SuiteStore, key: int) -> FailureModeRow:
    """Load a failure mode's row by key. Raise InputError if there is none."""
    row = session.scalar(select(FailureModeRow).filter_by(suite_key=suite.key, key=key))
    if row is None:
        raise InputError(f"There is no failure mode {key}. It may have been merged into another.")
    return row


def _validated_name(session: Session, suite: SuiteStore, name: str, key: int) -> str:
    """Normalize a failure mode's name. Raise InputError if it is empty or another mode has it."""
    if not (name := " ".join(name.split())):
        raise InputError("A failure mode needs a name.")
    others = (
        select(FailureModeRow.name).filter_by(suite_key=suite.key).where(FailureModeRow.key != key)
    )
    if folded(name) in (folded(each) for each in session.scalars(others) if each):
        raise InputError(f"Another failure mode is called “{name}”. Merge them, or choose another.")
    return name


def group_notes(suite: SuiteStore) -> int:
    """Assign each ungrouped failure note to a similar or new failure mode. Return how many.

    A note that already has a mode keeps it, so nobody's merge or split is undone.
    """
    notes = select(AnnotationRow.key, AnnotationRow.note, AnnotationRow.mode_key)
    notes = notes.filter_by(verdict="bad").where(
        visible_annotations(suite), AnnotationRow.note != ""
    )
    with suite.reading() as session:
        rows = session.execute(notes.order_by(AnnotationRow.key)).all()
    if all(row.mode_key for row in rows):
        return 0
    vectors = _embed_notes(suite, [row.note for row in rows])
    modes: defaultdict[int, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        if row.mode_key:
            modes[row.mode_key].append(index)
    joining, unmatched = defaultdict[int, list[int]](list), list[int]()
    for index in (index for index, row in enumerate(rows) if not row.mode_key):
        means = {key: float((vectors[own] @ vectors[index]).mean()) for key, own in modes.items()}
        best = max(means, key=means.__getitem__, default=0)
        (joining[best] if means.get(best, 0) >= MIN_MODE_COSINE else unmatched).append(index)
    groups = [*joining.items(), *((0, own) for own in _clusters(vectors, unmatched))]
    with suite.writing() as session:
        for key, indices in groups:
            centre = vectors[[*modes.get(key, ()), *indices]].mean(axis=0)
            mode = session.get(FailureModeRow, key) or FailureModeRow(suite_key=suite.key)
            session.add(mode)
            session.flush()
            for index in indices:
                own = update(AnnotationRow).filter_by(
                    key=rows[index].key, mode_key=None, verdict="bad"
                )
                typicality = float(vectors[index] @ centre)
                session.execute(own.values(mode_key=mode.key, typicality=typicality))
    return sum(len(indices) for _, indices in groups)


def _embed_notes(suite: SuiteStore, notes: list[str]) -> Vectors:
    """Embed notes without caching the vectors, which an erasure would be unable to find."""
    return load_encoder(last_options(suite).model).encode(notes)


def _clusters(vectors: Vectors, indices: list[int]) -> list[list[int]]:
    """Cluster the vectors at `indices` by average linkage, and return each cluster's indices."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(indices) < 2:
        return [indices] if indices else []
    tree = linkage(vectors[indices], "average", "cosine")
    labels = fcluster(np.abs(tree), 1 - MIN_MODE_COSINE, "distance")
    return [np.array(indices)[labels == label].tolist() for label in np.unique(labels)]


@dataclass
class ModeConversion:
    """The criterion and the ids of the regression cases that were made from a failure mode."""

    criterion: str
    cases: list[str] = field(default_factory=list)
    skipped: list[SkippedItem] = field(default_factory=list)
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
) -> ModeConversion:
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
    outcome = ModeConversion(known, is_retired=retired)
    with suite.writing() as session:
        row = mode_row(session, suite, key)
        row.name, row.criterion = row.name or outcome.criterion, outcome.criterion
    for item in reversed(_mode_items(suite, key)[:MAX_CASES]):
        mode = outcome.criterion
        try:
            if isinstance(item.source, StoredLog):
                outcome.cases.append(
                    regression_from_log(
                        suite, item.source, by, item.note, turn=item.turn, mode=mode
                    )
                )
            else:
                outcome.cases.append(
                    regression_from_result(suite, item.source, by, item.note, mode=mode)
                )
        except InputError as error:
            outcome.skipped.append(SkippedItem(f"“{item.note}”", str(error)))
    return outcome


def _mode_items(suite: SuiteStore, key: int) -> list[Item]:
    """Load the logs and results that have notes in a failure mode, most typical first."""
    notes = (
        select(AnnotationRow)
        .filter_by(mode_key=key)
        .where(visible_annotations(suite), AnnotationRow.note != "")
    )
    with suite.reading() as session:
        rows = session.scalars(notes.order_by(AnnotationRow.typicality.desc(), AnnotationRow.key))
        return [load_item(session, row) for row in rows.all()]


def _category(item: Item) -> str:
    return (
        item.source.default_category if isinstance(item.source, StoredLog) else item.source.category
    )
