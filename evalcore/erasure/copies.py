"""Finding copies of erased text in runs and audits, whose rows have no key to a case.

An id alone proves nothing, since a run of another file can have a case `1` too.
"""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.store.personal_data import Erased
from evalcore.store.scrubbers import judge_input
from evalcore.store.suites import Suite
from evalcore.store.tables import AuditRow, CaseRow, ItemRow, ResultRow, RunRow, TryoutRow
from evalcore.text import digest, strings_in

ROWS_AT_ONCE = 1000


def copies_of(
    session: Session, suite: Suite, cases: Sequence[CaseRow], messages: set[str]
) -> tuple[dict[int, str], list[ItemRow]]:
    """Return the results, as case ids by key, and the audit items that copy cases or messages."""
    asked = {digest(row.id, each.content["input"]) for row in cases for each in row.revisions}

    def is_copy(case_id: str, question: dict[str, Any]) -> bool:
        """Apply the rule of `Tombstones.has_case` to the text itself, which is still stored."""
        said = strings_in([question["input"], question.get("history")])
        return digest(case_id, question["input"]) in asked or not messages.isdisjoint(said)

    results = {}
    stored = select(ResultRow.key, ResultRow.result).join(RunRow).filter_by(suite_key=suite.key)
    for key, result in session.execute(stored.execution_options(yield_per=ROWS_AT_ONCE)):
        case = result["case"]
        if is_copy(case["id"], case):
            results[key] = case["id"]
            asked.add(digest(case["id"], case["input"]))
    items = session.scalars(select(ItemRow).join(AuditRow).filter_by(suite_key=suite.key))
    return results, [item for item in items if is_copy(item.id, item.judge_input)]


def tryouts_of(session: Session, suite: Suite, items: Collection[ItemRow]) -> list[int]:
    """Find the tryouts that judged these items, whose rubric and reasons may quote them."""
    judged = {(session.get_one(AuditRow, item.audit_key).name, item.id) for item in items}
    return [
        row.key
        for row in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key))
        if any((row.audit, verdict["id"]) in judged for verdict in row.outcomes)
    ]


def judged_by(session: Session, suite: Suite, erased: Erased) -> list[ItemRow]:
    """Find the audit items whose judge was given a rubric that is reworded."""
    query = select(ItemRow).join(AuditRow).filter_by(suite_key=suite.key)
    items = session.scalars(query) if erased.new_wordings else ()
    return [item for item in items if judge_input(item.judge_input, erased) != item.judge_input]
