"""Cutting a case from a log at one of its turns."""

from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.errors import InputError
from evalcore.core.messages import ToolCall, paired_calls, user_texts, write_messages
from evalcore.core.text import as_text
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import (
    REVIEW,
    VARIATION,
    case_row,
    case_rows,
    content,
    is_cut_from_log,
    queue_ends,
    revise,
    set_aside,
)
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.search import (
    StoredLog,
    get_log,
    identifying_fields,
    is_held_out,
    refuse_held_out,
    scalar_fields,
)
from evalcore.workspace.logs.turns import LogTurn, proposed_turn, turn_at, turns_of
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.replacement import inherit_replacements, replaced_fields
from evalcore.workspace.proposals.suggester import Suggester, store_suggestions
from evalcore.workspace.proposals.suggestion import VERDICT
from evalcore.workspace.store.scrubbers import REVIEW_KEY, TOMBSTONE
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, LogRow, State

TURN = "turn"
"""The key in a case's metadata that holds its turn's number, if its log has several."""
OWN_METADATA = (
    *(TURN, VARIATION, TOMBSTONE, VERDICT, REVIEW_KEY),
    *("went_wrong", "ticket", FAILURE_MODE),
)
"""The keys of a case's metadata that evalcore reads, and that no column of a log may take."""
UNKNOWN_TOOL = "unknown"
"""The name of a call that the log doesn't name, or of which it has only the result."""


def fields_at(log: Log, number: int) -> dict[str, Any]:
    """Return the fields that a case takes from a turn of a log."""
    turn = turn_at(log, number)
    return {
        "input": turn.input,
        "history": write_messages(turn.history),
        "context": turn.retrieved,
        "tool_results": [call.to_plain_json() for call in _logged_calls(turn)],
        "metadata": {TURN: number} if user_texts(log.history) else {},
    }


class CaseCutter:
    """Makes cases from a suite's logs in one transaction, each under an id of its own."""

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self.ids, self.suggester = TakenIds(session, suite), Suggester(suite)
        self._session = session
        self._left_out = {*OWN_METADATA, *identifying_fields(session, suite)}

    def cut(self, source: StoredLog, number: int, stem: str | None = None) -> Case:
        """Make the case of a turn, with the log's category, its columns and its right answer."""
        fields, columns = fields_at(source.log, number), scalar_fields(source.log.extra)
        kept = {name: value for name, value in columns.items() if name not in self._left_out}
        fields |= known_answer(source.log, number) | {"metadata": kept | fields["metadata"]}
        fields["id"] = self.ids.take(stem or stem_of(source.filed_under, source.topic_name or ""))
        return Case.parse(fields | {"category": source.filed_under, "origin": "log"})

    def link(self, row: CaseRow, source: StoredLog) -> None:
        """Note the log that a case came from, whose category it follows, and suggest its checks."""
        row.log_key, row.conversation = source.key, source.log.conversation
        inherit_replacements(self._session, row)
        row.theme, case = source.filed_under, content(row)
        store_suggestions(row, self.suggester.suggest(case, source.log, turn_of(case, source.log)))


def logged_columns(case: Case) -> dict[str, Any]:
    """Return the short values of a case's metadata, such as its log's plan or language."""
    columns = scalar_fields(case.metadata)
    return {name: value for name, value in columns.items() if name not in OWN_METADATA}


def recut(case: Case, log: Log, number: int, scan: Scan | None = None) -> Case:
    """Return a case as it is at another turn of its log. A person's checks and its filing stay.

    So do the invented values, which its `scan` holds.
    """
    was = known_answer(log, turn_of(case, log).number)
    logged = fields_at(log, number), was, known_answer(log, number)
    fields, was, known = (replaced_fields(each, case, scan or Scan()) for each in logged)
    for name, value in known.items():
        if getattr(case, name) == was[name]:
            fields[name] = value
    kept = {name: value for name, value in case.metadata.items() if name != VERDICT}
    return case.edit(**fields | {"metadata": kept | fields["metadata"]})


def turn_of(case: Case, log: Log) -> LogTurn:
    """Return the turn of its log at which a case was cut.

    A case that names none is known by its message and its place, and is otherwise of the last.
    """
    turns = turns_of(log)
    by_number = {str(turn.number): turn for turn in turns}
    if stated := by_number.get(as_text(case.metadata.get(TURN))):
        return stated
    same_place = by_number.get(str(len(user_texts(case.messages)) + 1))
    return same_place if same_place and same_place.input == case.input else turns[-1]


def log_of(suite: SuiteStore, entry: StoredCase) -> StoredLog | None:
    """Return the log that a case was cut from, if it is still there."""
    return get_log(suite, entry.log_key) if entry.log_key else None


def logged_turn(suite: SuiteStore, entry: StoredCase, draft: Case | None = None) -> LogTurn | None:
    """Return the turn behind a case or a draft of it. Its `response` is the logged answer."""
    source = log_of(suite, entry)
    return turn_of(draft or entry.case, source.log) if source else None


def may_recut(suite: SuiteStore, entry: StoredCase, source: StoredLog) -> bool:
    """Whether a case is pending, and may be cut at another turn of its log."""
    has_turns = bool(user_texts(source.log.history))
    return entry.state == State.PENDING and has_turns and not is_held_out(suite, source.key)


def cut_case(suite: SuiteStore, source: StoredLog, by: str, turn: int | None = None) -> str:
    """Queue a new case first for review, and return its id. `turn` defaults to a proposal's."""
    by = require_reviewer(by)
    with suite.writing() as session:
        source = current_log(session, suite, source.key)
        number = proposed_turn(source.log).number if turn is None else turn
        _refuse_second_case(case_at(session, suite, source, number), number)
        cutter = CaseCutter(session, suite)
        case = cutter.cut(source, number)
        REVIEW.end_reviewer_leases(session, suite.key, by)
        why = f"{by} cut it from a log at turn {number}."
        row = new_row(suite, case, by, why, queue_ends(session, suite)[0])
        cutter.link(row, source)
        session.add(row)
        return row.id


def recut_case(suite: SuiteStore, case_id: str, turn: int, by: str) -> None:
    """Move a pending case to another turn of its log, as a new revision."""
    by = require_reviewer(by)
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        log = _log_to_move_in(session, suite, row, turn)
        case = recut(content(row), log, turn, Scan.of(row))
        revise(row, case, by, f"Cut at turn {turn}.")
        store_suggestions(row, Suggester(suite).suggest(case, log, turn_at(log, turn)))


def recut_draft(suite: SuiteStore, draft: CaseDraft, turn: int, by: str) -> None:
    """Move a reviewer's draft to another turn. What this types over goes into the history."""
    by = require_reviewer(by)
    with suite.writing() as session:
        row = case_row(session, suite, draft.case.id)
        log = _log_to_move_in(session, suite, row, turn)
        as_logged = recut(draft.case, log, turn_of(draft.case, log).number, Scan.of(row))
        if draft.case.question_hash not in (as_logged.question_hash, content(row).question_hash):
            set_aside(row, draft.case, draft.revision, by, f"Typed before a move to turn {turn}.")
        moved = recut(draft.case, log, turn, Scan.of(row))
        REVIEW_DRAFTS.save(row, replace(draft, case=moved), by)


def current_log(session: Session, suite: SuiteStore, key: int) -> StoredLog:
    """Read a log again before a case is made from it. Refuse one that is gone or held out."""
    row = session.scalar(select(LogRow).filter_by(key=key).where(suite.live_logs))
    if row is None:
        raise InputError("That log has been erased or removed.")
    refuse_held_out(session, suite, key)
    return StoredLog.of(row)


def case_at(session: Session, suite: SuiteStore, source: StoredLog, number: int) -> CaseRow | None:
    """Return the case that was cut at this turn of a log, if there is one."""
    rows = case_rows(session, suite, CaseRow.log_key == source.key, CaseRow.parent_id.is_(None))
    rows = [row for row in rows if is_cut_from_log(row)]
    return next((row for row in rows if turn_of(content(row), source.log).number == number), None)


def known_answer(log: Log, number: int) -> dict[str, Any]:
    """Return the label and the reference that a log's file gave, which are of its last turn."""
    known = {"expected_label": log.label, "expected_output": log.expected_output}
    return known if number == len(user_texts(log.history)) + 1 else dict.fromkeys(known)


def _log_to_move_in(session: Session, suite: SuiteStore, row: CaseRow, turn: int) -> Log:
    """Return a case's log, or raise InputError if the case can't move to that turn of it."""
    if row.state != State.PENDING:
        raise InputError(f"{row.name} has been reviewed. Cut a new case from its log instead.")
    if row.log_key is None or not is_cut_from_log(row):
        raise InputError(f"{row.name} has no log to be cut from.")
    source = current_log(session, suite, row.log_key)
    if turn != turn_of(content(row), source.log).number:
        _refuse_second_case(case_at(session, suite, source, turn), turn)
    return source.log


def _refuse_second_case(row: CaseRow | None, number: int) -> None:
    if row:
        raise InputError(f"Turn {number} has the case {row.name}, which is {row.state.status}.")


def _logged_calls(turn: LogTurn) -> list[ToolCall]:
    """Return a turn's calls, and a call for each result that the log has no call for."""
    paired = {place for _, place in paired_calls(turn.steps)}
    unpaired = [
        ToolCall("", result=step.content, error=step.text if step.is_error else None)
        for place, step in enumerate(turn.steps)
        if step.role == "tool" and place not in paired
    ]
    calls = [*turn.response.tool_calls, *unpaired]
    return [replace(call, name=call.name or UNKNOWN_TOOL) for call in calls]
