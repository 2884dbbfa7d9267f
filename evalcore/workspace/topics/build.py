"""Building a suite's topics and themes, and carrying people's edits over to the new topics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.vectors import Vectors, blocks, centres_by_label, paired_cosines
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.approximation import SampledVectors
from evalcore.workspace.topics.catalogue import centres_of, topic_rows
from evalcore.workspace.topics.categories.catalogue import NO_CATEGORY, has_categories
from evalcore.workspace.topics.categories.classification import file_logs, sync_topic_categories
from evalcore.workspace.topics.clustering import Indices, find_topics_within, map_coordinates
from evalcore.workspace.topics.names import assign_themes, create_topics
from evalcore.workspace.topics.options import TOPICS_FORMAT, TopicOptions, topics_lock

SAME_TOPIC_COSINE = 0.85
"""Two centres at least this similar belong to the same topic."""
ROWS_PER_UPDATE = 20_000


def parent_topics(labels: Sequence[int], earlier: Sequence[int | None]) -> dict[int, int]:
    """Map each new topic label to the old topic that held most of its previously assigned logs."""
    origins: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for label, old in zip(labels, earlier, strict=True):
        if old is not None:
            origins[label][old] += 1
    largest = {label: counts.most_common(1)[0] for label, counts in origins.items()}
    return {label: old for label, (old, n) in largest.items() if n > origins[label].total() / 2}


def merges(parent_of: Mapping[int, int], old: Mapping[int, TopicRow]) -> dict[int, int]:
    """Map new topics that came from one manually merged topic to one label, to keep the merge."""
    first: dict[int, int] = {}
    return {
        label: first.setdefault(parent, label)
        for label, parent in sorted(parent_of.items())
        if old[parent].merged
    }


def inherit_edits(
    topics: Sequence[TopicRow],
    labels: Sequence[int],
    earlier: Sequence[int | None],
    old: Mapping[int, TopicRow],
) -> None:
    """Copy people's edits from the old topics to the new ones.

    A new topic keeps its parent's chosen theme, and whether it is ignored or merged. A chosen name
    goes to the topic that has most of the old topic's logs.
    """
    for label, key in parent_topics(labels, earlier).items():
        topic, parent = topics[label], old[key]
        topic.ignored, topic.merged, topic.rethemed = parent.ignored, parent.merged, parent.rethemed
        if parent.rethemed:
            topic.theme = parent.theme
    overlaps = Counter((key, label) for key, label in zip(earlier, labels, strict=True) if key)
    placed = set()
    for (key, label), _ in overlaps.most_common():
        if key not in placed and old[key].renamed and not topics[label].renamed:
            topics[label].name, topics[label].renamed = old[key].name, True
        placed.add(key)


def inherit_from_emptied(session: Session, suite: SuiteStore, topics: Sequence[TopicRow]) -> None:
    """Copy the edits of old topics that an undone import emptied to the matching new `topics`."""
    emptied = select(TopicRow).filter_by(suite_key=suite.key, size=0).order_by(TopicRow.key)
    for old in session.scalars(emptied).all():
        heirs = [
            each for each in topics if not each.renamed and len(each.centre) == len(old.centre)
        ]
        if not heirs:
            continue
        cosines = centres_of(heirs) @ centres_of([old])[0]
        if cosines.max() >= SAME_TOPIC_COSINE:
            heir = heirs[cosines.argmax()]
            heir.ignored = old.ignored
            if old.renamed:
                heir.name, heir.renamed = old.name, True
            if old.rethemed:
                heir.theme, heir.rethemed = old.theme, True
            session.delete(old)


def build_topics(
    suite: SuiteStore, options: TopicOptions, settings: Settings, progress: Progress = silent
) -> None:
    """Cluster all logs into new topics, keeping the names, merges and ignores that people set.

    If the suite has categories, the logs are classified first and each category is clustered alone.
    """
    with topics_lock(suite, progress):
        file_logs(suite, settings, progress, options)
        _rebuild_topics(suite, options, settings, progress)


def _rebuild_topics(
    suite: SuiteStore, options: TopicOptions, settings: Settings, progress: Progress
) -> None:
    """Embed, cluster, name and store the topics. The caller holds the topics lock."""
    old = {row.key: row for row in topic_rows(suite)}
    with suite.reading() as session:
        category_key = func.coalesce(LogRow.category_key, NO_CATEGORY).label("category")
        columns = select(LogRow.key, LogRow.words, category_key, LogRow.topic_key).order_by(
            LogRow.key
        )
        logs = session.connection().execute(columns.where(suite.live_logs)).all()
    if not logs:
        raise InputError("There are no logs yet. Import some first.")
    log_keys, earlier = [log.key for log in logs], [log.topic_key for log in logs]
    texts, categories, rows = _distinct([(log.words, log.category) for log in logs])
    del logs  # A million rows take 300 MB.
    one_of_each = np.unique(categories, return_index=True)[1].tolist()
    vectors = options.embed_sample(suite, texts, progress, np.bincount(rows), one_of_each)

    progress("Finding topics", 0, 3)
    labels = _cluster(vectors, categories, options)
    merged = merges(parent_topics(labels[rows].tolist(), earlier), old)
    labels = _renumber_by_size(
        np.array([merged.get(label, label) for label in labels.tolist()]), rows
    )

    progress("Naming topics", 1, 3)
    read = [texts[row] for row in vectors.rows.tolist()]
    topics = create_topics(suite, read, vectors.encoded, labels[vectors.rows], options, settings)
    centres = centres_of(topics)
    if not has_categories(suite):
        themes = assign_themes(suite, topics, np.bincount(labels[rows]), settings)
        for topic, theme in zip(topics, themes, strict=True):
            topic.theme = theme

    progress("Drawing the map", 2, 3)
    coordinates = map_coordinates(vectors, labels, centres, options.seed)
    typicality = paired_cosines(vectors, centres, labels)
    with suite.writing() as session:
        latest = {row.key: row for row in reload_unchanged(session, suite, list(old.values()))}
        inherit_edits(topics, labels[rows].tolist(), earlier, latest)
        suite.row(session).clustering = asdict(options) | {"format": TOPICS_FORMAT}
        if old:
            record_newest_import(session, suite)
        unassign = (
            update(LogRow).where(LogRow.topic_key.in_(_topic_keys(suite))).values(topic_key=None)
        )
        session.connection().execute(unassign)
        session.execute(delete(TopicRow).where(TopicRow.key.in_(_topic_keys(suite))))
        session.flush()
        session.expunge_all()
        inherit_from_emptied(session, suite, topics)
        store_assignments(
            session, topics, log_keys, labels[rows], typicality[rows], coordinates[rows]
        )
        sync_topic_categories(session, suite)


def _distinct(logs: Sequence[tuple[str, int]]) -> tuple[list[str], Indices, Indices]:
    """Deduplicate (text, category) pairs. Return the texts, the categories and each log's row."""
    row_of = {each: row for row, each in enumerate(sorted(set(logs)))}
    rows = np.array([row_of[log] for log in logs])
    return [text for text, _ in row_of], np.array([key for _, key in row_of]), rows


def _cluster(vectors: SampledVectors, categories: Indices, options: TopicOptions) -> Indices:
    """Cluster the encoded rows, and assign every other row to its category's nearest topic."""
    sampled = categories[vectors.rows]
    found = find_topics_within(vectors.encoded, sampled, count=options.count, seed=options.seed)
    if len(found) == len(vectors):
        return found
    centres = centres_by_label(vectors.encoded, found)
    of_topics = sampled[np.unique(found, return_index=True)[1]]
    labels = np.empty(len(vectors), np.intp)
    for block in blocks(len(vectors)):
        is_own = categories[block, None] == of_topics
        labels[block] = np.where(is_own, vectors[block] @ centres.T, -np.inf).argmax(axis=1)
    labels[vectors.rows] = found
    return labels


def reload_unchanged(
    session: Session, suite: SuiteStore, topics: Sequence[TopicRow]
) -> Sequence[TopicRow]:
    """Reload the topics before a write. Raise InputError if their logs changed meanwhile."""
    latest = session.scalars(select(TopicRow).where(suite.live_topics).order_by(TopicRow.id)).all()
    if [(row.key, row.size) for row in latest] != [(row.key, row.size) for row in topics]:
        raise InputError("The topics changed while the logs were being read. Try again.")
    return latest


def record_newest_import(session: Session, suite: SuiteStore) -> None:
    """Record the earliest import with unassigned logs, from which `drift` counts logs as new."""
    unassigned = select(func.min(LogRow.import_key)).where(
        suite.live_logs, LogRow.topic_key.is_(None)
    )
    own = suite.row(session)
    own.newest_from = session.scalar(unassigned) or own.newest_from


def store_assignments(
    session: Session,
    topics: Sequence[TopicRow],
    log_keys: Sequence[int],
    labels: Indices,
    typicality: Vectors,
    coordinates: NDArray[np.floating[Any]],
) -> None:
    """Save the topics, and store each log's topic, typicality and map coordinates."""
    for topic, logs in zip(topics, np.bincount(labels, minlength=len(topics)), strict=True):
        topic.size += int(logs)
    session.add_all(topics)
    session.flush()
    found = zip(
        log_keys, labels.tolist(), typicality.tolist(), *coordinates.T.tolist(), strict=True
    )
    statement = update(LogRow).where(LogRow.key == bindparam("log"))
    while some := [
        {"log": key, "topic_key": topics[label].key, "typicality": cosine, "x": x, "y": y}
        for key, label, cosine, x, y in islice(found, ROWS_PER_UPDATE)
    ]:
        session.connection().execute(statement, some)


def _topic_keys(suite: SuiteStore) -> Select[int]:
    """Return a query for the keys of the suite's current topics."""
    return select(TopicRow.key).where(suite.live_topics)


def _renumber_by_size(labels: Indices, rows: Indices) -> Indices:
    """Renumber topic labels consecutively, in descending order of their number of logs."""
    busiest_first = np.argsort(-np.bincount(labels[rows]), kind="stable")
    renumbered: Indices = np.argsort(busiest_first)[labels]
    return renumbered
