"""Intervals and tests for pass rates. docs/auditing.md says where each is used.

Cases of one family are not independent, so every function here takes each case's family.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    """A proportion, with its counts and its 95% interval."""

    hits: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.hits / self.total if self.total else 0.0

    def __str__(self) -> str:
        interval = f"95% interval {interval_text(self.value, self.low, self.high)}"
        return f"{self.value:.1%} ({self.hits:,} of {self.total:,}; {interval})"


@dataclass(frozen=True)
class Difference:
    """A change in a rate, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        value, low, high = (100 * share for share in (self.value, self.low, self.high))
        return f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def interval_text(value: float, low: float, high: float) -> str:
    """Format an interval in whole percent, or to one decimal if rounding would mislead."""
    shown, ends = round(100 * value, 1), (round(100 * low), round(100 * high))
    is_clear = ends[0] <= shown <= ends[1] and (ends[0] < ends[1] or low == high)
    return f"{low:.0%}–{high:.0%}" if is_clear else f"{low:.1%}–{high:.1%}"


def effective_size(families: Iterable[Hashable]) -> float:
    """Return Kish's (1965) effective sample size, assuming that a family's cases all agree."""
    sizes = Counter(families).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes) if sizes else 0.0


def rate(hits: int, families: Sequence[Hashable]) -> Rate:
    """Return a proportion with its Wilson (1927) interval. `families` has one entry per item.

    The interval uses the effective sample size, so items of one family are not counted as
    independent.
    """
    if not families:
        return Rate(0, 0, 0.0, 1.0)
    return Rate(hits, len(families), *_wilson(hits / len(families), effective_size(families)))


def paired_difference(gained: int, lost: int, families: Sequence[Hashable]) -> Difference:
    """Return the change in a rate over the same cases, with Bonett and Price's (2012) interval."""
    if not families:
        return Difference(0.0, -1.0, 1.0)
    size = effective_size(families)
    up, down = ((changed * size / len(families) + 1) / (size + 2) for changed in (gained, lost))
    half_width = Z * math.sqrt((up + down - (up - down) ** 2) / (size + 2))
    value = (gained - lost) / len(families)
    return Difference(value, max(-1.0, up - down - half_width), min(1.0, up - down + half_width))


def drop_p_value(changes: Iterable[int]) -> float:
    """Return the one-sided p-value of a drop in the pass rate, by an exact sign-flip test.

    `changes` holds each family's gains minus its losses. With families of one, this is the exact
    McNemar test.
    """
    observed = [change for change in changes if change]
    chances: dict[int, float] = {0: 1.0}
    for change in observed:
        next_chances: dict[int, float] = {}
        for net, chance in chances.items():
            for flipped in (net + change, net - change):
                next_chances[flipped] = next_chances.get(flipped, 0.0) + chance / 2
        chances = next_chances
    total = sum(observed)
    return min(1.0, math.fsum(chance for net, chance in chances.items() if net <= total))


def unpaired_drop_p_value(before: tuple[float, float], now: tuple[float, float]) -> float:
    """Return the one-sided p-value of a drop between two samples, by Fisher's exact test.

    Each sample is its rate and its effective size.
    """
    old_size, new_size = round(before[1]), round(now[1])
    old_hits, new_hits = round(before[0] * old_size), round(now[0] * new_size)
    hits = old_hits + new_hits

    def log_ways(size: int, chosen: int) -> float:
        return math.lgamma(size + 1) - math.lgamma(chosen + 1) - math.lgamma(size - chosen + 1)

    every = log_ways(old_size + new_size, hits)
    return math.fsum(
        math.exp(log_ways(new_size, own) + log_ways(old_size, hits - own) - every)
        for own in range(max(0, hits - old_size), new_hits + 1)
    )


def detectable_losses(noise: int, alpha: float, most: int) -> int | None:
    """Return how many cases must break for `drop_p_value` to reach `alpha` with 80% power.

    `noise` other cases flip either way by chance. Return None if even `most` cases are too few.
    """
    gains = next(gains for gains in range(noise + 1) if _binomial_cdf(gains, noise) >= 0.8)
    needed = (
        broken for broken in range(1, most + 1) if _binomial_cdf(gains, noise + broken) <= alpha
    )
    return next(needed, None)


def _binomial_cdf(heads: int, tosses: int) -> float:
    """Return the chance of at most this many heads from a fair coin."""
    ways: int = sum(math.comb(tosses, number) for number in range(heads + 1))
    return ways / (1 << tosses)


def percentile(values: Sequence[float], share: float) -> float:
    """Return the nearest-rank percentile. `share` is from 0 to 1."""
    return sorted(values)[max(0, math.ceil(share * len(values)) - 1)]


def share(hits: int, total: int) -> Rate:
    """Return `hits` of `total` as a rate with its interval, treating the items as independent."""
    return rate(hits, range(total))


@dataclass(frozen=True)
class Estimate:
    """An estimated proportion that is not a simple ratio of counts, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.certainty})"

    @property
    def certainty(self) -> str:
        """The interval as text, or "exact" if it has no width because every item was observed."""
        if math.isclose(self.low, self.high, abs_tol=1e-9):
            return "exact"
        return f"95% interval {interval_text(self.value, self.low, self.high)}"


def weighted_rate(items: Sequence[tuple[bool, float, Hashable]]) -> Estimate:
    """Return a weighted share, with Wilson's interval on Kish's effective sample size.

    Each item is an outcome, its weight and its family.
    """
    weights: defaultdict[Hashable, float] = defaultdict(float)
    for _, weight, family in items:
        weights[family] += weight
    total = math.fsum(weights.values())
    value = math.fsum(weight for hit, weight, _ in items if hit) / total
    size = total**2 / math.fsum(weight**2 for weight in weights.values())
    return Estimate(value, *_wilson(min(1.0, value), size))


def pass_k(cases: Sequence[tuple[int, int, Hashable]], k: int) -> Estimate:
    """Return the chance that all of k trials of a case pass (pass^k; Yao et al., 2024).

    Each case is its passes, its trials and its family. The interval is Wilson's, which is
    conservative for a mean of shares.
    """
    chances = (math.comb(passes, k) / math.comb(trials, k) for passes, trials, _ in cases)
    value = math.fsum(chances) / len(cases)
    return Estimate(value, *_wilson(value, effective_size(family for *_, family in cases)))


def unpaired_difference(a: Rate | Estimate, b: Rate) -> Difference:
    """Return a minus b, for different cases, with Newcombe's (1998) hybrid score interval."""
    value = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Difference(value, value - below, value + above)


def _wilson(value: float, size: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a proportion, for a sample of this size."""
    centre = (value * size + Z**2 / 2) / (size + Z**2)
    half_width = Z * math.sqrt(size * value * (1 - value) + Z**2 / 4) / (size + Z**2)
    low = 0.0 if value == 0 else centre - half_width
    high = 1.0 if value == 1 else centre + half_width
    return low, high
