"""Topics that are new or growing in the latest logs."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select

from evalcore.core import stats
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import Topic, list_topics

DRIFT_ALPHA = 0.01
"""The chance of any false alarm of drift, which is divided among the topics."""
GROWING_RATIO, NEW_RATIO = 1.5, 5.0
"""How many times its earlier share of traffic a topic needs to count as growing, or as new."""
MIN_DRIFT_LOGS = 5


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
    from scipy.stats import hypergeom

    if hypergeom.sf(new - 1, all_old + all_new, all_new, old + new) > DRIFT_ALPHA / topics:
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
        if (change := drift_status(old[t.id], all_old, new[t.id], all_new, len(topics)))
    ]
    return sorted(shifts, key=lambda shift: shift.before.value - shift.now.value)
