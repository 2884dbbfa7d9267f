"""Keeping each topic within one category as logs are filed again."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.settings import Settings
from evalcore.models.vectors import Vectors, paired_cosines
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import centres_of, topic_rows
from evalcore.workspace.topics.categories.catalogue import NO_CATEGORY, category_names
from evalcore.workspace.topics.clustering import Indices, subtopics
from evalcore.workspace.topics.names import describe, themes_of
from evalcore.workspace.topics.options import TopicOptions

JOINS_FROM = 0.45
"""The cosine to a topic's centre from which a refiled log joins it."""
FEWEST_LOGS = 8
"""Fewer refiled logs than this join the nearest topic of their category, however far it is."""
KEEPS_NAME = 0.7
"""A topic that keeps less of its logs is named again."""
NAMED_FROM = 200
ERASED_MEANWHILE = "Logs were erased while they were being filed. Try again."
CATEGORY = func.coalesce(LogRow.category_key, NO_CATEGORY)


def follow_categories(session: Session, suite: SuiteStore) -> dict[int, Counter[int]]:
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


def nest_topics(suite: SuiteStore, options: TopicOptions, settings: Settings) -> None:
    """Move the logs that are not in their topic's category to a topic of their own category."""
    with suite.writing() as session:
        mixes = follow_categories(session, suite)
    usual = {topic: _largest(mix) for topic, mix in mixes.items()}
    if not (mixed := [(t, key) for t, mix in mixes.items() for key in mix if key != usual[t]]):
        return
    logs = select(LogRow.key, LogRow.words, CATEGORY, TopicRow.ignored).join(LogRow.topic)
    with suite.reading() as session:
        misplaced = [
            log
            for topic, key in mixed
            for log in session.execute(
                logs.where(
                    LogRow.topic_key == topic, LogRow.category_key == (key or None)
                ).order_by(LogRow.key)
            )
        ]
    topics = [topic for topic in topic_rows(suite) if topic.key in usual]
    known, texts = len(topics), [log.words for log in misplaced]
    # A log stays ignored or not, so the ignored ones of a category are a group of their own.
    groups = np.array([2 * log[2] + log.ignored for log in misplaced])
    of_topics = np.array([2 * usual[topic.key] + topic.ignored for topic in topics])
    vectors = options.embed_logs(suite, texts)
    labels = _topics_for(vectors, groups, centres_of(topics), of_topics, options.seed)
    if len(rows := np.flatnonzero(labels >= known)):
        said, own = [texts[row] for row in rows], labels[rows] - known
        topics += describe(suite, said, vectors[rows], own, options, settings, topics)
        for row in rows:
            topics[labels[row]].ignored = misplaced[row].ignored
    typicality = paired_cosines(vectors, centres_of(topics), labels).tolist()
    with suite.writing() as session:
        if _any_erased(session, (log.key for log in misplaced)):
            raise InputError(ERASED_MEANWHILE)
        session.add_all(topics[known:])
        session.flush()
        present = set(session.scalars(select(TopicRow.key).filter_by(suite_key=suite.key)))
        moves = [
            {"log": log.key, "topic_key": topics[label].key, "typicality": cosine}
            for log, label, cosine in zip(misplaced, labels.tolist(), typicality, strict=True)
            if topics[label].key in present
        ]
        placed = update(LogRow).where(LogRow.key == bindparam("log"), LogRow.topic_key.is_not(None))
        if moves:
            session.connection().execute(placed, moves)
        follow_categories(session, suite)
    thinned = {key for key, mix in mixes.items() if mix[usual[key]] < KEEPS_NAME * mix.total()}
    _name_again(suite, thinned, options, settings)


def restore_themes(suite: SuiteStore, settings: Settings) -> None:
    """Group the topics in themes again, once the last category is removed."""
    if not (topics := topic_rows(suite)):
        return
    themes = themes_of(suite, topics, np.array([topic.size for topic in topics]), settings)
    with suite.writing() as session:
        for topic, theme in zip(topics, themes, strict=True):
            session.execute(update(TopicRow).filter_by(key=topic.key).values(theme=theme))


def _name_again(
    suite: SuiteStore, keys: set[int], options: TopicOptions, settings: Settings
) -> None:
    """Describe these topics by the logs that they have now, unless a person named them."""
    topics = topic_rows(suite)
    if not (stale := [topic for topic in topics if topic.key in keys and not topic.renamed]):
        return
    sample = select(LogRow.key, LogRow.words).order_by(LogRow.fingerprint).limit(NAMED_FROM)
    with suite.reading() as session:
        groups = [session.execute(sample.filter_by(topic_key=topic.key)).all() for topic in stale]
    keys_read, texts = zip(*chain.from_iterable(groups), strict=True)
    labels = np.repeat(np.arange(len(stale)), list(map(len, groups)))
    others = [topic for topic in topics if topic not in stale]
    described = describe(
        suite, texts, options.embed(suite, texts), labels, options, settings, others
    )
    with suite.writing() as session:
        if _any_erased(session, keys_read):
            raise InputError(ERASED_MEANWHILE)
        for old, new in zip(stale, described, strict=True):
            unnamed = update(TopicRow).filter_by(key=old.key, renamed=False)
            session.execute(unnamed.values(name=new.name, keywords=new.keywords, centre=new.centre))


def _mixes(session: Session, suite: SuiteStore) -> dict[int, Counter[int]]:
    own = LogRow.topic_key.in_(select(TopicRow.key).filter_by(suite_key=suite.key))
    groups = LogRow.topic_key, LogRow.category_key
    mixes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for topic, key, logs in session.execute(
        select(*groups, func.count()).where(own).group_by(*groups)
    ):
        mixes[topic or 0][key or NO_CATEGORY] = logs
    return dict(mixes)


def _any_erased(session: Session, keys: Iterable[int]) -> bool:
    erased = select(LogRow.key).where(LogRow.erased).limit(1)
    return any(session.scalar(erased.where(LogRow.key.in_(some))) for some in key_batches(keys))


def _largest(mix: Counter[int]) -> int:
    return max(sorted(mix), key=mix.__getitem__)


def _topics_for(
    vectors: Vectors, groups: Indices, centres: Vectors, of_centres: Indices, seed: int
) -> Indices:
    """Return each log's topic: the nearest in its group, or a new one beyond the `centres`."""
    cosines = np.where(groups[:, None] == of_centres, vectors @ centres.T, -np.inf)
    labels: Indices = cosines.argmax(axis=1)
    count = len(centres)
    for group in np.unique(groups):
        far = (groups == group) & (cosines.max(axis=1) < JOINS_FROM)
        if group not in of_centres or far.sum() >= FEWEST_LOGS:
            labels[far] = count + subtopics(vectors[far], seed)
            count = labels.max() + 1
    return labels
