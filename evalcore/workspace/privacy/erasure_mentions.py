"""The ids, names and quotations in which rows that stay may hold an erased person's words."""

from collections import defaultdict
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.settings import load_settings
from evalcore.core.text import words_in
from evalcore.workspace.audits.tryouts import quotations
from evalcore.workspace.cases.generated_names import named_after, names_from_logs, placeholders
from evalcore.workspace.cases.renames import generated_ids, renaming
from evalcore.workspace.privacy.erasure_criteria import Rewording
from evalcore.workspace.privacy.erasure_scope import Reach, said_by_nobody_else
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.personal_data import Erased
from evalcore.workspace.store.scrub import Mentions, Scope
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AuditRow, ItemRow, ResultRow, RunRow, TopicRow


def mentions_of(
    session: Session, suite: SuiteStore, reach: Reach, rewording: Rewording
) -> Mentions:
    """Collect what must be replaced wherever it is mentioned, each with its replacement."""
    redactor = Redactor(
        load_settings(workspace=suite.folder).redaction.patterns if reach.items else {}
    )
    tombstones, kept = Tombstones(session, suite), reach.kept
    emptied = {row.category for row in reach.cases} - {row.category for row in kept}
    names = names_from_logs(session, suite, [*kept, *reach.cases], emptied)
    topics = session.scalars(select(TopicRow.keywords).filter_by(suite_key=suite.key))
    used = words_in(" ".join([*names, *reach.ids, *(word for own in topics for word in own)]))
    used &= words_in(
        " ".join([*(log.words for log in reach.logs), *(row.words for row in reach.cases)])
    )
    words = said_by_nobody_else(session, suite, reach, {w for w in used if not w.isdecimal()})
    free = placeholders(names | {row.category for row in kept})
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
        words=words | rewording.words,
        new_names={name: next(free) for name in sorted(names) if words & words_in(name)},
        new_wordings=rewording.new_wordings,
    )
    return Mentions(erased, _by_scope(session, suite, reach, erased, tombstones))


def _by_scope(
    session: Session, suite: SuiteStore, reach: Reach, erased: Erased, tombstones: Tombstones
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
