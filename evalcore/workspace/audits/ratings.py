"""Reading labels or verdicts as pass or fail, from words or from each criterion's ratings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalcore.core.errors import InputError
from evalcore.core.text import as_text
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.workspace.audits.items import CHOICES, VERDICTS
from evalcore.workspace.logs.readers.feedback import Scale, as_score

_WORDS = {"pass": "pass passed true yes", "fail": "fail failed false no", "unsure": "unsure"}
_LABEL_OF = {word: label for label, words in _WORDS.items() for word in words.split()}
_BINARY = {0.0: "fail", 1.0: "pass"}


@dataclass(frozen=True)
class PassThreshold:
    """The lowest passing rating, and its scale if known."""

    lowest: float
    scale: Scale | None = None

    def __post_init__(self) -> None:
        if self.scale and not self.scale.low < self.lowest <= self.scale.high:
            raise InputError(
                f"The lowest rating that passes must be above the worst, {self.scale.low:g}, and "
                f"no more than the best, {self.scale.high:g}."
            )

    def label(self, rating: float) -> str:
        """Grade a rating as pass or fail, or raise if the rating is not on the scale."""
        if self.scale and not self.scale.low <= rating <= self.scale.high:
            raise InputError(
                f"the rating {rating:g} is not on the scale {self.scale.low:g} to "
                f"{self.scale.high:g}"
            )
        return "pass" if rating >= self.lowest else "fail"

    def __str__(self) -> str:
        scale = f"{self.scale.low:g} to {self.scale.high:g}, " if self.scale else ""
        return f"{scale}passing from {self.lowest:g}"

    def to_json(self) -> list[float]:
        return [self.lowest, *(self.scale or ())]

    @classmethod
    def from_json(cls, stored: Sequence[float]) -> "PassThreshold":
        return cls(stored[0], Scale(*stored[1:]))


Thresholds = Mapping[str | None, PassThreshold]
"""The pass threshold of each rated criterion. None stands for an output that has no criteria."""


@dataclass(frozen=True)
class LabelColumn:
    """The column that holds a file's labels or verdicts of one criterion, and how it is read."""

    name: str
    numbers: frozenset[float] = frozenset()
    """The distinct numbers in its cells."""
    is_rated: bool = False
    """Whether it holds ratings, which can't be read without a pass threshold."""
    threshold: PassThreshold | None = None

    @property
    def is_ambiguous(self) -> bool:
        """Whether the column holds only 1s, which could be passes or a scale's worst rating."""
        return self.numbers == {1} and not self.is_rated


@dataclass(frozen=True)
class LabelColumns:
    """How each criterion of a file is read. `words` and `ratings` name the two possible columns."""

    file: str
    words: str
    ratings: str
    by_criterion: dict[str | None, LabelColumn]

    @classmethod
    def find(
        cls,
        file: str,
        rows: Iterable[tuple[str | None, Row]],
        names: tuple[str, str],
        thresholds: Thresholds,
        default: PassThreshold | None = None,
    ) -> "LabelColumns":
        """Choose each criterion's column and pass threshold, given each row with its criterion.

        `default` applies to the rated criteria that are not in `thresholds`. If all are there
        with the same threshold, `default` replaces that threshold.
        """
        groups: dict[str | None, list[Row]] = {}
        for criterion, row in rows:
            groups.setdefault(criterion, []).append(row)
        found = {
            criterion: _choose_column(group, *names, thresholds.get(criterion), default)
            for criterion, group in groups.items()
        }
        if default:
            rated = [column for column in found.values() if column.is_rated]
            without_threshold = [
                criterion
                for criterion, column in found.items()
                if column.numbers
                and not column.threshold
                and not _is_binary(column, rated, default)
            ]
            if not without_threshold and len({column.threshold for column in rated}) == 1:
                without_threshold = [
                    criterion for criterion, column in found.items() if column.is_rated
                ]
            found |= {
                each: replace(found[each], is_rated=True, threshold=default)
                for each in without_threshold
            }
        return cls(file, *names, found)

    def require_thresholds(self, contents: str, request: str) -> None:
        """Raise InputError if a criterion has ratings and no pass threshold."""
        for criterion, column in self.by_criterion.items():
            if column.is_rated and not column.threshold:
                subject = f"{column.name} holds {contents}{criterion_suffix(criterion)}"
                raise InputError(f"{self.file}: {subject}, and not pass or fail. {request}")

    def warnings(self, default: PassThreshold | None) -> list[str]:
        """Warn about a column that holds only 1s, and about criteria that `default` missed."""
        warnings = [
            f"{self.file}: every {column.name}{criterion_suffix(criterion)} is 1, which was read "
            f"as a pass. If 1 is the worst of a scale, name the column {self.ratings}."
            for criterion, column in self.by_criterion.items()
            if column.is_ambiguous
        ]
        numeric = [column for column in self.by_criterion.values() if column.numbers]
        is_mixed = any(column.threshold != default or column.numbers == {1} for column in numeric)
        if default and len(self.by_criterion) > 1 and is_mixed:
            read_as = (
                f"{criterion or 'the whole output'} as {column.threshold or 'pass or fail'}"
                for criterion, column in self.by_criterion.items()
            )
            warnings.append(f"{self.file} was read by criterion: {'; '.join(read_as)}.")
        return warnings

    def cell(self, criterion: str | None, cells: Mapping[str, Any]) -> Any:
        """Return a row's label or rating. A word such as `pass` may stand in for a rating."""
        cell, word = cells.get(self.by_criterion[criterion].name), cells.get(self.words)
        return word if not as_text(cell).strip() and as_score(word) is None else cell


def criterion_suffix(criterion: str | None) -> str:
    """Return ` for “NAME”` to append to a message, or nothing if there is no criterion."""
    return f" for “{criterion}”" if criterion else ""


def _choose_column(
    rows: Sequence[Row],
    words: str,
    ratings: str,
    threshold: PassThreshold | None,
    default: PassThreshold | None,
) -> LabelColumn:
    """Choose whether to read a criterion from the column of words or the column of ratings.

    The words column holds ratings too if it has numbers other than 0 and 1. A stray number among
    words only rejects its own row, since no other row could be misread.
    """
    worded, rated = filled_cells(rows, words), filled_cells(rows, ratings)
    name, cells = (
        (ratings, rated) if rated and (threshold or default or not worded) else (words, worded)
    )
    numbers = frozenset(number for cell in cells if (number := as_score(cell)) is not None)
    has_words = any(as_score(cell) is None and read_label(cell) in VERDICTS for cell in cells)
    is_stray = has_words and numbers.isdisjoint(_BINARY)
    is_rated = threshold or name == ratings or not (numbers.issubset(_BINARY) or is_stray)
    return LabelColumn(name, numbers, bool(is_rated and numbers), threshold)


def _is_binary(column: LabelColumn, rated: Sequence[LabelColumn], threshold: PassThreshold) -> bool:
    """Whether a criterion's 0s and 1s are fails and passes, in a file that also rates others.

    They are if the ratings have a column of their own, or if 0 is not on their scale.
    """
    if column.is_rated or not rated or not column.numbers.issubset(_BINARY):
        return False
    is_off_scale = 0 in column.numbers and not (threshold.scale and threshold.scale.low <= 0)
    return is_off_scale or all(other.name != column.name for other in rated)


def filled_cells(rows: Sequence[Row | Rejected], column: str) -> list[Any]:
    """Return the cells of a column that are not empty."""
    cells = (row.values.get(column) for row in rows if isinstance(row, Row))
    return [cell for cell in cells if as_text(cell).strip()]


def read_label(cell: Any, threshold: PassThreshold | None = None) -> str | None:
    """Parse a cell as pass, fail or unsure, else None. With no `threshold`, only 0 and 1 count."""
    number = as_score(cell)
    if number is None:
        return _LABEL_OF.get(as_text(cell).strip().casefold())
    return threshold.label(number) if threshold else _BINARY.get(number)


def read_choice(cell: Any) -> str | None:
    """Return which output of a pair is better: 1, 2, tie or unsure. A and B stand for 1 and 2."""
    word = as_text(cell).strip().casefold().removesuffix(".0")
    return word if word in (*CHOICES, "unsure") else {"a": "1", "b": "2"}.get(word)
