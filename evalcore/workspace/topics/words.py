"""The clauses of a message, its content words, and counts of terms."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array

CHARACTERS_READ = 400
GAP = "…"
"""Stands for words that were left out."""

_STOP_WORDS = """
a able about according actually after again all almost already also always am an and
another any anymore anyone anything anyway anywhere are aren't arent around as at based be because
been before being both but by can can't cannot cant could couldn't def did didn't didnt do does
doesn't doesnt doing don't dont done each either else even ever every few fine following for from
get gets getting give given go goes going gone got gotten had has hasn't hasnt have haven't havent
having he hello help her here hey hi him his hiya how i i'd i'll i'm i've if im in into is isn't
isnt it it's its ive just keep keeps know let like long made make many may maybe me might more most
much must my need needed needs never no not now of ok okay on once one ones only onto or other our
please pls possible quite really said same say saying says see seem seems seen self she should since
so some somebody someone something sorry still such sure take takes tell than thank thanks that
that's thats the their them then there there's theres these they thing things think this those
though through to today too tried try trying u until us use used using very via want wanted wants
was wasn't wasnt way we well were what what's whats when where where's wheres whether which while
who why will with without won't wondering wont would wouldn't yes yesterday yet you you're you've
your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff\u0e31-\u0e4e"
"""Accents and vowel signs, which are parts of words but no letters."""
_WORD = re.compile(rf"[^\W\d_][\w{_MARKS}']*(?<!')")
_BREAK = re.compile(
    r"\S+(?:@|://)\S+|[\[<][A-Z_\d]+[\]>]|\b\w+-\d[\w-]*|\b\d\w*|\b\w*\d{3}\w*|"
    rf"[^\w{_MARKS} '-]| - "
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


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """Strip a word's ending, so that "charge", "charged" and "charging" count as one."""
    return re.sub(r"(?<=\w{3})(ing|ed|ies|es|e|y|(?<!s)s|'s)$", "", word.lower())[:7]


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
