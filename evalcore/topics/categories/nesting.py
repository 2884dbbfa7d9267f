"""Keeping each topic within one category as logs are filed again."""

from collections import Counter, defaultdict
from itertools import chain

import numpy as np
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from evalcore.cases import UNCATEGORISED
from evalcore.models.embedding.vectors import Vectors, paired_cosines
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.topics.catalogue import centres_of, topic_rows
from evalcore.topics.categories.catalogue import NO_CATEGORY, category_names
from evalcore.topics.clustering import Indices, subtopics
from evalcore.topics.describing import describe, themes_of
from evalcore.topics.options import TopicOptions

JOINS_FROM = 0.45
"""The cosine to a topic's centre from which a refiled log joins it."""
FEWEST_LOGS = 8
"""Fewer refiled logs than this join the nearest topic of their category, however far it is."""
KEEPS_NAME = 0.7
"""A topic that keeps less of its logs is named again."""
NAMED_FROM = 200
CATEGORY = func.coalesce(LogRow.category_key, NO_CATEGORY)


def follow_categories(session: Session, suite: Suite) -> dict[int, Counter[int]]:
    """Put each topic under the category of most of its logs, if the suite has a list.

    Return how many logs each topic has of each category.
    """
    if not (names := category_names(session, suite)):
        return {}
    mixes = _mixes(session, suite)
    for topic in session.scalars(select(TopicRow).filter_by(suite_key=suite.key)):
        if topic.key in mixes:
            topic.theme = names.get(_largest(mixes[topic.key]), UNCATEGORISED)
            topic.size = mixes[topic.key].total()
    return mixes


def nest_topics(suite: Suite, options: TopicOptions, settings: Settings) -> None:
    """Move the logs that are not in their topic's category to a topic of their own category."""
    with suite.writing() as session:
        mixes = follow_categories(session, suite)
    home = {topic: _largest(mix) for topic, mix in mixes.items()}
    if not (mixed := [(t, key) for t, mix in mixes.items() for key in mix if key != home[t]]):
        return
    logs = select(LogRow.key, LogRow.words, CATEGORY).order_by(LogRow.key)
    with suite.reading() as session:
        strays = [
            log
            for topic, key in mixed
            for log in session.execute(logs.filter_by(topic_key=topic, category_key=key or None))
        ]
    topics = [topic for topic in topic_rows(suite) if topic.key in home]
    texts, categories = [log[1] for log in strays], np.array([log[2] for log in strays])
    vectors, homes = options.embed(suite, texts), np.array([home[topic.key] for topic in topics])
    labels = _topics_for(vectors, categories, centres_of(topics), homes, options.seed)
    if len(rows := np.flatnonzero(labels >= len(topics))):
        said, own = [texts[row] for row in rows], labels[rows] - len(topics)
        topics += describe(suite, said, vectors[rows], own, options, settings, topics)
    typicality = paired_cosines(vectors, centres_of(topics), labels).tolist()
    with suite.writing() as session:
        session.add_all(topics[len(homes) :])
        session.flush()
        present = set(session.scalars(select(TopicRow.key).filter_by(suite_key=suite.key)))
        moves = [
            {"log": log[0], "topic_key": topics[label].key, "typicality": cosine}
            for log, label, cosine in zip(strays, labels.tolist(), typicality, strict=True)
            if topics[label].key in present
        ]
        placed = update(LogRow).where(LogRow.key == bindparam("log"), LogRow.topic_key.is_not(None))
        if moves:
            session.connection().execute(placed, moves)
        follow_categories(session, suite)
    thinned = {key for key, mix in mixes.items() if mix[home[key]] < KEEPS_NAME * mix.total()}
    _name_again(suite, thinned, options, settings)


def restore_themes(suite: Suite, settings: Settings) -> None:
    """Group the topics in themes again, once the last category is removed."""
    if not (topics := topic_rows(suite)):
        return
    themes = themes_of(suite, topics, np.array([topic.size for topic in topics]), settings)
    with suite.writing() as session:
        for topic, theme in zip(topics, themes, strict=True):
            session.execute(update(TopicRow).filter_by(key=topic.key).values(theme=theme))


def _name_again(suite: Suite, keys: set[int], options: TopicOptions, settings: Settings) -> None:
    """Describe these topics by the logs that they have now, unless a person named them."""
    topics = topic_rows(suite)
    if not (stale := [topic for topic in topics if topic.key in keys and not topic.renamed]):
        return
    sample = select(LogRow.words).order_by(LogRow.fingerprint).limit(NAMED_FROM)
    with suite.reading() as session:
        groups = [session.scalars(sample.filter_by(topic_key=topic.key)).all() for topic in stale]
    texts = list(chain.from_iterable(groups))
    labels = np.repeat(np.arange(len(stale)), list(map(len, groups)))
    others = [topic for topic in topics if topic not in stale]
    described = describe(
        suite, texts, options.embed(suite, texts), labels, options, settings, others
    )
    with suite.writing() as session:
        for old, new in zip(stale, described, strict=True):
            unnamed = update(TopicRow).filter_by(key=old.key, renamed=False)
            session.execute(unnamed.values(name=new.name, keywords=new.keywords, centre=new.centre))


def _mixes(session: Session, suite: Suite) -> dict[int, Counter[int]]:
    own = LogRow.topic_key.in_(select(TopicRow.key).filter_by(suite_key=suite.key))
    groups = LogRow.topic_key, LogRow.category_key
    mixes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for topic, key, logs in session.execute(
        select(*groups, func.count()).where(own).group_by(*groups)
    ):
        mixes[topic or 0][key or NO_CATEGORY] = logs
    return dict(mixes)


def _largest(mix: Counter[int]) -> int:
    return max(sorted(mix), key=mix.__getitem__)


def _topics_for(
    vectors: Vectors, categories: Indices, centres: Vectors, homes: Indices, seed: int
) -> Indices:
    """Return each log's topic: the nearest in its category, or a new one beyond the `centres`."""
    cosines = np.where(categories[:, None] == homes, vectors @ centres.T, -np.inf)
    labels: Indices = cosines.argmax(axis=1)
    count = len(centres)
    for category in np.unique(categories):
        far = (categories == category) & (cosines.max(axis=1) < JOINS_FROM)
        if category not in homes or far.sum() >= FEWEST_LOGS:
            labels[far] = count + subtopics(vectors[far], seed)
            count = labels.max() + 1
    return labels
