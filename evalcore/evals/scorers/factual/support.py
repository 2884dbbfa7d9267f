"""Scoring how well evidence supports an answer, by shared words, numbers and contradictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from statistics import fmean
from typing import Self

from evalcore.core.cases import Case
from evalcore.core.messages import Response, passages_in, split_context, user_texts
from evalcore.core.numbers import Number, all_numbers_in, numbers_in
from evalcore.core.text import as_text, shorten
from evalcore.evals.scorers.factual.sentences import plain, sentences_in, statement_in
from evalcore.evals.scorers.factual.words import content_words
from evalcore.models.nli import infer

NEAR = 0.5
"""The share of a statement's words that a sentence must hold to be compared with it."""
VERY_NEAR = 0.75
"""The same, unless one negates a word of the other. The NLI model sees false clashes under it."""
SURE = 0.9
FEWEST_WORDS = 2
MOST_COMPARED = 3
NEIGHBOUR_WINDOW = 40
"""How many characters before and after a number are searched for its neighbouring words."""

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
    added = {_neighbours(n, statement) for n in numbers_in(statement) if not n.is_among(theirs)}
    return any(_neighbours(n, source) in added for n in theirs if not n.is_among(ours))


def _neighbours(number: Number, text: str) -> tuple[str, str]:
    """Return the content words before and after a number, which show what it counts."""
    start, end = number.start, number.start + len(number.text)
    before = content_words(text[max(0, start - NEIGHBOUR_WINDOW) : start])
    after = content_words(text[end : end + NEIGHBOUR_WINDOW])
    return "".join(before[-1:]), "".join(after[:1])


def _coverage(statement: str, source: str) -> float:
    """Return the share of a statement's distinct words that a source holds."""
    return len(_words(statement) & _words(source)) / max(1, len(_words(statement)))


@lru_cache(maxsize=8192)
def _words(text: str) -> frozenset[str]:
    return frozenset(content_words(text))


@dataclass(frozen=True)
class Evidence:
    """What an answer is checked against."""

    passages: tuple[str, ...]
    """The retrieved texts, and then the results of tools."""
    asked: str = ""
    """What the person said. An answer may repeat its numbers."""

    @classmethod
    def of(cls, case: Case, response: Response) -> Self:
        """Take the target's passages if it returned any, or else the case's, and tools' results.

        The same goes for calls. A passage that is only an id has the text of the case's passage
        with that id.
        """
        own = passages_in(case.context)
        text_by_id = {passage.id: passage.text for passage in own if passage.id}
        texts = [text_by_id.get(p.text or p.id or "", p.text) for p in response.passages or own]
        turns = [*case.messages, *split_context(response.context or case.context)[1]]
        texts += [turn.text for turn in turns if turn.role == "tool"]
        calls = response.tool_calls or case.logged_calls
        texts += [as_text(call.result) or call.error or "" for call in calls]
        asked = "\n".join([*user_texts(case.messages), as_text(case.input)])
        return cls(tuple(dict.fromkeys(filter(str.strip, texts))), asked)

    @cached_property
    def sentences(self) -> list[str]:
        """The distinct sentences of the passages."""
        return list(dict.fromkeys(each for text in self.passages for each in sentences_in(text)))


@dataclass(frozen=True)
class Unsupported:
    """A sentence of the answer, as it is written, and why it lacks support."""

    sentence: str
    why: str


@dataclass(frozen=True)
class Findings:
    """An answer's score, a sentence on how it was reached, and the sentences at fault."""

    score: float
    summary: str
    unsupported: tuple[Unsupported, ...] = ()


PASS_MARK = 0.55
"""Chosen by benchmarks/grounded.py on half of its tasks."""
PAIR_WEIGHT = 0.3
"""The weight of neighbouring words, which show when known words are put together in a new way."""
CONFLICT_FACTOR = 0.5
"""What a conflict multiplies the score by. It is under the pass mark, so one conflict fails."""
LITTLE_OVERLAP = 0.35
"""A sentence with less overlap is marked even in an answer that passes."""


@dataclass(frozen=True)
class Support:
    """How much of a sentence's wording the passages hold."""

    sentence: str
    overlap: float
    weight: int
    """Its count of content words, or of numbers if it has no words."""
    conflict: str | None
    """Why it is wrong whatever its words: a number from nowhere, or a contradiction."""


def find_support(
    sentences: Sequence[str], evidence: Evidence, pass_mark: float, *, use_model: bool = True
) -> Findings | None:
    """Score an answer's overlap with the passages. Return None if it states nothing."""
    if not any(map(statement_in, sentences)):
        return None
    measured = measure_support(sentences, evidence, use_model=use_model)
    if not measured:
        return Findings(0, "The answer has no word or number to look for in the passages.")
    overlap = fmean([each.overlap for each in measured], [each.weight for each in measured])
    least = pass_mark if overlap < pass_mark else LITTLE_OVERLAP
    conflicts = [Unsupported(each.sentence, each.conflict) for each in measured if each.conflict]
    weak = [
        Unsupported(each.sentence, f"{each.overlap:.0%} of its wording is in the passages")
        for each in sorted(measured, key=lambda each: each.overlap)
        if not each.conflict and each.overlap < least
    ]
    if conflicts:
        summary = "The answer conflicts with the passages."
        return Findings(overlap * CONFLICT_FACTOR, summary, (*conflicts, *weak))
    summary = f"The passages hold {overlap:.0%} of the answer's wording."
    return Findings(overlap, summary, tuple(weak))


def measure_support(
    sentences: Sequence[str], evidence: Evidence, *, use_model: bool = True
) -> list[Support]:
    """Measure each sentence that states something, or that has a number from nowhere."""
    texts = list(map(plain, evidence.sentences))
    worded = list(map(content_words, texts))
    known_words = {word for words in worded for word in words}
    known_pairs = {pair for words in worded for pair in pairwise(words)}
    known_numbers = [n for text in (*texts, plain(evidence.asked)) for n in all_numbers_in(text)]
    measured = []
    for sentence in sentences:
        statement = statement_in(sentence)
        words, numbers = content_words(statement), numbers_in(statement)
        unknown = [n for n in numbers_in(plain(sentence)) if not n.is_among(known_numbers)]
        if not (words or numbers or unknown):
            continue
        conflict = None
        if unknown:
            conflict = f"{shorten(unknown[0].text)} is in no passage"
        elif use_model and (source := contradicted_by(statement, evidence.sentences)):
            conflict = f"a passage says “{shorten(source, 160)}”"
        overlap = fmean([word in known_words for word in words] or [not unknown])
        if pairs := [pair in known_pairs for pair in pairwise(words)]:
            overlap += PAIR_WEIGHT * (fmean(pairs) - overlap)
        measured.append(Support(sentence, overlap, len(words or numbers or unknown), conflict))
    return measured
