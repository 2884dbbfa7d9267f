"""Assigning new logs to topics, and detecting groups of them that are new topics."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.vectors import Vectors, paired_cosines, unit
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics import build
from evalcore.workspace.topics.build import (
    build_topics,
    record_newest_import,
    store_places,
    unchanged,
)
from evalcore.workspace.topics.catalogue import centres_of, logs_without_topic, topic_rows
from evalcore.workspace.topics.categories.classification import file_logs
from evalcore.workspace.topics.categories.topic_alignment import nest_topics
from evalcore.workspace.topics.clustering import (
    NEIGHBOURS,
    Indices,
    find_topics,
    nearest,
    reduce_dimensions,
)
from evalcore.workspace.topics.drift import ALPHA, FEWEST_LOGS, NEW, change_of
from evalcore.workspace.topics.names import describe
from evalcore.workspace.topics.options import has_current_topics, last_options, topics_lock

MOST_SCANNED = 5000  # New logs. With the sample of old ones, this bounds the pairwise step.
MOST_NEIGHBOURS = 64  # Neighbours. A larger group is found as several that overlap.
SMOOTHING = 2  # Rounds of averaging, which draw a subject together and leave its parts apart.
SHUFFLES = 199
OVERLAP = 0.25  # A neighbourhood that has this share of its logs in a group joins it.


def novel_groups(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Return the rows of each new subject, given that the first `new` rows are the new logs."""
    groups = _new_clusters(texts, vectors, new, seed)
    taken = np.concatenate([np.empty(0, np.intp), *groups])
    for rows in _new_neighbourhoods(texts, vectors, new, seed):
        if len(rest := np.setdiff1d(rows, taken)) >= max(FEWEST_LOGS, len(rows) / 2):
            groups.append(rest)
    return groups


def _new_clusters(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Cluster old and new logs together, and keep the clusters that are new."""
    row_of = {text: row for row, text in enumerate(texts)}
    distinct_labels = find_topics(vectors[list(row_of.values())], seed=seed)
    label_of = dict(zip(row_of, distinct_labels.tolist(), strict=True))
    labels, clusters = np.array([label_of[text] for text in texts]), int(distinct_labels.max()) + 1
    fresh, earlier = (np.bincount(part, minlength=clusters) for part in np.split(labels, [new]))
    return [
        np.flatnonzero(labels[:new] == cluster)
        for cluster, (before, now) in enumerate(zip(earlier.tolist(), fresh.tolist(), strict=True))
        if change_of(before, len(texts) - new, now, new, clusters) == "new"
    ]


def _new_neighbourhoods(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Find new subjects that lie so near an old one that clustering would join the two."""
    random, old = np.random.default_rng(seed), np.arange(new, len(vectors))
    scanned = random.permutation(new)[: min(MOST_SCANNED, len(old))]
    # Shuffled, so that among equal texts the new ones don't come first.
    rows = random.permutation(np.concatenate([scanned, old]))
    points = reduce_dimensions(vectors[rows])
    # Copies of a text share one search, since selecting among their many ties is slow.
    place_of = {texts[row]: place for place, row in enumerate(rows.tolist())}
    distinct, copies = np.unique([place_of[texts[row]] for row in rows], return_inverse=True)
    close = nearest(points[distinct], points, NEIGHBOURS + 1)[0][copies]
    for _ in range(SMOOTHING):
        points = unit(points[close].mean(axis=1))
    groups, count = np.full(len(rows), -1), 0
    around = nearest(points[distinct], points, MOST_NEIGHBOURS)[0][copies]
    for members in _scan(around, rows < new, random):
        known = groups[members][groups[members] >= 0]
        unassigned = members[groups[members] < 0]
        if len(known) > OVERLAP * len(members):
            groups[unassigned] = np.bincount(known).argmax()
        else:
            groups[unassigned] = count
            count += 1
    if not count:
        return []
    labels = groups[nearest(vectors[:new], vectors[rows])[0][:, 0]]
    return [np.flatnonzero(labels == group) for group in range(count)]


def _scan(
    neighbours: Indices, is_new: NDArray[np.bool_], random: np.random.Generator
) -> list[Indices]:
    """Return the new logs of each neighbourhood that has more than chance gives, clearest first.

    This is a scan statistic: the threshold is set by the best neighbourhood under shuffled labels.
    """
    from scipy.stats import binom

    sizes, share = np.arange(1, neighbours.shape[1] + 1), is_new.mean()
    hits = np.arange(len(sizes) + 1)[:, None]
    is_large = hits * (1 - share) >= NEW * share * (sizes - hits)
    tails = np.where(is_large, binom.sf(hits - 1, sizes, share), 1.0)

    def p_values(marked: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(tails[marked[neighbours[marked]].cumsum(axis=1), sizes - 1])

    by_chance = sorted(p_values(random.permutation(is_new)).min() for _ in range(SHUFFLES))
    threshold = by_chance[round(ALPHA * (SHUFFLES + 1)) - 1]
    found, around = p_values(is_new), neighbours[is_new]
    best = found.min(axis=1)
    order = np.argsort(best, kind="stable")[: np.count_nonzero(best < threshold)]
    neighbourhoods = (around[row, : found[row].argmin() + 1] for row in order)
    return [rows[is_new[rows]] for rows in neighbourhoods]


COMPARED_LOGS = 10_000
"""A sample of this many old logs shows what is not new. Very many new logs are sampled too."""
SAME_THEME = 0.5
"""A new topic whose centre is less like every other starts a theme."""
SCATTER = 0.01
"""Of the map's width."""


def update_topics(suite: SuiteStore, settings: Settings, progress: Progress = silent) -> None:
    """File new logs, and put each in the nearest topic, or in a new one where old logs are rare."""
    with topics_lock(suite, progress):
        file_logs(suite, settings, progress)
        _place_new_logs(suite, settings, progress)


def _place_new_logs(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    topics, options = topic_rows(suite), last_options(suite)
    unplaced = logs_without_topic(suite)
    if not (topics and has_current_topics(suite)) or unplaced > 3 * sum(t.size for t in topics):
        return build_topics(suite, options, settings, progress)
    if not unplaced:
        return None
    logs = select(LogRow.key, LogRow.words, LogRow.topic_key, LogRow.x, LogRow.y).where(
        suite.live_logs
    )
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
        build.from_emptied(session, suite, topics[known:])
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
