"""Versions of the golden set: freezing one under a name, comparing two, and re-exporting one."""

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
    """Record the current golden set as a named version."""
    name = " ".join(name.split())
    if not name or name.isdecimal():
        raise InputError("A version needs a name that is not just a number, such as 2026-Q4.")
    with suite.writing() as session:
        if session.scalar(select(VersionRow.key).filter_by(suite_key=suite.key, name=name)):
            raise InputError(f"There is already a version named {name!r}.")
        exported, row = record_version(session, suite, require_reviewer(by))
        if row.name:
            raise InputError(f"The set has not changed since it was frozen as {row.name!r}.")
        row.name, row.note, row.by, row.at = name, note.strip(), require_reviewer(by), now()
        exported.manifest.version_name = name
        row.manifest = exported.document
        suite.note(session, row.by, "froze a version", name, row.note)
        return Version.of(row)


def list_versions(suite: SuiteStore) -> list[Version]:
    """List the versions, newest first."""
    rows = select(VersionRow).filter_by(suite_key=suite.key).order_by(VersionRow.number.desc())
    with suite.reading() as session:
        return list(map(Version.of, session.scalars(rows.options(defer(VersionRow.manifest)))))


def export_version(
    suite: SuiteStore, version: str, by: str, gate: PersonalDataGate | None = None
) -> Export:
    """Export a version again, with the same bytes unless personal data has since been erased."""
    exported = preview_version(suite, version)
    (gate or PersonalDataGate()).check(suite, exported.cases, exported.manifest, version)
    with suite.writing() as session:
        log_export(session, suite, exported, by)
    return exported


def preview_version(suite: SuiteStore, version: str) -> Export:
    """Build the export of a version, without checking it for personal data.

    If an earlier release let a dev case reveal a held-out question, the current splits are used.
    """
    link_histories(suite)
    with suite.reading() as session:
        manifest = Manifest.model_validate(_version(session, suite, version).manifest)
        cases = list(_version_cases(session, suite, version).values())
        if shows_held_out_question(cases):
            rows = {row.id: row for row in case_rows(session, suite)}
            splits = ({"split": rows[c.id].split, "family": rows[c.id].family} for c in cases)
            cases = [case.model_copy(update=new) for case, new in zip(cases, splits, strict=True)]
            manifest.counts = counts_of(cases)
    return Export.of(cases, manifest)


def dev_split(suite: SuiteStore, version: str | None = None) -> list[Case]:
    """Return the dev cases of a version or of the current set, sorted by id, except erased ones."""
    link_histories(suite)
    with suite.reading() as session:
        members = _version_cases(session, suite, version)
    cases = (members[name] for name in sorted(members.keys() - held_out_ids(suite)))
    return [case for case in cases if case.split == "dev" and case.input != ERASED]


def compare_versions(suite: SuiteStore, older: str, newer: str | None = None) -> VersionDifference:
    """Compare two versions, by name or number. With no `newer`, compare with the current set."""
    with suite.reading() as session:
        a, b = _version_cases(session, suite, older), _version_cases(session, suite, newer)
    differing = {
        name for name in a.keys() | b.keys() if _serialized(a.get(name)) != _serialized(b.get(name))
    }
    hidden = differing & held_out_ids(suite)
    shown = sorted(differing - hidden)
    return VersionDifference(
        added=[b[name] for name in shown if name not in a],
        removed=[a[name] for name in shown if name not in b],
        changed={name: changes(a[name], b[name]) for name in shown if name in a and name in b},
        held_out=len(hidden),
    )


def _serialized(case: Case | None) -> str | None:
    return case.model_dump_json() if case else None


def _version(session: Session, suite: SuiteStore, version: str) -> VersionRow:
    """Load a version by its name or number. Raise InputError if there is none."""
    by_number = version.isdecimal() and len(version) < 9
    which = VersionRow.number == int(version) if by_number else VersionRow.name == version
    row = session.scalar(select(VersionRow).filter_by(suite_key=suite.key).where(which))
    if row is None:
        listed = remedy(terminal="`evalcore versions list` shows them.", app="Export lists them.")
        raise InputError(f"There is no version {version!r}. {listed}")
    return row


def _version_cases(session: Session, suite: SuiteStore, version: str | None) -> dict[str, Case]:
    """Return the cases of a version, or of the current set if it is None, by id."""
    if version is None:
        criteria = current_criteria(session, suite)
        cases = [content(r, r.approved_revision) for r in case_rows(session, suite, IN_SET)]
    else:
        stored = _version(session, suite, version)
        rows = {row.id: row for row in case_rows(session, suite)}
        criteria = Manifest.model_validate(stored.manifest).criteria or []
        cases = [
            content(rows[name], revision).model_copy(update={"split": split, "family": family})
            for name, (revision, split, family) in stored.members.items()
        ]
    return {case.id: with_criteria(case, criteria) for case in cases}
