"""Grouping notes into failure modes by what they mean."""

from collections import defaultdict

import numpy as np
from sqlalchemy import select, update

from evalcore.golden.failures.annotating import readable
from evalcore.models.embedding.encoders import load_encoder
from evalcore.models.embedding.vectors import Vectors
from evalcore.store.suites import Suite
from evalcore.store.tables import AnnotationRow, FailureModeRow
from evalcore.topics.options import last_options

ALIKE = 0.45
"""The mean cosine from which two groups of notes are one failure mode."""


def group_notes(suite: Suite) -> int:
    """Put each ungrouped note in the mode that it is like, or in a new one. Return how many.

    A note that has a mode keeps it, so nobody's merge or move is undone.
    """
    notes = select(AnnotationRow.key, AnnotationRow.note, AnnotationRow.mode_key)
    notes = notes.filter_by(verdict="bad").where(readable(suite), AnnotationRow.note != "")
    with suite.reading() as session:
        rows = session.execute(notes.order_by(AnnotationRow.key)).all()
    if all(row.mode_key for row in rows):
        return 0
    vectors = _encoded(suite, [row.note for row in rows])
    modes: defaultdict[int, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        if row.mode_key:
            modes[row.mode_key].append(place)
    joining, loose = defaultdict[int, list[int]](list), list[int]()
    for place in (place for place, row in enumerate(rows) if not row.mode_key):
        means = {key: float((vectors[own] @ vectors[place]).mean()) for key, own in modes.items()}
        best = max(means, key=means.__getitem__, default=0)
        (joining[best] if means.get(best, 0) >= ALIKE else loose).append(place)
    groups = [*joining.items(), *((0, own) for own in _clusters(vectors, loose))]
    with suite.writing() as session:
        for key, places in groups:
            centre = vectors[[*modes.get(key, ()), *places]].mean(axis=0)
            mode = session.get(FailureModeRow, key) or FailureModeRow(suite_key=suite.key)
            session.add(mode)
            session.flush()
            for place in places:
                own = update(AnnotationRow).filter_by(
                    key=rows[place].key, mode_key=None, verdict="bad"
                )
                typicality = float(vectors[place] @ centre)
                session.execute(own.values(mode_key=mode.key, typicality=typicality))
    return sum(len(places) for _, places in groups)


def _encoded(suite: Suite, notes: list[str]) -> Vectors:
    """Encode notes without caching them, since an erasure could not find their vectors."""
    return load_encoder(last_options(suite).model).encode(notes)


def _clusters(vectors: Vectors, places: list[int]) -> list[list[int]]:
    """Cluster these rows by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(places) < 2:
        return [places] if places else []
    tree = linkage(vectors[places], "average", "cosine")
    labels = fcluster(np.abs(tree), 1 - ALIKE, "distance")
    return [np.array(places)[labels == label].tolist() for label in np.unique(labels)]
