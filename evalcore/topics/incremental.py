"""Giving new logs their topics, without touching the old ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from evalcore.models.embedding.vectors import Vectors, paired_cosines, unit
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.topics import carry_over
from evalcore.topics.build import build_topics, record_newest_import, store_places, unchanged
from evalcore.topics.catalogue import centres_of, logs_without_topic, topic_rows
from evalcore.topics.categories.filing import file_logs
from evalcore.topics.categories.nesting import nest_topics
from evalcore.topics.clustering import Indices, nearest
from evalcore.topics.describing import describe
from evalcore.topics.novelty import novel_groups
from evalcore.topics.options import has_current_topics, last_options, topics_lock

COMPARED_LOGS = 10_000
"""A sample of this many old logs shows what is not new. Very many new logs are sampled too."""
SAME_THEME = 0.5
"""A new topic whose centre is less like every other starts a theme."""
SCATTER = 0.01
"""Of the map's width."""


def update_topics(suite: Suite, settings: Settings, progress: Progress = silent) -> None:
    """File new logs, and put each in the nearest topic, or in a new one where old logs are rare."""
    with topics_lock(suite, progress):
        file_logs(suite, settings, progress)
        _place_new_logs(suite, settings, progress)


def _place_new_logs(suite: Suite, settings: Settings, progress: Progress) -> None:
    topics, options = topic_rows(suite), last_options(suite)
    unplaced = logs_without_topic(suite)
    if not (topics and has_current_topics(suite)) or unplaced > 3 * sum(t.size for t in topics):
        return build_topics(suite, options, settings, progress)
    if not unplaced:
        return None
    logs = select(LogRow.key, LogRow.words, LogRow.topic_key, LogRow.x, LogRow.y).where(suite.logs)
    logs = logs.order_by(LogRow.fingerprint)
    with suite.reading() as session:
        new = session.execute(logs.where(LogRow.topic_key.is_(None))).all()
        old = session.execute(logs.where(LogRow.topic_key.is_not(None)).limit(COMPARED_LOGS)).all()
    texts = [log.words for log in new]
    compared = min(COMPARED_LOGS, len(new)) if options.samples(len(set(texts))) else len(new)
    both = [*texts[:compared], *(log.words for log in old)]
    vectors = options.embed(suite, both, progress)
    fresh, centres = options.embed_logs(suite, texts, progress), centres_of(topics)
    progress("Finding topics", 0, 1)
    labels = nearest(fresh, centres)[0][:, 0]
    groups = novel_groups(both, vectors, compared, options.seed)
    known = len(topics)
    for number, rows in enumerate(groups, known):
        labels[rows] = number
    if groups:
        rows = np.flatnonzero(labels >= known)
        said = [texts[row] for row in rows]
        novel = describe(suite, said, fresh[rows], labels[rows] - known, options, settings, topics)
        for topic in novel:
            _join_related_theme(topic, topics)
            topics.append(topic)
        centres = centres_of(topics)
        labels[compared:] = nearest(fresh[compared:], centres)[0][:, 0]
    typicality = paired_cosines(fresh, centres, labels)

    position = {topic.key: number for number, topic in enumerate(topics[:known])}
    old_labels = np.array([position[log.topic_key] for log in old])
    spots = np.array([(log.x, log.y) for log in old])
    places = _places(labels, old_labels, spots, centres, options.seed)
    with suite.writing() as session:
        kept = unchanged(session, suite, topics[:known])
        record_newest_import(session, suite)
        carry_over.from_emptied(session, suite, topics[known:])
        keys = [log.key for log in new]
        store_places(session, [*kept, *topics[known:]], keys, labels, typicality, places)
    return nest_topics(suite, options, settings)


def _join_related_theme(topic: TopicRow, others: Sequence[TopicRow]) -> None:
    cosines = centres_of(others) @ centres_of([topic])[0]
    if cosines.max() >= SAME_THEME:
        topic.theme = others[cosines.argmax()].theme


def _places(
    labels: Indices, old_labels: Indices, spots: NDArray[np.float64], centres: Vectors, seed: int
) -> NDArray[np.float64]:
    """Scatter logs over their topic's island. A topic with none settles beside its nearest."""
    random, drawn = np.random.default_rng(seed), np.unique(old_labels)
    step = SCATTER * (np.ptp(spots) or 1)
    places = random.normal(0, step, (len(labels), 2))
    for topic in np.unique(labels).tolist():
        neighbour = drawn[(centres[drawn] @ centres[topic]).argmax()]
        places[labels == topic] += spots[old_labels == neighbour].mean(axis=0)
        if neighbour != topic:
            places[labels == topic] += 4 * step * unit(random.normal(size=2))
    return places
