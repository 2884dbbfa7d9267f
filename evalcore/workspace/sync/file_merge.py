"""Merging a case of an exported file, which people may have edited in git, into the suite.

The merge is the three-way one that spreadsheets have. Its base is the revision that was exported,
which the manifest's ledger names by its hash. Whatever an import then finds in the file is kept as
a revision too, a "file state", and becomes the base of the next import. So a file that is imported
twice proposes its edits once, and an edit that a reviewer turned down doesn't come back.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.formats.manifest import Manifest
from evalcore.workspace.cases.differences import Merge, changed_fields
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS
from evalcore.workspace.cases.records import (
    IN_FILE,
    REVIEW,
    RevisionSource,
    add_revision,
    content,
    merge_into,
    same,
    source_of,
)
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.replacement import replaced_case
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, RevisionRow, VersionRow
from evalcore.workspace.sync.ledger import approval_hash

EXPORTED_AGAIN = "Exported again."


@dataclass(frozen=True)
class FileEdit:
    """A file's version of an exported case. `case` is None if the file no longer has the case."""

    row: CaseRow
    case: Case | None
    exported: int
    """The revision that the file was exported with."""

    @property
    def _states(self) -> list[RevisionRow]:
        """The states in which imports and exports have seen this file's case, oldest first."""
        sources = ((each, source_of(each)) for each in self.row.revisions)
        return [each for each, source in sources if source.in_file and source.base == self.exported]

    @property
    def _last_seen(self) -> int:
        """The revision that the file's case was last known to equal."""
        return self._states[-1].number if self._states else self.exported

    @property
    def base(self) -> int:
        """The revision to merge from. While a clash waits for a person, that is the clash's own."""
        draft = REVIEW.draft(self.row)
        is_clash = draft and draft.by == IN_FILE
        return REVIEW_DRAFTS.open(self.row).draft.revision if is_clash else self._last_seen

    @property
    def is_edited(self) -> bool:
        """Whether the file's case has been changed since it was exported, even if back again."""
        was_edited = bool(self._states) and self._states[-1].why != EXPORTED_AGAIN
        return was_edited or self.case is None or not same(self.case, self._content(self.exported))

    @property
    def is_new(self) -> bool:
        """Whether the file has a change that no import has seen."""
        was_deleted = bool(self._states) and source_of(self._states[-1]).in_file == "deleted"
        if self.case is None:
            return not was_deleted
        return not same(self.case, self._content(self._last_seen))

    @property
    def merge(self) -> Merge:
        """The file's edits, applied to the case's latest revision."""
        row = self.row
        return merge_into(row, self.case or content(row), self._content(self.base), row.revision)

    def record(self, by: str, why: str) -> None:
        """Keep the file's case as a revision that is not current."""
        source = RevisionSource(
            self.exported, set_aside=True, in_file="present" if self.case else "deleted"
        )
        add_revision(self.row, self.case or self._content(self.exported), by, why, source)

    def _content(self, revision: int) -> Case:
        return _without_replaced_names(self.row, content(self.row, revision))


@dataclass(frozen=True)
class Exports:
    """Which revisions of each case the suite has exported, and which a file's manifest names."""

    revisions: Mapping[str, set[int]]
    hashes: Mapping[str, str]

    @classmethod
    def of(cls, session: Session, suite: SuiteStore, manifest: Manifest | None) -> Self:
        revisions = defaultdict(set)
        for members in session.scalars(select(VersionRow.members).filter_by(suite_key=suite.key)):
            for name, (revision, *_) in members.items():
                revisions[name].add(revision)
        listed = manifest.ledger.cases if manifest else {}
        return cls(revisions, {name: approval.hash for name, approval in listed.items()})

    def named_by_manifest(self, row: CaseRow) -> int | None:
        """Return the revision of a case that the manifest lists, if the suite has it."""
        if row.id not in self.hashes:
            return None
        exported = self.revisions.get(row.id, set())
        own = (each.number for each in row.revisions if not source_of(each).in_file)
        likeliest_first = sorted(own, key=lambda n: (n in exported, n), reverse=True)
        matching = (
            n for n in likeliest_first if approval_hash(content(row, n)) == self.hashes[row.id]
        )
        return next(matching, None)

    def edit_of(self, row: CaseRow, case: Case) -> FileEdit | None:
        """Pair a file's case with the revision it was exported as. Return None if it never was.

        Without a manifest, that is taken to be the exported revision that is most like it.
        """
        case = _without_replaced_names(row, case)

        def distance(revision: int) -> tuple[int, int]:
            earlier = _without_replaced_names(row, content(row, revision))
            return len(changed_fields(earlier, case)), -revision

        exported = self.named_by_manifest(row)
        exported = exported or min(self.revisions.get(row.id, ()), key=distance, default=None)
        return FileEdit(row, case, exported) if exported else None

    def deletions(self, absent: Iterable[CaseRow]) -> list[FileEdit]:
        """Of the cases that the files lack, return those that were exported with them."""
        found = ((row, self.named_by_manifest(row)) for row in absent if row.approved_revision)
        return [FileEdit(row, None, exported) for row, exported in found if exported]


def _without_replaced_names(row: CaseRow, case: Case) -> Case:
    """Apply the names that a reviewer replaced in a case, so that no file brings one back."""
    return replaced_case(case, content(row), Scan.of(row)) if row.scan else case
