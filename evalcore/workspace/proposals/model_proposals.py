"""Cases and edits that a model, such as a coding agent, proposes. A person must approve each."""

from collections.abc import Mapping
from typing import Any

from evalcore.core.cases import CHECK_FIELDS, QUESTION_FIELDS, Case
from evalcore.core.errors import InputError
from evalcore.core.text import listing
from evalcore.evals.scorers.registry import validate_checks
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.ids import stem_of
from evalcore.workspace.cases.records import (
    REVIEW,
    content,
    dev_row,
    queue_ends,
    require_message,
    revise,
    same,
)
from evalcore.workspace.logs.log import proposed_turn
from evalcore.workspace.proposals.log_cases import CaseCutter, reload_log
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import WAITING, State

ORIGIN = "generated"
OPEN_FIELDS = {*QUESTION_FIELDS, *CHECK_FIELDS, "category", "kind", "tags"} - {"shared_criteria"}
"""The fields that a model may set. People's verdicts and privacy decisions are not among them."""


def propose_case(
    suite: SuiteStore, fields: Mapping[str, Any], why: str, log_key: int | None, model: str
) -> str:
    """Queue a new case, and return its id. It stays in dev, since the model has seen it."""
    _require_open(fields)
    with suite.writing() as session:
        cutter = CaseCutter(session, suite)
        if source := None if log_key is None else reload_log(session, suite, log_key):
            case = cutter.cut(source, proposed_turn(source.log).number).edit(**fields)
        else:
            case = Case.parse({**fields, "id": "new", "origin": ORIGIN})
            case = case.edit(id=cutter.ids.take(stem_of(case.category)))
        require_message(case)
        validate_checks(case)
        position = queue_ends(session, suite)[1]
        row = lifecycle.new_row(suite, case.edit(split="dev"), model, why, position)
        row.drafted_by = model
        if source:
            cutter.link(row, source)
        session.add(row)
    return case.id


def propose_edit(
    suite: SuiteStore, case_id: str, fields: Mapping[str, Any], why: str, model: str
) -> None:
    """Queue a change to a dev case, unless a person's change to it is already waiting."""
    _require_open(fields)
    with suite.writing() as session:
        row = dev_row(session, suite, case_id)
        is_own = row.state in WAITING and row.drafted_by == model
        if REVIEW.draft(row) or not (row.state == State.APPROVED or is_own):
            raise InputError(f"{case_id} is {row.state.status}, and a person must decide on it.")
        case = content(row).edit(**fields)
        if same(case, content(row)):
            raise InputError("Nothing was changed.")
        require_message(case, content(row))
        validate_checks(case)
        revise(row, case, model, why)
        lifecycle.resubmit(session, row, model, why, queue_ends(session, suite)[1])
        row.drafted_by = model


def _require_open(fields: Mapping[str, Any]) -> None:
    if closed := sorted(fields.keys() - OPEN_FIELDS):
        allowed = listing(sorted(OPEN_FIELDS))
        raise InputError(f"A proposal can't set {listing(closed)}. Its fields are {allowed}.")
