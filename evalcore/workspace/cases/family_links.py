"""Finding the relatives that link a case to a family: by conversation, wording or history."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, false, or_, select, true
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.messages import user_texts
from evalcore.core.text import as_text
from evalcore.models.encoders import FAST
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.records import linking_words
from evalcore.workspace.cases.similarity import case_cosines, case_vectors, cosine_rows
from evalcore.workspace.logs.small_talk import without_stock_phrases
from evalcore.workspace.store.database import KEYS_AT_ONCE
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import CaseRow

SHORTEST_FOLLOW_UP = 30
"""In UTF-8 bytes. "Yes, please go ahead" is the same question only after the same turns."""
ASKED, SHOWN = "asked", "shown"


def questions_of(
    case: Case, earlier: Mapping[str, list[str]] | None = None
) -> dict[str, list[str]]:
    """Return a case's `linked_turns`, with those of its `earlier` revisions.

    A case with no history has none, since its `linked_words` are its question.
    """
    turns = [*user_texts(case.messages), as_text(case.input)]
    *before, last = (
        turn if len(turn.encode()) >= SHORTEST_FOLLOW_UP else " ".join(turns[: place + 1])
        for place, turn in enumerate(turns)
    )
    # "Hi there" is in too many unrelated conversations to tie them together.
    shown = [text for text in (*turns[:-1], *before) if without_stock_phrases(text)]
    own = {ASKED: [last] if before and last == turns[-1] else [], SHOWN: shown}
    merged = {name: sorted({*texts, *(earlier or {}).get(name, ())}) for name, texts in own.items()}
    return {name: texts for name, texts in merged.items() if texts}


def linking_texts(case: Case) -> list[str]:
    """Return every text by which a case is compared with others."""
    return [linking_words(case), *(text for texts in questions_of(case).values() for text in texts)]


def shows_held_out_question(cases: Sequence[Case]) -> bool:
    """Whether a dev case's history has a held-out case's question, word for word."""
    dev, held_out = ([c for c in cases if c.split == split] for split in ("dev", "holdout"))
    shown = {normalized(text) for case in dev for text in questions_of(case).get(SHOWN, ())}
    asked = ([linking_words(case), *questions_of(case).get(ASKED, ())] for case in held_out)
    return any(shown.intersection(normalized(text) for texts in asked for text in texts))


def normalized(question: str) -> str:
    return " ".join(re.findall(r"\w+", question.casefold()))


ROUNDING_MARGIN = 0.001
APPROXIMATION_MARGIN = 0.04
SAME_FOLLOW_UP = 0.97
"""A last message counts by itself only from this cosine. Similar ones, such as "My user id is
...", would tie most of an agent's conversations into one family."""
ABSENT = -1
IN_HISTORY = "question in a history"


@dataclass(frozen=True)
class Link:
    """Why a newly approved case belongs with a relative, and that relative's family."""

    case_key: int
    other_key: int
    other_family: str
    reason: str


def find_links(
    session: Session, suite: SuiteStore, profile: Profile, new: Sequence[CaseRow]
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
        in_history = placed.history_cosines(vectors, place, cosines)
        relations = {
            "variation": is_original | placed.are_variations_of(place),
            "same conversation": _sharing(placed.conversations, place),
            "near-duplicate": (cosines >= least) & placed.is_whole,
            IN_HISTORY: in_history >= least,
        }
        cosines = np.maximum(np.where(placed.is_whole, cosines, ABSENT), in_history)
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


def conversation_links(session: Session, suite: SuiteStore) -> Iterator[Link]:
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


def history_links(session: Session, suite: SuiteStore) -> Iterator[Link]:
    """Link each case to those whose question its history has word for word. No model runs."""
    placed = _PlacedCases(session, suite, true())
    asking: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for place in np.flatnonzero(~placed.is_shown):
        asking[normalized(placed.words[place])][placed.families[place]] = int(placed.keys[place])
    for place in np.flatnonzero(placed.is_shown):
        for family, key in asking[normalized(placed.words[place])].items():
            if family != placed.families[place] and normalized(placed.words[place]):
                yield Link(int(placed.keys[place]), key, family, IN_HISTORY)


def _may_be_related(
    session: Session, suite: SuiteStore, profile: Profile, row: CaseRow, least: float
) -> ColumnElement[bool]:
    """Return a condition that one case and all its relatives meet, so that few others are read."""
    placed = select(CaseRow.key, CaseRow.linked_words).filter_by(suite_key=suite.key)
    found = session.connection().execute(placed.where(CaseRow.linked_words.is_not(None))).all()
    keys, words = zip(*found, strict=True)
    own = [row.words, *row.linked_turns.get(SHOWN, ())]
    cosines = np.max([case_cosines(suite, profile.link_encoder, text, words) for text in own], 0)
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
        CaseRow.linked_turns != {},
    )


class _PlacedCases:
    """Cases that have been approved, as columns, with an entry for each wording they have had.

    A case with a history also has entries for its last message and for its earlier questions.
    """

    def __init__(self, session: Session, suite: SuiteStore, among: ColumnElement[bool]) -> None:
        columns = select(CaseRow.key, CaseRow.family, CaseRow.linked_words)
        columns = columns.add_columns(CaseRow.conversation, CaseRow.id, CaseRow.parent_id)
        columns = columns.filter_by(suite_key=suite.key).where(CaseRow.linked_words.is_not(None))
        columns = columns.add_columns(CaseRow.former_words, CaseRow.linked_turns)
        current = session.connection().execute(columns.where(among).order_by(CaseRow.key)).all()
        former = [(*row[:2], words, *row[3:]) for row in current for words in row[-2] or ()]
        with_turns: list[Any] = [row for row in current if row[-1]]
        asked, shown = (
            [(*row[:2], words, *row[3:]) for row in with_turns for words in row[-1].get(name, ())]
            for name in (ASKED, SHOWN)
        )
        keys, self.families, self.words, conversations, ids, parents, _, _ = zip(
            *current, *former, *asked, *shown, strict=True
        )
        self.is_whole = np.arange(len(keys)) < len(current) + len(former)
        self.is_shown = np.arange(len(keys)) >= len(keys) - len(shown)
        self.place_by_key = {row.key: place for place, row in enumerate(current)}
        self.keys = np.array(keys)
        self.conversations = _codes(conversations)
        self.ids, self.parents = np.split(_codes([*ids, *parents]), 2)

    def history_cosines(self, vectors: Vectors, place: int, cosines: Vectors) -> Vectors:
        """Compare a case's question with others' histories, and its history with their questions.

        `cosines` are those of the case's whole words, which are at `place`.
        """
        nearest: Vectors = np.where(self.is_shown, cosines, ABSENT)
        own = np.flatnonzero((self.keys == self.keys[place]) & ~self.is_whole)
        for entry, own_cosines in zip(own, cosine_rows(vectors, own.tolist()), strict=True):
            is_compared = self.is_shown != self.is_shown[entry]
            is_compared &= self.is_whole | (own_cosines >= SAME_FOLLOW_UP)
            nearest = np.maximum(nearest, np.where(is_compared, own_cosines, ABSENT))
        return nearest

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
