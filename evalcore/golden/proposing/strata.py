"""Sharing a proposal out among the values of a field, such as the categories."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.topics.clustering import Indices

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

TRAFFIC = 0.5  # Cases follow the root of traffic: 100 times the logs earn 10 times the cases.
LARGEST_SHARE = 1 / 3  # No value is owed more of the cases, unless there are only two.


class Strata:
    """The rows that have each value of one field, and the cases that each value has so far."""

    def __init__(self, field: str, values: Sequence[str], counts: Floats) -> None:
        """Take each row's value, which is empty for none, and its number of logs."""
        self.field = field
        self.names = sorted(set(values))
        self._places = {name: place for place, name in enumerate(self.names)}
        self.of_row: Indices = np.array([self._places[value] for value in values], np.intp)
        self.logs = np.bincount(self.of_row, counts, len(self.names)).round().astype(np.intp)
        self._shares = _capped(self.logs**TRAFFIC)
        self._cases = np.zeros(len(self.names), np.intp)
        self._is_served = np.array([not name for name in self.names], np.bool_)

    def count(self, values: Iterable[str]) -> None:
        """Count an existing case for each of these values."""
        for value in values:
            if value in self._places:
                self._cases[self._places[value]] += 1

    def serve(self, values: Iterable[str]) -> None:
        """Note that these values have a typical case that is in dev, or may yet be."""
        self._is_served[[self._places[value] for value in values if value in self._places]] = True

    def add(self, row: int, *, is_typical: bool) -> None:
        self._cases[self.of_row[row]] += 1
        self._is_served[self.of_row[row]] |= is_typical

    def unserved(self) -> list[int]:
        """Return the places of the values that lack a typical case, busiest first."""
        return [n for n in np.argsort(-self.logs, kind="stable").tolist() if not self._is_served[n]]

    def is_served(self, place: int) -> bool:
        return bool(self._is_served[place])

    def with_room(self, more: int) -> Mask:
        """Mark the rows whose value has less than its share, once `more` cases have joined."""
        has_room: Mask = (self._cases < (self._cases.sum() + more) * self._shares)[self.of_row]
        return has_room


def _capped(weights: Floats) -> Floats:
    """Scale weights to shares, and pass what exceeds the cap on to the others."""
    cap = max(LARGEST_SHARE, 1 / max(1, len(weights)))
    shares: Floats = weights / weights.sum()
    while (shares > cap + 1e-9).any():
        is_full = shares >= cap
        rest = (1 - cap * is_full.sum()) / weights[~is_full].sum()
        shares = np.where(is_full, cap, weights * rest)
    return shares
