"""Finding the dev case that asks the same question as a log.

A wrong match would fail a good answer, and embeddings put "red" next to "blue". So they only find
the candidates. Two questions must then agree in their numbers, codes, negations and directions. If
their content words differ, an entailment model must find that each implies the other.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.messages import Message, user_texts
from evalcore.core.progress import Progress, silent
from evalcore.core.text import as_text, folded
from evalcore.core.words import language_of
from evalcore.evals.scorers.factual.words import Terms, is_prose, terms_of
from evalcore.models import nli
from evalcore.models.encoders import load_encoder
from evalcore.models.small_talk import without_stock_phrases
from evalcore.models.vectors import Vectors
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.privacy.redaction import PLACEHOLDER
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.topics.embeddings import last_options

MIN_COSINE, CANDIDATES = 0.5, 3
"""Only this many of the nearest cases, at this cosine or above, are compared word by word."""
MAX_OTHER_WORDS, MIN_REWORDED_COSINE, MIN_ENTAILMENT = 4, 0.75, 0.8
"""Questions with more unshared words, or a lower cosine, differ without asking the model.

The model is asked only about the nearest case.
"""
ASIDES = (
    *("Quick question", "One more thing", "Sorry to bother you"),
    *("Good morning", "Just wondering", "Excuse me"),
    *("Any ideas?", "Please help", "Let me know", "By the way", "A quick one", "Hello there"),
)
ASIDE_COSINE = 0.5
"""A clause that is this like one of `ASIDES` says nothing about what is asked."""
MIN_TYPO_LENGTH = 5
MAX_REWORDED_LENGTH = 400
"""In a longer text, such as a pasted document, any other content word makes another question."""
_QUESTION_WORD = re.compile(r"\b(who|when|where|why|how (?:long|many|much|often))\b", re.I)
_CODE = re.compile(r"\b(?=\w*\d)(?=\w*[^\W\d])\w+")
_CLAUSE_END = re.compile(r"(?<=[,:;.?!])\s+")
_DIRECTION = re.compile(r"\b(from|to|into) (?:the |my |an? )?(\w+)", re.I)


@dataclass(frozen=True)
class Question:
    """A person's message, with the turns before it."""

    input: JsonValue
    history: Sequence[Message] = ()

    @cached_property
    def words(self) -> str:
        """The text to embed. It is the one that topics use, so its vector is usually cached."""
        return words_of(self.input, list(self.history))

    @cached_property
    def turns(self) -> list[str]:
        """The person's messages, without greetings and thanks."""
        *earlier, last = map(
            without_stock_phrases, [*user_texts(self.history), as_text(self.input)]
        )
        return [*filter(None, earlier), last or as_text(self.input)]


class CaseMatcher:
    """Matches questions to the dev cases of a suite."""

    def __init__(self, suite: SuiteStore, cases: Sequence[Case]) -> None:
        self._suite, self._options = suite, last_options(suite)
        self._cases = [case for case in cases if case.scenario is None and _suits_anyone(case)]
        self._questions = [Question(case.input, case.messages) for case in self._cases]
        self._asides: dict[str, bool] = {}

    def match(
        self, questions: Sequence[Question], progress: Progress = silent
    ) -> list[Case | None]:
        """Return each question's case, or None where no case asks the same."""
        if not (self._cases and questions):
            return [None] * len(questions)
        texts = [each.words for each in (*self._questions, *questions)]
        vectors = self._options.embed(self._suite, texts, progress)
        cosines = vectors[len(self._cases) :] @ vectors[: len(self._cases)].T
        return [
            next(self._matches(question, row), None)
            for question, row in zip(questions, cosines, strict=True)
        ]

    def _matches(self, question: Question, cosines: Vectors) -> Iterator[Case]:
        """Yield the cases that ask this question: first those that need no entailment model."""
        near = np.flatnonzero(cosines >= MIN_COSINE)
        nearest = near[np.argsort(-cosines[near], kind="stable")][:CANDIDATES].tolist()
        close = [index for index in nearest[:1] if cosines[index] >= MIN_REWORDED_COSINE]
        for index, is_close in (*((n, False) for n in nearest), *((n, True) for n in close)):
            own = self._questions[index]
            if not (isinstance(own.input, str) and isinstance(question.input, str)):
                is_same = (own.input, own.turns) == (question.input, question.turns)
            else:
                is_same = len(own.turns) == len(question.turns) and all(
                    self._asks_the_same(a, b, may_be_reworded=is_close)
                    for a, b in zip(own.turns, question.turns, strict=True)
                )
            if is_same:
                yield self._cases[index]

    def _asks_the_same(self, a: str, b: str, *, may_be_reworded: bool) -> bool:
        """Whether two messages with close embeddings also agree in their details."""
        if folded(a).split() == folded(b).split():
            return True
        language = language_of(a)
        first, second = terms_of(a, language), terms_of(b, language)
        if _contrast(first, second) or _contrast(second, first):
            return False
        if _extra_words(first, second) or _extra_words(second, first):
            a, b = self._without_asides(first, second), self._without_asides(second, first)
            first, second = terms_of(a, language), terms_of(b, language)
        extra = len(_extra_words(first, second)) + len(_extra_words(second, first))
        if not (shared := len(first.stems & second.stems)):
            return False
        if not extra and _has_same_order(first, second):
            return True
        is_short = max(len(a), len(b)) <= MAX_REWORDED_LENGTH
        if not (may_be_reworded and is_short and extra <= min(MAX_OTHER_WORDS, 2 * shared)):
            return False
        shorter, longer = sorted((a, b), key=len)  # The shorter one is less likely to entail.
        pairs = (shorter, longer), (longer, shorter)
        return all(nli.infer([pair], language)[0].entailment >= MIN_ENTAILMENT for pair in pairs)

    @cached_property
    def _aside_vectors(self) -> Vectors:
        return load_encoder(self._options.model).encode(ASIDES)

    def _without_asides(self, own: Terms, other: Terms) -> str:
        """Return a message without the short clauses that only open or close it."""
        clauses = _CLAUSE_END.split(own.text)
        unshared = [
            clause
            for clause in clauses
            if len(stems := terms_of(clause).stems) <= 2 and stems.isdisjoint(other.stems)
        ]
        if not 0 < len(unshared) < len(clauses):
            return own.text
        asides = set(filter(self._is_aside, unshared))
        return " ".join(clause for clause in clauses if clause not in asides)

    def _is_aside(self, clause: str) -> bool:
        if clause not in self._asides:  # No vector is stored, since an erasure couldn't find it.
            (vector,) = load_encoder(self._options.model).encode([clause])
            self._asides[clause] = bool((self._aside_vectors @ vector).max() >= ASIDE_COSINE)
        return self._asides[clause]


def _suits_anyone(case: Case) -> bool:
    """Whether a case's answer is right for whoever asks, and not only for one order or account.

    That is so unless its tools were called with a value that its messages don't state.
    """
    said = folded(" ".join([*user_texts(case.messages), as_text(case.input)]))
    values = [
        as_text(value)
        for call in case.logged_calls
        for value in (call.arguments.values() if isinstance(call.arguments, dict) else ())
        if not is_prose(value, fewest_words=2)
    ]
    return all(folded(value) in said and not PLACEHOLDER.search(value) for value in values)


def _contrast(a: Terms, b: Terms) -> bool:
    """Whether `a` has a number, a code, a negation or a direction that `b` lacks or reverses."""
    has_other_number = any(not any(map(own.equals, b.quantities)) for own in a.stated_quantities)
    codes = [{folded(code) for code in _CODE.findall(each.text)} for each in (a, b)]
    asks = [set(_QUESTION_WORD.findall(each.text.lower())) for each in (a, b)]
    ends = [
        {word: way == "from" for way, word in _DIRECTION.findall(t.text.lower())} for t in (a, b)
    ]
    limits = [{bool(bound["upper"]) for bound in each.bounds.values()} for each in (a, b)]
    return (
        has_other_number
        or any(code[0].isalpha() for code in codes[0] - codes[1])
        or (all(asks) and asks[0] != asks[1])
        or any(ends[1].get(word, is_origin) != is_origin for word, is_origin in ends[0].items())
        or any(
            (last, way, first) in b.pairs for first, way, last in a.pairs if way in ("to", "into")
        )
        or a.has_negation != b.has_negation
        or limits[0] != limits[1]
    )


def _has_same_order(a: Terms, b: Terms) -> bool:
    """Whether one text is the other with words added or mistyped, and none moved or exchanged."""
    old, new = (re.findall(r"\w+", folded(each.text)) for each in (a, b))
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    kinds = {
        kind
        for kind, start, end, new_start, new_end in steps
        if not _is_slip(" ".join(old[start:end]), " ".join(new[new_start:new_end]))
    }
    return kinds <= {"equal", "insert"} or kinds <= {"equal", "delete"}


def _is_slip(a: str, b: str) -> bool:
    """Whether two words differ only in a letter that is left out, or two that are swapped."""
    shorter, longer = sorted((a, b), key=len)
    places = range(1, len(longer) if len(longer) >= MIN_TYPO_LENGTH else 0)
    return len(longer) - len(shorter) <= 1 and any(
        shorter in (start + rest[1:], start + rest[1::-1] + rest[2:])
        for start, rest in ((longer[:n], longer[n:]) for n in places)
    )


def _extra_words(a: Terms, b: Terms) -> list[str]:
    """Return the content words of `a` that `b` lacks, even with a letter left out or swapped."""
    written = {folded(b.text[word.start : word.end]) for word in b.words}

    missing = (folded(a.text[w.start : w.end]) for w in a.words if w.stem not in b.stems)
    return [word for word in missing if not any(_is_slip(word, other) for other in written)]
