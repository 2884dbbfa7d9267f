"""Checks on an output that is JSON, or text that holds JSON."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import Field, JsonValue, field_validator

from evalcore.core.cases import Case
from evalcore.core.numbers import Quantity, quantities_in
from evalcore.core.text import as_json, as_structure, as_text, folded, listing, lookup, shorten
from evalcore.core.words import ENGLISH, language_of
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.factual.sentences import sentences_in
from evalcore.evals.scorers.patterns import timed_validator
from evalcore.evals.scorers.scorer import Grade, Scorer, ScoringContext, ScoringError

MIN_SENTENCE_WORDS = 6
_SYMBOLS = re.compile(r"\w+|[^\w\s,.;:'\"()-]|(?<=\w)-$")
"""The words of a text, and its signs other than punctuation."""


class JsonScorer(Scorer):
    """A check on the output as JSON. An output that doesn't parse scores 0."""

    async def score(self, ctx: ScoringContext) -> Grade:
        try:
            value = as_json(ctx.output)
        except ValueError as error:
            return Grade(0, f"It is not valid JSON: {error}.")
        return self.grade_json(value, ctx.case)

    def grade_json(self, value: JsonValue, case: Case) -> Grade:
        """Grade the parsed output."""
        raise NotImplementedError


class ValidJson(JsonScorer):
    """Checks that the output is JSON with the required keys or dotted paths, in each array item."""

    name = "json"
    cause = "wrong_format"

    required_keys: tuple[str, ...] = ()

    def grade_json(self, value: JsonValue, case: Case) -> Grade:
        items = value if isinstance(value, list) and value else [value]
        missing = [
            key for key in self.required_keys if not all(_has_path(item, key) for item in items)
        ]
        if missing:
            return Grade(0.5, f"It is valid JSON, but lacks {listing(missing)}.")
        return Grade(1, "It is valid JSON.")


class JsonSchema(JsonScorer):
    """Checks the output against a JSON Schema. A `$ref` to another document is never fetched."""

    name = "json_schema"
    cause = "wrong_format"

    json_schema: dict[str, Any] = Field(alias="schema")

    @field_validator("json_schema")
    @classmethod
    def _validate_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        import jsonschema

        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"is not a JSON Schema ({error.message})") from None
        return schema

    def grade_json(self, value: JsonValue, case: Case) -> Grade:
        import jsonschema
        from referencing.exceptions import Unresolvable

        validator = timed_validator(self.json_schema)
        try:
            violation = jsonschema.exceptions.best_match(validator.iter_errors(value))
        except Unresolvable as error:
            raise ScoringError(f"The schema refers to {error.ref}, which is not in it.") from None
        if violation:
            return Grade(0, f"At {violation.json_path}: {shorten(violation.message, 200)}.")
        return Grade(1, "It follows the schema.")


class StructuredMatch(JsonScorer):
    """Checks that the output equals the expected output, when both are parsed as JSON.

    `ignore` takes key names, which match at any depth, and dotted paths that skip array positions.
    With `by_type`, each value is compared in the way that suits it: see `_is_equivalent`.
    """

    name = "structured"
    cause = "differs"
    uses_reference = True

    ignore: tuple[str, ...] = ()
    ignore_order: bool = False
    by_type: bool = False

    async def score(self, ctx: ScoringContext) -> Grade:
        grade = await super().score(ctx)
        if grade.fields or grade.score:
            return grade
        expected = self._canonical(as_structure(ctx.case.expected_output))
        return replace(grade, fields=dict.fromkeys(_field_names(expected), False))

    def grade_json(self, value: JsonValue, case: Case) -> Grade:
        try:
            expected = as_json(case.expected_output)
        except ValueError:
            raise ScoringError("The expected output is not JSON.") from None
        expected, same = self._canonical(expected), _is_equivalent if self.by_type else _is_equal
        differences = dict(_differences(expected, self._canonical(value), "$", same))
        wrong = {re.sub(r"\[\d+\]", "", path) + "." for path in differences}
        fields = {
            name: not any(f"$.{name}.".startswith(path) for path in wrong)
            for name in _field_names(expected)
        }
        if differences:
            found = (f"{path} {how}" for path, how in differences.items())
            return Grade(0, f"It differs: {listing(found, 3)}.", fields=fields)
        return Grade(1, "It matches the expected output.", fields=fields)

    def _canonical(self, value: Any, path: str = "") -> Any:
        """Normalize JSON for comparison: drop ignored keys, and sort lists if order is ignored."""
        if isinstance(value, dict):
            return {
                key: self._canonical(item, f"{path}{key}.")
                for key, item in value.items()
                if key not in self.ignore and path + key not in self.ignore
            }
        if isinstance(value, list):
            items = [self._canonical(item, path) for item in value]
            return sorted(items, key=_serialize) if self.ignore_order else items
        return int(value) if isinstance(value, float) and value.is_integer() else value


def _differences(
    expected: Any, actual: Any, path: str, same: Callable[[Any, Any], bool]
) -> Iterator[tuple[str, str]]:
    """Yield the path of each difference between two JSON values, and what is wrong there."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        yield from ((f"{path}.{key}", "is missing") for key in expected if key not in actual)
        yield from ((f"{path}.{key}", "is not expected") for key in actual if key not in expected)
        for key in filter(actual.__contains__, expected):
            yield from _differences(expected[key], actual[key], f"{path}.{key}", same)
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield path, f"has {len(actual)} items, not {len(expected)}"
        else:
            for position, (wanted, given) in enumerate(zip(expected, actual, strict=True)):
                yield from _differences(wanted, given, f"{path}[{position}]", same)
    elif not same(expected, actual):
        yield path, f"is {shorten(_serialize(actual), 40)}, not {shorten(_serialize(expected), 40)}"


def _field_names(value: Any, path: str = "") -> list[str]:
    """List the dotted path of each field of a JSON value, without array positions."""
    if isinstance(value, dict) and value:
        parts = [_field_names(item, f"{path}{key}.") for key, item in value.items()]
    elif isinstance(value, list) and value:
        parts = [_field_names(item, path) for item in value]
    else:
        return [path[:-1]] if path else []
    return list(dict.fromkeys(name for part in parts for name in part))


def _is_equal(expected: Any, actual: Any) -> bool:
    return _serialize(expected) == _serialize(actual)


def _is_equivalent(expected: Any, actual: Any) -> bool:
    """Whether two values of a field mean the same.

    An amount or a date may be in any notation. A sentence may be reworded, as a key fact may. Any
    other text, such as a name, an address or an id, may differ only in case and punctuation.
    """
    types = {type(expected), type(actual)}
    if str not in types or not types <= {str, int, float}:
        return _is_equal(expected, actual)
    wanted, given = as_text(expected).strip(), as_text(actual).strip()
    language = language_of(f"{wanted} {given}")
    one, other = (_sole_quantity(each, language) for each in (expected, actual))
    is_id = isinstance(expected, str) and wanted.isdecimal()
    if one and other and wanted != given and not is_id:
        if one.dates or other.dates:
            return bool(one.dates & other.dates) and min(len(one.dates), len(other.dates)) == 1
        return one.equals(other)
    if len(wanted.split()) >= MIN_SENTENCE_WORDS and wanted.endswith((".", "!", "?")):
        facts = [Answer("", given, language).match([each]) for each in sentences_in(wanted)]
        return wanted == given or all(each.outcome == "stated" for each in facts)
    return _SYMBOLS.findall(folded(wanted)) == _SYMBOLS.findall(folded(given))


def _sole_quantity(value: str | float, language: str) -> Quantity | None:
    """Return the quantity that is all of a value, if there is one. JSON's notation is English."""
    text, language = as_text(value).strip(), language if isinstance(value, str) else ENGLISH
    return next((each for each in quantities_in(text, language) if each.text == text), None)


def _serialize(value: Any) -> str:
    """Serialize a value for comparison. Comparing values directly would treat True as 1."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _has_path(value: JsonValue, key: str) -> bool:
    """Whether a JSON value has this key or dotted path."""
    if isinstance(value, dict) and key in value:
        return True
    try:
        lookup(value, key)
    except LookupError:
        return False
    return True
