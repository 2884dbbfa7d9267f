"""Finding a suite's topics and themes."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.logs.refreshing import refresh_words
from evalcore.models.embedding.vectors import Vectors, blocks, centres_by_label, paired_cosines
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.topics import carry_over
from evalcore.topics.approximation import SampledVectors
from evalcore.topics.catalogue import centres_of, topic_rows
from evalcore.topics.categories.catalogue import NO_CATEGORY, has_categories
from evalcore.topics.categories.filing import file_logs
from evalcore.topics.categories.nesting import follow_categories
from evalcore.topics.clustering import Indices, find_topics_within
from evalcore.topics.describing import describe, themes_of
from evalcore.topics.layout import map_coordinates
from evalcore.topics.options import TOPICS_FORMAT, TopicOptions, topics_lock

ROWS_AT_ONCE = 20_000


def build_topics(
    suite: Suite, options: TopicOptions, settings: Settings, progress: Progress = silent
) -> None:
    """Replace the suite's topics, keeping the names, merges and ignoring that experts chose.

    Where the suite has categories, each one's logs are clustered apart.
    """
    with topics_lock(suite, progress):
        refresh_words(suite)
        file_logs(suite, settings, progress, options)
        _build(suite, options, settings, progress)


def _build(suite: Suite, options: TopicOptions, settings: Settings, progress: Progress) -> None:
    old = {row.key: row for row in topic_rows(suite)}
    with suite.reading() as session:
        filed = func.coalesce(LogRow.category_key, NO_CATEGORY).label("category")
        columns = select(LogRow.key, LogRow.words, filed, LogRow.topic_key).order_by(LogRow.key)
        logs = session.connection().execute(columns.where(suite.logs)).all()
    if not logs:
        raise InputError("There are no logs yet. Import some first.")
    log_keys, earlier = [log.key for log in logs], [log.topic_key for log in logs]
    texts, categories, rows = _distinct([(log.words, log.category) for log in logs])
    del logs  # A million rows take 300 MB.
    one_of_each = np.unique(categories, return_index=True)[1].tolist()
    vectors = options.embed_sample(suite, texts, progress, np.bincount(rows), one_of_each)

    progress("Finding topics", 0, 3)
    labels = _cluster(vectors, categories, options)
    merged = carry_over.merges(carry_over.parents(labels[rows].tolist(), earlier), old)
    labels = _by_size(np.array([merged.get(label, label) for label in labels.tolist()]), rows)

    progress("Naming topics", 1, 3)
    read = [texts[row] for row in vectors.rows.tolist()]
    topics = describe(suite, read, vectors.encoded, labels[vectors.rows], options, settings)
    centres = centres_of(topics)
    if not has_categories(suite):
        themes = themes_of(suite, topics, np.bincount(labels[rows]), settings)
        for topic, theme in zip(topics, themes, strict=True):
            topic.theme = theme

    progress("Drawing the map", 2, 3)
    places = map_coordinates(vectors, labels, centres, options.seed)
    typicality = paired_cosines(vectors, centres, labels)
    with suite.writing() as session:
        latest = {row.key: row for row in unchanged(session, suite, list(old.values()))}
        carry_over.inherit(topics, labels[rows].tolist(), earlier, latest)
        suite.row(session).clustering = asdict(options) | {"format": TOPICS_FORMAT}
        if old:
            record_newest_import(session, suite)
        unplace = update(LogRow).where(LogRow.topic_key.in_(_keys(suite))).values(topic_key=None)
        session.connection().execute(unplace)
        session.execute(delete(TopicRow).where(TopicRow.key.in_(_keys(suite))))
        session.flush()
        session.expunge_all()
        carry_over.from_emptied(session, suite, topics)
        store_places(session, topics, log_keys, labels[rows], typicality[rows], places[rows])
        follow_categories(session, suite)


def _distinct(logs: Sequence[tuple[str, int]]) -> tuple[list[str], Indices, Indices]:
    """Return the distinct pairs of words and category, in order, and each log's row among them."""
    row_of = {each: row for row, each in enumerate(sorted(set(logs)))}
    rows = np.array([row_of[log] for log in logs])
    return [text for text, _ in row_of], np.array([key for _, key in row_of]), rows


def _cluster(vectors: SampledVectors, categories: Indices, options: TopicOptions) -> Indices:
    """Cluster the encoded rows, and put each other row in the nearest topic of its category."""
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


def unchanged(session: Session, suite: Suite, topics: Sequence[TopicRow]) -> Sequence[TopicRow]:
    """Read topics again before writing. Renaming them meanwhile is fine, but moving logs is not."""
    latest = session.scalars(select(TopicRow).where(suite.topics).order_by(TopicRow.id)).all()
    if [(row.key, row.size) for row in latest] != [(row.key, row.size) for row in topics]:
        raise InputError("The topics changed while the logs were being read. Try again.")
    return latest


def record_newest_import(session: Session, suite: Suite) -> None:
    """Record which logs are about to get their first topic, since drift takes those as new."""
    unplaced = select(func.min(LogRow.import_key)).where(suite.logs, LogRow.topic_key.is_(None))
    own = suite.row(session)
    own.newest_from = session.scalar(unplaced) or own.newest_from


def store_places(
    session: Session,
    topics: Sequence[TopicRow],
    log_keys: Sequence[int],
    labels: Indices,
    typicality: Vectors,
    places: NDArray[np.floating[Any]],
) -> None:
    """Save the topics, and put each log in the one at its label."""
    for topic, logs in zip(topics, np.bincount(labels, minlength=len(topics)), strict=True):
        topic.size += int(logs)
    session.add_all(topics)
    session.flush()
    found = zip(log_keys, labels.tolist(), typicality.tolist(), *places.T.tolist(), strict=True)
    statement = update(LogRow).where(LogRow.key == bindparam("log"))
    while some := [
        {"log": key, "topic_key": topics[label].key, "typicality": cosine, "x": x, "y": y}
        for key, label, cosine, x, y in islice(found, ROWS_AT_ONCE)
    ]:
        session.connection().execute(statement, some)


def _keys(suite: Suite) -> Select[int]:
    return select(TopicRow.key).where(suite.topics)


def _by_size(labels: Indices, rows: Indices) -> Indices:
    """Number the topics from the busiest down, with no gaps."""
    busiest_first = np.argsort(-np.bincount(labels[rows]), kind="stable")
    renumbered: Indices = np.argsort(busiest_first)[labels]
    return renumbered
