"""Scoring how well evidence supports an answer, by shared words, numbers and contradictions.

Each statement scores the share of its content words, and of its adjacent word pairs, that the
passages contain. The answer's score is the mean, weighted by length. One conflict halves the score:
a number that is in no passage, or a contradiction of the most similar passage sentence.
"""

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

MIN_COVERAGE = 0.5
"""The share of a statement's words that a sentence must contain to be compared with it."""
MIN_COVERAGE_FOR_NLI = 0.75
"""The share needed to ask the NLI model, unless a shared word is negated. Below it, it errs."""
MIN_CONTRADICTION = 0.9
"""The NLI probability above which two sentences contradict each other."""
MIN_WORDS = 2
MAX_COMPARED = 3
NEIGHBOUR_WINDOW = 40
"""How many characters before and after a number are searched for its neighbouring words."""

_NEGATION = re.compile(r"(?:\b(?:not|no|never|cannot|without|nor|neither|none)|n't) ", re.I)

PASS_MARK = 0.55
"""The default threshold, chosen by benchmarks/grounded.py on half of its tasks."""
PAIR_WEIGHT = 0.3
"""The weight of adjacent word pairs, which show when known words are combined in a new way."""
CONFLICT_FACTOR = 0.5
"""What a conflict multiplies the score by. It is under the threshold, so one conflict fails."""
LOW_OVERLAP = 0.35
"""A sentence with less overlap is reported as unsupported, even in an answer that passes."""


def contradicted_by(statement: str, sentences: Sequence[str]) -> str | None:
    """Return the most similar sentence if it contradicts the statement, and otherwise None.

    A source can give a rule and its exception, so another similar sentence that entails the
    statement cancels the contradiction.
    """
    texts = {plain(sentence): sentence for sentence in sentences}
    if any(statement in (text, text.rstrip(".")) for text in texts):
        return None
    near = [text for text in texts if _coverage(statement, text) >= MIN_COVERAGE]
    near.sort(key=lambda text: (-_coverage(statement, text), len(_word_set(text))))
    if not near or not _contradicts(statement, near[0]):
        return None
    if any(infer(text, statement).entailment > 0.5 for text in near[1:MAX_COMPARED]):
        return None
    return texts[near[0]]


def _contradicts(statement: str, source: str) -> bool:
    """Whether a source sentence contradicts a statement, by a number or by the NLI model."""
    if _swaps_a_number(statement, source):
        return True
    if statement.endswith(":") or len(_word_set(statement)) < MIN_WORDS:  # A heading or a label.
        return False
    negates = (_negated(statement) ^ _negated(source)) & _word_set(statement) & _word_set(source)
    if not negates and _coverage(statement, source) < MIN_COVERAGE_FOR_NLI:
        return False
    return infer(source, statement).contradiction > MIN_CONTRADICTION


def _negated(text: str) -> set[str]:
    """Return the first content word after each negation."""
    return {word for rest in _NEGATION.split(text)[1:] for word in content_words(rest)[:1]}


def _swaps_a_number(statement: str, source: str) -> bool:
    """Whether the two sentences have different numbers between the same two words."""
    stated, in_source = all_numbers_in(statement), all_numbers_in(source)
    added = {_neighbours(n, statement) for n in numbers_in(statement) if not n.is_among(in_source)}
    return any(_neighbours(n, source) in added for n in in_source if not n.is_among(stated))


def _neighbours(number: Number, text: str) -> tuple[str, str]:
    """Return the content words before and after a number, which show what it counts."""
    start, end = number.start, number.start + len(number.text)
    before = content_words(text[max(0, start - NEIGHBOUR_WINDOW) : start])
    after = content_words(text[end : end + NEIGHBOUR_WINDOW])
    return "".join(before[-1:]), "".join(after[:1])


def _coverage(statement: str, source: str) -> float:
    """Return the share of a statement's distinct content words that a source contains."""
    return len(_word_set(statement) & _word_set(source)) / max(1, len(_word_set(statement)))


@lru_cache(maxsize=8192)
def _word_set(text: str) -> frozenset[str]:
    return frozenset(content_words(text))


@dataclass(frozen=True)
class Evidence:
    """What an answer is checked against."""

    passages: tuple[str, ...]
    """The retrieved texts, and then the results of tools."""
    asked: str = ""
    """The user's messages. An answer may repeat their numbers."""

    @classmethod
    def of(cls, case: Case, response: Response) -> Self:
        """Collect the passages and tool results of a response, or of its case if it has none.

        A passage that is only an id gets the text of the case's passage with that id.
        """
        case_passages = passages_in(case.context)
        text_by_id = {passage.id: passage.text for passage in case_passages if passage.id}
        texts = [
            text_by_id.get(p.text or p.id or "", p.text) for p in response.passages or case_passages
        ]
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
    """A sentence of the answer, verbatim, and why it lacks support."""

    sentence: str
    why: str


@dataclass(frozen=True)
class Findings:
    """An answer's support score, a one-sentence summary, and the unsupported sentences."""

    score: float
    summary: str
    unsupported: tuple[Unsupported, ...] = ()


@dataclass(frozen=True)
class Support:
    """How much of one sentence's wording the passages contain."""

    sentence: str
    overlap: float
    weight: int
    """The sentence's count of content words, or of numbers if it has no words."""
    conflict: str | None
    """An unsupported number or a contradiction, which fails the sentence whatever its overlap."""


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
    min_overlap = pass_mark if overlap < pass_mark else LOW_OVERLAP
    conflicts = [Unsupported(each.sentence, each.conflict) for each in measured if each.conflict]
    weak = [
        Unsupported(each.sentence, f"{each.overlap:.0%} of its wording is in the passages")
        for each in sorted(measured, key=lambda each: each.overlap)
        if not each.conflict and each.overlap < min_overlap
    ]
    if conflicts:
        summary = "The answer conflicts with the passages."
        return Findings(overlap * CONFLICT_FACTOR, summary, (*conflicts, *weak))
    summary = f"The passages hold {overlap:.0%} of the answer's wording."
    return Findings(overlap, summary, tuple(weak))


def measure_support(
    sentences: Sequence[str], evidence: Evidence, *, use_model: bool = True
) -> list[Support]:
    """Measure the support of each sentence that states something or has an unsupported number."""
    texts = list(map(plain, evidence.sentences))
    text_words = list(map(content_words, texts))
    known_words = {word for words in text_words for word in words}
    known_pairs = {pair for words in text_words for pair in pairwise(words)}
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
