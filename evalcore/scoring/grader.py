"""Applying a case's checks to a trial's output."""

from collections.abc import Mapping
from functools import partial

from evalcore.cases import Case
from evalcore.models.chat.base import CallError, Reply, is_local
from evalcore.models.chat.caller import Caller
from evalcore.models.threads import in_thread
from evalcore.results import JudgeRecord, Score, Trial
from evalcore.scoring.checks import Check, default_judge, score
from evalcore.scoring.judge import Judge
from evalcore.scoring.judge_prompts import hosted_request, instructions, local_request
from evalcore.scoring.scorer import Mark, ScoringError
from evalcore.settings import JudgeSettings


def judge_record(settings: JudgeSettings) -> JudgeRecord:
    judge = default_judge(settings)
    return JudgeRecord(
        model=settings.model or "",
        prompt=instructions(settings),
        scale=judge.scale,
        choices=judge.choices,
        pass_mark=judge.pass_mark,
    )


class Grader:
    def __init__(self, caller: Caller, settings: JudgeSettings) -> None:
        self._caller = caller
        self._model = settings.model or ""
        self._instructions = instructions(settings)
        self._thrifty = not settings.always and not is_local(self._model)

    async def grade(
        self, case: Case, checks: Mapping[str, Check], trial: Trial, number: int
    ) -> None:
        """Fill in the trial's scores, status and judge's spend."""
        if trial.context is not None:
            case = case.model_copy(update={"context": trial.context})
        for name, check in checks.items():
            try:
                trial.scores[name] = await self._apply(check, case, trial, number)
            except (CallError, ScoringError) as error:
                reason = str(error)
                trial.scores[name] = Score(status="error", pass_mark=check.pass_mark, reason=reason)
        errors = [mark.reason for mark in trial.scores.values() if mark.status == "error"]
        trial.error = " ".join(errors) or None
        trial.status = "error" if errors else "fail" if _has_failed(trial) else "pass"

    async def _apply(self, check: Check, case: Case, trial: Trial, number: int) -> Score:
        if isinstance(check, Judge):
            if self._thrifty and _has_failed(trial):
                mark = Mark(None, "The judge was not asked, since another check had failed.")
            elif is_local(self._model):
                mark = await self._ask_local(check, case, trial)
            else:
                mark = await self._ask_hosted(check, case, trial, number)
            return mark.against(check.pass_mark)
        work = partial(score, check, trial.output, case)
        if check.is_instant:
            return work()
        result, _ = await self._caller.attempt(f"the {check.name} scorer", lambda: in_thread(work))
        return result

    async def _ask_hosted(self, judge: Judge, case: Case, trial: Trial, number: int) -> Mark:
        """An unreadable verdict gets one more try, and is never cached."""

        def readable(reply: Reply) -> bool:
            try:
                judge.read(reply)
            except ScoringError:
                return False
            return True

        request = hosted_request(judge, case, trial.output, self._instructions, number)
        for _ in range(2):
            call = await self._caller.ask(self._model, request, keep=readable)
            trial.judge_spend += call.spend
            if readable(call.reply):
                break
        return judge.read(call.reply)

    async def _ask_local(self, judge: Judge, case: Case, trial: Trial) -> Mark:
        marks = []
        for criterion in judge.criteria or [""]:
            rule = f"{judge.rubric} {criterion}"
            request = local_request(judge, case, trial.output, self._instructions, rule)
            call = await self._caller.ask(self._model, request)
            trial.judge_spend += call.spend
            verdict = list(judge.verdicts)[request.options.index(call.reply.text)]
            reason = f"A small local model chose “{verdict}” ({call.reply.confidence:.0%} sure)."
            marks.append(Mark(judge.verdicts[verdict], reason))
        return judge.combine(marks) if judge.criteria else marks[0]


def _has_failed(trial: Trial) -> bool:
    return any(mark.status == "fail" for mark in trial.scores.values())
