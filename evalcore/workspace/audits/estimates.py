"""Agreement and error rates, from a sample of labels stratified by the judge's verdict.

The point estimates are those of double sampling (Tenenbein, 1970): each stratum's share of true
passes, weighted by the stratum's size. The intervals are equal-tailed, from draws of each stratum's
mid-p confidence distribution (Berry and Armitage, 1995). Unlike a normal approximation, that keeps
its width when a stratum shows no disagreement. docs/auditing.md has the reasoning.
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
FOLDS, MIN_FAMILIES = 5, 10

Level = Literal["nominal", "ordinal"]
Matches = defaultdict[str, list[tuple[bool, float, str]]]
Floats = NDArray[np.float64]
Shares = Any
"""A float, or an array of draws."""


@dataclass(frozen=True)
class Stratum:
    """The number of items with one verdict, and the counts of sampled labels among them.

    `label_weight` is a label's effective sample size, which is below 1 when families repeat.
    """

    size: int
    passes: float = 0
    fails: float = 0
    undecided: float = 0
    label_weight: float = 1.0
    parts: tuple["Stratum", ...] = ()
    """Sub-strata, when the items had different sampling probabilities."""

    @classmethod
    def of(cls, parts: Sequence["Stratum"]) -> "Stratum":
        """Combine separately sampled strata, such as a criterion's passes in failed outputs."""
        if len(parts := [part for part in parts if part.size]) < 2:
            return parts[0] if parts else cls(0)
        names = "size", "passes", "fails", "undecided"
        totals = {name: sum(getattr(part, name) for part in parts) for name in names}
        return cls(**totals, parts=tuple(parts))

    @property
    def labelled(self) -> float:
        return self.passes + self.fails + self.undecided

    def share(self, default: float = 0.5) -> float:
        """Return the estimated share of true passes, or `default` if no label is decided."""
        decided = self.passes + self.fails
        pooled = self.passes / decided if decided else default
        if not self.parts:
            return pooled
        return sum(part.size * part.share(pooled) for part in self.parts) / self.size

    def extremes(self) -> list["Stratum"]:
        """Return the strata that result if undecided labels all pass, or all fail."""
        if self.parts:
            return [
                Stratum.of(parts) for parts in product(*(part.extremes() for part in self.parts))
            ]
        as_passes = replace(self, passes=self.passes + self.undecided, undecided=0)
        return list({as_passes, replace(self, fails=self.fails + self.undecided, undecided=0)})

    def times(self, factor: float) -> "Stratum":
        if self.parts:
            return Stratum.of([part.times(factor) for part in self.parts])
        counts = "passes", "fails", "undecided"
        return replace(self, **{name: factor * getattr(self, name) for name in counts})


@dataclass(frozen=True)
class Confusion:
    """The confusion matrix of verdicts against true labels, as shares of all items."""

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
    """A sample's label counts, stratified by the judge's verdict.

    `default_shares` has the pass share to assume for a stratum with no decided label.
    """

    passed: Stratum
    failed: Stratum
    default_shares: tuple[float, float] = (0.5, 0.5)

    @property
    def shares(self) -> tuple[float, float]:
        return self.passed.share(self.default_shares[0]), self.failed.share(self.default_shares[1])

    @property
    def size(self) -> int:
        return self.passed.size + self.failed.size

    def confusion(self, of_passed: Shares, of_failed: Shares) -> Confusion:
        weight = self.passed.size / self.size
        cells = of_passed, 1 - of_passed, of_failed, 1 - of_failed
        weights = weight, weight, 1 - weight, 1 - weight
        return Confusion(*(w * cell for w, cell in zip(weights, cells, strict=True)))

    def measure(self, statistic: Callable[[Confusion], Shares]) -> Estimate | None:
        """Estimate a statistic of the judge on similar outputs, or None if it is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            value = float(statistic(self.confusion(*self.shares)))
            if np.isnan(value):
                return None
            return self._with_interval(
                value, lambda *draws: statistic(self.confusion(*draws)), _draw_rate
            )

    def corrected_rate(self) -> Estimate:
        """Estimate the share of audited items that reviewers would pass if they labelled all."""

        def overall(of_passed: Shares, of_failed: Shares) -> Shares:
            return (self.passed.size * of_passed + self.failed.size * of_failed) / self.size

        return self._with_interval(overall(*self.shares), overall, _draw_finite_rate)

    def _with_interval(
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


def _draw_rate(stratum: Stratum, random: np.random.Generator) -> Shares:
    """Draw from an even mix of the two beta distributions behind Clopper and Pearson's limits."""
    upper = random.integers(0, 2, DRAWS)
    passes = stratum.label_weight * stratum.passes + upper
    fails = stratum.label_weight * stratum.fails + 1 - upper
    return random.beta(passes + NEARLY_ZERO, fails + NEARLY_ZERO)


def _draw_finite_rate(stratum: Stratum, random: np.random.Generator) -> Shares:
    """Draw the finite-population pass rate of a stratum.

    Only unlabelled items are uncertain. Items were drawn singly, so families don't matter.
    """
    unlabelled = random.binomial(
        stratum.size - round(stratum.labelled), _draw_rate(replace(stratum, label_weight=1), random)
    )
    return (stratum.passes + unlabelled) / max(1, stratum.size)


@dataclass(frozen=True)
class Labelled:
    """A sampled judgement that represents `weight` of the audit's judgements."""

    judgement: Judgement
    weight: float

    @property
    def family(self) -> str:
        return self.judgement.item.family


def random_labels(judged: Sequence[Judgement]) -> list[Labelled]:
    """Return the weighted labels of sampled items, or of all items if all are labelled."""
    labelled = [each for each in judged if each.is_labelled]
    if len(labelled) < len(judged):
        labelled = [each for each in labelled if each.item.drawn is not None]
    sizes, sampled = Counter(map(_stratum, judged)), Counter(map(_stratum, labelled))
    return [Labelled(each, sizes[_stratum(each)] / sampled[_stratum(each)]) for each in labelled]


def sample_of(
    judged: Sequence[Judgement],
    labelled: Sequence[Labelled],
    default_shares: tuple[float, float] = (0.5, 0.5),
) -> Sample:
    """Count labels by the judge's verdict, then by the overall verdict used for sampling."""
    finals = {each.judgement.item.key: each.judgement.final for each in labelled}

    def part(*stratum: str) -> Stratum:
        items = [each.item for each in judged if _stratum(each) == stratum]
        families = [item.family for item in items if item.key in finals]
        given = Counter(finals.get(item.key) for item in items)
        label_weight = stats.effective_size(families) / len(families) if families else 1.0
        undecided = given["unsure"] + given["tie"]
        return Stratum(len(items), given["pass"], given["fail"], undecided, label_weight)

    passed, failed = (Stratum.of([part(v, "pass"), part(v, "fail")]) for v in ("pass", "fail"))
    return Sample(passed, failed, default_shares)


def _stratum(judgement: Judgement) -> tuple[str, str]:
    return judgement.verdict, judgement.item.verdict


@dataclass(frozen=True)
class Reviewer:
    """One reviewer's agreement with the judge and with other reviewers, on shared items."""

    name: str
    items: int
    with_judge: stats.Estimate
    with_others: stats.Estimate


@dataclass(frozen=True)
class Reviewers:
    """Inter-reviewer agreement, on the sampled items that two or more reviewers decided.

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
        """Return None if no item is shared. Chance agreement uses the pooled labels (Fleiss)."""
        shared = [(each, given) for each in labelled if len(given := _decided_labels(each)) > 1]
        if not shared:
            return None
        pairs = [
            (a, b, each.weight / len(both), each.family)
            for each, given in shared
            if (both := list(combinations(given.values(), 2)))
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
            ([each.judgement.votes[name].rating for name in given], each.weight)
            for each, given in shared
        ]
        labels = [(list(given.values()), each.weight) for each, given in shared]
        level: Level = "nominal" if any(None in given for given, _ in ratings) else "ordinal"
        alpha = krippendorff_alpha(labels if level == "nominal" else ratings, level)
        return cls(len(shared), agreement, kappa, alpha, level, _per_reviewer(shared))


def krippendorff_alpha(units: Iterable[tuple[Sequence[Any], float]], level: Level) -> float | None:
    """Return the alpha of weighted units, or None with fewer than two distinct values."""
    listed = list(units)
    values = sorted({value for unit, _ in listed for value in unit})
    if len(values) < 2:
        return None
    index = {value: number for number, value in enumerate(values)}
    coincidences = np.zeros((len(values), len(values)))
    for unit, weight in listed:
        for a, b in permutations(unit, 2):
            coincidences[index[a], index[b]] += weight / (len(unit) - 1)
    totals = coincidences.sum(axis=0)
    ranks = totals.cumsum() - totals / 2
    gaps = np.subtract.outer(ranks, ranks)
    distances = gaps**2 if level == "ordinal" else gaps != 0
    # The correction for a small sample uses the unweighted number of labels.
    size = sum(len(unit) for unit, _ in listed)
    expected = (np.outer(totals, totals) * distances).sum() / totals.sum() * size / (size - 1)
    return float(1 - (coincidences * distances).sum() / expected)


def _decided_labels(each: Labelled) -> dict[str, str]:
    votes = each.judgement.votes
    return {name: vote.label for name, vote in votes.items() if vote.label != "unsure"}


def _per_reviewer(shared: Sequence[tuple[Labelled, dict[str, str]]]) -> list[Reviewer]:
    with_judge, with_others = Matches(list), Matches(list)
    for each, given in shared:
        for name, label in given.items():
            with_judge[name].append((label == each.judgement.verdict, each.weight, each.family))
            share = each.weight / (len(given) - 1)
            with_others[name] += [
                (label == given[n], share, each.family) for n in given if n != name
            ]
    return [
        Reviewer(
            name, len(given), stats.weighted_rate(given), stats.weighted_rate(with_others[name])
        )
        for name, given in sorted(with_judge.items())
    ]


@dataclass(frozen=True)
class ThresholdErrors:
    """The error rates at one score threshold, which the JSON report calls `mark`."""

    mark: float
    false_pass_rate: float
    false_fail_rate: float


@dataclass(frozen=True)
class BestThreshold:
    """The threshold that minimizes the sum of both error rates, with cross-validated rates."""

    mark: float
    false_pass_rate: stats.Estimate
    false_fail_rate: stats.Estimate


@dataclass(frozen=True)
class ScoreFindings:
    """How well scores match the median rating (Spearman) and the final label (the rest)."""

    spearman: float | None
    auc: float | None
    curve: list[ThresholdErrors]
    best: BestThreshold | None

    @classmethod
    def of(cls, labelled: Sequence[Labelled]) -> Self | None:
        """Return None if the judge gave verdicts without scores."""
        scored = [each for each in labelled if each.judgement.score is not None]
        if not scored:
            return None
        rated = [each for each in scored if each.judgement.rating is not None]
        ratings = np.array([each.judgement.rating for each in rated], float)
        spearman = _spearman(_scores(rated), ratings, _weights(rated))
        decided = [each for each in scored if each.judgement.final in VERDICTS]
        if {each.judgement.final for each in decided} != set(VERDICTS):
            return cls(spearman, None, [], None)
        return cls(spearman, _auc(decided), _curve(decided), _best_threshold(decided))


def _scores(labelled: Sequence[Labelled]) -> Floats:
    return np.array([each.judgement.score for each in labelled], float)


def _weights(labelled: Sequence[Labelled], final: str | None = None) -> Floats:
    """Return the sampling weights, zeroing those whose label is not `final`, if given."""
    return np.array([e.weight * (final in (None, e.judgement.final)) for e in labelled], float)


def _ranks(values: Floats, weights: Floats) -> Floats:
    """Return each value's weighted mid-rank."""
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


def _curve(decided: Sequence[Labelled]) -> list[ThresholdErrors]:
    scores, good, bad = _scores(decided), _weights(decided, "pass"), _weights(decided, "fail")
    return [
        ThresholdErrors(
            threshold,
            float(bad[scores >= threshold].sum() / (bad.sum() or 1)),
            float(good[scores < threshold].sum() / (good.sum() or 1)),
        )
        for threshold in np.unique(scores).tolist()
    ]


def _min_error_threshold(decided: Sequence[Labelled]) -> float:
    return min(_curve(decided), key=lambda at: at.false_pass_rate + at.false_fail_rate).mark


def _best_threshold(decided: Sequence[Labelled]) -> BestThreshold | None:
    """Choose the threshold on all labels, and estimate its error rates by cross-validation."""
    families = sorted({each.family for each in decided}, key=lambda name: crc32(name.encode()))
    if len(families) < MIN_FAMILIES:
        return None
    fold_of = {name: place % FOLDS for place, name in enumerate(families)}
    thresholds = [
        _min_error_threshold([e for e in decided if fold_of[e.family] != n]) for n in range(FOLDS)
    ]

    def errors(final: str) -> stats.Estimate:
        group = [each for each in decided if each.judgement.final == final]
        passes = _scores(group) >= [thresholds[fold_of[each.family]] for each in group]
        wrong = (passes != (final == "pass")).tolist()
        return stats.weighted_rate(
            [(w, e.weight, e.family) for w, e in zip(wrong, group, strict=True)]
        )

    return BestThreshold(_min_error_threshold(decided), errors("fail"), errors("pass"))
