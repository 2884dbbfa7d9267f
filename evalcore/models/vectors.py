"""Rows of unit vectors, and the little arithmetic that several layers need on them."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

ROWS_AT_ONCE = 8192


class VectorRows(Protocol):
    """Vectors that are read some rows at a time, and so need not all be in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | NDArray[Any], /) -> Vectors: ...


def unit(rows: NDArray[np.floating[Any]]) -> Vectors:
    """Scale each row to length 1, so that a dot product is a cosine. Zero rows stay zero."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    scaled: Vectors = (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    return scaled


def blocks(rows: int, size: int = ROWS_AT_ONCE) -> Iterator[slice]:
    """Return slices that cover `rows` rows, `size` at a time.

    Work is done in parts because a copy of a million vectors takes 1.5 GB.
    """
    return (slice(start, start + size) for start in range(0, rows, size))


def centres_by_label(vectors: Vectors, labels: NDArray[np.intp]) -> Vectors:
    """Return the unit mean of the rows of each label, 0 to k-1."""
    return unit(np.stack([vectors[labels == n].mean(axis=0) for n in range(labels.max() + 1)]))


def paired_cosines(vectors: VectorRows, others: Vectors, partners: NDArray[np.intp]) -> Vectors:
    """Return the cosine of each vector with its partner, which is a row of `others`."""
    cosines = np.empty(len(vectors), np.float32)
    for block in blocks(len(vectors)):
        cosines[block] = np.einsum("ij,ij->i", vectors[block], others[partners[block]])
    return cosines
