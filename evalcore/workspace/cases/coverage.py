"""How well the set covers the traffic. Held-out cases count, but only as numbers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.results import CaseResult, Results, Status
from evalcore.models.encoders import embed
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.groups import CATEGORY, groups_by
from evalcore.workspace.cases.records import approved_and_new
from evalcore.workspace.cases.similarity import case_vectors
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.proposals.traffic import NEARBY
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, LogRow, TopicRow
from evalcore.workspace.topics.catalogue import Topic, centres_of, list_topics, topic_rows
from evalcore.workspace.topics.options import last_options

SAMPLE = 5000
BELONGS_FROM = 0.4
"""A case that is less like every topic's centre belongs to none."""
GAP_FROM = 0.5
"""A topic is a gap when more than this share of its logs have no case nearby."""
THIN, MOST_THIN_TOPICS = 3, 20


@dataclass(frozen=True)
class Covered:
    """One topic's traffic and cases.

    `traffic` and `uncovered` are shares of all logs. `dev` holds the ids of its dev cases, and
    `waiting` counts its new cases that wait for review.
    """

    topic: Topic
    traffic: float
    uncovered: float
    cases: int
    dev: list[str]
    waiting: int


@dataclass(frozen=True)
class Coverage:
    """How the set covers each topic.

    `nearby` is the share of a sample of the logs that have an approved case nearby.
    """

    topics: list[Covered]
    nearby: stats.Rate

    @property
    def gaps(self) -> list[Covered]:
        """The topics that are mostly uncovered, the largest gap first."""
        gaps = (t for t in self.topics if not t.cases or t.uncovered > GAP_FROM * t.traffic)
        return sorted(gaps, key=lambda topic: -topic.uncovered)

    def of_thin_topics(self) -> list[str]:
        """Pick a dev case from each of the busiest topics that have only one or two cases."""
        thin = [topic for topic in self.topics if topic.dev and topic.cases < THIN]
        return [topic.dev[0] for topic in thin[:MOST_THIN_TOPICS]]


@dataclass(frozen=True)
class WeightedRate:
    """A pass rate that is weighted by traffic.

    `traffic` is the share of the logs whose topic has a case in the run.
    """

    rate: stats.Estimate
    cases: int
    traffic: float


def coverage(suite: SuiteStore, *, with_waiting: bool = False) -> Coverage:
    """Measure the approved cases or, `with_waiting`, the set as if all that wait were approved."""
    topics = [topic for topic in list_topics(suite) if not topic.ignored]
    logs = select(TopicRow.id, LogRow.words).join(LogRow.topic).where(~TopicRow.ignored)
    logs = logs.where(LogRow.suite_key == suite.key).order_by(LogRow.fingerprint).limit(SAMPLE)
    with suite.reading() as session:
        sample = session.connection().execute(logs).all()
        approved, waiting_cases = approved_and_new(session, suite)
    cases, new = [*approved, *waiting_cases], {case.id for case in waiting_cases}
    counts = [with_waiting or case.id not in new for case in cases]
    members, waiting, near = defaultdict(list), Counter[int | None](), [False] * len(sample)
    if cases and sample:
        vectors = _vectors(suite, cases)
        if any(counts):
            said = embed([words for _, words in sample], last_options(suite).model, suite.folder)
            near = ((said @ vectors[counts].T).max(axis=1) >= NEARBY).tolist()
        placed = zip(cases, _topics_of(suite, cases, vectors), counts, strict=True)
        for case, topic_id, is_counted in placed:
            waiting[topic_id] += case.id in new
            if is_counted:
                members[topic_id].append(case)
    seen = Counter(topic_id for topic_id, _ in sample)
    reached = Counter(topic_id for (topic_id, _), hit in zip(sample, near, strict=True) if hit)
    total, rows = sum(topic.size for topic in topics), []
    for topic in topics:
        own = members[topic.id]
        share = reached[topic.id] / seen[topic.id] if seen[topic.id] else float(bool(own))
        dev = sorted(c.id for c in own if c.split == "dev" and c.kind != "adversarial")
        traffic = topic.size / total
        rows.append(
            Covered(topic, traffic, traffic * (1 - share), len(own), dev, waiting[topic.id])
        )
    return Coverage(rows, stats.share(sum(near), len(near)))


def categories_without_dev_cases(suite: SuiteStore) -> list[str]:
    """Name the categories that have no approved dev case, busiest first, with or without logs."""
    return [group.name for group in groups_by(suite, CATEGORY) if group.is_unguarded]


def weighted_by_traffic(suite: SuiteStore, results: Results) -> WeightedRate | None:
    """Weight each topic's pass rate by its share of the logs. The set favours rare topics.

    The interval holds however the cases with errors would have ended.
    """
    sizes = {topic.id: topic.size for topic in list_topics(suite) if not topic.ignored}
    if not sizes or results.errors == results.total:
        return None
    cases = [result.case for result in results.cases]
    topics = _topics_of(suite, cases, _vectors(suite, cases))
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


def _vectors(suite: SuiteStore, cases: Sequence[Case]) -> Vectors:
    words = [words_of(case.input, case.messages) for case in cases]
    return case_vectors(suite, last_options(suite).model, words)


def _topics_of(suite: SuiteStore, cases: Sequence[Case], vectors: Vectors) -> list[int | None]:
    """Return each case's topic: that of its log, or else the nearest."""
    logged = select(CaseRow.id, TopicRow.id).join(LogRow, CaseRow.log_key == LogRow.key)
    with suite.reading() as session:
        rows = session.execute(logged.join(LogRow.topic).where(CaseRow.suite_key == suite.key))
        known = dict(rows.all())
    topics = topic_rows(suite)
    cosines = vectors @ centres_of(topics).T
    return [
        known.get(case.id) or (topics[np.argmax(row)].id if row.max() >= BELONGS_FROM else None)
        for case, row in zip(cases, cosines, strict=True)
    ]
