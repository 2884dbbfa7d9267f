"""Checks that a variation is not a copy, and still means what its original does."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from evalcore.golden.similarity import case_vectors
from evalcore.models.embedding.encoders import EXACT
from evalcore.store.suites import Suite
from evalcore.text import listing
from evalcore.topics.advice import MULTILINGUAL

NEAR_COPY = 0.9
"""The share of their words that two texts have in the same order."""
SAME_MEANING = 0.75
"""The cosine below which a rewording has probably become another question."""

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(n) for n, word in enumerate(_NUMBER_WORDS.split()) if word != "one"}
_DIGITS |= {"twice": "2"}
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nothing|nobody|neither|nor|cannot|unable|without|yet to"
    r"|(?:ca|do|does|did|is|was|are|has|have|wo|would|could)nt)\b|n['’]t\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[\w,] )(?!I\b)[A-Z][\w-]+|\[[A-Z_]+\]")


def is_copy(text: str, others: Iterable[str]) -> bool:
    """Return whether the text has nearly the same words as any of the others.

    Letter case and punctuation make no new paraphrase.
    """
    words = _words(text)
    return any(SequenceMatcher(None, words, _words(other)).ratio() >= NEAR_COPY for other in others)


def meaning_warnings(
    suite: Suite, original: str, variation: str, *, translated: bool = False
) -> list[str]:
    """Return a warning for each sign that the variation's meaning has changed.

    Word rules are English, so a translation is screened on its meaning and numbers alone.
    """
    a, b = case_vectors(suite, MULTILINGUAL if translated else EXACT, [original, variation])
    found = []
    if a @ b < SAME_MEANING:
        found.append(f"Its meaning may have drifted (similarity {a @ b:.2f}).")
    if numbers := _numbers(original) ^ _numbers(variation):
        found.append(f"A number changed: {listing(sorted(numbers))}.")
    if translated:
        return found
    if names := _lost_names(original, variation) | _lost_names(variation, original):
        found.append(f"A name changed: {listing(sorted(names))}.")
    if bool(_NEGATION.search(original)) != bool(_NEGATION.search(variation)):
        found.append("One has a negation and the other has none.")
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _numbers(text: str) -> set[str]:
    spelt = {_DIGITS[word] for word in _words(text) if word in _DIGITS}
    return spelt | {
        re.sub(r"[.,](?=\d{3}\b)", "", n).replace(",", ".") for n in _NUMBER.findall(text)
    }


def _lost_names(text: str, other: str) -> set[str]:
    """Return the names and placeholders in `text` that `other` lacks.

    In a text that is all capitals, they mark no name.
    """
    names = [] if text.isupper() else _NAME.findall(text)
    return {name for name in names if name.casefold() not in other.casefold()}
