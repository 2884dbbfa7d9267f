"""Splitting text into sentences, and telling statements from questions, refusals and small talk."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from pydantic import JsonValue

from evalcore.core.text import as_json, as_text
from evalcore.evals.scorers.factual.words import content_words

_LINE_BREAK = re.compile(r"\n(?![ \t]*[a-z](?![.)]\s))")
"""A line that starts in lower case continues the previous line."""
_BULLET = r"[#>*+•–-]+\s+|[a-z][.)]\s+"
_NUMBERED = r"\**(?:step )?{0}(?:[.):]\**\s+|、)|\({0}\)\s+"
_BULLETS = re.compile(rf"(?:{_BULLET})+", re.I)
_LIST_MARKER = re.compile(rf"(?:{_BULLET}|{_NUMBERED.format('[0-9]{1,3}')})+", re.I)
_FIRST_ITEM = re.compile(rf"(?<!\S)(?:{_NUMBERED.format('1')})", re.I)
"""Without an item 1, a number that opens a line, as in "42. That is six sevens", is no marker."""
_INLINE_ITEM = re.compile(r"(?<!\S)(\d{1,2})[.)] ")
_SENTENCE_END = re.compile(r"[.!?؟।][\"”’')*]{0,3}(?:\[\d+\]){0,9}\s+|[。！？][」”]?")  # noqa: RUF001
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|e\.g|i\.e|Mrs?|Ms|Dr|Prof|St|Mt|Jr|vs|v|approx)\.\s"
    r"|\b(?:No|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.\s\d|\b(?:am|de[mnr]|[vz][ou]m|bis|ab) \d\d?\.\s)"
)
"""Full stops that end no sentence: those of abbreviations, and of German ordinals."""
_MARKUP = re.compile(
    r"(?P<value>(?:^|\b(?:is|are|was|be)\s|[:=]\s?)\[\d+\])"
    r"|\[\^?\d+(?:[,–-] ?\d+)*\]|(?<=\])\([^\s()]*\)|[*`]+"
)
"""Citations such as [2], links' addresses and emphasis. In "it is [42]", the number is a value."""

_NOT = r"(?:\bnot|n't|\bcannot|\bno|\bunable to)"
_SOURCE = r"(?:documents?|documentation|passages?|context|sources?|articles?|information|texts?)"
_REFUSAL = re.compile(
    rf"\b(?:I|we)\b(?: \w+|'m|'re){{0,2}} ?\w*{_NOT}(?! (?:share|sell|store|keep|collect|use))"
    r"(?: \w+){0,4} (?:know|information|details|answer|find|say|tell|help|sure)\b"
    rf"|\b{_SOURCE}(?: \w+){{0,3}} ?\w*{_NOT}(?: \w+ly)?"
    r" (?:say|state|mention|specify|contain|provide|include|cover|answer|information)\b"
    rf"|{_NOT}(?: \w+ly)? (?:stated|mentioned|specified|provided|covered)"
    rf" in(?: \w+){{1,2}} {_SOURCE}"
    r"|\bthere(?: is|'s) no(?: \w+)? (?:information|mention)\b|\bas an AI\b",
    re.I,
)
_CONTRAST = re.compile(
    r"[,;] (?:but|however|although|though|so|and(?= (?:the|it|you|we|there) ))\b,?| but |;", re.I
)
_SUBJECT = re.compile(r"(?:I|we|you|he|she|it|they|there|the|this|that|an?|our|your|all)\b", re.I)
"""The start of a main clause, unlike "If you like" or "To help you further"."""
MIN_STATEMENT_WORDS = 3
_COURTESY = re.compile(
    r"\b(?:hi|hello|hey|good (?:morning|afternoon|evening|luck|question)|(?:good)?bye|thanks?"
    r"|welcome|sorry|afraid|apologi[sz]e|glad|happy to|hope|let (?:me|us) know|feel free"
    r"|hesitate|have a|of course|certainly|no problem|great question|my pleasure)\b",
    re.I,
)
_COURTESY_WORDS = frozenset(
    content_words(
        """hi hello hey good morning afternoon evening luck bye goodbye thank welcome sorry afraid
        apologise glad happy hope let know feel free hesitate course certainly problem pleasure
        great nice wonderful day today question help helpful assist assistance ask need like want
        anything else answer clarify information details hear reach contact getting touch trouble
        confusion inconvenience patience message"""
    )
)
"""A clause is small talk if it has a `_COURTESY` phrase, and no content words but these."""


def sentences_in(value: JsonValue) -> list[str]:
    """Split a text into its sentences, verbatim except for list markers.

    In JSON, each field is a sentence of the form `key: value`.
    """
    with suppress(ValueError):
        if isinstance(parsed := as_json(value), dict | list):
            value = parsed
    found = (
        each.strip()
        for text in _field_texts(value)
        for markers in [_LIST_MARKER if _FIRST_ITEM.search(text) else _BULLETS]
        for line in _LINE_BREAK.split(text)
        for item in _split_list_items(line.strip())
        for each in _split_sentences(item, markers)
    )
    return [sentence for sentence in found if any(map(str.isalnum, sentence))]


def plain(sentence: str) -> str:
    """Strip a sentence's citations and Markdown, and normalize spaces, digits and apostrophes."""
    text = unicodedata.normalize("NFKC", _MARKUP.sub(r"\g<value>", sentence))
    return " ".join(text.replace("’", "'").split())


def declines(sentence: str) -> bool:
    """Whether a sentence says, in English, that the answer is not known or can't be given."""
    return bool(_REFUSAL.search(plain(sentence)))


def is_refusal(value: JsonValue) -> bool:
    """Whether a whole answer opens by declining, and states nothing before that."""
    if not declines(as_text(value)):
        return False
    informative = (each for each in sentences_in(value) if declines(each) or statement_in(each))
    return not statement_in(next(informative, ""))


def statements_in(value: JsonValue) -> list[str]:
    """Return an answer's sentences verbatim, except questions, refusals and small talk."""
    return [sentence for sentence in sentences_in(value) if statement_in(sentence)]


def statement_in(sentence: str) -> str:
    """Return the clauses of a sentence that assert something, without markup, or "".

    Questions, refusals and small talk assert nothing. Of "I don't know the price, but it ships
    today", the second clause is left.
    """
    text = plain(sentence)
    if text.endswith(("?", "؟")):
        text = text.rpartition(", ")[0]  # A question may be tagged on to a statement.
        if len(text.split()) < MIN_STATEMENT_WORDS or not _SUBJECT.match(text):
            return ""
    clauses = _CONTRAST.split(text)
    kept = [part for part in clauses if not (_REFUSAL.search(part) or is_courtesy(part))]
    return text if kept == clauses else ";".join(kept).strip()


def is_courtesy(clause: str) -> bool:
    """Whether a clause is only an English greeting, thanks, apology or offer of help."""
    if not _COURTESY.search(plain(clause)) or any(map(str.isdecimal, clause)):
        return False
    return _COURTESY_WORDS.issuperset(content_words(clause))


def _field_texts(value: JsonValue, key: str = "") -> Iterator[str]:
    """Yield each scalar of a JSON value as text, in the form `key: value` if it has a key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _field_texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _field_texts(item, key)
    elif text := as_text(value):
        yield f"{key}: {text}" if key else text


def _split_list_items(line: str) -> list[str]:
    """Split a line before each item of an inline numbered list, as in `1. a 2. b`."""
    lists: list[list[int]] = []
    for marker in _INLINE_ITEM.finditer(line):
        if marker[1] == "1":
            lists.append([marker.start()])
        elif lists and int(marker[1]) == len(lists[-1]) + 1:
            lists[-1].append(marker.start())
    cuts = [start for starts in lists if len(starts) > 1 for start in starts]
    return [line[start:end] for start, end in pairwise([0, *cuts, len(line)])]


def _split_sentences(line: str, markers: re.Pattern[str]) -> Iterator[str]:
    """Yield the sentences of one line, without the list markers that open them."""
    marker = markers.match(line)
    start = marker.end() if marker else 0
    abbreviated = {found.start() + found[0].rindex(".") for found in _ABBREVIATION.finditer(line)}
    for end in _SENTENCE_END.finditer(line, start):
        if end.start() not in abbreviated and not line[end.end() : end.end() + 1].islower():
            yield line[start : end.end()]
            marker = markers.match(line, end.end())
            start = marker.end() if marker else end.end()
    yield line[start:]
