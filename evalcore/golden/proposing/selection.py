"""Choose the texts of a proposal, so that few cases reach many different requests."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from evalcore.models.embedding.vectors import Vectors, blocks, paired
from evalcore.topics.clustering import Indices, sketch

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

REPEAT = 0.90  # From this cosine up, two texts are the same case.
TRAFFIC = 0.5  # Cases follow the root of traffic: 100 times the logs earn 10 times the cases.
SMOOTHING = 2  # Fewer rounds than for topics, so that the parts of a topic stay apart.
FALLOFF = 7  # A case covers a text by this power of their smoothed cosine: half at 0.9.
MAX_OVERLAP = 0.999  # Nothing is ever fully covered, so that late picks can still be ranked.
RARITY = 1.5  # A text is worth this power of its sparsity, so a crowd counts like a few.
NOVELTY = 2  # A pick must itself be new, not merely lie next to something new.
CENTRALITY = 4  # A typical case's gain is scaled by this power of its centrality.
REMOTE_PICKS = 0.25  # The share of outliers sought among all texts, which landmarks can miss.
REMOTE_SHARE, MOST_REMOTE = 0.1, 2000  # How many of the farthest texts that search compares.
MIN_COSINE = 1e-6
BLOCK = 128  # Cases per matrix product: 50 MB against 100,000 texts.


class CaseSelector:
    """Picks rows one at a time, each the one that adds most to the cases so far.

    No pick is within `REPEAT` of an earlier pick or of a covered or barred vector. A method
    returns fewer rows than asked only when no eligible row remains.
    """

    def __init__(self, vectors: Vectors, counts: Indices, topics: Indices, *, seed: int) -> None:
        """Take one row per distinct text, with its number of logs and its topic."""
        self._vectors = vectors
        self._popularity = 1 + np.log(counts.clip(1))
        self._open = np.ones(len(vectors), np.bool_)
        self._closest = np.zeros(len(vectors), np.float32)
        self._topic_ids, self._topics = np.unique(topics, return_inverse=True)
        self._shares = np.bincount(self._topics, counts.clip(1)) ** TRAFFIC
        self._cases = np.zeros(len(self._topic_ids), np.intp)
        self._has_typical = np.zeros(len(self._topic_ids), np.bool_)
        self._centrality = _centrality(vectors, self._topics)
        if len(vectors):
            self._coverage = _Coverage(vectors, seed)

    def cover(self, vectors: Vectors, topics: Iterable[int] = ()) -> None:
        """Count these existing cases as chosen, and `topics` as having a typical case."""
        self._has_typical |= np.isin(self._topic_ids, list(topics))
        for similarity in self._similarities(vectors):
            self._open &= similarity < REPEAT
            np.maximum(self._closest, similarity, out=self._closest)
            row = int(similarity.argmax())
            self._cases[self._topics[row]] += 1
            self._coverage.add(row, float(similarity[row]))

    def bar(self, vectors: Vectors) -> None:
        """Rule out repeats of these rejected cases, which cover nothing."""
        for similarity in self._similarities(vectors):
            self._open &= similarity < REPEAT

    def rule_out(self, rows: Sequence[int]) -> None:
        self._open[list(rows)] = False

    def spread(self, candidates: Sequence[int], n: int) -> list[int]:
        """Up to n of the candidates, each the farthest from every case; the earlier on a tie."""
        rows = np.asarray(candidates, np.intp)
        picks: list[int] = []
        while len(picks) < n and len(rows := rows[self._open[rows]]):
            picks.append(self._take(int(rows[self._closest[rows].argmin()])))
        return picks

    def typical(self, n: int, exclude: Collection[int] = ()) -> list[int]:
        """Representative rows: one for each topic without one, then within the topics' quotas."""
        merit = self._popularity * self._centrality**CENTRALITY
        quotas = (self._cases.sum() + n) * self._shares / self._shares.sum()
        allowed = self._allowed(exclude)
        picks: list[int] = []
        while len(picks) < n and (rows := allowed & self._open).any():
            rows = self._prefer(rows, self._waiting(rows, n - len(picks)), self._cases < quotas)
            picks.append(self._take_best(rows, merit))
            self._has_typical[self._topics[picks[-1]]] = True
        return picks

    def outliers(self, n: int, exclude: Collection[int] = ()) -> list[int]:
        """Lone texts and small groups that are far from every case."""
        allowed = self._allowed(exclude)
        picks = self._remote(math.ceil(REMOTE_PICKS * n), allowed)
        while len(picks) < n and (rows := allowed & self._open).any():
            fringe = rows & (self._centrality < 1)
            picks.append(self._take_best(fringe if fringe.any() else rows, 1 - self._closest))
        return picks

    def _remote(self, n: int, allowed: Mask) -> list[int]:
        """Among the texts farthest from every case, those that bring most of the others nearer."""
        rows = np.flatnonzero(allowed & self._open)
        most = min(math.ceil(REMOTE_SHARE * len(rows)), MOST_REMOTE)
        rows = rows[np.argsort(self._closest[rows], kind="stable")[:most]]
        similarity = self._vectors[rows] @ self._vectors[rows].T
        picks: list[int] = []
        while len(picks) < n and self._open[rows].any():
            closest = self._closest[rows]
            gains = (similarity - closest).clip(0).sum(axis=1) * (1 - closest) ** 2
            picks.append(self._take(int(rows[np.where(self._open[rows], gains, -1).argmax()])))
        return picks

    def _similarities(self, vectors: Vectors) -> Iterator[Vectors]:
        """For each vector, its cosine with every row."""
        if len(self._vectors):
            for block in blocks(len(vectors), BLOCK):
                yield from vectors[block] @ self._vectors.T

    def _allowed(self, exclude: Collection[int]) -> Mask:
        allowed = np.ones_like(self._open)
        allowed[list(exclude)] = False
        return allowed

    def _waiting(self, rows: Mask, places: int) -> Mask:
        """The topics of these rows with no typical case: the busiest, if places are too few."""
        present = np.bincount(self._topics[rows], minlength=len(self._shares)) > 0
        waiting: Mask = present & ~self._has_typical
        waiting[np.argsort(-self._shares * waiting, kind="stable")[places:]] = False
        return waiting

    def _prefer(self, rows: Mask, *topic_sets: Mask) -> Mask:
        """The rows in the first set of topics that has any, or else all of them."""
        narrowed = (rows & topics[self._topics] for topics in topic_sets)
        return next((subset for subset in narrowed if subset.any()), rows)

    def _take_best(self, rows: Mask, bonus: Scores | Vectors) -> int:
        return self._take(int(np.where(rows, self._coverage.gains() * bonus, -np.inf).argmax()))

    def _take(self, row: int) -> int:
        self.cover(self._vectors[row : row + 1])
        self._open[row] = False  # A zero vector is no repeat of itself.
        return row


class _Coverage:
    """How much of each landmark the cases leave uncovered, and what a new case would add."""

    def __init__(self, vectors: Vectors, seed: int) -> None:
        marks = sketch(vectors, seed=seed)
        self._cells, self._neighbours = marks.cells, marks.neighbours
        self._points = marks.smoothed(SMOOTHING)
        similarity = np.einsum("ik,ijk->ij", self._points, self._points[self._neighbours])
        self._worth = _overlap(similarity) * marks.sparsity[self._neighbours] ** RARITY
        self._likeness = paired(vectors, vectors[marks.rows], marks.cells)
        self._uncovered = np.ones(len(marks.rows))

    def add(self, row: int, similarity: float) -> None:
        """Record a case whose nearest text is this row, at this cosine."""
        point = self._points[self._cells[row]]
        self._uncovered *= 1 - _overlap(self._points @ (similarity * point))

    def gains(self) -> Scores:
        """For each row, the uncovered worth around its landmark, less where it is unlike that."""
        around = (self._worth * self._uncovered[self._neighbours]).sum(axis=1)
        gains: Scores = (around * self._uncovered**NOVELTY)[self._cells] * self._likeness
        return gains


def _centrality(vectors: Vectors, topics: Indices) -> Vectors:
    """Each text's cosine with its topic's centre, as a share of the topic's median, up to 1."""
    centrality = np.ones(len(vectors), np.float32)
    for topic in np.unique(topics):
        members = vectors[rows := topics == topic]
        cosines = (members @ members.mean(axis=0)).clip(MIN_COSINE)
        centrality[rows] = (cosines / np.median(cosines)).clip(max=1)
    return centrality


def _overlap(similarity: Vectors) -> Scores:
    return similarity.clip(0, MAX_OVERLAP).astype(np.float64) ** FALLOFF
