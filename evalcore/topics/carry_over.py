"""Carry-over of experts' edits from the old topics to those of a new build."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.store.suites import Suite
from evalcore.store.tables import TopicRow
from evalcore.topics.catalogue import centres_of

SAME_TOPIC = 0.85
"""From this cosine up, two centres are those of one topic."""


def parents(labels: Sequence[int], earlier: Sequence[int | None]) -> dict[int, int]:
    """Map each new topic to the old one that held most of its logs that had a topic."""
    origins: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for label, old in zip(labels, earlier, strict=True):
        if old is not None:
            origins[label][old] += 1
    largest = {label: counts.most_common(1)[0] for label, counts in origins.items()}
    return {label: old for label, (old, n) in largest.items() if n > origins[label].total() / 2}


def merges(parent_of: Mapping[int, int], old: Mapping[int, TopicRow]) -> dict[int, int]:
    """Map each child of a merged topic to the first of them, so that they stay one."""
    first: dict[int, int] = {}
    return {
        label: first.setdefault(parent, label)
        for label, parent in sorted(parent_of.items())
        if old[parent].merged
    }


def inherit(
    topics: Sequence[TopicRow],
    labels: Sequence[int],
    earlier: Sequence[int | None],
    old: Mapping[int, TopicRow],
) -> None:
    """Copy experts' edits from the old topics to the new ones.

    A child keeps its parent's chosen theme, and whether it is ignored or merged. A chosen name goes
    to the topic that has most of the old one's logs.
    """
    for label, key in parents(labels, earlier).items():
        topic, parent = topics[label], old[key]
        topic.ignored, topic.merged, topic.rethemed = parent.ignored, parent.merged, parent.rethemed
        if parent.rethemed:
            topic.theme = parent.theme
    overlaps = Counter((key, label) for key, label in zip(earlier, labels, strict=True) if key)
    placed = set()
    for (key, label), _ in overlaps.most_common():
        if key not in placed and old[key].renamed and not topics[label].renamed:
            topics[label].name, topics[label].renamed = old[key].name, True
        placed.add(key)


def from_emptied(session: Session, suite: Suite, topics: Sequence[TopicRow]) -> None:
    """Pass the edits of topics that an undone import emptied to the new topics nearest to them."""
    emptied = select(TopicRow).filter_by(suite_key=suite.key, size=0).order_by(TopicRow.key)
    for old in session.scalars(emptied).all():
        heirs = [
            each for each in topics if not each.renamed and len(each.centre) == len(old.centre)
        ]
        if not heirs:
            continue
        cosines = centres_of(heirs) @ centres_of([old])[0]
        if cosines.max() >= SAME_TOPIC:
            heir = heirs[cosines.argmax()]
            heir.ignored = old.ignored
            if old.renamed:
                heir.name, heir.renamed = old.name, True
            if old.rethemed:
                heir.theme, heir.rethemed = old.theme, True
            session.delete(old)
