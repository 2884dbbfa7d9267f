"""Quotas: how many cases a proposal gets of each kind, and of each value of a field."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.core.cases import KINDS, Kind
from evalcore.core.errors import InputError
from evalcore.workspace.store.suites import Profile
from evalcore.workspace.topics.clustering import Indices

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

TRAFFIC_EXPONENT = 0.5  # 100 times the logs earn 10 times the cases.
MAX_SHARE = 1 / 3  # No value's quota is a larger share of the cases, unless there are only two.


def parse_mix(text: str) -> dict[Kind, float]:
    """Parse a mix such as `typical=75,edge=25`. The weights need not add up to 100."""
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    mix = {kind.strip().lower(): share.strip().removesuffix("%") for kind, _, share in pairs}
    if len(mix) < len(pairs) or not mix.keys() <= set(KINDS):
        raise InputError(
            f"A mix names each kind once, from {', '.join(KINDS)}: typical=75,edge=25."
        )
    return Profile().override(mix=mix).mix


def shares(mix: Mapping[Kind, float]) -> dict[Kind, float]:
    """Scale a mix's weights so that they add up to 1, with 0 for a kind that it omits."""
    return {kind: mix.get(kind, 0) / sum(mix.values()) for kind in KINDS}


def quotas(size: int, mix: Mapping[Kind, float], have: Mapping[str, int]) -> dict[Kind, int]:
    """Divide `size` new cases among the kinds, to bring the counts in `have` closest to `mix`."""
    if not size:
        return dict.fromkeys(KINDS, 0)
    total = size + sum(have.get(kind, 0) for kind, share in mix.items() if share)
    lack = {kind: max(0, share * total - have.get(kind, 0)) for kind, share in shares(mix).items()}
    exact = {kind: round(size * lacking / sum(lack.values()), 9) for kind, lacking in lack.items()}
    whole = {kind: int(number) for kind, number in exact.items()}
    by_remainder = sorted(KINDS, key=lambda kind: whole[kind] - exact[kind])
    for kind in by_remainder[: size - sum(whole.values())]:
        whole[kind] += 1
    return whole


class Strata:
    """Groups candidate rows by their value of one field, and counts each value's cases."""

    def __init__(self, field: str, values: Sequence[str], counts: Floats) -> None:
        """Take each row's value ("" for none) and each row's number of logs."""
        self.field = field
        self.names = sorted(set(values))
        self._indices = {name: index for index, name in enumerate(self.names)}
        self.of_row: Indices = np.array([self._indices[value] for value in values], np.intp)
        self.logs = np.bincount(self.of_row, counts, len(self.names)).round().astype(np.intp)
        self._shares = _capped_shares(self.logs**TRAFFIC_EXPONENT)
        self._cases = np.zeros(len(self.names), np.intp)
        self._is_served = np.array([not name for name in self.names], np.bool_)

    def count(self, values: Iterable[str]) -> None:
        """Count an existing case for each of these values."""
        for value in values:
            if value in self._indices:
                self._cases[self._indices[value]] += 1

    def serve(self, values: Iterable[str]) -> None:
        """Record that these values have a typical case that is in dev or is pending."""
        self._is_served[[self._indices[value] for value in values if value in self._indices]] = True

    def add(self, row: int, *, is_typical: bool) -> None:
        """Count a newly selected row as a case for its value."""
        self._cases[self.of_row[row]] += 1
        self._is_served[self.of_row[row]] |= is_typical

    def unserved(self) -> list[int]:
        """Return the indices of the values that lack a typical case, those with most logs first."""
        return [n for n in np.argsort(-self.logs, kind="stable").tolist() if not self._is_served[n]]

    def is_served(self, index: int) -> bool:
        """Whether the value at this index has a typical case."""
        return bool(self._is_served[index])

    def below_quota(self, more: int) -> Mask:
        """Return a mask of the rows whose value is below its quota, after `more` new cases."""
        has_room: Mask = (self._cases < (self._cases.sum() + more) * self._shares)[self.of_row]
        return has_room


def _capped_shares(weights: Floats) -> Floats:
    """Normalize weights to shares, redistributing whatever exceeds `MAX_SHARE`."""
    cap = max(MAX_SHARE, 1 / max(1, len(weights)))
    shares: Floats = weights / weights.sum()
    while (shares > cap + 1e-9).any():
        is_full = shares >= cap
        rest = (1 - cap * is_full.sum()) / weights[~is_full].sum()
        shares = np.where(is_full, cap, weights * rest)
    return shares
