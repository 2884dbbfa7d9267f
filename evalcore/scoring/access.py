"""The two ways in which a scorer reaches models: in a run, and in a dry run that calls none."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from evalcore.models.chat.base import Reply, Request, is_local
from evalcore.models.chat.caller import Caller
from evalcore.models.threads import in_thread
from evalcore.results import Trial
from evalcore.settings import JudgeSettings

T = TypeVar("T")


class NotRunError(Exception):
    """A scorer needed a model in a dry run."""


@dataclass(frozen=True, slots=True)
class TrialModels:
    """Makes the calls of one trial's scorers, and adds their cost to that trial."""

    judge: JudgeSettings
    caller: Caller
    trial: Trial
    number: int

    async def ask_judge(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        model = self.judge.model or ""
        if not is_local(model):  # A local model always replies alike, so its trials share a call.
            request = replace(request, trial=self.number)
        call = await self.caller.ask(model, request, keep)
        self.trial.judge_spend += call.spend
        return call.reply

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        result, _ = await self.caller.attempt(f"the {scorer} scorer", lambda: in_thread(work))
        return result


@dataclass(frozen=True)
class DryRun:
    """Stops each scorer at its first use of a model, and keeps what the judge would be sent."""

    judge: JudgeSettings = field(default_factory=JudgeSettings)
    requests: list[Request] = field(default_factory=list)

    async def ask_judge(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        self.requests.append(request)
        raise NotRunError

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        raise NotRunError
