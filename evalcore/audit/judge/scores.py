"""How well a judge's scores order the outputs, and which pass mark would serve best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from evalcore import stats
from evalcore.audit.judge.design import Labelled
from evalcore.audit.judge.items import VERDICTS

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
