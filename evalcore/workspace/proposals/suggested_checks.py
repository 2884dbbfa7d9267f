"""The checks that follow from a good response or a bad one. No model is used."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.classification import label_field
from evalcore.core.messages import Response, ToolCall, passages_in, user_texts
from evalcore.core.text import as_text, folded, shorten
from evalcore.evals.scorers.factual.sentences import (
    declines,
    is_refusal,
    sentences_in,
    statements_in,
)
from evalcore.evals.scorers.factual.support import (
    PASS_MARK,
    Evidence,
    find_support,
    measure_support,
)
from evalcore.evals.scorers.factual.words import content_words, is_prose
from evalcore.evals.strength.answers import Fact, facts_in, is_lookup, is_sentence, structured
from evalcore.evals.strength.faults import reworded
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.review.expectations import as_expected, call_choices

MOST_FACTS = 2
FOCUSED = 4
"""An answer of more statements has no fact that every right answer must state."""
BRIEF = 2
"""Names and bare numbers vary more than amounts, so they come only from an answer this short."""
MARGIN, LOWEST_PASS_MARK = 0.85, 0.2
"""The pass mark of `grounded` is at most this share of the good answer's own score."""
CLEARLY_USED = 0.5
"""The share of an answer's words that its main passage must hold to be required."""
_IDENTIFIER = re.compile(r"[A-Za-z]+(?:[_./-][A-Za-z0-9]+)+|[A-Z]{3,}|[^\W\d]{1,3}")
"""A code's name, or a word so short that other words would hold it."""


def answer_checks(case: Case, answer: Any, labels: Sequence[str]) -> Iterator[Suggestion]:
    """Yield the checks of an answer's text. `answer` is the case's reference, or would be."""
    if any(own.get("type") == "exact" for own in case.scorers):
        return
    is_own, is_exact = case.expected_output is not None, case.is_matched_exactly
    reference = {} if is_own else {"expected_output": answer}
    text, data = as_text(answer).strip(), structured(answer)
    if (label := _label_in(answer, labels)) and not is_own:
        if case.expected_label is None:
            yield Suggestion(fields={"expected_label": label})
    elif isinstance(data, dict) and (free := [key for key in data if is_prose(data[key])]):
        checks: list[dict[str, Any]] = [{"type": "structured", "ignore": free}]
        if len(free) == len(data):
            checks = [{"type": "json", "required_keys": free}, {"type": "consistent"}]
        yield Suggestion(fields=reference | {"scorers": checks}, replaces_exact=is_exact)
    elif is_sentence(answer) and not case.is_label_whole_answer:
        check = {"type": "consistent"}
        yield Suggestion(fields=reference | {"scorers": [check]}, replaces_exact=is_exact)
        if not is_refusal(answer):
            yield from _fact_checks(case, text)
            yield from support_check(case, text)
    elif text and not is_own and case.expected_label is None:
        phrase = {"expected_contains": [text.rstrip(".!")]}
        yield Suggestion(fields=phrase if data is None else reference)


def support_check(case: Case, answer: str | None = None) -> Iterator[Suggestion]:
    """Yield `grounded` if the case has passages, with a pass mark that a good `answer` clears."""
    if not passages_in(case.context) or any(s.get("type") == "grounded" for s in case.scorers):
        return
    evidence = Evidence.of(case, Response(answer))
    found = find_support(sentences_in(answer), evidence, PASS_MARK, use_model=False)
    mark = math.floor(found.score * MARGIN * 20) / 20 if found else PASS_MARK
    if mark >= LOWEST_PASS_MARK:
        lowered = {"pass_mark": mark} if mark < PASS_MARK else {}
        yield Suggestion(fields={"scorers": [{"type": "grounded", **lowered}]})


def passage_check(case: Case, logged: Response) -> Iterator[Suggestion]:
    """Yield the logged passage that the answer mostly came from, if one did."""
    said = set(content_words(" ".join(statements_in(logged.output))))
    used = {passage: len(said & set(content_words(passage.text))) for passage in logged.passages}
    if said and used and not case.expected_passages:
        main = max(used, key=used.__getitem__)
        if used[main] >= CLEARLY_USED * len(said):
            quote = shorten(main.text) if main.id else None
            yield Suggestion(fields={"expected_passages": [main.id or main.text]}, quote=quote)


def tool_checks(case: Case, tools: Sequence[str]) -> Iterator[Suggestion]:
    """Require the logged calls that change something, and no other change. Lookups stay free.

    Where nothing was changed, the lookups of something that the person named are required.
    """
    if case.expected_tools or not (case.logged_calls or any(m.tool_calls for m in case.messages)):
        return
    made = [call for call in call_choices(case) if not call.failed]
    changing = [name for name in tools if not is_lookup(name)]
    if changes := [call for call in made if not is_lookup(call.name)]:
        yield Suggestion(fields={"expected_tools": as_expected(changes)})
        if not any(own.get("type") == "tools" for own in case.scorers):
            only = sorted({*changing, *(call.name for call in changes)})
            check = {"type": "tools", "extra": "forbid", "only": only}
            yield Suggestion(fields={"scorers": [check]})
        return
    named = [c for c in map(ToolCall.parse, as_expected(made)) if _is_about_input(c, case)]
    if named:
        yield Suggestion(fields={"expected_tools": [named[0].to_plain_json()]})
    tried = {call.name for call in case.logged_calls}
    if untried := [name for name in changing if name not in tried]:
        yield Suggestion(fields={"forbidden_tools": untried})


def _is_about_input(call: ToolCall, case: Case) -> bool:
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return bool(values) and all(as_text(value) in as_text(case.input) for value in values)


def _label_in(answer: Any, labels: Sequence[str]) -> str | None:
    """Return the class that an answer is: its `label` field, a known label, or a code's name."""
    if (field := label_field(answer)) is not None:
        return field
    text = as_text(answer).strip()
    known = next((name for name in labels if folded(name) == folded(text)), None)
    return known or (text if _IDENTIFIER.fullmatch(text) else None)


def _fact_checks(case: Case, answer: str) -> Iterator[Suggestion]:
    """Yield checks of the facts in the first statement that has any which the person didn't say."""
    statements = statements_in(answer)
    asked = folded(" ".join([*user_texts(case.messages), as_text(case.input)]))
    facts = [
        fact
        for fact in facts_in(answer)
        if len(statements) <= (FOCUSED if fact.is_measure else BRIEF)
        if not any(fact.text in phrase for phrase in case.expected_contains)
        if fact.sentence in statements[:BRIEF] and folded(fact.digits or fact.text) not in asked
    ]
    first = {f.digits or f.text: f for f in facts if f.sentence == facts[0].sentence}
    if len(first) <= MOST_FACTS:  # More are a list, of which a right answer may give any.
        yield from (_fact_check(fact, answer) for fact in first.values())


def _fact_check(fact: Fact, answer: str) -> Suggestion:
    """Require a phrase if rewordings keep it, and otherwise its number in any spelling.

    A unit is left out, since "30 days" is also written "30-day".
    """
    phrase = fact.digits or fact.text
    is_kept = all(phrase in text for _, text in reworded(answer))
    has_one_spelling = not (phrase.isdecimal() and int(phrase) <= 12) and "," not in phrase
    if fact.digits and not (is_kept and has_one_spelling):
        return Suggestion(fields={"scorers": [{"type": "number", "value": fact.text}]})
    quote = fact.text if fact.is_measure else None
    return Suggestion(fields={"expected_contains": [phrase]}, quote=quote)


LONGEST_PHRASE = 160


def mistake_checks(case: Case, bad: Response) -> Iterator[Suggestion]:
    """Yield what must not happen again: its words or its silence, its changes, and any guess."""
    text = as_text(bad.output).strip()
    if case.is_label_whole_answer:
        return
    if text and structured(bad.output) is None:
        phrase = _worst_words(case, text)
        if folded(phrase) not in folded(as_text(case.expected_output)):
            yield Suggestion(fields={"must_not_contain": [phrase]})
    expected = {call["name"] for call in case.expected_tools}
    changed = {call.name for call in bad.tool_calls if not (is_lookup(call.name) or call.error)}
    if forbidden := sorted(changed - expected):
        yield Suggestion(fields={"forbidden_tools": forbidden})
    if case.expected_output is None:
        if not case.expected_tools:  # Silence passes every check that only forbids.
            yield Suggestion(fields={"scorers": [{"type": "length", "min": 1}]})
        yield from support_check(case)


def _worst_words(case: Case, text: str) -> str:
    """Return the sentence that declines or has least support, or else the longest."""
    sentences = sentences_in(text) or [text]
    known = (*Evidence.of(case, Response(text)).passages, as_text(case.expected_output))
    measured = measure_support(statements_in(text), Evidence(known), use_model=False)
    worst = min(measured, key=lambda each: (each.overlap, -each.weight), default=None)
    usual = worst.sentence if worst else max(sentences, key=len)
    sentence = next(filter(declines, sentences), usual)
    if len(sentence) > LONGEST_PHRASE:
        sentence = sentence[:LONGEST_PHRASE].rsplit(" ", 1)[0]
    return sentence.rstrip(".!") or sentence
