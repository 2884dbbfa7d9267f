"""Measuring the strength of a set. Models' verdicts are cached."""

import asyncio
import logging
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from zlib import crc32

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError
from evalcore.core.progress import Progress, silent
from evalcore.core.results import Trial
from evalcore.core.settings import Settings
from evalcore.core.text import as_text, count, folded
from evalcore.evals.cost_estimate import CostEstimate, judging_cost
from evalcore.evals.plan import load_scorers
from evalcore.evals.scorers.factual.words import content_words
from evalcore.evals.scorers.grader import apply
from evalcore.evals.scorers.scorer import DryRun, ScorerSetup, ScoringContext, TrialModels
from evalcore.evals.scorers.user_code import PythonScorer
from evalcore.evals.strength.answers import good_response
from evalcore.evals.strength.faults import Distractors
from evalcore.evals.strength.probes import Attempt, Probe
from evalcore.evals.strength.report import Strength
from evalcore.models.cache import Cache
from evalcore.models.chat.caller import Caller, open_caller
from evalcore.models.chat.failures import RunStoppedError
from evalcore.models.threads import run_at_once, run_sync

MOST_TRIED = 4
UNRELATED = "The museum opens at nine on weekdays, and the garden is closed in winter."
"""It stands in where the next cases have no answer that differs enough."""
MOST_SHARED = 0.3
"""An answer with more of the good one's words might be right too."""


class DistractorPicker:
    """Picks for each case the next suitable answer, in an order of the ids that is fixed but mixed.

    So a new case changes the faults of few others, and one case's can be found by reading a few.
    """

    def __init__(
        self,
        ids: Iterable[str],
        answers_of: Callable[[list[str]], Iterable[JsonValue]],
        labels: Callable[[], Sequence[str]],
    ) -> None:
        self._order = sorted(sorted(ids), key=_hash)
        self._answers_of, self._labels = answers_of, labels

    def pick(self, case: Case, good: JsonValue) -> Distractors:
        label = case.expected_label
        if label is not None and good == label:
            return Distractors(label=self._other_label(case.id, label))
        start, size = bisect(self._order, _place(case.id), key=_place), len(self._order)
        others = (self._order[(start + step) % size] for step in range(min(size, MOST_TRIED)))
        answers = self._answers_of([name for name in others if name != case.id])
        own = " ".join([as_text(good), *case.expected_contains])
        answer = next((each for each in answers if _is_unlike(as_text(each), own)), UNRELATED)
        return Distractors(answer, None if label is None else self._other_label(case.id, label))

    def _other_label(self, case_id: str, own: str) -> str:
        others = [name for name in self._labels() if folded(name) != folded(own)] or [f"not {own}"]
        return others[_hash(case_id) % len(others)]


def distractor_answer(case: Case) -> JsonValue:
    """Return a case's answer for use in others' faults. An attack's may suit any attack."""
    if case.kind == "adversarial":
        return None
    return case.expected_label if case.expected_output is None else case.expected_output


def _hash(case_id: str) -> int:
    return crc32(case_id.encode())


def _place(case_id: str) -> tuple[int, str]:
    return _hash(case_id), case_id


def _is_unlike(answer: str, own: str) -> bool:
    if not answer.strip() or folded(answer.strip()) == folded(own.strip()):
        return False
    theirs, ours = set(content_words(answer)), set(content_words(own))
    return len(theirs & ours) <= MOST_SHARED * min(len(theirs), len(ours))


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
