"""Finding the rows that an erasure blanks: the subject's logs, and everything made from them.

Results and audit items may come from any golden file, which can have a case `1` too. So they are
matched by their text, never by id alone. So are orphans, the cases whose log is not recorded.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, JudgedAnswer
from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages, user_texts
from evalcore.core.text import as_text, digest, strings_in, words_in
from evalcore.workspace.cases.records import STARTER, case_rows, content
from evalcore.workspace.cases.renames import possible_names
from evalcore.workspace.logs.log import proposed_turn
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.tombstones import MIN_UNIQUE_LENGTH, Tombstones, main_text
from evalcore.workspace.proposals.log_cases import TURN
from evalcore.workspace.store.database import KEYS_AT_ONCE, key_batches
from evalcore.workspace.store.personal_data import Rewrites
from evalcore.workspace.store.scrub import Rows, derived_rows
from evalcore.workspace.store.scrubbers import answer_key, judge_input
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    AuditRow,
    CaseRow,
    ExampleRow,
    ItemRow,
    LogRow,
    LogScoreRow,
    ResultRow,
    RunRow,
    State,
    TombstoneRow,
    TryoutRow,
)
from evalcore.workspace.store.tables.logs import HAS_HISTORY

ROWS_AT_ONCE = 1000
NAMED = "It was chosen for erasure."
UNDONE = "It was made from a log of this user, whose import was undone."
SAME_CONVERSATION = "It was made from the same conversation."
SOLE_SOURCE = "It was made from a log that is not recorded, and only these logs have its message."


@dataclass(frozen=True)
class Subject:
    """What to erase: particular logs, or all logs and cases of some users."""

    log_keys: Collection[int] = ()
    users: Collection[str] = ()
    """User hashes, as `LogRow.user` stores them."""
    cases: Collection[str] = ()
    """The names of cases with no log to erase as well, such as a copy that someone typed."""
    not_found: str = "That log has been erased already."

    @classmethod
    def of_user(cls, suite: SuiteStore, user: str) -> Self:
        """Select a user for erasure, by their id in the log files or by its stored hash."""
        keyed, user = KeyedHash.of_workspace(suite.workspace), user.strip()
        hashes = {user, keyed.of_user(user), keyed.of_user_as_typed(user)}
        return cls(users=hashes, not_found="No log has that user id.")

    @classmethod
    def of_ids(cls, suite: SuiteStore, ids: Collection[str]) -> Self:
        """Select logs for erasure, by their ids in the log files."""
        keys: list[int] = []
        with suite.reading() as session:
            for log_id in ids:
                named = select(LogRow.key).filter_by(suite_key=suite.key, id=log_id)
                found = session.scalars(named.where(suite.live_logs)).all()
                if len(found) > 1:
                    raise InputError(
                        f"{len(found):,} logs have the id {log_id!r}. Choose one in the app."
                    )
                if not found and not session.scalar(named.where(LogRow.erased)):
                    raise InputError(f"There is no log with the id {log_id!r}.")
                keys += found
        return cls(keys)


@dataclass(frozen=True)
class ErasureScope:
    """The rows that an erasure changes."""

    logs: Sequence[LogRow]
    own_logs: set[int]
    """The keys of the subject's own logs. The other logs are later turns that quote them."""
    cases: Sequence[CaseRow]
    orphans: dict[int, str]
    """Why each case that has no log is erased, by its key."""
    kept: Sequence[CaseRow]
    """The suite's other cases."""
    items: Sequence[ItemRow]
    tryouts: Sequence[int]
    rows: Rows
    ids: set[str]
    """The ids of the cases, and of their copies in runs and audits."""
    unique: set[str]
    """The erased messages that nobody else has sent."""
    judged_answers: set[str]
    """The `answer_key` of each judged answer that a case copied from an erased log."""


def find_scope(session: Session, suite: SuiteStore, subject: Subject) -> ErasureScope:
    """Find every log, case, result and audit item that erasing a subject blanks."""
    of_users = select(LogRow.key).where(suite.live_logs, LogRow.user.in_(subject.users))
    asked = {*subject.log_keys, *session.scalars(of_users)}
    logs = _with_later_turns(session, suite, asked)
    orphans = _find_orphans(session, suite, subject, logs)
    rows = derived_rows(session, suite, {"logs": [log.key for log in logs], "cases": orphans})
    every = case_rows(session, suite)
    cases = [row for row in every if row.key in rows["cases"]]
    kept = [row for row in every if row.key not in rows["cases"]]
    unique = _unique_messages(session, suite, rows, kept, _messages(logs, cases))
    unique -= _earlier_turns_of_others(session, suite, rows, unique - _messages(logs, ()))
    results, items = _find_copies(session, suite, cases, unique, rows["audit_items"])
    rows |= {"results": set(results), "audit_items": {item.key for item in items}}
    rows = derived_rows(session, suite, rows)
    copies = (item.id for item in items if item.log_key is None)
    ids = {*(row.id for row in cases), *results.values(), *copies}
    tryouts = tryouts_of_items(session, suite, items)
    judged = _judged_answers(session, suite, logs)
    return ErasureScope(
        logs, asked, cases, orphans, kept, items, tryouts, rows, ids, unique, judged
    )


def _judged_answers(session: Session, suite: SuiteStore, logs: Sequence[LogRow]) -> set[str]:
    copies = select(LogScoreRow.log_key, CaseRow.id).where(LogScoreRow.suite_key == suite.key)
    copies = copies.join(CaseRow, CaseRow.key == LogScoreRow.judged_case_key)
    case_ids, keys = dict(session.execute(copies).all()), set()
    for log in (log for log in logs if log.key in case_ids):
        response = proposed_turn(StoredLog.of(log).log).response
        calls = [call.to_plain_json() for call in response.tool_calls]
        answer = JudgedAnswer(output=response.output, tool_calls=calls, verdict="pass")
        keys.add(answer_key(case_ids[log.key], answer.model_dump()))
    return keys


def tryouts_of_items(session: Session, suite: SuiteStore, items: Collection[ItemRow]) -> list[int]:
    """Return the keys of the judge tryouts that graded these items, and so may quote them."""
    judged = {(session.get_one(AuditRow, item.audit_key).name, item.id) for item in items}
    return [
        row.key
        for row in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key))
        if any((row.audit, verdict["id"]) in judged for verdict in row.outcomes)
    ]


def reworded_audit_items(session: Session, suite: SuiteStore, rewrites: Rewrites) -> list[ItemRow]:
    """Find the audit items whose judge was given a rubric that the rewrites change."""
    query = select(ItemRow).join(AuditRow).filter_by(suite_key=suite.key)
    items = session.scalars(query) if rewrites.new_wordings else ()
    return [item for item in items if judge_input(item.judge_input, rewrites) != item.judge_input]


def private_words(
    session: Session,
    suite: SuiteStore,
    scope: ErasureScope,
    words: set[str],
    notes: Iterable[str] = (),
) -> set[str]:
    """Return the `words` that occur in erased logs, cases or `notes`, and in nothing that stays."""
    logged = [[log.search_text, log.context, log.extra] for log in scope.logs]
    erased = strings_in([*logged, *notes, *(row.words for row in scope.cases)])
    words = words & words_in(" ".join(erased))
    words -= words_in(" ".join(row.words for row in scope.kept))

    def is_still_used(word: str) -> bool:
        matching = select(LogRow.key).where(suite.live_logs, LogRow.search_text.contains(word))
        keys = session.scalars(matching.limit(len(scope.logs) + 1))
        return not scope.rows["logs"].issuperset(keys)

    return {word for word in words if not is_still_used(word)}


def tombstone_rows(
    session: Session, suite: SuiteStore, scope: ErasureScope, quotations: Iterable[str]
) -> Iterator[TombstoneRow]:
    """Yield the tombstones that recognise the erased logs and cases if they are imported again."""
    tombstones, keyed = Tombstones(session, suite), KeyedHash.of_workspace(suite.workspace)
    for text in sorted({*scope.unique, *quotations}):
        yield tombstones.unique_row(text)
    for log in scope.logs:
        message = main_text(log.input)
        # Many users send the same message, so pair it with the log's user or id.
        companions = [log.user] if log.user else []
        if log.fingerprint[:10] not in log.id:  # Otherwise the id was made from the content.
            companions.append(keyed.of_user(log.id))
        if not companions and message in scope.unique:
            companions.append(keyed.of_user(message))
        for companion in companions:
            yield tombstones.log_row(message, companion)
    for row in scope.cases:
        for revision in row.revisions:
            yield tombstones.case_row(row.id, revision.content["input"])
        if row.former_user:
            yield tombstones.log_row(main_text(content(row, 1).input), row.former_user)


def _find_copies(
    session: Session,
    suite: SuiteStore,
    cases: Sequence[CaseRow],
    messages: set[str],
    known_items: set[int],
) -> tuple[dict[int, str], list[ItemRow]]:
    """Find the results (as case ids by key) and audit items that copy these cases or messages."""
    asked = {digest(row.id, each.content["input"]) for row in cases for each in row.revisions}

    def is_copy(case_id: str, question: dict[str, Any]) -> bool:
        """Apply the rule of `Tombstones.has_case` to the text itself, which is still stored."""
        texts = strings_in([question["input"], question.get("history")])
        return digest(case_id, question["input"]) in asked or not messages.isdisjoint(texts)

    results = {}
    stored = select(ResultRow.key, ResultRow.result).join(RunRow).filter_by(suite_key=suite.key)
    for key, result in session.execute(stored.execution_options(yield_per=ROWS_AT_ONCE)):
        case = result["case"]
        if is_copy(case["id"], case):
            results[key] = case["id"]
            asked.add(digest(case["id"], case["input"]))
    items = session.scalars(select(ItemRow).join(AuditRow).filter_by(suite_key=suite.key))
    return results, [i for i in items if i.key in known_items or is_copy(i.id, i.judge_input)]


def _find_orphans(
    session: Session, suite: SuiteStore, subject: Subject, logs: Sequence[LogRow]
) -> dict[int, str]:
    """Find the subject's cases that have no log. Return the reason for each, by case key."""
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
        sources = [each.log for each in questions if any(map(each.could_be_source, cases, asked))]
        if any(log.user and log.user == row.former_user for log in sources):
            return UNDONE
        # By now, where the log and the case both have a user, the two users differ.
        undecided = (log for log in sources if not (log.user and row.former_user))
        if any(log.conversation == row.conversation for log in undecided):
            return SAME_CONVERSATION
        unsettled = [log for log in sources if not _is_comparable(row, log)]
        is_sole = unsettled and _are_only_sources(session, suite, unsettled, logs)
        return SOLE_SOURCE if is_sole else None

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
        texts = map(str.strip, [as_text(log.input), *user_texts(read_messages(log.history))])
        self._texts = [text for text in texts if len(text) >= MIN_UNIQUE_LENGTH]

    def could_be_source(self, case: Case, question: str) -> bool:
        """Whether a case, whose question has this digest, could have been made from the log."""
        if case.origin == STARTER:
            return any(text in as_text(case.input) for text in self._texts)
        if case.origin != "log":
            return False
        return question == self._last or (TURN in case.metadata and question in self._earlier)


def _is_comparable(row: CaseRow, log: LogRow) -> bool:
    """Whether a case's record of its source can be compared with a log's user and conversation.

    A case has a theme only if it was made in this workspace. Another workspace hashes users with
    another key, and a conversation's hash depends on whether its user was mapped.
    """
    return row.theme is not None and bool(row.former_user) == bool(log.user)


def _are_only_sources(
    session: Session, suite: SuiteStore, sources: Sequence[LogRow], erased: Sequence[LogRow]
) -> bool:
    """Whether every log with the same words as `sources` is among the `erased` logs."""
    keys, words = {log.key for log in erased}, {log.words for log in sources}
    matching = select(LogRow.key).where(suite.live_logs, LogRow.words.in_(words))
    return keys.issuperset(session.scalars(matching))


def _with_later_turns(
    session: Session, suite: SuiteStore, log_keys: Collection[int]
) -> list[LogRow]:
    """Return these logs, and the later ones of their conversations that quote them."""
    live = select(LogRow).where(suite.live_logs)
    found: dict[int, LogRow] = {}
    for keys in key_batches(log_keys):
        chosen = session.scalars(live.where(LogRow.key.in_(keys))).all()
        found |= {log.key: log for log in chosen}
        texts = {(log.conversation, as_text(log.input)) for log in chosen}
        conversations = {log.conversation for log in chosen}
        for log in session.scalars(live.where(LogRow.conversation.in_(conversations))):
            if any((log.conversation, as_text(turn["content"])) in texts for turn in log.history):
                found[log.key] = log
    return [found[key] for key in sorted(found)]


def _messages(logs: Iterable[LogRow], cases: Iterable[CaseRow]) -> set[str]:
    """Return the main input text of each log, and of each revision of the cases."""
    revisions = (revision.content["input"] for row in cases for revision in row.revisions)
    return set(map(main_text, [*(log.input for log in logs), *revisions]))


def _unique_messages(
    session: Session, suite: SuiteStore, rows: Rows, kept: Iterable[CaseRow], messages: set[str]
) -> set[str]:
    """Return the messages that are long enough and occur in no log, case or example that stays."""
    unique = {message for message in messages if len(message) >= MIN_UNIQUE_LENGTH}
    logs = select(LogRow.key, LogRow.input).where(suite.live_logs)
    for key, message in session.execute(logs.execution_options(yield_per=KEYS_AT_ONCE)):
        if key not in rows["logs"]:
            unique.difference_update(strings_in(message))
    examples = session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))
    repeated = unique.intersection(examples)
    unique -= {text for text in repeated if not possible_names(text, with_numbers=True)}
    for case in (revision.content for row in kept for revision in row.revisions):
        unique.difference_update(strings_in([case["input"], case.get("history")]))
    return unique


def _earlier_turns_of_others(
    session: Session, suite: SuiteStore, rows: Rows, messages: set[str]
) -> set[str]:
    """Return the `messages` that occur in the history of a log that stays.

    A case whose input is "Yes, please go ahead" shares that message with many conversations.
    """
    if not messages:
        return set()
    logs = select(LogRow.key, LogRow.history).where(suite.live_logs, HAS_HISTORY)
    found = session.execute(logs.execution_options(yield_per=KEYS_AT_ONCE))
    kept = (history for key, history in found if key not in rows["logs"])
    return messages.intersection(text for history in kept for text in strings_in(history))
