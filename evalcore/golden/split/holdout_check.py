"""The monthly check: does the system do as well on held-out cases as on those it was tuned on?"""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from evalcore import stats
from evalcore.engine import runner
from evalcore.engine.plan import Plan
from evalcore.engine.targets import Target
from evalcore.errors import CannotMeasureError
from evalcore.golden.queries import approved_cases
from evalcore.golden.records import lineage_of
from evalcore.progress import Progress, silent
from evalcore.results import Tally
from evalcore.settings import Settings
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import HoldoutCheckRow
from evalcore.text import count


@dataclass(frozen=True)
class HoldoutCheck:
    at: datetime
    by: str
    target: str
    dev: Tally
    holdout: Tally

    @classmethod
    def of(cls, row: HoldoutCheckRow) -> "HoldoutCheck":
        return cls(row.at, row.by, row.target, Tally(**row.dev), Tally(**row.holdout))

    @property
    def gap(self) -> stats.Difference:
        """Dev minus held-out."""
        return stats.unpaired_difference(self.dev.rate, self.holdout.rate)

    @property
    def beyond_noise(self) -> bool:
        return self.gap.low > 0 or self.gap.high < 0


def check_holdout(
    suite: Suite, target: Target, settings: Settings, by: str, progress: Progress = silent
) -> HoldoutCheck:
    """Run both splits, and keep only the totals.

    Regression cases and variations gather in dev, so they are left out to compare like with like.
    """
    dev, held = (
        [c for c in approved_cases(suite, side) if c.kind != "regression" and not lineage_of(c)]
        for side in ("dev", "holdout")
    )
    if not dev or not held:
        raise CannotMeasureError("The check needs approved cases on both sides. Approve more.")
    results = runner.run(Plan(dev + held, target, settings, suite.folder), progress)
    if results.stopped or results.errors > settings.gate.max_errors:
        first = next((r.error for r in results.cases if r.error and r.case.split == "dev"), "")
        cause = f"{count(results.errors, 'case')} ended in an error, so no totals were kept."
        raise CannotMeasureError(f"{cause} {results.stopped or first}".strip())
    scored = [result for result in results.cases if result.status != "error"]
    totals = {
        side: Tally.of([r for r in scored if r.case.split == side]).model_dump()
        for side in ("dev", "holdout")
    }
    with suite.writing() as session:
        row = HoldoutCheckRow(
            suite_key=suite.key, by=require_reviewer(by), target=target.record.name, **totals
        )
        session.add(row)
        suite.note(session, row.by, "ran the held-out check", row.target)
    return HoldoutCheck.of(row)


def holdout_checks(suite: Suite) -> list[HoldoutCheck]:
    """List the held-out checks, oldest first."""
    rows = select(HoldoutCheckRow).filter_by(suite_key=suite.key).order_by(HoldoutCheckRow.key)
    with suite.reading() as session:
        return [HoldoutCheck.of(row) for row in session.scalars(rows)]
