"""Edge cases: messages whose length, form or language is unusual for these logs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from evalcore.models.small_talk import LONGEST_CLAUSE, is_small_talk
from evalcore.models.vectors import Vectors
from evalcore.workspace.topics.clustering import nearest
from evalcore.workspace.topics.languages import language_outliers
from evalcore.workspace.topics.words import UNSPACED, content_words

LONG_CHARACTERS, LONG_TIMES_MEDIAN = 500, 5
MAX_FRAGMENT_WORDS, MAX_EMPTY_WORDS = 2, 4
"""The most words in a fragment: in general, and when none of them is a content word."""
SMALL_TALK_SHARE = 0.5
"""A topic with a larger share of fragments is small talk, and gets no typical case."""
MAX_UNSPACED_WORD_LENGTH = 4
"""In a script that has no spaces, a longer run of characters may be a sentence."""
MAX_TRAIT_SHARE = 0.1
"""A trait that a larger share of messages have is normal for these users, not an edge case."""
MAX_CHARACTERS_READ = 1000
BORDERLINE_COSINES = 0.75, 0.9
"""In this range, messages with different labels are hard to tell apart. Above it, one is wrong."""
MAX_COMPARED = 5000

MALFORMED = {
    "has broken characters": r"[\ufffd\x01-\x08\x0b\x0e-\x1f]|Ã[\x80-\xbf]|â€",
    "holds markup, data or a stack trace": r"</\w+>|!\[.*\]\(|\{\{.*\}\}|^\s*[{\[]\s*[\"{]|"
    r"Traceback \(most|\n\s+at \w|^=\w+\(|;\s*--|\[object Object\]",
    "repeats one key or word over and over": r"([^\s\d=_*#.-])\1{7}|\b(\w+)( \2\b){4}",
}
LANGUAGE_TRAITS = {"mixed": "mixes languages", "other": "is in a language that few of the logs use"}
_MALFORMED = {trait: re.compile(pattern) for trait, pattern in MALFORMED.items()}


def find_edge_cases(messages: Sequence[str]) -> dict[str, list[int]]:
    """Map each unusual trait, worded to follow "The message", to its messages' indices."""
    languages = {n: LANGUAGE_TRAITS[how] for n, how in language_outliers(messages).items()}
    return _rare_traits(languages | _form_traits(messages), len(messages))


def find_odd_forms(messages: Sequence[str]) -> dict[str, list[int]]:
    """Like `find_edge_cases`, but skip language detection, so it scales to a million messages."""
    return _rare_traits(_form_traits(messages), len(messages))


def _form_traits(messages: Sequence[str]) -> dict[int, str]:
    """Map the index of each very long or malformed message to its trait."""
    max_length = max(LONG_CHARACTERS, LONG_TIMES_MEDIAN * median(map(len, messages)))
    traits = (_form_trait(message.strip(), max_length) for message in messages)
    return {position: trait for position, trait in enumerate(traits) if trait}


def _rare_traits(traits: Mapping[int, str], messages: int) -> dict[str, list[int]]:
    """Group message indices by trait, and drop the traits that are too common to be unusual."""
    found = defaultdict(list)
    for position, trait in sorted(traits.items()):
        found[trait].append(position)
    most = max(3, MAX_TRAIT_SHARE * messages)
    return {
        trait: positions for trait, positions in sorted(found.items()) if len(positions) <= most
    }


def find_fragments(messages: Sequence[str]) -> dict[int, str]:
    """Map the index of each fragment, bare number or greeting to a description of it.

    If most messages are that short, as in a search box, only the empty ones count.
    """
    found = {n: trait for n, message in enumerate(messages) if (trait := fragment_trait(message))}
    if len(found) > len(messages) / 2:
        return {n: trait for n, trait in found.items() if not messages[n].strip()}
    return found


def fragment_trait(message: str) -> str | None:
    """Say why a message is not a full request, as in "is empty". Return None if it is one."""
    if len(message) > LONGEST_CLAUSE:
        return None
    if not message.strip():
        return "is empty"
    words = [word for word in message.split() if any(map(str.isalpha, word))]
    if not words:
        return "is only a number" if any(map(str.isdigit, message)) else "has no words"
    if any(len(word) > MAX_UNSPACED_WORD_LENGTH and UNSPACED.search(word) for word in words):
        return None
    if len(words) <= MAX_EMPTY_WORDS and is_small_talk(message):
        return "is only a greeting or other small talk"
    has_subject = len(words) > MAX_EMPTY_WORDS or content_words(message)
    return None if has_subject and len(words) > MAX_FRAGMENT_WORDS else "is a fragment"


def find_borderline(labels: Sequence[str], vectors: Vectors) -> list[int]:
    """Return the indices of messages whose close nearest neighbour has a different label.

    At most `MAX_COMPARED` evenly spaced messages are compared.
    """
    labelled = np.flatnonzero([bool(label) for label in labels])
    rows = labelled[:: 1 + len(labelled) // MAX_COMPARED]
    if len(rows) < 2:
        return []
    closest, cosines = nearest(vectors[rows], vectors[rows], 2)
    return [
        row
        for row, other, cosine in zip(
            rows.tolist(), rows[closest[:, 1]], cosines[:, 1], strict=True
        )
        if labels[row] != labels[other] and BORDERLINE_COSINES[0] <= cosine < BORDERLINE_COSINES[1]
    ]


def _form_trait(message: str, max_length: float) -> str | None:
    """Return what is unusual about a message's length or characters, if anything."""
    if len(message) > max_length:
        return "is very long"
    start = message[:MAX_CHARACTERS_READ]
    return next((trait for trait, pattern in _MALFORMED.items() if pattern.search(start)), None)
