"""Heuristics that derive suggested checks from a good or a bad response, with no model."""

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

MAX_FACTS = 2
MAX_STATEMENTS = 4
"""A longer answer has no fact that every right answer must state."""
MAX_BRIEF_STATEMENTS = 2
"""Names and bare numbers vary more than amounts, so they come only from an answer this short."""
THRESHOLD_MARGIN, MIN_THRESHOLD = 0.85, 0.2
"""The threshold of `grounded` is at most the margin times the good answer's own score."""
MIN_PASSAGE_OVERLAP = 0.5
"""The share of an answer's words that its main passage must contain to be required."""
MAX_PHRASE_LENGTH = 160
_IDENTIFIER = re.compile(r"[A-Za-z]+(?:[_./-][A-Za-z0-9]+)+|[A-Z]{3,}|[^\W\d]{1,3}")
"""An identifier, or a word so short that it would also match inside other words."""


def answer_checks(case: Case, answer: Any, labels: Sequence[str]) -> Iterator[Suggestion]:
    """Suggest checks from a good answer: the case's reference, or a candidate for it."""
    if any(own.get("type") == "exact" for own in case.scorers):
        return
    has_reference, is_exact = case.expected_output is not None, case.is_matched_exactly
    reference = {} if has_reference else {"expected_output": answer}
    text, data = as_text(answer).strip(), structured(answer)
    if (label := _label_in(answer, labels)) and not has_reference:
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
    elif text and not has_reference and case.expected_label is None:
        phrase = {"expected_contains": [text.rstrip(".!")]}
        yield Suggestion(fields=phrase if data is None else reference)


def support_check(case: Case, answer: str | None = None) -> Iterator[Suggestion]:
    """Suggest `grounded` if the case has passages, with a threshold that `answer` reaches."""
    if not passages_in(case.context) or any(s.get("type") == "grounded" for s in case.scorers):
        return
    evidence = Evidence.of(case, Response(answer))
    found = find_support(sentences_in(answer), evidence, PASS_MARK, use_model=False)
    threshold = math.floor(found.score * THRESHOLD_MARGIN * 20) / 20 if found else PASS_MARK
    if threshold >= MIN_THRESHOLD:
        lowered = {"pass_mark": threshold} if threshold < PASS_MARK else {}
        yield Suggestion(fields={"scorers": [{"type": "grounded", **lowered}]})


def passage_check(case: Case, logged: Response) -> Iterator[Suggestion]:
    """Suggest requiring the retrieved passage that the logged answer mostly came from, if any."""
    said = set(content_words(" ".join(statements_in(logged.output))))
    used = {passage: len(said & set(content_words(passage.text))) for passage in logged.passages}
    if said and used and not case.expected_passages:
        main = max(used, key=used.__getitem__)
        if used[main] >= MIN_PASSAGE_OVERLAP * len(said):
            quote = shorten(main.text) if main.id else None
            yield Suggestion(fields={"expected_passages": [main.id or main.text]}, quote=quote)


def tool_checks(case: Case, tools: Sequence[str]) -> Iterator[Suggestion]:
    """Suggest requiring the logged state-changing tool calls, and forbidding other changes.

    If no call changed anything, suggest requiring the first lookup of something that the user
    named.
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
    """Whether a call has arguments, and every argument's value occurs in the case's input."""
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return bool(values) and all(as_text(value) in as_text(case.input) for value in values)


def _label_in(answer: Any, labels: Sequence[str]) -> str | None:
    """Read an answer as a class label: its `label` field, a known label, or an identifier."""
    if (field := label_field(answer)) is not None:
        return field
    text = as_text(answer).strip()
    known = next((name for name in labels if folded(name) == folded(text)), None)
    return known or (text if _IDENTIFIER.fullmatch(text) else None)


def _fact_checks(case: Case, answer: str) -> Iterator[Suggestion]:
    """Suggest checks for the facts in the first statement that has facts the user didn't give."""
    statements = statements_in(answer)
    asked = folded(" ".join([*user_texts(case.messages), as_text(case.input)]))
    facts = [
        fact
        for fact in facts_in(answer)
        if len(statements) <= (MAX_STATEMENTS if fact.is_measure else MAX_BRIEF_STATEMENTS)
        if not any(fact.text in phrase for phrase in case.expected_contains)
        if fact.sentence in statements[:MAX_BRIEF_STATEMENTS]
        and folded(fact.digits or fact.text) not in asked
    ]
    first = {f.digits or f.text: f for f in facts if f.sentence == facts[0].sentence}
    if len(first) <= MAX_FACTS:  # More are a list, of which a right answer may give any.
        yield from (_fact_check(fact, answer) for fact in first.values())


def _fact_check(fact: Fact, answer: str) -> Suggestion:
    """Suggest requiring a fact's exact phrase, or a `number` check if its format may vary.

    The unit is left out, since "30 days" is also written "30-day".
    """
    phrase = fact.digits or fact.text
    is_kept = all(phrase in text for _, text in reworded(answer))
    has_one_format = not (phrase.isdecimal() and int(phrase) <= 12) and "," not in phrase
    if fact.digits and not (is_kept and has_one_format):
        return Suggestion(fields={"scorers": [{"type": "number", "value": fact.text}]})
    quote = fact.text if fact.is_measure else None
    return Suggestion(fields={"expected_contains": [phrase]}, quote=quote)


def mistake_checks(case: Case, bad: Response) -> Iterator[Suggestion]:
    """Suggest checks that fail a repeat of a bad response's wording, silence or tool calls."""
    text = as_text(bad.output).strip()
    if case.is_label_whole_answer:
        return
    if text and structured(bad.output) is None:
        phrase = _phrase_to_forbid(case, text)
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


def _phrase_to_forbid(case: Case, text: str) -> str:
    """Pick a phrase to forbid: a refusal, or else the least supported or longest sentence."""
    sentences = sentences_in(text) or [text]
    known = (*Evidence.of(case, Response(text)).passages, as_text(case.expected_output))
    measured = measure_support(statements_in(text), Evidence(known), use_model=False)
    worst = min(measured, key=lambda each: (each.overlap, -each.weight), default=None)
    usual = worst.sentence if worst else max(sentences, key=len)
    sentence = next(filter(declines, sentences), usual)
    if len(sentence) > MAX_PHRASE_LENGTH:
        sentence = sentence[:MAX_PHRASE_LENGTH].rsplit(" ", 1)[0]
    return sentence.rstrip(".!") or sentence
