"""Matching users' regular expressions under a time limit, on their own and in a JSON Schema."""

from collections.abc import Callable, Iterator
from typing import Any

from evalcore.evals.scorers.scorer import ScoringError

REGEX_SECONDS = 2
_BY_KEY_PATTERNS = ("additionalProperties", "unevaluatedProperties")


def matches(pattern: str, text: str, *, ignore_case: bool = False) -> bool:
    """Whether a pattern is found in a text. Raise ScoringError if the search times out."""
    import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

    flags = regex.IGNORECASE if ignore_case else 0
    try:
        return bool(regex.search(pattern, text, flags, timeout=REGEX_SECONDS))
    except TimeoutError:
        raise ScoringError(f"The pattern took more than {REGEX_SECONDS} s.") from None


def timed_validator(schema: dict[str, Any]) -> Any:
    """Return a JSON Schema validator whose patterns time out, and that fetches no remote `$ref`."""
    import jsonschema
    from referencing import Registry

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not matches(wanted, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    dialect = jsonschema.validators.validator_for(schema)
    built_in = dialect.VALIDATORS
    keywords = {
        name: _with_keys_matched(built_in[name]) for name in _BY_KEY_PATTERNS if name in built_in
    }
    keywords |= {"pattern": pattern, "patternProperties": _pattern_properties}
    timed = jsonschema.validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    # A `$ref` to a part that names its dialect would switch back to that dialect's own validator.
    return timed({k: v for k, v in schema.items() if k != "$schema"}, registry=Registry())


def _pattern_properties(validator: Any, by_pattern: Any, value: Any, _: Any) -> Iterator[Exception]:
    """Validate the `patternProperties` keyword, with a time limit on each pattern."""
    for pattern, part in by_pattern.items() if isinstance(value, dict) else ():
        for key in (key for key in value if matches(pattern, key)):
            yield from validator.descend(value[key], part, path=key, schema_path=pattern)


def _with_keys_matched(keyword: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a keyword's validator so that it doesn't run `patternProperties` without a time limit.

    The keys that match those patterns are passed to the validator as ordinary `properties`.
    """

    def check(validator: Any, setting: Any, value: Any, schema: dict[str, Any]) -> Any:
        patterns, keys = (
            schema.get("patternProperties", {}),
            value if isinstance(value, dict) else {},
        )
        covered = {key: True for key in keys if any(matches(each, key) for each in patterns)}
        listed = {name: part for name, part in schema.items() if name != "patternProperties"}
        listed["properties"] = covered | schema.get("properties", {})
        return keyword(validator, setting, value, listed)

    return check
