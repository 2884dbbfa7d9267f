"""Topics that are new or growing in the latest logs."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select

from evalcore.core import stats
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import Topic, list_topics

ALPHA = 0.01
"""The chance of any false alarm, which is shared among the topics."""
GROWING, NEW = 1.5, 5.0
"""How many times its earlier share of traffic a topic must have."""
FEWEST_LOGS = 5


@dataclass(frozen=True)
class Shift:
    """A topic that is "new" or "growing" in the latest logs."""

    topic: Topic
    change: str
    before: stats.Rate
    now: stats.Rate


def change_of(old: int, all_old: int, new: int, all_new: int, topics: int) -> str | None:
    """Name a rise in a topic's share that is both large and beyond chance (Fisher's exact test)."""
    if new < FEWEST_LOGS or not all_old or new * all_old < GROWING * old * all_new:
        return None
    from scipy.stats import hypergeom

    if hypergeom.sf(new - 1, all_old + all_new, all_new, old + new) > ALPHA / topics:
        return None
    return "new" if new * all_old >= NEW * old * all_new else "growing"


def newest_from(suite: SuiteStore) -> int | None:
    """Return the first import whose logs arrived after there were topics, the last time any did."""
    with suite.reading() as session:
        return suite.row(session).newest_from


def drift(suite: SuiteStore, since: int | None = None) -> list[Shift]:
    """Compare the import `since` and later ones, by default the newest, with those before."""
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
        if (change := change_of(old[t.id], all_old, new[t.id], all_new, len(topics)))
    ]
    return sorted(shifts, key=lambda shift: shift.before.value - shift.now.value)
