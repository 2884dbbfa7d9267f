"""Detection of groups of new logs in regions where old logs are rare."""

import numpy as np
from numpy.typing import NDArray

from evalcore.models.embedding.vectors import Vectors, unit
from evalcore.topics.clustering import NEIGHBOURS, Indices, find_topics, nearest, reduce_dimensions
from evalcore.topics.drift import ALPHA, FEWEST_LOGS, NEW, change_of

MOST_SCANNED = 5000  # New logs. With the sample of old ones, this bounds the pairwise step.
MOST_NEIGHBOURS = 64  # Neighbours. A larger group is found as several that overlap.
SMOOTHING = 2  # Rounds of averaging, which draw a subject together and leave its parts apart.
SHUFFLES = 199
OVERLAP = 0.25  # A neighbourhood that has this share of its logs in a group joins it.


def novel_groups(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Return the rows of each new subject, given that the first `new` rows are the new logs."""
    groups = _new_clusters(texts, vectors, new, seed)
    taken = np.concatenate([np.empty(0, np.intp), *groups])
    for rows in _new_neighbourhoods(texts, vectors, new, seed):
        if len(rest := np.setdiff1d(rows, taken)) >= max(FEWEST_LOGS, len(rows) / 2):
            groups.append(rest)
    return groups


def _new_clusters(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Cluster old and new logs together, and keep the clusters that are new."""
    row_of = {text: row for row, text in enumerate(texts)}
    distinct_labels = find_topics(vectors[list(row_of.values())], seed=seed)
    label_of = dict(zip(row_of, distinct_labels.tolist(), strict=True))
    labels, clusters = np.array([label_of[text] for text in texts]), int(distinct_labels.max()) + 1
    fresh, earlier = (np.bincount(part, minlength=clusters) for part in np.split(labels, [new]))
    return [
        np.flatnonzero(labels[:new] == cluster)
        for cluster, (before, now) in enumerate(zip(earlier.tolist(), fresh.tolist(), strict=True))
        if change_of(before, len(texts) - new, now, new, clusters) == "new"
    ]


def _new_neighbourhoods(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Find new subjects that lie so near an old one that clustering would join the two."""
    random, old = np.random.default_rng(seed), np.arange(new, len(vectors))
    scanned = random.permutation(new)[: min(MOST_SCANNED, len(old))]
    # Shuffled, so that among equal texts the new ones don't come first.
    rows = random.permutation(np.concatenate([scanned, old]))
    points = reduce_dimensions(vectors[rows])
    # Copies of a text share one search, since selecting among their many ties is slow.
    place_of = {texts[row]: place for place, row in enumerate(rows.tolist())}
    distinct, copies = np.unique([place_of[texts[row]] for row in rows], return_inverse=True)
    close = nearest(points[distinct], points, NEIGHBOURS + 1)[0][copies]
    for _ in range(SMOOTHING):
        points = unit(points[close].mean(axis=1))
    groups, count = np.full(len(rows), -1), 0
    around = nearest(points[distinct], points, MOST_NEIGHBOURS)[0][copies]
    for members in _scan(around, rows < new, random):
        known = groups[members][groups[members] >= 0]
        unassigned = members[groups[members] < 0]
        if len(known) > OVERLAP * len(members):
            groups[unassigned] = np.bincount(known).argmax()
        else:
            groups[unassigned] = count
            count += 1
    if not count:
        return []
    labels = groups[nearest(vectors[:new], vectors[rows])[0][:, 0]]
    return [np.flatnonzero(labels == group) for group in range(count)]


def _scan(
    neighbours: Indices, is_new: NDArray[np.bool_], random: np.random.Generator
) -> list[Indices]:
    """Return the new logs of each neighbourhood that has more than chance gives, clearest first.

    This is a scan statistic: the threshold is set by the best neighbourhood under shuffled labels.
    """
    from scipy.stats import binom

    sizes, share = np.arange(1, neighbours.shape[1] + 1), is_new.mean()
    hits = np.arange(len(sizes) + 1)[:, None]
    is_large = hits * (1 - share) >= NEW * share * (sizes - hits)
    tails = np.where(is_large, binom.sf(hits - 1, sizes, share), 1.0)

    def p_values(marked: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(tails[marked[neighbours[marked]].cumsum(axis=1), sizes - 1])

    by_chance = sorted(p_values(random.permutation(is_new)).min() for _ in range(SHUFFLES))
    threshold = by_chance[round(ALPHA * (SHUFFLES + 1)) - 1]
    found, around = p_values(is_new), neighbours[is_new]
    best = found.min(axis=1)
    order = np.argsort(best, kind="stable")[: np.count_nonzero(best < threshold)]
    neighbourhoods = (around[row, : found[row].argmin() + 1] for row in order)
    return [rows[is_new[rows]] for rows in neighbourhoods]
