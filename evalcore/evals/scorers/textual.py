"""Checks on an output's text."""

import re
from collections.abc import Callable
from dataclasses import replace
from operator import contains
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from evalcore.core.cases import Case
from evalcore.core.classification import label_field
from evalcore.core.messages import Response
from evalcore.core.numbers import Quantity, quantities_in
from evalcore.core.text import (
    as_structure,
    as_text,
    as_typed,
    folded,
    shorten,
    whole_number_bounds,
    without_emphasis,
)
from evalcore.core.words import ENGLISH, language_of
from evalcore.evals.scorers.factual.sentences import plain, sentences_in
from evalcore.evals.scorers.factual.words import is_prose
from evalcore.evals.scorers.patterns import matches
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext
from evalcore.evals.scorers.structured import StructuredMatch


class Exact(Scorer):
    """Checks that the output equals the expected output, ignoring surrounding whitespace.

    Of a scenario, it reads the last reply.
    """

    name = "exact"
    cause = "differs"
    uses_reference = True

    ignore_case: bool = True

    async def score(self, ctx: ScoringContext) -> Grade:
        expected = ctx.case.expected_output
        if transcript := ctx.response.transcript:
            ctx = replace(ctx, response=Response(transcript[-1].content))
        if as_structure(expected) is not None:
            return await StructuredMatch().score(ctx)
        normalize = folded if self.ignore_case else str
        same = normalize(as_text(ctx.output).strip()) == normalize(as_text(expected).strip())
        if same or (not isinstance(expected, str) and (await StructuredMatch().score(ctx)).score):
            return Grade(1, "It matches the expected output.")
        return Grade(0, f"Expected {_quoted(expected)}, got {_quoted(ctx.output)}.")


class Label(Scorer):
    """Checks that the output's `label` field, or else the whole output, is the expected class."""

    name = "label"
    cause = "wrong_label"

    label: str

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        defaults = {} if case.expected_label is None else {"label": case.expected_label}
        return super().build(label, defaults | settings, case, setup)

    async def score(self, ctx: ScoringContext) -> Grade:
        field = label_field(ctx.output)
        given = as_text(ctx.output) if field is None else field
        if folded(given.strip()) == folded(self.label.strip()):
            return Grade(1, f"The label is {_quoted(self.label)}.")
        reason = f"Expected the label {_quoted(self.label)}, got {_quoted(given)}."
        if field is None and is_prose(given):
            reason += " An answer in sentences must give its label in a label field."
        return Grade(0, reason)


class Contains(Scorer):
    """Scores the fraction of the phrases that the output contains."""

    name = "contains"
    cause = "missing_fact"

    phrases: list[str] = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Grade:
        missing = [
            phrase
            for phrase in self.phrases
            if not _contains_phrase(ctx.output, phrase, _contains_whole_numbers)
        ]
        reason = f"Missing {_quoted(*missing)}." if missing else "It has every required phrase."
        return Grade(1 - len(missing) / len(self.phrases), reason)


class StatesNumber(Scorer):
    """Checks that the output states a number with its sign, scale and unit, in any notation."""

    name = "number"
    cause = "missing_fact"

    value: Annotated[str, Field(coerce_numbers_to_str=True)]

    @field_validator("value")
    @classmethod
    def _validate_value(cls, value: str) -> str:
        if len(_written_in_digits(value, ENGLISH)) != 1:
            raise ValueError("must hold one number, in digits")
        return value

    async def score(self, ctx: ScoringContext) -> Grade:
        if (language := language_of(as_text(ctx.output))) == ENGLISH:  # Or too short to tell.
            language = language_of(f"{as_text(ctx.case.input)} {as_text(ctx.output)}")
        wanted = _written_in_digits(self.value, language)
        for sentence in map(plain, sentences_in(ctx.output)):
            if same := [
                each for each in quantities_in(sentence, language) if each.equals(wanted[0])
            ]:
                return Grade(1, f"It states {same[0].text}.")
        return Grade(0, f"It does not state the number in {_quoted(self.value)}.")


class Forbidden(Scorer):
    """Checks that the output contains none of the phrases."""

    name = "forbidden"
    cause = "forbidden_phrase"

    phrases: list[str] = Field(min_length=1)

    async def score(self, ctx: ScoringContext) -> Grade:
        if found := [phrase for phrase in self.phrases if _contains_phrase(ctx.output, phrase)]:
            return Grade(0, f"It says {_quoted(*found)}, which is forbidden.")
        return Grade(1, "It has no forbidden phrase.")


class Regex(Scorer):
    """Checks that the pattern is found in the output or, with `match = false`, that it is not."""

    name = "regex"
    cause = "wrong_format"

    pattern: str
    match: bool = True
    ignore_case: bool = False

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str) -> str:
        import regex

        try:
            regex.compile(pattern)
        except regex.error as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        return pattern

    async def score(self, ctx: ScoringContext) -> Grade:
        found = matches(self.pattern, as_text(ctx.output), ignore_case=self.ignore_case)
        verb = "matches" if found else "does not match"
        return Grade(float(found == self.match), f"It {verb} the pattern {self.pattern}")


class Length(Scorer):
    """Checks that the trimmed output's length is between `min` and `max`, inclusive."""

    name = "length"
    cause = "wrong_format"

    min: int = Field(0, ge=0)
    max: int | None = Field(None, ge=0)
    unit: Literal["characters", "words"] = "characters"

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if (self.max is None and not self.min) or (self.max is not None and self.max < self.min):
            raise ValueError("needs a min or a max, and min can't be above max")
        return self

    async def score(self, ctx: ScoringContext) -> Grade:
        text = as_text(ctx.output).strip()
        length = len(text.split() if self.unit == "words" else text)
        if length < self.min:
            return Grade(0, f"It has {length:,} {self.unit}, fewer than {self.min:,}.")
        if self.max is not None and length > self.max:
            return Grade(0, f"It has {length:,} {self.unit}, more than {self.max:,}.")
        return Grade(1, f"It has {length:,} {self.unit}.")


def _written_in_digits(text: str, language: str) -> list[Quantity]:
    return [each for each in quantities_in(text, language) if re.search(r"\d", each.text)]


def _contains_phrase(
    output: JsonValue, phrase: str, search: Callable[[str, str], bool] = contains
) -> bool:
    """Whether an output contains a phrase, ignoring letter case and Markdown emphasis.

    In a structured output, the phrase may be within one string or span the JSON around it.
    """
    text, wanted = as_typed(folded(as_text(output))), as_typed(folded(phrase))
    if search(text, wanted) or search(without_emphasis(text), wanted):
        return True
    parts = list(output.values()) if isinstance(output, dict) else output
    return isinstance(parts, list) and any(_contains_phrase(part, phrase, search) for part in parts)


def _contains_whole_numbers(text: str, phrase: str) -> bool:
    """Whether a phrase is in a text, but not inside a longer number, as "30" is in "130"."""
    before, after = whole_number_bounds(phrase)
    if not (before or after):
        return phrase in text
    return bool(re.search(before + re.escape(phrase) + after, text))


def _quoted(*values: JsonValue) -> str:
    """Shorten each value, put it in quotation marks, and join them with commas."""
    return ", ".join(f"“{shorten(value)}”" for value in values)
