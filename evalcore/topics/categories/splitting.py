"""Dividing a category in two."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.store.suites import Suite
from evalcore.store.tables import ExampleRow, LogRow, TopicRow
from evalcore.topics.categories.catalogue import CategoryList
from evalcore.topics.categories.examples import teach
from evalcore.topics.clustering import find_topics, nearest
from evalcore.topics.options import last_options


@dataclass(frozen=True)
class Part:
    """The keys of the logs and of the written examples that leave a category."""

    logs: list[int]
    examples: list[int]


def part_of(suite: Suite, category: str, topics: Collection[int]) -> Part:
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


def move_part(session: Session, suite: Suite, part: Part, name: str, by: str) -> str:
    """File a part under a category, which a new name starts, and return that one's name."""
    row = CategoryList(session, suite).start(name)
    teach(session, suite, dict.fromkeys(part.logs, row.key), by, "group")
    moved = update(ExampleRow).where(ExampleRow.key.in_(part.examples))
    session.execute(moved.values(category_key=row.key))
    return row.name
