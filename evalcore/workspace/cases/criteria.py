"""Shared criteria: requirements of a whole suite or category, approved once and versioned.

Criteria are stored separately from cases, and are added to a case when it is exported or run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, SharedCriterion
from evalcore.core.errors import InputError, explain
from evalcore.core.text import did_you_mean, folded
from evalcore.evals.scorers.registry import SCORERS
from evalcore.formats.manifest import CriterionEntry
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CriterionRow, now

CONTENT_FIELDS = {"rubric", "must_not_contain", "categories"}


@dataclass(frozen=True)
class CriterionVersion:
    entry: CriterionEntry
    retired: bool
    why: str


def current_criteria(session: Session, suite: SuiteStore) -> list[CriterionEntry]:
    """Return the latest version of each criterion that is not retired, sorted by name."""
    return [_entry(row) for _, row in sorted(_latest(session, suite).items()) if not row.retired]


def list_criteria(suite: SuiteStore) -> list[CriterionEntry]:
    with suite.reading() as session:
        return current_criteria(session, suite)


def criterion_history(suite: SuiteStore, name: str) -> list[CriterionVersion]:
    """List a criterion's versions, newest first."""
    with suite.reading() as session:
        own = select(CriterionRow).filter_by(
            suite_key=suite.key, name=_get(session, suite, name).name
        )
        rows = session.scalars(own.order_by(CriterionRow.version.desc()))
        return [CriterionVersion(_entry(row), row.retired, row.why) for row in rows]


def count_covered(suite: SuiteStore, criterion: CriterionEntry) -> int:
    """Count the approved cases that a criterion applies to, held-out ones included."""
    with suite.reading() as session:
        rows = case_rows(session, suite, IN_SET)
        return sum(applies(criterion, content(row, row.approved_revision)) for row in rows)


def with_criteria(case: Case, criteria: Sequence[CriterionEntry]) -> Case:
    """Return the case with the applicable criteria added to its `shared_criteria`."""
    if not (shared := [_as_shared_criterion(each) for each in criteria if applies(each, case)]):
        return case
    own = [each for each in case.shared_criteria if each.name not in {s.name for s in shared}]
    return case.model_copy(update={"shared_criteria": own + shared})


def known_versions(session: Session, suite: SuiteStore) -> list[SharedCriterion]:
    """Return every version of the suite's criteria, in the form that cases carry."""
    rows = session.scalars(select(CriterionRow).filter_by(suite_key=suite.key))
    return [_as_shared_criterion(_entry(row)) for row in rows]


def without_criteria(case: Case, known: Sequence[SharedCriterion]) -> Case:
    """Remove the `known` criteria from a case that was read from a file or a run."""
    own = [each for each in case.shared_criteria if each not in known]
    return case if own == case.shared_criteria else case.model_copy(update={"shared_criteria": own})


def save_criterion(
    suite: SuiteStore,
    name: str,
    by: str,
    *,
    rubric: str = "",
    must_not_contain: Sequence[str] = (),
    categories: Sequence[str] = (),
    replaces: str | None = None,
    why: str = "",
    based_on: int | None = None,
) -> CriterionEntry:
    """Approve a new version of a criterion, for all its cases at once.

    `based_on` is the version that the editor saw, or 0 for a new criterion. A new criterion that
    `replaces` a rubric takes that rubric's place in every case that has it.
    """
    with suite.writing() as session:
        last = _latest(session, suite).get(folded(" ".join(name.split())))
        is_live = last is not None and not last.retired
        if last and is_live and based_on == 0:
            raise InputError(f"There is a criterion “{last.name}” already. Choose another name.")
        if last and is_live and based_on not in (None, last.version):
            raise InputError(
                f"{last.approved_by} saved version {last.version} of “{last.name}”. Read it first."
            )
        entry = _validated(
            name=last.name if last else " ".join(name.split()),
            version=last.version + 1 if last else 1,
            rubric=rubric.strip(),
            must_not_contain=[phrase.strip() for phrase in must_not_contain if phrase.strip()],
            categories=sorted(set(categories)),
            replaces=last.replaces if last and is_live else replaces,
            approved_by=require_reviewer(by),
        )
        if last and is_live and _content(_entry(last)) == _content(entry):
            return _entry(last)
        add_version(session, suite, entry, why)
        suite.note(session, entry.approved_by, "approved a shared criterion", entry.name, why)
        return entry


def retire_criterion(suite: SuiteStore, name: str, by: str, why: str = "") -> None:
    with suite.writing() as session:
        retire(session, suite, name, by, why)


def retire(session: Session, suite: SuiteStore, name: str, by: str, why: str) -> None:
    row = _get(session, suite, name)
    if row.retired:
        raise InputError(f"“{row.name}” is retired already.")
    add_version(session, suite, _next_version(_entry(row), by), why).retired = True
    suite.note(session, by, "retired a shared criterion", row.name, why)


def is_retired(session: Session, suite: SuiteStore, name: str) -> bool:
    row = _latest(session, suite).get(folded(" ".join(name.split())))
    return row is not None and row.retired


def extend_criteria(session: Session, suite: SuiteStore, old: str, new: str, by: str) -> None:
    """Make the criteria of the category `old` also apply to the category `new`."""
    for each in current_criteria(session, suite):
        if old in each.categories and new not in each.categories:
            wider = _next_version(each, by, categories=sorted([*each.categories, new]))
            add_version(session, suite, wider, "Its category was renamed, merged or split.")


def revise_criterion(
    session: Session, suite: SuiteStore, entry: CriterionEntry, by: str, why: str, **changes: object
) -> int:
    """Approve the next version of a criterion, with these changes, and return that row's key."""
    revised = _validated(**dict(_next_version(entry, by, **changes)))
    row = add_version(session, suite, revised, why)
    session.flush()
    return row.key


def add_version(
    session: Session, suite: SuiteStore, entry: CriterionEntry, why: str
) -> CriterionRow:
    row = CriterionRow(suite_key=suite.key, why=why, **dict(entry))
    session.add(row)
    return row


def _validated(**fields: object) -> CriterionEntry:
    if not fields["name"]:
        raise InputError("A criterion needs a name.")
    if fields["name"] in SCORERS:
        raise InputError(f"“{fields['name']}” is the name of a scorer. Choose another.")
    try:
        return CriterionEntry.model_validate(fields | {"approved_at": now()})
    except ValidationError as error:
        raise InputError(f"The criterion {explain(error)}.") from None


def _latest(session: Session, suite: SuiteStore) -> dict[str, CriterionRow]:
    rows = select(CriterionRow).filter_by(suite_key=suite.key).order_by(CriterionRow.version)
    return {folded(row.name): row for row in session.scalars(rows)}


def _get(session: Session, suite: SuiteStore, name: str) -> CriterionRow:
    latest = _latest(session, suite)
    if folded(name) not in latest:
        names = (row.name for row in latest.values())
        raise InputError(f"There is no criterion “{name}”.{did_you_mean(name, names)}")
    return latest[folded(name)]


def applies(criterion: CriterionEntry, case: Case) -> bool:
    is_in_scope = not criterion.categories or case.category in criterion.categories
    return is_in_scope and criterion.replaces in (None, case.rubric)


def _entry(row: CriterionRow) -> CriterionEntry:
    return CriterionEntry.model_validate(row, from_attributes=True)


def _next_version(entry: CriterionEntry, by: str, **changes: object) -> CriterionEntry:
    approval = {"approved_by": require_reviewer(by), "approved_at": now()}
    return entry.model_copy(update={"version": entry.version + 1, **approval, **changes})


def _content(entry: CriterionEntry) -> dict[str, object]:
    return entry.model_dump(include=CONTENT_FIELDS)


def _as_shared_criterion(entry: CriterionEntry) -> SharedCriterion:
    return SharedCriterion(**entry.model_dump(include=set(SharedCriterion.model_fields)))
