"""Finding the sentence of a source that a statement contradicts."""

import re
from collections.abc import Sequence
from functools import lru_cache

from evalcore.models.nli import infer
from evalcore.scoring.factual.numbers import all_numbers_in, numbers_in
from evalcore.scoring.factual.sentences import plain
from evalcore.scoring.factual.words import content_words

NEAR = 0.5
"""The share of a statement's words that a sentence must hold to be compared with it."""
VERY_NEAR = 0.75
"""The same, unless one negates a word of the other. The NLI model sees false clashes under it."""
SURE = 0.9
FEWEST_WORDS = 2
MOST_COMPARED = 3

_NEGATION = re.compile(r"(?:\b(?:not|no|never|cannot|without|nor|neither|none)|n't) ", re.I)


def contradicted_by(statement: str, sentences: Sequence[str]) -> str | None:
    """Return the sentence nearest to a statement, if they clash and no other near one agrees.

    A source can give a rule and its exception, and a statement may follow either.
    """
    texts = {plain(sentence): sentence for sentence in sentences}
    if any(statement in (text, text.rstrip(".")) for text in texts):
        return None
    near = [text for text in texts if _coverage(statement, text) >= NEAR]
    near.sort(key=lambda text: (-_coverage(statement, text), len(_words(text))))
    if not near or not _clash(statement, near[0]):
        return None
    if any(infer(text, statement).entailment > 0.5 for text in near[1:MOST_COMPARED]):
        return None
    return texts[near[0]]


def _clash(statement: str, source: str) -> bool:
    if _swaps_a_number(statement, source):
        return True
    if statement.endswith(":") or len(_words(statement)) < FEWEST_WORDS:  # A heading or a label.
        return False
    negates = (_negated(statement) ^ _negated(source)) & _words(statement) & _words(source)
    if not negates and _coverage(statement, source) < VERY_NEAR:
        return False
    return infer(source, statement).contradiction > SURE


def _negated(text: str) -> set[str]:
    """Return the first content word after each negation."""
    return {word for rest in _NEGATION.split(text)[1:] for word in content_words(rest)[:1]}


def _swaps_a_number(statement: str, source: str) -> bool:
    """Whether each has a number that the other lacks, between the same two words."""
    ours, theirs = all_numbers_in(statement), all_numbers_in(source)
    added = {n.neighbours for n in numbers_in(statement) if not n.is_among(theirs)}
    return any(n.neighbours in added for n in theirs if not n.is_among(ours))


def _coverage(statement: str, source: str) -> float:
    """Return the share of a statement's distinct words that a source holds."""
    return len(_words(statement) & _words(source)) / max(1, len(_words(statement)))


@lru_cache(maxsize=8192)
def _words(text: str) -> frozenset[str]:
    return frozenset(content_words(text))
