"""Reading a column of labels or verdicts as pass or fail, whether it holds words or ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalcore.audit.judge.items import CHOICES, VERDICTS
from evalcore.errors import InputError
from evalcore.files.tables.rows import Rejected, Row, by_column_key, require_columns
from evalcore.logs.reading.feedback import as_score
from evalcore.logs.reading.scales import Scale
from evalcore.text import as_text

_SPELLINGS = {"pass": "pass passed true yes", "fail": "fail failed false no", "unsure": "unsure"}
_LABEL_OF = {word: label for label, words in _SPELLINGS.items() for word in words.split()}
_BINARY = {0.0: "fail", 1.0: "pass"}


@dataclass(frozen=True)
class PassMark:
    """The lowest rating that passes, and the scale that it is on if that is known."""

    lowest: float
    scale: Scale | None = None

    def __post_init__(self) -> None:
        if self.scale and not self.scale.low < self.lowest <= self.scale.high:
            raise InputError(
                f"The lowest rating that passes must be above the worst, {self.scale.low:g}, and "
                f"no more than the best, {self.scale.high:g}."
            )

    def label(self, rating: float) -> str:
        """Return pass or fail, or raise if the rating is not on the scale."""
        if self.scale and not self.scale.low <= rating <= self.scale.high:
            raise InputError(
                f"the rating {rating:g} is not on the scale {self.scale.low:g} to "
                f"{self.scale.high:g}"
            )
        return "pass" if rating >= self.lowest else "fail"

    def to_json(self) -> list[float]:
        return [self.lowest, *(self.scale or ())]

    @classmethod
    def from_json(cls, stored: Sequence[float]) -> "PassMark":
        return cls(stored[0], Scale(*stored[1:]))


@dataclass(frozen=True)
class LabelColumn:
    """The column of a file that holds its labels or verdicts."""

    name: str
    is_rated: bool
    """Whether it holds ratings, which can't be read without a pass mark."""
    doubt: str | None = None
    """Why its passes could be the worst ratings of a scale."""


def label_column(
    file: str, rows: Sequence[Row | Rejected], words: str, ratings: str, mark: PassMark | None
) -> LabelColumn:
    """Choose between the column named for words and the one named for ratings.

    The first holds ratings too if it has numbers other than 0 and 1. A stray one among words is
    only that row's fault, since no other row could be misread.
    """
    worded, rated = filled_cells(rows, words), filled_cells(rows, ratings)
    if rated and (mark or not worded):
        return LabelColumn(ratings, is_rated=True)
    require_columns(file, rows, words)
    if mark:
        return LabelColumn(words, is_rated=True)
    scores = set(map(as_score, worded))
    if scores == {1}:
        warning = (
            f"{file}: every {words} is 1, which was read as a pass. If 1 is the worst of a scale, "
            f"name the column {ratings}."
        )
        return LabelColumn(words, is_rated=False, doubt=warning)
    has_others = not scores.issubset({None, *_BINARY})
    has_words = any(read_label(cell) in VERDICTS for cell in worded)
    is_stray = has_words and scores.isdisjoint(_BINARY)
    return LabelColumn(words, is_rated=has_others and not is_stray)


def filled_cells(rows: Sequence[Row | Rejected], column: str) -> list[Any]:
    """Return the cells of a column that are not empty."""
    cells = (by_column_key(row.values).get(column) for row in rows if isinstance(row, Row))
    return [cell for cell in cells if as_text(cell).strip()]


def read_label(cell: Any, mark: PassMark | None = None) -> str | None:
    """Return pass, fail or unsure. Without a pass mark, the only numbers are 0 and 1."""
    number = as_score(cell)
    if number is None:
        return _LABEL_OF.get(as_text(cell).strip().casefold())
    return mark.label(number) if mark else _BINARY.get(number)


def read_choice(cell: Any) -> str | None:
    """Return which output of a pair is better: 1, 2, tie or unsure. A and B stand for 1 and 2."""
    word = as_text(cell).strip().casefold().removesuffix(".0")
    return word if word in (*CHOICES, "unsure") else {"a": "1", "b": "2"}.get(word)
