"""Renaming cases, and taking a person's name out of the ids and names that were made from it.

Like erasure, this is an exception to fixed ids: the old id is replaced in all of the suite's
history. The case keeps a digest of it, by which baselines and old files still find the case.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, id_digest
from evalcore.core.errors import InputError
from evalcore.core.text import storable, strings_in, words_in
from evalcore.workspace.cases.ids import TakenIds
from evalcore.workspace.cases.records import case_rows, content, set_current_revision
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.personal_data import Erased
from evalcore.workspace.store.scrub import Mentions, Rows, derived_rows, scrub
from evalcore.workspace.store.scrubbers import without_words
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    AuditRow,
    CaseRow,
    ItemRow,
    ResultRow,
    RunRow,
    State,
    VersionRow,
)
from evalcore.workspace.sync.ledger import approval_hash

LONGEST_ID = 200


def rename_case(suite: SuiteStore, case_id: str, new_id: str | None, by: str) -> dict[str, str]:
    """Rename one case, as `rename_cases` does, in a transaction of its own."""
    with suite.writing() as session:
        return rename_cases(session, suite, {case_id: new_id}, by)


def rename_cases(
    session: Session, suite: SuiteStore, new_ids: Mapping[str, str | None], by: str
) -> dict[str, str]:
    """Give cases new ids throughout the suite, and return each old id with its new one.

    A case with no new id gets a generated one. A variation whose id was made from a renamed
    case's is renamed too. Approvals stay valid, and the old id is never given out again.
    """
    by, rows = require_reviewer(by), {row.id: row for row in case_rows(session, suite)}
    for old in new_ids:
        if old not in rows or rows[old].state == State.ERASED:
            raise InputError(f"There is no case {old!r}.")
    chosen = {old: storable(new or "").strip() for old, new in new_ids.items()}
    for old, new in list(chosen.items()):
        variations = (name for name in rows if re.fullmatch(rf"{re.escape(old)}(-v-\d+)+", name))
        chosen = {name: new and new + name.removeprefix(old) for name in variations} | chosen
    _require_free(session, suite, [new for new in chosen.values() if new])
    unnamed = [rows[old] for old, new in chosen.items() if not new]
    chosen |= generated_ids(session, suite, unnamed)
    replace_in_suite(session, suite, Mentions(renaming(chosen)), by)
    return chosen


def follow_renames(session: Session, suite: SuiteStore, cases: Iterable[Case], by: str) -> None:
    """Rename the suite's cases that were renamed in the workspace that these cases come from."""
    own = session.scalars(
        select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.state != State.ERASED)
    )
    by_digest, taken = {id_digest(name): name for name in own}, TakenIds(session, suite)
    renamed = {
        case.id: (case, old)
        for case in cases
        for earlier in case.renamed_from
        if (old := by_digest.get(earlier)) and case.id not in taken
    }.values()
    if new_ids := {old: case.id for case, old in renamed}:
        earlier_ids = {case.id: case.renamed_from for case, _ in renamed}
        replace_in_suite(session, suite, Mentions(Erased(new_ids, earlier_ids)), by)


def renaming(new_ids: Mapping[str, str]) -> Erased:
    """Return the replacements that rename these cases, and let baselines follow them."""
    return Erased(new_ids, renamed_from={new: [id_digest(old)] for old, new in new_ids.items()})


def replace_in_suite(
    session: Session,
    suite: SuiteStore,
    mentions: Mentions,
    by: str,
    erased_rows: Rows | None = None,
) -> None:
    """Make replacements in every table, and bring up to date what was computed from the old text.

    The own text of `erased_rows` is erased first.
    """
    replacements = mentions.in_suite
    remembered = list(Tombstones(session, suite).replacement_rows(replacements))
    scrub(session, suite, erased_rows or derived_rows(session, suite, {}), mentions)
    session.add_all(remembered)
    rows = {row.id: row for row in case_rows(session, suite)}
    for new_id in sorted(rows.keys() & replacements.renamed_from.keys()):
        set_current_revision(rows[new_id], rows[new_id].revision)  # Its search text has its id.
        suite.note(session, by, "renamed a case", rows[new_id].name)
    _forget_findings(rows.values(), [*replacements.new_ids, *replacements.new_wordings])
    _rehash_approvals(session, suite, rows)


def generated_ids(session: Session, suite: SuiteStore, rows: Iterable[CaseRow]) -> dict[str, str]:
    """Make an id for each case that holds nothing but its number."""
    taken, elsewhere = TakenIds(session, suite), _ids_in_runs_and_audits(session, suite)

    def first_free(stem: str) -> str:
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if name not in taken and name not in elsewhere)

    return {row.id: first_free(f"case-{row.key}") for row in rows}


def _require_free(session: Session, suite: SuiteStore, new_ids: Sequence[str]) -> None:
    taken, elsewhere = TakenIds(session, suite), _ids_in_runs_and_audits(session, suite)
    families = set(session.scalars(select(CaseRow.family).filter_by(suite_key=suite.key)))
    for new_id in new_ids:
        if len(new_id) > LONGEST_ID or not new_id.isprintable():
            raise InputError(f"An id is one line of at most {LONGEST_ID} characters.")
        if new_id in taken or new_id in families or new_ids.count(new_id) > 1:
            raise InputError(
                f"A case or a family has, or once had, the id {new_id!r}. Choose another."
            )
        if new_id in elsewhere:
            raise InputError(
                f"A stored run or audit has another case {new_id!r}. Choose another id."
            )


def _ids_in_runs_and_audits(session: Session, suite: SuiteStore) -> set[str]:
    stored = select(ResultRow.case_id).join(RunRow), select(ItemRow.id).join(AuditRow)
    return {
        name
        for ids in stored
        for name in session.scalars(ids.filter_by(suite_key=suite.key).distinct())
    }


def _forget_findings(rows: Iterable[CaseRow], former_texts: Iterable[str]) -> None:
    """Drop from the cases' scans the names that were found only in a former id or wording."""
    former = words_in(" ".join(former_texts))
    for row in rows:
        if names := row.scan and row.scan.get("names"):
            own = strings_in([row.suggestions, *(each.content for each in row.revisions)])
            row.scan = row.scan | without_words({"names": names}, former - words_in(" ".join(own)))


def _rehash_approvals(session: Session, suite: SuiteStore, rows: Mapping[str, CaseRow]) -> None:
    """Keep the approvals in earlier versions valid, so that their exports can be restored."""
    hash_of = cache(lambda name, revision: approval_hash(content(rows[name], revision)))
    for version in session.scalars(select(VersionRow).filter_by(suite_key=suite.key)):
        ledger = version.manifest["ledger"]
        rehashed = {
            name: ledger["cases"][name] | {"hash": hash_of(name, revision)}
            for name, (revision, *_) in version.members.items()
            if name in ledger["cases"] and rows[name].state != State.ERASED
        }
        ledger = ledger | {"cases": ledger["cases"] | rehashed}
        version.manifest = version.manifest | {"ledger": ledger}
