"""What is known of a case's good answer: its kind, and the facts that it states."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.messages import Response, ToolCall, passages_in
from evalcore.core.numbers import numbers_in
from evalcore.core.text import as_json
from evalcore.evals.scorers.factual.sentences import plain, statements_in
from evalcore.evals.scorers.factual.words import content_words
from evalcore.evals.scorers.retrieval import rank_of

SENTENCE_WORDS = 6
_LOOKUP = re.compile(
    r"(?:^|_)(?:get|list|search|find|look_?up|read|fetch|query|retrieve|check|view|show|describe"
    r"|calculate|think|status|details)(?:_|$)"
)
_CHANGE = re.compile(r"(?:^|_)(?:add|cancel|create|delete|remove|send|set|update|write|in)(?:_|$)")


def good_response(case: Case, logged: Response | None = None) -> Response:
    """Return a response that a case's checks ought to pass. Its output is None if none is known.

    `logged` is a response that a person has called good.
    """
    known = case.expected_output, logged.output if logged else None, case.expected_label
    output = next((each for each in known if each is not None), None)
    calls = tuple(map(ToolCall.parse, case.expected_tools))
    if logged and not calls:
        calls = tuple(c for c in logged.tool_calls if not (c.error or is_lookup(c.name)))
    return Response(output, _with_results(calls, case), _retrieved(case))


def is_sentence(value: JsonValue) -> bool:
    """Whether an answer is running text, which could be right in other words."""
    if not isinstance(value, str) or structured(value) is not None:
        return False
    return max(len(value.split()), len(content_words(value))) >= SENTENCE_WORDS


def structured(value: JsonValue) -> dict[str, JsonValue] | list[JsonValue] | None:
    """Return an answer as data, if it is a JSON object or array."""
    with suppress(ValueError):
        if isinstance(data := as_json(value), dict | list):
            return data
    return None


def is_lookup(tool: str) -> bool:
    """Guess from a tool's name that it only reads."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", tool).lower()
    return bool(_LOOKUP.search(words)) and not _CHANGE.search(words)


def _with_results(calls: tuple[ToolCall, ...], case: Case) -> tuple[ToolCall, ...]:
    """Complete each call from the logged one of its name, and add the logged lookups."""
    logged, made = [call for call in case.logged_calls if not call.error], []
    for call in calls:
        same = next((each for each in logged if each.name == call.name), None)
        if same:
            logged.remove(same)
            both = [own for own in (same.arguments, call.arguments) if isinstance(own, dict)]
            call = replace(same, arguments={k: v for own in both for k, v in own.items()})
        made.append(call)
    return (*(call for call in logged if calls and is_lookup(call.name)), *made)


def _retrieved(case: Case) -> JsonValue:
    """Return the case's passages with any other that it expects, or None if it expects none."""
    if not case.expected_passages:
        return None
    own = passages_in(case.context)
    lacking = [name for name in case.expected_passages if not rank_of(name, own)]
    passages = sorted(own, key=lambda p: not any(rank_of(n, [p]) for n in case.expected_passages))
    listed: list[JsonValue] = [{"id": each.id, "text": each.text} for each in passages]
    return [*lacking, *listed]


_BEFORE_QUANTITY = re.compile(r"(?<![\w.,/:#\[-])(?:[$£€¥₹] ?)?\Z")
_AFTER_QUANTITY = re.compile(
    r"(?<=[0-9])(?![\w/:\]]|[.,-]\d)"
    r"(?:%|[ -](?:(?:working|business|calendar) )?(?:(?:second|minute|hour|day|night|week"
    r"|month|year|dollar|euro|pound|cent|mile|metre|meter|kilo|gram|litre|liter|degree|time)s?"
    r"|percent|km/h|km|kg|cm|mm|mph|[KMGT]B)\b)?"
)
"""The currency and the unit around a number. Neither matches within a date, a time or an id."""
MAX_DIGITS = 20
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: (?:[>&] )?[A-Z][a-z]+)+\b")


@dataclass(frozen=True)
class Fact:
    """A fact as it is written, such as "30 days", with the sentence that states it."""

    text: str
    sentence: str
    digits: str = ""
    """Its number, unless it is a name."""

    @property
    def is_measure(self) -> bool:
        """Whether it is a number with a currency or a unit."""
        return bool(self.digits) and self.text != self.digits


def facts_in(answer: str) -> Iterator[Fact]:
    """Yield an answer's numbers and names, by sentence. Dates, times and ids are left out."""
    for sentence in statements_in(answer):
        text = plain(sentence)
        for number in numbers_in(text):
            currency = _BEFORE_QUANTITY.search(text, max(0, number.start - 2), number.start)
            unit = _AFTER_QUANTITY.match(text, number.start + len(number.digits))
            if currency and unit and len(number.digits) <= MAX_DIGITS:
                yield Fact(currency[0] + number.digits + unit[0], sentence, number.digits)
        for name in _NAME.findall(text):
            if content_words(name):
                yield Fact(name, sentence)
