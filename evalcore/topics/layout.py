"""Coordinates for the logs on a two-dimensional map.

Only the topics' centres go through t-SNE, so it scales.
"""

import numpy as np
from numpy.typing import NDArray

from evalcore.models.embedding.vectors import VectorRows, Vectors, blocks

TOPIC_RADIUS = 0.3
"""An average topic's radius, as a share of the usual distance between neighbouring topics."""
ROWS_FOR_AXES = 200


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
