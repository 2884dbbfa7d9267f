"""Finding whether an answer states a fact, with no model.

A wording of a fact is stated if the answer has all of its quantities, in any notation, and at
least half of its words that the question doesn't already have. It is contradicted if the answer
negates it, reverses its limit, gives another quantity of the same kind, or swaps one of its words.
A yes or a no is compared with the answer's own, whether that is said or only implied.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from pydantic import JsonValue

from evalcore.core.numbers import Quantity
from evalcore.core.text import as_text, folded
from evalcore.core.words import language_of, yes_or_no
from evalcore.evals.scorers.factual.sentences import plain, sentences_in, statement_in
from evalcore.evals.scorers.factual.words import Terms, Word, terms_of

MIN_SHARE_OF_WORDS = 0.5
MIN_DIRECT_SHARE = 0.6
MIN_SUBJECT_WORDS = 2
"""A sentence implies a yes or a no only if it has this many of the question's words, or all."""
MAX_SHORT_FACT = 4
"""A fact of at most this many content words is a name or a term, and not a whole statement."""
_OPENING_WORD = re.compile(r"\W*(\w+)\s*(?:[,.!:;–—-]|$)")

Outcome = Literal["stated", "contradicted", "missing"]
_PRECEDENCE: tuple[Outcome, ...] = "stated", "contradicted", "missing"


@dataclass(frozen=True)
class Match:
    """Whether an answer states a fact, and the sentence that states or contradicts it."""

    outcome: Outcome
    sentence: str = ""
    credit: float = 0.0
    """1 for a stated fact, and otherwise how near the answer comes to stating it."""
    is_direct: bool = False
    """Whether a contradicting sentence is otherwise much the same as the fact."""


@dataclass(frozen=True)
class Answer:
    """An answer to a question, parsed once for all the facts that are looked for in it."""

    question: str
    output: JsonValue
    known_language: str | None = None

    @cached_property
    def language(self) -> str:
        return self.known_language or language_of(f"{self.question} {as_text(self.output)}")

    @cached_property
    def asked(self) -> Terms:
        return terms_of(plain(self.question), self.language)

    @cached_property
    def statements(self) -> dict[str, Terms]:
        """The terms of each sentence that asserts something, by the sentence as it was written."""
        asserted = ((each, statement_in(each)) for each in sentences_in(self.output))
        return {each: terms_of(text, self.language) for each, text in asserted if text}

    @cached_property
    def explicit_yes_or_no(self) -> tuple[bool, str] | None:
        """The yes (True) or no (False) that opens one of the sentences, and that sentence."""
        for sentence in sentences_in(self.output):
            opening = _OPENING_WORD.match(plain(sentence))
            if opening and (said := yes_or_no(opening[1], self.language)) is not None:
                return said, sentence
        return None

    def match(self, wordings: Iterable[str]) -> Match:
        """Return the best match of any of a fact's wordings."""
        matches = (self._match_wording(plain(wording)) for wording in wordings)
        return min(matches, key=lambda match: (_PRECEDENCE.index(match.outcome), -match.credit))

    def _match_wording(self, wording: str) -> Match:
        if (expected := yes_or_no(wording.strip(".! "), self.language)) is not None:
            return self._match_yes_or_no(expected)
        fact = terms_of(wording, self.language)
        quantities = [
            each for each in fact.stated_quantities if not _has(self.asked.quantities, each)
        ]
        stems = fact.stems - self.asked.stems
        if not (quantities or stems):
            quantities, stems = list(fact.stated_quantities or fact.quantities), fact.stems
        if not (quantities or stems):  # Only stop words, as in "US".
            return self._match_verbatim(wording)
        if quantities and len(fact.stems) <= MAX_SHORT_FACT:
            stems = frozenset()  # In "within 30 days of delivery", the rest may go unsaid.
        match = self._match_terms(fact, quantities, stems)
        if match.outcome != "contradicted":
            return match
        said = self.statements[match.sentence].stems
        shared, either = len(fact.stems & said), len(fact.stems | said)
        return replace(match, is_direct=shared > max(1, MIN_DIRECT_SHARE * either))

    def _match_terms(
        self, fact: Terms, quantities: Sequence[Quantity], stems: frozenset[str]
    ) -> Match:
        def hits(sentence: str) -> int:
            said = self.statements[sentence]
            return len(stems & said.stems) + sum(_has(said.quantities, q) for q in quantities)

        all_said = self.statements.values()
        lacking = [q for q in quantities if not any(_has(s.quantities, q) for s in all_said)]
        found = stems & frozenset().union(*(said.stems for said in all_said))
        share = (len(found) + len(quantities) - len(lacking)) / (len(stems) + len(quantities))
        credit = min(share, MIN_SHARE_OF_WORDS) / MIN_SHARE_OF_WORDS
        if lacking:
            return replace(self._other_quantity(lacking[0], fact), credit=credit / 2)
        if share < MIN_SHARE_OF_WORDS:
            return Match("missing", credit=credit)
        best = max(map(hits, self.statements))
        sentences = [each for each in self.statements if hits(each) == best]
        missing = fact.stems.difference(*(said.stems for said in all_said))
        for sentence in sentences:
            if not self._contradicts(self.statements[sentence], fact, quantities, missing):
                return Match("stated", sentence, 1)
        return Match("contradicted", sentences[0])

    def _contradicts(
        self, said: Terms, fact: Terms, quantities: Sequence[Quantity], missing: frozenset[str]
    ) -> bool:
        """Whether a sentence that has a fact's terms negates the fact, or changes a word of it."""
        if fact.has_negation:
            return not said.has_negation and bool(fact.negated_stems & said.stems)
        same = (q for q in said.quantities if _has(quantities, q))
        is_negated = said.negated_stems & fact.stems or any(q.start in said.negated for q in same)
        if is_negated and not self.asked.has_negation:
            return True
        if _reverses_a_bound(said, fact):
            return True
        known = fact.stems | self.asked.stems
        return (
            len(fact.stems) <= MAX_SHORT_FACT
            and not quantities
            and any(
                (a == x and b in missing and y not in known)
                or (b == y and a in missing and x not in known)
                for a, link, b in fact.pairs
                for x, other_link, y in said.pairs
                if link == other_link
            )
        )

    def _other_quantity(self, wanted: Quantity, fact: Terms) -> Match:
        """Return the sentence that gives another quantity in place of the wanted one, if any."""
        nearest_first = sorted(self.statements.items(), key=lambda s: -len(s[1].stems & fact.stems))
        for sentence, said in nearest_first:
            known = *self.asked.quantities, *fact.quantities
            new = (q for q in said.stated_quantities if not _has(known, q))
            if any(map(wanted.is_comparable_to, new)):
                return Match("contradicted", sentence)
        return Match("missing")

    def _match_verbatim(self, wording: str) -> Match:
        pattern = re.compile(rf"(?<!\w){re.escape(folded(wording))}(?!\w)")
        found = (
            each for each, said in self.statements.items() if pattern.search(folded(said.text))
        )
        return next((Match("stated", each, 1) for each in found), Match("missing"))

    def _match_yes_or_no(self, expected: bool) -> Match:
        """Compare with the answer's yes or no, or else with its first sentence on the subject."""
        subject, needed = self.asked.stems, min(MIN_SUBJECT_WORDS, len(self.asked.stems) or 1)
        implied = (
            (not said.has_negation or self._affirms_in_a_clause(said), sentence)
            for sentence, said in self.statements.items()
            if len(said.stems & subject) >= needed
        )
        if not (given := self.explicit_yes_or_no or next(implied, None)):
            return Match("missing")
        agrees = given[0] == expected
        return Match("stated" if agrees else "contradicted", given[1], float(agrees))

    def _affirms_in_a_clause(self, said: Terms) -> bool:
        """Whether a clause with no negation has all of the question's words."""
        clauses = (terms_of(each, self.language) for each in re.split("[,;]", said.text))
        return any(self.asked.stems <= each.stems and not each.has_negation for each in clauses)


def _reverses_a_bound(said: Terms, fact: Terms) -> bool:
    """Whether a sentence limits a fact's term only the other way, as "after" does for "before"."""

    def is_same(a: Word | Quantity, b: Word | Quantity) -> bool:
        if isinstance(a, Word) and isinstance(b, Word):
            return a.stem == b.stem
        return isinstance(a, Quantity) and isinstance(b, Quantity) and a.equals(b)

    return not said.has_negation and any(
        {bool(other["upper"]) for each, other in said.bounds.items() if is_same(term, each)}
        == {not bound["upper"]}
        for term, bound in fact.bounds.items()
    )


def _has(quantities: Iterable[Quantity], wanted: Quantity) -> bool:
    return any(map(wanted.equals, quantities))
