"""Scoring an answer's support with no judge: shared words, numbers and contradictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from evalcore.scoring.factual.contradictions import contradicted_by
from evalcore.scoring.factual.evidence import Evidence
from evalcore.scoring.factual.findings import Findings, Unsupported
from evalcore.scoring.factual.numbers import all_numbers_in, numbers_in
from evalcore.scoring.factual.sentences import plain, statement_in
from evalcore.scoring.factual.words import content_words
from evalcore.text import shorten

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
