"""Clustering texts into topics and topics into themes, and laying topics out on a map.

At most 5,000 landmarks represent all texts: a uniform sample, plus the texts farthest from it,
which preserves rare topics. Each landmark is averaged with its neighbours, crowded landmarks are
thinned, and Ward's method merges the rest until a merge costs too much. Every text takes the topic
of its nearest landmark. Themes are clusters of the topics' centres. Only those centres go through
t-SNE, so the map scales.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalcore.models.vectors import VectorRows, Vectors, blocks, unit

Indices = NDArray[np.intp]

LANDMARKS = 5000  # Bounds every pairwise step, however many logs there are.
FAR_SHARE = 0.2  # The share of landmarks for what a uniform sample misses: rare topics.
DIMENSIONS = 128  # Further principal components hold mostly wording, and cost time.
CENTRING = 0.85  # The share of the mean to remove. All of it would split a lone topic into many.
NEIGHBOURS = 7  # About the size of a rare topic.
MIN_SPARSITY = 1e-3  # Identical vectors still need a weight.
SMOOTHING_ROUNDS = 5  # Enough averaging to contract a topic, too little to join two.
MERGE_COST = 0.24  # Scaled by the cube root of the point count, so topics grow slowly in number.
MIN_THEMES, MAX_THEMES = 5, 12  # What a chart or a gate's report can show.
THEME_GROWTH = 1.6  # Scaled by the square root of the topic count: 50 topics fill all the themes.
MIN_THEME_SHARE = 0.03  # A topic with less of the traffic doesn't make a theme alone.
MIN_TEXTS_PER_SUBTOPIC = 12  # On average.
RELATED_COSINE = 0.4  # Topics whose centres are at least this similar may share a theme.
UNRELATED = -1  # The theme label of small topics that are related to no other.
BLOCK_SIZE = 1024  # Rows per matrix product: 20 MB against all landmarks.
TOPIC_RADIUS = 0.3  # On the map, relative to the usual distance between neighbouring topics.
ROWS_FOR_AXES = 200  # The sample size from which a topic's axes on the map are computed.


@dataclass(frozen=True)
class Sketch:
    """A bounded set of landmark texts that represents all the texts."""

    rows: Indices  # The row of each landmark.
    cells: Indices  # The nearest landmark of each row.
    points: Vectors  # Each landmark, centred and reduced.
    neighbours: Indices  # Each landmark's nearest landmarks, itself included.
    weights: Vectors  # How much each of those counts in an average: the nearer, the more.
    sparsity: Vectors  # Cosine distance to the last neighbour: small where traffic is heavy.

    def smoothed(self, rounds: int) -> Vectors:
        """Average each point with its neighbours, which keeps the subject and loses the wording."""
        points = self.points
        for _ in range(rounds):
            points = unit(np.einsum("ij,ijk->ik", self.weights, points[self.neighbours]))
        return points


def sketch(vectors: Vectors, *, seed: int, size: int = LANDMARKS) -> Sketch:
    """Summarize a non-empty set of vectors by at most `size` landmarks and their neighbours."""
    points = reduce_dimensions(vectors)
    rows = _landmarks(points, size, seed)
    neighbours, similarity = nearest(points[rows], points[rows], NEIGHBOURS + 1)
    weights = similarity.clip(0) / np.arange(1, neighbours.shape[1] + 1).clip(2)
    sparsity = 1 - np.einsum("ij,ij->i", vectors[rows], vectors[rows[neighbours[:, -1]]])
    return Sketch(
        rows=rows,
        cells=_nearest_landmarks(points, rows),
        points=points[rows],
        neighbours=neighbours,
        weights=weights.astype(np.float32),
        sparsity=sparsity.clip(MIN_SPARSITY),
    )


def find_topics(vectors: Vectors, *, count: int | None = None, seed: int = 0) -> Indices:
    """Cluster the vectors, and return each one's topic label. `count` fixes how many topics."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.intp)
    landmarks = sketch(vectors, seed=seed, size=max(LANDMARKS, count or 0))
    points = landmarks.smoothed(SMOOTHING_ROUNDS)
    kept = _downsample(landmarks.sparsity, count or 1, seed)
    return _ward(points[kept], count)[_nearest_landmarks(points, kept)][landmarks.cells]


def find_topics_within(
    vectors: Vectors, groups: Indices, *, count: int | None = None, seed: int = 0
) -> Indices:
    """Cluster each group of rows separately, and return topic labels that are unique overall.

    A given `count` is divided among the groups by size, with at least one topic each.
    """
    names, sizes = np.unique(groups, return_counts=True)
    if len(names) == 1:  # Spares a copy of the vectors.
        return find_topics(vectors, count=count, seed=seed)
    spare = max(0, (count or 0) - len(names))
    counts = 1 + np.diff(np.round(spare * np.cumsum([0, *sizes]) / len(groups))).astype(int)
    labels, found = np.zeros(len(groups), np.intp), 0
    for name, own in zip(names, counts.tolist(), strict=True):
        rows = groups == name
        part = vectors[rows]
        labels[rows] = found + (
            find_topics(part, count=own, seed=seed) if count else subtopics(part, seed)
        )
        found = labels[rows].max() + 1
    return labels


def subtopics(vectors: Vectors, seed: int) -> Indices:
    """Cluster one category's vectors into topics, with a cap so that topics are not tiny."""
    labels, limit = find_topics(vectors, seed=seed), max(1, len(vectors) // MIN_TEXTS_PER_SUBTOPIC)
    return labels if labels.max() < limit else find_topics(vectors, count=limit, seed=seed)


def find_themes(centres: Vectors, sizes: Indices) -> Indices:
    """Label each topic with a theme, given the topics' centres and numbers of logs.

    A topic that is unrelated to the rest of its theme gets its own theme or, if it has little
    traffic, the label `UNRELATED`.
    """
    from scipy.sparse.csgraph import connected_components

    themes = _cluster_centres(centres, sizes)
    _, parts = connected_components(
        (centres @ centres.T >= RELATED_COSINE) & (themes[:, None] == themes)
    )
    traffic = np.bincount(parts, sizes)[parts]
    is_main = parts == [parts[np.where(themes == theme, traffic, -1).argmax()] for theme in themes]
    return np.where(is_main | (traffic >= MIN_THEME_SHARE * sizes.sum()), parts, UNRELATED)


def _cluster_centres(centres: Vectors, sizes: Indices) -> Indices:
    """Cluster topic centres into themes, without spending a theme on a single tiny topic."""
    if len(centres) <= MIN_THEMES:
        return np.arange(len(centres))
    count = int(np.clip(round(THEME_GROWTH * len(centres) ** 0.5), MIN_THEMES, MAX_THEMES))
    points = reduce_dimensions(centres)
    tiny = sizes < MIN_THEME_SHARE * sizes.sum()
    core = np.arange(len(centres))
    while True:
        themes = _ward(points[core], count)
        alone = np.flatnonzero(tiny[core] & (np.bincount(themes)[themes] == 1))
        if not len(alone) or len(core) == count:
            return themes[_nearest_landmarks(points, core)]
        core = np.delete(core, alone[sizes[core[alone]].argmin()])


def reduce_dimensions(vectors: Vectors) -> Vectors:
    """Centre the vectors, and keep their leading principal components as unit vectors.

    Centring takes out what all the texts share.
    """
    shared = (CENTRING * vectors.mean(axis=0, dtype=np.float64)).astype(np.float32)
    scatter = np.zeros((len(shared), len(shared)))
    for block in blocks(len(vectors)):
        centred = vectors[block] - shared
        scatter += centred.T @ centred
    axes = np.linalg.eigh(scatter)[1][:, -DIMENSIONS:].astype(np.float32)
    points = np.empty((len(vectors), axes.shape[1]), np.float32)
    for block in blocks(len(vectors)):
        points[block] = unit((vectors[block] - shared) @ axes)
    return points


def _landmarks(points: Vectors, size: int, seed: int) -> Indices:
    """Return a uniform sample of the rows, and the rows farthest from it."""
    if len(points) <= size:
        return np.arange(len(points))
    far = int(FAR_SHARE * size)
    sample = np.random.default_rng(seed).permutation(len(points))[: size - far]
    similarity = nearest(points, points[sample])[1][:, 0]
    similarity[sample] = np.inf
    return np.union1d(sample, np.argsort(similarity, kind="stable")[:far])


def _downsample(sparsity: Vectors, at_least: int, seed: int) -> Indices:
    """Drop points where they crowd, since Ward would split a topic just for being busy."""
    chance = (sparsity / np.median(sparsity)) ** 2
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    return kept if len(kept) >= at_least else np.arange(len(chance))


def _nearest_landmarks(points: Vectors, rows: Indices) -> Indices:
    """Return each point's nearest landmark, as an index into the landmark `rows`."""
    cells = nearest(points, points[rows])[0][:, 0]
    cells[rows] = np.arange(len(rows))
    return cells


def nearest(points: Vectors, among: Vectors, k: int = 1) -> tuple[Indices, Vectors]:
    """Return the k rows of `among` most similar to each point, best first, and their cosines."""
    k = min(k, len(among))
    rows = np.empty((len(points), k), np.intp)
    cosines = np.empty((len(points), k), np.float32)
    for block in blocks(len(points), BLOCK_SIZE):
        similarity = points[block] @ among.T
        best = similarity.argmax(1)[:, None] if k == 1 else similarity.argpartition(-k)[:, -k:]
        rows[block], cosines[block] = best, np.take_along_axis(similarity, best, 1)
    order = np.argsort(-cosines, kind="stable")
    return np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1)


def _ward(points: Vectors, count: int | None) -> Indices:
    """Cluster by Ward's method into `count` clusters, or until a merge adds too much variance."""
    from sklearn.cluster import AgglomerativeClustering

    if len(points) < 2:
        return np.zeros(len(points), np.intp)
    if count:
        model = AgglomerativeClustering(min(count, len(points)))
    else:
        limit = MERGE_COST * len(points) ** (1 / 3)
        model = AgglomerativeClustering(None, distance_threshold=(2 * limit) ** 0.5)
    return np.asarray(model.fit_predict(points), np.intp)


def map_coordinates(
    vectors: VectorRows, labels: NDArray[np.intp], centres: Vectors, seed: int
) -> Vectors:
    """Return each log's coordinates, with similar topics near each other.

    A topic's logs are spread around its centre along their own two principal axes.
    """
    anchors = _centre_positions(centres, seed)
    distances = np.linalg.norm(anchors[:, None] - anchors[None], axis=2)
    gap = np.median(np.sort(distances)[:, 1]) if len(centres) > 1 else 1.0
    positions = np.zeros((len(vectors), 2), dtype=np.float32)
    for topic, anchor in enumerate(anchors):
        rows = np.flatnonzero(labels == topic)
        sample = vectors[rows[:: 1 + len(rows) // ROWS_FOR_AXES]]
        sample = sample - sample.mean(axis=0)
        _, weights = np.linalg.eigh(sample @ sample.T)
        axes = sample.T @ weights[:, [-1, -min(2, len(sample))]]
        projected = np.concatenate([vectors[rows[block]] @ axes for block in blocks(len(rows))])
        projected -= projected.mean(axis=0)
        radius = TOPIC_RADIUS * gap * (len(rows) * len(centres) / len(vectors)) ** 0.25
        positions[rows] = anchor + radius * projected / (projected.std(axis=0) + 1e-6)
    return positions


def _centre_positions(centres: Vectors, seed: int) -> NDArray[np.float64]:
    """Place the topics' centres with t-SNE, or on a circle if they are too few for it."""
    if len(centres) < 5:
        angles = np.linspace(0, 2 * np.pi, len(centres), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    from sklearn.manifold import TSNE

    perplexity = min(15, len(centres) / 3)
    layout = TSNE(perplexity=perplexity, method="exact", max_iter=500, random_state=seed)
    return np.asarray(layout.fit_transform(centres), dtype=np.float64)
