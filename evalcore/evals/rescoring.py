"""Scoring a run's stored outputs again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, JudgeRecord, Results
from evalcore.core.settings import JudgeSettings, Settings
from evalcore.evals.gate import decide
from evalcore.evals.plan import Plan
from evalcore.evals.runner import run
from evalcore.evals.scorers.judge_prompts import instructions
from evalcore.evals.targets.recorded import Replay
from evalcore.formats.baseline import Baseline


def rescore(
    results: Results,
    settings: Settings,
    workspace: Path,
    *,
    golden: Sequence[Case] | None = None,
    baseline: Baseline | None = None,
    progress: Progress = silent,
) -> Results:
    """Score a run's stored outputs again, without calling the target.

    The checks come from `golden` and the judge from `settings`. Both default to the run's own.
    """
    cases = [result.case for result in results.cases] if golden is None else golden
    left_out = set(results.filtered_out)
    settings = settings.overriding(
        run={"trials": max((len(result.trials) for result in results.cases), default=1)},
        judge=_recorded_judge_settings(results.judge, settings.judge),
    )
    plan = Plan(
        [case for case in cases if case.id not in left_out],
        Replay(results),
        settings,
        workspace,
        baseline=baseline,
        description=results.description,
        owner=results.owner,
    )
    rescored = run(plan, progress)
    rescored.git_commit, rescored.filtered_out = results.git_commit, results.filtered_out
    rescored.simulator = results.simulator
    rescored.gate = decide(rescored, settings.gate, baseline)
    return rescored


def scored_like(results: Results, other: Results) -> Results:
    """Return a copy of `results` with the checks and judge of `other`, ready for `rescore`.

    A case keeps its own checks if `other` lacks the case or has a different question for it.
    """
    other_cases = {result.id: result.case for result in other.cases}

    def with_other_checks(result: CaseResult) -> CaseResult:
        case = other_cases.get(result.id)
        is_same = case is not None and case.question_hash == result.case.question_hash
        return result.model_copy(update={"case": case}) if is_same else result

    cases = list(map(with_other_checks, results.cases))
    return results.model_copy(update={"cases": cases, "judge": other.judge or results.judge})


def _recorded_judge_settings(record: JudgeRecord | None, given: JudgeSettings) -> dict[str, Any]:
    """Return a run's recorded judge settings that `given` leaves unset, unless it names a model."""
    if record is None or given.model:
        return {}
    built_in = instructions(JudgeSettings(model=record.model))
    added = (
        record.prompt.removeprefix(built_in).strip() if record.prompt.startswith(built_in) else ""
    )
    recorded: dict[str, Any] = {"model": record.model, "instructions": added}
    if "scale" not in given.model_fields_set or given.scale == record.scale:
        recorded |= record.model_dump(include={"scale", "choices", "pass_mark"})
    return {name: value for name, value in recorded.items() if name not in given.model_fields_set}
