"""How each case did in each target's latest run."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy import select

from evalcore.core.results import CaseResult, Status
from evalcore.workspace.runs.history import list_runs
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import ResultRow

RUNS_READ, FEWEST_TARGETS = 50, 2


@dataclass(frozen=True)
class LatestResult:
    """A case's outcome in a run. It `is_current` if the run had the case as it is approved."""

    run: int
    target: str
    status: Status
    reason: str
    output: JsonValue
    is_current: bool


def latest_results(suite: SuiteStore, hashes: Mapping[str, str]) -> dict[str, list[LatestResult]]:
    """Return the results of the cases whose ids and content hashes are given, newest run first."""
    targets: dict[str, int] = {}
    for run in list_runs(suite, RUNS_READ):
        targets.setdefault(run.summary.target.name, run.number)
    found = defaultdict(list)
    with suite.reading() as session:
        for target, number in targets.items():
            own = select(ResultRow.result).filter_by(run_key=number)
            for ids in key_batches(hashes):
                for stored in session.scalars(own.where(ResultRow.case_id.in_(ids))):
                    result = CaseResult.model_validate(stored)
                    is_current = result.case.content_hash == hashes[result.id]
                    latest = LatestResult(
                        number, target, result.status, result.reason, result.output, is_current
                    )
                    found[result.id].append(latest)
    return dict(found)


def every_target_fails(results: list[LatestResult]) -> bool:
    """Whether several targets have run a case as it is, and all failed. It may expect wrongly."""
    current = [each.status for each in results if each.is_current]
    return len(current) >= FEWEST_TARGETS and set(current) == {"fail"}
