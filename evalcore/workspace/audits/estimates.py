"""Estimates from a sample of labels that is stratified by the judge's verdict.

The point estimates are those of double sampling (Tenenbein, 1970): each stratum's share of true
passes, weighted by the stratum's size. The intervals are equal-tailed, from draws of each stratum's
mid-p confidence distribution (Berry and Armitage, 1995). Unlike a normal approximation, that keeps
its width when a stratum shows no disagreement. docs/statistics.md has the reasoning.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product
from typing import Any, Literal, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from evalcore.core import stats
from evalcore.core.stats import Estimate
from evalcore.workspace.audits.items import VERDICTS, Judgement

DRAWS = 20_000
NEARLY_ZERO = 1e-9
FOLDS, FEWEST_LABELS = 5, 10

Level = Literal["nominal", "ordinal"]
Matches = defaultdict[str, list[tuple[bool, float, str]]]
Floats = NDArray[np.float64]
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
        def draw_share(stratum: Stratum) -> Shares:
            if not stratum.parts:
                return draw(stratum, random)
            return sum(part.size * draw(part, random) for part in stratum.parts) / stratum.size

        ends = [value]
        for strata in product(self.passed.extremes(), self.failed.extremes()):
            random = np.random.default_rng(0)
            draws = statistic(*map(draw_share, strata))
            ends += np.nanquantile(draws, [0.025, 0.975]).tolist()
        return Estimate(value, min(ends), max(ends))


def _rate(stratum: Stratum, random: np.random.Generator) -> Shares:
    """Draw from an even mix of the two beta distributions behind Clopper and Pearson's limits."""
    upper = random.integers(0, 2, DRAWS)
    passes = stratum.worth * stratum.passes + upper
    fails = stratum.worth * stratum.fails + 1 - upper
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


@dataclass(frozen=True)
class Reviewer:
    """One reviewer's agreement with the judge and with colleagues, on the items that they share."""

    name: str
    items: int
    with_judge: stats.Estimate
    with_others: stats.Estimate


@dataclass(frozen=True)
class Reviewers:
    """Agreement between people, on the sampled items that two or more of them decided.

    Krippendorff's `alpha` is ordinal on ratings, and nominal on labels.
    """

    items: int
    agreement: stats.Estimate
    kappa: float | None
    alpha: float | None
    alpha_level: Level
    each: list[Reviewer]

    @classmethod
    def of(cls, labelled: Sequence[Labelled]) -> Self | None:
        """Measure it, if any item is shared. Chance is from the pooled labels (Fleiss)."""
        shared = [(each, own) for each in labelled if len(own := _decided(each)) > 1]
        if not shared:
            return None
        pairs = [
            (a, b, each.weight / len(both), each.family)
            for each, own in shared
            if (both := list(combinations(own.values(), 2)))
            for a, b in both
        ]
        agreement = stats.weighted_rate(
            [(a == b, weight, family) for a, b, weight, family in pairs]
        )
        pooled = defaultdict[str, float](float)
        for a, b, weight, _ in pairs:
            pooled[a] += weight
            pooled[b] += weight
        by_chance = sum((weight / sum(pooled.values())) ** 2 for weight in pooled.values())
        kappa = (agreement.value - by_chance) / (1 - by_chance) if by_chance < 1 else None
        ratings = [
            ([each.judgement.votes[name].rating for name in own], each.weight)
            for each, own in shared
        ]
        labels = [(list(own.values()), each.weight) for each, own in shared]
        level: Level = "nominal" if any(None in own for own, _ in ratings) else "ordinal"
        alpha = krippendorff_alpha(labels if level == "nominal" else ratings, level)
        return cls(len(shared), agreement, kappa, alpha, level, _each_reviewer(shared))


def krippendorff_alpha(units: Iterable[tuple[Sequence[Any], float]], level: Level) -> float | None:
    """Return the alpha of weighted units, if they hold two values or more."""
    listed = list(units)
    values = sorted({value for own, _ in listed for value in own})
    if len(values) < 2:
        return None
    place = {value: number for number, value in enumerate(values)}
    coincidences = np.zeros((len(values), len(values)))
    for own, weight in listed:
        for a, b in permutations(own, 2):
            coincidences[place[a], place[b]] += weight / (len(own) - 1)
    totals = coincidences.sum(axis=0)
    ranks = totals.cumsum() - totals / 2
    gaps = np.subtract.outer(ranks, ranks)
    distances = gaps**2 if level == "ordinal" else gaps != 0
    # The correction for a small sample counts the labels, however many outputs they stand for.
    size = sum(len(own) for own, _ in listed)
    expected = (np.outer(totals, totals) * distances).sum() / totals.sum() * size / (size - 1)
    return float(1 - (coincidences * distances).sum() / expected)


def _decided(each: Labelled) -> dict[str, str]:
    votes = each.judgement.votes
    return {name: vote.label for name, vote in votes.items() if vote.label != "unsure"}


def _each_reviewer(shared: Sequence[tuple[Labelled, dict[str, str]]]) -> list[Reviewer]:
    with_judge, with_others = Matches(list), Matches(list)
    for each, own in shared:
        for name, label in own.items():
            with_judge[name].append((label == each.judgement.verdict, each.weight, each.family))
            share = each.weight / (len(own) - 1)
            with_others[name] += [(label == own[n], share, each.family) for n in own if n != name]
    return [
        Reviewer(name, len(own), stats.weighted_rate(own), stats.weighted_rate(with_others[name]))
        for name, own in sorted(with_judge.items())
    ]


@dataclass(frozen=True)
class MarkErrors:
    """The false passes and false fails when a score must reach `mark`."""

    mark: float
    false_pass_rate: float
    false_fail_rate: float


@dataclass(frozen=True)
class BestMark:
    """The mark with the least sum of both error rates. Its rates are cross-validated."""

    mark: float
    false_pass_rate: stats.Estimate
    false_fail_rate: stats.Estimate


@dataclass(frozen=True)
class ScoreFindings:
    """Spearman's correlation is with the median rating, and the rest with the final label."""

    spearman: float | None
    auc: float | None
    curve: list[MarkErrors]
    best: BestMark | None

    @classmethod
    def of(cls, labelled: Sequence[Labelled]) -> Self | None:
        """Return None where the judge gave only verdicts."""
        scored = [each for each in labelled if each.judgement.score is not None]
        if not scored:
            return None
        rated = [each for each in scored if each.judgement.rating is not None]
        ratings = np.array([each.judgement.rating for each in rated], float)
        spearman = _spearman(_scores(rated), ratings, _weights(rated))
        decided = [each for each in scored if each.judgement.final in VERDICTS]
        if {each.judgement.final for each in decided} != set(VERDICTS):
            return cls(spearman, None, [], None)
        return cls(spearman, _auc(decided), _curve(decided), _best_mark(decided))


def _scores(labelled: Sequence[Labelled]) -> Floats:
    return np.array([each.judgement.score for each in labelled], float)


def _weights(labelled: Sequence[Labelled], final: str | None = None) -> Floats:
    """Return the weights, with zeros for any that lack this `final` label."""
    return np.array([e.weight * (final in (None, e.judgement.final)) for e in labelled], float)


def _ranks(values: Floats, weights: Floats) -> Floats:
    """Return each value's mid-rank in the population that the weights stand for."""
    _, places = np.unique(values, return_inverse=True)
    totals = np.bincount(places, weights)
    ranks: Floats = (totals.cumsum() - totals / 2)[places]
    return ranks


def _spearman(scores: Floats, ratings: Floats, weights: Floats) -> float | None:
    if min(len(set(scores)), len(set(ratings))) < 2:
        return None
    moments = np.cov(_ranks(scores, weights), _ranks(ratings, weights), aweights=weights)
    return float(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]))


def _auc(decided: Sequence[Labelled]) -> float:
    """Return the chance that a good output outscores a bad one. A tie counts as half."""
    good, bad = _weights(decided, "pass"), _weights(decided, "fail")
    return float(good @ _ranks(_scores(decided), bad) / (good.sum() * bad.sum()))


def _curve(decided: Sequence[Labelled]) -> list[MarkErrors]:
    scores, good, bad = _scores(decided), _weights(decided, "pass"), _weights(decided, "fail")
    return [
        MarkErrors(
            mark,
            float(bad[scores >= mark].sum() / (bad.sum() or 1)),
            float(good[scores < mark].sum() / (good.sum() or 1)),
        )
        for mark in np.unique(scores).tolist()
    ]


def _least_errors(decided: Sequence[Labelled]) -> float:
    return min(_curve(decided), key=lambda at: at.false_pass_rate + at.false_fail_rate).mark


def _best_mark(decided: Sequence[Labelled]) -> BestMark | None:
    """Choose a mark on all labels. Judge each label by the mark that the other folds choose."""
    families = sorted({each.family for each in decided}, key=lambda name: crc32(name.encode()))
    if len(families) < FEWEST_LABELS:
        return None
    fold_of = {name: place % FOLDS for place, name in enumerate(families)}
    marks = [_least_errors([e for e in decided if fold_of[e.family] != n]) for n in range(FOLDS)]

    def errors(final: str) -> stats.Estimate:
        own = [each for each in decided if each.judgement.final == final]
        passes = _scores(own) >= [marks[fold_of[each.family]] for each in own]
        wrong = (passes != (final == "pass")).tolist()
        return stats.weighted_rate(
            [(w, e.weight, e.family) for w, e in zip(wrong, own, strict=True)]
        )

    return BestMark(_least_errors(decided), errors("fail"), errors("pass"))
