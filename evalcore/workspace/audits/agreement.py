"""How well reviewers agree with each other, and how well a judge's scores order the outputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, Literal, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from evalcore.core import stats
from evalcore.workspace.audits.estimates import Labelled
from evalcore.workspace.audits.items import VERDICTS

Level = Literal["nominal", "ordinal"]
Matches = defaultdict[str, list[tuple[bool, float, str]]]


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


Floats = NDArray[np.float64]
FOLDS, FEWEST_LABELS = 5, 10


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
