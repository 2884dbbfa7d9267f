"""Building a suite's topics and themes, keeping people's edits, and updating them with new logs."""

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
from evalcore.models.vectors import Vectors, blocks, centres_by_label, paired_cosines, unit
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import (
    DRIFT_ALPHA,
    MIN_DRIFT_LOGS,
    NEW_RATIO,
    centres_of,
    drift_status,
    logs_without_topic,
    topic_rows,
)
from evalcore.workspace.topics.categories.catalogue import NO_CATEGORY, has_categories
from evalcore.workspace.topics.categories.classification import (
    align_topics_with_categories,
    classify_logs,
    sync_topic_categories,
)
from evalcore.workspace.topics.clustering import (
    NEIGHBOURS,
    Indices,
    find_topics,
    find_topics_within,
    map_coordinates,
    nearest,
    reduce_dimensions,
)
from evalcore.workspace.topics.embeddings import (
    TOPICS_FORMAT,
    SampledVectors,
    TopicOptions,
    has_current_topics,
    last_options,
    topics_lock,
)
from evalcore.workspace.topics.names import assign_themes, create_topics

SAME_TOPIC_COSINE = 0.85
"""Two centres at least this similar belong to the same topic."""
ROWS_PER_UPDATE = 20_000
COMPARED_LOGS = 10_000  # The sample size of old logs, and of new logs if there are very many.
MAX_SCANNED_LOGS = 5000  # With the sample of old logs, this many new ones bound the pairwise step.
MAX_NEIGHBOURS = 64  # A larger group is found as several overlapping neighbourhoods.
SMOOTHING_ROUNDS = 2  # Enough averaging to contract a subject, but leave its parts apart.
SHUFFLES = 199  # Permutations for the scan statistic's threshold.
MIN_OVERLAP = 0.25  # A neighbourhood that has this share of its logs in a group joins the group.
SAME_THEME_COSINE = 0.5  # A new topic that is less similar to every other starts its own theme.
MAP_JITTER = 0.01  # The scatter of new logs around their topic, as a share of the map's width.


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
        classify_logs(suite, settings, progress, options)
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
        classify_logs(suite, settings, progress)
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
