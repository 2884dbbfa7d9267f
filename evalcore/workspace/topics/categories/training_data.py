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

MOST_EXAMPLES = 2000
"""The classifier's time grows with this. Corrections are the last to be left out."""
FEWEST_EXAMPLES = 3
"""A category with fewer is topped up with the logs that are most like its name and description."""
LIKE_DESCRIPTION = 0.5


class FiledLog(NamedTuple):
    fingerprint: str
    key: int
    words: str
    category: int | None
    nearest: int | None
    stated: str | None


@dataclass(frozen=True)
class Training:
    """A suite's logs and labels. Categories are keys, and `NO_CATEGORY` is a label too."""

    logs: list[FiledLog]
    """In an order that is random, and alike in every workspace."""
    labelled: dict[int, int]
    """The category that a person or its file gave a log, by the log's key."""
    examples: dict[str, int]
    """The category of each labelled text, with the most trusted first."""
    descriptions: dict[int, str]

    def sample(self) -> dict[str, int]:
        """Return as many examples as the classifier takes, from each category in turn."""
        by_category = defaultdict(list)
        for text, category in self.examples.items():
            by_category[category].append((text, category))
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_category.values())))
        return dict(islice(in_turn, MOST_EXAMPLES))

    @property
    def lacking(self) -> dict[int, int]:
        """How many examples each category lacks that has too few, and no labelled log."""
        have, seen = Counter(self.examples.values()), set(self.labelled.values())
        return {
            key: FEWEST_EXAMPLES - have[key]
            for key in self.descriptions
            if have[key] < FEWEST_EXAMPLES and key not in seen
        }


def load_training(session: Session, suite: SuiteStore) -> Training:
    categories = CategoryList(session, suite)
    rows = session.scalars(select(CategoryRow).where(listed(suite)).order_by(CategoryRow.key))
    descriptions = {row.key: _description(row) for row in rows}
    places = LogRow.category_key, LogRow.nearest_key
    columns = select(LogRow.fingerprint, LogRow.key, LogRow.words, *places, STATED)
    logs = sorted(map(FiledLog._make, session.connection().execute(columns.where(suite.live_logs))))
    words = {log.key: log.words for log in logs}

    said = func.coalesce(ExampleRow.text, CaseRow.words)
    taught = select(ExampleRow.log_key, ExampleRow.category_key, ExampleRow.source, said)
    taught = taught.outerjoin(CaseRow).where(ExampleRow.suite_key == suite.key, TEACHES)
    labelled: dict[int, int] = {}
    examples: dict[str, int] = {}
    for log, key, source, text in session.execute(taught.order_by(ExampleRow.key.desc())):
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
    """Return examples for the categories with too few: the texts most like their descriptions.

    `described` has a vector for each of `training.descriptions`.
    """
    keys, lacking = list(training.descriptions), Counter(training.lacking)
    columns, cosines = (found[:, 0] for found in nearest(vectors, described))
    seeds = {}
    for row in np.argsort(-cosines)[: np.count_nonzero(cosines >= LIKE_DESCRIPTION)].tolist():
        key = keys[columns[row]]
        if lacking[key] and texts[row] not in training.examples:
            seeds[texts[row]] = key
            lacking[key] -= 1
    return seeds


def _key_of(name: str, categories: CategoryList) -> int | None:
    if means_none(name):
        return NO_CATEGORY
    row = categories.find(name)
    return row.key if row else None


def _description(row: CategoryRow) -> str:
    """Return a category in words, as `cancel order. The person wants...` for `CANCEL_ORDER`."""
    return ". ".join(filter(None, [column_key(row.name).replace("_", " "), row.description]))
