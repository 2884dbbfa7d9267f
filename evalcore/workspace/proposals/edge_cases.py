"""Edge cases: messages whose length, form or language is unusual for these logs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from evalcore.models.vectors import Vectors
from evalcore.workspace.logs.small_talk import LONGEST_CLAUSE, is_small_talk
from evalcore.workspace.topics.clustering import nearest
from evalcore.workspace.topics.languages import language_outliers
from evalcore.workspace.topics.words import UNSPACED, content_words

LONG_CHARACTERS, LONG_TIMES_MEDIAN = 500, 5
FRAGMENT_WORDS, EMPTY_WORDS = 2, 4
"""A fragment has no more words than the first, or than the second if none has a subject."""
UNSPACED_WORD = 4
"""In a script that has no spaces, more characters than this may be a sentence."""
ORDINARY_SHARE = 0.1
"""A trait that more of the messages have is how these users write, not an edge case."""
CHARACTERS_READ = 1000
BORDERLINE = 0.75, 0.9
"""The cosines between which two labels' messages are hard to tell apart. Above, one is wrong."""
MOST_COMPARED = 5000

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
    languages = {n: LANGUAGE_TRAITS[how] for n, how in language_outliers(messages).items()}
    return _rare_traits(languages | _form_traits(messages), len(messages))


def find_odd_forms(messages: Sequence[str]) -> dict[str, list[int]]:
    """Find the edge cases of length and form alone, which is quick enough for a million."""
    return _rare_traits(_form_traits(messages), len(messages))


def _form_traits(messages: Sequence[str]) -> dict[int, str]:
    long_from = max(LONG_CHARACTERS, LONG_TIMES_MEDIAN * median(map(len, messages)))
    traits = (_form_trait(message.strip(), long_from) for message in messages)
    return {position: trait for position, trait in enumerate(traits) if trait}


def _rare_traits(traits: Mapping[int, str], messages: int) -> dict[str, list[int]]:
    found = defaultdict(list)
    for position, trait in sorted(traits.items()):
        found[trait].append(position)
    most = max(3, ORDINARY_SHARE * messages)
    return {
        trait: positions for trait, positions in sorted(found.items()) if len(positions) <= most
    }


def find_fragments(messages: Sequence[str]) -> dict[int, str]:
    """Map the positions of fragments, bare numbers and greetings to what each is.

    Where most messages are like that, as a search box's are, only the empty ones count.
    """
    found = {n: trait for n, message in enumerate(messages) if (trait := fragment_trait(message))}
    if len(found) > len(messages) / 2:
        return {n: trait for n, trait in found.items() if not messages[n].strip()}
    return found


def fragment_trait(message: str) -> str | None:
    """Say how a message falls short of a request, worded to follow "The message"."""
    if len(message) > LONGEST_CLAUSE:
        return None
    if not message.strip():
        return "is empty"
    words = [word for word in message.split() if any(map(str.isalpha, word))]
    if not words:
        return "is only a number" if any(map(str.isdigit, message)) else "has no words"
    if any(len(word) > UNSPACED_WORD and UNSPACED.search(word) for word in words):
        return None
    if len(words) <= EMPTY_WORDS and is_small_talk(message):
        return "is only a greeting or other small talk"
    has_subject = len(words) > EMPTY_WORDS or content_words(message)
    return None if has_subject and len(words) > FRAGMENT_WORDS else "is a fragment"


def find_borderline(labels: Sequence[str], vectors: Vectors) -> list[int]:
    """Return the positions whose nearest message has another label, in a bounded sample."""
    labelled = np.flatnonzero([bool(label) for label in labels])
    rows = labelled[:: 1 + len(labelled) // MOST_COMPARED]
    if len(rows) < 2:
        return []
    closest, cosines = nearest(vectors[rows], vectors[rows], 2)
    return [
        row
        for row, other, cosine in zip(
            rows.tolist(), rows[closest[:, 1]], cosines[:, 1], strict=True
        )
        if labels[row] != labels[other] and BORDERLINE[0] <= cosine < BORDERLINE[1]
    ]


def _form_trait(message: str, long_from: float) -> str | None:
    """Return what is unusual about a message's length or characters, if anything."""
    if len(message) > long_from:
        return "is very long"
    start = message[:CHARACTERS_READ]
    return next((trait for trait, pattern in _MALFORMED.items() if pattern.search(start)), None)
