"""Telling greetings, thanks and goodbyes from what a person wants.

Each clause is classified by kernel ridge regression on its vector, from the examples in
`small_talk.toml`. A clause that is unlike every example of small talk counts as substance.
"""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalcore.models.embedding.vectors import Vectors

SUBSTANCE = "substance"
LONGEST_MESSAGE, LONGEST_CLAUSE = 1000, 120
"""In characters. A longer message or clause is never small talk."""
SMALL_TALK_FROM = 0.6
"""The score from which a clause is small talk. Examples of it score 1, and of substance 0."""
DOUBTFUL_FROM = 0.4
"""A clause with a lower score clearly has substance."""
KERNEL_SHARPNESS, RIDGE = 3.0, 0.1

_CLAUSE_END = re.compile(r"(?<=[.,;!?…])(?![\w.,;!?…])|(?<=[\n。，、！？؟،])|(?= but )")  # noqa: RUF001
_NOT_A_LETTER = re.compile(r"[^\w'\u0900-\u0963]+")


def is_small_talk(message: str) -> bool:
    """Whether every clause of a message greets, thanks, agrees, remarks or says goodbye."""
    return SUBSTANCE not in _kinds(message)


def is_greeting_or_goodbye(message: str) -> bool:
    """Whether a message has only a greeting, thanks or a goodbye. "Yes, thanks" is an answer."""
    kinds = _kinds(message)
    if SUBSTANCE in kinds or ("assent" in kinds and "goodbye" not in kinds):
        return False
    return not kinds.isdisjoint(("greeting", "thanks", "goodbye"))


def is_sign_off(message: str) -> bool:
    """Whether a message ends in thanks or a goodbye, and no clause clearly has substance.

    "I'll look for the receipt. Thanks!" is one, although its first clause is no small talk.
    """
    clauses = _clauses(message)
    if not clauses or len(message) > LONGEST_MESSAGE or "?" in message:
        return False
    return _kind(clauses[-1]) in ("thanks", "goodbye") and all(
        _kind(clause) != SUBSTANCE or _nearest_kind(clause)[1] >= DOUBTFUL_FROM
        for clause in clauses
    )


def without_stock_phrases(message: str) -> str:
    """Return a message without the clauses that are examples of small talk, word for word.

    It loads no model, so an import can call it on every message.
    """
    if len(message) > LONGEST_MESSAGE:
        return message.strip()
    kinds = _examples()
    clauses = _CLAUSE_END.split(message)
    rest = "".join(c for c in clauses if kinds.get(_plain(c), SUBSTANCE) == SUBSTANCE).strip()
    return rest if any(map(str.isalnum, rest)) else ""


def _kinds(message: str) -> set[str]:
    """Return the kinds of a message's clauses. Only a greeting can be a question in small talk."""
    if len(message) > LONGEST_MESSAGE or any(map(_is_unfamiliar, clauses := _clauses(message))):
        return {SUBSTANCE}
    kinds = set(map(_kind, clauses))
    return {SUBSTANCE} if kinds and "?" in message and "greeting" not in kinds else kinds


def _kind(clause: str) -> str:
    if clause in _examples() or _is_unfamiliar(clause):
        return _examples().get(clause, SUBSTANCE)
    kind, score = _nearest_kind(clause)
    return kind if score >= SMALL_TALK_FROM else SUBSTANCE


def _is_unfamiliar(clause: str) -> bool:
    """Whether a clause is long, or has two words or only one that no example of small talk has.

    The encoder can overlook such words. Most messages are also decided here, without the encoder.
    """
    words = clause.split()
    unfamiliar = sum(word not in _familiar_words() for word in words)
    return len(clause) > LONGEST_CLAUSE or unfamiliar >= min(2, len(words))


@lru_cache(maxsize=1 << 14)
def _nearest_kind(clause: str) -> tuple[str, float]:
    """Return the likeliest kind of small talk for a clause, and its score as any small talk."""
    kinds, examples, weights = _fitted()
    scores = (_kernel(_encode([clause]), examples) @ weights)[0]
    return kinds[scores.argmax()], float(scores.sum())


@cache
def _fitted() -> "tuple[list[str], Vectors, Vectors]":
    """Return the kinds of small talk, the examples' vectors, and their weights for each kind."""
    import numpy as np

    examples = _examples()
    kinds, vectors = sorted(set(examples.values()) - {SUBSTANCE}), _encode(list(examples))
    targets = np.array([[own == kind for kind in kinds] for own in examples.values()], np.float32)
    system = _kernel(vectors, vectors) + RIDGE * np.eye(len(vectors))
    return kinds, vectors, np.linalg.solve(system, targets).astype(np.float32)


def _kernel(vectors: "Vectors", examples: "Vectors") -> "Vectors":
    import numpy as np

    similarities: Vectors = np.exp(KERNEL_SHARPNESS * (vectors @ examples.T - 1))
    return similarities


def _encode(clauses: list[str]) -> "Vectors":
    from evalcore.models.embedding.encoders import FAST, load_encoder

    return load_encoder(FAST).encode(clauses)


@cache
def _examples() -> dict[str, str]:
    """Map each example to its kind."""
    listed = tomllib.loads(files(__package__).joinpath("small_talk.toml").read_text("utf-8"))
    return {
        _plain(example): kind
        for kind, examples in listed.items()
        for example in re.split(r"[|\n]", examples.strip())
    }


@cache
def _familiar_words() -> set[str]:
    small_talk = (example for example, kind in _examples().items() if kind != SUBSTANCE)
    return {word for example in small_talk for word in example.split()}


def _clauses(message: str) -> list[str]:
    return list(filter(None, map(_plain, _CLAUSE_END.split(message))))


def _plain(clause: str) -> str:
    return _NOT_A_LETTER.sub(" ", clause.lower().replace("’", "'")).strip()
