"""Versions of the set: freezing one under a name, comparing two, and exporting one again."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, remedy
from evalcore.formats.manifest import Manifest
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.differences import Change, changes
from evalcore.workspace.cases.families import link_histories
from evalcore.workspace.cases.family_links import shows_held_out_question
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.store.holdout_filter import IN_SET, held_out_ids
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import VersionRow, now
from evalcore.workspace.sync.export import Export, counts_of, log_export, record_version


@dataclass(frozen=True)
class Version:
    """A version of the set. One with no name was exported or audited, but not frozen."""

    number: int
    name: str | None
    note: str
    by: str
    at: datetime
    cases: int

    @classmethod
    def of(cls, row: VersionRow) -> "Version":
        return cls(row.number, row.name, row.note, row.by, row.at, len(row.members))


@dataclass(frozen=True)
class VersionDifference:
    """What changed between two versions. Held-out cases are only counted."""

    added: list[Case]
    removed: list[Case]
    changed: dict[str, list[Change]]
    held_out: int


def freeze(suite: SuiteStore, name: str, note: str, by: str) -> Version:
    name = " ".join(name.split())
    if not name or name.isdecimal():
        raise InputError("A version needs a name that is not just a number, such as 2026-Q4.")
    with suite.writing() as session:
        if session.scalar(select(VersionRow.key).filter_by(suite_key=suite.key, name=name)):
            raise InputError(f"There is already a version named {name!r}.")
        done, row = record_version(session, suite, require_reviewer(by))
        if row.name:
            raise InputError(f"The set has not changed since it was frozen as {row.name!r}.")
        row.name, row.note, row.by, row.at = name, note.strip(), require_reviewer(by), now()
        done.manifest.version_name = name
        row.manifest = done.document
        suite.note(session, row.by, "froze a version", name, row.note)
        return Version.of(row)


def list_versions(suite: SuiteStore) -> list[Version]:
    """List the versions, newest first."""
    rows = select(VersionRow).filter_by(suite_key=suite.key).order_by(VersionRow.number.desc())
    with suite.reading() as session:
        return [
            Version.of(row) for row in session.scalars(rows.options(defer(VersionRow.manifest)))
        ]


def export_version(
    suite: SuiteStore, version: str, by: str, gate: PersonalDataGate | None = None
) -> Export:
    """Give the same bytes as at the time, unless personal data has been erased since."""
    done = preview_version(suite, version)
    (gate or PersonalDataGate()).check(suite, done.cases, done.manifest, version)
    with suite.writing() as session:
        log_export(session, suite, done, by)
    return done


def preview_version(suite: SuiteStore, version: str) -> Export:
    """Return what an export of a version would hold. It has passed no gate.

    If an earlier release let its dev cases show a held-out question, it has today's splits.
    """
    link_histories(suite)
    with suite.reading() as session:
        manifest = Manifest.model_validate(_version(session, suite, version).manifest)
        cases = list(_members(session, suite, version).values())
        if shows_held_out_question(cases):
            rows = {row.id: row for row in case_rows(session, suite)}
            splits = ({"split": rows[c.id].split, "family": rows[c.id].family} for c in cases)
            cases = [case.model_copy(update=new) for case, new in zip(cases, splits, strict=True)]
            manifest.counts = counts_of(cases)
    return Export.of(cases, manifest)


def dev_split(suite: SuiteStore, version: str | None = None) -> list[Case]:
    """Return a version's dev cases by id, as its golden file has them, without erased ones."""
    link_histories(suite)
    with suite.reading() as session:
        members = _members(session, suite, version)
    cases = (members[name] for name in sorted(members.keys() - held_out_ids(suite)))
    return [case for case in cases if case.split == "dev" and case.input != ERASED]


def compare_versions(suite: SuiteStore, older: str, newer: str | None = None) -> VersionDifference:
    """Compare two versions, by name or number. With no `newer`, use the set as it is now."""
    with suite.reading() as session:
        a, b = _members(session, suite, older), _members(session, suite, newer)
    differing = {name for name in a.keys() | b.keys() if _body(a.get(name)) != _body(b.get(name))}
    hidden = differing & held_out_ids(suite)
    shown = sorted(differing - hidden)
    return VersionDifference(
        added=[b[name] for name in shown if name not in a],
        removed=[a[name] for name in shown if name not in b],
        changed={name: changes(a[name], b[name]) for name in shown if name in a and name in b},
        held_out=len(hidden),
    )


def _body(case: Case | None) -> str | None:
    return case.model_dump_json() if case else None


def _version(session: Session, suite: SuiteStore, version: str) -> VersionRow:
    by_number = version.isdecimal() and len(version) < 9
    which = VersionRow.number == int(version) if by_number else VersionRow.name == version
    row = session.scalar(select(VersionRow).filter_by(suite_key=suite.key).where(which))
    if row is None:
        listed = remedy(terminal="`evalcore versions list` shows them.", app="Export lists them.")
        raise InputError(f"There is no version {version!r}. {listed}")
    return row


def _members(session: Session, suite: SuiteStore, version: str | None) -> dict[str, Case]:
    if version is None:
        criteria = current_criteria(session, suite)
        cases = [content(r, r.approved_revision) for r in case_rows(session, suite, IN_SET)]
    else:
        stored, rows = (
            _version(session, suite, version),
            {r.id: r for r in case_rows(session, suite)},
        )
        criteria = Manifest.model_validate(stored.manifest).criteria or []
        cases = [
            content(rows[name], revision).model_copy(update={"split": side, "family": family})
            for name, (revision, side, family) in stored.members.items()
        ]
    return {case.id: with_criteria(case, criteria) for case in cases}
