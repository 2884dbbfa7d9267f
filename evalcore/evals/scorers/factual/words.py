"""The stems of a text's content words."""

import re

from evalcore.core.words import COMBINING_MARKS, STOP_WORDS, UNSPACED_SCRIPTS, stem

_WORD = re.compile(
    rf"([{UNSPACED_SCRIPTS}]+)|((?:[^\W\d_{UNSPACED_SCRIPTS}]|[{COMBINING_MARKS}])+)"
)
_CONTRACTION = re.compile(r"\b[a-z]+n['’]t\b|(?<=\w)['’](?:[sdm]|ll|[rv]e)\b")


def content_words(text: str) -> list[str]:
    """Return the stems of a text's words in order, without stop words or digits.

    In a language without spaces, each pair of adjacent characters counts as a word.
    """
    stems = []
    for unspaced, word in _WORD.findall(_CONTRACTION.sub("", text.casefold())):
        if unspaced:
            stems += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif word not in STOP_WORDS:
            stems.append(stem(word))
    return stems


def is_prose(value: object, fewest_words: int = 3) -> bool:
    """Whether a value is free text that could be reworded, unlike a name or an id."""
    return isinstance(value, str) and len(value.split()) >= fewest_words and not value.istitle()
