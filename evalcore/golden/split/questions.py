"""The question that a case asks, and the earlier questions that its history shows with answers."""

import re
from collections.abc import Mapping, Sequence

from evalcore.cases import Case
from evalcore.golden.records import linking_words
from evalcore.messages import user_texts
from evalcore.text import as_text

SHORTEST_TURN, SHORTEST_FOLLOW_UP = 12, 30
"""In UTF-8 bytes. "Hi there" is in too many unrelated conversations to tie them together, and
"Yes, please go ahead" is the same question only after the same turns."""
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
    shown = [text for text in (*turns[:-1], *before) if len(text.encode()) >= SHORTEST_TURN]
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
