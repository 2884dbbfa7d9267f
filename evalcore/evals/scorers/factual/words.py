"""The terms that a text is compared by: its words' stems, its quantities and its negations."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from evalcore.core.numbers import Quantity, quantities_in
from evalcore.core.words import (
    COMBINING_MARKS,
    ENGLISH,
    UNSPACED_SCRIPTS,
    negation_words,
    stem,
    stop_words,
)

_WORD = re.compile(
    rf"(?P<unspaced>[{UNSPACED_SCRIPTS}]+)|(?P<negated>[a-z]+n['’]t\b)|(?P<pause>[,;:()])"
    rf"|(?P<word>(?:[^\W\d_{UNSPACED_SCRIPTS}]|[{COMBINING_MARKS}])+)(?:['’](?:[sdm]|ll|[rv]e)\b)?",
    re.I,
)
_NOT_A_NEGATION = re.compile(r"not (?:only|just)\b|no(?:t| \w+) (?:\w+ )?than\b|no[,.!:]", re.I)
_WITHIN_A_PHRASE = re.compile(r"[ -]?|\s(?:an?|the|of|von|de)\s", re.I)
_BOUND = re.compile(
    r"\b(?:(?P<upper>before|until|within|under|below|up to|at most|(?:less|fewer) than)"
    r"|after|over|above|at least|more than)\b",
    re.I,
)
_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Word:
    """A content word: its stem, and where it stands in its text."""

    stem: str
    start: int
    end: int


@dataclass(frozen=True)
class Terms:
    """What a text says, reduced to what can be compared without a model."""

    text: str
    words: tuple[Word, ...]
    """The content words in order, apart from those within a quantity."""
    quantities: tuple[Quantity, ...]
    has_negation: bool
    negated: frozenset[int]
    """The start of each word or quantity that a negation applies to."""

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(word.stem for word in self.words)

    @cached_property
    def negated_stems(self) -> frozenset[str]:
        """The stems that occur only under a negation."""
        return self.stems - {word.stem for word in self.words if word.start not in self.negated}

    @cached_property
    def bounds(self) -> dict[Word | Quantity, re.Match[str]]:
        """Each term that an English word such as "before" or "at least" limits, with that word."""
        terms: list[Word | Quantity] = [*self.words, *self.stated_quantities]
        terms.sort(key=lambda term: term.start)
        limited = (
            (next((term for term in terms if term.start >= bound.end()), None), bound)
            for bound in _BOUND.finditer(self.text)
        )
        return {term: bound for term, bound in limited if term}

    @cached_property
    def stated_quantities(self) -> tuple[Quantity, ...]:
        """The quantities, without words such as "one" and "first" that often state no amount."""
        return tuple(each for each in self.quantities if each.measures or not each.is_incidental)

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str, str]]:
        """Each two neighbouring content words, and what joins them, as in "Monday to Friday"."""
        return frozenset(
            (a.stem, self.text[a.end : b.start].strip(" -").casefold(), b.stem)
            for a, b in pairwise(self.words)
        )


@lru_cache(maxsize=1 << 14)
def terms_of(text: str, language: str = ENGLISH) -> Terms:
    """Parse a text into its terms.

    A negation applies to the next phrase of its clause or, at its end, to the previous term.
    """
    quantities = quantities_in(text, language)
    quantity_at = {n: each for each in quantities for n in range(each.start, each.end)}
    events = [(each.start, "term") for each in quantities if not each.is_incidental]
    words: list[Word] = []
    for match in _WORD.finditer(text):
        lowered = (match["word"] or "").casefold()
        if match["negated"] or lowered in negation_words(language):
            if not _NOT_A_NEGATION.match(text, match.start()):
                events.append((match.start(), "negation"))
        elif (inside := quantity_at.get(match.start())) and not match["unspaced"]:
            if inside.is_incidental and not inside.measures:
                words += _content_words(match, language)
        elif match["pause"]:
            events.append((match.start(), "pause"))
        else:
            words += _content_words(match, language)
    events += [(word.start, "term") for word in words]
    padded = [(0, "pause"), *sorted(events), (len(text), "pause")]
    negated = {
        after[0] if after[1] == "term" else before[0]
        for before, (_, kind), after in zip(padded, padded[1:], padded[2:], strict=False)
        if kind == "negation" and "term" in (before[1], after[1])
    }
    spans = sorted((each.start, each.end) for terms in (words, quantities) for each in terms)
    for (start, end), (following, _) in pairwise(spans):
        if start in negated and _WITHIN_A_PHRASE.fullmatch(text, end, following):
            negated.add(following)
    has_negation = any(kind == "negation" for _, kind in events)
    return Terms(text, tuple(words), quantities, has_negation, frozenset(negated))


def _content_words(match: re.Match[str], language: str) -> Iterator[Word]:
    """Yield a matched word unless it is a stop word. Without spaces, two characters are a word."""
    if run := match["unspaced"]:
        for at in range(max(1, len(run) - 1)):
            yield Word(run[at : at + 2], match.start() + at, match.start() + at + 2)
    elif (word := match["word"]) and word.casefold() not in stop_words(language):
        root = unicodedata.normalize("NFD", stem(word.casefold(), language))
        yield Word(_ACCENTS.sub("", root), match.start(), match.end())


def content_words(text: str) -> list[str]:
    """Return the stems of a text's words in order, without stop words or digits."""
    matches = _WORD.finditer(text)
    return [word.stem for match in matches for word in _content_words(match, ENGLISH)]


def is_prose(value: object, fewest_words: int = 3) -> bool:
    """Whether a value is free text that could be reworded, unlike a name or an id."""
    return isinstance(value, str) and len(value.split()) >= fewest_words and not value.istitle()
