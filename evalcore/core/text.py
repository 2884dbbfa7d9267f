"""Text and JSON values, as every layer needs them."""

import difflib
import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import JsonValue

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,3}|~~|`)(?=\S)(.{1,300}?)(?<=\S)\1(?!\w)")
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u202f\u2009\u2011", "''\"\"   -")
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
    """Return a string as it is, nothing as an empty string, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def as_json(value: JsonValue) -> JsonValue:
    """Parse a model's text as JSON, bare or in one code fence. Raise ValueError if it isn't."""
    if not isinstance(value, str):
        return value
    fenced = _FENCE.fullmatch(value.strip())
    try:
        parsed: JsonValue = json.loads(fenced[1] if fenced else value, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return parsed


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def lookup(value: Any, path: str) -> Any:
    """Follow a dotted path such as `choices.0.text`. Raise LookupError where it leads nowhere."""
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
    """Put a value on one line of at most `width` characters."""
    line = " ".join(as_text(value).split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Write `1 case` or `1,200 cases`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 10) -> str:
    """Name the first few, and count the rest."""
    everything = list(names)
    rest = len(everything) - most
    return ", ".join(everything[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def folded(text: str) -> str:
    """Spell a text so that letter case and Unicode composition make no difference."""
    return unicodedata.normalize("NFC", text.casefold())


def as_typed(text: str) -> str:
    """Replace curly quotes, and spaces and hyphens that don't break, with those people type."""
    return text.translate(_AS_TYPED)


def without_emphasis(text: str) -> str:
    """Return Markdown as it is read, without the marks of bold, italic, struck or code text."""
    return _EMPHASIS.sub(lambda found: without_emphasis(found[2]), text)


def whole_number_bounds(phrase: str) -> tuple[str, str]:
    """Return the patterns to put before and after a phrase, so that "30" is not found in "130"."""
    before = r"(?<!\d)(?<!\d[.,])(?<![^\w.]\.)(?<!^\.)" if phrase[:1].isdecimal() else ""
    after = r"(?:[.,]00?)?(?![.,]?\d)" if phrase[-1:].isdecimal() else ""
    return before, after


def inline(value: Any, depth: int = 4) -> str:
    """Write a JSON value on one line without quotes, as `[(number=17, date=Monday)]`."""
    if depth and isinstance(value, dict):
        return f"({', '.join(f'{key}={inline(item, depth - 1)}' for key, item in value.items())})"
    if depth and isinstance(value, list):
        return f"[{', '.join(inline(item, depth - 1) for item in value)}]"
    return as_text(value)


def words_in(text: str) -> set[str]:
    """Return a text's distinct words, in lower case."""
    return set(re.findall(r"[^\W_]+", text.casefold()))


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value, keys aside."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.75) -> str:
    """Return a sentence, with a space before it, that offers the nearest known name, if any."""
    spelt = {folded(each): each for each in known}
    close = difflib.get_close_matches(folded(name), spelt, 1, cutoff=cutoff)
    return f" Did you mean “{spelt[close[0]]}”?" if close else ""
