"""The cases that a reviewer has decided on, for going back through them."""

from dataclasses import dataclass

from sqlalchemy import func, select

from evalcore.golden.queries import StoredCase
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, DecisionRow, State


@dataclass(frozen=True)
class EarlierCase:
    """A case as it is now, which is the reviewer's `number`th of `total`, counted from the last."""

    entry: StoredCase
    number: int
    total: int


def earlier_case(suite: Suite, reviewer: str, steps: int) -> EarlierCase | None:
    """Return the case that a reviewer decided on so many steps back, or else their first.

    Cases that have since been held out or erased are passed over.
    """
    own = select(DecisionRow.case_key).join(CaseRow).group_by(DecisionRow.case_key)
    own = own.where(
        CaseRow.suite_key == suite.key, ~CaseRow.held_out, CaseRow.state != State.ERASED
    )
    own = own.where(DecisionRow.by == reviewer, ~DecisionRow.undone)
    own = own.where(DecisionRow.action.in_(["approved", "rejected", "skipped"]))
    with suite.reading() as session:
        if not (keys := session.scalars(own.order_by(func.max(DecisionRow.key).desc())).all()):
            return None
        number = min(steps, len(keys))
        entry = StoredCase.of(session.get_one(CaseRow, keys[number - 1]))
        return EarlierCase(entry, number, len(keys))
