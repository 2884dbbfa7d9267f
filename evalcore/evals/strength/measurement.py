"""Measuring the strength of a set. The verdicts of model-based checks are cached."""

import asyncio
import logging
import os
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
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
from evalcore.evals.strength.faults import UNRELATED_ANSWER, Distractors
from evalcore.evals.strength.probes import Attempt, Probe
from evalcore.evals.strength.report import Strength
from evalcore.models.cache import Cache
from evalcore.models.chat.caller import Caller, open_caller
from evalcore.models.chat.failures import RunStoppedError
from evalcore.models.threads import run_at_once, run_sync

MAX_CANDIDATES = 4
MAX_WORD_OVERLAP = 0.3
"""The limit on a distractor's word overlap with the good answer. Above it, both may be right."""

log = logging.getLogger("evalcore")
CACHE = "strength.sqlite"
PASS, FAIL = b"pass", b"fail"


class DistractorPicker:
    """Picks each case's wrong answer from the next few cases, in the order of their ids' hashes.

    So adding a case changes the faults of few others, and a pick reads only a few cases.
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
        """Pick a wrong answer and a wrong label for a case whose good answer is `good`."""
        label = case.expected_label
        if label is not None and good == label:
            return Distractors(label=self._other_label(case.id, label))
        start, size = bisect(self._order, _sort_key(case.id), key=_sort_key), len(self._order)
        others = (self._order[(start + step) % size] for step in range(min(size, MAX_CANDIDATES)))
        answers = self._answers_of([name for name in others if name != case.id])
        facts = (each.fact for each in case.expected_facts)
        good_text = " ".join([as_text(good), *facts, *case.expected_contains])
        answer = next(
            (each for each in answers if _is_unlike(as_text(each), good_text)), UNRELATED_ANSWER
        )
        return Distractors(answer, None if label is None else self._other_label(case.id, label))

    def _other_label(self, case_id: str, own: str) -> str:
        """Pick a label that differs from the case's own. The pick is the same on every run."""
        others = [name for name in self._labels() if folded(name) != folded(own)] or [f"not {own}"]
        return others[_hash(case_id) % len(others)]


def distractor_answer(case: Case) -> JsonValue:
    """Return a case's expected answer, for use as another case's wrong answer.

    An adversarial case gives None, since its refusal may be right for other cases too.
    """
    if case.kind == "adversarial":
        return None
    return case.expected_label if case.expected_output is None else case.expected_output


def _hash(case_id: str) -> int:
    return crc32(case_id.encode())


def _sort_key(case_id: str) -> tuple[int, str]:
    return _hash(case_id), case_id


def _is_unlike(answer: str, good: str) -> bool:
    """Whether a non-empty answer shares few enough words with the good answer to be wrong."""
    if not answer.strip() or folded(answer.strip()) == folded(good.strip()):
        return False
    answer_words, good_words = set(content_words(answer)), set(content_words(good))
    return len(answer_words & good_words) <= MAX_WORD_OVERLAP * min(
        len(answer_words), len(good_words)
    )


def setup_for(settings: Settings, cases: Sequence[Case]) -> ScorerSetup:
    """Return the judge settings and the imported Python scorers that these cases' checks need."""
    return ScorerSetup(settings.judge, load_scorers(cases, settings))


def probes_of(cases: Sequence[Case], setup: ScorerSetup) -> list[Probe]:
    """Build a probe for each case, using the other cases' answers as its wrong answers."""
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
    """Compute strength from the rule checks and the cached verdicts, without running a model."""
    known = cached_verdicts(probes, workspace)
    return Strength([probe.assess(known) for probe in probes])


def untried(probes: Sequence[Probe], workspace: Path) -> list[Attempt]:
    """List the attempts that have no cached verdict and need a local model, not the judge."""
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
    """Measure strength, running local models and, if `ask_judge`, the judge.

    Cached verdicts are reused, except those of the user's Python scorers.
    """
    user_code = [a for p in probes for a in p.attempts() if isinstance(a.check, PythonScorer)]
    _run_attempts([*untried(probes, workspace), *user_code], settings, workspace, progress)
    if ask_judge:
        _run_attempts(_pending_judge_attempts(probes, workspace), settings, workspace, progress)
    return known_strength(probes, workspace)


def estimate_judging(probes: Sequence[Probe], settings: Settings, workspace: Path) -> CostEstimate:
    """Estimate the calls and cost of the judge's attempts that have no cached verdict."""
    models = DryRun(settings.judge)
    for each in _pending_judge_attempts(probes, workspace):
        run_at_once(apply(each.check, ScoringContext(each.case, each.response, models)))
    return CostEstimate(0, len(models.requests), judging_cost(models.requests, settings))


def _pending_judge_attempts(probes: Sequence[Probe], workspace: Path) -> list[Attempt]:
    """List the attempts that need the judge and have no cached verdict."""
    known = cached_verdicts(probes, workspace)
    return [a for probe in probes for a in probe.judge_attempts(known) if a.key not in known]


def verdicts_version(workspace: Path) -> tuple[tuple[int, int], ...]:
    """Return a value that changes whenever a verdict is added to the cache."""
    files = (workspace / name for name in (CACHE, f"{CACHE}-wal"))
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in map(_stat, files) if stat)


def _stat(path: Path) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return path.stat()
    return None


def cached_verdicts(probes: Sequence[Probe], workspace: Path) -> dict[str, bool]:
    """Read whether each of the probes' attempts passed, by key, for those in the cache."""
    if not (keys := [attempt.key for probe in probes for attempt in probe.attempts()]):
        return {}
    with Cache(workspace / CACHE) as cache:
        return {key: verdict == PASS for key, verdict in cache.get_many(keys).items()}


def _run_attempts(
    attempts: list[Attempt], settings: Settings, workspace: Path, progress: Progress
) -> None:
    """Run the attempts and cache their verdicts. An error is logged, and is not cached."""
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
