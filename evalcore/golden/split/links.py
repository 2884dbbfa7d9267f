"""Finding the relatives that tie newly approved cases to their families."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, false, or_, select, true
from sqlalchemy.orm import Session

from evalcore.golden.similarity import case_cosines, case_vectors, cosine_rows
from evalcore.models.embedding.encoders import FAST
from evalcore.store.batching import KEYS_AT_ONCE
from evalcore.store.suites import Profile, Suite
from evalcore.store.tables import CaseRow

ROUNDING_MARGIN = 0.001
APPROXIMATION_MARGIN = 0.04
ABSENT = -1


@dataclass(frozen=True)
class Link:
    """Why a newly approved case belongs with a relative, and that relative's family."""

    case_key: int
    other_key: int
    other_family: str
    reason: str


def find_links(
    session: Session, suite: Suite, profile: Profile, new: Sequence[CaseRow]
) -> Iterator[Link]:
    """Link each new case to one relative in each family that it is related to.

    That relative is its original, or else the nearest. The families come out as if every related
    pair were linked, but n near-duplicates take n - 1 links.
    """
    if not new:
        return
    margin = APPROXIMATION_MARGIN if profile.link_encoder == FAST else ROUNDING_MARGIN
    least = profile.link_threshold - margin
    session.flush()
    among = _may_be_related(session, suite, profile, new[0], least) if len(new) == 1 else true()
    placed = _PlacedCases(session, suite, among)
    new = sorted(new, key=lambda row: (row.parent_id is not None, row.key))
    places = [placed.place_by_key[row.key] for row in new]
    vectors = case_vectors(suite, profile.link_encoder, placed.words)
    families = _codes(placed.families)
    is_linked = np.ones(len(vectors), bool)
    is_linked[places] = False
    for row, place, cosines in zip(new, places, cosine_rows(vectors, places), strict=True):
        is_original = placed.ids == placed.parents[place]
        relations = {
            "variation": is_original | placed.are_variations_of(place),
            "same conversation": _sharing(placed.conversations, place),
            "near-duplicate": cosines >= least,
        }
        related = np.any([*relations.values()], axis=0) & is_linked & (placed.keys != row.key)
        preference = np.where(is_original, np.inf, cosines)
        while related.any():
            other = int(np.where(related, preference, -np.inf).argmax())
            why = next(name for name, holds in relations.items() if holds[other])
            reason = f"{why} (cosine {cosines[other]:.2f})"
            yield Link(row.key, int(placed.keys[other]), placed.families[other], reason)
            joining = families == families[other]
            related &= ~joining
            families[joining] = families[place]
        is_linked[place] = True


def conversation_links(session: Session, suite: Suite) -> Iterator[Link]:
    """Link the first case of each conversation to one of its cases in each other family."""
    placed = select(CaseRow.key, CaseRow.family, CaseRow.conversation)
    placed = placed.filter_by(suite_key=suite.key).order_by(CaseRow.key)
    placed = placed.where(CaseRow.linked_words.is_not(None))
    firsts: dict[str, tuple[int, str]] = {}
    linked: set[tuple[str, str]] = set()
    for key, family, conversation in session.execute(placed).all():
        if not (family and conversation):
            continue
        first_key, first_family = firsts.setdefault(conversation, (key, family))
        if family != first_family and (family, first_family) not in linked:
            linked.add((family, first_family))
            yield Link(key, first_key, first_family, "same conversation")


def _may_be_related(
    session: Session, suite: Suite, profile: Profile, row: CaseRow, least: float
) -> ColumnElement[bool]:
    """Return a condition that one case and all its relatives meet, so that few others are read."""
    placed = select(CaseRow.key, CaseRow.linked_words).filter_by(suite_key=suite.key)
    found = session.connection().execute(placed.where(CaseRow.linked_words.is_not(None))).all()
    keys, words = zip(*found, strict=True)
    cosines = case_cosines(suite, profile.link_encoder, row.words, words)
    near = [keys[place] for place in np.flatnonzero(cosines >= least - ROUNDING_MARGIN)]
    if len(near) > KEYS_AT_ONCE:
        return true()
    lineage = list(filter(None, [row.id, row.parent_id]))
    return or_(
        CaseRow.key.in_([row.key, *near]),
        CaseRow.id.in_(lineage),
        CaseRow.parent_id.in_(lineage),
        CaseRow.conversation == row.conversation if row.conversation else false(),
        CaseRow.former_words.is_not(None),
    )


class _PlacedCases:
    """Cases that have been approved, as columns, with an entry for each wording they have had."""

    def __init__(self, session: Session, suite: Suite, among: ColumnElement[bool]) -> None:
        columns = select(CaseRow.key, CaseRow.family, CaseRow.linked_words)
        columns = columns.add_columns(CaseRow.conversation, CaseRow.id, CaseRow.parent_id)
        columns = columns.filter_by(suite_key=suite.key).where(CaseRow.linked_words.is_not(None))
        columns = columns.add_columns(CaseRow.former_words).where(among).order_by(CaseRow.key)
        current = session.connection().execute(columns).all()
        former = [(*row[:2], words, *row[3:]) for row in current for words in row[-1] or ()]
        keys, self.families, self.words, conversations, ids, parents, _ = zip(
            *current, *former, strict=True
        )
        self.place_by_key = {row.key: place for place, row in enumerate(current)}
        self.keys = np.array(keys)
        self.conversations = _codes(conversations)
        self.ids, self.parents = np.split(_codes([*ids, *parents]), 2)

    def are_variations_of(self, place: int) -> NDArray[np.bool_]:
        """Mark the variations of a case, and the other variations of its original."""
        marks: NDArray[np.bool_] = (self.parents == self.ids[place]) | _sharing(self.parents, place)
        return marks


def _codes(names: Sequence[str | None]) -> NDArray[np.intp]:
    """Number the distinct names, since NumPy compares numbers far faster than strings."""
    codes = dict(zip(names, count())) | {None: ABSENT, "": ABSENT}
    return np.fromiter(map(codes.__getitem__, names), np.intp, len(names))


def _sharing(codes: NDArray[np.intp], place: int) -> NDArray[np.bool_]:
    """Mark the entries that have the same code as one, unless it has none."""
    marks: NDArray[np.bool_] = (codes == codes[place]) & (codes != ABSENT)
    return marks
