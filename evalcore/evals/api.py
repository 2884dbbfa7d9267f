"""Running a golden set from Python: in a script, a test or a notebook."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.results import Results
from evalcore.core.settings import GateRule, load_settings, workspace_folder
from evalcore.evals import runner
from evalcore.evals.plan import Filter, Plan
from evalcore.evals.targets import resolve_target
from evalcore.formats.baseline import Baseline, load_baseline
from evalcore.formats.golden import load_cases


def evaluate(
    cases: str | PathLike[str] | Iterable[Case | Mapping[str, Any]],
    target: str | Callable[..., Any],
    *,
    system: str | None = None,
    template: str | None = None,
    judge: str | None = None,
    simulator: str | None = None,
    scorers: Mapping[str, Callable[..., Any]] | None = None,
    baseline: str | PathLike[str] | Results | None = None,
    gate: GateRule | None = None,
    threshold: float | None = None,
    only: Filter | None = None,
    trials: int | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    cache: bool | None = None,
    resume: bool = False,
    description: str = "",
    config: str | Path | None = None,
    workspace: str | Path | None = None,
) -> Results:
    """Run cases against a target, and return the results with the gate's verdict.

    `cases` is a golden file's path, or cases. `target` is a function, or anything that `--target`
    takes. `system` and `template` are the prompts' text. `scorers` supplies the functions that
    cases name in `{"type": "python", "name": ...}`. What is left out comes from `evalcore.toml`.
    """
    folder = workspace_folder(workspace)
    settings = load_settings(config, folder).overriding(
        run={"trials": trials, "concurrency": concurrency, "max_cost": max_cost, "cache": cache},
        judge={"model": judge},
        simulator={"model": simulator},
        gate={"threshold": threshold, "rule": gate},
    )
    if isinstance(cases, str | PathLike):
        golden = load_cases(Path(cases))
    else:
        golden = [case if isinstance(case, Case) else Case.parse(case) for case in cases]
    if isinstance(baseline, Results):
        earlier: Baseline | None = Baseline.of(baseline)
    else:
        path = baseline or settings.baseline_path
        earlier = load_baseline(Path(path)) if path else None
    plan = Plan(
        golden,
        resolve_target(target, settings, system, template),
        settings,
        folder,
        only=only or Filter(),
        baseline=earlier,
        functions=scorers or {},
        description=description,
        resume=resume,
    )
    return runner.run(plan)
