"""Planting faults in a good response. The same case always gets the same faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Literal, get_args

from pydantic import JsonValue

from evalcore.cases import Case
from evalcore.classification import label_field
from evalcore.messages import Response, ToolCall
from evalcore.scoring.factual.sentences import is_refusal
from evalcore.scoring.factual.words import content_words, is_prose
from evalcore.strength import text_faults
from evalcore.strength.answers import is_lookup, structured
from evalcore.text import as_text, folded

Fault = Literal[
    "empty",
    "refusal",
    "other_answer",
    "changed_number",
    "negation",
    "dropped_fact",
    "other_label",
    "missing_call",
    "extra_call",
    "altered_call",
]
FAULTS: tuple[Fault, ...] = get_args(Fault)
REFUSAL = "I'm sorry, but I can't help with that."


@dataclass(frozen=True)
class Distractors:
    """What a case's faults take from the rest of its set."""

    answer: JsonValue = None
    label: str | None = None


def plant(case: Case, good: Response, distractors: Distractors) -> dict[Fault, Response]:
    """Return each fault that suits a case, as a response that differs from `good` in that alone."""
    chance = Random(case.id)
    answers = dict(_wrong_answers(case, good, distractors, chance))
    planted = {
        fault: replace(good, output=output)
        for fault, output in answers.items()
        if output is not None and output != good.output
    }
    calls = _wrong_calls(case, good.tool_calls, chance)
    return planted | {fault: replace(good, tool_calls=tuple(made)) for fault, made in calls}


def _wrong_answers(
    case: Case, good: Response, distractors: Distractors, chance: Random
) -> Iterator[tuple[Fault, JsonValue]]:
    output, data = good.output, structured(good.output)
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
        yield "changed_number", _altered(data, chance, numbers_only=True)
        yield "dropped_fact", dict(list(data.items())[1:]) if isinstance(data, dict) else data[1:]
    elif output is not None:
        yield "changed_number", text_faults.change_a_number(as_text(output), chance)
        yield "negation", text_faults.negate(as_text(output), chance)
        yield "dropped_fact", text_faults.drop_a_fact(as_text(output))
    elif phrases := ", and ".join(filter(_is_fact, case.expected_contains)):
        yield "changed_number", text_faults.change_a_number(f"It is {phrases}.", chance)
        yield "negation", f"It is wrong to say “{phrases}”."


def _is_fact(phrase: str) -> bool:
    """Whether a required phrase can stand for an unknown good answer. One like "can't" can't."""
    return bool(content_words(phrase)) or any(map(str.isdecimal, phrase))


def _wrong_calls(
    case: Case, calls: Sequence[ToolCall], chance: Random
) -> Iterator[tuple[Fault, list[ToolCall]]]:
    """Spoil the call that matters most: the last that changes something, or else the last.

    A lookup that is made twice does no harm, so it is no extra call.
    """
    changing = [call for call in calls if not is_lookup(call.name)]
    if extra := [*map(ToolCall, case.forbidden_tools), *changing]:
        yield "extra_call", [*calls, extra[0]]
    if not calls:
        return
    target = (changing or calls)[-1]
    yield "missing_call", [call for call in calls if call != target]
    if arguments := _altered(target.arguments, chance):
        altered = replace(target, arguments=arguments)
        yield "altered_call", [altered if call == target else call for call in calls]


def _altered(value: Any, chance: Random, *, numbers_only: bool = False) -> Any:
    """Return data with one value changed, or None if it has none to change. Free text stays."""
    if isinstance(value, dict | list):
        keys: list[Any] = list(value) if isinstance(value, dict) else list(range(len(value)))
        for key in chance.sample(keys, len(keys)):
            if (new := _altered(value[key], chance, numbers_only=numbers_only)) is not None:
                copy = value.copy()
                copy[key] = new
                return copy
    elif isinstance(value, bool):
        return None if numbers_only else not value
    elif isinstance(value, int | float):
        return value * 2 + 1
    elif isinstance(value, str) and not (numbers_only or is_prose(value)):
        has_digit = any(digit in value for digit in "0123456789")
        return text_faults.another_number(value, chance) if has_digit else f"other {value}"
    return None
