"""Greedy selection of texts, so that a few cases cover many different requests.

Each category, label and topic first gets one typical case, and then a quota that follows the square
root of its traffic. Within the quotas, each choice is the text that adds most to the set's
coverage. Coverage is measured on the landmarks of `topics/clustering.py`, with sparse regions
weighted up so that a crowd of similar texts counts like a few.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.core.cases import KINDS, Kind
from evalcore.core.errors import InputError
from evalcore.models.vectors import Vectors, blocks, paired_cosines
from evalcore.workspace.store.suites import Profile
from evalcore.workspace.topics.clustering import Indices, sketch

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

TRAFFIC_EXPONENT = 0.5  # 100 times the logs earn 10 times the cases.
MAX_SHARE = 1 / 3  # No value's quota is a larger share of the cases, unless there are only two.
Scores = NDArray[np.float64]

DUPLICATE_COSINE = 0.90  # Two texts at least this similar are the same case.
SMOOTHING_ROUNDS = 2  # Fewer than for topics, so that the parts of a topic stay apart.
COVERAGE_EXPONENT = 7  # A case covers a text by this power of their smoothed cosine: half at 0.9.
MAX_OVERLAP = 0.999  # Nothing is ever fully covered, so that late cases can still be ranked.
RARITY_EXPONENT = 1.5  # A text is worth this power of its sparsity.
NOVELTY_EXPONENT = 2  # A case must itself be uncovered, not merely be near something uncovered.
CENTRALITY_EXPONENT = 4  # A typical case's gain is scaled by this power of its centrality.
REMOTE_OUTLIERS = 0.25  # The share of outliers sought among all texts, since landmarks miss some.
REMOTE_SHARE, MAX_REMOTE = 0.1, 2000  # How many of the farthest texts that search compares.
SIMILAR_COSINE = 0.7  # Two logs at least this close count as similar.
MAX_SIMILAR, MAX_SIMILAR_SHARE = 5, 0.005  # The larger of these limits an outlier's similar logs.
MIN_COSINE = 1e-6
BLOCK_SIZE = 128  # Cases per matrix product: 50 MB against 100,000 texts.


def parse_mix(text: str) -> dict[Kind, float]:
    """Parse a mix such as `typical=75,edge=25`. The weights need not add up to 100."""
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    mix = {kind.strip().lower(): share.strip().removesuffix("%") for kind, _, share in pairs}
    if len(mix) < len(pairs) or not mix.keys() <= set(KINDS):
        raise InputError(
            f"A mix names each kind once, from {', '.join(KINDS)}: typical=75,edge=25."
        )
    return Profile().override(mix=mix).mix


def shares(mix: Mapping[Kind, float]) -> dict[Kind, float]:
    """Scale a mix's weights so that they add up to 1, with 0 for a kind that it omits."""
    return {kind: mix.get(kind, 0) / sum(mix.values()) for kind in KINDS}


def quotas(size: int, mix: Mapping[Kind, float], have: Mapping[str, int]) -> dict[Kind, int]:
    """Divide `size` new cases among the kinds, to bring the counts in `have` closest to `mix`."""
    if not size:
        return dict.fromkeys(KINDS, 0)
    total = size + sum(have.get(kind, 0) for kind, share in mix.items() if share)
    lack = {kind: max(0, share * total - have.get(kind, 0)) for kind, share in shares(mix).items()}
    exact = {kind: round(size * lacking / sum(lack.values()), 9) for kind, lacking in lack.items()}
    whole = {kind: int(number) for kind, number in exact.items()}
    by_remainder = sorted(KINDS, key=lambda kind: whole[kind] - exact[kind])
    for kind in by_remainder[: size - sum(whole.values())]:
        whole[kind] += 1
    return whole


class Strata:
    """Groups candidate rows by their value of one field, and counts each value's cases."""

    def __init__(self, field: str, values: Sequence[str], counts: Floats) -> None:
        """Take each row's value ("" for none) and each row's number of logs."""
        self.field = field
        self.names = sorted(set(values))
        self._indices = {name: index for index, name in enumerate(self.names)}
        self.of_row: Indices = np.array([self._indices[value] for value in values], np.intp)
        self.logs = np.bincount(self.of_row, counts, len(self.names)).round().astype(np.intp)
        self._shares = _capped_shares(self.logs**TRAFFIC_EXPONENT)
        self._cases = np.zeros(len(self.names), np.intp)
        self._is_served = np.array([not name for name in self.names], np.bool_)

    def count(self, values: Iterable[str]) -> None:
        """Count an existing case for each of these values."""
        for value in values:
            if value in self._indices:
                self._cases[self._indices[value]] += 1

    def serve(self, values: Iterable[str]) -> None:
        """Record that these values have a typical case that is in dev or is pending."""
        self._is_served[[self._indices[value] for value in values if value in self._indices]] = True

    def add(self, row: int, *, is_typical: bool) -> None:
        """Count a newly selected row as a case for its value."""
        self._cases[self.of_row[row]] += 1
        self._is_served[self.of_row[row]] |= is_typical

    def unserved(self) -> list[int]:
        """Return the indices of the values that lack a typical case, those with most logs first."""
        return [n for n in np.argsort(-self.logs, kind="stable").tolist() if not self._is_served[n]]

    def is_served(self, index: int) -> bool:
        """Whether the value at this index has a typical case."""
        return bool(self._is_served[index])

    def below_quota(self, more: int) -> Mask:
        """Return a mask of the rows whose value is below its quota, after `more` new cases."""
        has_room: Mask = (self._cases < (self._cases.sum() + more) * self._shares)[self.of_row]
        return has_room


def _capped_shares(weights: Floats) -> Floats:
    """Normalize weights to shares, redistributing whatever exceeds `MAX_SHARE`."""
    cap = max(MAX_SHARE, 1 / max(1, len(weights)))
    shares: Floats = weights / weights.sum()
    while (shares > cap + 1e-9).any():
        is_full = shares >= cap
        rest = (1 - cap * is_full.sum()) / weights[~is_full].sum()
        shares = np.where(is_full, cap, weights * rest)
    return shares


class CaseSelector:
    """Greedily selects the rows that add most coverage to the cases chosen so far.

    No selected row is a near-duplicate of an earlier one, or of a vector that was given to `cover`
    or `exclude_similar`. A method returns fewer rows than asked only when no eligible row remains.
    """

    def __init__(
        self,
        vectors: Vectors,
        counts: Indices,
        topics: Indices,
        *,
        seed: int,
        strata: Sequence[Strata] = (),
    ) -> None:
        """Take one row per distinct text, with its number of logs and its topic.

        Cases are balanced first over the values of each of `strata`, and then over topics.
        """
        self._vectors, self._counts, self.strata = vectors, counts, strata
        self._excluded = np.zeros(len(vectors), np.bool_)
        self._popularity = 1 + np.log(counts.clip(1))
        self._eligible = np.ones(len(vectors), np.bool_)
        self._best_similarity = np.zeros(len(vectors), np.float32)
        self._topic_ids, self._topics = np.unique(topics, return_inverse=True)
        self._shares = np.bincount(self._topics, counts.clip(1)) ** TRAFFIC_EXPONENT
        self._cases = np.zeros(len(self._topic_ids), np.intp)
        self._has_typical = np.zeros(len(self._topic_ids), np.bool_)
        self._centrality = _centrality(vectors, self._topics)
        if len(vectors):
            self._coverage = _Coverage(vectors, seed)

    def cover(self, vectors: Vectors, topics: Iterable[int] = ()) -> None:
        """Register existing cases by their vectors, and `topics` as having a typical case."""
        self._has_typical |= np.isin(self._topic_ids, list(topics))
        for similarity in self._similarities(vectors):
            self._eligible &= similarity < DUPLICATE_COSINE
            np.maximum(self._best_similarity, similarity, out=self._best_similarity)
            row = int(similarity.argmax())
            self._cases[self._topics[row]] += 1
            self._coverage.add(row, float(similarity[row]))

    def exclude_similar(self, vectors: Vectors, cosine: float = DUPLICATE_COSINE) -> None:
        """Exclude the rows whose similarity to any of `vectors` is at least `cosine`."""
        for similarity in self._similarities(vectors):
            self.exclude_rows(np.flatnonzero(similarity >= cosine).tolist())

    def exclude_nearer(self, vectors: Vectors, cosine: float) -> None:
        """Exclude rows above the `cosine` threshold that are closer to `vectors` than to a case."""
        for similarity in self._similarities(vectors):
            is_like = (similarity >= cosine) & (similarity > self._best_similarity)
            self.exclude_rows(np.flatnonzero(is_like).tolist())

    def exclude_rows(self, rows: Sequence[int]) -> None:
        """Make these rows ineligible."""
        self._eligible[list(rows)] = False
        self._excluded[list(rows)] = True

    def count_similar_logs(self, row: int) -> int:
        """Count the logs that are similar to a row's text, including the row's own logs."""
        return int(self._counts[self._similar_rows(row)].sum())

    def first_cases(self, n: int, exclude: Collection[int]) -> Iterator[tuple[Strata, int]]:
        """Select the most central row for up to `n` field values that lack a typical case.

        Yields each row with its field's strata. A value with no better row takes one from
        `exclude`, or one that is similar to another value's case.
        """
        allowed = self._allowed(exclude)
        lacking = [(strata, index) for strata in self.strata for index in strata.unserved()]
        for strata, index in lacking:
            own = strata.of_row == index
            if n and not strata.is_served(index) and (rows := own & ~self._excluded).any():
                rows = _narrowed(rows, self._eligible, allowed)
                yield strata, self._take(self._most_central(rows, own), is_typical=True)
                n -= 1

    def plain(self, n: int, among: Sequence[int]) -> list[int]:
        """Return up to `n` rows from `among`, each central to its topic, cycling through topics.

        The busiest topics come first. The rows add no coverage.
        """
        rows = ~self._allowed(among)
        topics = [
            t for t in np.argsort(-self._shares, kind="stable") if rows[self._topics == t].any()
        ]
        found = []
        for _ in range(min(n, len(among))):
            fitting = _narrowed(rows, self._eligible, *(s.below_quota(1) for s in self.strata))
            topic = next(t for t in topics if fitting[self._topics == t].any())
            topics.append(topics.pop(topics.index(topic)))
            own = self._topics == topic
            found.append(row := self._most_central(fitting & own, own))
            rows[row] = False
            self.exclude_similar(self._vectors[row : row + 1])
            for strata in self.strata:
                strata.add(row, is_typical=False)
        return found

    def farthest(self, candidates: Sequence[int], n: int) -> list[int]:
        """Select up to `n` candidates, each the farthest from every case. Ties go to the first."""
        rows = np.asarray(candidates, np.intp)
        selected: list[int] = []
        while len(selected) < n and len(rows := rows[self._eligible[rows]]):
            selected.append(self._take(int(rows[self._best_similarity[rows].argmin()])))
        return selected

    def typical(
        self, n: int, exclude: Collection[int] = (), weights: Mapping[int, float] | None = None
    ) -> list[int]:
        """Select up to n typical rows: one for each topic without one, then by topic quota.

        With `weights` by topic id, the rows are instead shared in that proportion (Sainte-Laguë).
        """
        typicality = self._popularity * self._centrality**CENTRALITY_EXPONENT
        quotas = (self._cases.sum() + n) * self._shares / self._shares.sum()
        allowed = self._allowed(exclude)
        selected: list[int] = []
        while len(selected) < n and (rows := allowed & self._eligible).any():
            if weights:
                given = np.bincount(self._topics[selected], minlength=len(self._topic_ids))
                claims = np.array([weights.get(t, 0) for t in self._topic_ids]) / (2 * given + 1)
                rows &= self._topics == self._topics[rows][claims[self._topics[rows]].argmax()]
            else:
                rows = self._below_quota(rows, left := n - len(selected))
                lacking = self._topics_without_typical(rows, left)
                rows = self._prefer(rows, lacking, self._cases < quotas)
            selected.append(self._take(self._best(rows, typicality), is_typical=True))
        return selected

    def outliers(self, n: int, exclude: Collection[int] = ()) -> list[int]:
        """Select up to `n` rows that have few similar logs and are far from every case."""
        allowed = self._allowed(exclude)
        selected = self._remote_outliers(math.ceil(REMOTE_OUTLIERS * n), allowed)
        while len(selected) < n and (rows := allowed & self._eligible).any():
            rows = _narrowed(self._below_quota(rows, n - len(selected)), self._centrality < 1)
            selected += self._take_if_rare(self._best(rows, 1 - self._best_similarity), allowed)
        return selected

    def _remote_outliers(self, n: int, allowed: Mask) -> list[int]:
        """Among the rows farthest from any case, select `n` rare ones that best cover the rest."""
        rows = np.flatnonzero(self._below_quota(allowed & self._eligible, n))
        most = min(math.ceil(REMOTE_SHARE * len(rows)), MAX_REMOTE)
        rows = rows[np.argsort(self._best_similarity[rows], kind="stable")[:most]]
        similarity = self._vectors[rows] @ self._vectors[rows].T
        selected: list[int] = []
        while len(selected) < n and (is_open := (allowed & self._eligible)[rows]).any():
            best_similarity = self._best_similarity[rows]
            gains = (similarity - best_similarity).clip(0).sum(axis=1) * (1 - best_similarity) ** 2
            selected += self._take_if_rare(
                int(rows[np.where(is_open, gains, -1).argmax()]), allowed
            )
        return selected

    def _take_if_rare(self, row: int, allowed: Mask) -> list[int]:
        """Select a row if few logs are similar. Otherwise clear it and its peers in `allowed`."""
        similar = self._similar_rows(row)
        if self._counts[similar].sum() <= max(MAX_SIMILAR, MAX_SIMILAR_SHARE * self._counts.sum()):
            return [self._take(row)]
        allowed[similar] = False
        return []

    def _similar_rows(self, row: int) -> Mask:
        """Return a mask of the rows that are similar to `row`, including itself."""
        similar: Mask = self._vectors @ self._vectors[row] >= SIMILAR_COSINE
        similar[row] = True  # A zero vector is not like itself.
        return similar

    def _below_quota(self, rows: Mask, more: int) -> Mask:
        """Narrow `rows` to those whose field values are below quota, where that leaves any."""
        return _narrowed(rows, *(strata.below_quota(more) for strata in self.strata))

    def _most_central(self, rows: Mask, group: Mask) -> int:
        """Return the row among `rows` that is nearest to the mean of the logs in `group`."""
        centre = self._counts[group] @ self._vectors[group]
        return int(np.flatnonzero(rows)[(self._vectors[rows] @ centre).argmax()])

    def _similarities(self, vectors: Vectors) -> Iterator[Vectors]:
        """Yield each vector's cosine with every row."""
        if len(self._vectors):
            for block in blocks(len(vectors), BLOCK_SIZE):
                yield from vectors[block] @ self._vectors.T

    def _allowed(self, exclude: Collection[int]) -> Mask:
        """Return a mask of all rows except those in `exclude`."""
        allowed = np.ones_like(self._eligible)
        allowed[list(exclude)] = False
        return allowed

    def _topics_without_typical(self, rows: Mask, limit: int) -> Mask:
        """Return a mask of the busiest topics of `rows` with no typical case, at most `limit`."""
        present = np.bincount(self._topics[rows], minlength=len(self._shares)) > 0
        lacking: Mask = present & ~self._has_typical
        lacking[np.argsort(-self._shares * lacking, kind="stable")[limit:]] = False
        return lacking

    def _prefer(self, rows: Mask, *topic_sets: Mask) -> Mask:
        """Narrow `rows` to the first set of topics that has any of them, or else keep them all."""
        narrowed = (rows & topics[self._topics] for topics in topic_sets)
        return next((subset for subset in narrowed if subset.any()), rows)

    def _best(self, rows: Mask, bonus: Scores | Vectors) -> int:
        """Return the row among `rows` with the highest coverage gain, weighted by `bonus`."""
        return int(np.where(rows, self._coverage.gains() * bonus, -np.inf).argmax())

    def _take(self, row: int, *, is_typical: bool = False) -> int:
        """Record `row` as a selected case, and return it."""
        self.cover(self._vectors[row : row + 1])
        self.exclude_rows([row])  # A zero vector is not a duplicate of itself.
        self._has_typical[self._topics[row]] |= is_typical
        for strata in self.strata:
            strata.add(row, is_typical=is_typical)
        return row


class _Coverage:
    """How much of each landmark the cases leave uncovered, and what a new case would add."""

    def __init__(self, vectors: Vectors, seed: int) -> None:
        landmarks = sketch(vectors, seed=seed)
        self._cells, self._neighbours = landmarks.cells, landmarks.neighbours
        self._points = landmarks.smoothed(SMOOTHING_ROUNDS)
        similarity = np.einsum("ik,ijk->ij", self._points, self._points[self._neighbours])
        self._weights = (
            _overlap(similarity) * landmarks.sparsity[self._neighbours] ** RARITY_EXPONENT
        )
        self._landmark_similarity = paired_cosines(
            vectors, vectors[landmarks.rows], landmarks.cells
        )
        self._uncovered = np.ones(len(landmarks.rows))

    def add(self, row: int, similarity: float) -> None:
        """Record a case whose nearest text is this row, at this cosine."""
        point = self._points[self._cells[row]]
        self._uncovered *= 1 - _overlap(self._points @ (similarity * point))

    def gains(self) -> Scores:
        """Return each row's gain: the uncovered weight around its landmark, times its cosine."""
        around = (self._weights * self._uncovered[self._neighbours]).sum(axis=1)
        gains: Scores = (around * self._uncovered**NOVELTY_EXPONENT)[
            self._cells
        ] * self._landmark_similarity
        return gains


def _narrowed(rows: Mask, *preferences: Mask) -> Mask:
    """Keep the rows that meet each preference in turn, skipping any that would leave none."""
    for preferred in preferences:
        if (rows & preferred).any():
            rows = rows & preferred
    return rows


def _centrality(vectors: Vectors, topics: Indices) -> Vectors:
    """Return each text's cosine with its topic's centre, over the topic's median, up to 1."""
    centrality = np.ones(len(vectors), np.float32)
    for topic in np.unique(topics):
        members = vectors[rows := topics == topic]
        cosines = (members @ members.mean(axis=0)).clip(MIN_COSINE)
        centrality[rows] = (cosines / np.median(cosines)).clip(max=1)
    return centrality


def _overlap(similarity: Vectors) -> Scores:
    """Convert cosine similarity to the fraction of a text that a case covers."""
    return similarity.clip(0, MAX_OVERLAP).astype(np.float64) ** COVERAGE_EXPONENT
