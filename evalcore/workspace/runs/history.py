"""Saving and querying a suite's stored runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, JsonValue
from sqlalchemy import insert, select

from evalcore.core import stats
from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.disk import parse_json
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, Results, Status
from evalcore.core.settings import GateSettings, RunSettings, Settings
from evalcore.core.text import count, digest
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.holdout_filter import held_out_ids
from evalcore.workspace.store.scrubbers import Document
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import CaseRow, ResultRow, RevisionRow, RunRow

RECENT_RUNS, MIN_TARGETS = 50, 2


class RunOptions(BaseModel):
    """The settings that a run's options can override. They hold no users' text."""

    run: RunSettings
    gate: GateSettings
    judge: str | None
    always_judge: bool
    simulator: str | None = None
    baseline_run: int | None = None
    baseline_file: Path | None = None
    resumes: int | None = None
    """The number of the stopped run that this run resumed."""

    @classmethod
    def of(
        cls, settings: Settings, *, baseline_file: Path | None, baseline_run: int | None = None
    ) -> Self:
        """Record a run's settings, except for the target, which is stored in the results."""
        return cls(
            run=settings.run.model_copy(update={"target": None}),
            gate=settings.gate,
            judge=settings.judge.model,
            always_judge=settings.judge.always,
            simulator=settings.simulator.model,
            baseline_run=baseline_run,
            baseline_file=baseline_file.resolve() if baseline_file else None,
        )

    def applied_to(self, settings: Settings) -> Settings:
        judge = settings.judge.override(model=self.judge, always=self.always_judge)
        settings = settings.overriding(simulator={"model": self.simulator})
        return settings.model_copy(update={"run": self.run, "gate": self.gate, "judge": judge})


class CiOrigin(BaseModel):
    """Where in CI a run was made."""

    artifact: int
    workflow_run: int
    branch: str
    pull_request: int | None = None


def violations(results: Results) -> dict[str, stats.Rate]:
    """Return each shared criterion's failure rate, among the cases where it was decided."""
    decided = defaultdict(list)
    for result in results.cases:
        for name, is_broken in _outcomes(result):
            decided[name].append((is_broken, result.family))
    return {
        name: stats.rate(sum(hit for hit, _ in outcomes), [family for _, family in outcomes])
        for name, outcomes in sorted(decided.items())
    }


def _outcomes(result: CaseResult) -> Iterator[tuple[str, bool]]:
    """Yield each shared criterion's name, and whether the case violated it.

    The judge is skipped once a check has failed. That leaves the criterion undecided, unless the
    case was made to catch that criterion's failure mode.
    """
    for criterion in result.case.shared_criteria if result.status != "error" else ():
        statuses = {result.scores[n].status for n in criterion.score_names if n in result.scores}
        is_targeted = result.case.metadata.get(FAILURE_MODE) == criterion.name
        if "fail" in statuses or (is_targeted and not result.passed):
            yield criterion.name, True
        elif statuses == {"pass"}:
            yield criterion.name, False


@dataclass(frozen=True)
class StoredRun:
    """A run's number, with its totals and settings but none of its cases."""

    number: int
    summary: Results
    violations: dict[str, stats.Rate]
    """The failure rate of each shared criterion."""
    options: RunOptions | None = None
    """None for a run that was imported or stored by release 0.1.0."""
    ci: CiOrigin | None = None


def save_run(
    suite: SuiteStore,
    results: Results,
    options: RunOptions | None = None,
    ci: CiOrigin | None = None,
) -> int:
    """Store a run and return its number. Saving the same results again returns the same number.

    Cases that have been erased, before or during the run, keep only their outcomes.
    """
    refuse_held_out(suite, (result.id for result in results.cases))
    summary = results.model_dump(mode="json", exclude=set(Results.model_computed_fields))
    cases = summary.pop("cases")
    if options:
        summary["options"] = options.model_dump(mode="json")
    origin = {"ci": ci.model_dump()} if ci else {}
    summary |= origin
    fingerprint = digest(summary["run_at"], cases)
    with suite.writing() as session:
        same = select(RunRow).filter_by(suite_key=suite.key, fingerprint=fingerprint)
        if stored_run := session.scalar(same):
            stored_run.summary = stored_run.summary | origin
            return stored_run.key
        summary, cases, rates = _without_erased(Tombstones(session, suite), results, summary, cases)
        run = RunRow(suite_key=suite.key, fingerprint=fingerprint, run_at=results.run_at)
        run.summary, run.violations = summary, rates
        session.add(run)
        session.flush()
        revisions = select(CaseRow.id, RevisionRow.number, RevisionRow.content).join(RevisionRow)
        revisions = revisions.where(CaseRow.suite_key == suite.key).order_by(RevisionRow.number)
        revision_of = {
            (case_id, Case.model_validate(stored, extra="ignore").own_hash): number
            for case_id, number, stored in session.execute(revisions)
        }
        rows = [
            {"run_key": run.key, "case_id": stored["id"], "result": stored}
            | {"revision": revision_of.get((stored["id"], result.case.own_hash))}
            for result, stored in zip(results.cases, cases, strict=True)
        ]
        session.execute(insert(ResultRow), rows)
        return run.key


def refuse_held_out(suite: SuiteStore, ids: Iterable[str]) -> None:
    """Raise InputError if any of the case ids is held out."""
    with suite.reading() as session:
        ids = map(Tombstones(session, suite).current_id, ids)
    if held := held_out_ids(suite).intersection(ids):
        raise InputError(
            f"This has {count(len(held), 'held-out case')}, which a stored run would show. "
            "The held-out check runs them, and keeps only totals."
        )


def parse_results(content: bytes, name: str) -> Results:
    """Read the bytes of a results file."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{name} is not in the UTF-8 encoding. Save it as UTF-8.") from None
    return Results.from_json(parse_json(text, name), name)


def import_run(suite: SuiteStore, content: bytes, name: str, by: str) -> int:
    """Store an uploaded results file, and record who uploaded it."""
    number = save_run(suite, parse_results(content, name))
    with suite.writing() as session:
        suite.note(session, by, "imported results", f"Run #{number}")
    return number


def list_runs(suite: SuiteStore, limit: int | None = None) -> list[StoredRun]:
    """Return the runs, newest first."""
    runs = select(RunRow).filter_by(suite_key=suite.key).order_by(RunRow.run_at.desc())
    with suite.reading() as session:
        return [
            StoredRun(
                run.key,
                Results.model_validate(run.summary | {"cases": []}),
                {name: stats.Rate(**rate) for name, rate in (run.violations or {}).items()},
                RunOptions(**run.summary["options"]) if "options" in run.summary else None,
                CiOrigin(**run.summary["ci"]) if "ci" in run.summary else None,
            )
            for run in session.scalars(runs.limit(limit))
        ]


@cached_read
def load_run(suite: SuiteStore, number: int) -> Results:
    with suite.reading() as session:
        run = session.scalar(select(RunRow).filter_by(suite_key=suite.key, key=number))
        if run is None:
            raise InputError(f"The suite {suite.name} has no run {number}.")
        cases = select(ResultRow.result).filter_by(run_key=number).order_by(ResultRow.key)
        return Results.model_validate(run.summary | {"cases": session.scalars(cases).all()})


def _without_erased(
    tombstones: Tombstones, results: Results, summary: Document, cases: list[Document]
) -> tuple[Document, list[Document], Document]:
    """Scrub text that was erased since the run's cases were read, and apply any renames."""
    erased_ids = {stored["id"] for stored in cases if tombstones.has_case(stored["case"])}
    examples = re.findall(r'\{"input": .*\}', results.judge.prompt if results.judge else "")
    new_ids = {name: tombstones.new_id(name) or tombstones.id_of_copy(name) for name in erased_ids}
    erased = tombstones.replacements_in([stored["case"] for stored in cases])
    erased = replace(
        erased,
        new_ids={**erased.new_ids, **new_ids},
        quotations=list(filter(tombstones.has_message, examples)),
    )
    cases = [
        (scrubbers.result if stored["id"] in erased_ids else scrubbers.result_references)(
            stored, erased
        )
        for stored in cases
    ]
    rates = {name: asdict(rate) for name, rate in violations(results).items()}
    return scrubbers.run_summary(summary, erased), cases, scrubbers.by_criterion(rates, erased)


@dataclass(frozen=True)
class LatestResult:
    """A case's outcome in a run. `is_current` means that the run used the approved content."""

    run: int
    target: str
    status: Status
    reason: str
    output: JsonValue
    is_current: bool


def latest_results(suite: SuiteStore, hashes: Mapping[str, str]) -> dict[str, list[LatestResult]]:
    """Return each case's result in each target's latest run. `hashes` maps ids to hashes."""
    targets: dict[str, int] = {}
    for run in list_runs(suite, RECENT_RUNS):
        targets.setdefault(run.summary.target.name, run.number)
    found = defaultdict(list)
    with suite.reading() as session:
        for target, number in targets.items():
            in_run = select(ResultRow.result).filter_by(run_key=number)
            for ids in key_batches(hashes):
                for stored in session.scalars(in_run.where(ResultRow.case_id.in_(ids))):
                    result = CaseResult.model_validate(stored)
                    is_current = result.case.content_hash == hashes[result.id]
                    latest = LatestResult(
                        number, target, result.status, result.reason, result.output, is_current
                    )
                    found[result.id].append(latest)
    return dict(found)


def every_target_fails(results: list[LatestResult]) -> bool:
    """Whether several targets ran the current case and all failed, so the case may be wrong."""
    current = [each.status for each in results if each.is_current]
    return len(current) >= MIN_TARGETS and set(current) == {"fail"}
