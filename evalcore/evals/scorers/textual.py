"""Checks on an output's text."""

import re
from collections.abc import Callable
from operator import contains
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from evalcore.core.cases import Case
from evalcore.core.classification import label_field
from evalcore.core.numbers import all_numbers_in, numbers_in
from evalcore.core.text import (
    as_text,
    as_typed,
    folded,
    shorten,
    whole_number_bounds,
    without_emphasis,
)
from evalcore.evals.scorers.factual.sentences import plain, sentences_in
from evalcore.evals.scorers.factual.words import is_prose
from evalcore.evals.scorers.patterns import matches
from evalcore.evals.scorers.scorer import Mark, Scorer, ScorerSetup, ScoringContext
from evalcore.evals.scorers.structured import StructuredMatch


class Exact(Scorer):
    """Checks that the output is the expected one, once both are trimmed."""

    name = "exact"
    cause = "differs"
    uses_reference = True

    ignore_case: bool = True

    async def score(self, ctx: ScoringContext) -> Mark:
        expected = ctx.case.expected_output
        if isinstance(expected, dict | list):
            return await StructuredMatch().score(ctx)
        spell = folded if self.ignore_case else str
        same = spell(as_text(ctx.output).strip()) == spell(as_text(expected).strip())
        if same or (not isinstance(expected, str) and (await StructuredMatch().score(ctx)).score):
            return Mark(1, "It matches the expected output.")
        return Mark(0, f"Expected {_quoted(expected)}, got {_quoted(ctx.output)}.")


class Label(Scorer):
    """Checks that the output's `label` field, or else the whole output, is the expected class."""

    name = "label"
    cause = "wrong_label"

    label: str

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        own = {} if case.expected_label is None else {"label": case.expected_label}
        return super().build(label, own | settings, case, setup)

    async def score(self, ctx: ScoringContext) -> Mark:
        field = label_field(ctx.output)
        given = as_text(ctx.output) if field is None else field
        if folded(given.strip()) == folded(self.label.strip()):
            return Mark(1, f"The label is {_quoted(self.label)}.")
        reason = f"Expected the label {_quoted(self.label)}, got {_quoted(given)}."
        if field is None and is_prose(given):
            reason += " An answer in sentences must give its label in a label field."
        return Mark(0, reason)


class Contains(Scorer):
    """Scores the fraction of the phrases that the output holds."""

    name = "contains"
    cause = "missing_fact"

    phrases: list[str] = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Mark:
        missing = [
            phrase for phrase in self.phrases if not _holds(ctx.output, phrase, _with_whole_numbers)
        ]
        reason = f"Missing {_quoted(*missing)}." if missing else "It has every required phrase."
        return Mark(1 - len(missing) / len(self.phrases), reason)


class StatesNumber(Scorer):
    """Checks that the output has a number, in digits or in English words, however it is grouped."""

    name = "number"
    cause = "missing_fact"

    value: Annotated[str, Field(coerce_numbers_to_str=True)]

    @field_validator("value")
    @classmethod
    def _is_one_number(cls, value: str) -> str:
        if len(numbers_in(value)) != 1:
            raise ValueError("must hold one number, in digits")
        return value

    async def score(self, ctx: ScoringContext) -> Mark:
        wanted, text = numbers_in(self.value)[0], " ".join(sentences_in(ctx.output))
        if any(wanted.values & each.values for each in all_numbers_in(plain(text))):
            return Mark(1, f"It states {wanted.text}.")
        return Mark(0, f"It does not state the number in {_quoted(self.value)}.")


class Forbidden(Scorer):
    """Checks that the output holds none of the phrases."""

    name = "forbidden"
    cause = "forbidden_phrase"

    phrases: list[str] = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Mark:
        if found := [phrase for phrase in self.phrases if _holds(ctx.output, phrase)]:
            return Mark(0, f"It says {_quoted(*found)}, which is forbidden.")
        return Mark(1, "It has no forbidden phrase.")


class Regex(Scorer):
    """Checks that the pattern is found in the output or, with `match = false`, that it is not."""

    name = "regex"
    cause = "wrong_format"

    pattern: str
    match: bool = True
    ignore_case: bool = False

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        import regex

        try:
            regex.compile(pattern)
        except regex.error as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        return pattern

    async def score(self, ctx: ScoringContext) -> Mark:
        found = matches(self.pattern, as_text(ctx.output), ignore_case=self.ignore_case)
        verb = "matches" if found else "does not match"
        return Mark(float(found == self.match), f"It {verb} the pattern {self.pattern}")


class Length(Scorer):
    """The trimmed output's length lies in a range, ends included."""

    name = "length"
    cause = "wrong_format"

    min: int = Field(0, ge=0)
    max: int | None = Field(None, ge=0)
    unit: Literal["characters", "words"] = "characters"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if (self.max is None and not self.min) or (self.max is not None and self.max < self.min):
            raise ValueError("needs a min or a max, and min can't be above max")
        return self

    async def score(self, ctx: ScoringContext) -> Mark:
        text = as_text(ctx.output).strip()
        length = len(text.split() if self.unit == "words" else text)
        if length < self.min:
            return Mark(0, f"It has {length:,} {self.unit}, fewer than {self.min:,}.")
        if self.max is not None and length > self.max:
            return Mark(0, f"It has {length:,} {self.unit}, more than {self.max:,}.")
        return Mark(1, f"It has {length:,} {self.unit}.")


def _holds(output: JsonValue, phrase: str, finds: Callable[[str, str], bool] = contains) -> bool:
    """Whether an output holds a phrase, in any letter case, and with or without its emphasis.

    In a structured output, a phrase may lie within one string or span the JSON around it.
    """
    text, wanted = as_typed(folded(as_text(output))), as_typed(folded(phrase))
    if finds(text, wanted) or finds(without_emphasis(text), wanted):
        return True
    parts = list(output.values()) if isinstance(output, dict) else output
    return isinstance(parts, list) and any(_holds(part, phrase, finds) for part in parts)


def _with_whole_numbers(text: str, phrase: str) -> bool:
    """Whether a phrase is in a text, but not inside a longer number, as "30" is in "130"."""
    before, after = whole_number_bounds(phrase)
    if not (before or after):
        return phrase in text
    return bool(re.search(before + re.escape(phrase) + after, text))


def _quoted(*values: JsonValue) -> str:
    return ", ".join(f"“{shorten(value)}”" for value in values)
