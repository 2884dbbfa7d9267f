"""Tokenizing messages for topics and categories: clauses, content words and term counts."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from evalcore.core.words import COMBINING_MARKS, STOP_WORDS, UNSPACED_SCRIPTS, stem

CHARACTERS_READ = 400
"""Only this many characters at the start of a message are tokenized."""
GAP = "…"
"""The placeholder for words that were removed."""
UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_WORD = re.compile(rf"[^\W\d_][\w{COMBINING_MARKS}']*(?<!')")
_BREAK = re.compile(
    r"\S+(?:@|://)\S+|[\[<][A-Z_\d]+[\]>]|\b\w+-\d[\w-]*|\b\d\w*|\b\w*\d{3}\w*|"
    rf"[^\w{COMBINING_MARKS} '-]| - "
)
"""Where a clause ends: at punctuation, addresses, redaction placeholders, ids and numbers."""


def clauses(text: str) -> list[list[str]]:
    """Split the start of a text at punctuation, ids and numbers, and return each part's words."""
    parts = _BREAK.split(text[:CHARACTERS_READ].replace("’", "'"))
    return [words for part in parts if (words := _WORD.findall(part))]


def is_content_word(word: str) -> bool:
    """Whether a word has 2 to 24 characters and is not a stop word."""
    return 1 < len(word) < 25 and word.lower() not in STOP_WORDS


def content_words(text: str) -> list[str]:
    """Return a text's words in lower case, without stop words, ids, numbers or addresses."""
    return [word.lower() for clause in clauses(text) for word in clause if is_content_word(word)]


def stems(text: str) -> frozenset[str]:
    """Return the distinct stems of a text's content words."""
    return frozenset(map(stem, content_words(text)))


def count_terms(documents: Iterable[Iterable[str]]) -> tuple[Any, list[str]]:
    """Return a sparse matrix of term counts, with a row per document, and its columns' terms.

    A row has an entry for each occurrence of a term, in the document's order. scikit-learn's
    vectorizer loses that order, and importing it would be a quarter of a category correction's
    time.
    """
    import numpy as np  # Naming a case needs this module's words, and neither of these.
    from scipy.sparse import csr_array

    columns: defaultdict[str, int] = defaultdict(count().__next__)
    found, ends = array("i"), array("i", [0])
    for terms in documents:
        found.extend(map(columns.__getitem__, terms))
        ends.append(len(found))
    entries = np.ones(len(found), np.float32), np.asarray(found), np.asarray(ends)
    return csr_array(entries, (len(ends) - 1, len(columns))), list(columns)
