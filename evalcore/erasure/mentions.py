"""The ids, names and quotations in which rows that stay may hold an erased person's words."""

import re
from collections.abc import Collection, Iterable
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.audit.judge.calibration import quotation
from evalcore.erasure.reach import Reach
from evalcore.golden.records import case_rows
from evalcore.logs.tombstones import Tombstones
from evalcore.store.personal_data import Erased
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, EventRow, LogRow, TopicRow, VersionRow
from evalcore.text import words_in


def mentions_of(session: Session, suite: Suite, reach: Reach) -> Erased:
    """Collect what must be replaced wherever it is mentioned, each with its replacement."""
    tombstones = Tombstones(session, suite)
    kept = [row for row in case_rows(session, suite) if row.key not in reach.rows["cases"]]
    topics = session.scalars(select(TopicRow).filter_by(suite_key=suite.key)).all()
    names = _names(session, suite, reach, kept, topics)
    keywords = (word for topic in topics for word in topic.keywords)
    words = _said_by_nobody_else(session, suite, reach, [*names, *keywords, *reach.ids])
    taken = names | {row.category for row in kept}
    free = (name for number in count(1) if (name := f"Unnamed {number}") not in taken)
    new_ids = {name: tombstones.id_of_copy(name) for name in reach.ids}
    new_ids |= {row.id: f"erased-{row.key}" for row in reach.cases}
    named = words & words_in(" ".join(names))
    new_ids |= {row.id: f"case-{row.key}" for row in kept if _is_named_after(row, named)}
    return Erased(
        new_ids=new_ids,
        tombstones={name: tombstones.of_id(name) for name in reach.ids},
        quotations=set(map(quotation, reach.items)),
        words=words,
        new_names={name: next(free) for name in sorted(names) if words & words_in(name)},
    )


def _names(
    session: Session, suite: Suite, reach: Reach, kept: list[CaseRow], topics: Iterable[TopicRow]
) -> set[str]:
    """Return the names that topics and themes have or had, and the categories that go."""
    names = {name for topic in topics for name in (topic.name, topic.theme)}
    names |= {row.theme for row in (*kept, *reach.cases) if row.theme}
    names |= {row.category for row in reach.cases} - {row.category for row in kept}
    edited = EventRow.action.in_(["edited a topic", "edited a theme", "merged topics"])
    names.update(
        session.scalars(select(EventRow.subject).filter_by(suite_key=suite.key).where(edited))
    )
    for manifest in session.scalars(select(VersionRow.manifest).filter_by(suite_key=suite.key)):
        names |= {topic[part] for topic in manifest["topics"] for part in ("name", "theme")}
    return names | {name for row in kept for name in re.findall("“(.*)”", row.why)}


def _said_by_nobody_else(
    session: Session, suite: Suite, reach: Reach, texts: Collection[str]
) -> set[str]:
    """Return the words of these texts that the erased logs used, and no other log."""
    erased = [*(log.words for log in reach.logs), *(row.words for row in reach.cases)]
    words = words_in(" ".join(texts)) & words_in(" ".join(erased))

    def is_still_said(word: str) -> bool:
        saying = select(LogRow.key).where(suite.logs, LogRow.search_text.contains(word))
        keys = session.scalars(saying.limit(len(reach.logs) + 1))
        return not reach.rows["logs"].issuperset(keys)

    return {word for word in words if not word.isdecimal() and not is_still_said(word)}


def _is_named_after(row: CaseRow, words: set[str]) -> bool:
    """Whether a case's id has one of these words, and did not get it from its own message."""
    return bool(words_in(row.id) & words - words_in(row.words))
