"""Matrices of unit vectors, and the arithmetic on them that several layers need."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

BLOCK_ROWS = 8192


class VectorRows(Protocol):
    """Vectors that can be read in slices, and so need not all be in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | NDArray[Any], /) -> Vectors: ...


def unit(rows: NDArray[np.floating[Any]]) -> Vectors:
    """Scale each row to length 1, so that a dot product is a cosine. Zero rows stay zero."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    scaled: Vectors = (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    return scaled


def blocks(rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Yield slices that cover `rows` rows, `size` at a time, to limit the memory used."""
    return (slice(start, start + size) for start in range(0, rows, size))


def centres_by_label(vectors: Vectors, labels: NDArray[np.intp]) -> Vectors:
    """Return the normalized mean vector of each label, for labels from 0 to k-1."""
    return unit(np.stack([vectors[labels == n].mean(axis=0) for n in range(labels.max() + 1)]))


def paired_cosines(vectors: VectorRows, others: Vectors, partners: NDArray[np.intp]) -> Vectors:
    """Return the cosine of each `vectors[i]` with `others[partners[i]]`."""
    cosines = np.empty(len(vectors), np.float32)
    for block in blocks(len(vectors)):
        cosines[block] = np.einsum("ij,ij->i", vectors[block], others[partners[block]])
    return cosines
