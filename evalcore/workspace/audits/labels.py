"""Drawing an audit's random sample, assigning it to reviewers, and labelling it blind."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from evalcore.core.errors import InputError
from evalcore.core.text import digest
from evalcore.workspace.audits.items import (
    CHOICES,
    LABELLING,
    LABELS,
    PAIRS,
    VERDICTS,
    JudgeInput,
    ReviewerNames,
    Vote,
    audit_row,
    criteria_of,
    item_row,
    item_rows,
    judgement,
    labellers,
    parts_of,
)
from evalcore.workspace.audits.ratings import PassThreshold, Thresholds
from evalcore.workspace.audits.verdicts import open_audit
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AssignmentRow, AuditRow, EventRow, ItemRow, LabelRow
from evalcore.workspace.store.work_queue import Draft

SAMPLE_DRAWN = "drew an audit sample"
OTHER_SIDE = {"1": "2", "2": "1"}


@dataclass(frozen=True)
class Part:
    """One criterion of an item, or the whole item, with this reviewer's vote so far."""

    criterion: str | None
    rubric: str | None
    threshold: PassThreshold | None
    """The rating scale, if this part is rated."""
    vote: Vote | None


@dataclass(frozen=True)
class Task:
    """An item to label, without its verdict or others' labels. A pair's outputs are shuffled."""

    id: str
    judge_input: JudgeInput
    note: str
    parts: list[Part]
    is_pair: bool

    @property
    def next_part(self) -> Part:
        return next(part for part in self.parts if part.vote is None)


@dataclass(frozen=True)
class QueueState:
    """A reviewer's progress through a sample. `left` counts the items still open to them."""

    task: Task | None
    sampled: int
    labelled: int
    left: int


def take_next(suite: SuiteStore, name: str, reviewer: str) -> QueueState:
    """Lease the reviewer's next item. Two reviewers share an item only if both are assigned."""
    with suite.writing() as session:
        audit, reviewer = _audit_and_reviewer(session, suite, name, reviewer)
        sample = sampled_items(session, audit)
        left = open_items(session, audit, sample, reviewer)
        item = LABELLING.take_next(session, audit.key, reviewer, left)
        labelled = sum(judgement(each).is_labelled for each in sample)
        task = _task(audit, item, reviewer) if item else None
        return QueueState(task, len(sample), labelled, len(left))


def save_note(suite: SuiteStore, name: str, item_id: str, reviewer: str, note: str) -> None:
    with suite.writing() as session:
        audit, reviewer = _audit_and_reviewer(session, suite, name, reviewer)
        LABELLING.save_draft(item_row(session, audit, item_id), Draft(reviewer, note))


def label(
    suite: SuiteStore,
    name: str,
    item_id: str,
    reviewer: str,
    given: str | float,
    note: str = "",
    criterion: str | None = None,
) -> None:
    """Store a label, or a rating on the criterion's scale. For a pair, use the order shown."""
    with suite.writing() as session:
        audit, reviewer = _audit_and_reviewer(session, suite, name, reviewer)
        item, threshold = item_row(session, audit, item_id), stored_thresholds(audit).get(criterion)
        if not isinstance(given, str):
            if threshold is None:
                raise InputError("This is no longer rated on a scale. Pass or fail it.")
            vote = Vote(threshold.label(given), given, note)
        elif given in ((*CHOICES, "unsure") if audit.kind == PAIRS else LABELS):
            is_swapped = _is_swapped(audit, item, reviewer)
            vote = Vote(OTHER_SIDE.get(given, given) if is_swapped else given, None, note)
        else:
            raise InputError("A label is pass, fail or unsure.")
        add_label(item, criterion, reviewer, vote)


def undo(suite: SuiteStore, name: str, reviewer: str) -> None:
    """Undo the reviewer's last label, and put its item and note first in their queue."""

    def revert(last: LabelRow) -> tuple[ItemRow, Draft]:
        item = session.get_one(ItemRow, last.item_key)
        if ruling := next((each for each in item.rulings if not each.undone), None):
            raise InputError(f"{ruling.by} has settled that output since, so your label stands.")
        return item, Draft(last.by, last.note)

    with suite.writing() as session:
        audit, reviewer = _audit_and_reviewer(session, suite, name, reviewer)
        labels = select(LabelRow).join(ItemRow).where(ItemRow.audit_key == audit.key)
        LABELLING.undo(session, reviewer, labels, revert)


def scales(suite: SuiteStore, name: str) -> dict[str | None, PassThreshold | None]:
    """Map each criterion of an audit, or None if it has none, to its rating scale."""
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        items = session.scalars(select(ItemRow).filter_by(audit_key=audit.key))
        return {each: stored_thresholds(audit).get(each) for each in criteria_of(items) or (None,)}


def stored_thresholds(audit: AuditRow) -> Thresholds:
    """Return the scale and pass threshold of each rated criterion."""
    return {
        name or None: PassThreshold.from_json(threshold)
        for name, threshold in (audit.scales or {}).items()
    }


def set_scale(
    suite: SuiteStore, name: str, criterion: str | None, threshold: PassThreshold | None, by: str
) -> None:
    """Set a criterion's rating scale, or None for pass or fail. Existing labels are kept."""
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        others = {
            key: stored for key, stored in (audit.scales or {}).items() if key != (criterion or "")
        }
        audit.scales = others | ({criterion or "": threshold.to_json()} if threshold else {})
        suite.note(session, require_reviewer(by), "set an audit's scale", name, criterion or "")


def add_label(item: ItemRow, criterion: str | None, reviewer: str, vote: Vote) -> bool:
    """Store a vote and return whether it is new. A fully labelled item's leases end."""
    vote = Vote(vote.label, vote.rating, vote.note.strip())
    if judgement(item, criterion).votes.get(reviewer) == vote:
        return False
    item.labels.append(LabelRow(by=reviewer, criterion=criterion, undone=False, **vars(vote)))
    LABELLING.drop_draft(item, reviewer)
    if reviewer in labellers(item):
        LABELLING.end_item_leases(item)
    return True


def sampled_items(session: Session, audit: AuditRow) -> Sequence[ItemRow]:
    drawn = select(ItemRow).filter_by(audit_key=audit.key).where(ItemRow.drawn.is_not(None))
    related = map(selectinload, (ItemRow.labels, ItemRow.rulings, ItemRow.assignments))
    return session.scalars(drawn.order_by(ItemRow.drawn).options(*related)).all()


def open_items(
    session: Session, audit: AuditRow, sample: Sequence[ItemRow], reviewer: str
) -> list[int]:
    """Return the keys of items that a reviewer can label. An unassigned item needs one label."""

    def needs_label(item: ItemRow) -> bool:
        whole = judgement(item)
        return reviewer not in whole.votes if LABELLING.assignees(item) else not whole.is_labelled

    waiting = [item.key for item in sample if needs_label(item)]
    return LABELLING.open_to(session, audit.key, reviewer, waiting)


def _task(audit: AuditRow, item: ItemRow, reviewer: str) -> Task:
    shown, thresholds = JudgeInput(**item.judge_input), stored_thresholds(audit)
    if _is_swapped(audit, item, reviewer):
        shown.output, shown.other_output = shown.other_output, shown.output
    parts = [
        Part(each.criterion, each.rubric, thresholds.get(each.criterion), each.votes.get(reviewer))
        for each in parts_of(item)
    ]
    return Task(item.id, shown, LABELLING.note(item, reviewer), parts, audit.kind == PAIRS)


def _audit_and_reviewer(
    session: Session, suite: SuiteStore, name: str, reviewer: str
) -> tuple[AuditRow, str]:
    audit = audit_row(session, suite, name)
    return audit, ReviewerNames(session, audit).resolve(reviewer)


def _is_swapped(audit: AuditRow, item: ItemRow, reviewer: str) -> bool:
    """Whether a reviewer sees a pair's second output first, by a deterministic coin toss."""
    return audit.kind == PAIRS and int(digest(audit.key, item.key, reviewer), 16) % 2 == 1


def allocate_draws(sizes: Mapping[str, int], drawn: Mapping[str, int], more: int) -> list[str]:
    """Return the stratum of each further draw, so that every prefix is a balanced sample.

    Allocation follows the square root of a stratum's size: a rare verdict is more often wrong, and
    both kinds of mistake must be measured.
    """
    taken, order = Counter(drawn), []
    for _ in range(more):
        if available := [name for name in sizes if taken[name] < sizes[name]]:
            order.append(
                min(available, key=lambda n: (taken[n] > 0, (taken[n] + 0.5) / math.sqrt(sizes[n])))
            )
            taken[order[-1]] += 1
    return order


def draw_sample(
    suite: SuiteStore, name: str, size: int, by: str, seed: int = 0
) -> dict[str, float]:
    """Draw a stratified sample, and return each sampled id's inclusion probability.

    A larger `size` extends the existing sample. Otherwise an unused sample is redrawn.
    """
    open_audit(suite, name, by)
    with suite.writing() as session:
        audit, options = audit_row(session, suite, name), f"Size {size}, seed {seed}"
        items, sample = item_rows(session, audit), list(sampled_items(session, audit))
        drawings = select(EventRow.reason).filter_by(
            suite_key=suite.key, action=SAMPLE_DRAWN, subject=name
        )
        is_repeat = session.scalar(drawings.order_by(EventRow.key.desc())) == options
        is_in_use = any(item.labels or LABELLING.is_taken(item) for item in sample)
        if size <= len(sample) and not is_repeat and not is_in_use:
            while sample:
                item = sample.pop()
                item.drawn = item.chance = None
        if size < len(sample):
            raise InputError(
                f"The sample has {len(sample)} items and is in use, so it can only grow."
            )
        rng, waiting = random.Random(seed), {}
        for verdict in (*VERDICTS, *CHOICES):
            waiting[verdict] = [i for i in items if i.verdict == verdict and i.drawn is None]
            waiting[verdict].sort(key=lambda item: item.id)
            rng.shuffle(waiting[verdict])
        sizes, drawn = (Counter(item.verdict for item in some) for some in (items, sample))
        more = min(size, len(items)) - len(sample)
        order = allocate_draws(dict(sorted(sizes.items())), drawn, more)
        fresh = [waiting[verdict].pop() for verdict in order]
        rng.shuffle(fresh)  # A regular order would reveal the verdicts.
        drawn.update(order)
        for position, item in enumerate(sample + fresh):
            item.drawn, item.chance = position, drawn[item.verdict] / sizes[item.verdict]
        suite.note(session, require_reviewer(by), SAMPLE_DRAWN, name, options)
        return {item.id: item.chance or 0 for item in sample + fresh}


def assign_reviewers(
    suite: SuiteStore, name: str, reviewers: Sequence[str], overlap: float
) -> Counter[str]:
    """Reassign the sample, and return the number of items assigned to each reviewer.

    The share `overlap` of the items get two reviewers. Existing labels count toward that, and
    settled items are not assigned.
    """
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        people = list(dict.fromkeys(map(ReviewerNames(session, audit).resolve, reviewers)))
        if not people:
            raise InputError("Name the reviewers.")
        if overlap and len(people) < 2:
            raise InputError("Labelling twice takes two reviewers. Name another, or set it to 0.")
        sample = sampled_items(session, audit)
        if not sample:
            raise InputError("Draw a sample first.")
        owed = Counter[str]()
        for position, item in enumerate(sample):
            twice = math.ceil((position + 1) * overlap - 1e-9) > math.ceil(
                position * overlap - 1e-9
            )
            done = labellers(item)
            free = sorted((each for each in people if each not in done), key=owed.__getitem__)
            names = free[: _labels_lacking(item, 1 + twice)]
            LABELLING.assign(item, names)
            owed.update(names)
        return owed


def owed_labels(suite: SuiteStore, name: str) -> Counter[str]:
    """Count the items that each reviewer has been assigned and has not labelled."""
    with suite.reading() as session:
        sample = item_rows(session, audit_row(session, suite, name), ItemRow.drawn.is_not(None))
        return Counter(n for item in sample for n in LABELLING.assignees(item) - labellers(item))


def active_reviewers(suite: SuiteStore) -> list[str]:
    """Return the reviewers who hold a lease on an item in any of the suite's audits."""
    audits = select(AuditRow.key).filter_by(suite_key=suite.key)
    names = select(AssignmentRow.reviewer).filter_by(queue=LABELLING.name)
    names = names.where(AssignmentRow.scope.in_(audits), AssignmentRow.leased_until.is_not(None))
    with suite.reading() as session:
        return list(session.scalars(names.distinct()))


def _labels_lacking(item: ItemRow, wanted: int) -> int:
    """Count the labels that an item still needs. A settled item needs none."""
    if any(not each.undone for each in item.rulings):
        return 0
    whole = judgement(item)
    return max(0, wanted - max(len(whole.votes), whole.is_labelled))
