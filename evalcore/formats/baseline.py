"""The baseline file: a run's outcomes and answers, without its scores, times or costs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from evalcore.core.cases import Case, id_digest
from evalcore.core.disk import json_bytes, parse_json, read_text, read_versioned, write_atomically
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, JudgeRecord, Results, Status, answer_text


class BaselineCase(BaseModel):
    """A case's outcome, and the hash of its content at the time."""

    id: str
    content: str
    status: Status
    passes: int | None = Field(None, exclude_if=lambda passes: passes is None)
    trials: int | None = Field(None, exclude_if=lambda trials: trials is None)
    """`passes` and `trials` are omitted for a single trial, and in files up to release 0.2.0."""
    answer: str | None = Field(None, exclude_if=lambda answer: answer is None)
    """What the target answered, unless the case is held out."""

    @classmethod
    def of(cls, result: CaseResult) -> Self:
        """Summarize one case's result."""
        outcome = cls(id=result.id, content=result.case.content_hash, status=result.status)
        if len(result.trials) > 1:
            outcome.passes, outcome.trials = result.passes, len(result.trials)
        if result.case.split != "holdout" and result.shown.answered:
            outcome.answer = result.answer
        return outcome

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of passes and of trials."""
        return (self.passes or 0, self.trials) if self.trials else (int(self.status == "pass"), 1)

    @property
    def is_flaky(self) -> bool:
        return self.counts[0] not in (0, self.counts[1])

    def is_comparable_with(self, result: CaseResult) -> bool:
        """Whether a result is of the same content, and neither of the two is an error."""
        is_scored = "error" not in (self.status, result.status)
        return is_scored and result.case.is_comparable_with(self.content)

    def as_reviewed(self, case: Case | None) -> Self:
        """Return this outcome, or the other one if a person has overruled it for its answer."""
        whole = (a for a in case.valid_judged_answers if a.criterion is None) if case else ()
        judged = next((each for each in whole if answer_text(each.response) == self.answer), None)
        if judged is None or self.is_flaky:
            return self
        passes = self.trials and self.trials * (judged.verdict == "pass")
        return self.model_copy(update={"status": judged.verdict, "passes": passes})

    def passed(self, *, every_trial: bool) -> bool:
        """Whether the case passed most of its trials or, with `every_trial`, all of them."""
        return self.status == "pass" and not (every_trial and self.passes != self.trials)


class Baseline(BaseModel):
    """The outcomes that later runs are compared with."""

    format: int = 1
    scoring_version: int = 1
    target: str
    judge: JudgeRecord | None
    simulator: str | None = Field(None, exclude_if=lambda simulator: simulator is None)
    outcomes: list[BaselineCase]

    @classmethod
    def of(cls, results: Results) -> Self:
        """Make a baseline from a run's results."""
        return cls(
            scoring_version=results.scoring_version,
            target=results.target.name,
            judge=results.judge,
            simulator=results.simulator,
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

    def as_reviewed(self, cases: Sequence[Case]) -> Self:
        """Return a copy with the cases' current ids, and people's verdicts on its answers."""
        by_id, outcomes = {case.id: case for case in cases}, self.with_current_ids(cases).outcomes
        reviewed = [each.as_reviewed(by_id.get(each.id)) for each in outcomes]
        return self.model_copy(update={"outcomes": reviewed})

    def to_bytes(self) -> bytes:
        return json_bytes(self.model_dump(mode="json"))

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())


def follow_export(path: Path, cases: Sequence[Case]) -> bool:
    """Bring a baseline file up to date with an export, and return whether it changed.

    Renamed cases get their new ids. A case that is gone or edited loses its answer, which may quote
    text that was erased or replaced. A missing file, or one that is not a baseline, is left alone.
    """
    try:
        baseline = read_versioned(Baseline, parse_json(read_text(path), ""), "", "")
    except InputError:
        return False
    current = baseline.with_current_ids(cases).model_copy(deep=True)
    by_id = {case.id: case for case in cases}
    for each in current.outcomes:
        if each.id not in by_id or not by_id[each.id].is_comparable_with(each.content):
            each.answer = None
    if changed := sorted(map(str, current.outcomes)) != sorted(map(str, baseline.outcomes)):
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
