"""Python's regular expressions, as JavaScript reads them with no flags."""

import re

_END = r"(?![\s\S])"
_SPELT_OTHERWISE = {"$": rf"(?=\n?{_END})", r"\Z": _END, r"\A": "^", ".": r"[^\n]"}
_SHARED_ESCAPE = r"\\[^A-Za-z0-9]|\\[dDsSwWnrtf]"
_TOKEN = re.compile(
    rf"""
      {_SHARED_ESCAPE} | \\[bBAZ]
    | \[\^?+ (?: {_SHARED_ESCAPE} | [^\[\]\\] )++ \]
    | \(\?(?:[:=!]|<[=!]) | \((?![?*])
    | (?: [*+?] | \{{\d+(?:,\d*)?\}} ) \??+ (?!\+)
    | [^\\\[({{*+?]
    """,
    re.VERBOSE,
)
_UNICODE_CLASSES = (r"\w", r"\W", r"\d", r"\D", r"\b", r"\B")


def in_javascript(pattern: str, *, lower_case: bool) -> str | None:
    """Translate a pattern, or return None if it uses syntax that the two languages don't share.

    With `lower_case`, it is for a text that has been put in lower case.
    """
    tokens = _TOKEN.findall(pattern)
    if not tokens or "".join(tokens) != pattern or max(pattern) > "\uffff":
        return None
    if lower_case:
        tokens = [re.sub(r"(\\.)|.", lambda m: m[1] or m[0].lower(), each) for each in tokens]
    return "".join(_SPELT_OTHERWISE.get(token, token) for token in tokens)


def has_unicode_class(pattern: str) -> bool:
    """Return whether a pattern has a class that JavaScript limits to ASCII."""
    return any(each in _UNICODE_CLASSES for each in re.findall(r"\\.", pattern))
