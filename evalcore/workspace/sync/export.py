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
from evalcore.workspace.store.tables import CaseRow, CategoryRow, LogRow, TopicRow, VersionRow
from evalcore.workspace.sync.ledger import ledger
from evalcore.workspace.topics.categories.catalogue import listed


@dataclass(frozen=True)
class Export:
    manifest: Manifest
    splits: dict[str, bytes]
    cases: list[Case]

    @classmethod
    def of(cls, cases: Iterable[Case], manifest: Manifest) -> Self:
        """Make the files of these cases, with a manifest that has their hash."""
        sides = {GOLDEN: "dev", HOLDOUT: "holdout"}
        every = list(cases)
        splits = {n: golden_bytes(c for c in every if c.split == s) for n, s in sides.items()}
        content_hash = hashlib.sha256(splits[GOLDEN] + splits[HOLDOUT]).hexdigest()
        return cls(manifest.model_copy(update={"content_hash": content_hash}), splits, every)

    @property
    def document(self) -> dict[str, object]:
        return self.manifest.model_dump(mode="json", exclude_none=True)

    @property
    def files(self) -> dict[str, bytes]:
        return self.splits | {MANIFEST: json_bytes(self.document)}

    def save(self, folder: Path) -> None:
        write_together({folder / name: data for name, data in self.files.items()})

    def zipped(self) -> bytes:
        return zipped(self.files)


def export(suite: SuiteStore, by: str, gate: PersonalDataGate | None = None) -> Export:
    """Export the set. The version goes up by one whenever the content has changed."""
    checked = preview(suite)
    (gate or PersonalDataGate()).check(suite, checked.cases, checked.manifest)
    with suite.writing() as session:
        done, _ = record_version(session, suite, require_reviewer(by))
        if (done.splits, done.document) != (checked.splits, checked.document):
            raise InputError("The set changed while it was being checked. Export it again.")
        log_export(session, suite, done, by)
    return done


def preview(suite: SuiteStore) -> Export:
    """Return what an export would hold now, and record no version. It has passed no gate."""
    link_histories(suite)
    with suite.reading() as session:
        return _snapshot(session, suite)[0]


def log_export(session: Session, suite: SuiteStore, done: Export, by: str) -> None:
    held = count(done.manifest.counts.holdout, "held-out case")
    log_access(session, suite, by, f"Version {done.manifest.version}, with {held}", "An export")


def stale_files(suite: SuiteStore, folder: Path) -> list[str]:
    """Name the files that an export would change. New traffic alone outdates no manifest."""

    def essence(name: str, text: str) -> object:
        document = parse_json(text, name)
        if name != MANIFEST or not isinstance(document, dict):
            return json_bytes(document)
        return document.get("content_hash"), document.get("ledger")

    def is_current(name: str, data: bytes) -> bool:
        try:
            return essence(name, read_text(folder / name)) == essence(name, data.decode())
        except InputError:
            return False

    return [name for name, data in preview(suite).files.items() if not is_current(name, data)]


def record_version(
    session: Session, suite: SuiteStore, by: str, at_least: int = 1
) -> tuple[Export, VersionRow]:
    join_histories(session, suite)
    done, rows, last = _snapshot(session, suite, at_least)
    if last is None:
        last = VersionRow(
            suite_key=suite.key,
            number=done.manifest.version,
            content_hash=done.manifest.content_hash,
            members={row.id: [row.approved_revision, row.split, row.family] for row in rows},
            by=by,
        )
        session.add(last)
    if not last.name:
        last.manifest = done.document
    return done, last


def zipped(files: dict[str, bytes]) -> bytes:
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
    """Return the set as it is now, with its rows, and its version if it has one already."""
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
    done, versions = Export.of(cases, manifest), select(VersionRow).filter_by(suite_key=suite.key)
    last = session.scalar(versions.order_by(VersionRow.number.desc()).limit(1))
    if not last or last.content_hash != done.manifest.content_hash:
        done.manifest.version = max(at_least, last.number + 1 if last else 1)
        return done, rows, None
    if not manifest.topics:  # A suite that was rebuilt from an export has no logs.
        done.manifest.topics = Manifest.model_validate(last.manifest).topics
    done.manifest.version, done.manifest.version_name = last.number, last.name
    return done, rows, last


def counts_of(cases: list[Case]) -> Counts:
    sides = Counter(case.split for case in cases)
    return Counts(
        total=len(cases),
        dev=sides["dev"],
        holdout=sides["holdout"],
        by_kind=Counter(sorted(case.kind for case in cases)),
        by_category=Counter(sorted(case.category for case in cases)),
    )


def _categories(session: Session, suite: SuiteStore) -> list[CategoryEntry]:
    rows = session.scalars(select(CategoryRow).where(listed(suite)))
    entries = (CategoryEntry.model_validate(row, from_attributes=True) for row in rows)
    return sorted(entries, key=lambda entry: entry.name)


def _coverage(session: Session, suite: SuiteStore) -> list[TopicCoverage]:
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
