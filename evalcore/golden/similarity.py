"""How alike cases are, under the suite's own encoder."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count

import numpy as np
from sqlalchemy import select

from evalcore.cases import Case
from evalcore.golden.queries import StoredCase
from evalcore.golden.records import linking_words, rows_named
from evalcore.models.embedding.encoders import embed, forget
from evalcore.models.embedding.vectors import Vectors, blocks
from evalcore.store.suites import Profile, Suite
from evalcore.store.tables import WAITING, CaseRow

SIMILAR_FROM = 0.55
MOST_REMEMBERED = 50_000
COMPARED_AT_ONCE = 256


class EmbeddingCache:
    """One encoder's vectors, kept in memory because each key press in review needs them all."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, words: Sequence[str], encode: Callable[[list[str]], Vectors]) -> Vectors:
        with self._lock:
            if new := list(set(words).difference(self._rows)):
                fresh, used = encode(new), len(self)
                if used + len(new) > len(self._matrix):
                    self._matrix = np.resize(self._matrix, (2 * used + len(new), fresh.shape[1]))
                self._matrix[used : used + len(new)] = fresh
                self._rows.update(zip(new, count(used)))
            return self._matrix[list(map(self._rows.__getitem__, words))]


_caches: dict[str, EmbeddingCache] = {}


def case_vectors(suite: Suite, encoder: str, words: Sequence[str]) -> Vectors:
    cache = _caches.get(encoder)
    if cache is None or len(cache) > MOST_REMEMBERED:
        cache = _caches[encoder] = EmbeddingCache()
    return cache.find(words, lambda new: embed(new, encoder, suite.folder))


def cosines_to(vectors: Vectors, vector: Vectors) -> Vectors:
    """Return each case's cosine with a vector.

    For so little work, BLAS's threads cost more than they save.
    """
    cosines: Vectors = np.einsum("ij,j->i", vectors, vector)
    return cosines


def cosine_rows(vectors: Vectors, places: Sequence[int]) -> Iterator[Vectors]:
    """Yield every case's cosine with each of the cases at `places`, in turn."""
    for block in blocks(len(places), COMPARED_AT_ONCE):
        chosen = vectors[places[block]]
        yield from chosen @ vectors.T if len(chosen) > 1 else [cosines_to(vectors, chosen[0])]


def forget_vectors(suite: Suite, texts: Collection[str]) -> None:
    """Delete the cached vectors of erased texts, since a vector says much about its text."""
    _caches.clear()
    forget(texts, suite.folder)


def similar_cases(
    suite: Suite, case: Case, *, pending_too: bool = False, most: int = 3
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
        vectors = case_vectors(suite, encoder, [linking_words(case), *words])
        cosines = cosines_to(vectors[1:], vectors[0])
        nearest = [n for n in np.argsort(-cosines)[:most].tolist() if cosines[n] >= SIMILAR_FROM]
        rows = {row.id: row for row in rows_named(session, suite, [ids[n] for n in nearest])}
        return [(float(cosines[n]), StoredCase.of(rows[ids[n]])) for n in nearest]
