"""Scoring an answer's support with no judge: shared words, numbers and contradictions."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcore.scoring.factual.contradictions import contradicted_by
from evalcore.scoring.factual.evidence import Evidence
from evalcore.scoring.factual.findings import Findings, Unsupported
from evalcore.scoring.factual.numbers import all_numbers_in, numbers_in
from evalcore.scoring.factual.sentences import plain, statement_in
from evalcore.scoring.factual.words import content_words
from evalcore.text import shorten

PASS_MARK = 0.6
"""Chosen by benchmarks/grounded.py on half of its tasks."""
CONFLICT_FACTOR = 0.55
"""What a conflict multiplies the score by. It is under the pass mark, so one conflict fails."""
SENTENCE_SHARE = 0.5
"""A sentence with a smaller share of its words in the passages is marked."""


@dataclass(frozen=True)
class Support:
    """How many of a sentence's content words and numbers the passages hold."""

    sentence: str
    found: int
    total: int
    conflict: str | None
    """Why it is wrong whatever its words: a number from nowhere, or a contradiction."""


def find_support(sentences: Sequence[str], evidence: Evidence) -> Findings | None:
    """Score the share of words that the passages hold. Return None if nothing is stated."""
    if not any(map(statement_in, sentences)):
        return None
    measured = measure_support(sentences, evidence)
    if not measured:
        return Findings(0, "The answer has no word or number to look for in the passages.")
    share = sum(each.found for each in measured) / sum(each.total for each in measured)
    conflicts = [Unsupported(each.sentence, each.conflict) for each in measured if each.conflict]
    weak = [
        Unsupported(each.sentence, "most of its words are in no passage")
        for each in measured
        if not each.conflict and each.found / each.total < SENTENCE_SHARE
    ]
    score = share * CONFLICT_FACTOR if conflicts else share
    summary = f"The passages hold {share:.0%} of the answer's words."
    return Findings(score, summary, (*conflicts, *weak))


def measure_support(sentences: Sequence[str], evidence: Evidence) -> list[Support]:
    """Measure each sentence that states something."""
    texts = list(map(plain, evidence.sentences))
    known_words = {word for text in texts for word in content_words(text)}
    known_numbers = [n for text in (*texts, plain(evidence.asked)) for n in all_numbers_in(text)]
    measured = []
    for sentence in sentences:
        statement = statement_in(sentence)
        words, numbers = content_words(statement), numbers_in(statement)
        if not (words or numbers):
            continue
        unknown = [number for number in numbers if not number.is_among(known_numbers)]
        conflict = None
        if unknown:
            conflict = f"{shorten(unknown[0].text)} is in no passage"
        elif source := contradicted_by(statement, evidence.sentences):
            conflict = f"a passage says “{shorten(source, 160)}”"
        found = sum(word in known_words for word in words) + len(numbers) - len(unknown)
        measured.append(Support(sentence, found, len(words) + len(numbers), conflict))
    return measured
