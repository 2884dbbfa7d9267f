"""Keeping every family of cases on one side of the held-out split."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.cases import Split
from evalcore.golden.records import AUTOMATIC, record
from evalcore.golden.similarity import case_vectors, cosines_to
from evalcore.golden.split.balance import Balance, Member
from evalcore.models.embedding.encoders import FAST
from evalcore.store.holdout_filter import IN_SET
from evalcore.store.suites import Profile, Suite
from evalcore.store.tables import CaseRow, LinkRow, ResultRow, RunRow, State
from evalcore.text import digest, listing

ROUNDING_MARGIN = 0.001
APPROXIMATION_MARGIN = 0.04
FEW_FAMILIES = 500


def cache_vectors(suite: Suite, words: Iterable[str]) -> None:
    """Encode new cases now, so that `assign_sides` holds the write lock only briefly."""
    encoder = suite.profile().link_encoder
    _cache_earlier_vectors(suite, encoder)
    case_vectors(suite, encoder, list(words))


@lru_cache(maxsize=8)
def _cache_earlier_vectors(suite: Suite, encoder: str) -> None:
    """Encode the cases that already have sides, since a restored workspace has no vectors."""
    with suite.reading() as session:
        words = session.scalars(select(CaseRow.linked_words).filter_by(suite_key=suite.key)).all()
    case_vectors(suite, encoder, [each for each in words if each is not None])


def assign_sides(session: Session, suite: Suite, approved: Sequence[CaseRow]) -> None:
    """Link newly approved cases to their relatives, and give each family one side."""
    if not approved:
        return
    own = suite.row(session)
    profile = Profile.model_validate(own.profile)
    seen_in_dev = {*_shown_in_runs(session, suite, approved), *(own.dev_elsewhere or ())}
    changed = [row for row in approved if row.linked_words != row.words or row.parent_id]
    for row in approved:
        if row.linked_words not in (None, row.words):
            row.former_words = [*(row.former_words or ()), row.linked_words]
        row.linked_words, row.family = row.words, row.family or row.id
        if row.id in seen_in_dev:
            row.split = "dev"
    links = list(_links(session, suite, profile, changed)) if changed else []
    session.add_all(LinkRow(case_key=a, other_key=b, reason=why) for a, b, _, why in links)

    names = {row.family for row in approved} | {family for _, _, family, _ in links}
    touched = CaseRow.family.in_(names) if len(names) <= FEW_FAMILIES else CaseRow.family != ""
    found = select(CaseRow).filter_by(suite_key=suite.key).where(touched).order_by(CaseRow.key)
    rows = {row.key: row for row in session.scalars(found)}
    free = []
    for family in _joined(rows.values(), [(rows[a], rows[b]) for a, b, *_ in links]):
        if side := _fixed_side(family):
            _settle(session, family, side, approved)
        elif _members(family):
            free.append(family)
    if not free:
        return
    balance = _balance(session, suite, profile)
    # Large families go first, so that small ones can even out the shares.
    for family in sorted(free, key=lambda family: (-len(family), digest(family[0].family))):
        side = balance.choose(_members(family))
        _settle(session, family, side, approved)
        balance.add(_members(family), side)


def keep_in_dev(session: Session, suite: Suite, rows: Sequence[CaseRow]) -> None:
    """Put cases that an imported file has in dev, and their families, in dev here."""
    families = {row.family for row in rows if row.family}
    held = select(CaseRow).filter_by(suite_key=suite.key, split="holdout")
    for row in session.scalars(held).all():
        if row.family in families or row in rows:
            record(session, row, "moved to dev", AUTOMATIC, "A file has it, or a relative, in dev.")
            row.split = "dev"
    for row in rows:
        row.split = "dev"


def _shown_in_runs(session: Session, suite: Suite, rows: Sequence[CaseRow]) -> set[str]:
    """Return the ids that stored runs show, which count as having been in dev."""
    shown = select(ResultRow.case_id).join(RunRow).where(RunRow.suite_key == suite.key).distinct()
    shown = shown.where(ResultRow.case_id == rows[0].id) if len(rows) == 1 else shown
    return set(session.scalars(shown))


def _links(
    session: Session, suite: Suite, profile: Profile, new: Sequence[CaseRow]
) -> Iterator[tuple[int, int, str, str]]:
    """Yield a new case's key, a relative's key and family, and what relates them."""
    columns = select(CaseRow.key, CaseRow.family, CaseRow.linked_words)
    columns = columns.add_columns(CaseRow.conversation, CaseRow.id, CaseRow.parent_id)
    columns = columns.filter_by(suite_key=suite.key).where(CaseRow.linked_words.is_not(None))
    session.flush()
    placed = session.connection().execute(columns.order_by(CaseRow.key)).all()
    edited = columns.add_columns(CaseRow.former_words).where(CaseRow.former_words.is_not(None))
    former = [(*row[:2], said, *row[3:-1]) for row in session.execute(edited) for said in row[-1]]
    keys, families, words, *names = zip(*placed, *former, strict=True)
    talks, ids, parents = (np.array(column, dtype=object) for column in names)
    vectors = case_vectors(suite, profile.link_encoder, words)
    margin = APPROXIMATION_MARGIN if profile.link_encoder == FAST else ROUNDING_MARGIN
    done = set()
    for row in new:
        done.add(row.key)
        cosines = cosines_to(vectors, vectors[keys.index(row.key)])
        relations = {
            "near-duplicate": cosines >= profile.link_threshold - margin,
            "same conversation": talks == (row.conversation or ""),
            "variation": (parents == row.id)
            | (ids == row.parent_id)
            | (parents == (row.parent_id or "")),
        }
        for why, related in relations.items():
            for other in np.flatnonzero(related).tolist():
                if keys[other] not in done:
                    yield (
                        row.key,
                        keys[other],
                        families[other],
                        f"{why} (cosine {cosines[other]:.2f})",
                    )


def _balance(session: Session, suite: Suite, profile: Profile) -> Balance:
    groups = CaseRow.category, CaseRow.kind, CaseRow.split
    sided = select(*groups, func.count()).filter_by(suite_key=suite.key).group_by(*groups)
    balance = Balance(profile.holdout_share)
    for category, kind, side, number in session.execute(sided.where(IN_SET)):
        if side:
            balance.add([(category, kind)], "dev" if side == "dev" else "holdout", number)
    return balance


def _joined(rows: Iterable[CaseRow], links: list[tuple[CaseRow, CaseRow]]) -> list[list[CaseRow]]:
    """Merge linked families. The merged one keeps the name of the one that had a side first."""
    families: defaultdict[str | None, list[CaseRow]] = defaultdict(list)
    for row in rows:
        families[row.family].append(row)
    for a, b in links:
        if a.family != b.family:
            kept, gone = sorted((a, b), key=lambda row: _seniority(families[row.family]))
            moving = families.pop(gone.family)
            families[kept.family] += moving
            for row in moving:
                row.family = kept.family
    return list(families.values())


def _seniority(family: list[CaseRow]) -> tuple[bool, int]:
    return not any(row.split for row in family), min(row.key for row in family)


def _fixed_side(family: list[CaseRow]) -> Split | None:
    in_set = (row for row in family if row.state == State.APPROVED)
    if any(row.split == "dev" for row in family) or any(row.kind == "regression" for row in in_set):
        return "dev"
    return "holdout" if any(row.split == "holdout" for row in family) else None


def _settle(session: Session, family: list[CaseRow], side: Split, new: Sequence[CaseRow]) -> None:
    for row in family:
        if row.split == "holdout" and side == "dev":
            causes = listing((each.id for each in new if each.family == row.family), 3)
            why = f"Approving {causes} tied its family to a dev or regression case."
            record(session, row, "moved to dev", AUTOMATIC, why)
        if row.split or row.linked_words is not None:
            row.split = side


def _members(family: list[CaseRow]) -> list[Member]:
    return [(row.category, row.kind) for row in family if row.approved_revision]
