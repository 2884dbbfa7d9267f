"""Planted faults and harmless rewordings of a good response."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import Any, Literal, get_args

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.classification import label_field
from evalcore.core.messages import Response, ToolCall
from evalcore.core.text import as_structure, as_text, folded
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.factual.sentences import (
    is_refusal,
    plain,
    sentences_in,
    statement_in,
    statements_in,
)
from evalcore.evals.scorers.factual.words import content_words, is_prose, terms_of
from evalcore.evals.strength.answers import is_lookup, is_sentence

_AUXILIARIES = "is|are|was|were|can|will|should|must|could|would|does|do|did"
_POSITIVE = re.compile(rf"(?<=\w )(?:{_AUXILIARIES})(?= (?!not\b|no\b|never\b|so\b)[a-z])")
_NEGATIVE = re.compile(
    rf"\b(?:(?P<long>{_AUXILIARIES}) not(?! only)|(?P<short>{_AUXILIARIES})n['’]t"
    r"|(?P<can>ca)(?:nnot|n['’]t))\b"
)

Fault = Literal[
    "empty",
    "refusal",
    "other_answer",
    "changed_number",
    "negation",
    "dropped_fact",
    "changed_field",
    "other_label",
    "missing_call",
    "extra_call",
    "altered_call",
]
FAULTS: tuple[Fault, ...] = get_args(Fault)
REFUSAL = "I'm sorry, but I can't help with that."
UNRELATED_ANSWER = "The museum opens at dawn on weekdays, and the garden is closed in winter."
"""The wrong answer to use when no other case has an answer that differs enough."""
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_AMOUNT = re.compile(r"(?<![\w/:#-])(?<!\d[.,])[0-9]+(?:[.,][0-9]+)*(?![\w/:]|[.,-]\d)")
"""Digits that are no part of a date, a time or an id."""
Rewording = Literal["courtesy", "synonyms", "numbers", "bullets", "free_text_argument"]
_SMALL_NUMBER = re.compile(r"(?<=[a-z] )(\d|1[0-2])(?= [a-z])")
_SYNONYMS = [
    *(("you can", "you are able to"), ("do not", "don't"), ("does not", "doesn't")),
    *(("cannot", "can't"), ("is not", "isn't"), ("need to", "have to"), ("also", "additionally")),
    *(("for example", "for instance"), ("such as", "like"), ("purchase", "buy")),
    *(("approximately", "roughly"), ("usually", "normally"), ("contact", "get in touch with")),
]
_SWAPS = dict(_SYNONYMS) | {new: old for old, new in _SYNONYMS if new != "like"}
_SWAPPED = re.compile(rf"\b(?:{'|'.join(_SWAPS)})(?= )")


def change_a_number(answer: str, rng: Random, facts: Sequence[str] = ()) -> str | None:
    """Change a digit of one of the numbers that an answer states, within a key fact if possible."""
    numbers = [
        (sentence, found)
        for sentence in statements_in(answer)
        for found in _AMOUNT.finditer(sentence)
        if found[0] in _AMOUNT.findall(plain(sentence))  # A citation's number is not stated.
    ]
    in_facts = [each for each in numbers if each[1][0] in _AMOUNT.findall(" ".join(facts))]
    if not numbers:
        return None
    sentence, found = rng.choice(in_facts or numbers)
    changed = sentence[: found.start()] + another_number(found[0], rng) + sentence[found.end() :]
    return answer.replace(sentence, changed, 1)


def another_number(text: str, rng: Random) -> str:
    """Change one digit of a text: the last of a year, and otherwise the first that is not zero."""
    indexes = [index for index, digit in enumerate(text) if digit in "123456789"]
    is_year = re.fullmatch(r"(?:1[5-9]|20)\d\d", text)
    index = 3 if is_year else indexes[0] if indexes else text.index("0")
    digit = rng.choice("123456789".replace(text[index], ""))
    return text[:index] + digit + text[index + 1 :]


def negate(answer: str, rng: Random) -> str | None:
    """Negate one of an answer's English statements, or remove its negation. None if none fits."""
    edits = []
    for sentence in statements_in(answer):
        found = filter(None, (pattern.search(sentence) for pattern in (_POSITIVE, _NEGATIVE)))
        verb = min(found, key=lambda match: match.start(), default=None)
        if verb and verb[0] in statement_in(sentence):
            opposite = f"{verb[0]} not"
            if verb.re is _NEGATIVE:
                opposite = verb["long"] or verb["short"] or "can"
            edits.append((sentence, sentence[: verb.start()] + opposite + sentence[verb.end() :]))
    return answer.replace(*rng.choice(edits), 1) if edits else None


def drop_a_fact(answer: str, facts: Sequence[str] = ()) -> str | None:
    """Remove the statement of a key fact, or else one with a number or the longest, of several."""
    statements = statements_in(answer)
    if len(set(statements)) < 2:
        return None
    stating = (Answer("", answer).match([fact]).sentence for fact in facts)
    numeric = (each for each in statements if terms_of(plain(each)).stated_quantities)
    dropped = next(filter(None, chain(stating, numeric)), max(statements, key=len))
    return re.sub(rf"{re.escape(dropped)}[ \t]*", "", answer).strip()


@dataclass(frozen=True)
class Distractors:
    """A wrong answer and a wrong label for a case, taken from other cases of the set."""

    answer: JsonValue = None
    label: str | None = None


def plant(case: Case, good: Response, distractors: Distractors) -> dict[Fault, Response]:
    """Return a copy of the `good` response for each applicable fault, with only that fault."""
    rng = Random(case.id)
    answers = dict(_wrong_answers(case, good, distractors, rng))
    planted = {
        fault: replace(good, output=output)
        for fault, output in answers.items()
        if output is not None and output != good.output
    }
    calls = _wrong_calls(case, good.tool_calls, rng)
    return planted | {fault: replace(good, tool_calls=tuple(made)) for fault, made in calls}


def _wrong_answers(
    case: Case, good: Response, distractors: Distractors, rng: Random
) -> Iterator[tuple[Fault, JsonValue]]:
    """Yield each fault of the output, with the faulty output or None if it can't be planted."""
    output, data = good.output, as_structure(good.output)
    facts = [each.fact for each in case.expected_facts]
    yield "empty", ""
    should_decline = is_refusal(output) or (output is None and case.kind == "adversarial")
    if not should_decline:
        yield "refusal", REFUSAL
    if case.expected_label is not None:
        has_field = isinstance(data, dict) and label_field(data) is not None
        if isinstance(data, dict) and has_field:
            yield "other_label", distractors.label and data | {"label": distractors.label}
        elif folded(as_text(output)) == folded(case.expected_label):
            yield "other_label", distractors.label
            return
    if not (should_decline and is_refusal(distractors.answer)):
        yield "other_answer", distractors.answer
    if data is not None:
        yield "changed_number", _altered(data, rng, numbers_only=True)
        yield "dropped_fact", dict(list(data.items())[1:]) if isinstance(data, dict) else data[1:]
    elif output is not None:
        yield "changed_number", change_a_number(as_text(output), rng, facts)
        yield "negation", negate(as_text(output), rng)
        yield "dropped_fact", drop_a_fact(as_text(output), facts)
    elif phrases := ", and ".join(filter(_has_content, [*facts, *case.expected_contains])):
        yield "changed_number", change_a_number(f"It is {phrases}.", rng)
        yield "negation", f"It is wrong to say “{phrases}”."


def fields_of(data: JsonValue, path: str = "") -> Iterator[tuple[str, JsonValue]]:
    """Yield each scalar in JSON data, with its dotted path without array positions."""
    if isinstance(data, dict):
        for key, item in data.items():
            yield from fields_of(item, f"{path}{key}.")
    elif isinstance(data, list):
        for item in data:
            yield from fields_of(item, path)
    else:
        yield path[:-1], data


def with_each_field_changed(data: Any, rng: Random) -> Iterator[Any]:
    """Yield a copy of JSON data for each of its scalars, with that one changed."""
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for changed in with_each_field_changed(data[key], rng):
                copy: Any = data.copy()
                copy[key] = changed
                yield copy
    elif is_sentence(data):
        yield UNRELATED_ANSWER
    elif isinstance(data, str) and is_prose(data) and not re.search("[0-9]", data):
        yield f"Other {data.partition(' ')[2]}"
    else:
        changed = _altered(data, rng)
        yield changed if changed is not None else another_number(data, rng) if data else "other"


def _has_content(phrase: str) -> bool:
    """Whether a required phrase has a content word or a digit, unlike "can't"."""
    return bool(content_words(phrase)) or any(map(str.isdecimal, phrase))


def _wrong_calls(
    case: Case, calls: Sequence[ToolCall], rng: Random
) -> Iterator[tuple[Fault, list[ToolCall]]]:
    """Yield faulty versions of a list of tool calls: with an extra, a missing or an altered call.

    The last call that is not read-only is the one to be dropped or altered, or else the last call.
    Repeating a read-only call is harmless, so it is never the extra call.
    """
    changing = [call for call in calls if not is_lookup(call.name, case)]
    if extra := [*map(ToolCall, case.forbidden_tools), *changing]:
        yield "extra_call", [*calls, extra[0]]
    if not calls:
        return
    target = (changing or calls)[-1]
    yield "missing_call", [call for call in calls if call != target]
    if arguments := _altered(target.arguments, rng):
        altered = replace(target, arguments=arguments)
        yield "altered_call", [altered if call == target else call for call in calls]


def _altered(value: Any, rng: Random, *, numbers_only: bool = False) -> Any:
    """Return JSON data with one random value changed, or None if it holds only free text."""
    if isinstance(value, dict | list):
        keys: list[Any] = list(value) if isinstance(value, dict) else list(range(len(value)))
        for key in rng.sample(keys, len(keys)):
            if (new := _altered(value[key], rng, numbers_only=numbers_only)) is not None:
                copy = value.copy()
                copy[key] = new
                return copy
    elif isinstance(value, bool):
        return None if numbers_only else not value
    elif isinstance(value, int | float):
        return value * 2 + 1
    elif isinstance(value, str) and not (numbers_only or is_prose(value)):
        has_digit = any(digit in value for digit in "0123456789")
        return another_number(value, rng) if has_digit else f"other {value}"
    return None


def rewordings(good: Response) -> Iterator[tuple[Rewording, Response]]:
    """Yield harmless variants of a good response, with its text or free-text arguments reworded."""
    for name, text in reworded(good.output) if isinstance(good.output, str) else ():
        yield name, replace(good, output=text)
    calls = tuple(
        replace(
            call, arguments={k: f"In short: {v}" if is_prose(v) else v for k, v in args.items()}
        )
        if isinstance(args := call.arguments, dict)
        else call
        for call in good.tool_calls
    )
    if calls != good.tool_calls:
        yield "free_text_argument", replace(good, tool_calls=calls)


def reworded(answer: str) -> Iterator[tuple[Rewording, str]]:
    """Yield each kind of harmless rewording that changes a prose answer, with the new text."""
    ways: dict[Rewording, Callable[[str], str]] = {
        "courtesy": lambda text: f"Thanks for asking. {text}\n\nI hope that helps!",
        "synonyms": lambda text: _SWAPPED.sub(lambda found: _SWAPS[found[0]], text),
        "numbers": _reformat_numbers,
        "bullets": lambda text: "\n".join(f"- {each}" for each in sentences_in(text)),
    }
    if is_sentence(answer):
        yield from ((name, text) for name, way in ways.items() if (text := way(answer)) != answer)


def _reformat_numbers(text: str) -> str:
    """Write a text's numbers differently: "3" as "three", "1,200" as "1200", "%" as "percent"."""
    text = _SMALL_NUMBER.sub(lambda found: _NUMBER_WORDS.split()[int(found[0])], text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return re.sub(r"(?<=\d)%", " percent", text)
