"""A suite's topics: their list, their centres, their map, and which are new or growing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.errors import InputError
from evalcore.core.text import shorten
from evalcore.models.vectors import Vectors
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import LogRow, TopicRow

NO_SUBJECT = "Miscellaneous"
MAP_POINTS = 3000
SHUFFLED = LogRow.key % 32_749 * 20_011 % 32_749
"""A pseudo-random order of logs that can be computed from the primary key alone."""
DRIFT_ALPHA = 0.01
"""The chance of any false alarm of drift, which is divided among the topics."""
GROWING_RATIO, NEW_RATIO = 1.5, 5.0
"""How many times its earlier share of traffic a topic needs to count as growing, or as new."""
MIN_DRIFT_LOGS = 5


@dataclass(frozen=True)
class Topic:
    id: int
    name: str
    theme: str
    size: int
    keywords: list[str]
    ignored: bool

    @property
    def has_subject(self) -> bool:
        """False for a topic of leftover messages that have nothing in common."""
        return not self.name.startswith(NO_SUBJECT)


@dataclass(frozen=True)
class MapPoint:
    """One log on the two-dimensional topic map."""

    topic: int
    x: float
    y: float
    message: str


def list_topics(suite: SuiteStore) -> list[Topic]:
    """Return the suite's topics, those with most logs first."""
    columns = select(*(getattr(TopicRow, field.name) for field in fields(Topic)))
    ordered = columns.where(suite.live_topics).order_by(TopicRow.size.desc(), TopicRow.id)
    with suite.reading() as session:
        return [Topic(*row) for row in session.execute(ordered)]


def topic_rows(suite: SuiteStore) -> list[TopicRow]:
    """Load the database rows of the suite's current topics, ordered by id."""
    with suite.reading() as session:
        rows = select(TopicRow).where(suite.live_topics).order_by(TopicRow.id)
        return list(session.scalars(rows))


def centres_of(topics: Sequence[TopicRow]) -> Vectors:
    """Return the topics' centre vectors as a matrix, with one row per topic."""
    return np.array([np.frombuffer(topic.centre, np.float32) for topic in topics])


def logs_without_topic(suite: SuiteStore) -> int:
    """Count the logs that have not been assigned to a topic yet."""
    unassigned = select(func.count(LogRow.key)).where(suite.live_logs, LogRow.topic_key.is_(None))
    with suite.reading() as session:
        return session.scalars(unassigned).one()


@cached_read
def map_points(suite: SuiteStore, most: int = MAP_POINTS) -> list[MapPoint]:
    """Sample up to `most` logs for the map, evenly across topics so that rare topics show."""
    turn = func.row_number().over(partition_by=LogRow.topic_key, order_by=SHUFFLED)
    own = LogRow.topic_key.in_(select(TopicRow.key).filter_by(suite_key=suite.key))
    sample = select(LogRow.key).where(own).order_by(turn, LogRow.topic_key).limit(most)
    points = (
        select(TopicRow.id, LogRow.x, LogRow.y, func.substr(LogRow.words, 1, 200))
        .join(LogRow.topic)
        .where(LogRow.key.in_(sample.correlate(None)), ~held_out_logs(suite))
    )
    with suite.reading() as session:
        rows = session.execute(points)
        return [MapPoint(topic, x or 0, y or 0, shorten(words, 120)) for topic, x, y, words in rows]


def topic_row(session: Session, suite: SuiteStore, topic_id: int) -> TopicRow:
    """Load a topic's row by id. Raise InputError if there is none."""
    topic = session.scalar(select(TopicRow).filter_by(suite_key=suite.key, id=topic_id))
    if topic is None:
        raise InputError(f"There is no topic {topic_id}.")
    return topic


@dataclass(frozen=True)
class Shift:
    """A topic that is "new" or "growing" in the latest logs."""

    topic: Topic
    change: str
    before: stats.Rate
    now: stats.Rate


def drift_status(old: int, all_old: int, new: int, all_new: int, topics: int) -> str | None:
    """Return "new" or "growing" if a topic's share of logs rose a lot, and significantly.

    `old` of `all_old` earlier logs and `new` of `all_new` recent logs are in the topic. This is
    Fisher's exact test, corrected for the number of `topics`.
    """
    if new < MIN_DRIFT_LOGS or not all_old or new * all_old < GROWING_RATIO * old * all_new:
        return None
    now, before = (new / all_new, all_new), (old / all_old, all_old)
    if stats.unpaired_drop_p_value(now, before) > DRIFT_ALPHA / topics:
        return None
    return "new" if new * all_old >= NEW_RATIO * old * all_new else "growing"


def newest_from(suite: SuiteStore) -> int | None:
    """Return the key of the first import whose logs `drift` counts as new by default."""
    with suite.reading() as session:
        return suite.row(session).newest_from


def drift(suite: SuiteStore, since: int | None = None) -> list[Shift]:
    """Find the topics that are new or growing from import `since` on, by default the latest."""
    since = since or newest_from(suite)
    if since is None:
        return []
    placed = (
        select(TopicRow.id, LogRow.import_key, func.count())
        .join(LogRow.topic)
        .where(TopicRow.suite_key == suite.key, ~TopicRow.ignored)
        .group_by(TopicRow.id, LogRow.import_key)
    )
    with suite.reading() as session:
        rows = session.execute(placed).all()
    old, new = Counter[int](), Counter[int]()
    for topic_id, import_key, logs in rows:
        (new if import_key >= since else old)[topic_id] += logs
    topics, all_old, all_new = list_topics(suite), old.total(), new.total()
    shifts = [
        Shift(t, change, stats.share(old[t.id], all_old), stats.share(new[t.id], all_new))
        for t in topics
        if t.has_subject
        if (change := drift_status(old[t.id], all_old, new[t.id], all_new, len(topics)))
    ]
    return sorted(shifts, key=lambda shift: shift.before.value - shift.now.value)
