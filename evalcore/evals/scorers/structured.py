"""Checks on an output that is JSON, or text that holds JSON."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Field, JsonValue, field_validator

from evalcore.core.cases import Case
from evalcore.core.text import as_json, listing, lookup, shorten
from evalcore.evals.scorers.patterns import timed_validator
from evalcore.evals.scorers.scorer import Mark, Scorer, ScoringContext, ScoringError


class JsonScorer(Scorer):
    """A check on the output as JSON. An output that doesn't parse scores 0."""

    async def score(self, ctx: ScoringContext) -> Mark:
        try:
            value = as_json(ctx.output)
        except ValueError as error:
            return Mark(0, f"It is not valid JSON: {error}.")
        return self.mark_json(value, ctx.case)

    def mark_json(self, value: JsonValue, case: Case) -> Mark:
        raise NotImplementedError


class ValidJson(JsonScorer):
    """Checks that it parses and has the keys or dotted paths. In an array, each item needs them."""

    name = "json"
    cause = "wrong_format"

    required_keys: tuple[str, ...] = ()

    def mark_json(self, value: JsonValue, case: Case) -> Mark:
        items = value if isinstance(value, list) and value else [value]
        missing = [key for key in self.required_keys if not all(_has(item, key) for item in items)]
        if missing:
            return Mark(0.5, f"It is valid JSON, but lacks {listing(missing)}.")
        return Mark(1, "It is valid JSON.")


class JsonSchema(JsonScorer):
    """Checks it against a JSON Schema. A `$ref` to another document is never fetched."""

    name = "json_schema"
    cause = "wrong_format"

    json_schema: dict[str, Any] = Field(alias="schema")

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        import jsonschema

        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"is not a JSON Schema ({error.message})") from None
        return schema

    def mark_json(self, value: JsonValue, case: Case) -> Mark:
        import jsonschema
        from referencing.exceptions import Unresolvable

        validator = timed_validator(self.json_schema)
        try:
            fault = jsonschema.exceptions.best_match(validator.iter_errors(value))
        except Unresolvable as error:
            raise ScoringError(f"The schema refers to {error.ref}, which is not in it.") from None
        if fault:
            return Mark(0, f"At {fault.json_path}: {shorten(fault.message, 200)}.")
        return Mark(1, "It follows the schema.")


class StructuredMatch(JsonScorer):
    """Compares the output with the expected one, as data.

    It equals the expected output as data.

    `ignore` takes key names, which match at any depth, and dotted paths that skip array positions.
    """

    name = "structured"
    cause = "differs"
    uses_reference = True

    ignore: tuple[str, ...] = ()
    ignore_order: bool = False

    def mark_json(self, value: JsonValue, case: Case) -> Mark:
        try:
            expected = as_json(case.expected_output)
        except ValueError:
            raise ScoringError("The expected output is not JSON.") from None
        differences = list(_differences(self._canonical(expected), self._canonical(value), "$"))
        if differences:
            return Mark(0, f"It differs: {listing(differences, 3)}.")
        return Mark(1, "It matches the expected output.")

    def _canonical(self, value: Any, path: str = "") -> Any:
        if isinstance(value, dict):
            return {
                key: self._canonical(item, f"{path}{key}.")
                for key, item in value.items()
                if key not in self.ignore and path + key not in self.ignore
            }
        if isinstance(value, list):
            items = [self._canonical(item, path) for item in value]
            return sorted(items, key=_spelling) if self.ignore_order else items
        return int(value) if isinstance(value, float) and value.is_integer() else value


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        yield from (f"{path}.{key} is missing" for key in expected if key not in actual)
        yield from (f"{path}.{key} is not expected" for key in actual if key not in expected)
        for key in filter(actual.__contains__, expected):
            yield from _differences(expected[key], actual[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path} has {len(actual)} items, not {len(expected)}"
        else:
            for position, (ours, theirs) in enumerate(zip(expected, actual, strict=True)):
                yield from _differences(ours, theirs, f"{path}[{position}]")
    elif _spelling(expected) != _spelling(actual):
        yield f"{path} is {shorten(_spelling(actual), 40)}, not {shorten(_spelling(expected), 40)}"


def _spelling(value: Any) -> str:
    """Compare by this, since Python holds that True equals 1."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _has(value: JsonValue, key: str) -> bool:
    if isinstance(value, dict) and key in value:
        return True
    try:
        lookup(value, key)
    except LookupError:
        return False
    return True
