"""Reading thumbs, stars and scores as positive or negative feedback."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.workspace.logs.log import Feedback

_NAMES_THUMBS = re.compile(r"thumb|vote|(^|_)(liked?|helpful|useful|positive|satisfied)(_|$)")
_PLATFORM_THUMBS = re.compile(r"(^|_)user_feedback$")
"""The name under which tracing platforms record a thumbs-up as 1."""
_NAMES_STARS = re.compile(r"(^|_)stars?(_|$)")

_POSITIVE = "positive up thumbs_up thumbsup upvote like liked good helpful yes true 👍"
_NEGATIVE = (
    "negative down thumbs_down thumbsdown downvote dislike disliked bad unhelpful not_helpful "
    "no false 👎"
)
FEEDBACK_WORDS: dict[str, Feedback] = {}
FEEDBACK_WORDS |= dict.fromkeys(_POSITIVE.split(), "positive")
FEEDBACK_WORDS |= dict.fromkeys(_NEGATIVE.split(), "negative")

_FROM_A_PERSON = re.compile(
    r"feedback|thumb|vote|csat|satisf|stars|(^|_)like|^rating$|^(user|human|customer)_(score|rating)"
)


class AmbiguousScaleError(InputError):
    """The file doesn't show whether a score of 1 is the best or the worst."""


class Scale(NamedTuple):
    """The worst and the best score."""

    low: float
    high: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `LOW-HIGH`, such as `1-5` or `-1-1`."""
        found = re.fullmatch(r"(-?\d+(?:\.\d+)?) *[-–] *(\d+(?:\.\d+)?)", text.strip())
        if not found or float(found[1]) >= float(found[2]):
            raise InputError("Write --scale as LOW-HIGH, the worst score first, such as 1-5.")
        return cls(float(found[1]), float(found[2]))


THUMBS, STARS = Scale(0, 1), Scale(1, 5)
USUAL_SCALES = (THUMBS, STARS, Scale(0, 10), Scale(0, 100))


@dataclass
class ScoreRange:
    """The lowest and highest of the scores that a file holds under one name."""

    lowest: float = math.inf
    highest: float = -math.inf
    has_fractions: bool = False
    has_words: bool = False
    """Some values are words such as "down", beside which a 1 is a thumbs-up."""

    def add(self, score: float) -> None:
        """Widen the range to include this score."""
        self.lowest, self.highest = min(self.lowest, score), max(self.highest, score)
        self.has_fractions |= not score.is_integer()


def feedback_scales(
    file: str, ranges: Mapping[str, ScoreRange], stated: Scale | None
) -> dict[str, Scale]:
    """Return the scale of each named score. Raise if one is ambiguous and none is `stated`.

    The stated scale applies to the ambiguous scores or, if there are none, to all but thumbs.
    """
    inferred = {name: _inferred_scale(name, seen) for name, seen in ranges.items()}
    scales = {name: scale for name, scale in inferred.items() if scale}
    ambiguous = [name for name in ranges if name not in scales]
    if stated is None:
        if ambiguous:
            raise AmbiguousScaleError(
                f"{file}: every score in {ambiguous[0]!r} is 1, which could be the best or the "
                "worst. Say which scale it is on"
                + remedy(terminal=" (--scale 0-1 or --scale 1-5).", app=".")
            )
        return scales
    for name in ambiguous or [name for name in ranges if not _is_thumbs(name, ranges[name])]:
        seen = ranges[name]
        if seen.lowest < stated.low or seen.highest > stated.high:
            raise InputError(
                f"{file}: {name!r} has scores from {seen.lowest:g} to {seen.highest:g}, which "
                f"don't fit the scale {stated.low:g} to {stated.high:g}."
            )
        scales[name] = stated
    return scales


def _inferred_scale(name: str, seen: ScoreRange) -> Scale | None:
    """Infer a score's scale from its values or, if none is above 1, from its name."""
    if seen.highest > 1:
        return next(
            (each for each in USUAL_SCALES if seen.highest <= each.high), Scale(0, seen.highest)
        )
    key = column_key(name)
    if _NAMES_STARS.search(key) and not seen.has_fractions:
        return STARS
    shows_thumbs = seen.has_words or _is_thumbs(name, seen) or _PLATFORM_THUMBS.search(key)
    if seen.lowest != 1 or shows_thumbs:
        return THUMBS
    return None


def _is_thumbs(name: str, seen: ScoreRange) -> bool:
    """Whether a score is named like a thumbs-up and has no value above 1."""
    return seen.highest <= 1 and bool(_NAMES_THUMBS.search(column_key(name)))


def is_from_a_person(score_name: str) -> bool:
    """Whether a score's name suggests a person's feedback.

    Most scores on a trace are a judge's, and in some, such as toxicity, high is bad.
    """
    return bool(_FROM_A_PERSON.search(column_key(score_name)))


def as_score(value: Any) -> float | None:
    """Parse a number from a cell or from an object such as `{"score": 4}`, or return None."""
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
        return FEEDBACK_WORDS.get(column_key(text) or text[:1])
    middle = (scale.low + scale.high) / 2
    return None if score == middle else "positive" if score > middle else "negative"


def observe_feedback(seen: ScoreRange, value: Any) -> None:
    """Record a score or a word such as "down" in the range of its column."""
    if (score := as_score(value)) is not None:
        seen.add(score)
    elif not seen.has_words:
        seen.has_words = read_feedback(value, THUMBS) is not None


def _unwrapped(value: Any) -> Any:
    """Return the `score`, `rating` or `value` of a JSON object. Other values stay."""
    if isinstance(fields := parse_json_cell(value), dict):
        return next((fields[key] for key in ("score", "rating", "value") if key in fields), None)
    return value
