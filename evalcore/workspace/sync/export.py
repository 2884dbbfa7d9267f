"""Writing the approved set as `golden.json`, `holdout.json` and `manifest.json`."""

import hashlib
import io
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.disk import json_bytes, parse_json, read_text, write_together
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.text import count
from evalcore.formats.golden import GOLDEN, HOLDOUT, MANIFEST, golden_bytes
from evalcore.formats.manifest import CategoryEntry, Counts, Manifest, TopicCoverage
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.families import join_histories, link_histories
from evalcore.workspace.cases.holdout import log_access
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    CaseRow,
    CategoryRow,
    DecisionRow,
    LogRow,
    TopicRow,
    VersionRow,
)
from evalcore.workspace.sync.ledger import ledger
from evalcore.workspace.topics.categories.catalogue import active_categories


@dataclass(frozen=True)
class Export:
    """The contents of an export. `splits` has the bytes of each split's file, by file name."""

    manifest: Manifest
    splits: dict[str, bytes]
    cases: list[Case]

    @classmethod
    def of(cls, cases: Iterable[Case], manifest: Manifest) -> Self:
        """Serialize cases into their splits' files, and put the files' hash in the manifest."""
        split_by_file = {GOLDEN: "dev", HOLDOUT: "holdout"}
        every = list(cases)
        splits = {
            n: golden_bytes(c for c in every if c.split == s) for n, s in split_by_file.items()
        }
        content_hash = hashlib.sha256(splits[GOLDEN] + splits[HOLDOUT]).hexdigest()
        return cls(manifest.model_copy(update={"content_hash": content_hash}), splits, every)

    @property
    def document(self) -> dict[str, object]:
        """The manifest as JSON."""
        return self.manifest.model_dump(mode="json", exclude_none=True)

    @property
    def files(self) -> dict[str, bytes]:
        return self.splits | {MANIFEST: json_bytes(self.document)}

    def save(self, folder: Path) -> None:
        """Write the export's files to a folder, all or none."""
        write_together({folder / name: data for name, data in self.files.items()})

    def zipped(self) -> bytes:
        return zip_files(self.files)


def export(suite: SuiteStore, by: str, gate: PersonalDataGate | None = None) -> Export:
    """Check the golden set for personal data and export it, as a new version if it has changed."""
    checked = preview(suite)
    (gate or PersonalDataGate()).check(suite, checked.cases, checked.manifest)
    with suite.writing() as session:
        exported, _ = record_version(session, suite, require_reviewer(by))
        if (exported.splits, exported.document) != (checked.splits, checked.document):
            raise InputError("The set changed while it was being checked. Export it again.")
        log_export(session, suite, exported, by)
    return exported


def preview(suite: SuiteStore) -> Export:
    """Build an export of the current set, without checking it or recording a version."""
    link_histories(suite)
    with suite.reading() as session:
        return _snapshot(session, suite)[0]


def log_export(session: Session, suite: SuiteStore, exported: Export, by: str) -> None:
    """Record in the held-out access log that someone exported a version."""
    held = count(exported.manifest.counts.holdout, "held-out case")
    log_access(session, suite, by, f"Version {exported.manifest.version}, with {held}", "An export")


def last_approvers(suite: SuiteStore) -> dict[str, str]:
    """Map each case's id to whoever last approved anything in it, such as a verdict."""
    approvals = select(CaseRow.id, DecisionRow.by).join(DecisionRow).order_by(DecisionRow.key)
    approvals = approvals.where(DecisionRow.action == "approved", ~DecisionRow.undone)
    with suite.reading() as session:
        return dict(session.execute(approvals.where(CaseRow.suite_key == suite.key)).all())


def stale_files(suite: SuiteStore, folder: Path) -> list[str]:
    """List the files in a folder that an export would change, ignoring traffic statistics."""

    def comparable(name: str, text: str) -> object:
        document = parse_json(text, name)
        if name != MANIFEST or not isinstance(document, dict):
            return json_bytes(document)
        return document.get("content_hash"), document.get("ledger")

    def is_current(name: str, data: bytes) -> bool:
        try:
            return comparable(name, read_text(folder / name)) == comparable(name, data.decode())
        except InputError:
            return False

    return [name for name, data in preview(suite).files.items() if not is_current(name, data)]


def record_version(
    session: Session, suite: SuiteStore, by: str, at_least: int = 1
) -> tuple[Export, VersionRow]:
    """Return the current set's export and version, creating the version if the set has changed."""
    join_histories(session, suite)
    exported, rows, last = _snapshot(session, suite, at_least)
    if last is None:
        last = VersionRow(
            suite_key=suite.key,
            number=exported.manifest.version,
            content_hash=exported.manifest.content_hash,
            members={row.id: [row.approved_revision, row.split, row.family] for row in rows},
            by=by,
        )
        session.add(last)
    if not last.name:
        last.manifest = exported.document
    return exported, last


def zip_files(files: dict[str, bytes]) -> bytes:
    """Return a zip archive of these files, with the same bytes for the same input."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # Its default date keeps the bytes stable.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _snapshot(
    session: Session, suite: SuiteStore, at_least: int = 1
) -> tuple[Export, list[CaseRow], VersionRow | None]:
    """Return the current set's export, its case rows, and its version if one is recorded."""
    rows = sorted(case_rows(session, suite, IN_SET), key=lambda row: row.id)
    if not rows:
        raise CannotMeasureError("No case is approved yet, so there is nothing to export.")
    criteria = current_criteria(session, suite)
    cases = [with_criteria(content(row, row.approved_revision), criteria) for row in rows]
    manifest = Manifest(
        suite=suite.name,
        version=0,
        content_hash="",
        settings=suite.row(session).profile,
        counts=counts_of(cases),
        topics=_coverage(session, suite),
        categories=_categories(session, suite) or None,
        criteria=criteria or None,
        ledger=ledger(session, suite, rows),
    )
    exported, versions = (
        Export.of(cases, manifest),
        select(VersionRow).filter_by(suite_key=suite.key),
    )
    last = session.scalar(versions.order_by(VersionRow.number.desc()).limit(1))
    if not last or last.content_hash != exported.manifest.content_hash:
        exported.manifest.version = max(at_least, last.number + 1 if last else 1)
        return exported, rows, None
    if not manifest.topics:  # A suite that was rebuilt from an export has no logs.
        exported.manifest.topics = Manifest.model_validate(last.manifest).topics
    exported.manifest.version, exported.manifest.version_name = last.number, last.name
    return exported, rows, last


def counts_of(cases: list[Case]) -> Counts:
    """Count cases in total, and by split, kind and category."""
    splits = Counter(case.split for case in cases)
    return Counts(
        total=len(cases),
        dev=splits["dev"],
        holdout=splits["holdout"],
        by_kind=Counter(sorted(case.kind for case in cases)),
        by_category=Counter(sorted(case.category for case in cases)),
    )


def _categories(session: Session, suite: SuiteStore) -> list[CategoryEntry]:
    rows = session.scalars(select(CategoryRow).where(active_categories(suite)))
    entries = (CategoryEntry.model_validate(row, from_attributes=True) for row in rows)
    return sorted(entries, key=lambda entry: entry.name)


def _coverage(session: Session, suite: SuiteStore) -> list[TopicCoverage]:
    """Return each topic's share of traffic and number of approved cases."""
    covered = select(LogRow.topic_key, func.count()).join(CaseRow).group_by(LogRow.topic_key)
    cases = dict(session.execute(covered.where(CaseRow.suite_key == suite.key, IN_SET)).all())
    wanted = select(TopicRow).where(suite.live_topics, ~TopicRow.ignored).order_by(TopicRow.id)
    topics = session.scalars(wanted).all()
    logs = sum(topic.size for topic in topics)
    return [
        TopicCoverage(
            name=topic.name,
            theme=topic.theme,
            logs=topic.size,
            traffic=round(topic.size / logs, 4),
            cases=cases.get(topic.key, 0),
        )
        for topic in topics
    ]
