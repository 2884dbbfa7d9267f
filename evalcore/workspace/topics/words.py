"""The clauses of a message, its content words, and counts of terms."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from evalcore.core.words import COMBINING_MARKS, STOP_WORDS, UNSPACED_SCRIPTS, stem

CHARACTERS_READ = 400
GAP = "…"
"""Stands for words that were left out."""
UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_WORD = re.compile(rf"[^\W\d_][\w{COMBINING_MARKS}']*(?<!')")
_BREAK = re.compile(
    r"\S+(?:@|://)\S+|[\[<][A-Z_\d]+[\]>]|\b\w+-\d[\w-]*|\b\d\w*|\b\w*\d{3}\w*|"
    rf"[^\w{COMBINING_MARKS} '-]| - "
)
"""Punctuation, and what belongs to one message alone: addresses, redactions, ids and numbers."""


def clauses(text: str) -> list[list[str]]:
    """Return the words of each stretch of a text that has no punctuation, id or number."""
    parts = _BREAK.split(text[:CHARACTERS_READ].replace("’", "'"))
    return [words for part in parts if (words := _WORD.findall(part))]


def is_content_word(word: str) -> bool:
    return 1 < len(word) < 25 and word.lower() not in STOP_WORDS


def content_words(text: str) -> list[str]:
    """Return a text's words in lower case, without stop words, ids, numbers or addresses."""
    return [word.lower() for clause in clauses(text) for word in clause if is_content_word(word)]


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, content_words(text)))


def count_terms(documents: Iterable[Iterable[str]]) -> tuple[Any, list[str]]:
    """Return a sparse row of term counts for each document, and the terms of its columns.

    A row has an entry for each use of a term, in the document's order. scikit-learn's counts lose
    that order, and importing it would be a quarter of a category correction's time.
    """
    columns: defaultdict[str, int] = defaultdict(count().__next__)
    found, ends = array("i"), array("i", [0])
    for terms in documents:
        found.extend(map(columns.__getitem__, terms))
        ends.append(len(found))
    entries = np.ones(len(found), np.float32), np.asarray(found), np.asarray(ends)
    return csr_array(entries, (len(ends) - 1, len(columns))), list(columns)
