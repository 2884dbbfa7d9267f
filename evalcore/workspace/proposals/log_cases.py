"""Creating ("cutting") a case from one turn of a log, and moving it to another turn.

A failed log or run result becomes a regression case, regardless of the mix's quotas.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import CHECK_FIELDS, FAILURE_MODE, Case, Scenario
from evalcore.core.errors import InputError
from evalcore.core.messages import ToolCall, exchange, paired_calls, user_texts, write_messages
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Trial
from evalcore.core.text import as_text, folded, shorten
from evalcore.evals.scenarios.transcripts import single_turn_case
from evalcore.evals.scorers.tools import is_named_as_lookup
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import known_versions, without_criteria
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.queries import StoredCase, get_cases
from evalcore.workspace.cases.records import (
    REVIEW,
    SIMULATED,
    VARIATION,
    case_row,
    case_rows,
    content,
    is_cut_from_log,
    linking_words,
    queue_ends,
    revise,
    rows_by_ids,
    set_aside,
)
from evalcore.workspace.logs.log import (
    Log,
    LogTurn,
    failed_turn,
    proposed_turn,
    turn_at,
    turns_of,
    whole_conversation,
)
from evalcore.workspace.logs.search import (
    StoredLog,
    get_log,
    identifying_fields,
    is_held_out,
    refuse_held_out,
    scalar_fields,
)
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.replacement import (
    inherit_replacements,
    replaced_fields,
    restore_originals,
)
from evalcore.workspace.proposals.suggester import Suggester, store_suggestions
from evalcore.workspace.proposals.suggestion import VERDICT
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.scrubbers import REVIEW_KEY, TOMBSTONE
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, LogRow, State

TURN = "turn"
"""The key in a case's metadata that holds its turn's number, if its log has several."""
RESERVED_METADATA = (
    *(TURN, VARIATION, TOMBSTONE, VERDICT, REVIEW_KEY),
    *("went_wrong", "ticket", FAILURE_MODE),
)
"""The metadata keys that evalcore itself reads. A log's columns never overwrite them."""
UNKNOWN_TOOL = "unknown"
"""The tool name for a logged call that has no name, or of which only the result was logged."""


def fields_at(log: Log, number: int) -> dict[str, Any]:
    """Return the fields that a case takes from a turn of a log."""
    turn = turn_at(log, number)
    later = (call for each in turns_of(log)[number - 1 :] for call in each.response.tool_calls)
    lookups = list(takewhile(lambda call: is_named_as_lookup(call.name), later))[len(turn.tools) :]
    return {
        "other_tool_results": [call.to_plain_json() for call in lookups],
        "input": turn.input,
        "history": write_messages(turn.history),
        "context": turn.retrieved,
        "tool_results": [call.to_plain_json() for call in _logged_calls(turn)],
        "metadata": {TURN: number} if user_texts(log.history) else {},
    }


def scenario_fields(log: Log) -> dict[str, Any]:
    """Return the fields of a case that tests a log's whole conversation.

    The goal quotes the person's first request. What they know is each value that they supplied for
    a call.
    """
    turns, whole = turns_of(log), whole_conversation(log)
    said, calls = [as_text(turn.input) for turn in turns], _logged_calls(whole)
    arguments = (
        each for c in calls if isinstance(c.arguments, dict) for each in c.arguments.items()
    )
    everything = folded("\n".join(said))
    knows = {k: v for k, v in arguments if isinstance(v, str) and v[1:] and folded(v) in everything}
    request = next((turn.input for turn in turns if turn.is_request), whole.input)
    transcript = (each for turn in turns for each in exchange(turn.input, turn.response))
    return {
        "input": whole.input,
        "history": write_messages(whole.history),
        "context": whole.retrieved,
        "tool_results": [call.to_plain_json() for call in calls],
        "scenario": {
            "goal": f"To get what their messages ask for, starting with: {shorten(request, 300)}",
            "knows": knows or None,
            "messages": said[1:],
            "max_turns": min(200, max(Scenario().max_turns, 2 * len(turns))),
            "transcript": write_messages(each for each in transcript if each.role != "tool"),
        },
        "metadata": {},
    }


class CaseCutter:
    """Creates cases from a suite's logs within one transaction, each with a unique id."""

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self.ids = TakenIds(session, suite)
        self._session = session
        self._excluded_columns = {*RESERVED_METADATA, *identifying_fields(session, suite)}

    def cut(self, source: StoredLog, number: int | None, stem: str | None = None) -> Case:
        """Build the case for turn `number`, or a scenario for None, with the log's category."""
        log, columns = source.log, scalar_fields(source.log.extra)
        fields = (
            scenario_fields(log)
            if number is None
            else fields_at(log, number) | known_answer(log, number)
        )
        kept = {
            name: value for name, value in columns.items() if name not in self._excluded_columns
        }
        fields["metadata"] = kept | fields["metadata"]
        fields["id"] = self.ids.take(
            stem or stem_of(source.default_category, source.topic_name or "")
        )
        return Case.parse(fields | {"category": source.default_category, "origin": "log"})

    def link(self, row: CaseRow, source: StoredLog) -> None:
        """Link a case's row to its source log. Call `suggest_from_logs` after the transaction."""
        row.log_key, row.conversation = source.key, source.log.conversation
        inherit_replacements(self._session, row)
        row.theme = source.default_category


def suggest_from_logs(suite: SuiteStore, ids: Sequence[str], progress: Progress = silent) -> None:
    """Suggest and store checks for these cases, each from its log. This may run local models."""
    suggester, found = Suggester(suite), {}
    entries = list(get_cases(suite, ids).values())
    with suite.reading() as session:
        keys = {row.id: row.log_key for row in rows_by_ids(session, suite, ids)}
    for done, entry in enumerate(entries):
        progress("Suggesting checks", done, len(entries))
        if (key := keys[entry.case.id]) and (source := get_log(suite, key)):
            case = restore_originals(entry.case, entry.scan)
            found[case.id] = entry, suggester.suggest(case, source.log, turn_of(case, source.log))
    with suite.writing() as session:
        for row in rows_by_ids(session, suite, list(found)):
            entry, suggestions = found[row.id]
            if (row.revision, row.state) == (entry.revision, entry.state):
                store_suggestions(row, suggestions)


def logged_columns(case: Case) -> dict[str, Any]:
    """Return the scalar metadata that a case took from its log, such as a plan or language."""
    columns = scalar_fields(case.metadata)
    return {name: value for name, value in columns.items() if name not in RESERVED_METADATA}


def recut(case: Case, log: Log, number: int, scan: Scan | None = None) -> Case:
    """Return a case rebuilt from turn `number` of its log.

    The case keeps its category, the checks that a person wrote, and the pseudonyms in `scan`.
    """
    previous = known_answer(log, turn_of(case, log).number)
    logged = fields_at(log, number), previous, known_answer(log, number)
    fields, previous, known = (replaced_fields(each, case, scan or Scan()) for each in logged)
    for name, value in known.items():
        if getattr(case, name) == previous[name]:
            fields[name] = value
    kept = {name: value for name, value in case.metadata.items() if name != VERDICT}
    return case.edit(**fields | {"metadata": kept | fields["metadata"]})


def turn_of(case: Case, log: Log) -> LogTurn:
    """Return the turn of `log` that a case was made from.

    If the metadata has no turn number, match by position and message, or else take the last turn.
    """
    if case.scenario is not None and TURN not in case.metadata:
        return whole_conversation(log)
    turns = turns_of(log)
    by_number = {str(turn.number): turn for turn in turns}
    if stated := by_number.get(as_text(case.metadata.get(TURN))):
        return stated
    same_place = by_number.get(str(len(user_texts(case.messages)) + 1))
    return same_place if same_place and same_place.input == case.input else turns[-1]


def log_of(suite: SuiteStore, entry: StoredCase) -> StoredLog | None:
    """Return a case's source log, or None if it has none or the log was removed."""
    return get_log(suite, entry.log_key) if entry.log_key else None


def logged_turn(suite: SuiteStore, entry: StoredCase, draft: Case | None = None) -> LogTurn | None:
    """Return the logged turn behind a case or its draft. Its `response` is the logged answer."""
    source = log_of(suite, entry)
    return turn_of(draft or entry.case, source.log) if source else None


def may_recut(suite: SuiteStore, entry: StoredCase, source: StoredLog) -> bool:
    """Whether a case can move to another turn: it is pending, with a visible multi-turn log."""
    has_turns = bool(user_texts(source.log.history)) and entry.case.scenario is None
    return entry.state == State.PENDING and has_turns and not is_held_out(suite, source.key)


def cut_case(
    suite: SuiteStore, source: StoredLog, by: str, turn: int | None = None, *, whole: bool = False
) -> str:
    """Create a case from a log's turn, put it first in the review queue, and return its id.

    `turn` defaults to the latest request. With `whole`, the case is a scenario.
    """
    by = require_reviewer(by)
    with suite.writing() as session:
        source = reload_log(session, suite, source.key)
        number = None if whole else proposed_turn(source.log).number if turn is None else turn
        _refuse_second_case(find_case_at_turn(session, suite, source, number), number)
        cutter = CaseCutter(session, suite)
        case = cutter.cut(source, number)
        REVIEW.end_reviewer_leases(session, suite.key, by)
        why = f"{by} cut it from a log {f'at turn {number}' if number else 'as a whole'}."
        row = new_row(suite, case, by, why, queue_ends(session, suite)[0])
        cutter.link(row, source)
        session.add(row)
    suggest_from_logs(suite, [case.id])
    return case.id


def recut_case(suite: SuiteStore, case_id: str, turn: int, by: str) -> None:
    """Move a pending case to another turn of its log, as a new revision."""
    by = require_reviewer(by)
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        log = _log_for_move(session, suite, row, turn)
        case = recut(content(row), log, turn, Scan.of(row))
        revise(row, case, by, f"Cut at turn {turn}.")
    suggest_from_logs(suite, [case_id])


def recut_draft(suite: SuiteStore, draft: CaseDraft, turn: int, by: str) -> None:
    """Move a reviewer's draft to another turn. Any input they typed is kept in the history."""
    by = require_reviewer(by)
    with suite.writing() as session:
        row = case_row(session, suite, draft.case.id)
        log = _log_for_move(session, suite, row, turn)
        as_logged = recut(draft.case, log, turn_of(draft.case, log).number, Scan.of(row))
        if draft.case.question_hash not in (as_logged.question_hash, content(row).question_hash):
            set_aside(row, draft.case, draft.revision, by, f"Typed before a move to turn {turn}.")
        moved = recut(draft.case, log, turn, Scan.of(row))
        REVIEW_DRAFTS.save(row, replace(draft, case=moved), by)


def reload_log(session: Session, suite: SuiteStore, key: int) -> StoredLog:
    """Reload a log within a transaction. Raise if it has been removed or is held out."""
    row = session.scalar(select(LogRow).filter_by(key=key).where(suite.live_logs))
    if row is None:
        raise InputError("That log has been erased or removed.")
    refuse_held_out(session, suite, key)
    return StoredLog.of(row)


def find_case_at_turn(
    session: Session, suite: SuiteStore, source: StoredLog, number: int | None
) -> CaseRow | None:
    """Return the case that was made from turn `number` of a log or, for None, its scenario."""
    rows = case_rows(session, suite, CaseRow.log_key == source.key, CaseRow.parent_id.is_(None))

    def place(case: Case) -> int | None:
        return turn_of(case, source.log).number if case.scenario is None else None

    return next((r for r in rows if is_cut_from_log(r) and place(content(r)) == number), None)


def known_answer(log: Log, number: int) -> dict[str, Any]:
    """Return a log's imported label and reference, or Nones if `number` is not its last turn."""
    known = {"expected_label": log.label, "expected_output": log.expected_output}
    return known if number == len(user_texts(log.history)) + 1 else dict.fromkeys(known)


def _log_for_move(session: Session, suite: SuiteStore, row: CaseRow, turn: int) -> Log:
    """Return a case's log, or raise InputError if the case can't move to that turn."""
    if row.state != State.PENDING:
        raise InputError(f"{row.name} has been reviewed. Cut a new case from its log instead.")
    if row.log_key is None or not is_cut_from_log(row):
        raise InputError(f"{row.name} has no log to be cut from.")
    if content(row).scenario is not None:
        raise InputError(f"{row.name} is a scenario, which covers every turn.")
    source = reload_log(session, suite, row.log_key)
    if turn != turn_of(content(row), source.log).number:
        _refuse_second_case(find_case_at_turn(session, suite, source, turn), turn)
    return source.log


def _refuse_second_case(row: CaseRow | None, number: int | None) -> None:
    """Raise InputError if `row` is given, since turn `number` then already has a case."""
    if row:
        owner = f"Turn {number} has the case" if number else "That log has the scenario"
        raise InputError(f"{owner} {row.name}, which is {row.state.status}.")


def _logged_calls(turn: LogTurn) -> list[ToolCall]:
    """Return a turn's tool calls, adding a placeholder call for each result that has none."""
    paired = {index for _, index in paired_calls(turn.steps)}
    unpaired = [
        ToolCall("", result=step.content, error=step.text if step.is_error else None)
        for index, step in enumerate(turn.steps)
        if step.role == "tool" and index not in paired
    ]
    calls = [*turn.response.tool_calls, *unpaired]
    return [replace(call, name=call.name or UNKNOWN_TOOL) for call in calls]


def regression_from_log(
    suite: SuiteStore,
    source: StoredLog,
    by: str,
    went_wrong: str,
    ticket: str = "",
    turn: int | None = None,
    mode: str | None = None,
    checks: Case | None = None,
) -> str:
    """Make a log's turn a regression case, put it first in the review queue, and return its id.

    `turn` defaults to the turn that the log says went wrong. If the turn already has a case, that
    case is reused. `mode` is the name of the failure mode's shared criterion. A case with no checks
    of its own gets those of `checks`.
    """
    with suite.writing() as session:
        source = reload_log(session, suite, source.key)
        number = failed_turn(source.log).number if turn is None else turn
        row = find_case_at_turn(session, suite, source, number)
        cutter = CaseCutter(session, suite)
        case = content(row) if row else cutter.cut(source, number)
        scan = Scan.of(row) if row else Scan()
        case = Suggester(suite).mark_answer_bad(case, turn_at(source.log, number), scan)
        if checks and not case.has_checks:
            case = case.with_fields_of(checks, CHECK_FIELDS)
        case = _as_regression(case, went_wrong, ticket, mode)
        row = _queue_for_review(session, suite, row, case, require_reviewer(by))
        cutter.link(row, source)
    suggest_from_logs(suite, [case.id])
    return case.id


def regression_from_result(
    suite: SuiteStore,
    result: CaseResult,
    by: str,
    went_wrong: str,
    ticket: str = "",
    mode: str | None = None,
) -> str:
    """Queue a failed result's case for review as a regression case, and return its id.

    The case is added to the suite if the suite lacks it.
    """
    with suite.writing() as session:
        row = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=result.id))
        if row and row.held_out:
            raise InputError("That case is held out.")
        if result.case.input == ERASED:
            raise InputError("Its text was erased.")
        if row and content(row).question_hash == result.case.question_hash:
            case = content(row)
        else:
            stem = stem_of(result.case.category)
            name = TakenIds(session, suite).take(stem) if row else result.id
            case = without_criteria(result.case, known_versions(session, suite))
            row, case = None, case.edit(id=name, split=None, family=None)
        case = _as_regression(case, went_wrong, ticket, mode)
        return _queue_for_review(session, suite, row, case, require_reviewer(by)).id


def regression_from_scenario(suite: SuiteStore, scenario: Case, trial: Trial, by: str) -> str:
    """Queue a single-turn regression case from the turn at which a scenario's trial failed.

    It holds the scenario's messages, so it shares that case's log, and with it its family.
    """
    case = single_turn_case(scenario, trial)
    went_wrong = CaseResult.of(scenario, [trial]).reason
    with suite.writing() as session:
        own = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=scenario.id))
        if own and (own.held_out or own.state == State.ERASED):
            raise InputError("That case is held out." if own.held_out else "Its text was erased.")
        earlier = case_rows(session, suite, CaseRow.words == linking_words(case))
        row = next((r for r in earlier if content(r).question_hash == case.question_hash), None)
        if row and not row.held_out:
            raise InputError(f"That turn has the case {row.name}, which is {row.state.status}.")
        case = case.edit(id=TakenIds(session, suite).take(stem_of(case.category)), origin=SIMULATED)
        case = _as_regression(case, went_wrong, "", None)
        row = _queue_for_review(session, suite, None, case, require_reviewer(by))
        if own:
            row.log_key, row.conversation = own.log_key, own.conversation
            row.former_user, row.scan = own.former_user, own.scan
        return row.id


def _as_regression(case: Case, went_wrong: str, ticket: str, mode: str | None) -> Case:
    """Return the case as a regression case, with a rubric from `went_wrong` if it has no check."""
    if not went_wrong.strip():
        raise InputError("Say what went wrong, so that the case can check for it.")
    if mode and case.metadata.get(FAILURE_MODE) == mode:
        raise InputError(f"It has the case {case.id} already.")
    notes = {"went_wrong": went_wrong.strip(), "ticket": ticket.strip(), FAILURE_MODE: mode}
    rubric = f"The answer helps the person, and does not repeat this mistake: {went_wrong.strip()}"
    return case.edit(
        kind="regression",
        metadata=case.metadata | {name: note for name, note in notes.items() if note},
        rubric=case.rubric if case.has_checks else rubric,
    )


def _queue_for_review(
    session: Session, suite: SuiteStore, row: CaseRow | None, case: Case, by: str
) -> CaseRow:
    """Add the case, or revise its existing `row`, and put it first in the review queue."""
    why = f"{by} reported a failure: {case.metadata['went_wrong']}"
    first = queue_ends(session, suite)[0]
    REVIEW.end_reviewer_leases(session, suite.key, by)
    if row is None:
        row = new_row(suite, case, by, why, first)
        session.add(row)
    else:
        revise(row, case, by, why)
        lifecycle.resubmit(session, row, by, why, first)
    return row
