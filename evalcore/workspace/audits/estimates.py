"""Estimates from a sample of labels that is stratified by the judge's verdict.

The point estimates are those of double sampling (Tenenbein, 1970): each stratum's share of true
passes, weighted by the stratum's size. The intervals are equal-tailed, from draws of each stratum's
mid-p confidence distribution (Berry and Armitage, 1995). Unlike a normal approximation, that keeps
its width when a stratum shows no disagreement. docs/statistics.md has the reasoning.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from evalcore.core import stats
from evalcore.core.stats import Estimate
from evalcore.workspace.audits.items import Judgement

DRAWS = 20_000
NEARLY_ZERO = 1e-9

Shares = Any
"""A float, or an array of draws."""


@dataclass(frozen=True)
class Stratum:
    """The items with one verdict: how many there are, and the sample's labels among them.

    `worth` is what one label counts for in judging the judge: less than 1 where families repeat.
    """

    size: int
    passes: float = 0
    fails: float = 0
    undecided: float = 0
    worth: float = 1.0
    parts: tuple["Stratum", ...] = ()
    """Its items by their chance of being drawn, where that varies within it."""

    @classmethod
    def of(cls, parts: Sequence["Stratum"]) -> "Stratum":
        """Join strata that were sampled apart, such as a criterion's passes in failed outputs."""
        if len(parts := [part for part in parts if part.size]) < 2:
            return parts[0] if parts else cls(0)
        names = "size", "passes", "fails", "undecided"
        totals = {name: sum(getattr(part, name) for part in parts) for name in names}
        return cls(**totals, parts=tuple(parts))

    @property
    def labelled(self) -> float:
        return self.passes + self.fails + self.undecided

    def share(self, otherwise: float = 0.5) -> float:
        decided = self.passes + self.fails
        pooled = self.passes / decided if decided else otherwise
        if not self.parts:
            return pooled
        return sum(part.size * part.share(pooled) for part in self.parts) / self.size

    def extremes(self) -> list["Stratum"]:
        """Count the undecided labels as passes and as fails. An interval must hold for both."""
        if self.parts:
            return [Stratum.of(own) for own in product(*(part.extremes() for part in self.parts))]
        as_passes = replace(self, passes=self.passes + self.undecided, undecided=0)
        return list({as_passes, replace(self, fails=self.fails + self.undecided, undecided=0)})

    def times(self, factor: float) -> "Stratum":
        if self.parts:
            return Stratum.of([part.times(factor) for part in self.parts])
        counts = "passes", "fails", "undecided"
        return replace(self, **{name: factor * getattr(self, name) for name in counts})


@dataclass(frozen=True)
class Confusion:
    """The shares of all items by the judge's verdict and the truth."""

    true_pass: Shares
    false_pass: Shares
    false_fail: Shares
    true_fail: Shares

    def agreement(self) -> Shares:
        return self.true_pass + self.true_fail

    def kappa(self) -> Shares:
        """Return Cohen's kappa (1960)."""
        judge, truth = self.true_pass + self.false_pass, self.true_pass + self.false_fail
        by_chance = judge * truth + (1 - judge) * (1 - truth)
        return np.divide(self.agreement() - by_chance, 1 - by_chance)

    def false_pass_rate(self) -> Shares:
        """Return the share that the judge passes, of the outputs that people fail."""
        return np.divide(self.false_pass, self.false_pass + self.true_fail)

    def false_fail_rate(self) -> Shares:
        """Return the share that the judge fails, of the outputs that people pass."""
        return np.divide(self.false_fail, self.false_fail + self.true_pass)


@dataclass(frozen=True)
class Sample:
    """A sample's labels, by the judge's verdict.

    `borrowed` stands in for the share of a stratum that has no decided label.
    """

    passed: Stratum
    failed: Stratum
    borrowed: tuple[float, float] = (0.5, 0.5)

    @property
    def shares(self) -> tuple[float, float]:
        return self.passed.share(self.borrowed[0]), self.failed.share(self.borrowed[1])

    @property
    def size(self) -> int:
        return self.passed.size + self.failed.size

    def confusion(self, of_passed: Shares, of_failed: Shares) -> Confusion:
        weight = self.passed.size / self.size
        cells = of_passed, 1 - of_passed, of_failed, 1 - of_failed
        weights = weight, weight, 1 - weight, 1 - weight
        return Confusion(*(w * cell for w, cell in zip(weights, cells, strict=True)))

    def measure(self, statistic: Callable[[Confusion], Shares]) -> Estimate | None:
        """Estimate a trait of the judge, on outputs like these. None where it is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            value = float(statistic(self.confusion(*self.shares)))
            if np.isnan(value):
                return None
            return self._around(value, lambda *draws: statistic(self.confusion(*draws)), _rate)

    def corrected_rate(self) -> Estimate:
        """Estimate the share of these very items that people would pass, if they labelled all."""

        def overall(of_passed: Shares, of_failed: Shares) -> Shares:
            return (self.passed.size * of_passed + self.failed.size * of_failed) / self.size

        return self._around(overall(*self.shares), overall, _finite_rate)

    def _around(
        self,
        value: float,
        statistic: Callable[[Shares, Shares], Shares],
        draw: Callable[[Stratum, np.random.Generator], Shares],
    ) -> Estimate:
        ends = [value]
        for strata in product(self.passed.extremes(), self.failed.extremes()):
            random = np.random.default_rng(0)
            draws = statistic(*(_drawn(stratum, draw, random) for stratum in strata))
            ends += np.nanquantile(draws, [0.025, 0.975]).tolist()
        return Estimate(value, min(ends), max(ends))


def _drawn(
    stratum: Stratum,
    draw: Callable[[Stratum, np.random.Generator], Shares],
    random: np.random.Generator,
) -> Shares:
    if not stratum.parts:
        return draw(stratum, random)
    return sum(part.size * draw(part, random) for part in stratum.parts) / stratum.size


def _rate(stratum: Stratum, random: np.random.Generator) -> Shares:
    """Draw from an even mix of the two beta distributions behind Clopper and Pearson's limits."""
    upper = random.integers(0, 2, DRAWS)
    passes, fails = (
        stratum.worth * stratum.passes + upper,
        stratum.worth * stratum.fails + 1 - upper,
    )
    return random.beta(passes + NEARLY_ZERO, fails + NEARLY_ZERO)


def _finite_rate(stratum: Stratum, random: np.random.Generator) -> Shares:
    """Draw the pass rate of a stratum's own items.

    Only unlabelled items are uncertain. Items were drawn singly, so families don't matter.
    """
    unlabelled = random.binomial(
        stratum.size - round(stratum.labelled), _rate(replace(stratum, worth=1), random)
    )
    return (stratum.passes + unlabelled) / max(1, stratum.size)


@dataclass(frozen=True)
class Labelled:
    """A sampled judgement, which stands for `weight` of the audit's."""

    judgement: Judgement
    weight: float

    @property
    def family(self) -> str:
        return self.judgement.item.family


def random_labels(every: Sequence[Judgement]) -> list[Labelled]:
    """Keep the labels of drawn items. Labelling every item is a sample too: a census."""
    labelled = [each for each in every if each.is_labelled]
    if len(labelled) < len(every):
        labelled = [each for each in labelled if each.item.drawn is not None]
    sizes, sampled = Counter(map(_stratum, every)), Counter(map(_stratum, labelled))
    return [Labelled(each, sizes[_stratum(each)] / sampled[_stratum(each)]) for each in labelled]


def sample_of(
    every: Sequence[Judgement],
    labelled: Sequence[Labelled],
    borrowed: tuple[float, float] = (0.5, 0.5),
) -> Sample:
    """Count the labels by the judge's verdict, and within that by the one they were drawn by."""
    finals = {each.judgement.item.key: each.judgement.final for each in labelled}

    def part(*stratum: str) -> Stratum:
        own = [each.item for each in every if _stratum(each) == stratum]
        families = [item.family for item in own if item.key in finals]
        given = Counter(finals.get(item.key) for item in own)
        worth = stats.effective_size(families) / len(families) if families else 1.0
        undecided = given["unsure"] + given["tie"]
        return Stratum(len(own), given["pass"], given["fail"], undecided, worth)

    passed, failed = (Stratum.of([part(v, "pass"), part(v, "fail")]) for v in ("pass", "fail"))
    return Sample(passed, failed, borrowed)


def _stratum(judgement: Judgement) -> tuple[str, str]:
    return judgement.verdict, judgement.item.verdict
