"""A case's known good response, and the facts that the response states."""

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

MIN_SENTENCE_WORDS = 6
_READ_VERB = re.compile(
    r"(?:^|_)(?:get|list|search|find|look_?up|read|fetch|query|retrieve|check|view|show|describe"
    r"|calculate|think|status|details)(?:_|$)"
)
_WRITE_VERB = re.compile(
    r"(?:^|_)(?:add|cancel|create|delete|remove|send|set|update|write|in)(?:_|$)"
)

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


def good_response(case: Case, logged: Response | None = None) -> Response:
    """Return a response that a case's checks ought to pass. Its output is None if none is known.

    `logged` is a response that a reviewer has approved.
    """
    known = case.expected_output, logged.output if logged else None, case.expected_label
    output = next((each for each in known if each is not None), None)
    calls = tuple(map(ToolCall.parse, case.expected_tools))
    if logged and not calls:
        calls = tuple(c for c in logged.tool_calls if not (c.error or is_lookup(c.name)))
    return Response(output, _fill_in_from_log(calls, case), _ideal_retrieval(case))


def is_sentence(value: JsonValue) -> bool:
    """Whether an answer is prose of at least six words, as opposed to JSON or a short value."""
    if not isinstance(value, str) or structured(value) is not None:
        return False
    return max(len(value.split()), len(content_words(value))) >= MIN_SENTENCE_WORDS


def structured(value: JsonValue) -> dict[str, JsonValue] | list[JsonValue] | None:
    """Return an answer parsed as a JSON object or array, or None if it is neither."""
    with suppress(ValueError):
        if isinstance(data := as_json(value), dict | list):
            return data
    return None


def is_lookup(tool: str) -> bool:
    """Guess from a tool's name whether the tool is read-only."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", tool).lower()
    return bool(_READ_VERB.search(words)) and not _WRITE_VERB.search(words)


def _fill_in_from_log(calls: tuple[ToolCall, ...], case: Case) -> tuple[ToolCall, ...]:
    """Fill in the calls' arguments and results from the log, and prepend the logged lookups."""
    logged, made = [call for call in case.logged_calls if not call.error], []
    for call in calls:
        same = next((each for each in logged if each.name == call.name), None)
        if same:
            logged.remove(same)
            both = [
                arguments
                for arguments in (same.arguments, call.arguments)
                if isinstance(arguments, dict)
            ]
            call = replace(
                same, arguments={k: v for arguments in both for k, v in arguments.items()}
            )
        made.append(call)
    return (*(call for call in logged if calls and is_lookup(call.name)), *made)


def _ideal_retrieval(case: Case) -> JsonValue:
    """Return a retrieval result that has every expected passage, or None if none is expected."""
    if not case.expected_passages:
        return None
    case_passages = passages_in(case.context)
    missing = [name for name in case.expected_passages if not rank_of(name, case_passages)]
    passages = sorted(
        case_passages, key=lambda p: not any(rank_of(n, [p]) for n in case.expected_passages)
    )
    listed: list[JsonValue] = [{"id": each.id, "text": each.text} for each in passages]
    return [*missing, *listed]


@dataclass(frozen=True)
class Fact:
    """A number or a name in an answer, such as "30 days", with the sentence that states it."""

    text: str
    sentence: str
    digits: str = ""
    """The fact's number. Empty for a name."""

    @property
    def is_measure(self) -> bool:
        """Whether the fact is a number with a currency or a unit."""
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
