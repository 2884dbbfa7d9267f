"""Recognising erased logs and cases when a file brings them back, by keyed hashes alone."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.files.tables.table import parse_json_cell
from evalcore.logs.hashing import KeyedHash
from evalcore.logs.log import Log
from evalcore.logs.redact import DEFAULT, Redactor, unchanged
from evalcore.store.scrubbers import TOMBSTONE
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, RevisionRow, State, TombstoneRow
from evalcore.text import as_text, strings_in

SHORTEST_UNIQUE = 12
"""A message of fewer characters, such as "thank you", could be anyone's."""


class Tombstones:
    """What a suite remembers of the messages and the case ids that were erased from it."""

    def __init__(self, session: Session, suite: Suite) -> None:
        self._suite = suite
        rows = session.scalars(select(TombstoneRow).filter_by(suite_key=suite.key)).all()
        self._messages = {row.message for row in rows if row.companion}
        self._unique = {row.message for row in rows if not row.companion}
        self._companions = {row.companion for row in rows}
        erased = select(CaseRow.id, RevisionRow.content).join(RevisionRow)
        erased = erased.where(CaseRow.suite_key == suite.key, CaseRow.state == State.ERASED)
        self._new_ids = {
            content["metadata"][TOMBSTONE]: name for name, content in session.execute(erased)
        }
        # Release 0.1.0 kept no hash of an erased case's message, and gave its id out again.
        self._known_by_id = self._new_ids.keys() - self._messages
        if self._known_by_id:
            in_use = session.scalars(select(CaseRow.id).filter_by(suite_key=suite.key))
            self._known_by_id -= set(map(self.of_id, in_use))

    @cached_property
    def _keyed(self) -> KeyedHash:
        return KeyedHash.of_workspace(self._suite.workspace)

    def of_id(self, case_id: str) -> str:
        return self._keyed.of(f"case {case_id}".encode())

    def of_message(self, message: str) -> str:
        """Hash a message as the built-in redaction leaves it, whatever was stored."""
        return self._keyed.of(b"message " + DEFAULT(message).strip().encode(errors="replace"))

    def unique_row(self, message: str) -> TombstoneRow:
        """Make the tombstone of a message that nobody else said, which bars cases and results."""
        return TombstoneRow(suite_key=self._suite.key, message=self.of_message(message))

    def log_row(self, message: str, companion: str) -> TombstoneRow:
        """Make a tombstone that bars rows with this message and a cell with this `of_user` hash."""
        row = self.unique_row(message)
        row.companion = self._together(row.message, companion)
        return row

    def case_row(self, case_id: str, message: Any) -> TombstoneRow:
        """Make a tombstone that bars a case with this id and this message, whoever else said it."""
        mark = self.of_id(case_id)
        companion = self._together(mark, self._of_input(message))
        return TombstoneRow(suite_key=self._suite.key, message=mark, companion=companion)

    def new_id(self, case_id: str) -> str | None:
        """Return the id that a case was given when it was erased, if it was."""
        return self._new_ids.get(self.of_id(case_id)) if self._new_ids else None

    def id_of_copy(self, case_id: str) -> str:
        """Return a new id for an erased result or verdict whose case the suite never had."""
        return f"erased-{self.of_id(case_id)[:8]}"

    def has_message(self, *values: Any) -> bool:
        """Whether these JSON values hold an erased message that nobody else had said."""
        return bool(self._unique) and any(
            self.of_message(text) in self._unique for text in strings_in(list(values))
        )

    def has_case(self, case: Mapping[str, Any]) -> bool:
        """Whether a case, as a file holds it, is a copy of an erased one.

        It has that case's id and message, or a message that nobody else had said. An id alone
        proves nothing, since another file can have a case `1` too.
        """
        if self._new_ids and (mark := self.of_id(as_text(case.get("id")))) in self._new_ids:
            together = self._together(mark, self._of_input(case.get("input")))
            if together in self._companions or mark in self._known_by_id:
                return True
        return self.has_message(case.get("input"), case.get("history"))

    def has_log(self, log: Log, redactor: Redactor | None) -> bool:
        """Whether a row holds an erased log, whichever of its columns were mapped to what."""
        if not self._messages:
            return False
        row = [log.id, log.user, log.conversation, log.model, log.error, log.output, log.extra]
        cells = set(_cells([*row, *log.question.values()]))
        cells |= set(map(redactor or unchanged, cells))
        marks = self._messages.intersection(map(self.of_message, cells))
        return any(self._bars(mark, cells) for mark in marks)

    def _bars(self, mark: str, cells: Iterable[str]) -> bool:
        together = (self._together(mark, self._keyed.of_user(cell)) for cell in cells)
        return not self._companions.isdisjoint(together)

    def _of_input(self, message: Any) -> str:
        return self.of_message(" ".join(sorted(_cells(message))))

    def _together(self, mark: str, companion: str) -> str:
        return self._keyed.of(f"{mark} {companion}".encode())


def main_text(message: Any) -> str:
    """Return the text by which a message is known: itself, or the longest of a structured one."""
    return max(strings_in(message), key=len, default="")


def _cells(value: Any) -> Iterator[str]:
    """Yield every string and whole number in a row, also from cells that hold JSON."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells(item)
    elif isinstance(value, str | int):
        yield str(value)
        if (inner := parse_json_cell(value)) is not value:
            yield from _cells(inner)
