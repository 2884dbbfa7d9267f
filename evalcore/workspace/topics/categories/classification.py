"""Classifying every log into a category, and detecting when that must be done again."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.core.text import digest
from evalcore.models.vectors import blocks
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CategoryRow, ExampleRow, ImportRow, LogRow
from evalcore.workspace.topics.categories.catalogue import (
    MAX_CATEGORIES,
    CategoryList,
    category_names,
    listed,
    means_none,
    stated_names,
)
from evalcore.workspace.topics.categories.classifier import Assignment, CategoryModel
from evalcore.workspace.topics.categories.questions import (
    OPEN_AT_ONCE,
    load_asked,
    plan_questions,
    store_questions,
)
from evalcore.workspace.topics.categories.topic_alignment import nest_topics, restore_themes
from evalcore.workspace.topics.categories.training_data import TrainingLog, load_training
from evalcore.workspace.topics.options import TopicOptions, last_options, topics_lock

log = logging.getLogger("evalcore")


@dataclass(frozen=True)
class Filing:
    """The outcome of classifying a suite's logs. Its field names are stored keys.

    `inputs` is a hash of what the result depends on. `labelled` logs got their category from a
    person or an import, `unfiled` logs have none, and `moved` counts the unlabelled logs whose
    category changed. Of `checked` random logs, the classifier gets `right` right without their
    labels.
    """

    inputs: str = ""
    logs: int = 0
    labelled: int = 0
    unfiled: int = 0
    moved: int = 0
    checked: int = 0
    right: int = 0

    @property
    def accuracy(self) -> stats.Rate:
        """The estimated accuracy of the classifier on the unlabelled logs."""
        return stats.share(self.right, self.checked)


def last_filing(suite: SuiteStore) -> Filing:
    """Return the stored outcome of the last classification, or an empty one."""
    with suite.reading() as session:
        return Filing(**suite.row(session).filing or {})


def needs_filing(suite: SuiteStore) -> bool:
    """Whether the categories, examples or logs have changed since the last classification."""
    with suite.reading() as session:
        return _inputs_hash(session, suite) != Filing(**suite.row(session).filing or {}).inputs


def _inputs_hash(session: Session, suite: SuiteStore) -> str:
    """Hash the categories, examples and imports. Return "" if there are no categories."""
    described = select(CategoryRow.key, CategoryRow.name, CategoryRow.description)
    categories = session.execute(described.where(listed(suite)).order_by(CategoryRow.key)).all()
    if not categories and not stated_names(session, suite):
        return ""
    examples = select(
        func.count(), func.count().filter(ExampleRow.undone), func.max(ExampleRow.key)
    )
    imports = select(ImportRow.key, ImportRow.at).filter_by(suite_key=suite.key, finished=True)
    return digest(
        list(map(tuple, categories)),
        tuple(session.execute(examples.where(ExampleRow.suite_key == suite.key)).one()),
        sorted((key, at.isoformat()) for key, at in session.execute(imports)),
    )


def file_logs(
    suite: SuiteStore,
    settings: Settings,
    progress: Progress = silent,
    options: TopicOptions | None = None,
    ask: int | None = None,
) -> Filing:
    """Classify the logs if anything has changed, and choose the next logs for people to label.

    With `ask`, that many questions are chosen even if nothing changed. `options` are those of
    topics that are about to be built, and may name another encoder.
    """
    with topics_lock(suite, progress):
        last, before = last_options(suite), last_filing(suite)
        options = options or last
        is_new_encoder = bool(before.inputs) and options.model != last.model
        if not (ask or is_new_encoder or needs_filing(suite)):
            return before
        _sync_stated_categories(suite)
        with suite.reading() as session:
            inputs, training = _inputs_hash(session, suite), load_training(session, suite)
            asked = load_asked(session, suite)
        model = CategoryModel(suite, training, options, progress)
        assigned = {each.key: model.classify(each) for each in training.logs}
        right = model.would_be_right(asked.sample(training.labelled))
        planned = plan_questions(training, model, asked, ask or OPEN_AT_ONCE)
        changed = [
            each for each in training.logs if assigned[each.key] != (each.category, each.nearest)
        ]
        moved = [each for each in changed if assigned[each.key][0] != each.category]
        outcome = Filing(
            inputs,
            logs=len(assigned),
            labelled=len(training.labelled),
            unfiled=sum(category is None for category, _ in assigned.values()),
            moved=sum(each.key not in training.labelled for each in moved),
            checked=len(right),
            right=sum(right),
        )
        progress("Classifying the logs", 1, 2)
        _store_categories(suite, [(each, assigned[each.key]) for each in changed])
        if training.descriptions:
            nest_topics(suite, last, settings)
        elif before.unfiled < before.logs:
            restore_themes(suite, settings)
        with suite.writing() as session:
            store_questions(session, suite, planned)
            suite.row(session).filing = asdict(outcome)
        return outcome


def _sync_stated_categories(suite: SuiteStore) -> None:
    """Add the categories that logs were imported with, and drop those that no log has any more."""
    with suite.writing() as session:
        categories, stated = CategoryList(session, suite), stated_names(session, suite)
        new = [name for name in stated if not categories.knows(name) and not means_none(name)]
        if len(new) + len(categories.names) > MAX_CATEGORIES:
            log.warning(f"The logs state over {MAX_CATEGORIES:,} categories, so none is added.")
            new = []
        for name in new:
            try:
                categories.add(name).stated_by_logs = True
            except InputError as error:
                log.warning(f"A log's label or category is not added to the list. {error}")
        categories.drop_unstated(stated)


def _store_categories(suite: SuiteStore, changes: Sequence[tuple[TrainingLog, Assignment]]) -> None:
    """Store logs' new categories, unless a person changed the log or the category meanwhile."""
    statement = update(LogRow).where(
        LogRow.key == bindparam("log"),
        LogRow.category_key.is_not_distinct_from(bindparam("was")),
        ~LogRow.erased,
    )
    changes = sorted(changes, key=lambda change: change[0].key)
    for block in blocks(len(changes)):
        with suite.writing() as session:
            known = {None, *category_names(session, suite)}
            rows = [
                {"log": each.key, "was": each.category, "category_key": key, "nearest_key": nearest}
                for each, (key, nearest) in changes[block]
                if key in known and nearest in known
            ]
            if rows:
                session.connection().execute(statement, rows)
