"""Guessing which field of a case an unknown key was meant to be."""

import difflib
import re
from functools import lru_cache

from evalcore.core.errors import InputError

_REQUIRES = r"\b(expect|must|should|requir)"
_FORBIDS = r"\b((not|never|avoid)\b|forbid|bann|disallow|prohibit|exclud)"
_TOOLS = r"\b(tool|call|function|action)"
_PHRASES = r"\bi?(contain|includ|say|mention|phrase|keyword|word|substring)"
_CHECK_PATTERNS = (
    ("forbidden_tools", _FORBIDS, _TOOLS),
    ("must_not_contain", _FORBIDS, rf"{_PHRASES}|{_REQUIRES}|^(forbidden|banned)$|^exclud"),
    ("expected_tools", _REQUIRES, _TOOLS),
    ("expected_contains", rf"{_REQUIRES}|^i?contains( all| any)?$", _PHRASES),
    ("expected_facts", rf"{_REQUIRES}|^key", r"\b(facts?|points?)\b"),
    ("expected_label", _REQUIRES, r"\b(label|class|intent)"),
    ("expected_passages", _REQUIRES, r"\b(passage|doc|source|chunk|context|retriev)"),
    ("expected_output", _REQUIRES, r"\b(out|answer|response|reply|result|json|text|be\b)|^\w+ed$"),
    ("scorers", rf"{_REQUIRES}|^assert", r"\b(assert|regex|pattern|match|schema|length)"),
)
"""Each check field, with two patterns. A key that matches both probably means that field."""
_SYNONYMS = {
    **dict.fromkeys(("answer", "reference", "ideal", "ground truth", "output"), "expected_output"),
    **dict.fromkeys(("question", "prompt", "query"), "input"),
    "label": "expected_label",
    "criteria": "rubric",
    "tools": "expected_tools",
    "checks": "scorers",
}
"""In a golden file these keys probably mean a field. In another table they may be plain data."""


@lru_cache(maxsize=1024)
def check_meant_by(key: str, checks: tuple[str, ...]) -> str | None:
    """Return the check field that a key such as `must_call` probably means, or None."""
    words = _key_words(key)
    matching = (
        field
        for field, *patterns in _CHECK_PATTERNS
        if all(re.search(pattern, words) for pattern in patterns)
    )
    any_expectation = "rubric" if re.match(r"expect|(must|should)(nt?)?\b", words) else None
    return next(matching, None) or _closest_field(words, checks, 0.85) or any_expectation


def unknown_key_error(key: str, fields: tuple[str, ...], checks: tuple[str, ...]) -> InputError:
    """Return the error for a key that is not a field, suggesting the likeliest field."""
    words = _key_words(key)
    meant = (
        check_meant_by(key, checks) or _SYNONYMS.get(words) or _closest_field(words, fields, 0.75)
    )
    suggestion = f" Did you mean {meant!r}?" if meant else ""
    return InputError(f"{key!r} is not a field.{suggestion} Other data belongs under 'metadata'.")


def _key_words(key: str) -> str:
    """Split a key such as `mustNotCall` or `must_not_call` into lower-case words."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", key)).lower()


def _closest_field(words: str, fields: tuple[str, ...], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(words.replace(" ", "_"), fields, 1, cutoff)), None)
