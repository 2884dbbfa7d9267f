"""The baseline file: a run's outcomes, without outputs or times, so that its diffs are short."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from evalcore.core.cases import Case, id_digest
from evalcore.core.disk import json_bytes, parse_json, read_text, read_versioned, write_atomically
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, JudgeRecord, Results, Status


class BaselineCase(BaseModel):
    """A case's outcome, and the hash of its content at the time."""

    id: str
    content: str
    status: Status
    passes: int | None = Field(None, exclude_if=lambda passes: passes is None)
    trials: int | None = Field(None, exclude_if=lambda trials: trials is None)
    """`passes` and `trials` are omitted for a single trial, and in files up to release 0.2.0."""

    @classmethod
    def of(cls, result: CaseResult) -> Self:
        """Summarize one case's result."""
        outcome = cls(id=result.id, content=result.case.content_hash, status=result.status)
        if len(result.trials) > 1:
            outcome.passes, outcome.trials = result.passes, len(result.trials)
        return outcome

    def passed(self, *, every_trial: bool) -> bool:
        """Whether the case passed most of its trials or, with `every_trial`, all of them."""
        return self.status == "pass" and not (every_trial and self.passes != self.trials)


class Baseline(BaseModel):
    """The outcomes that later runs are compared with."""

    format: int = 1
    scoring_version: int = 1
    target: str
    judge: JudgeRecord | None
    outcomes: list[BaselineCase]

    @classmethod
    def of(cls, results: Results) -> Self:
        """Make a baseline from a run's results."""
        return cls(
            scoring_version=results.scoring_version,
            target=results.target.name,
            judge=results.judge,
            outcomes=sorted(map(BaselineCase.of, results.cases), key=lambda each: each.id),
        )

    def with_current_ids(self, cases: Iterable[Case]) -> Self:
        """Return a copy in which each case that was renamed has its new id."""
        new_ids = {earlier: case.id for case in cases for earlier in case.renamed_from}
        if not new_ids:
            return self
        outcomes = [
            outcome.model_copy(update={"id": new_ids.get(id_digest(outcome.id), outcome.id)})
            for outcome in self.outcomes
        ]
        return self.model_copy(update={"outcomes": sorted(outcomes, key=lambda each: each.id)})

    def to_bytes(self) -> bytes:
        return json_bytes(self.model_dump(mode="json"))

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())


def follow_renames(path: Path, cases: Iterable[Case]) -> bool:
    """Write renamed cases' new ids into a baseline file, and return whether it changed.

    A missing file, or one that is not a baseline, is left alone.
    """
    try:
        baseline = read_versioned(Baseline, parse_json(read_text(path), ""), "", "")
    except InputError:
        return False
    current = baseline.with_current_ids(cases)
    if changed := {each.id for each in current.outcomes} != {each.id for each in baseline.outcomes}:
        current.save(path)
    return changed


def load_baseline(path: Path) -> Baseline:
    """Read a baseline file, or a results file as one."""
    if not path.exists():
        raise InputError(
            f"There is no baseline at {path}. Run with `--no-baseline --out RESULTS`, then make "
            "one with `evalcore baseline RESULTS --out FILE`."
        )
    document = parse_json(read_text(path), str(path))
    if isinstance(document, dict) and "cases" in document:
        return Baseline.of(Results.from_json(document, str(path)))
    return read_versioned(Baseline, document, str(path), "a baseline or results file")
