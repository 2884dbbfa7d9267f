"""Kernel ridge regression from a few labelled texts to the categories of many.

The kernel adds three similarities: of meaning, of spelling, which catches typos and product names,
and of neighbourhood in the traffic, which lets one example teach its whole cluster.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from evalcore.models.embedding.vectors import Vectors, blocks
from evalcore.topics.clustering import NEIGHBOURS, Indices, nearest, sketch
from evalcore.topics.term_counts import count_terms
from evalcore.topics.words import CHARACTERS_READ

MEANING, SPELLING, NEIGHBOURHOOD = 0.4, 0.3, 0.3  # Their shares of the kernel.
MEANING_DECAY, NEIGHBOURHOOD_DECAY = 3, 6  # A similarity is exp(decay * (cosine - 1)).
RIDGE = 0.2
SMOOTHING = 2
LANDMARKS = 3000
NGRAMS = (3, 4, 5)
DOUBT_POWER = 3  # The higher, the more a question goes to what is new, and not to what is busy.
BLOCK = 4096


class Features:
    """The vectors, character n-grams and neighbourhoods of some distinct texts."""

    def __init__(self, texts: Sequence[str], vectors: Vectors, seed: int) -> None:
        self.vectors = vectors
        landmarks = sketch(vectors, seed=seed, size=LANDMARKS)
        self.landmarks, self.cells = landmarks.rows, landmarks.cells
        self.points = landmarks.smoothed(SMOOTHING)
        # Splitting each distinct word once is several times as fast as splitting each text.
        self._words, words = count_terms(text[:CHARACTERS_READ].lower().split() for text in texts)
        ngrams, _ = count_terms(map(_ngrams, words))
        having = (self._words[self.landmarks] @ ngrams > 0).sum(axis=0)
        idf = 1 + np.log((1 + len(self.landmarks)) / (1 + having), dtype=np.float32)
        self._ngrams_of_words = ngrams.multiply(idf).tocsr()

    def ngrams(self, rows: Indices | slice) -> Any:
        """Return the TF-IDF weights of these texts' character n-grams, as sparse unit rows."""
        weights = self._words[rows] @ self._ngrams_of_words
        squares = csr_array((weights.data**2, weights.indices, weights.indptr), weights.shape)
        weights.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(weights.indptr))
        return weights


@dataclass(frozen=True)
class Predictions:
    """For each text: its likeliest classes, best first, and their scores. A sure one is about 1."""

    classes: Indices
    scores: Vectors

    @property
    def doubt(self) -> Vectors:
        """How little is known of each text, from 0 to 1: by its best score, and by its lead."""
        second = self.scores[:, 1].clip(0) if self.scores.shape[1] > 1 else 0
        doubt: Vectors = (1 - self.scores[:, 0] + second / 2).clip(0, 1)
        return doubt


class Classifier:
    """Learns the classes of some rows of `features`. A class is any integer."""

    def __init__(self, features: Features, rows: Indices, classes: Indices) -> None:
        self._features, self._vectors = features, features.vectors[rows]
        self._classes, columns = np.unique(classes, return_inverse=True)
        self._targets = np.eye(len(self._classes), dtype=np.float32)[columns]
        ngrams, cells = features.ngrams(rows), features.cells[rows]
        neighbourhoods = _similarity(features.points, features.points[cells], NEIGHBOURHOOD_DECAY)
        kernel = MEANING * _similarity(self._vectors, self._vectors, MEANING_DECAY)
        kernel += SPELLING * (ngrams @ ngrams.T).toarray() + NEIGHBOURHOOD * neighbourhoods[cells]
        self._inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(rows), dtype=np.float32))
        self._weights = self._inverse @ self._targets
        self._known_ngrams = np.unique(ngrams.indices)
        self._by_ngram = ngrams[:, self._known_ngrams].T @ self._weights
        self._by_landmark = neighbourhoods @ self._weights

    def predict(self, most: int) -> Predictions:
        """Return every text's likeliest classes, up to `most`."""
        parts = [self._ranked(scores, most) for scores in self._scores()]
        return Predictions(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def leave_one_out(self) -> Predictions:
        """Return what each example would be predicted as without its own label (Allen, 1974)."""
        residuals = (self._weights / self._inverse.diagonal()[:, None]).astype(np.float32)
        return self._ranked(self._targets - residuals, 1)

    def _scores(self) -> Iterator[Vectors]:
        features = self._features
        for block in blocks(len(features.vectors), BLOCK):
            meaning = _similarity(features.vectors[block], self._vectors, MEANING_DECAY)
            yield (
                MEANING * (meaning @ self._weights)
                + SPELLING * (features.ngrams(block)[:, self._known_ngrams] @ self._by_ngram)
                + NEIGHBOURHOOD * self._by_landmark[features.cells[block]]
            )

    def _ranked(self, scores: Vectors, most: int) -> Predictions:
        best = np.argsort(-scores, axis=1)[:, :most]
        return Predictions(self._classes[best], np.take_along_axis(scores, best, 1))


class QuestionPicker:
    """Picks the texts whose labels would teach the most: doubtful ones among doubtful ones."""

    def __init__(self, features: Features, doubt: Vectors) -> None:
        self._features = features
        self._need = doubt[features.landmarks].astype(np.float64) ** DOUBT_POWER
        self._neighbours, cosines = nearest(features.points, features.points, NEIGHBOURS + 1)
        self._weights = np.exp(NEIGHBOURHOOD_DECAY * (cosines - 1))

    def ranked(self) -> list[int]:
        """Return the candidate rows, best first."""
        gains = self._need * (self._weights * self._need[self._neighbours]).sum(axis=1)
        return list(self._features.landmarks[np.argsort(-gains, kind="stable")].tolist())

    def ask(self, row: int) -> None:
        """Count a row as asked about, so that the next question is about something else."""
        points = self._features.points
        asked = points[[self._features.cells[row]]]
        self._need *= 1 - _similarity(points, asked, NEIGHBOURHOOD_DECAY)[:, 0].clip(max=1)


def _similarity(rows: Vectors, others: Vectors, decay: float) -> Vectors:
    similarity: Vectors = rows @ (decay * others.T)
    similarity -= decay
    return np.exp(similarity, out=similarity)


def _ngrams(word: str) -> Iterator[str]:
    padded = f" {word} "
    return (padded[at : at + n] for n in NGRAMS for at in range(len(padded) - n + 1))
