"""Distinguishing small talk, such as greetings, thanks and goodbyes, from requests.

Each clause is classified by kernel ridge regression on its embedding, trained on the examples in
`small_talk.toml`. A clause that is unlike every example of small talk counts as substance.
"""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

from evalcore.core.words import ENGLISH, negation_words, yes_or_no

if TYPE_CHECKING:
    from evalcore.models.examples import ExampleClassifier, Prediction

SUBSTANCE = "substance"
MAX_MESSAGE_LENGTH, LONGEST_CLAUSE = 1000, 120
"""In characters. A longer message or clause is never small talk."""
SMALL_TALK_THRESHOLD = 0.6
"""The minimum score of small talk. Its examples score 1, and examples of substance score 0."""
MAX_AGREEMENT_WORDS = 6
PARTING_THRESHOLD, MIN_PARTING_WORDS = 0.9, 5
"""The threshold applies to a clause's score plus its cosine to the nearest small talk."""

_CLAUSE_END = re.compile(r"(?<=[.,;!?…])(?![\w.,;!?…])|(?<=[\n。，、！？؟،])|(?= but )")  # noqa: RUF001
_APPROVAL = re.compile(r"\b(go ahead|proceed|i confirm|confirmed|please do)\b")
"""Agreement that also asks for action, and so is no small talk."""
_NOT_A_LETTER = re.compile(r"[^\w'\u0900-\u0963]+")


def is_small_talk(message: str) -> bool:
    """Whether every clause of a message greets, thanks, agrees, remarks or says goodbye."""
    return SUBSTANCE not in _clause_kinds(message)


def is_greeting_or_goodbye(message: str) -> bool:
    """Whether a message has only a greeting, thanks or a goodbye. "Yes, thanks" is an answer."""
    kinds = _clause_kinds(message)
    if SUBSTANCE in kinds or ("assent" in kinds and "goodbye" not in kinds):
        return False
    return not kinds.isdisjoint(("greeting", "thanks", "goodbye"))


def starts_with_agreement(message: str) -> bool:
    """Whether a message opens by saying yes, in whatever words."""
    first = next(iter(_clauses(message)), "")
    words = first.split()
    if not words or any(word in negation_words(ENGLISH) or word.endswith("n't") for word in words):
        return False
    if _APPROVAL.search(first) or _examples().get(words[0]) == "assent":
        return True
    return yes_or_no(words[0], ENGLISH) is None and _classify(first) in ("assent", "remark")


def is_bare_agreement(message: str) -> bool:
    """Whether a message says yes, and nothing of substance."""
    rest = _clauses(message)[1:]
    is_brief = all(_APPROVAL.search(each) or _classify(each) != SUBSTANCE for each in rest)
    return (
        is_brief and starts_with_agreement(message) and len(message.split()) <= MAX_AGREEMENT_WORDS
    )


def is_sign_off(message: str) -> bool:
    """Whether a message thanks or says goodbye, and has only small talk and parting remarks."""
    if len(message) > MAX_MESSAGE_LENGTH or "?" in message:
        return False
    kinds = {clause: _classify(clause) for clause in _clauses(message)}
    rest = (clause for clause, kind in kinds.items() if kind == SUBSTANCE)
    is_closing = not {"thanks", "goodbye"}.isdisjoint(kinds.values())
    return is_closing and all(map(_is_parting_remark, rest))


def without_stock_phrases(message: str) -> str:
    """Return a message without the clauses that are examples of small talk, word for word.

    It loads no model, so an import can call it on every message.
    """
    if len(message) > MAX_MESSAGE_LENGTH:
        return message.strip()
    kinds = _examples()
    clauses = _CLAUSE_END.split(message)
    rest = "".join(c for c in clauses if kinds.get(_normalize(c), SUBSTANCE) == SUBSTANCE).strip()
    return rest if any(map(str.isalnum, rest)) else ""


def _clause_kinds(message: str) -> set[str]:
    """Return the kinds of a message's clauses. Only a greeting can be a question in small talk."""
    if len(message) > MAX_MESSAGE_LENGTH or any(map(_is_unfamiliar, clauses := _clauses(message))):
        return {SUBSTANCE}
    kinds = set(map(_classify, clauses))
    return {SUBSTANCE} if kinds and "?" in message and "greeting" not in kinds else kinds


def _classify(clause: str) -> str:
    """Return a normalized clause's kind of small talk, or `SUBSTANCE`."""
    if clause in _examples() or _is_unfamiliar(clause):
        return _examples().get(clause, SUBSTANCE)
    found = _predict(clause)
    return found.kind if found.score >= SMALL_TALK_THRESHOLD else SUBSTANCE


def _is_unfamiliar(clause: str) -> bool:
    """Whether a clause is too long, or has too many unknown words, to be small talk.

    Too many is two words, or the clause's only word, that no example of small talk has. The encoder
    can overlook such words. This test also decides most messages without the encoder.
    """
    words = clause.split()
    unfamiliar = sum(word not in _familiar_words() for word in words)
    return len(clause) > LONGEST_CLAUSE or unfamiliar >= min(2, len(words))


def _is_parting_remark(clause: str) -> bool:
    """Whether a clause is like "I'll come back with the receipt"."""
    if len(clause.split()) < MIN_PARTING_WORDS:
        return False
    found = _predict(clause)
    return found.score + found.cosine >= PARTING_THRESHOLD


@lru_cache(maxsize=1 << 14)
def _predict(clause: str) -> "Prediction":
    return _classifier().predict([clause])[0]


@cache
def _classifier() -> "ExampleClassifier":
    from evalcore.models.examples import ExampleClassifier

    return ExampleClassifier(_examples(), SUBSTANCE)


@cache
def _examples() -> dict[str, str]:
    """Load the normalized example clauses, each with its kind."""
    listed = tomllib.loads(files(__package__).joinpath("small_talk.toml").read_text("utf-8"))
    return {
        _normalize(example): kind
        for kind, examples in listed.items()
        for example in re.split(r"[|\n]", examples.strip())
    }


@cache
def _familiar_words() -> set[str]:
    """Return every word that occurs in an example of small talk."""
    small_talk = (example for example, kind in _examples().items() if kind != SUBSTANCE)
    return {word for example in small_talk for word in example.split()}


def _clauses(message: str) -> list[str]:
    """Split a message into normalized clauses."""
    return list(filter(None, map(_normalize, _CLAUSE_END.split(message))))


def _normalize(clause: str) -> str:
    return _NOT_A_LETTER.sub(" ", clause.lower().replace("’", "'")).strip()
