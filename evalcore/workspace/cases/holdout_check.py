"""The monthly check: does the system do as well on held-out cases as on those it was tuned on?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import select

from evalcore.core import stats
from evalcore.core.errors import CannotMeasureError, remedy
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Tally
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.targets import Target
from evalcore.workspace.cases.queries import approved_cases
from evalcore.workspace.cases.records import lineage_of
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import HoldoutCheckRow


@dataclass(frozen=True)
class HoldoutCheck:
    at: datetime
    by: str
    target: str
    dev: Tally
    holdout: Tally
    matched_dev: stats.Estimate | None
    """Dev's pass rate if it had the held-out cases' mix of categories and labels."""

    @classmethod
    def of(cls, row: HoldoutCheckRow) -> "HoldoutCheck":
        matched = stats.Estimate(**row.matched_dev) if row.matched_dev else None
        return cls(row.at, row.by, row.target, Tally(**row.dev), Tally(**row.holdout), matched)

    @property
    def gap(self) -> stats.Difference:
        """Dev minus held-out."""
        return stats.unpaired_difference(self.matched_dev or self.dev.rate, self.holdout.rate)

    @property
    def beyond_noise(self) -> bool:
        return self.gap.low > 0 or self.gap.high < 0


def check_holdout(
    suite: SuiteStore,
    target: Target,
    settings: Settings,
    by: str,
    progress: Progress = silent,
    *,
    resume: bool = False,
) -> HoldoutCheck:
    """Run both splits, and keep only the totals.

    Regression cases and variations gather in dev, so they are left out to compare like with like.
    So do rare categories, so the gap weights dev to the held-out cases' categories and labels.
    """
    dev, held = (
        [c for c in approved_cases(suite, side) if c.kind != "regression" and not lineage_of(c)]
        for side in ("dev", "holdout")
    )
    if not dev or not held:
        raise CannotMeasureError("The check needs approved cases on both sides. Approve more.")
    results = runner.run(Plan(dev + held, target, settings, suite.folder, resume=resume), progress)
    if results.stopped or results.errors > settings.gate.max_errors:
        first = next((r.error for r in results.cases if r.error and r.case.split == "dev"), "")
        cause = f"{count(results.errors, 'case')} ended in an error, so no totals were kept."
        how = remedy(terminal=" To continue, repeat the command with --resume.")
        detail = f"{results.stopped}{how}" if results.stopped else first
        raise CannotMeasureError(f"{cause} {detail}".strip())
    scored = [result for result in results.cases if result.status != "error"]
    totals = {
        side: Tally.of([r for r in scored if r.case.split == side]).model_dump()
        for side in ("dev", "holdout")
    }
    with suite.writing() as session:
        row = HoldoutCheckRow(
            suite_key=suite.key, by=require_reviewer(by), target=target.record.name, **totals
        )
        row.matched_dev = (matched := _matched_dev(scored)) and asdict(matched)
        session.add(row)
        suite.note(session, row.by, "ran the held-out check", row.target)
    return HoldoutCheck.of(row)


def _matched_dev(results: Sequence[CaseResult]) -> stats.Estimate | None:
    """Weight dev's outcomes to the held-out mix of categories and labels (direct standardisation).

    Held-out cases that have no like in dev are compared with all of dev.
    """

    def group(result: CaseResult) -> tuple[str, str | None]:
        return result.case.category, result.case.expected_label

    dev = [result for result in results if result.case.split == "dev"]
    own, held = (
        Counter(map(group, dev)),
        Counter(group(r) for r in results if r.case.split != "dev"),
    )
    if not dev or not held:
        return None
    unmatched = sum(cases for name, cases in held.items() if name not in own) / len(dev)
    return stats.weighted_rate(
        [(r.passed, held[group(r)] / own[group(r)] + unmatched, r.family) for r in dev]
    )


def holdout_checks(suite: SuiteStore) -> list[HoldoutCheck]:
    """List the held-out checks, oldest first."""
    rows = select(HoldoutCheckRow).filter_by(suite_key=suite.key).order_by(HoldoutCheckRow.key)
    with suite.reading() as session:
        return [HoldoutCheck.of(row) for row in session.scalars(rows)]
