"""Examples that teach the categories, and splitting a category in two."""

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
from evalcore.workspace.store.tables.topics import TEACHES
from evalcore.workspace.topics.catalogue import topic_row
from evalcore.workspace.topics.categories.catalogue import CategoryList, category_names, means_none
from evalcore.workspace.topics.clustering import find_topics, nearest
from evalcore.workspace.topics.names import OTHER_SUBJECTS
from evalcore.workspace.topics.options import last_options

Source = Literal["queue", "person", "skip", "file", "group"]
"""An answer in the queue, another correction, a skip, a file's text, or one log of a group."""

PER_TOPIC = 8
"""How many logs of each topic teach an adopted theme. The rest stay free to be corrected."""
SHOWN = 8


def teach(
    session: Session, suite: SuiteStore, keys: Mapping[int, int | None], by: str, source: Source
) -> None:
    """File each log under a category or under none, by their keys. Others follow at the filing."""
    if not keys:
        return
    common = {"suite_key": suite.key, "by": require_reviewer(by), "source": source}
    rows = [common | {"log_key": log, "category_key": key} for log, key in keys.items()]
    session.connection().execute(insert(ExampleRow), rows)
    for category in set(keys.values()):
        for logs in key_batches(log for log, key in keys.items() if key == category):
            filed = update(LogRow).where(LogRow.key.in_(logs)).values(category_key=category)
            session.connection().execute(filed)


def add_example(session: Session, suite: SuiteStore, example: ExampleRow, category: str) -> str:
    """Store one person's word on a log or a case, and return its category's name.

    A new name starts a category.
    """
    categories = CategoryList(session, suite)
    example.started_category = not (categories.find(category) or means_none(category))
    example.suite_key, example.category_key = suite.key, categories.key_for(category)
    if not _repeats_the_latest(session, example):
        session.add(example)
    if example.log_key:
        session.get_one(LogRow, example.log_key).category_key = example.category_key
    return categories.current_name(category)


def take_back(session: Session, suite: SuiteStore, example: ExampleRow) -> None:
    """Undo an example, with the category that it started if nothing else has gone into that."""
    example.undone = True
    if example.log_key and example.category_key:
        session.get_one(LogRow, example.log_key).category_key = None
    others = select(ExampleRow.key).filter_by(category_key=example.category_key, undone=False)
    if example.started_category and session.scalar(others.limit(1)) is None:
        row = session.get_one(CategoryRow, example.category_key)
        if not row.description:
            CategoryList(session, suite).remove(row)


def label_log(suite: SuiteStore, log_key: int, category: str, by: str) -> str:
    """File one log, and return its category's name."""
    with suite.writing() as session:
        if session.scalar(select(LogRow.key).filter_by(key=log_key).where(suite.live_logs)) is None:
            raise InputError("That log has been erased or removed.")
        example = ExampleRow(log_key=log_key, by=require_reviewer(by), source="person")
        return add_example(session, suite, example, category)


def teach_from_case(
    session: Session, suite: SuiteStore, row: CaseRow, was_in: str, by: str
) -> None:
    """Learn from a person's change of a case's category, if the suite has a list."""
    if row.category != was_in and row.kind != "adversarial" and category_names(session, suite):
        example = ExampleRow(case_key=row.key, log_key=row.log_key, by=by, source="person")
        add_example(session, suite, example, row.category)


def forget_case(
    session: Session, suite: SuiteStore, row: CaseRow, by: str, since: datetime
) -> None:
    """Take back what a person's decision on a case taught."""
    own = select(ExampleRow).filter_by(case_key=row.key, by=by).where(ExampleRow.at >= since)
    for example in session.scalars(own).all():
        take_back(session, suite, example)


def file_topics(
    session: Session, suite: SuiteStore, topics: Sequence[TopicRow], category: str, by: str
) -> str:
    """File every log of some topics under a category, and return its name."""
    categories = CategoryList(session, suite)
    is_borrowed = any(words_in(topic.name) & words_in(category) for topic in topics)
    key = categories.key_for(category, named_from_logs=is_borrowed)
    name = UNCATEGORISED if key is None else categories.current_name(category)
    logs = select(LogRow.key).where(LogRow.topic_key.in_([topic.key for topic in topics]))
    teach(session, suite, dict.fromkeys(session.scalars(logs), key), by, "group")
    for topic in topics:
        topic.theme = name
    return name


def adopt_topic(suite: SuiteStore, topic_id: int, by: str, name: str | None = None) -> str:
    """Make a category of a topic, under the topic's name or another, and return the name."""
    with suite.writing() as session:
        topic = topic_row(session, suite, topic_id)
        name = file_topics(session, suite, [topic], name or topic.name, by)
        suite.note(session, by, "adopted a topic as a category", name)
        return name


def adopt_themes(suite: SuiteStore, themes: Collection[str], by: str) -> list[str]:
    """Start the list with these themes or, with none named, all. Return their names."""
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
                teach(session, suite, dict.fromkeys(_spread(session, topic), key), by, "group")
        suite.note(session, by, "adopted themes as categories", count(len(adopted), "theme"))
    return adopted


def adopt_column(suite: SuiteStore, column: str, by: str) -> int:
    """File the logs by one of their unmapped columns, and return how many were filed.

    A log that a person has labelled keeps its category.
    """
    labelled = select(ExampleRow.key).filter_by(log_key=LogRow.key)
    labelled = labelled.where(TEACHES, ExampleRow.source != "group")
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
        teach(session, suite, {log: keys[name] for log, name in values.items()}, by, "group")
        suite.note(session, by, "took categories from a column of the logs", column)
    return len(values)


def examples_of(suite: SuiteStore, category: str) -> list[str]:
    """Return a category's latest examples, or else some of the logs that it holds."""
    key = select(CategoryRow.key).filter_by(suite_key=suite.key, name=category).scalar_subquery()
    own = select(ExampleRow).filter_by(category_key=key, undone=False).subquery()
    texts = select(own.c.text).where(own.c.text.is_not(None)).order_by(own.c.key)
    logs = select(LogRow.words).filter_by(category_key=key).where(~held_out_logs(suite))
    taught = logs.join(own, own.c.log_key == LogRow.key).order_by(own.c.key.desc())
    with suite.reading() as session:
        found = [
            text for query in (taught, texts, logs) for text in session.scalars(query.limit(SHOWN))
        ]
    return list(dict.fromkeys(found))[:SHOWN]


def _repeats_the_latest(session: Session, example: ExampleRow) -> bool:
    """Whether the same person said the same of this log last, as a second tab or click does."""
    standing = select(ExampleRow).filter_by(log_key=example.log_key, undone=False)
    latest = example.log_key and session.scalar(standing.order_by(ExampleRow.key.desc()).limit(1))
    same = attrgetter("case_key", "category_key", "by", "source")
    return bool(latest) and same(latest) == same(example)


def _spread(session: Session, topic: TopicRow) -> Sequence[int]:
    """Return the keys of logs that reach from a topic's centre towards its edge."""
    logs = select(LogRow.key).filter_by(topic_key=topic.key)
    keys = session.scalars(logs.order_by(LogRow.typicality.desc(), LogRow.key)).all()
    return keys[:: math.ceil(len(keys) / PER_TOPIC)]


@dataclass(frozen=True)
class Part:
    """The keys of the logs and of the written examples that leave a category."""

    logs: list[int]
    examples: list[int]


def part_of(suite: SuiteStore, category: str, topics: Collection[int]) -> Part:
    """Return what belongs to these topics or, with none, the smaller of two clusters."""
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
    said = options.embed(suite, [example.text for example in examples])
    follows = leaves[nearest(said, vectors)[0][:, 0]]
    return Part(
        [log.key for log, goes in zip(logs, leaves, strict=True) if goes],
        [example.key for example, goes in zip(examples, follows, strict=True) if goes],
    )


def move_part(session: Session, suite: SuiteStore, part: Part, name: str, by: str) -> str:
    """File a part under a category, which a new name starts, and return that one's name."""
    row = CategoryList(session, suite).start(name)
    teach(session, suite, dict.fromkeys(part.logs, row.key), by, "group")
    moved = update(ExampleRow).where(ExampleRow.key.in_(part.examples))
    session.execute(moved.values(category_key=row.key))
    return row.name
