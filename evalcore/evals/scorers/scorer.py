"""The interface of a scorer, and how a scorer reaches models in a run or a dry run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, JsonValue

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.results import Cause, CriterionScore, Score, Stage, Trial
from evalcore.core.settings import JudgeSettings, Share
from evalcore.models.chat.base import Reply, Request, is_local
from evalcore.models.chat.caller import Caller
from evalcore.models.threads import in_thread

T = TypeVar("T")
Function = Callable[..., Any]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]
"""A setting that takes one name or a list of them."""


class ScoringError(Exception):
    """The check could not be made, so the case is an error and not a failure."""


@dataclass(frozen=True)
class Mark:
    """A score from 0 to 1 and its reason. None means that the check did not apply."""

    score: float | None
    reason: str
    criteria: tuple[tuple[str, "Mark"], ...] = ()
    """Each criterion with its own mark, for a check that has several."""
    unsupported: tuple[str, ...] = ()
    """The output's sentences that lack support, as it wrote them."""
    cause: Cause | None = None
    """Why it would fail, where that is not its scorer's usual `cause`."""

    def against(self, pass_mark: float) -> Score:
        """Decide whether the mark, and each of its criteria, passes."""
        if self.score is None:
            return Score(status="skipped", pass_mark=pass_mark, reason=self.reason)
        score = round(self.score, 6)
        result = Score(
            status="pass" if score >= round(pass_mark, 6) else "fail",
            score=score,
            pass_mark=pass_mark,
            reason=self.reason,
            unsupported=self.unsupported,
        )
        result.cause = self.cause if result.status == "fail" else None
        for criterion, mark in self.criteria:
            own = mark.against(pass_mark).model_dump(exclude={"pass_mark", "cause"})
            result.criteria += (CriterionScore(criterion=criterion, **own),)
        return result


class Models(Protocol):
    """A scorer's access to models, under the run's cache, retries, time-out and budget."""

    @property
    def judge(self) -> JudgeSettings: ...

    async def ask_judge(self, request: Request, keep: Callable[[Reply], bool] = ...) -> Reply:
        """Call the run's judge model. A reply that `keep` refuses is not cached."""

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        """Do blocking work, such as running a local model, without holding up other cases."""


@dataclass(frozen=True, slots=True)
class ScoringContext:
    """All that a scorer is given. `case` is as the golden file has it."""

    case: Case
    response: Response
    models: Models

    @property
    def output(self) -> JsonValue:
        return self.response.output

    @property
    def case_as_answered(self) -> Case:
        """The case with the context that the target retrieved, if it said, in place of its own."""
        return self.case.model_copy(update={"context": context_of(self.case, self.response)})


@dataclass(frozen=True)
class ScorerSetup:
    """What a run supplies to its scorers, beside each case's own settings."""

    judge: JudgeSettings = JudgeSettings()  # noqa: RUF009 (It is frozen.)
    functions: Mapping[str, Function] | None = None
    """The user's Python scorers by name, or None where nothing is going to be run."""


class Scorer(BaseModel):
    """A check. Its fields are its settings in a case's `scorers`, where `type` is its `name`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    stage: ClassVar[Stage] = "answer"
    """Which part of a response it checks."""
    cause: ClassVar[Cause] = "other"
    """What a failure of it usually means."""
    uses_reference: ClassVar[bool] = False
    is_instant: ClassVar[bool] = True
    """False for those that use `ScoringContext.models`."""
    packages: ClassVar[tuple[str, ...]] = ()
    """What its local models need, which a CI job does not install by default."""

    pass_mark: Share = 1.0

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        """Make the scorer that a case lists under `label`."""
        scorer = cls.model_validate(settings)
        if cls.uses_reference and case.expected_output is None:
            raise InputError(f"the {cls.name} scorer needs an expected_output")
        return scorer

    @property
    def requirement(self) -> str:
        """What the judge model is asked to decide, in words. Empty if it is not asked."""
        return ""

    @property
    def uses_judge(self) -> bool:
        return bool(self.requirement)

    @property
    def reads_tool_calls(self) -> bool:
        """Whether it can mark a response that is only tool calls."""
        return self.stage == "tools"

    def prepare(self) -> None:
        """Load what scoring needs, so that a fault shows before anything is spent."""

    async def score(self, ctx: ScoringContext) -> Mark:
        """Mark a response. Raise ScoringError if that can't be done."""
        raise NotImplementedError


def context_of(case: Case, response: Response) -> JsonValue:
    """Return what the target retrieved or, where it did not say, the case's own context."""
    return case.context if response.context is None else response.context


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
