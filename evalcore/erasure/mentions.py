"""The ids, names and quotations in which rows that stay may hold an erased person's words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.audit.judge.calibration import quotations
from evalcore.erasure.reach import Reach
from evalcore.golden.records import case_rows
from evalcore.golden.renames import generated_ids, named_after, renaming
from evalcore.logs.redact import Redactor
from evalcore.logs.tombstones import Tombstones
from evalcore.settings import load_settings
from evalcore.store.personal_data import Erased
from evalcore.store.scrub import Mentions, Scope
from evalcore.store.suites import Suite
from evalcore.store.tables import (
    AuditRow,
    CaseRow,
    CategoryRow,
    EventRow,
    ItemRow,
    LogRow,
    ResultRow,
    RunRow,
    TopicRow,
    VersionRow,
)
from evalcore.text import words_in


def mentions_of(session: Session, suite: Suite, reach: Reach) -> Mentions:
    """Collect what must be replaced wherever it is mentioned, each with its replacement."""
    redactor = Redactor(
        load_settings(workspace=suite.folder).redaction.patterns if reach.items else {}
    )
    tombstones = Tombstones(session, suite)
    kept = [row for row in case_rows(session, suite) if row.key not in reach.rows["cases"]]
    topics = session.scalars(select(TopicRow).filter_by(suite_key=suite.key)).all()
    names = _names(session, suite, reach, kept, topics)
    keywords = (word for topic in topics for word in topic.keywords)
    words = _said_by_nobody_else(session, suite, reach, [*names, *keywords, *reach.ids])
    taken = names | {row.category for row in kept}
    free = (name for number in count(1) if (name := f"Unnamed {number}") not in taken)
    gone = reach.ids - {row.id for row in kept}
    new_ids = {name: tombstones.id_of_copy(name) for name in gone}
    new_ids |= {row.id: f"erased-{row.key}" for row in reach.cases}
    named = named_after(kept, words & words_in(" ".join(names)))
    renamed = renaming(generated_ids(session, suite, named))
    erased = Erased(
        new_ids={**new_ids, **renamed.new_ids},
        renamed_from=renamed.renamed_from,
        tombstones={name: tombstones.of_id(name) for name in gone},
        quotations={each for item in reach.items for each in quotations(item, redactor)},
        words=words,
        new_names={name: next(free) for name in sorted(names) if words & words_in(name)},
    )
    return Mentions(erased, _by_scope(session, suite, reach, erased, tombstones))


def _by_scope(
    session: Session, suite: Suite, reach: Reach, erased: Erased, tombstones: Tombstones
) -> dict[Scope, Erased]:
    """Return what to replace in the runs and audits where an id means another case.

    A copy of erased text is renamed though the suite keeps a case with its id. Another file's case
    keeps an erased case's id, unless that has an erased word.
    """
    results = select(ResultRow.run_key, ResultRow.key, ResultRow.case_id).join(RunRow)
    items = select(ItemRow.audit_key, ItemRow.key, ItemRow.id).join(AuditRow)
    new_ids: dict[Scope, dict[str, str]] = defaultdict(lambda: dict(erased.new_ids))
    for owner, table, rows in (("runs", "results", results), ("audits", "audit_items", items)):
        for owner_key, key, name in session.execute(rows.filter_by(suite_key=suite.key)):
            if key in reach.rows[table]:
                if name not in erased.tombstones:
                    new_ids[owner, owner_key][name] = tombstones.id_of_copy(name)
            elif name in erased.tombstones and erased.words.isdisjoint(words_in(name)):
                new_ids[owner, owner_key].pop(name, None)
    return {scope: replace(erased, new_ids=ids) for scope, ids in new_ids.items()}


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
    names |= {name for row in kept for name in re.findall("“(.*)”", row.why)}
    categories = session.scalars(select(CategoryRow).filter_by(suite_key=suite.key)).all()
    every = [(row, {row.name, *(row.former_names or ())}) for row in categories]
    names = names.union(*(own for row, own in every if row.named_from_logs))
    # The team's own names and labels are no user's words, whoever else happened to use them.
    labels = {row.label for row in (*kept, *reach.cases)}
    return names.difference(labels, *(own for row, own in every if not row.named_from_logs))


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
