"""Deliberate use of the held-out split: logged access to its cases, and the monthly check."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.errors import CannotMeasureError, InputError, remedy
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Tally
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.targets import Target
from evalcore.workspace.cases.queries import StoredCase, approved_cases
from evalcore.workspace.cases.records import case_row, lineage_of
from evalcore.workspace.periodic_checks import HoldoutCheck
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, EventRow, HoldoutCheckRow

ACCESS_EVENT = "looked at held-out cases"


@dataclass(frozen=True)
class HoldoutAccess:
    at: datetime
    by: str
    subject: str
    reason: str


@dataclass(frozen=True)
class HoldoutStub:
    """What can be listed of a held-out case. The id is left out, since it hints at the text."""

    number: int
    category: str
    kind: str
    status: str


def holdout_stubs(suite: SuiteStore) -> list[HoldoutStub]:
    columns = select(CaseRow.key, CaseRow.category, CaseRow.kind, CaseRow.state)
    stubs = columns.filter_by(suite_key=suite.key).where(CaseRow.held_out).order_by(CaseRow.key)
    with suite.reading() as session:
        rows = session.execute(stubs)
        return [HoldoutStub(row.key, row.category, row.kind, row.state.status) for row in rows]


def open_case(suite: SuiteStore, which: str | int, by: str, reason: str) -> StoredCase:
    """Return a case by its id or its stub's number, and log the access if it is held out."""
    _require_reason(reason)
    with suite.writing() as session:
        if isinstance(which, int):
            numbered = select(CaseRow.id).filter_by(suite_key=suite.key, key=which)
            which = session.scalar(numbered) or f"#{which}"
        row = case_row(session, suite, which)
        if row.held_out:
            log_access(session, suite, by, f"Case #{row.key}", reason.strip())
        return StoredCase.of(row)


def log_case_access(suite: SuiteStore, ids: Collection[str], by: str, reason: str) -> None:
    """Log an access to each of the given cases that is held out."""
    _require_reason(reason)
    held_out = select(CaseRow.key, CaseRow.id).where(CaseRow.held_out)
    held_out = held_out.filter_by(suite_key=suite.key).order_by(CaseRow.key)
    with suite.writing() as session:
        for key, case_id in session.execute(held_out).all():
            if case_id in ids:
                log_access(session, suite, by, f"Case #{key}", reason.strip())


def reread(suite: SuiteStore, case_id: str) -> StoredCase:
    """Reload a case whose access is already logged."""
    with suite.reading() as session:
        current_id = Tombstones(session, suite).current_id(case_id)
        return StoredCase.of(case_row(session, suite, current_id))


def log_access(session: Session, suite: SuiteStore, by: str, subject: str, reason: str) -> None:
    suite.note(session, require_reviewer(by), ACCESS_EVENT, subject, reason)


def access_log(suite: SuiteStore, limit: int | None = None) -> list[HoldoutAccess]:
    """List who saw held-out cases and why, newest first."""
    columns = select(EventRow.at, EventRow.by, EventRow.subject, EventRow.reason)
    events = columns.filter_by(suite_key=suite.key, action=ACCESS_EVENT).order_by(
        EventRow.key.desc()
    )
    with suite.reading() as session:
        return [HoldoutAccess(*row) for row in session.execute(events.limit(limit))]


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError("Say why you need to see a held-out case. It goes into the access log.")


def check_holdout(
    suite: SuiteStore,
    target: Target,
    settings: Settings,
    by: str,
    progress: Progress = silent,
    *,
    resume: bool = False,
) -> HoldoutCheck:
    """Run both splits to see whether the system is overfitted to dev, and store only the totals.

    Regression cases and variations accumulate in dev, so they are excluded for a fair comparison.
    Rare categories do too, so dev is reweighted to the held-out mix of categories and labels.
    """
    dev, held = (
        [c for c in approved_cases(suite, split) if c.kind != "regression" and not lineage_of(c)]
        for split in ("dev", "holdout")
    )
    if not dev or not held:
        raise CannotMeasureError("The check needs approved cases in both splits. Approve more.")
    results = runner.run(Plan(dev + held, target, settings, suite.folder, resume=resume), progress)
    if results.stopped or results.errors > settings.gate.max_errors:
        first = next((r.error for r in results.cases if r.error and r.case.split == "dev"), "")
        cause = f"{count(results.errors, 'case')} ended in an error, so no totals were kept."
        how = remedy(terminal=" To continue, repeat the command with --resume.")
        detail = f"{results.stopped}{how}" if results.stopped else first
        raise CannotMeasureError(f"{cause} {detail}".strip())
    scored = [result for result in results.cases if result.status != "error"]
    totals = {
        split: Tally.of([r for r in scored if r.case.split == split]).model_dump()
        for split in ("dev", "holdout")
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

    Held-out cases whose category and label don't occur in dev are compared with all of dev.
    """

    def group(result: CaseResult) -> tuple[str, str | None]:
        return result.case.category, result.case.expected_label

    dev = [result for result in results if result.case.split == "dev"]
    own = Counter(map(group, dev))
    held = Counter(group(r) for r in results if r.case.split != "dev")
    if not dev or not held:
        return None
    unmatched = sum(cases for name, cases in held.items() if name not in own) / len(dev)
    return stats.weighted_rate(
        [(r.passed, held[group(r)] / own[group(r)] + unmatched, r.family) for r in dev]
    )
