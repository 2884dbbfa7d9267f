"""The labelled examples that train the category classifier, and splitting a category in two."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Literal

import numpy as np
from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, count, did_you_mean, words_in
from evalcore.workspace.logs.search import scalar_fields
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, CategoryRow, ExampleRow, LogRow, TopicRow
from evalcore.workspace.store.tables.topics import IS_TRAINING_EXAMPLE
from evalcore.workspace.topics.catalogue import topic_row
from evalcore.workspace.topics.categories.catalogue import CategoryList, category_names, means_none
from evalcore.workspace.topics.clustering import find_topics, nearest
from evalcore.workspace.topics.embeddings import last_options
from evalcore.workspace.topics.names import OTHER_SUBJECTS

Source = Literal["queue", "person", "skip", "file", "group"]
"""Where an example came from: the queue, a correction, a skip, an imported file or a bulk label."""

EXAMPLES_PER_TOPIC = 8
"""How many logs of each topic become examples of an adopted theme. The classifier does the rest."""
MAX_SHOWN = 8


def store_labels(
    session: Session, suite: SuiteStore, keys: Mapping[int, int | None], by: str, source: Source
) -> None:
    """Label logs, given a map of log key to category key or None, and store them as examples."""
    if not keys:
        return
    common = {"suite_key": suite.key, "by": require_reviewer(by), "source": source}
    rows = [common | {"log_key": log, "category_key": key} for log, key in keys.items()]
    session.connection().execute(insert(ExampleRow), rows)
    for category in set(keys.values()):
        for logs in key_batches(log for log, key in keys.items() if key == category):
            statement = update(LogRow).where(LogRow.key.in_(logs)).values(category_key=category)
            session.connection().execute(statement)


def add_example(session: Session, suite: SuiteStore, example: ExampleRow, category: str) -> str:
    """Store a person's label for a log or a case, and return the category's name.

    An unknown name creates a category.
    """
    categories = CategoryList(session, suite)
    example.started_category = not (categories.find(category) or means_none(category))
    example.suite_key, example.category_key = suite.key, categories.key_for(category)
    if not _is_duplicate(session, example):
        session.add(example)
    if example.log_key:
        session.get_one(LogRow, example.log_key).category_key = example.category_key
    return categories.current_name(category)


def undo_example(session: Session, suite: SuiteStore, example: ExampleRow) -> None:
    """Undo an example, and remove the category that it created if that is otherwise unused."""
    example.undone = True
    if example.log_key and example.category_key:
        session.get_one(LogRow, example.log_key).category_key = None
    others = select(ExampleRow.key).filter_by(category_key=example.category_key, undone=False)
    if example.started_category and session.scalar(others.limit(1)) is None:
        row = session.get_one(CategoryRow, example.category_key)
        if not row.description:
            CategoryList(session, suite).remove(row)


def label_log(suite: SuiteStore, log_key: int, category: str, by: str) -> str:
    """Assign one log to a category, as a labelled example, and return the category's name."""
    with suite.writing() as session:
        if session.scalar(select(LogRow.key).filter_by(key=log_key).where(suite.live_logs)) is None:
            raise InputError("That log has been erased or removed.")
        example = ExampleRow(log_key=log_key, by=require_reviewer(by), source="person")
        return add_example(session, suite, example, category)


def add_case_example(
    session: Session, suite: SuiteStore, row: CaseRow, old_category: str, by: str
) -> None:
    """Store an example if a person changed a case's category and the suite has categories."""
    if (
        row.category != old_category
        and row.kind != "adversarial"
        and category_names(session, suite)
    ):
        example = ExampleRow(case_key=row.key, log_key=row.log_key, by=by, source="person")
        add_example(session, suite, example, row.category)


def undo_case_examples(
    session: Session, suite: SuiteStore, row: CaseRow, by: str, since: datetime
) -> None:
    """Undo the examples that a person's decisions on a case have added since a given time."""
    own = select(ExampleRow).filter_by(case_key=row.key, by=by).where(ExampleRow.at >= since)
    for example in session.scalars(own).all():
        undo_example(session, suite, example)


def assign_topics_to_category(
    session: Session, suite: SuiteStore, topics: Sequence[TopicRow], category: str, by: str
) -> str:
    """Label every log of these topics with a category, and return the category's name."""
    categories = CategoryList(session, suite)
    uses_topic_words = any(words_in(topic.name) & words_in(category) for topic in topics)
    key = categories.key_for(category, named_from_logs=uses_topic_words)
    name = UNCATEGORISED if key is None else categories.current_name(category)
    logs = select(LogRow.key).where(LogRow.topic_key.in_([topic.key for topic in topics]))
    store_labels(session, suite, dict.fromkeys(session.scalars(logs), key), by, "group")
    for topic in topics:
        topic.theme = name
    return name


def adopt_topic(suite: SuiteStore, topic_id: int, by: str, name: str | None = None) -> str:
    """Turn a topic into a category, named `name` or like the topic, and return the name."""
    with suite.writing() as session:
        topic = topic_row(session, suite, topic_id)
        name = assign_topics_to_category(session, suite, [topic], name or topic.name, by)
        suite.note(session, by, "adopted a topic as a category", name)
        return name


def adopt_themes(suite: SuiteStore, themes: Collection[str], by: str) -> list[str]:
    """Create the first categories from these themes (all if empty), and return their names."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        if categories.names:
            raise InputError("The suite has categories, so it has no themes. Adopt a topic.")
        topics = session.scalars(
            select(TopicRow).where(suite.live_topics).order_by(TopicRow.id)
        ).all()
        known = list(dict.fromkeys(topic.theme for topic in topics))
        if not known:
            raise InputError("There are no themes yet. Find the topics first.")
        for name in set(themes).difference(known):
            raise InputError(f"There is no theme “{name}”.{did_you_mean(name, known)}")
        adopted = list(themes) or [name for name in known if name != OTHER_SUBJECTS]
        for topic in topics:
            if topic.theme in adopted:
                key = categories.key_for(topic.theme, named_from_logs=True)
                store_labels(
                    session, suite, dict.fromkeys(_spread_sample(session, topic), key), by, "group"
                )
        suite.note(session, by, "adopted themes as categories", count(len(adopted), "theme"))
    return adopted


def adopt_column(suite: SuiteStore, column: str, by: str) -> int:
    """Take logs' categories from an unmapped column, and return how many logs got one.

    A log that a person has labelled keeps its category.
    """
    labelled = select(ExampleRow.key).filter_by(log_key=LogRow.key)
    labelled = labelled.where(IS_TRAINING_EXAMPLE, ExampleRow.source != "group")
    with suite.reading() as session:
        logs = select(LogRow.key, LogRow.extra).where(suite.live_logs, ~labelled.exists())
        values = {
            key: as_text(scalar_fields(extra).get(column)).strip()
            for key, extra in session.execute(logs)
        }
    if not (values := {key: value for key, value in values.items() if value}):
        raise InputError(f"No log has a value in a column “{column}” that was left unmapped.")
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        keys = {name: categories.key_for(name) for name in dict.fromkeys(values.values())}
        store_labels(session, suite, {log: keys[name] for log, name in values.items()}, by, "group")
        suite.note(session, by, "took categories from a column of the logs", column)
    return len(values)


def examples_of(suite: SuiteStore, category: str) -> list[str]:
    """Return a few texts that illustrate a category: its examples first, then its other logs."""
    key = select(CategoryRow.key).filter_by(suite_key=suite.key, name=category).scalar_subquery()
    own = select(ExampleRow).filter_by(category_key=key, undone=False).subquery()
    texts = select(own.c.text).where(own.c.text.is_not(None)).order_by(own.c.key)
    logs = select(LogRow.words).filter_by(category_key=key).where(~held_out_logs(suite))
    taught = logs.join(own, own.c.log_key == LogRow.key).order_by(own.c.key.desc())
    with suite.reading() as session:
        found = [
            text
            for query in (taught, texts, logs)
            for text in session.scalars(query.limit(MAX_SHOWN))
        ]
    return list(dict.fromkeys(found))[:MAX_SHOWN]


def _is_duplicate(session: Session, example: ExampleRow) -> bool:
    """Whether an example duplicates the log's latest one, as a double click would."""
    standing = select(ExampleRow).filter_by(log_key=example.log_key, undone=False)
    latest = example.log_key and session.scalar(standing.order_by(ExampleRow.key.desc()).limit(1))
    same = attrgetter("case_key", "category_key", "by", "source")
    return bool(latest) and same(latest) == same(example)


def _spread_sample(session: Session, topic: TopicRow) -> Sequence[int]:
    """Return the keys of a few logs, evenly spaced from a topic's centre to its edge."""
    logs = select(LogRow.key).filter_by(topic_key=topic.key)
    keys = session.scalars(logs.order_by(LogRow.typicality.desc(), LogRow.key)).all()
    return keys[:: math.ceil(len(keys) / EXAMPLES_PER_TOPIC)]


@dataclass(frozen=True)
class Part:
    """The keys of the logs and the written examples that a split moves out of a category."""

    logs: list[int]
    examples: list[int]


def part_of(suite: SuiteStore, category: str, topics: Collection[int]) -> Part:
    """Choose what to split off a category: these topics, or else the smaller of two clusters."""
    with suite.reading() as session:
        row = CategoryList(session, suite).get(category)
        own = select(LogRow.key, LogRow.words, TopicRow.id).outerjoin(LogRow.topic)
        logs = session.execute(own.where(LogRow.category_key == row.key).order_by(LogRow.key)).all()
        written = select(ExampleRow.key, ExampleRow.text).filter_by(category_key=row.key)
        examples = session.execute(written.where(ExampleRow.text.is_not(None))).all()
    if unknown := set(topics).difference(log.id for log in logs):
        raise InputError(f"Topic {min(unknown)} is not in the category “{row.name}”.")
    options = last_options(suite)
    vectors = options.embed_logs(suite, [log.words for log in logs])
    if topics:
        leaves = np.isin([log.id or 0 for log in logs], list(topics))
    else:
        halves = find_topics(vectors, count=2, seed=options.seed)
        leaves = halves == np.bincount(halves, minlength=2).argmin()
    if leaves.all() or not leaves.any():
        raise InputError("A split must leave some logs on each side.")
    example_vectors = options.embed(suite, [example.text for example in examples])
    follows = leaves[nearest(example_vectors, vectors)[0][:, 0]]
    return Part(
        [log.key for log, goes in zip(logs, leaves, strict=True) if goes],
        [example.key for example, goes in zip(examples, follows, strict=True) if goes],
    )


def move_part(session: Session, suite: SuiteStore, part: Part, name: str, by: str) -> str:
    """Move a split-off part to the category `name`, creating it if needed. Return its name."""
    row = CategoryList(session, suite).start(name)
    store_labels(session, suite, dict.fromkeys(part.logs, row.key), by, "group")
    moved = update(ExampleRow).where(ExampleRow.key.in_(part.examples))
    session.execute(moved.values(category_key=row.key))
    return row.name
