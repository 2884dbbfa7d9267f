"""How well the set covers the traffic, by topic or by a field such as category or label.

Held-out cases are counted, but never listed.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVarTuple

import numpy as np
from sqlalchemy import Select, SQLColumnExpression, func, label, select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.cases import UNCATEGORISED, Case
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, Results, Status
from evalcore.core.text import as_text, listing
from evalcore.models.encoders import embed
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.records import approved_and_new
from evalcore.workspace.cases.similarity import case_vectors
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.logs.search import grouping_fields, scalar_fields
from evalcore.workspace.proposals.edge_cases import SMALL_TALK_SHARE, find_fragments
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import CaseRow, CategoryRow, LogRow, TopicRow
from evalcore.workspace.topics.catalogue import Topic, centres_of, list_topics, topic_rows
from evalcore.workspace.topics.categories.catalogue import CategoryList, category_names
from evalcore.workspace.topics.embeddings import last_options

SAMPLE_SIZE = 5000
NEARBY = 0.5
"""A case represents the logs that have it as their nearest case, at this cosine or above."""
MIN_TOPIC_COSINE = 0.4
"""A case with a lower cosine to every topic's centroid belongs to no topic."""
GAP_THRESHOLD = 0.5
"""A topic is a gap when more than this share of its logs have no case nearby."""
THIN_TOPIC_CASES, MAX_THIN_TOPICS = 3, 20
Columns = TypeVarTuple("Columns")

CATEGORY, LABEL = "category", "label"
CATEGORY_OF_LOG = func.coalesce(CategoryRow.name, TopicRow.theme, UNCATEGORISED)
FREQUENT_LOGS, FREQUENT_SHARE = 5, 0.01
"""A group with this many logs, or this share of them, needs a dev case. So does any category."""


@dataclass(frozen=True)
class TopicCoverage:
    """One topic's traffic and cases.

    `traffic` and `uncovered` are shares of all logs. `dev` holds the ids of the topic's dev cases,
    and `waiting` counts its pending new cases.
    """

    topic: Topic
    traffic: float
    uncovered: float
    cases: int
    dev: list[str]
    waiting: int
    needs_cases: bool
    """False for small talk and for leftover messages, which are no gap however uncovered."""


@dataclass(frozen=True)
class Coverage:
    """Coverage by topic. `nearby` is the share of sampled logs with a similar approved case."""

    topics: list[TopicCoverage]
    nearby: stats.Rate

    @property
    def gaps(self) -> list[TopicCoverage]:
        """The topics that are mostly uncovered, the largest gap first."""
        gaps = (t for t in self.topics if not t.cases or t.uncovered > GAP_THRESHOLD * t.traffic)
        return sorted((t for t in gaps if t.needs_cases), key=lambda topic: -topic.uncovered)

    def case_ids_of_thin_topics(self) -> list[str]:
        """Return one dev case's id from each of the busiest topics with only one or two cases."""
        thin = [topic for topic in self.topics if topic.dev and topic.cases < THIN_TOPIC_CASES]
        return [topic.dev[0] for topic in thin[:MAX_THIN_TOPICS]]


@dataclass(frozen=True)
class WeightedRate:
    """A traffic-weighted pass rate. `traffic` is the share of logs in topics that the run tests."""

    rate: stats.Estimate
    cases: int
    traffic: float


@cached_read
def coverage(suite: SuiteStore, *, with_waiting: bool = False) -> Coverage:
    """Measure the coverage of the approved cases and, `with_waiting`, the pending ones too."""
    topics = [topic for topic in list_topics(suite) if not topic.ignored]
    logs = select(TopicRow.id, LogRow.words).join(LogRow.topic).where(~TopicRow.ignored)
    logs = logs.where(LogRow.suite_key == suite.key).order_by(LogRow.fingerprint).limit(SAMPLE_SIZE)
    with suite.reading() as session:
        sample = session.connection().execute(logs).all()
        approved, waiting_cases = approved_and_new(session, suite)
    cases, new = [*approved, *waiting_cases], {case.id for case in waiting_cases}
    counts = [with_waiting or case.id not in new for case in cases]
    members, waiting, near = defaultdict(list), Counter[int | None](), [False] * len(sample)
    if cases and sample:
        vectors = _embed_cases(suite, cases)
        if any(counts):
            log_vectors = embed(
                [words for _, words in sample], last_options(suite).model, suite.folder
            )
            near = ((log_vectors @ vectors[counts].T).max(axis=1) >= NEARBY).tolist()
        placed = zip(cases, _topics_of(suite, cases, vectors), counts, strict=True)
        for case, topic_id, is_counted in placed:
            waiting[topic_id] += case.id in new
            if is_counted:
                members[topic_id].append(case)
    seen = Counter(topic_id for topic_id, _ in sample)
    reached = Counter(topic_id for (topic_id, _), hit in zip(sample, near, strict=True) if hit)
    fragments = Counter(sample[n][0] for n in find_fragments([words for _, words in sample]))
    total, rows = sum(topic.size for topic in topics), []
    for topic in topics:
        own = members[topic.id]
        share = reached[topic.id] / seen[topic.id] if seen[topic.id] else float(bool(own))
        dev = sorted(c.id for c in own if c.split == "dev" and c.kind != "adversarial")
        traffic = topic.size / total
        needs_cases = topic.has_subject and fragments[topic.id] <= SMALL_TALK_SHARE * seen[topic.id]
        counted = len(own), dev, waiting[topic.id]
        rows.append(TopicCoverage(topic, traffic, traffic * (1 - share), *counted, needs_cases))
    return Coverage(rows, stats.share(sum(near), len(near)))


def categories_without_dev_cases(suite: SuiteStore) -> list[str]:
    """List the categories with no approved dev case, busiest first, even those without logs."""
    return [group.name for group in groups_by(suite, CATEGORY) if group.lacks_dev_case]


def weighted_by_traffic(suite: SuiteStore, results: Results) -> WeightedRate | None:
    """Weight each topic's pass rate by its share of the logs, since the set favours rare topics.

    The interval holds whether the cases with errors would have passed or failed.
    """
    sizes = {topic.id: topic.size for topic in list_topics(suite) if not topic.ignored}
    if not sizes or results.errors == results.total:
        return None
    cases = [result.case for result in results.cases]
    topics = _topics_of(suite, cases, _embed_cases(suite, cases))
    placed = [(r, t) for r, t in zip(results.cases, topics, strict=True) if t and t in sizes]
    if not (scored := [(r, t) for r, t in placed if r.status != "error"]):
        return None

    def rate(members: list[tuple[CaseResult, int]], *good: Status) -> stats.Estimate:
        per_topic = Counter(topic for _, topic in members)
        outcomes = [(r.status in good, sizes[t] / per_topic[t], r.family) for r, t in members]
        return stats.weighted_rate(outcomes)

    worst, best = rate(placed, "pass"), rate(placed, "pass", "error")
    traffic = sum(sizes[t] for t in {topic for _, topic in scored}) / sum(sizes.values())
    estimate = stats.Estimate(rate(scored, "pass").value, worst.low, best.high)
    return WeightedRate(estimate, len(scored), traffic)


def _embed_cases(suite: SuiteStore, cases: Sequence[Case]) -> Vectors:
    words = [words_of(case.input, case.messages) for case in cases]
    return case_vectors(suite, last_options(suite).model, words)


def _topics_of(suite: SuiteStore, cases: Sequence[Case], vectors: Vectors) -> list[int | None]:
    """Return each case's topic id: that of its log, or else that of the nearest topic."""
    logged = select(CaseRow.id, TopicRow.id).join(LogRow, CaseRow.log_key == LogRow.key)
    with suite.reading() as session:
        rows = session.execute(logged.join(LogRow.topic).where(CaseRow.suite_key == suite.key))
        known = dict(rows.all())
    topics = topic_rows(suite)
    cosines = vectors @ centres_of(topics).T
    return [
        known.get(case.id) or (topics[np.argmax(row)].id if row.max() >= MIN_TOPIC_COSINE else None)
        for case, row in zip(cases, cosines, strict=True)
    ]


@dataclass(frozen=True)
class Group:
    """One value of a field, with its logs and its approved and waiting cases."""

    field: str
    name: str
    logs: int
    traffic: float
    dev: int
    held_out: int
    waiting: int

    @property
    def lacks_dev_case(self) -> bool:
        """Whether the group needs a dev case and has none, so that CI can't see it break."""
        is_frequent = self.logs >= FREQUENT_LOGS or self.traffic >= FREQUENT_SHARE
        return (
            (is_frequent or self.field == CATEGORY) and not self.dev and self.name != UNCATEGORISED
        )


def team_fields(suite: SuiteStore) -> list[str]:
    """Return `LABEL` if any log has a label, and `CATEGORY` if the team has defined categories."""
    labelled = select(LogRow.key).filter_by(suite_key=suite.key).where(LogRow.label.is_not(None))
    with suite.reading() as session:
        has = {LABEL: session.scalar(labelled.limit(1)), CATEGORY: category_names(session, suite)}
    return [name for name, found in has.items() if found]


def known_fields(suite: SuiteStore) -> list[str]:
    """List every field that the logs can be grouped by."""
    return list(dict.fromkeys([CATEGORY, *team_fields(suite), *grouping_fields(suite)]))


def values_by_log(session: Session, suite: SuiteStore, field: str) -> dict[int, str]:
    """Map the key of each log that counts as traffic to its value of a field, if it has one."""
    if (column := _column_of(session, suite, field)) is not None:
        return dict(session.execute(_traffic(suite, select(LogRow.key, column), column)).all())
    extras = session.execute(_traffic(suite, select(LogRow.key, LogRow.extra), LogRow.extra))
    values = ((key, as_text(scalar_fields(extra).get(field))) for key, extra in extras)
    return {key: value for key, value in values if value}


def _logs_by_value(session: Session, suite: SuiteStore, field: str) -> Counter[str]:
    """Count the logs by their value of a field, in SQL if the field is a column."""
    if (column := _column_of(session, suite, field)) is None:
        return Counter(values_by_log(session, suite, field).values())
    value = label("value", column)
    counted = _traffic(suite, select(value, func.count()), column).group_by(value)
    return Counter(dict(session.execute(counted).all()))


def _column_of(session: Session, suite: SuiteStore, field: str) -> SQLColumnExpression[Any] | None:
    """Return the column that holds a field, or None if the field is in the logs' `extra` data."""
    if field == CATEGORY:
        return CATEGORY_OF_LOG
    labelled = _traffic(suite, select(LogRow.key), LogRow.label).limit(1)
    if field == LABEL and session.scalar(labelled):
        return LogRow.label
    return None


def _traffic(
    suite: SuiteStore, query: Select[*Columns], having: SQLColumnExpression[Any]
) -> Select[*Columns]:
    """Limit a query to the logs that count as traffic, and have a value in one column."""
    logs = query.select_from(LogRow).outerjoin(LogRow.topic).outerjoin(LogRow.category)
    return logs.where(suite.live_logs, TopicRow.ignored.is_not(True), having.is_not(None))


def value_of_case(case: Case, field: str, categories: CategoryList) -> str:
    """Return a case's value of a field. A renamed category's former name counts as its new one."""
    if field == CATEGORY:
        return categories.current_name(case.category)
    if field == LABEL and case.expected_label:
        return case.expected_label
    return next(iter(case.values_of(f"metadata.{field}")), "")


def require_fields(suite: SuiteStore, fields: Sequence[str]) -> None:
    known = known_fields(suite) if fields else []
    for name in fields:
        if name not in known:
            raise InputError(
                f"The logs can't be divided by {name!r}, only by {listing(known, 30)}."
            )


@cached_read
def groups_by(suite: SuiteStore, field: str) -> list[Group]:
    """Count the logs and the cases of each value of a field, busiest first."""
    with suite.reading() as session:
        logs, categories = _logs_by_value(session, suite, field), CategoryList(session, suite)
        approved, new = approved_and_new(session, suite)
    with_splits = [*((case, case.split) for case in approved), *((case, None) for case in new)]
    cases = Counter((value_of_case(case, field, categories), split) for case, split in with_splits)
    names = [*logs, *(name for name, _ in cases), *(categories.names if field == CATEGORY else ())]
    total = logs.total() or 1
    return [
        Group(
            field,
            name,
            logs[name],
            logs[name] / total,
            dev=cases[name, "dev"],
            held_out=cases[name, "holdout"],
            waiting=cases[name, None],
        )
        for name in sorted(set(filter(None, names)), key=lambda name: (-logs[name], name))
    ]


def groups_without_dev_cases(suite: SuiteStore) -> list[Group]:
    """List the categories with no dev case, then the frequent labels with no dev case."""
    fields = dict.fromkeys([CATEGORY, *team_fields(suite)])
    found: dict[str, Group] = {}
    for group in (each for field in fields for each in groups_by(suite, field)):
        if group.lacks_dev_case:
            found.setdefault(group.name, group)
    return list(found.values())


def topics_lacking_dev_cases(suite: SuiteStore, fields: Sequence[str]) -> list[int]:
    """Return the id of the busiest topic of each group with no dev case and no pending case."""
    found = []
    for field in fields:
        groups = [g for g in groups_by(suite, field) if g.lacks_dev_case and not g.waiting]
        with suite.reading() as session:
            values = values_by_log(session, suite, field) if groups else {}
            placed = select(LogRow.key, TopicRow.id).join(LogRow.topic).where(suite.live_topics)
            pairs = Counter((values.get(key), topic) for key, topic in session.execute(placed))
        busiest = {value: topic for (value, topic), _ in reversed(pairs.most_common())}
        found += [busiest[group.name] for group in groups if group.name in busiest]
    return found
