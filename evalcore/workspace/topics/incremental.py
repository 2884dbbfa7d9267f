"""Assigning new logs to topics, and detecting groups of new logs that form new topics."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.vectors import Vectors, paired_cosines, unit
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.build import (
    build_topics,
    inherit_from_emptied,
    record_newest_import,
    reload_unchanged,
    store_assignments,
)
from evalcore.workspace.topics.catalogue import centres_of, logs_without_topic, topic_rows
from evalcore.workspace.topics.categories.classification import (
    align_topics_with_categories,
    file_logs,
)
from evalcore.workspace.topics.clustering import (
    NEIGHBOURS,
    Indices,
    find_topics,
    nearest,
    reduce_dimensions,
)
from evalcore.workspace.topics.drift import DRIFT_ALPHA, MIN_DRIFT_LOGS, NEW_RATIO, drift_status
from evalcore.workspace.topics.names import create_topics
from evalcore.workspace.topics.options import has_current_topics, last_options, topics_lock

COMPARED_LOGS = 10_000  # The sample size of old logs, and of new logs if there are very many.
MAX_SCANNED_LOGS = 5000  # With the sample of old logs, this many new ones bound the pairwise step.
MAX_NEIGHBOURS = 64  # A larger group is found as several overlapping neighbourhoods.
SMOOTHING_ROUNDS = 2  # Enough averaging to contract a subject, but leave its parts apart.
SHUFFLES = 199  # Permutations for the scan statistic's threshold.
MIN_OVERLAP = 0.25  # A neighbourhood that has this share of its logs in a group joins the group.
SAME_THEME_COSINE = 0.5  # A new topic that is less similar to every other starts its own theme.
MAP_JITTER = 0.01  # The scatter of new logs around their topic, as a share of the map's width.


def novel_groups(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Return the rows of each new subject, given that the first `new` rows are the new logs."""
    groups = _new_clusters(texts, vectors, new, seed)
    taken = np.concatenate([np.empty(0, np.intp), *groups])
    for rows in _new_neighbourhoods(texts, vectors, new, seed):
        if len(rest := np.setdiff1d(rows, taken)) >= max(MIN_DRIFT_LOGS, len(rows) / 2):
            groups.append(rest)
    return groups


def _new_clusters(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Cluster old and new logs together, and return the clusters that are almost entirely new."""
    row_of = {text: row for row, text in enumerate(texts)}
    distinct_labels = find_topics(vectors[list(row_of.values())], seed=seed)
    label_of = dict(zip(row_of, distinct_labels.tolist(), strict=True))
    labels, clusters = np.array([label_of[text] for text in texts]), int(distinct_labels.max()) + 1
    fresh, earlier = (np.bincount(part, minlength=clusters) for part in np.split(labels, [new]))
    return [
        np.flatnonzero(labels[:new] == cluster)
        for cluster, (before, now) in enumerate(zip(earlier.tolist(), fresh.tolist(), strict=True))
        if drift_status(before, len(texts) - new, now, new, clusters) == "new"
    ]


def _new_neighbourhoods(texts: list[str], vectors: Vectors, new: int, seed: int) -> list[Indices]:
    """Find new subjects that are so close to an old one that clustering would join the two."""
    random, old = np.random.default_rng(seed), np.arange(new, len(vectors))
    scanned = random.permutation(new)[: min(MAX_SCANNED_LOGS, len(old))]
    # Shuffled, so that among equal texts the new ones don't come first.
    rows = random.permutation(np.concatenate([scanned, old]))
    points = reduce_dimensions(vectors[rows])
    # Copies of a text share one search, since selecting among their many ties is slow.
    index_of = {texts[row]: index for index, row in enumerate(rows.tolist())}
    distinct, copies = np.unique([index_of[texts[row]] for row in rows], return_inverse=True)
    close = nearest(points[distinct], points, NEIGHBOURS + 1)[0][copies]
    for _ in range(SMOOTHING_ROUNDS):
        points = unit(points[close].mean(axis=1))
    groups, count = np.full(len(rows), -1), 0
    around = nearest(points[distinct], points, MAX_NEIGHBOURS)[0][copies]
    for members in _significant_neighbourhoods(around, rows < new, random):
        known = groups[members][groups[members] >= 0]
        unassigned = members[groups[members] < 0]
        if len(known) > MIN_OVERLAP * len(members):
            groups[unassigned] = np.bincount(known).argmax()
        else:
            groups[unassigned] = count
            count += 1
    if not count:
        return []
    labels = groups[nearest(vectors[:new], vectors[rows])[0][:, 0]]
    return [np.flatnonzero(labels == group) for group in range(count)]


def _significant_neighbourhoods(
    neighbours: Indices, is_new: NDArray[np.bool_], random: np.random.Generator
) -> list[Indices]:
    """Return the new logs of each neighbourhood with significantly many, most significant first.

    This is a scan statistic: the threshold is set by the best neighbourhood under shuffled labels.
    """
    from scipy.stats import binom

    sizes, share = np.arange(1, neighbours.shape[1] + 1), is_new.mean()
    hits = np.arange(len(sizes) + 1)[:, None]
    is_large = hits * (1 - share) >= NEW_RATIO * share * (sizes - hits)
    tails = np.where(is_large, binom.sf(hits - 1, sizes, share), 1.0)

    def p_values(marked: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(tails[marked[neighbours[marked]].cumsum(axis=1), sizes - 1])

    by_chance = sorted(p_values(random.permutation(is_new)).min() for _ in range(SHUFFLES))
    threshold = by_chance[round(DRIFT_ALPHA * (SHUFFLES + 1)) - 1]
    found, around = p_values(is_new), neighbours[is_new]
    best = found.min(axis=1)
    order = np.argsort(best, kind="stable")[: np.count_nonzero(best < threshold)]
    neighbourhoods = (around[row, : found[row].argmin() + 1] for row in order)
    return [rows[is_new[rows]] for rows in neighbourhoods]


def update_topics(suite: SuiteStore, settings: Settings, progress: Progress = silent) -> None:
    """Classify new logs, and assign each to its nearest topic or to a newly detected topic."""
    with topics_lock(suite, progress):
        file_logs(suite, settings, progress)
        _assign_new_logs(suite, settings, progress)


def _assign_new_logs(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    """Give topics to the logs that have none, rebuilding all topics if most logs are new."""
    topics, options = topic_rows(suite), last_options(suite)
    without_topic = logs_without_topic(suite)
    if not (topics and has_current_topics(suite)) or without_topic > 3 * sum(
        t.size for t in topics
    ):
        return build_topics(suite, options, settings, progress)
    if not without_topic:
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
        novel_texts = [texts[row] for row in rows]
        novel = create_topics(
            suite, novel_texts, fresh[rows], labels[rows] - known, options, settings, topics
        )
        for topic in novel:
            _join_related_theme(topic, topics)
            topics.append(topic)
        centres = centres_of(topics)
        labels[compared:] = nearest(fresh[compared:], centres)[0][:, 0]
    typicality = paired_cosines(fresh, centres, labels)

    position = {topic.key: number for number, topic in enumerate(topics[:known])}
    old_labels = np.array([position[log.topic_key] for log in old])
    old_coordinates = np.array([(log.x, log.y) for log in old])
    coordinates = _new_coordinates(labels, old_labels, old_coordinates, centres, options.seed)
    with suite.writing() as session:
        kept = reload_unchanged(session, suite, topics[:known])
        record_newest_import(session, suite)
        inherit_from_emptied(session, suite, topics[known:])
        keys = [log.key for log in new]
        store_assignments(session, [*kept, *topics[known:]], keys, labels, typicality, coordinates)
    return align_topics_with_categories(suite, options, settings)


def _join_related_theme(topic: TopicRow, others: Sequence[TopicRow]) -> None:
    """Give a new topic the theme of the most similar other topic, if that is close enough."""
    cosines = centres_of(others) @ centres_of([topic])[0]
    if cosines.max() >= SAME_THEME_COSINE:
        topic.theme = others[cosines.argmax()].theme


def _new_coordinates(
    labels: Indices,
    old_labels: Indices,
    old_coordinates: NDArray[np.float64],
    centres: Vectors,
    seed: int,
) -> NDArray[np.float64]:
    """Return map coordinates for new logs, near their topic or else near the most similar one."""
    random, drawn = np.random.default_rng(seed), np.unique(old_labels)
    step = MAP_JITTER * (np.ptp(old_coordinates) or 1)
    coordinates = random.normal(0, step, (len(labels), 2))
    for topic in np.unique(labels).tolist():
        neighbour = drawn[(centres[drawn] @ centres[topic]).argmax()]
        coordinates[labels == topic] += old_coordinates[old_labels == neighbour].mean(axis=0)
        if neighbour != topic:
            coordinates[labels == topic] += 4 * step * unit(random.normal(size=2))
    return coordinates
