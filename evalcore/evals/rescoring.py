"""Checking a run's stored outputs again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, JudgeRecord, Results
from evalcore.core.settings import JudgeSettings, Settings
from evalcore.evals import runner
from evalcore.evals.gate import decide
from evalcore.evals.plan import Plan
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
    """Score a run's stored outputs again.

    The checks are `golden`'s and the judge is that of `settings`, or else the run's own.
    """
    cases = [result.case for result in results.cases] if golden is None else golden
    left_out = set(results.filtered_out)
    settings = settings.overriding(
        run={"trials": max((len(result.trials) for result in results.cases), default=1)},
        judge=_own_judge(results.judge, settings.judge),
    )
    plan = Plan(
        [case for case in cases if case.id not in left_out],
        Replay(results),
        settings,
        workspace,
        description=results.description,
        owner=results.owner,
    )
    again = runner.run(plan, progress)
    again.git_commit, again.filtered_out = results.git_commit, results.filtered_out
    again.gate = decide(again, settings.gate, baseline)
    return again


def scored_like(results: Results, other: Results) -> Results:
    """Return a run with another's checks and judge, ready for `rescore`.

    A case that the other run lacks, or asks differently, keeps its own checks.
    """
    theirs = {result.id: result.case for result in other.cases}

    def with_their_checks(result: CaseResult) -> CaseResult:
        case = theirs.get(result.id)
        is_same = case is not None and case.question_hash == result.case.question_hash
        return result.model_copy(update={"case": case}) if is_same else result

    cases = list(map(with_their_checks, results.cases))
    return results.model_copy(update={"cases": cases, "judge": other.judge or results.judge})


def _own_judge(record: JudgeRecord | None, given: JudgeSettings) -> dict[str, Any]:
    """Return the settings of the run's own judge that `given` leaves out, if it names no model."""
    if record is None or given.model:
        return {}
    ours = instructions(JudgeSettings(model=record.model))
    added = record.prompt.removeprefix(ours).strip() if record.prompt.startswith(ours) else ""
    own: dict[str, Any] = {"model": record.model, "instructions": added}
    if "scale" not in given.model_fields_set or given.scale == record.scale:
        own |= record.model_dump(include={"scale", "choices", "pass_mark"})
    return {name: value for name, value in own.items() if name not in given.model_fields_set}
