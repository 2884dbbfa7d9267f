"""Checking each claim of an answer against its best evidence, with local models.

A claim is a sentence that asserts something. Its evidence is the few passage sentences that
together have most of its terms. Its support is the mean of two signals, since neither serves every
kind of text: the share of its words that are in the passages, and the probability that its evidence
entails it. Three faults fail a claim outright: a quantity that is in no passage, a contradiction,
and no evidence at all.

An answer of a word or two is no sentence, so it is read as the answer to its question.
The constants were chosen on half of each data set in benchmarks/grounded.py.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

from evalcore.core.cases import Case
from evalcore.core.messages import Response, passages_in, split_context, user_texts
from evalcore.core.numbers import Quantity
from evalcore.core.text import as_text, folded, shorten
from evalcore.core.words import ENGLISH, READABLE_LANGUAGES, language_of, yes_or_no
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.factual.sentences import plain, sentences_in, statement_in
from evalcore.evals.scorers.factual.words import Terms, terms_of
from evalcore.models import nli, qa

PASS_MARK = 0.45
MAX_EVIDENCE = 3
MIN_CONTRADICTION, MIN_CONFIRMATION = 0.98, 0.9
"""The probabilities at which the evidence contradicts a claim, and one sentence confirms that."""
MIN_SHARED_WORDS = 0.5
"""With less of a claim's words in its evidence, the model mistakes a new subject for a conflict."""
MAX_STRAY_WORDS = 0.15
"""A claim has no evidence if the passages have no more than this share of its words, or one."""
MIN_CLAIM_WORDS = 3
MAX_FRAGMENT_WORDS = 3
SURE = 0.75
"""A claim with less support than this is doubtful."""
_TOKEN = re.compile(r"\w+")


class UnreadableError(Exception):
    """The local models can't tell whether this answer is supported."""


@dataclass(frozen=True)
class Evidence:
    """What an answer is checked against."""

    passages: tuple[str, ...]
    """The retrieved texts, and then the results of tools."""
    asked: str = ""
    """The user's messages. An answer may repeat their numbers."""
    question: str = ""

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
        return cls(tuple(dict.fromkeys(filter(str.strip, texts))), asked, as_text(case.input))

    @cached_property
    def sentences(self) -> list[str]:
        """The distinct sentences of the passages."""
        return list(dict.fromkeys(each for text in self.passages for each in sentences_in(text)))

    @cached_property
    def language(self) -> str:
        return language_of(" ".join(self.passages))

    @cached_property
    def sources(self) -> list[Terms]:
        """The terms of each of the passages' sentences."""
        return [terms_of(plain(each), self.language) for each in self.sentences]

    @cached_property
    def sources_and_question(self) -> list[Terms]:
        return [*self.sources, terms_of(plain(self.asked), self.language)]


@dataclass(frozen=True)
class Claim:
    """A sentence of an answer, verbatim, and how well it is supported, from 0 to 1."""

    sentence: str
    support: float
    weight: int = 1
    fault: str = ""
    """Why the claim fails the answer by itself, if it does."""
    contradicted_by: str = ""

    @property
    def is_doubtful(self) -> bool:
        return bool(self.fault) or self.support < SURE


def overall_support(claims: Sequence[Claim]) -> float:
    """Return the claims' mean support, weighted by length, or 0 if any has a fault."""
    if any(claim.fault for claim in claims):
        return 0.0
    return fmean([claim.support for claim in claims], [claim.weight for claim in claims])


def check_claims(sentences: Sequence[str], evidence: Evidence) -> list[Claim]:
    """Measure the support of each of an answer's claims. Raise UnreadableError if that fails."""
    stated = {each: terms_of(statement_in(each), evidence.language) for each in sentences}
    stated = {sentence: terms for sentence, terms in stated.items() if terms.text}
    if len(sentences) == 1 and stated and (claim := _check_fragment(sentences[0], evidence)):
        return [claim]
    unknown = {s: why for s in sentences if (why := _unknown_quantity(s, evidence))}
    stated = {s: terms for s, terms in stated.items() if terms.words or terms.stated_quantities}
    _require_same_language(list(stated.values()), evidence)
    chosen = {
        sentence: _best_evidence(terms, evidence.sources)
        for sentence, terms in stated.items()
        if not _is_quoted(terms, evidence)
    }
    pairs = {
        s: (" ".join(e.text for e in best), stated[s].text) for s, best in chosen.items() if best
    }
    inferred = dict(zip(pairs, nli.infer(list(pairs.values()), evidence.language), strict=True))
    claims = [Claim(s, 0, fault=why) for s, why in unknown.items() if s not in stated]
    for sentence, terms in stated.items():
        if sentence not in chosen:
            claims.append(Claim(sentence, 1.0, max(1, len(terms.words))))
            continue
        # A heading or a list's item makes sense only with its neighbours.
        is_whole = len(stated) == 1 or terms.text.rstrip("\"')”").endswith((".", "!", "。"))
        is_whole = is_whole or sentence.endswith("?")
        relation = inferred.get(sentence, nli.Inference(0, 1, 0))
        claim = _check_claim(sentence, terms, relation, evidence, is_whole=is_whole)
        claim = replace(claim, fault=unknown.get(sentence, claim.fault))
        if is_whole and (source := _contradiction(terms, chosen[sentence], relation, evidence)):
            why = f"a passage says “{shorten(source, 160)}”"
            claim = replace(claim, fault=claim.fault or why, contradicted_by=source)
        claims.append(claim)
    return claims


def word_coverage(claim: Terms, sources: Sequence[Terms]) -> float:
    """Return the share of a claim's words that are in any of the sources."""
    known = frozenset().union(*(source.stems for source in sources))
    return fmean([word.stem in known for word in claim.words] or [1])


def _check_claim(
    sentence: str, terms: Terms, relation: nli.Inference, evidence: Evidence, *, is_whole: bool
) -> Claim:
    """Score one claim, and find whether it has no evidence."""
    known = evidence.sources_and_question
    size, fault = len(terms.words), ""
    found = round(size * word_coverage(terms, known))
    has_none = found <= MAX_STRAY_WORDS * size or (found == 1 and size > MIN_CLAIM_WORDS)
    if is_whole and size >= MIN_CLAIM_WORDS and has_none and relation.entailment < 0.5:
        fault = "no passage speaks of it"
    support = fmean([word_coverage(terms, evidence.sources), relation.entailment])
    return Claim(sentence, support, max(1, size), fault)


def _unknown_quantity(sentence: str, evidence: Evidence) -> str:
    """Name a quantity that is in no passage, even if the sentence only asks or declines."""
    known = [each for source in evidence.sources_and_question for each in source.quantities]
    stated = (
        q for q in terms_of(plain(sentence), evidence.language).quantities if not q.is_incidental
    )
    unknown = (each for each in stated if not each.is_supported_by(known))
    return next((f"{shorten(each.text)} is in no passage" for each in unknown), "")


def _swapped_quantity(claim: Terms, evidence: Evidence) -> str | None:
    """Return a sentence with all of a claim's words but another quantity, unless one has both."""
    alike = [each for each in evidence.sources if claim.stems and claim.stems <= each.stems]
    for stated in claim.stated_quantities:
        if not any(stated.is_supported_by(each.quantities) for each in alike):
            for source in alike:
                others = (
                    q for q in source.stated_quantities if not q.is_supported_by(claim.quantities)
                )
                if any(map(stated.is_comparable_to, others)):
                    return source.text
    return None


def _contradiction(
    claim: Terms, best: Sequence[Terms], relation: nli.Inference, evidence: Evidence
) -> str | None:
    """Return the sentence that contradicts a claim, if its evidence as a whole does.

    A source can give a rule and its exception, so a similar sentence that entails it cancels that.
    """
    if swapped := _swapped_quantity(claim, evidence):
        return swapped
    if relation.contradiction < MIN_CONTRADICTION or word_coverage(claim, best) < MIN_SHARED_WORDS:
        return None
    nearest = sorted(evidence.sources, key=lambda s: (-len(claim.stems & s.stems), len(s.words)))
    texts = [each.text for each in nearest[:MAX_EVIDENCE]]
    relations = nli.infer([(text, claim.text) for text in texts], evidence.language)
    if any(each.entailment > 0.5 for each in relations):
        return None
    confirming = (
        t for t, r in zip(texts, relations, strict=True) if r.contradiction > MIN_CONFIRMATION
    )
    return next(confirming, None)


def _is_quoted(claim: Terms, evidence: Evidence) -> bool:
    """Whether a claim is how a passage's sentence starts, word for word, which needs no model."""
    tokens = _tokens(claim.text)
    alike = (source for source in evidence.sources if claim.stems <= source.stems)
    return any(
        _tokens(source.text)[: len(tokens)] == tokens
        and source.has_negation == claim.has_negation
        and all(map(Quantity.is_supported_by, claim.quantities, zip(source.quantities)))
        for source in alike
    )


def _tokens(text: str) -> list[str]:
    """Return a text's words in lower case, with one placeholder for any run of digits."""
    return ["0" if token.isdecimal() else token for token in _TOKEN.findall(folded(text))]


def _check_fragment(sentence: str, evidence: Evidence) -> Claim | None:
    """Check an answer of a few words against its question. Return None for any other answer."""
    text = plain(sentence).strip(".!。 ")
    asked = terms_of(plain(evidence.question), evidence.language)
    if (said := yes_or_no(text, evidence.language)) is not None:
        return _check_yes_or_no(sentence, said, asked, evidence)
    terms = terms_of(text, evidence.language)
    is_short = len(text.split()) <= MAX_FRAGMENT_WORDS and len(terms.words) <= MAX_FRAGMENT_WORDS
    if not (is_short and asked.text):
        return None
    if terms.stems and terms.stems <= asked.stems and not terms.quantities:
        is_choice = " or " in asked.text or evidence.language != ENGLISH
        if not is_choice:
            return Claim(sentence, 0, fault="it only repeats words of the question")
    holding = [source.text for source in evidence.sources if _holds(source.text, text, evidence)]
    if not holding:
        return (
            None
            if terms.words or terms.quantities
            else Claim(sentence, 0, fault="it is in no passage")
        )
    if evidence.language != ENGLISH:
        return Claim(sentence, 1)
    relevant = [each.text for each in _best_evidence(asked, evidence.sources)]
    passage = " ".join(dict.fromkeys([*relevant, *holding[:MAX_EVIDENCE]]))
    (span,) = qa.find_answers([(asked.text, passage)])
    if _holds(span.text, text, evidence) or _holds(text, span.text, evidence):
        return Claim(sentence, 1)
    return Claim(sentence, 0, fault=f"the passages answer the question with “{shorten(span.text)}”")


def _holds(text: str, fragment: str, evidence: Evidence) -> bool:
    """Whether a text states a fragment. In a language that is not readable, whether it has it."""
    if evidence.language in READABLE_LANGUAGES:
        return Answer("", text, evidence.language).match([fragment]).outcome == "stated"
    stems = terms_of(fragment, evidence.language).stems
    return folded(fragment) in folded(text) or (
        bool(stems) and stems <= terms_of(text, evidence.language).stems
    )


def _check_yes_or_no(sentence: str, said: bool, asked: Terms, evidence: Evidence) -> Claim:
    """Check a bare yes or no by whether the passages entail or contradict the question."""
    if not (best := _best_evidence(asked, evidence.sources)):
        return Claim(sentence, 0, fault="no passage speaks of the question")
    premise = " ".join(each.text for each in best)
    (relation,) = nli.infer([(premise, asked.text.rstrip("? "))], evidence.language)
    if relation.neutral > 0.5:
        raise UnreadableError("The local model can't tell whether the passages say yes or no.")
    if said == (relation.entailment > relation.contradiction):
        return Claim(sentence, 1)
    return Claim(sentence, 0, fault=f"a passage says “{shorten(premise, 160)}”")


def _require_same_language(claims: Sequence[Terms], evidence: Evidence) -> None:
    """Raise UnreadableError if the claims and the passages share neither words nor a language."""
    whole = terms_of(" ".join(each.text for each in claims), evidence.language)
    if evidence.passages and word_coverage(whole, evidence.sources) < MIN_SHARED_WORDS:
        is_long = len(whole.text.split()) > 2 * MAX_FRAGMENT_WORDS
        if is_long and language_of(whole.text) != evidence.language:
            raise UnreadableError("The answer is in another language than its passages.")


def _best_evidence(claim: Terms, sources: Sequence[Terms]) -> list[Terms]:
    """Choose the few source sentences that together have most of a claim's terms."""
    stems, quantities, chosen = set(claim.stems), list(claim.stated_quantities), list[int]()

    def gain(index: int) -> tuple[int, int, int]:
        source = sources[index]
        same = sum(each.is_supported_by(source.quantities) for each in quantities)
        return len(stems & source.stems) + same, len(claim.stems & source.stems), -len(source.words)

    while sources and len(chosen) < MAX_EVIDENCE:
        best = max(range(len(sources)), key=gain)
        if not gain(best)[0]:
            break
        chosen.append(best)
        stems -= sources[best].stems
        quantities = [q for q in quantities if not q.is_supported_by(sources[best].quantities)]
    return [sources[index] for index in sorted(chosen)]
