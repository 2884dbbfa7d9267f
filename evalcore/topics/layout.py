"""Places for the logs on a flat map. Only the topics' centres go through t-SNE, so it scales."""

import numpy as np
from numpy.typing import NDArray

from evalcore.models.embedding.vectors import Vectors

ISLAND_SPREAD = 0.3
"""An average topic's radius, as a share of the usual distance between neighbouring topics."""
ROWS_FOR_AXES = 200


def lay_out(vectors: Vectors, labels: NDArray[np.intp], centres: Vectors, seed: int) -> Vectors:
    """Draw each topic as an island near the topics like it, with its own two main axes."""
    anchors = _anchors(centres, seed)
    distances = np.linalg.norm(anchors[:, None] - anchors[None], axis=2)
    gap = np.median(np.sort(distances)[:, 1]) if len(centres) > 1 else 1.0
    places = np.zeros((len(vectors), 2), dtype=np.float32)
    for topic, anchor in enumerate(anchors):
        rows = np.flatnonzero(labels == topic)
        offsets = vectors[rows] - vectors[rows].mean(axis=0)
        sample = offsets[:: 1 + len(rows) // ROWS_FOR_AXES]
        _, weights = np.linalg.eigh(sample @ sample.T)
        flat = offsets @ (sample.T @ weights[:, [-1, -min(2, len(sample))]])
        radius = ISLAND_SPREAD * gap * (len(rows) * len(centres) / len(vectors)) ** 0.25
        places[rows] = anchor + radius * flat / (flat.std(axis=0) + 1e-6)
    return places


def _anchors(centres: Vectors, seed: int) -> NDArray[np.float64]:
    if len(centres) < 5:
        angles = np.linspace(0, 2 * np.pi, len(centres), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    from sklearn.manifold import TSNE

    perplexity = min(15, len(centres) / 3)
    layout = TSNE(perplexity=perplexity, method="exact", max_iter=500, random_state=seed)
    return np.asarray(layout.fit_transform(centres), dtype=np.float64)
