"""Helpers for formatting, normalizing, hashing and searching text and JSON values."""

import difflib
import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,3}|~~|`)(?=\S)(.{1,300}?)(?<=\S)\1(?!\w)")
_TO_ASCII = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u202f\u2009\u2011", "''\"\"   -")
_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n?(.*?)```", re.DOTALL)


def storable(value: Any) -> Any:
    """Replace what UTF-8, JSON or a database can't hold: lone surrogates, NUL and NaN."""
    match value:
        case str():
            is_plain = value.isascii() and "\0" not in value
            return value if is_plain else _UNSTORABLE.sub("\ufffd", value)
        case float():
            return value if math.isfinite(value) else None
        case list():
            return [storable(item) for item in value]
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
    return value


def as_text(value: Any, *, indent: int | None = None) -> str:
    """Return a string unchanged, None as an empty string, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def as_json(value: JsonValue) -> JsonValue:
    """Parse a string as JSON, bare or in a code fence, or raise ValueError. Return others as is."""
    if not isinstance(value, str):
        return value
    fenced = _FENCE.fullmatch(value.strip())
    try:
        parsed: JsonValue = json.loads(
            fenced[1] if fenced else value, parse_constant=_reject_constant
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return parsed


def as_structure(value: JsonValue) -> dict[str, JsonValue] | list[JsonValue] | None:
    """Return a JSON object or array, parsed if it comes as text, or None for any other value."""
    with suppress(ValueError):
        if isinstance(data := as_json(value), dict | list):
            return data
    return None


def _reject_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def lookup(value: Any, path: str) -> Any:
    """Return the value at a dotted path such as `choices.0.text`, or raise LookupError."""
    for step in filter(None, path.split(".")):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise KeyError(step)
    return value


def digest(*values: Any) -> str:
    """Hash JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def shorten(value: Any, width: int = 80) -> str:
    """Format a value on one line, truncated to `width` characters."""
    line = " ".join(as_text(value).split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Format a number with its noun, as `1 case` or `1,200 cases`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 10) -> str:
    """Join the first `most` names with commas, and count the rest: `a, b and 3 more`."""
    everything = list(names)
    rest = len(everything) - most
    return ", ".join(everything[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def folded(text: str) -> str:
    """Normalize a text for comparisons that ignore letter case and Unicode composition."""
    return unicodedata.normalize("NFC", text.casefold())


def as_typed(text: str) -> str:
    """Replace curly quotes, non-breaking spaces and non-breaking hyphens with ASCII ones."""
    return text.translate(_TO_ASCII)


def without_emphasis(text: str) -> str:
    """Strip Markdown's bold, italic, strikethrough and inline code markers."""
    return _EMPHASIS.sub(lambda match: without_emphasis(match[2]), text)


def whole_number_bounds(phrase: str) -> tuple[str, str]:
    """Return the patterns to put before and after a phrase, so that "30" is not found in "130"."""
    before = r"(?<!\d)(?<!\d[.,])(?<![^\w.]\.)(?<!^\.)" if phrase[:1].isdecimal() else ""
    after = r"(?:[.,]00?)?(?![.,]?\d)" if phrase[-1:].isdecimal() else ""
    return before, after


def inline(value: Any, depth: int = 4) -> str:
    """Format a JSON value on one line without quotes, as `[(number=17, date=Monday)]`."""
    if depth and isinstance(value, dict):
        return f"({', '.join(f'{key}={inline(item, depth - 1)}' for key, item in value.items())})"
    if depth and isinstance(value, list):
        return f"[{', '.join(inline(item, depth - 1) for item in value)}]"
    return as_text(value)


def words_in(text: str) -> set[str]:
    """Return a text's distinct words, in lower case."""
    return set(re.findall(r"[^\W_]+", text.casefold()))


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value, except the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.75) -> str:
    """Return " Did you mean “X”?" for the closest known name, or "" if none is close."""
    by_folded = {folded(each): each for each in known}
    close = difflib.get_close_matches(folded(name), by_folded, 1, cutoff=cutoff)
    return f" Did you mean “{by_folded[close[0]]}”?" if close else ""
