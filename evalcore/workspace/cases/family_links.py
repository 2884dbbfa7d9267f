"""Finding the related cases that form a family: by conversation, wording or history."""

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
from evalcore.models.small_talk import without_stock_phrases
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.records import linking_words
from evalcore.workspace.cases.similarity import case_cosines, case_vectors, cosine_rows
from evalcore.workspace.store.database import KEYS_AT_ONCE
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import CaseRow

MIN_FOLLOW_UP_BYTES = 30
"""In UTF-8 bytes. A shorter message, such as "Yes, please", is compared with its earlier turns."""
ASKED, SHOWN = "asked", "shown"


def linked_turns_of(
    case: Case, earlier: Mapping[str, list[str]] | None = None
) -> dict[str, list[str]]:
    """Return a case's last question (`ASKED`) and the questions in its history (`SHOWN`).

    The result includes the `earlier` revisions' turns. A case with no history has none, since its
    `linked_words` are its question.
    """
    turns = [*user_texts(case.messages), as_text(case.input)]
    *before, last = (
        turn if len(turn.encode()) >= MIN_FOLLOW_UP_BYTES else " ".join(turns[: index + 1])
        for index, turn in enumerate(turns)
    )
    # "Hi there" is in too many unrelated conversations to tie them together.
    shown = [text for text in (*turns[:-1], *before) if without_stock_phrases(text)]
    own = {ASKED: [last] if before and last == turns[-1] else [], SHOWN: shown}
    merged = {name: sorted({*texts, *(earlier or {}).get(name, ())}) for name, texts in own.items()}
    return {name: texts for name, texts in merged.items() if texts}


def linking_texts(case: Case) -> list[str]:
    """Return every text by which a case is compared with others."""
    return [
        linking_words(case),
        *(text for texts in linked_turns_of(case).values() for text in texts),
    ]


def shows_held_out_question(cases: Sequence[Case]) -> bool:
    """Whether a dev case's history has a held-out case's question, word for word."""
    dev, held_out = ([c for c in cases if c.split == split] for split in ("dev", "holdout"))
    shown = {normalized(text) for case in dev for text in linked_turns_of(case).get(SHOWN, ())}
    asked = ([linking_words(case), *linked_turns_of(case).get(ASKED, ())] for case in held_out)
    return any(shown.intersection(normalized(text) for texts in asked for text in texts))


def normalized(question: str) -> str:
    return " ".join(re.findall(r"\w+", question.casefold()))


ROUNDING_MARGIN = 0.001
APPROXIMATION_MARGIN = 0.04
FOLLOW_UP_THRESHOLD = 0.97
"""Last messages alone link cases only above this cosine. Merely similar ones, such as "My user
id is ...", would merge most of an agent's conversations into one family."""
ABSENT = -1
IN_HISTORY = "question in a history"


@dataclass(frozen=True)
class Link:
    """A link from a newly approved case to a relative, which belongs to `other_family`."""

    case_key: int
    other_key: int
    other_family: str
    reason: str


def find_links(
    session: Session, suite: SuiteStore, profile: Profile, new: Sequence[CaseRow]
) -> Iterator[Link]:
    """Link each new case to one relative in each family that it is related to.

    The relative is the case's original, or else the most similar case. The families are the same as
    if every related pair were linked, but n near-duplicates need only n - 1 links.
    """
    if not new:
        return
    margin = APPROXIMATION_MARGIN if profile.link_encoder == FAST else ROUNDING_MARGIN
    threshold = profile.link_threshold - margin
    session.flush()
    among = _may_be_related(session, suite, profile, new[0], threshold) if len(new) == 1 else true()
    approved = _ApprovedCases(session, suite, among)
    new = sorted(new, key=lambda row: (row.parent_id is not None, row.key))
    indices = [approved.index_by_key[row.key] for row in new]
    vectors = case_vectors(suite, profile.link_encoder, approved.words)
    families = _codes(approved.families)
    is_linked = np.ones(len(vectors), bool)
    is_linked[indices] = False
    for row, index, cosines in zip(new, indices, cosine_rows(vectors, indices), strict=True):
        is_original = approved.ids == approved.parents[index]
        in_history = approved.history_cosines(vectors, index, cosines)
        relations = {
            "variation": is_original | approved.are_variations_of(index),
            "same conversation": _same_code_mask(approved.conversations, index),
            "near-duplicate": (cosines >= threshold) & approved.is_whole,
            IN_HISTORY: in_history >= threshold,
        }
        cosines = np.maximum(np.where(approved.is_whole, cosines, ABSENT), in_history)
        related = np.any([*relations.values()], axis=0) & is_linked & (approved.keys != row.key)
        preference = np.where(is_original, np.inf, cosines)
        while related.any():
            other = int(np.where(related, preference, -np.inf).argmax())
            why = next(name for name, holds in relations.items() if holds[other])
            reason = f"{why} (cosine {cosines[other]:.2f})"
            yield Link(row.key, int(approved.keys[other]), approved.families[other], reason)
            joining = families == families[other]
            related &= ~joining
            families[joining] = families[index]
        is_linked[index] = True


def conversation_links(session: Session, suite: SuiteStore) -> Iterator[Link]:
    """Link the first case of each conversation to one of its cases in each other family."""
    approved = select(CaseRow.key, CaseRow.family, CaseRow.conversation)
    approved = approved.filter_by(suite_key=suite.key).order_by(CaseRow.key)
    approved = approved.where(CaseRow.linked_words.is_not(None))
    firsts: dict[str, tuple[int, str]] = {}
    linked: set[tuple[str, str]] = set()
    for key, family, conversation in session.execute(approved).all():
        if not (family and conversation):
            continue
        first_key, first_family = firsts.setdefault(conversation, (key, family))
        if family != first_family and (family, first_family) not in linked:
            linked.add((family, first_family))
            yield Link(key, first_key, first_family, "same conversation")


def history_links(session: Session, suite: SuiteStore) -> Iterator[Link]:
    """Link each case to the cases whose question appears verbatim in its history. No model runs."""
    approved = _ApprovedCases(session, suite, true())
    asking: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for index in np.flatnonzero(~approved.is_shown):
        asking[normalized(approved.words[index])][approved.families[index]] = int(
            approved.keys[index]
        )
    for index in np.flatnonzero(approved.is_shown):
        for family, key in asking[normalized(approved.words[index])].items():
            if family != approved.families[index] and normalized(approved.words[index]):
                yield Link(int(approved.keys[index]), key, family, IN_HISTORY)


def _may_be_related(
    session: Session, suite: SuiteStore, profile: Profile, row: CaseRow, threshold: float
) -> ColumnElement[bool]:
    """Return a SQL condition that matches a case and all its relatives, and few other cases."""
    approved = select(CaseRow.key, CaseRow.linked_words).filter_by(suite_key=suite.key)
    found = session.connection().execute(approved.where(CaseRow.linked_words.is_not(None))).all()
    keys, words = zip(*found, strict=True)
    own = [row.words, *row.linked_turns.get(SHOWN, ())]
    cosines = np.max([case_cosines(suite, profile.link_encoder, text, words) for text in own], 0)
    near = [keys[index] for index in np.flatnonzero(cosines >= threshold - ROUNDING_MARGIN)]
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


class _ApprovedCases:
    """Every case that was ever approved, as columns, with one entry for each wording it has had.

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
        self.index_by_key = {row.key: index for index, row in enumerate(current)}
        self.keys = np.array(keys)
        self.conversations = _codes(conversations)
        self.ids, self.parents = np.split(_codes([*ids, *parents]), 2)

    def history_cosines(self, vectors: Vectors, index: int, cosines: Vectors) -> Vectors:
        """Compare a case's question with others' histories, and its history with their questions.

        `cosines` compare every entry with the case's full text, which is the entry at `index`.
        """
        nearest: Vectors = np.where(self.is_shown, cosines, ABSENT)
        own = np.flatnonzero((self.keys == self.keys[index]) & ~self.is_whole)
        for entry, own_cosines in zip(own, cosine_rows(vectors, own.tolist()), strict=True):
            is_compared = self.is_shown != self.is_shown[entry]
            is_compared &= self.is_whole | (own_cosines >= FOLLOW_UP_THRESHOLD)
            nearest = np.maximum(nearest, np.where(is_compared, own_cosines, ABSENT))
        return nearest

    def are_variations_of(self, index: int) -> NDArray[np.bool_]:
        """Return a mask of a case's variations, and of the other variations of its original."""
        mask: NDArray[np.bool_] = (self.parents == self.ids[index]) | _same_code_mask(
            self.parents, index
        )
        return mask


def _codes(names: Sequence[str | None]) -> NDArray[np.intp]:
    """Encode names as integers, since NumPy compares numbers far faster than strings."""
    codes = dict(zip(names, count())) | {None: ABSENT, "": ABSENT}
    return np.fromiter(map(codes.__getitem__, names), np.intp, len(names))


def _same_code_mask(codes: NDArray[np.intp], index: int) -> NDArray[np.bool_]:
    """Return a mask of the entries whose code equals the one at `index`, unless that is absent."""
    mask: NDArray[np.bool_] = (codes == codes[index]) & (codes != ABSENT)
    return mask
