"""Measuring a set's strength. Models' verdicts are cached, so that a page can read them at once."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from evalcore.cases import Case
from evalcore.engine.cost_estimate import CostEstimate, judging_cost
from evalcore.engine.plan import load_scorers
from evalcore.errors import CannotMeasureError
from evalcore.models.cache import Cache
from evalcore.models.chat.caller import Caller, open_caller
from evalcore.models.chat.failures import RunStoppedError
from evalcore.models.threads import run_at_once, run_sync
from evalcore.progress import Progress, silent
from evalcore.results import Trial
from evalcore.scoring.access import DryRun, TrialModels
from evalcore.scoring.grader import apply
from evalcore.scoring.scorer import ScorerSetup, ScoringContext
from evalcore.scoring.user_code import PythonScorer
from evalcore.settings import Settings
from evalcore.strength.answers import good_response
from evalcore.strength.distractors import DistractorPicker, distractor_answer
from evalcore.strength.probes import Attempt, Probe
from evalcore.strength.report import Strength
from evalcore.text import count

log = logging.getLogger("evalcore")

CACHE = "strength.sqlite"
PASS, FAIL = b"pass", b"fail"


def setup_for(settings: Settings, cases: Sequence[Case]) -> ScorerSetup:
    """Return the setup under which these cases' checks can be run, with the user's functions."""
    return ScorerSetup(settings.judge, load_scorers(cases, settings))


def probes_of(cases: Sequence[Case], setup: ScorerSetup) -> list[Probe]:
    """Plant faults in the cases of a file, which supply each other's wrong answers."""
    answers = {case.id: distractor_answer(case) for case in cases}
    labels = sorted({case.expected_label for case in cases if case.expected_label})
    picker, goods = (
        DistractorPicker(answers, partial(map, answers.get), lambda: labels),
        map(good_response, cases),
    )
    return [
        Probe.of(case, good, picker.pick(case, good.output), setup)
        for case, good in zip(cases, goods, strict=True)
    ]


def known_strength(probes: Sequence[Probe], workspace: Path) -> Strength:
    """Make the rule checks, and read what models have said before. No model runs."""
    known = cached_verdicts(probes, workspace)
    return Strength([probe.assess(known) for probe in probes])


def untried(probes: Sequence[Probe], workspace: Path) -> list[Attempt]:
    """List the attempts that wait for a model on this machine, and cost nothing."""
    known = cached_verdicts(probes, workspace)
    return [attempt for probe in probes for attempt in probe.for_local_models(known)]


def measure(
    probes: Sequence[Probe],
    settings: Settings,
    workspace: Path,
    progress: Progress = silent,
    *,
    ask_judge: bool = False,
) -> Strength:
    """Run the local models and, on request, the judge. A person's own code is always run again."""
    own_code = [a for p in probes for a in p.attempts() if isinstance(a.check, PythonScorer)]
    _run([*untried(probes, workspace), *own_code], settings, workspace, progress)
    if ask_judge:
        _run(_for_the_judge(probes, workspace), settings, workspace, progress)
    return known_strength(probes, workspace)


def estimate_judging(probes: Sequence[Probe], settings: Settings, workspace: Path) -> CostEstimate:
    """Estimate what asking the judge would take, beyond what it has already said."""
    models = DryRun(settings.judge)
    for each in _for_the_judge(probes, workspace):
        run_at_once(apply(each.check, ScoringContext(each.case, each.response, models)))
    return CostEstimate(0, len(models.requests), judging_cost(models.requests, settings))


def _for_the_judge(probes: Sequence[Probe], workspace: Path) -> list[Attempt]:
    known = cached_verdicts(probes, workspace)
    return [a for probe in probes for a in probe.for_the_judge(known) if a.key not in known]


def cached_verdicts(probes: Sequence[Probe], workspace: Path) -> dict[str, bool]:
    """Read what models have said of these probes' attempts."""
    if not (keys := [attempt.key for probe in probes for attempt in probe.attempts()]):
        return {}
    with Cache(workspace / CACHE) as cache:
        return {key: verdict == PASS for key, verdict in cache.get_many(keys).items()}


def _run(attempts: list[Attempt], settings: Settings, workspace: Path, progress: Progress) -> None:
    """Make the attempts, and cache each verdict. One that errs stays untried, with a warning."""
    distinct, errors = list({each.key: each for each in attempts}.values()), list[str]()

    async def work(queue: Iterator[tuple[int, Attempt]], caller: Caller, cache: Cache) -> None:
        for done, each in queue:
            progress("Trying wrong answers", done, len(distinct))
            models = TrialModels(settings.judge, caller, Trial(), 0)
            score = await apply(each.check, ScoringContext(each.case, each.response, models))
            if score.status == "error":
                errors.append(f"{each.case.id}: {score.reason}")
                cache.forget(each.key)
            else:
                cache.put({each.key: FAIL if score.status == "fail" else PASS})

    async def run_all() -> None:
        async with open_caller(settings.overriding(run={"batch": False}), workspace) as caller:
            if any(each.check.uses_judge for each in distinct):
                caller.connect(settings.judge.model or "")
            queue = enumerate(distinct)
            with Cache(workspace / CACHE) as cache:
                workers = (work(queue, caller, cache) for _ in range(settings.run.concurrency))
                await asyncio.gather(*workers)

    if not distinct:
        return
    progress("Getting the models ready", 0, 1)
    for each in distinct:
        each.check.prepare()
    try:
        run_sync(run_all())
    except RunStoppedError as error:
        raise CannotMeasureError(str(error)) from None
    if errors:
        message = f"{count(len(errors), 'check')} could not be made. {errors[0]}"
        if len(errors) == len(distinct) and any(each.check.uses_judge for each in distinct):
            raise CannotMeasureError(message)
        log.warning(message)
