"""Edge cases: messages whose length, form or language is unusual for these logs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from evalcore.topics.languages import language_outliers

LONG_CHARACTERS, LONG_TIMES_MEDIAN = 500, 5
SHORT_CHARACTERS = 5
ORDINARY_SHARE = 0.1
"""A trait that more of the messages have is how these users write, not an edge case."""
CHARACTERS_READ = 1000

MALFORMED = {
    "has broken characters": r"[\ufffd\x01-\x08\x0b\x0e-\x1f]|Ã[\x80-\xbf]|â€",
    "holds markup, data or a stack trace": r"</\w+>|!\[.*\]\(|\{\{.*\}\}|^\s*[{\[]\s*[\"{]|"
    r"Traceback \(most|\n\s+at \w|^=\w+\(|;\s*--|\[object Object\]",
    "repeats one key or word over and over": r"([^\s\d=_*#.-])\1{7}|\b(\w+)( \2\b){4}",
}
LANGUAGE_TRAITS = {"mixed": "mixes languages", "other": "is in a language that few of the logs use"}
_MALFORMED = {trait: re.compile(pattern) for trait, pattern in MALFORMED.items()}


def find_edge_cases(messages: Sequence[str]) -> dict[str, list[int]]:
    """Map each trait, worded to follow "The message", to the positions that have it."""
    long_from = max(LONG_CHARACTERS, LONG_TIMES_MEDIAN * median(map(len, messages)))
    outliers = language_outliers(messages)
    found = defaultdict(list)
    for position, message in enumerate(messages):
        trait = _form_trait(message.strip(), long_from)
        if trait is None and position in outliers:
            trait = LANGUAGE_TRAITS[outliers[position]]
        if trait:
            found[trait].append(position)
    most = max(3, ORDINARY_SHARE * len(messages))
    return {
        trait: positions for trait, positions in sorted(found.items()) if len(positions) <= most
    }


def _form_trait(message: str, long_from: float) -> str | None:
    """Return what is unusual about a message's length or characters, if anything."""
    if not message:
        return "is empty"
    if len(message) > long_from:
        return "is very long"
    if not any(character.isalnum() for character in message):
        return "has no words"
    if len(message) <= SHORT_CHARACTERS and message.isascii():
        return "is very short"
    start = message[:CHARACTERS_READ]
    return next((trait for trait, pattern in _MALFORMED.items() if pattern.search(start)), None)
