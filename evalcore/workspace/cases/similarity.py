"""Cosine similarity between cases, with the suite's encoder."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, filterfalse

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from evalcore.core.cases import Case
from evalcore.models.encoders import embed, forget
from evalcore.models.vectors import Vectors, blocks
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import linking_words, rows_by_ids
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import WAITING, CaseRow

MIN_SIMILARITY = 0.55
MAX_CACHED_VECTORS = 50_000
BLOCK_SIZE = 256

Encode = Callable[[list[str]], Vectors]


class EmbeddingCache:
    """One encoder's vectors, kept in memory because each key press in review needs them all."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, words: Sequence[str], encode: Encode) -> Vectors:
        with self._lock:
            rows = self._rows_of(words, encode)
            return self._matrix[rows]

    def cosines(self, query: str, words: Sequence[str], encode: Encode) -> Vectors:
        """Return each text's cosine with `query`. Scoring all rows is faster than copying some."""
        with self._lock:
            rows = self._rows_of([query, *words], encode)
            return cosines_to(self._matrix[: len(self)], self._matrix[rows[0]])[rows[1:]]

    def _rows_of(self, words: Sequence[str], encode: Encode) -> NDArray[np.intp]:
        if new := list(set(filterfalse(self._rows.__contains__, words))):
            fresh, used = encode(new), len(self)
            if used + len(new) > len(self._matrix):
                self._matrix = np.resize(self._matrix, (2 * (used + len(new)), fresh.shape[1]))
            self._matrix[used : used + len(new)] = fresh
            self._rows.update(zip(new, count(used)))
        return np.fromiter(map(self._rows.__getitem__, words), np.intp, len(words))


_caches: dict[str, EmbeddingCache] = {}


def case_vectors(suite: SuiteStore, encoder: str, words: Sequence[str]) -> Vectors:
    return _cache_of(encoder).find(words, lambda new: embed(new, encoder, suite.folder))


def case_cosines(suite: SuiteStore, encoder: str, query: str, words: Sequence[str]) -> Vectors:
    """Return the cosine of each text in `words` with `query`."""
    return _cache_of(encoder).cosines(query, words, lambda new: embed(new, encoder, suite.folder))


def _cache_of(encoder: str) -> EmbeddingCache:
    cache = _caches.get(encoder)
    if cache is None or len(cache) > MAX_CACHED_VECTORS:
        cache = _caches[encoder] = EmbeddingCache()
    return cache


def cosines_to(vectors: Vectors, vector: Vectors) -> Vectors:
    """Return each row's cosine with a vector. At this size, einsum is faster than threaded BLAS."""
    cosines: Vectors = np.einsum("ij,j->i", vectors, vector)
    return cosines


def cosine_rows(vectors: Vectors, indices: Sequence[int]) -> Iterator[Vectors]:
    """For each index, yield the cosines of that row with all rows."""
    for block in blocks(len(indices), BLOCK_SIZE):
        chosen = vectors[indices[block]]
        yield from chosen @ vectors.T if len(chosen) > 1 else [cosines_to(vectors, chosen[0])]


def forget_vectors(suite: SuiteStore, texts: Collection[str]) -> None:
    """Delete the cached vectors of erased texts, since a vector reveals much about its text."""
    _caches.clear()
    forget(texts, suite.folder)


def similar_cases(
    suite: SuiteStore, case: Case, *, pending_too: bool = False, most: int = 3
) -> list[tuple[float, StoredCase]]:
    """Return the nearest cases that aren't held out, with their cosines."""
    others = select(CaseRow.id, CaseRow.words).filter_by(suite_key=suite.key)
    others = others.where(~CaseRow.held_out, CaseRow.id != case.id)
    others = others if pending_too else others.where(CaseRow.state.not_in(WAITING))
    with suite.reading() as session:
        ids, words = [*zip(*session.connection().execute(others).all(), strict=True)] or [(), ()]
        if not ids:
            return []
        encoder = Profile.model_validate(suite.row(session).profile).link_encoder
        cosines = case_cosines(suite, encoder, linking_words(case), words)
        nearest = [n for n in np.argsort(-cosines)[:most].tolist() if cosines[n] >= MIN_SIMILARITY]
        rows = {row.id: row for row in rows_by_ids(session, suite, [ids[n] for n in nearest])}
        return [(float(cosines[n]), StoredCase.of(rows[ids[n]])) for n in nearest]
