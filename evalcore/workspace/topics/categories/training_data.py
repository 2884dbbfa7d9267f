"""Loading a suite's logs, examples and descriptions for the classifier."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.formats.tables.rows import column_key
from evalcore.models.vectors import Vectors
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, CategoryRow, ExampleRow, LogRow
from evalcore.workspace.store.tables.topics import TEACHES
from evalcore.workspace.topics.categories.catalogue import (
    NO_CATEGORY,
    STATED,
    CategoryList,
    listed,
    means_none,
)
from evalcore.workspace.topics.clustering import nearest

MAX_EXAMPLES = 2000
"""The classifier's time grows with this. Corrections are the last to be left out."""
MIN_EXAMPLES = 3
"""A category with fewer is topped up with the logs most similar to its name and description."""
MIN_SEED_COSINE = 0.5


class TrainingLog(NamedTuple):
    """A log's text, with its current, likeliest and imported categories."""

    fingerprint: str
    key: int
    words: str
    category: int | None
    nearest: int | None
    stated: str | None


@dataclass(frozen=True)
class Training:
    """A suite's logs and labels. Categories are given by key, and `NO_CATEGORY` is a label too."""

    logs: list[TrainingLog]
    """In a pseudo-random order that is the same in every workspace."""
    labelled: dict[int, int]
    """The category that a person or an import gave each log, by the log's key."""
    examples: dict[str, int]
    """The category of each labelled text, with the most trusted first."""
    descriptions: dict[int, str]

    def sample(self) -> dict[str, int]:
        """Return up to `MAX_EXAMPLES` examples, taking one from each category in turn."""
        by_category = defaultdict(list)
        for text, category in self.examples.items():
            by_category[category].append((text, category))
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_category.values())))
        return dict(islice(in_turn, MAX_EXAMPLES))

    @property
    def lacking(self) -> dict[int, int]:
        """How many more examples each category needs, if it has too few and no labelled log."""
        have, seen = Counter(self.examples.values()), set(self.labelled.values())
        return {
            key: MIN_EXAMPLES - have[key]
            for key in self.descriptions
            if have[key] < MIN_EXAMPLES and key not in seen
        }


def load_training(session: Session, suite: SuiteStore) -> Training:
    """Load the logs, labels, examples and category descriptions that the classifier needs."""
    categories = CategoryList(session, suite)
    rows = session.scalars(select(CategoryRow).where(listed(suite)).order_by(CategoryRow.key))
    descriptions = {row.key: _description(row) for row in rows}
    assigned = LogRow.category_key, LogRow.nearest_key
    columns = select(LogRow.fingerprint, LogRow.key, LogRow.words, *assigned, STATED)
    logs = sorted(
        map(TrainingLog._make, session.connection().execute(columns.where(suite.live_logs)))
    )
    words = {log.key: log.words for log in logs}

    example_text = func.coalesce(ExampleRow.text, CaseRow.words)
    example_query = select(
        ExampleRow.log_key, ExampleRow.category_key, ExampleRow.source, example_text
    )
    example_query = example_query.outerjoin(CaseRow).where(
        ExampleRow.suite_key == suite.key, TEACHES
    )
    labelled: dict[int, int] = {}
    examples: dict[str, int] = {}
    for log, key, source, text in session.execute(example_query.order_by(ExampleRow.key.desc())):
        if (key and key not in descriptions) or log in labelled or (log and log not in words):
            continue
        if log:
            labelled[log] = key or NO_CATEGORY
        if source != "group" and (text := words[log] if log else text):
            examples.setdefault(text, key or NO_CATEGORY)
    stated = {name: _key_of(name, categories) for name in {log.stated for log in logs} if name}
    for each in logs:
        if each.stated and (key := stated[each.stated]) is not None:
            labelled.setdefault(each.key, key)
        if each.key in labelled:
            examples.setdefault(each.words, labelled[each.key])
    return Training(logs, labelled, examples, descriptions)


def seed_examples(
    training: Training, described: Vectors, texts: Sequence[str], vectors: Vectors
) -> dict[str, int]:
    """Pick examples for categories with too few: the texts most similar to their descriptions.

    `described` has a vector for each of `training.descriptions`.
    """
    keys, lacking = list(training.descriptions), Counter(training.lacking)
    columns, cosines = (found[:, 0] for found in nearest(vectors, described))
    seeds = {}
    for row in np.argsort(-cosines)[: np.count_nonzero(cosines >= MIN_SEED_COSINE)].tolist():
        key = keys[columns[row]]
        if lacking[key] and texts[row] not in training.examples:
            seeds[texts[row]] = key
            lacking[key] -= 1
    return seeds


def _key_of(name: str, categories: CategoryList) -> int | None:
    """Return the key of a category name, `NO_CATEGORY` for "Uncategorised", or None if unknown."""
    if means_none(name):
        return NO_CATEGORY
    row = categories.find(name)
    return row.key if row else None


def _description(row: CategoryRow) -> str:
    """Return a category in words, as `cancel order. The person wants...` for `CANCEL_ORDER`."""
    return ". ".join(filter(None, [column_key(row.name).replace("_", " "), row.description]))
