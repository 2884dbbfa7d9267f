"""Deciding whose a case is when it has no key to a log, as after an undone import or a restore."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.erasure.subject import Subject
from evalcore.errors import InputError
from evalcore.golden.proposing.cutting import TURN
from evalcore.golden.records import STARTER, case_rows, content
from evalcore.logs.tombstones import SHORTEST_UNIQUE
from evalcore.messages import read_messages, user_texts
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, LogRow, State
from evalcore.text import as_text, digest

NAMED = "It was chosen for erasure."
UNDONE = "It was made from a log of this user, whose import was undone."
SAME_CONVERSATION = "It was made from the same conversation."
SOLE_SOURCE = "It was made from a log that is not recorded, and only these logs have its message."


def orphans_of(
    session: Session, suite: Suite, subject: Subject, logs: Sequence[LogRow]
) -> dict[int, str]:
    """Return the keys of the subject's cases that have no log, each with why it is theirs."""
    rows = case_rows(session, suite, CaseRow.log_key.is_(None), CaseRow.state != State.ERASED)
    if unknown := set(subject.cases).difference(row.name for row in rows):
        raise InputError(f"There is no case {min(unknown)!r} without a log. Erase a case's log.")
    questions = [_Questions(log) for log in logs]

    def reason(row: CaseRow) -> str | None:
        if row.name in subject.cases:
            return NAMED
        if row.former_user in subject.users:
            return UNDONE
        cases = [content(row, revision.number) for revision in row.revisions]
        asked = [digest(case.input, case.history) for case in cases]
        sources = [each.log for each in questions if any(map(each.could_give, cases, asked))]
        if any(log.user and log.user == row.former_user for log in sources):
            return UNDONE
        if any(
            not _is_another_users(row, log) and log.conversation == row.conversation
            for log in sources
        ):
            return SAME_CONVERSATION
        unsettled = [log for log in sources if not _is_comparable(row, log)]
        return SOLE_SOURCE if unsettled and _are_sole(session, suite, unsettled, logs) else None

    return {row.key: why for row in rows if (why := reason(row))}


class _Questions:
    """The questions that a case could have taken from one log."""

    def __init__(self, log: LogRow) -> None:
        self.log, self._last = log, digest(log.input, log.history)
        self._earlier = {
            digest(turn["content"], log.history[:place])
            for place, turn in enumerate(log.history)
            if turn["role"] == "user"
        }
        said = map(str.strip, [as_text(log.input), *user_texts(read_messages(log.history))])
        self._said = [text for text in said if len(text) >= SHORTEST_UNIQUE]

    def could_give(self, case: Case, question: str) -> bool:
        if case.origin == STARTER:
            return any(text in as_text(case.input) for text in self._said)
        if case.origin != "log":
            return False
        return question == self._last or (TURN in case.metadata and question in self._earlier)


def _is_another_users(row: CaseRow, log: LogRow) -> bool:
    return bool(row.former_user and log.user and row.former_user != log.user)


def _is_comparable(row: CaseRow, log: LogRow) -> bool:
    """Whether a case's record of its source can be compared with a log's user and conversation.

    A case has a theme only if it was made in this workspace. Another workspace hashes users with
    another key, and a conversation's hash depends on whether its user was mapped.
    """
    return row.theme is not None and bool(row.former_user) == bool(log.user)


def _are_sole(
    session: Session, suite: Suite, sources: Sequence[LogRow], erased: Sequence[LogRow]
) -> bool:
    """Whether no log that stays has the words of these."""
    keys = {log.key for log in erased}
    saying = select(LogRow.key).where(suite.logs, LogRow.words.in_({log.words for log in sources}))
    return keys.issuperset(session.scalars(saying))
