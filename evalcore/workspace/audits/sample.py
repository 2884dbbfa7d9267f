"""Drawing the random sample, and sharing it among reviewers."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import select

from evalcore.core.errors import InputError
from evalcore.workspace.audits.items import (
    CHOICES,
    LABELLING,
    VERDICTS,
    ReviewerNames,
    audit_row,
    item_rows,
    judgement,
    labellers,
)
from evalcore.workspace.audits.verdicts import open_audit
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AssignmentRow, AuditRow, EventRow, ItemRow

DREW = "drew an audit sample"


def strata_in_turn(sizes: Mapping[str, int], have: Mapping[str, int], more: int) -> list[str]:
    """Say which verdict each further draw is from, so that every prefix is a balanced sample.

    Shares follow the root of a stratum's size: a rare verdict is more often wrong, and both kinds
    of mistake must be measured.
    """
    taken, order = Counter(have), []
    for _ in range(more):
        if open_ones := [name for name in sizes if taken[name] < sizes[name]]:
            order.append(
                min(open_ones, key=lambda n: (taken[n] > 0, (taken[n] + 0.5) / math.sqrt(sizes[n])))
            )
            taken[order[-1]] += 1
    return order


def draw_sample(
    suite: SuiteStore, name: str, size: int, by: str, seed: int = 0
) -> dict[str, float]:
    """Return each sampled id with its chance of being drawn.

    A larger `size` extends the sample. Otherwise one that nobody has started on is drawn afresh.
    """
    open_audit(suite, name, by)
    with suite.writing() as session:
        items = item_rows(session, audit_row(session, suite, name))
        sample, options = _in_order(items), f"Size {size}, seed {seed}"
        drawings = select(EventRow.reason).filter_by(suite_key=suite.key, action=DREW, subject=name)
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
        chance, waiting = random.Random(seed), {}
        for verdict in (*VERDICTS, *CHOICES):
            waiting[verdict] = [i for i in items if i.verdict == verdict and i.drawn is None]
            waiting[verdict].sort(key=lambda item: item.id)
            chance.shuffle(waiting[verdict])
        sizes, have = (Counter(item.verdict for item in some) for some in (items, sample))
        order = strata_in_turn(
            dict(sorted(sizes.items())), have, min(size, len(items)) - len(sample)
        )
        fresh = [waiting[verdict].pop() for verdict in order]
        chance.shuffle(fresh)  # A regular order would give the verdicts away.
        have.update(order)
        for place, item in enumerate(sample + fresh):
            item.drawn, item.chance = place, have[item.verdict] / sizes[item.verdict]
        suite.note(session, require_reviewer(by), DREW, name, options)
        return {item.id: item.chance or 0 for item in sample + fresh}


def assign_reviewers(
    suite: SuiteStore, name: str, reviewers: Sequence[str], overlap: float
) -> Counter[str]:
    """Share the sample out afresh, with the share `overlap` of it labelled by two people each.

    Labels that exist count, so this reassigns work and adds overlap, except on what is settled.
    Return what each owes.
    """
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        people = list(dict.fromkeys(map(ReviewerNames(session, audit).resolve, reviewers)))
        if not people:
            raise InputError("Name the reviewers.")
        if overlap and len(people) < 2:
            raise InputError("Labelling twice takes two reviewers. Name another, or set it to 0.")
        sample = _in_order(item_rows(session, audit))
        if not sample:
            raise InputError("Draw a sample first.")
        owed = Counter[str]()
        for place, item in enumerate(sample):
            twice = math.ceil((place + 1) * overlap - 1e-9) > math.ceil(place * overlap - 1e-9)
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


def people_at_work(suite: SuiteStore) -> list[str]:
    """Name those who have an item of one of the suite's audits in hand."""
    audits = select(AuditRow.key).filter_by(suite_key=suite.key)
    names = select(AssignmentRow.reviewer).filter_by(queue=LABELLING.name)
    names = names.where(AssignmentRow.scope.in_(audits), AssignmentRow.leased_until.is_not(None))
    with suite.reading() as session:
        return list(session.scalars(names.distinct()))


def _labels_lacking(item: ItemRow, wanted: int) -> int:
    """Count the labels that an item still needs. A settled one needs none."""
    if any(not each.undone for each in item.rulings):
        return 0
    whole = judgement(item)
    return max(0, wanted - max(len(whole.votes), whole.is_labelled))


def _in_order(items: list[ItemRow]) -> list[ItemRow]:
    return sorted((item for item in items if item.drawn is not None), key=lambda i: i.drawn or 0)
