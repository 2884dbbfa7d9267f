"""Classifying every log into a category, and keeping each topic within one category."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain

import numpy as np
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.core.text import digest
from evalcore.models.vectors import Vectors, blocks, paired_cosines
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CategoryRow, ExampleRow, ImportRow, LogRow, TopicRow
from evalcore.workspace.topics.catalogue import centres_of, topic_rows
from evalcore.workspace.topics.categories.catalogue import (
    MAX_CATEGORIES,
    NO_CATEGORY,
    CategoryList,
    active_categories,
    category_names,
    imported_names,
    means_none,
)
from evalcore.workspace.topics.categories.classifier import (
    Assignment,
    CategoryModel,
    TrainingLog,
    load_training,
)
from evalcore.workspace.topics.categories.questions import (
    OPEN_AT_ONCE,
    load_question_history,
    plan_questions,
    store_questions,
)
from evalcore.workspace.topics.clustering import Indices, subtopics
from evalcore.workspace.topics.embeddings import TopicOptions, last_options, topics_lock
from evalcore.workspace.topics.names import assign_themes, create_topics

MIN_JOIN_COSINE = 0.45
"""A reclassified log joins a topic if it is at least this similar to the topic's centre."""
MIN_NEW_TOPIC_LOGS = 8
"""Fewer reclassified logs than this join their category's nearest topic, however far it is."""
MIN_KEPT_SHARE = 0.7
"""A topic that keeps a smaller share of its logs is renamed."""
NAMING_SAMPLE_SIZE = 200
LARGE_SUITE, MAX_CORRECTIONS, NEIGHBOURS = 20_000, 10, 500
"""In a suite with so many logs, so many corrections reclassify only their nearest logs."""
ERASED_MEANWHILE = "Logs were erased while they were being classified. Try again."
CATEGORY = func.coalesce(LogRow.category_key, NO_CATEGORY)

log = logging.getLogger("evalcore")


def sync_topic_categories(session: Session, suite: SuiteStore) -> dict[int, Counter[int]]:
    """Set each topic's theme to the category of most of its logs, if the suite has categories.

    Returns the number of logs in each category, by topic key.
    """
    if not (names := category_names(session, suite)):
        return {}
    mixes = _category_counts(session, suite)
    for topic in session.scalars(select(TopicRow).filter_by(suite_key=suite.key)):
        if topic.key in mixes:
            topic.theme = names.get(_most_common(mixes[topic.key]), UNCATEGORISED)
            topic.size = mixes[topic.key].total()
    return mixes


def align_topics_with_categories(
    suite: SuiteStore, options: TopicOptions, settings: Settings
) -> None:
    """Move each log whose category differs from its topic's to a topic of its own category."""
    with suite.writing() as session:
        mixes = sync_topic_categories(session, suite)
    usual = {topic: _most_common(mix) for topic, mix in mixes.items()}
    if not (mixed := [(t, key) for t, mix in mixes.items() for key in mix if key != usual[t]]):
        return
    logs = select(LogRow.key, LogRow.words, CATEGORY, TopicRow.ignored).join(LogRow.topic)
    with suite.reading() as session:
        misplaced = [
            log
            for topic, key in mixed
            for log in session.execute(
                logs.where(
                    LogRow.topic_key == topic, LogRow.category_key == (key or None)
                ).order_by(LogRow.key)
            )
        ]
    topics = [topic for topic in topic_rows(suite) if topic.key in usual]
    known, texts = len(topics), [log.words for log in misplaced]
    # A log stays ignored or not, so the ignored ones of a category are a group of their own.
    groups = np.array([2 * log[2] + log.ignored for log in misplaced])
    of_topics = np.array([2 * usual[topic.key] + topic.ignored for topic in topics])
    vectors = options.embed_logs(suite, texts)
    labels = _assign_topics(vectors, groups, centres_of(topics), of_topics, options.seed)
    if len(rows := np.flatnonzero(labels >= known)):
        new_texts, own = [texts[row] for row in rows], labels[rows] - known
        topics += create_topics(suite, new_texts, vectors[rows], own, options, settings, topics)
        for row in rows:
            topics[labels[row]].ignored = misplaced[row].ignored
    typicality = paired_cosines(vectors, centres_of(topics), labels).tolist()
    with suite.writing() as session:
        if _any_erased(session, (log.key for log in misplaced)):
            raise InputError(ERASED_MEANWHILE)
        session.add_all(topics[known:])
        session.flush()
        present = set(session.scalars(select(TopicRow.key).filter_by(suite_key=suite.key)))
        moves = [
            {"log": log.key, "topic_key": topics[label].key, "typicality": cosine}
            for log, label, cosine in zip(misplaced, labels.tolist(), typicality, strict=True)
            if topics[label].key in present
        ]
        placed = update(LogRow).where(LogRow.key == bindparam("log"), LogRow.topic_key.is_not(None))
        if moves:
            session.connection().execute(placed, moves)
        sync_topic_categories(session, suite)
    thinned = {key for key, mix in mixes.items() if mix[usual[key]] < MIN_KEPT_SHARE * mix.total()}
    _rename_topics(suite, thinned, options, settings)


def restore_themes(suite: SuiteStore, settings: Settings) -> None:
    """Group the topics into themes again, after the last category has been removed."""
    if not (topics := topic_rows(suite)):
        return
    themes = assign_themes(suite, topics, np.array([topic.size for topic in topics]), settings)
    with suite.writing() as session:
        for topic, theme in zip(topics, themes, strict=True):
            session.execute(update(TopicRow).filter_by(key=topic.key).values(theme=theme))


def _rename_topics(
    suite: SuiteStore, keys: set[int], options: TopicOptions, settings: Settings
) -> None:
    """Recompute these topics' names, keywords and centres, unless a person named them."""
    topics = topic_rows(suite)
    if not (stale := [topic for topic in topics if topic.key in keys and not topic.renamed]):
        return
    sample = select(LogRow.key, LogRow.words).order_by(LogRow.fingerprint).limit(NAMING_SAMPLE_SIZE)
    with suite.reading() as session:
        groups = [session.execute(sample.filter_by(topic_key=topic.key)).all() for topic in stale]
    keys_read, texts = zip(*chain.from_iterable(groups), strict=True)
    labels = np.repeat(np.arange(len(stale)), list(map(len, groups)))
    others = [topic for topic in topics if topic not in stale]
    described = create_topics(
        suite, texts, options.embed(suite, texts), labels, options, settings, others
    )
    with suite.writing() as session:
        if _any_erased(session, keys_read):
            raise InputError(ERASED_MEANWHILE)
        for old, new in zip(stale, described, strict=True):
            unnamed = update(TopicRow).filter_by(key=old.key, renamed=False)
            session.execute(unnamed.values(name=new.name, keywords=new.keywords, centre=new.centre))


def _category_counts(session: Session, suite: SuiteStore) -> dict[int, Counter[int]]:
    """Count each topic's logs by category key."""
    own = LogRow.topic_key.in_(select(TopicRow.key).filter_by(suite_key=suite.key))
    groups = LogRow.topic_key, LogRow.category_key
    mixes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for topic, key, logs in session.execute(
        select(*groups, func.count()).where(own).group_by(*groups)
    ):
        mixes[topic or 0][key or NO_CATEGORY] = logs
    return dict(mixes)


def _any_erased(session: Session, keys: Iterable[int]) -> bool:
    erased = select(LogRow.key).where(LogRow.erased).limit(1)
    return any(session.scalar(erased.where(LogRow.key.in_(some))) for some in key_batches(keys))


def _most_common(mix: Counter[int]) -> int:
    """Return the most common category key, or the lowest key on a tie."""
    return max(sorted(mix), key=mix.__getitem__)


def _assign_topics(
    vectors: Vectors, groups: Indices, centres: Vectors, of_centres: Indices, seed: int
) -> Indices:
    """Return each log's topic label: the nearest centre in its group, or a new topic's label."""
    cosines = np.where(groups[:, None] == of_centres, vectors @ centres.T, -np.inf)
    labels: Indices = cosines.argmax(axis=1)
    count = len(centres)
    for group in np.unique(groups):
        far = (groups == group) & (cosines.max(axis=1) < MIN_JOIN_COSINE)
        if group not in of_centres or far.sum() >= MIN_NEW_TOPIC_LOGS:
            labels[far] = count + subtopics(vectors[far], seed)
            count = labels.max() + 1
    return labels


@dataclass(frozen=True)
class ClassificationResult:
    """The outcome of classifying a suite's logs. Its field names are stored keys.

    `inputs` is a hash of what the result depends on. `labelled` logs got their category from a
    person or an import, `unfiled` logs have none, and `moved` counts the unlabelled logs whose
    category changed. Of `checked` random logs, the classifier gets `right` right without their
    labels. `basis` hashes the inputs except the examples, `last_example` is the key of the newest
    example used, and `corrections` counts those since all the logs were last classified.
    """

    inputs: str = ""
    basis: str = ""
    last_example: int = 0
    corrections: int = 0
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


def last_classification(suite: SuiteStore) -> ClassificationResult:
    """Return the stored outcome of the last classification, or an empty one."""
    with suite.reading() as session:
        return ClassificationResult(**suite.row(session).filing or {})


def needs_classification(suite: SuiteStore) -> bool:
    """Whether the categories, examples or logs have changed since the last classification."""
    with suite.reading() as session:
        return (
            _inputs_hash(session, suite)
            != ClassificationResult(**suite.row(session).filing or {}).inputs
        )


def _inputs_hash(session: Session, suite: SuiteStore, *, additions: bool = True) -> str:
    """Hash the categories, examples and imports. Return "" if there are no categories.

    Without `additions`, a new example leaves the hash as it is.
    """
    described = select(CategoryRow.key, CategoryRow.name, CategoryRow.description)
    categories = session.execute(
        described.where(active_categories(suite)).order_by(CategoryRow.key)
    ).all()
    if not categories and not imported_names(session, suite):
        return ""
    undone = func.count().filter(ExampleRow.undone)
    examples = select(
        *([func.count(), undone, func.max(ExampleRow.key)] if additions else [undone])
    )
    imports = select(ImportRow.key, ImportRow.at).filter_by(suite_key=suite.key, finished=True)
    return digest(
        list(map(tuple, categories)),
        tuple(session.execute(examples.where(ExampleRow.suite_key == suite.key)).one()),
        sorted((key, at.isoformat()) for key, at in session.execute(imports)),
    )


def classify_logs(
    suite: SuiteStore,
    settings: Settings,
    progress: Progress = silent,
    options: TopicOptions | None = None,
    ask: int | None = None,
) -> ClassificationResult:
    """Classify the logs if anything has changed, and choose the next logs for people to label.

    With `ask`, that many questions are chosen even if nothing changed. `options` are those of
    topics that are about to be built, and may name another encoder.
    """
    with topics_lock(suite, progress):
        last, before = last_options(suite), last_classification(suite)
        options = options or last
        is_new_encoder = bool(before.inputs) and options.model != last.model
        if not (ask or is_new_encoder or needs_classification(suite)):
            return before
        if not (ask or is_new_encoder) and (
            local := _correct_locally(suite, before, last, settings)
        ):
            return local
        _sync_stated_categories(suite)
        with suite.reading() as session:
            inputs, training = _inputs_hash(session, suite), load_training(session, suite)
            basis = _inputs_hash(session, suite, additions=False)
            last_example = session.scalar(select(func.max(ExampleRow.key))) or 0
            asked = load_question_history(session, suite)
        model = CategoryModel(suite, training, options, progress)
        assigned = {each.key: model.classify(each) for each in training.logs}
        right = model.leave_one_out_results(asked.sample(training.labelled))
        planned = plan_questions(training, model, asked, ask or OPEN_AT_ONCE)
        changed = [
            each for each in training.logs if assigned[each.key] != (each.category, each.nearest)
        ]
        moved = [each for each in changed if assigned[each.key][0] != each.category]
        outcome = ClassificationResult(
            inputs,
            basis,
            last_example,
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
            align_topics_with_categories(suite, last, settings)
        elif before.unfiled < before.logs:
            restore_themes(suite, settings)
        with suite.writing() as session:
            store_questions(session, suite, planned)
            suite.row(session).filing = asdict(outcome)
        return outcome


def _correct_locally(
    suite: SuiteStore, before: ClassificationResult, options: TopicOptions, settings: Settings
) -> ClassificationResult | None:
    """Apply a few corrections to the logs around them. Return None if all logs need classifying.

    A neighbour moves only into a category that a correction names.
    """
    examples = select(ExampleRow).filter_by(suite_key=suite.key)
    with suite.reading() as session:
        new = session.scalars(examples.where(ExampleRow.key > before.last_example)).all()
        logs = [session.get_one(LogRow, each.log_key) for each in new if each.log_key]
        if not (
            before.logs >= LARGE_SUITE
            and 0 < len(new) == len(logs) <= MAX_CORRECTIONS - before.corrections
            and all(each.source != "queue" for each in new)  # The queue needs its next questions.
            and before.basis == _inputs_hash(session, suite, additions=False)
        ):
            return None
        near = {key for each in logs for key in _nearest_on_map(session, each)}
        near.update(session.scalars(examples.with_only_columns(ExampleRow.log_key)))
        training = load_training(session, suite, LogRow.key.in_(near - {None}))
        inputs, named = _inputs_hash(session, suite), {each.category_key for each in new}
    model = CategoryModel(suite, training, options, silent)
    assigned = ((each, model.classify(each)) for each in training.logs)
    changes = [(each, to) for each, to in assigned if each.category != to[0] and to[0] in named]
    _store_categories(suite, changes)
    align_topics_with_categories(suite, options, settings)
    with suite.writing() as session:
        filed = select(func.count()).where(LogRow.category_key.in_(category_names(session, suite)))
        outcome = replace(
            before,
            inputs=inputs,
            last_example=max(each.key for each in new),
            corrections=before.corrections + len(new),
            labelled=before.labelled + len(new),
            unfiled=before.logs - session.scalars(filed).one(),
            moved=sum(each.key not in training.labelled for each, _ in changes),
        )
        suite.row(session).filing = asdict(outcome)
    return outcome


def _nearest_on_map(session: Session, log: LogRow) -> Sequence[int]:
    """Return the keys of the logs of a log's topic that are closest to it on the topic map."""
    across, down = LogRow.x - (log.x or 0), LogRow.y - (log.y or 0)
    in_topic = select(LogRow.key).where(LogRow.topic_key == (log.topic_key or 0))
    return session.scalars(in_topic.order_by(across * across + down * down).limit(NEIGHBOURS)).all()


def _sync_stated_categories(suite: SuiteStore) -> None:
    """Add the categories that logs were imported with, and drop those that no log has any more."""
    with suite.writing() as session:
        categories, stated = CategoryList(session, suite), imported_names(session, suite)
        new = [name for name in stated if not categories.knows(name) and not means_none(name)]
        if len(new) + len(categories.names) > MAX_CATEGORIES:
            log.warning(f"The logs state over {MAX_CATEGORIES:,} categories, so none is added.")
            new = []
        for name in new:
            try:
                categories.add(name).stated_by_logs = True
            except InputError as error:
                log.warning(f"A log's label or category is not added to the list. {error}")
        categories.drop_unused_imported(stated)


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
