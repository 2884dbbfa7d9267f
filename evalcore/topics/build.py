"""Finding a suite's topics and themes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.logs.refreshing import refresh_words
from evalcore.models.embedding.encoders import FAST, embed
from evalcore.models.embedding.vectors import Vectors, paired_cosines, unit
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow, TopicRow
from evalcore.topics import carry_over, naming
from evalcore.topics.catalogue import topic_rows
from evalcore.topics.clustering import Indices, find_themes, find_topics
from evalcore.topics.layout import map_coordinates
from evalcore.topics.model_naming import ask_for_names
from evalcore.topics.privacy import shareable

ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class TopicOptions:
    """How topics are found. With no `count`, the logs decide how many there are."""

    model: str = FAST
    count: int | None = None
    seed: int = 0


def last_options(suite: Suite) -> TopicOptions:
    with suite.reading() as session:
        return TopicOptions(**suite.row(session).clustering or {})


def build_topics(
    suite: Suite, options: TopicOptions, settings: Settings, progress: Progress = silent
) -> None:
    """Replace the suite's topics, keeping the names, merges and ignoring that experts chose."""
    refresh_words(suite)
    old = {row.key: row for row in topic_rows(suite)}
    with suite.reading() as session:
        columns = select(LogRow.key, LogRow.words, LogRow.topic_key).order_by(LogRow.key)
        logs = session.connection().execute(columns.where(suite.logs)).all()
    if not logs:
        raise InputError("There are no logs yet. Import some first.")
    texts = sorted({log.words for log in logs})
    row_of = {text: row for row, text in enumerate(texts)}
    rows = np.array([row_of[log.words] for log in logs])
    earlier = [log.topic_key for log in logs]
    vectors = embed(texts, options.model, suite.folder, progress)

    progress("Finding topics", 0, 3)
    labels = find_topics(vectors, count=options.count, seed=options.seed)
    merged = carry_over.merges(carry_over.parents(labels[rows].tolist(), earlier), old)
    labels = _by_size(np.array([merged.get(label, label) for label in labels.tolist()]), rows)
    centres = unit(np.stack([vectors[labels == t].mean(axis=0) for t in range(labels.max() + 1)]))
    typicality = paired_cosines(vectors, centres, labels)

    progress("Naming topics", 1, 3)
    examples = shareable(suite, most_typical(texts, labels, typicality, len(centres)))
    topics = describe(suite, examples, centres, options, settings)
    _group(suite, topics, examples, find_themes(centres, np.bincount(labels[rows])), settings)

    progress("Drawing the map", 2, 3)
    places = map_coordinates(vectors, labels, centres, options.seed)
    with suite.writing() as session:
        latest = {row.key: row for row in unchanged(session, suite, list(old.values()))}
        carry_over.inherit(topics, labels[rows].tolist(), earlier, latest)
        suite.row(session).clustering = asdict(options)
        if old:
            record_newest_import(session, suite)
        unplace = update(LogRow).where(LogRow.topic_key.in_(_keys(suite))).values(topic_key=None)
        session.connection().execute(unplace)
        session.execute(delete(TopicRow).where(TopicRow.key.in_(_keys(suite))))
        session.flush()
        session.expunge_all()
        carry_over.from_emptied(session, suite, topics)
        keys = [log.key for log in logs]
        store_places(session, topics, keys, labels[rows], typicality[rows], places[rows])


def most_typical(
    texts: Sequence[str], labels: Indices, typicality: Vectors, topics: int
) -> list[list[str]]:
    examples: list[list[str]] = [[] for _ in range(topics)]
    for row in np.argsort(-typicality, kind="stable").tolist():
        if len(examples[labels[row]]) < naming.EXAMPLES:
            examples[labels[row]].append(texts[row])
    return examples


def describe(
    suite: Suite,
    examples: list[list[str]],
    centres: Vectors,
    options: TopicOptions,
    settings: Settings,
    start: int = 0,
) -> list[TopicRow]:
    """Name the topics from `start` on. Those before are only what they must stand out from."""
    examples = [texts or [naming.GAP] for texts in examples]
    names = naming.name_topics(examples, centres, lambda t: embed(t, options.model, suite.folder))
    if settings.topics.namer:
        asked = ask_for_names(examples[start:], names[start:], settings, suite.folder)
        names[start:] = naming.number_duplicates(asked)
    described = zip(names, naming.keywords(examples), centres, strict=True)
    return [
        TopicRow(suite_key=suite.key, id=n, name=name, keywords=words, size=0, centre=c.tobytes())
        for n, (name, words, c) in enumerate(described, 1)
    ][start:]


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


def _group(
    suite: Suite,
    topics: list[TopicRow],
    examples: list[list[str]],
    themes: Indices,
    settings: Settings,
) -> None:
    members = [np.flatnonzero(themes == theme).tolist() for theme in range(themes.max() + 1)]
    names = naming.name_themes(
        [[t for i in some for t in examples[i]] or [naming.GAP] for some in members]
    )
    if settings.topics.namer:
        contents = [[topics[topic].name for topic in some] for some in members]
        names = naming.number_duplicates(ask_for_names(contents, names, settings, suite.folder))
    for topic, theme in zip(topics, themes.tolist(), strict=True):
        topic.theme = names[theme]
