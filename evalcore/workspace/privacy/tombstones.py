"""Recognising erased or renamed content in an imported file, from keyed hashes alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import Text, select, type_coerce
from sqlalchemy.orm import Session

from evalcore.core.cases import FAILURE_MODE, Case, id_digest
from evalcore.core.text import as_text, strings_in
from evalcore.formats.tables.table import parse_json_cell
from evalcore.workspace.logs.log import Log
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor, unchanged
from evalcore.workspace.store.personal_data import Rewrites
from evalcore.workspace.store.scrubbers import TOMBSTONE, case_references
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    CaseRow,
    ReplacementRow,
    RevisionRow,
    State,
    TombstoneRow,
)

MIN_UNIQUE_LENGTH = 12
"""A message of fewer characters, such as "thank you", could be anyone's."""


class Tombstones:
    """The hashes of a suite's erased or replaced messages, case ids and names."""

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self._suite = suite
        rows = session.scalars(select(TombstoneRow).filter_by(suite_key=suite.key)).all()
        self._messages = {row.message for row in rows if row.companion}
        self._unique = {row.message for row in rows if not row.companion}
        self._companions = {row.companion for row in rows}
        replaced = select(ReplacementRow.former, ReplacementRow.current)
        self._replaced = dict(session.execute(replaced.filter_by(suite_key=suite.key)).all())
        cases = select(CaseRow.id, RevisionRow.content).filter_by(suite_key=suite.key)
        cases = cases.join(RevisionRow).order_by(CaseRow.key.desc())
        erased = session.execute(cases.where(CaseRow.state == State.ERASED))
        self._erased_id_hashes = {name: content["metadata"][TOMBSTONE] for name, content in erased}
        self._new_ids = {hashed: name for name, hashed in self._erased_id_hashes.items()}
        is_renamed = type_coerce(RevisionRow.content, Text).contains('"renamed_from"')
        self._renamed_from: dict[str, list[str]] = {
            name: content.get("renamed_from", [])
            for name, content in session.execute(cases.where(is_renamed))
        }
        self._categories: dict[str, str] = {}
        """Each case's category by its id, read only if anything was renamed."""
        self._renamed = {old: name for name, own in self._renamed_from.items() for old in own}
        # Release 0.1.0 kept no hash of an erased case's message, and reused its id.
        self._known_by_id = self._new_ids.keys() - self._messages
        if self._known_by_id or self._renamed or self._replaced:
            in_use = select(CaseRow.id, CaseRow.category).filter_by(suite_key=suite.key)
            self._categories = dict(session.execute(in_use).all())
        self._category_names = set(self._categories.values())
        if self._known_by_id:
            self._known_by_id -= set(map(self.of_id, self._categories))

    @cached_property
    def _keyed(self) -> KeyedHash:
        return KeyedHash.of_workspace(self._suite.workspace)

    def of_id(self, case_id: str) -> str:
        """Return the keyed hash of a case id."""
        return self._keyed.of(f"case {case_id}".encode())

    def of_message(self, message: str) -> str:
        """Return the keyed hash of a message after the built-in redaction."""
        return self._keyed.of(b"message " + DEFAULT(message).strip().encode(errors="replace"))

    def unique_row(self, message: str) -> TombstoneRow:
        """Make the tombstone that blocks any case or result containing this unique message."""
        return TombstoneRow(suite_key=self._suite.key, message=self.of_message(message))

    def log_row(self, message: str, companion: str) -> TombstoneRow:
        """Make the tombstone that blocks log rows with this message and a cell with this hash.

        `companion` is the `KeyedHash.of_user` hash of the erased log's user or id.
        """
        row = self.unique_row(message)
        row.companion = self._hash_pair(row.message, companion)
        return row

    def case_row(self, case_id: str, message: Any) -> TombstoneRow:
        """Make the tombstone that blocks a case with both this id and this message."""
        hashed = self.of_id(case_id)
        companion = self._hash_pair(hashed, self._hash_input(message))
        return TombstoneRow(suite_key=self._suite.key, message=hashed, companion=companion)

    def new_id(self, case_id: str) -> str | None:
        """Return the id that a case was given when it was erased or renamed, or else None."""
        erased = self._new_ids.get(self.of_id(case_id)) if self._new_ids else None
        return erased or self._new_id_by_renaming(case_id)

    def current_id(self, case_id: str) -> str:
        """Return the id that a renamed case has now. Any other id is returned as it is."""
        new_id = self._new_id_by_renaming(case_id) or case_id
        return case_id if new_id in self._erased_id_hashes else new_id

    def current_text(self, text: str) -> str:
        """Return what replaced an id, a name or a wording. Any other text is returned as it is."""
        replaced = self._replacements_of("name", [text]) | self._replacements_of("wording", [text])
        return self.new_id(text) or replaced.get(text, text)

    def current(self, case: Case) -> Case:
        """Return an imported case with its former ids, names and wordings brought up to date."""
        if not (self._renamed or self._replaced or self._new_ids):
            return case
        fields = case.to_json()
        return Case.model_validate(case_references(fields, self.replacements_in([fields])))

    def replacements_in(self, cases: Sequence[Mapping[str, Any]]) -> Rewrites:
        """Return the rewrites that bring these cases from a file up to date.

        A case with an erased case's id keeps the id, since only `has_case` can tell if it is a
        copy.
        """
        ids = {as_text(case.get("id")) for case in cases}
        references = [[case.get("family"), case.get("metadata")] for case in cases]
        new_ids = {name: self.new_id(name) for name in set(strings_in(references)) - ids}
        new_ids |= {name: new for name in ids if (new := self.current_id(name)) not in ids}
        criteria = [[case.get("shared_criteria"), _failure_mode(case)] for case in cases]
        own = (c for c in cases if self.current_id(as_text(c.get("id"))) in self._categories)
        categories = {as_text(case.get("category")) for case in own}
        return Rewrites(
            new_ids={old: new for old, new in new_ids.items() if new},
            renamed_from=self._renamed_from,
            new_names=self._replacements_of("name", categories - self._category_names),
            new_wordings=self._replacements_of("wording", strings_in(criteria)),
        )

    def replacement_rows(self, rewrites: Rewrites) -> Iterator[ReplacementRow]:
        """Yield the rows that record replaced names and wordings, for `replacements_in`."""
        for kind, texts in (("name", rewrites.new_names), ("wording", rewrites.new_wordings)):
            for old, new in texts.items():
                former = self._hash_text(kind, old)
                yield ReplacementRow(suite_key=self._suite.key, former=former, current=new)

    def id_of_copy(self, case_id: str) -> str:
        """Return a new id for an erased result or verdict whose case the suite never had."""
        return f"erased-{self.of_id(case_id)[:8]}"

    def has_message(self, *values: Any) -> bool:
        """Whether these JSON values contain an erased message that nobody else had sent."""
        hashes = map(self.of_message, strings_in(list(values)))
        return bool(self._unique) and not self._unique.isdisjoint(hashes)

    def has_case(self, case: Mapping[str, Any]) -> bool:
        """Whether a case from a file is a copy of an erased case.

        A copy has the erased case's id and message, or an erased message that nobody else had sent.
        An id alone proves nothing, since another file can have a case `1` too.
        """
        if self._new_ids and (
            hashed := self._erased_id_hashes.get(self.new_id(as_text(case.get("id"))) or "")
        ):
            pair = self._hash_pair(hashed, self._hash_input(case.get("input")))
            if pair in self._companions or hashed in self._known_by_id:
                return True
        return self.has_message(case.get("input"), case.get("history"))

    def has_log(self, log: Log, redactor: Redactor | None) -> bool:
        """Whether an imported log is an erased one, however its columns were mapped."""
        if not self._messages:
            return False
        row = [log.id, log.user, log.conversation, log.model, log.error, log.output, log.extra]
        cells = set(_cells([*row, *log.question.values()]))
        cells |= set(map(redactor or unchanged, cells))
        hashes = self._messages.intersection(map(self.of_message, cells))
        pairs = (self._hash_pair(h, self._keyed.of_user(cell)) for h in hashes for cell in cells)
        return not self._companions.isdisjoint(pairs)

    def _new_id_by_renaming(self, case_id: str) -> str | None:
        return None if case_id in self._categories else self._renamed.get(id_digest(case_id))

    def _replacements_of(self, kind: str, texts: Iterable[str]) -> dict[str, str]:
        """Return the recorded replacement of each of these names or wordings that has one."""
        hashes = (
            {text: self._hash_text(kind, text) for text in set(texts)} if self._replaced else {}
        )
        return {
            text: self._replaced[hashed]
            for text, hashed in hashes.items()
            if hashed in self._replaced
        }

    def _hash_text(self, kind: str, text: str) -> str:
        return self._keyed.of(f"{kind} {text}".encode(errors="replace"))

    def _hash_input(self, message: Any) -> str:
        return self.of_message(" ".join(sorted(_cells(message))))

    def _hash_pair(self, hashed: str, companion: str) -> str:
        return self._keyed.of(f"{hashed} {companion}".encode())


def main_text(message: Any) -> str:
    """Return a message's text or, for a structured message, its longest string."""
    return max(strings_in(message), key=len, default="")


def _failure_mode(case: Mapping[str, Any]) -> Any:
    metadata = case.get("metadata")
    return metadata.get(FAILURE_MODE) if isinstance(metadata, dict) else None


def _cells(value: Any) -> Iterator[str]:
    """Yield every string and whole number in a row, also from cells that hold JSON."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells(item)
    elif isinstance(value, str | int):
        yield str(value)
        if (inner := parse_json_cell(value)) is not value:
            yield from _cells(inner)
