"""Filing every log under a category, or under none where nothing fits."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import bindparam, update

from evalcore.errors import InputError
from evalcore.models.embedding.vectors import blocks
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow
from evalcore.topics.categories.catalogue import (
    MOST_CATEGORIES,
    CategoryList,
    category_names,
    means_none,
    stated_names,
)
from evalcore.topics.categories.model import CategoryModel, Place
from evalcore.topics.categories.nesting import nest_topics, restore_themes
from evalcore.topics.categories.planning import (
    OPEN_AT_ONCE,
    load_asked,
    plan_questions,
    store_questions,
)
from evalcore.topics.categories.state import Filing, filing_inputs, last_filing, needs_filing
from evalcore.topics.categories.training import FiledLog, load_training
from evalcore.topics.options import TopicOptions, last_options, topics_lock

log = logging.getLogger("evalcore")


def file_logs(
    suite: Suite,
    settings: Settings,
    progress: Progress = silent,
    options: TopicOptions | None = None,
    ask: int | None = None,
) -> Filing:
    """File the logs, unless nothing has changed, and choose the next questions for people.

    With `ask`, that many questions are chosen, changed or not. `options` are those of topics that
    are about to be built, and may name another encoder.
    """
    with topics_lock(suite, progress):
        last, before = last_options(suite), last_filing(suite)
        options = options or last
        is_new_encoder = bool(before.inputs) and options.model != last.model
        if not (ask or is_new_encoder or needs_filing(suite)):
            return before
        _list_stated_categories(suite)
        with suite.reading() as session:
            inputs, training = filing_inputs(session, suite), load_training(session, suite)
            asked = load_asked(session, suite)
        model = CategoryModel(suite, training, options, progress)
        filed = {each.key: model.filing_of(each) for each in training.logs}
        right = model.would_be_right(asked.sample(training.labelled))
        planned = plan_questions(training, model, asked, ask or OPEN_AT_ONCE)
        changed = [
            each for each in training.logs if filed[each.key] != (each.category, each.nearest)
        ]
        moved = [each for each in changed if filed[each.key][0] != each.category]
        filing = Filing(
            inputs,
            logs=len(filed),
            labelled=len(training.labelled),
            unfiled=sum(category is None for category, _ in filed.values()),
            moved=sum(each.key not in training.labelled for each in moved),
            checked=len(right),
            right=sum(right),
        )
        progress("Filing the logs", 1, 2)
        _store(suite, [(each, filed[each.key]) for each in changed])
        if training.descriptions:
            nest_topics(suite, last, settings)
        elif before.unfiled < before.logs:
            restore_themes(suite, settings)
        with suite.writing() as session:
            store_questions(session, suite, planned)
            suite.row(session).filing = asdict(filing)
        return filing


def _list_stated_categories(suite: Suite) -> None:
    """Make the list follow the categories that logs' files state."""
    with suite.writing() as session:
        categories, stated = CategoryList(session, suite), stated_names(session, suite)
        new = [name for name in stated if not categories.knows(name) and not means_none(name)]
        if len(new) + len(categories.names) > MOST_CATEGORIES:
            log.warning(f"The logs state over {MOST_CATEGORIES:,} categories, so none is added.")
            new = []
        for name in new:
            try:
                categories.add(name).stated_by_logs = True
            except InputError as error:
                log.warning(f"A log's label or category is not added to the list. {error}")
        categories.drop_unstated(stated)


def _store(suite: Suite, changes: Sequence[tuple[FiledLog, Place]]) -> None:
    """Write logs' categories, except where a person has changed the log or the list meanwhile."""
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
