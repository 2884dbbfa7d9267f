"""Deriving suggested checks from a good or a bad response.

A check of a good answer is tested before it is offered: it must pass that answer, and fail an empty
one, a refusal and an unrelated one. Local models may run here, so never call this in a transaction.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.classification import label_field
from evalcore.core.messages import Response, ToolCall, calls_in, passages_in, split_turns
from evalcore.core.text import as_structure, as_text, folded, shorten
from evalcore.evals.scorers.factual.key_facts import key_facts
from evalcore.evals.scorers.factual.sentences import (
    declines,
    is_refusal,
    plain,
    sentences_in,
    statements_in,
)
from evalcore.evals.scorers.factual.support import PASS_MARK, Evidence, word_coverage
from evalcore.evals.scorers.factual.words import content_words, terms_of
from evalcore.evals.scorers.grader import score_locally
from evalcore.evals.scorers.grounded import Grounded
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.tools import is_named_as_lookup
from evalcore.evals.strength.faults import REFUSAL, UNRELATED_ANSWER, fields_of
from evalcore.workspace.privacy.redaction import PLACEHOLDER
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.review.expectations import CallChoice, as_expected, call_choices

THRESHOLD_MARGIN, MIN_THRESHOLD = 0.6, 0.2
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
    has_reference, text = case.expected_output is not None, as_text(answer).strip()
    if (label := label_in(answer, labels)) and not has_reference:
        if case.expected_label is None and not PLACEHOLDER.search(label):
            yield Suggestion(fields={"expected_label": label})
    elif (data := as_structure(answer)) is not None:
        redacted = [name for name, value in fields_of(data) if PLACEHOLDER.search(as_text(value))]
        ignored = {"ignore": list(dict.fromkeys(redacted))} if redacted else {}
        check = {"type": "structured", "by_type": True, **ignored}
        if "structured" not in case.reference_scorers:
            yield from offer_if_sound(case, answer, {"scorers": [check]})
    elif text and not case.is_label_whole_answer and not (has_reference and text.isidentifier()):
        if is_refusal(answer) and (case.kind == "adversarial" or not statements_in(answer)):
            yield from offer_if_sound(case, answer, {"scorers": [{"type": "consistent"}]})
        else:
            yield from _fact_check(case, answer)
            yield from support_check(case, text)


def _fact_check(case: Case, answer: JsonValue) -> Iterator[Suggestion]:
    """Suggest the answer's key facts, unless the case has some."""
    if case.expected_facts:
        return
    key = key_facts(as_text(case.input), as_text(answer))
    redacted = [each.strip("[]") for each in PLACEHOLDER.findall(as_text(answer))]
    if facts := [fact for fact in key.facts if not any(name in fact for name in redacted)]:
        scorers = {"scorers": [key.scorer]} if key.threshold < 1 else {}
        yield from offer_if_sound(case, answer, {"expected_facts": facts, **scorers})


def offer_if_sound(
    case: Case, answer: JsonValue, fields: dict[str, Any], by: str | None = None
) -> Iterator[Suggestion]:
    """Suggest checks, with `answer` as the reference, if they pass it and fail wrong answers."""
    reference = {"expected_output": answer} if case.expected_output is None else {}
    suggestion = Suggestion(
        fields=fields | reference, replaces_exact=case.is_matched_exactly, by=by
    )
    alone = Case.parse({"id": case.id, "input": case.input, "expected_output": answer} | fields)
    wrong = [""] if is_refusal(answer) else ["", REFUSAL]
    if set(content_words(as_text(answer))).isdisjoint(content_words(UNRELATED_ANSWER)):
        wrong.append(UNRELATED_ANSWER)

    def passes(output: JsonValue) -> bool:
        checks = checks_of(alone).values()
        return all(score_locally(each, alone, Response(output)).status == "pass" for each in checks)

    if passes(answer) and not any(map(passes, wrong)):
        yield suggestion


def support_check(case: Case, answer: str | None = None) -> Iterator[Suggestion]:
    """Suggest `grounded` if the case has passages, with a threshold that `answer` clears."""
    if not passages_in(case.context) or any(s.get("type") == "grounded" for s in case.scorers):
        return
    score = 1.0 if answer is None else score_locally(Grounded(), case, Response(answer)).score or 0
    threshold = math.floor(score * THRESHOLD_MARGIN * 20) / 20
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


def tool_checks(case: Case, tools: Mapping[str, bool]) -> Iterator[Suggestion]:
    """Suggest requiring the logged state-changing tool calls, and forbidding other changes.

    `tools` says whether each tool changes state. If no call of a single turn changed anything,
    suggest requiring the first lookup of something that the user named.
    """
    if case.expected_tools or not (case.logged_calls or any(m.tool_calls for m in case.messages)):
        return
    made = [call for call in call_choices(case) if not call.failed]
    changing = [name for name, changes_state in tools.items() if changes_state]
    changes = [call for call in made if tools.get(call.name, not is_named_as_lookup(call.name))]
    if changes:
        yield Suggestion(fields={"expected_tools": _without_placeholders(as_expected(changes))})
    if changes or case.scenario is not None:
        if not any(own.get("type") == "tools" for own in case.scorers):
            only = sorted({*changing, *(call.name for call in changes)})
            lookups = sorted(set(tools).difference(only))
            check = {"type": "tools", "extra": "forbid", "only": only, "lookups": lookups}
            yield Suggestion(fields={"scorers": [check | _waiting_rule(case, changes)]})
        return
    named = [
        c
        for c in map(ToolCall.parse, _without_placeholders(as_expected(made)))
        if _is_about_input(c, case)
    ]
    if named:
        yield Suggestion(fields={"expected_tools": [named[0].to_plain_json()]})
    tried = {call.name for call in case.logged_calls}
    if untried := [name for name in changing if name not in tried]:
        yield Suggestion(fields={"forbidden_tools": untried})


def _waiting_rule(case: Case, changes: Sequence[CallChoice]) -> dict[str, int]:
    """Forbid a change in a scenario's first turn, if the logged agent asked for something first."""
    turns = split_turns(case.scenario.logged_turns) if case.scenario else []
    changing = {call.name for call in changes}
    has_waited = turns and changing and changing.isdisjoint(c.name for c in calls_in(turns[0]))
    return {"from_turn": 2} if has_waited else {}


def _is_about_input(call: ToolCall, case: Case) -> bool:
    """Whether a call has arguments, and every argument's value occurs in the case's input."""
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return bool(values) and all(as_text(value) in as_text(case.input) for value in values)


def _without_placeholders(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leave out each argument whose value was redacted."""
    kept = []
    for call in map(ToolCall.parse, calls):
        given = call.arguments if isinstance(call.arguments, dict) else {}
        known = {k: value for k, value in given.items() if not PLACEHOLDER.search(as_text(value))}
        kept.append(ToolCall(call.name, known or None).to_plain_json())
    return kept


def label_in(answer: Any, labels: Sequence[str]) -> str | None:
    """Read an answer as a class label: its `label` field, a known label, or an identifier."""
    if (field := label_field(answer)) is not None:
        return field
    text = as_text(answer).strip()
    known = next((name for name in labels if folded(name) == folded(text)), None)
    return known or (text if _IDENTIFIER.fullmatch(text) else None)


def mistake_checks(case: Case, bad: Response, tools: Mapping[str, bool]) -> Iterator[Suggestion]:
    """Suggest checks that fail a repeat of a bad response's wording, silence or tool calls."""
    text = as_text(bad.output).strip()
    if case.is_label_whole_answer:
        return
    if text and as_structure(bad.output) is None and case.scenario is None:
        phrase = _phrase_to_forbid(case, text)
        if folded(phrase) not in folded(as_text(case.expected_output)):
            yield Suggestion(fields={"must_not_contain": [phrase]})
    expected = {call["name"] for call in case.expected_tools}
    changed = {call.name for call in bad.tool_calls if tools.get(call.name) and not call.error}
    if forbidden := sorted(changed - expected):
        yield Suggestion(fields={"forbidden_tools": forbidden})
    if case.expected_output is None:
        if not case.expected_tools:  # Silence passes every check that only forbids.
            yield Suggestion(fields={"scorers": [{"type": "length", "min": 1}]})
        yield from support_check(case)


def _phrase_to_forbid(case: Case, text: str) -> str:
    """Pick a phrase to forbid: a refusal, or else the least supported or longest sentence."""
    sentences = sentences_in(text) or [text]
    known = Evidence((*Evidence.of(case, Response(text)).passages, as_text(case.expected_output)))

    def support(sentence: str) -> tuple[float, int]:
        terms = terms_of(plain(sentence), known.language)
        return word_coverage(terms, known.sources), -len(terms.words)

    usual = min(statements_in(text) or sentences, key=support)
    sentence = next(filter(declines, sentences), usual)
    if len(sentence) > MAX_PHRASE_LENGTH:
        sentence = sentence[:MAX_PHRASE_LENGTH].rsplit(" ", 1)[0]
    return sentence.rstrip(".!") or sentence
