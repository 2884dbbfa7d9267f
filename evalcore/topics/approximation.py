"""Vectors for very many messages: the encoder's for some, and a regression's for the rest."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.models.embedding.vectors import Vectors, blocks, unit
from evalcore.topics.clustering import Indices
from evalcore.topics.sampling import sample_size, sampling_order, unfamiliar_rows
from evalcore.topics.words import UNSPACED_SCRIPTS

CHARACTERS_READ = 1200  # About what an encoder reads of a long message.
MOST_TERMS = 8000  # The regression's time grows with the cube of this.
PAIR_WEIGHT = 0.5  # Of two adjacent words, against one word.
RIDGE = 0.1
UNFAMILIAR_SHARE = 0.5  # Of the sample's size: how many unfamiliar messages join it.
_WORD = re.compile(rf"[^\W{UNSPACED_SCRIPTS}]+|\w")


class WordRegression:
    """A ridge regression from a text's words, and pairs of adjacent words, to its vector."""

    def __init__(self, words: Any, rows: Indices, vectors: Vectors) -> None:
        """Fit to the vectors of these rows of `count_terms`."""
        from scipy.linalg import cho_factor, cho_solve
        from sklearn.utils.extmath import safe_sparse_dot

        self._words = words
        terms, uses = np.unique(self._terms_in(words[rows])[1], return_counts=True)
        # No text has the term -1, which keeps the list from being empty.
        self._terms = np.union1d(terms[np.argsort(-uses, kind="stable")[:MOST_TERMS]], [-1])
        self._mean = vectors.mean(axis=0)
        features = self._features(words[rows])
        gram = safe_sparse_dot(features.T, features, dense_output=True)
        gram[np.diag_indices_from(gram)] += RIDGE
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self._weights = np.ascontiguousarray(cho_solve(factor, features.T @ (vectors - self._mean)))

    def predict(self, rows: Indices) -> Vectors:
        return unit(self._features(self._words[rows]) @ self._weights + self._mean)

    def _features(self, words: Any) -> Any:
        from scipy.sparse import csr_array
        from sklearn.preprocessing import normalize

        rows, terms = self._terms_in(words)
        columns = np.searchsorted(self._terms, terms, side="right") - 1
        is_known = self._terms[columns] == terms
        entries = np.ones(is_known.sum(), np.float32), (rows[is_known], columns[is_known])
        features = csr_array(entries, (words.shape[0], len(self._terms)))
        features.data[:] = np.where(self._terms[features.indices] < words.shape[1], 1, PAIR_WEIGHT)
        return normalize(features, copy=False)

    @staticmethod
    def _terms_in(words: Any) -> tuple[Indices, Indices]:
        """Return the row and the number of each term. Pairs are numbered after the words."""
        rows = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
        numbers, is_pair = words.indices.astype(np.intp), rows[1:] == rows[:-1]
        pairs = (numbers[:-1] + 1) * words.shape[1] + numbers[1:]
        return np.concatenate([rows, rows[1:][is_pair]]), np.concatenate([numbers, pairs[is_pair]])


@dataclass(frozen=True)
class SampledVectors:
    """A vector for each of some texts. Those outside `rows` are predicted when they are asked for.

    A million stored vectors would take 1.5 GB.
    """

    size: int
    rows: Indices
    """The rows that the encoder read, in order."""
    encoded: Vectors
    regression: WordRegression | None = None

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, wanted: slice | NDArray[Any]) -> Vectors:
        if self.regression is None:
            return self.encoded[wanted]
        rows = np.arange(self.size)[wanted]
        vectors = np.empty((len(rows), self.encoded.shape[1]), np.float32)
        for block in blocks(len(rows)):
            vectors[block] = self.regression.predict(rows[block])
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        is_encoded = self.rows[places] == rows
        vectors[is_encoded] = self.encoded[places[is_encoded]]
        return vectors


def approximate(
    texts: Sequence[str],
    encode: Callable[[Sequence[str]], Vectors],
    seed: int,
    logs: Indices,
    required: Sequence[int],
) -> SampledVectors:
    """Encode a sample, the `required` rows and the least familiar ones, and predict the rest.

    `logs` is the number of logs that each text stands for.
    """
    from evalcore.topics.term_counts import count_terms

    words, _ = count_terms(_WORD.findall(text[:CHARACTERS_READ].lower()) for text in texts)
    size = sample_size(len(texts))
    order = sampling_order(texts, logs, seed)
    rows = np.union1d(order[:size], np.array(required, np.intp))
    rows = np.union1d(rows, unfamiliar_rows(words, rows, round(UNFAMILIAR_SHARE * size)))
    encoded = encode([texts[row] for row in rows.tolist()])
    return SampledVectors(len(texts), rows, encoded, WordRegression(words, rows, encoded))
