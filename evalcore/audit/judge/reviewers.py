"""How well reviewers agree with each other, which is the most that a judge can be held to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, Literal, Self

import numpy as np

from evalcore import stats
from evalcore.audit.judge.design import Labelled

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
