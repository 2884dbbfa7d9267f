"""Checks on an output that is JSON, or text that holds JSON."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Field, JsonValue, field_validator

from evalcore.core.cases import Case
from evalcore.core.text import as_json, listing, lookup, shorten
from evalcore.evals.scorers.patterns import timed_validator
from evalcore.evals.scorers.scorer import Grade, Scorer, ScoringContext, ScoringError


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
    """

    name = "structured"
    cause = "differs"
    uses_reference = True

    ignore: tuple[str, ...] = ()
    ignore_order: bool = False

    def grade_json(self, value: JsonValue, case: Case) -> Grade:
        try:
            expected = as_json(case.expected_output)
        except ValueError:
            raise ScoringError("The expected output is not JSON.") from None
        differences = list(_differences(self._canonical(expected), self._canonical(value), "$"))
        if differences:
            return Grade(0, f"It differs: {listing(differences, 3)}.")
        return Grade(1, "It matches the expected output.")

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


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    """Yield a description of each difference between two JSON values, with its path."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        yield from (f"{path}.{key} is missing" for key in expected if key not in actual)
        yield from (f"{path}.{key} is not expected" for key in actual if key not in expected)
        for key in filter(actual.__contains__, expected):
            yield from _differences(expected[key], actual[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path} has {len(actual)} items, not {len(expected)}"
        else:
            for position, (wanted, given) in enumerate(zip(expected, actual, strict=True)):
                yield from _differences(wanted, given, f"{path}[{position}]")
    elif (wanted := _serialize(expected)) != (given := _serialize(actual)):
        yield f"{path} is {shorten(given, 40)}, not {shorten(wanted, 40)}"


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
