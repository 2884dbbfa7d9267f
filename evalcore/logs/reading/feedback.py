"""Thumbs, stars and scores, as positive or negative."""

import math
import re
from contextlib import suppress
from typing import Any

from evalcore.files.tables.rows import column_key
from evalcore.files.tables.table import parse_json_cell
from evalcore.logs.log import Feedback
from evalcore.logs.reading.scales import THUMBS, Scale, ScoreRange
from evalcore.text import as_text

_POSITIVE = "positive up thumbs_up thumbsup upvote like liked good helpful yes true 👍"
_NEGATIVE = (
    "negative down thumbs_down thumbsdown downvote dislike disliked bad unhelpful not_helpful "
    "no false 👎"
)
WORDS: dict[str, Feedback] = {}
WORDS |= dict.fromkeys(_POSITIVE.split(), "positive")
WORDS |= dict.fromkeys(_NEGATIVE.split(), "negative")

_FROM_A_PERSON = re.compile(
    r"feedback|thumb|vote|csat|satisf|stars|(^|_)like|^rating$|^(user|human|customer)_(score|rating)"
)


def is_from_a_person(score_name: str) -> bool:
    """Whether a score's name suggests a person's feedback.

    Most scores on a trace are a judge's, and in some, such as toxicity, high is bad.
    """
    return bool(_FROM_A_PERSON.search(column_key(score_name)))


def as_score(value: Any) -> float | None:
    value = _unwrapped(value)
    with suppress(ValueError):
        score = float(as_text(value).replace(",", "."))
        return score if math.isfinite(score) else None
    return None


def read_feedback(value: Any, scale: Scale) -> Feedback | None:
    """Read a word or a score as positive or negative.

    The middle of a scale, and a word that says neither, are no feedback.
    """
    value = _unwrapped(value)
    if value is None or value == "":
        return None
    score = as_score(value)
    if score is None:
        text = as_text(value).strip()
        return WORDS.get(column_key(text) or text[:1])
    middle = (scale.low + scale.high) / 2
    return None if score == middle else "positive" if score > middle else "negative"


def note_feedback(seen: ScoreRange, value: Any) -> None:
    """Add a score or a word to what is known of its column."""
    if (score := as_score(value)) is not None:
        seen.add(score)
    elif not seen.has_words:
        seen.has_words = read_feedback(value, THUMBS) is not None


def _unwrapped(value: Any) -> Any:
    if isinstance(fields := parse_json_cell(value), dict):
        return next((fields[key] for key in ("score", "rating", "value") if key in fields), None)
    return value
