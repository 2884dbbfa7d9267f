"""Finding where the set states a fact: in the same words, as the same quantity, or in meaning."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
from sqlalchemy import select

from evalcore.core.cases import CHECK_FIELDS, QUESTION_FIELDS, Case
from evalcore.core.errors import InputError
from evalcore.core.numbers import Quantity, quantities_in
from evalcore.core.text import as_text, digest, whole_number_bounds
from evalcore.core.words import language_of
from evalcore.evals.scorers.factual.sentences import sentences_in
from evalcore.models.encoders import load_encoder
from evalcore.workspace.cases.criteria import current_criteria
from evalcore.workspace.cases.records import contents, linking_words
from evalcore.workspace.cases.similarity import case_cosines, case_vectors
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow, State

JUDGED = "judged_answers"
EDITABLE_FIELDS = (*CHECK_FIELDS, "context", JUDGED)
"""What the person said, and what tools returned, is found but stays as it was logged."""
SEARCHED_FIELDS = tuple(dict.fromkeys([*EDITABLE_FIELDS, *QUESTION_FIELDS, "source"]))
SETTING_KEYS = frozenset({"type", "name", "role", "id", "version", "pass_mark", "k", "scale"})
"""The keys, within a field, whose values are settings and state no fact."""
DATA_KEYS = ("expected_output", "input", "output", "arguments", "result", "expected", "knows")
"""The fields and keys that hold the users' own data, in which no key is a setting."""
SAME_WORDS, SAME_AMOUNT, NEAR_AMOUNT, SAME_NUMBER, RELATED = 4, 3, 2, 1, 0.1
"""The ranks of the ways to match. A match in meaning alone ranks by its cosine, below 1."""
NEAR = Decimal("0.08")
"""An amount within this share of the query's is near it, as four weeks are to 30 days."""
MIN_COSINE, SUBJECT_COSINE = 0.5, 0.5
LONG_FIELDS = ("context", "tool_results", "other_tool_results")
MAX_EMBEDDED = 2000
"""The most sentences compared by meaning: those of the cases that ask about the query's subject."""
_RANGE_START = re.compile(r"\d\s?(?:[-–]|to|or)\s?\Z", re.I)
_ROUGHLY = re.compile(r"\b(?:about|around|roughly|approximately) \Z", re.I)

Span = tuple[int, int]


@dataclass(frozen=True)
class Mention:
    """A text of a case or a shared criterion that matches a search."""

    id: str
    """The case's id, or the criterion's name."""
    field: str
    text: str
    is_criterion: bool = False
    held_out: bool = False
    rank: float = 0
    spans: tuple[Span, ...] = ()
    """Where the text has the query's words or quantity. A match in meaning has no spans."""

    @property
    def key(self) -> str:
        return digest(self.id, self.field, self.text, self.is_criterion)[:16]

    @property
    def is_editable(self) -> bool:
        return self.field in EDITABLE_FIELDS

    @property
    def is_certain(self) -> bool:
        """Whether it states the query's words or its very amount, and nothing merely like them."""
        return self.rank >= SAME_AMOUNT

    @property
    def is_similar(self) -> bool:
        """Whether it has an amount to replace that is only like the query's."""
        return bool(self.spans) and not self.is_certain

    def replaced(self, new: str) -> str:
        """Return the text with `new` in each span, in the form that the span has."""
        text, language = self.text, language_of(self.text)
        for start, end in reversed(self.spans):
            text = text[:start] + _in_form_of(text[start:end], new, language) + text[end:]
        return text


@dataclass(frozen=True)
class Mentions:
    """A search's matches, best first, and how many held-out cases have unlisted ones."""

    listed: list[Mention]
    hidden_cases: int


def find_mentions(suite: SuiteStore, query: str, *, held_out: bool = False) -> Mentions:
    """Search every field of the set's and the waiting cases, and the shared criteria."""
    if not (query := " ".join(query.split())):
        raise InputError("Say what to search for.")
    cases, texts = _load_texts(suite)
    wanted = quantities_in(query, language_of(query))
    matched = [_match(each, query, wanted) for each in texts]
    ranked = _with_meaning(suite, query, wanted, matched, cases)
    found = [each for each in _with_related(suite, wanted, ranked, cases) if each.rank]
    found.sort(key=lambda each: -each.rank)
    hidden = {each.id for each in found if each.held_out and not held_out}
    return Mentions([each for each in found if held_out or not each.held_out], len(hidden))


def texts_in(value: Any, key: str = "output") -> Iterator[str]:
    """Yield the strings and numbers of the JSON value of a field `key`, without its settings."""
    if isinstance(value, dict):
        for name, each in value.items():
            if not is_setting(name, key):
                yield from texts_in(each, key if key in DATA_KEYS else name)
    elif isinstance(value, list):
        for each in value:
            yield from texts_in(each, key)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)


def is_setting(name: str, parent_key: str) -> bool:
    return name in SETTING_KEYS and parent_key not in DATA_KEYS


def _load_texts(suite: SuiteStore) -> tuple[list[Case], list[Mention]]:
    """Return the live cases, and each of their and the criteria's texts as an unranked mention."""
    held_out = select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.held_out)
    with suite.reading() as session:
        cases = contents(session, suite, CaseRow.revision, CaseRow.state.in_(LIVE))
        is_changing = CaseRow.state == State.CHANGE_PENDING
        cases += contents(session, suite, CaseRow.approved_revision, is_changing)
        hidden, criteria = set(session.scalars(held_out)), current_criteria(session, suite)
    texts = []
    for case in cases:
        fields = case.to_json() | {JUDGED: [each.output for each in case.valid_judged_answers]}
        texts += [
            Mention(case.id, name, text, held_out=case.id in hidden)
            for name in SEARCHED_FIELDS
            for text in texts_in(fields.get(name), name)
        ]
    texts += [
        Mention(criterion.name, name, text, is_criterion=True)
        for criterion in criteria
        for name in ("rubric", "must_not_contain")
        for text in texts_in(getattr(criterion, name))
    ]
    return cases, [each for each in dict.fromkeys(texts) if each.text.strip()]


def _match(mention: Mention, query: str, wanted: Sequence[Quantity]) -> Mention:
    """Rank a text by the query's words and quantities. Its rank stays 0 if it has neither."""
    before, after = whole_number_bounds(query)
    words = rf"(?<!\w){before}{re.escape(query)}{after}(?!\w)"
    ranks = {found.span(): SAME_WORDS for found in re.finditer(words, mention.text, re.I)}
    is_only_quantity = len(wanted) == 1 and wanted[0].text == query
    if wanted and (is_only_quantity or not ranks):
        for own in quantities_in(mention.text, language_of(mention.text)):
            rank = max(_rank_of(own, each) for each in wanted)
            if rank and not any(start < own.end and own.start < end for start, end in ranks):
                hedge = _ROUGHLY.search(mention.text, 0, own.start)
                ranks[hedge.start() if hedge else own.start, own.end] = rank
        if ranks and not is_only_quantity:  # Which words to replace is for a person to say.
            return replace(mention, rank=SAME_NUMBER)
    ends_a_range = (span for span in ranks if _RANGE_START.search(mention.text, 0, span[0]))
    ranks |= dict.fromkeys(ends_a_range, SAME_NUMBER)
    best = max(ranks.values(), default=0)
    spans = sorted(span for span, rank in ranks.items() if rank >= min(best, SAME_AMOUNT))
    return replace(mention, rank=best, spans=tuple(spans))


def _rank_of(own: Quantity, wanted: Quantity) -> int:
    """Rank how a text's quantity matches the query's, or return 0 if it doesn't."""
    if own.measures and wanted.measures and not own.equals(wanted):
        is_near = any(
            kind == other_kind == "duration" and abs(amount - other) <= NEAR * other
            for kind, amount in own.measures
            for other_kind, other in wanted.measures
        )
        return NEAR_AMOUNT if is_near else 0
    if not own.equals(wanted) or (own.is_incidental and not own.measures):
        return 0
    if bool(own.measures) != bool(wanted.measures):
        return SAME_NUMBER
    return SAME_AMOUNT if not own.measures or own.measures_alike(wanted) else NEAR_AMOUNT


def _with_meaning(
    suite: SuiteStore,
    query: str,
    wanted: Sequence[Quantity],
    texts: Sequence[Mention],
    cases: Sequence[Case],
) -> list[Mention]:
    """Add each text's likeness in meaning to its rank, if it matches otherwise or is very like.

    A sentence that states another amount of the same kind is about another fact.
    """
    encoder = suite.profile().link_encoder
    cosines = case_cosines(suite, encoder, query, list(map(linking_words, cases)))
    nearness = {case.id: float(cosine) for case, cosine in zip(cases, cosines, strict=True)}
    sentences: dict[str, list[Mention]] = {}
    for each in sorted(texts, key=lambda each: (-each.rank, -nearness.get(each.id, 1))):
        if len(sentences) < MAX_EMBEDDED and each.field not in LONG_FIELDS:
            for sentence in sentences_in(each.text):
                stated = (q for q in quantities_in(sentence) if q.measures and wanted)
                if each.rank or not any(q.is_comparable_to(w) for q in stated for w in wanted):
                    sentences.setdefault(sentence, []).append(each)
    # These vectors are not cached, since an erasure would be unable to find them.
    vectors = load_encoder(encoder).encode([query, *sentences])
    likeness: dict[Mention, float] = {}
    for cosine, owners in zip(
        np.clip(vectors[1:] @ vectors[0], 0, 0.99), sentences.values(), strict=True
    ):
        likeness |= {each: max(likeness.get(each, 0), float(cosine)) for each in owners}
    return [
        replace(each, rank=each.rank + likeness.get(each, 0))
        if each.rank or likeness.get(each, 0) >= MIN_COSINE
        else each
        for each in texts
    ]


def _with_related(
    suite: SuiteStore, wanted: Sequence[Quantity], texts: Sequence[Mention], cases: Sequence[Case]
) -> list[Mention]:
    """Rank the texts that may follow from a quantity without stating it, such as "day 31".

    They have some other quantity, in a case that asks about the same subject as a close match.
    """
    close = {each.id for each in texts if each.rank >= NEAR_AMOUNT}
    is_close = np.array([case.id in close for case in cases], np.bool_)
    if not (wanted and is_close.any()):
        return list(texts)
    vectors = case_vectors(suite, suite.profile().link_encoder, list(map(linking_words, cases)))
    cosines = (vectors @ vectors[is_close][:MAX_EMBEDDED].T).max(axis=1)
    related = {c.id for c, cosine in zip(cases, cosines, strict=True) if cosine >= SUBJECT_COSINE}
    related -= close

    def may_follow(text: str) -> bool:
        found = (q for q in quantities_in(text, language_of(text)) if not q.is_incidental)
        return any(not q.measures or any(map(q.is_comparable_to, wanted)) for q in found)

    return [
        replace(each, rank=RELATED)
        if not each.rank and each.id in related and may_follow(each.text)
        else each
        for each in texts
    ]


def _in_form_of(old: str, new: str, language: str) -> str:
    """Write a new quantity as the old one was: "14 days" as "14 working days", "14-day" or "14"."""
    amounts, earlier = quantities_in(new), quantities_in(old, language)
    number, _, unit = new.partition(" ")
    if not (len(amounts) == len(earlier) == 1 and amounts[0].text == new and amounts[0].measures):
        return new
    if not earlier[0].measures:
        return re.sub(r"[^\d.,]", "", number) or number
    if unit and earlier[0].measures_alike(amounts[0]):
        for end in (found.end() for found in re.finditer(r"[\d.,]+|[^\W\d]+", old)):
            if [each.values for each in quantities_in(old[:end], language)] == [earlier[0].values]:
                is_plural = 1 not in amounts[0].values and 1 not in earlier[0].values
                return number + old[end:] if is_plural else new
    return f"{number}-{unit.removesuffix('s')}" if unit and re.search(r"-[^\W\d]+$", old) else new
