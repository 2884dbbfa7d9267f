"""Which scale a file's feedback scores are on."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from evalcore.errors import InputError, remedy
from evalcore.files.tables.rows import column_key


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
USUAL = (THUMBS, STARS, Scale(0, 10), Scale(0, 100))

_NAMES_THUMBS = re.compile(r"thumb|vote|(^|_)(liked?|helpful|useful|positive|satisfied)(_|$)")
_PLATFORM_THUMBS = re.compile(r"(^|_)user_feedback$")
"""The name under which tracing platforms record a thumbs-up as 1."""
_NAMES_STARS = re.compile(r"(^|_)stars?(_|$)")


@dataclass
class ScoreRange:
    """The extremes of the scores that a file holds under one name."""

    lowest: float = math.inf
    highest: float = -math.inf
    has_fractions: bool = False
    has_words: bool = False
    """Some values are words such as "down", beside which a 1 is a thumbs-up."""

    def add(self, score: float) -> None:
        self.lowest, self.highest = min(self.lowest, score), max(self.highest, score)
        self.has_fractions |= not score.is_integer()


def scales_of(
    file: str, ranges: Mapping[str, ScoreRange], stated: Scale | None
) -> dict[str, Scale]:
    """Return the scale of each named score, or raise if one is in doubt and none is stated.

    A stated scale is for the scores in doubt or, where none is, for all but thumbs.
    """
    shown = {name: _shown_scale(name, seen) for name, seen in ranges.items()}
    scales = {name: scale for name, scale in shown.items() if scale}
    doubtful = [name for name in ranges if name not in scales]
    if stated is None:
        if doubtful:
            raise AmbiguousScaleError(
                f"{file}: every score in {doubtful[0]!r} is 1, which could be the best or the "
                "worst. Say which scale it is on"
                + remedy(terminal=" (--scale 0-1 or --scale 1-5).", app=".")
            )
        return scales
    for name in doubtful or [name for name in ranges if not _is_thumbs(name, ranges[name])]:
        seen = ranges[name]
        if seen.lowest < stated.low or seen.highest > stated.high:
            raise InputError(
                f"{file}: {name!r} has scores from {seen.lowest:g} to {seen.highest:g}, which "
                f"don't fit the scale {stated.low:g} to {stated.high:g}."
            )
        scales[name] = stated
    return scales


def _shown_scale(name: str, seen: ScoreRange) -> Scale | None:
    """Return the scale that a score's values show or, where none is above 1, its name."""
    if seen.highest > 1:
        return next((each for each in USUAL if seen.highest <= each.high), Scale(0, seen.highest))
    key = column_key(name)
    if _NAMES_STARS.search(key) and not seen.has_fractions:
        return STARS
    shows_thumbs = seen.has_words or _is_thumbs(name, seen) or _PLATFORM_THUMBS.search(key)
    if seen.lowest != 1 or shows_thumbs:
        return THUMBS
    return None


def _is_thumbs(name: str, seen: ScoreRange) -> bool:
    return seen.highest <= 1 and bool(_NAMES_THUMBS.search(column_key(name)))
