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
    """The check could not run, so the case is an error and not a failure."""


@dataclass(frozen=True)
class Grade:
    """A scorer's score from 0 to 1, and its reason. A score of None means "not applicable"."""

    score: float | None
    reason: str
    criteria: tuple[tuple[str, "Grade"], ...] = ()
    """Each criterion with its own grade, for a check that has several."""
    unsupported: tuple[str, ...] = ()
    """The output's sentences that lack support, verbatim."""
    cause: Cause | None = None
    """The cause to report on failure, where it is not the scorer's usual `cause`."""
    fields: Mapping[str, bool] = field(default_factory=dict)
    """Whether each field of a structured output is right."""

    def against(self, pass_mark: float) -> Score:
        """Apply a threshold to this grade and its criteria, and return the resulting score."""
        if self.score is None:
            return Score(status="skipped", pass_mark=pass_mark, reason=self.reason)
        score = round(self.score, 6)
        result = Score(
            status="pass" if score >= round(pass_mark, 6) else "fail",
            score=score,
            pass_mark=pass_mark,
            reason=self.reason,
            unsupported=self.unsupported,
            fields=dict(self.fields),
        )
        result.cause = self.cause if result.status == "fail" else None
        for criterion, grade in self.criteria:
            fields = grade.against(pass_mark).model_dump(include={"status", "score", "reason"})
            result.criteria += (CriterionScore(criterion=criterion, **fields),)
        return result


class Models(Protocol):
    """A scorer's access to models, under the run's cache, retries, time-out and budget."""

    @property
    def judge(self) -> JudgeSettings: ...

    async def ask_judge(self, request: Request, keep: Callable[[Reply], bool] = ...) -> Reply:
        """Call the run's judge model. The reply is cached only if `keep` returns True for it."""

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        """Do blocking work, such as running a local model, without holding up other cases."""


@dataclass(frozen=True, slots=True)
class ScoringContext:
    """The input of a scorer: the case as written, the target's response, and access to models."""

    case: Case
    response: Response
    models: Models
    reference_read_by: set[str] = field(default_factory=set)
    """Has "python" once a user's function has read `expected_output` for this response."""

    @property
    def output(self) -> JsonValue:
        return self.response.output

    @property
    def case_as_answered(self) -> Case:
        """The case, with its context replaced by any context that the target reported."""
        return self.case.model_copy(update={"context": context_of(self.case, self.response)})


@dataclass(frozen=True)
class ScorerSetup:
    """The run-wide settings that scorers are built with."""

    judge: JudgeSettings = JudgeSettings()  # noqa: RUF009 (It is frozen.)
    functions: Mapping[str, Function] | None = None
    """The user's Python scorers by name, or None where nothing is going to be run."""
    has_hosted_judge: bool = False
    """Whether `facts` and `grounded` may ask the judge about what they can't decide themselves."""


class Scorer(BaseModel):
    """A check. Its fields are its settings in a case's `scorers`, where `type` is its `name`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    stage: ClassVar[Stage] = "answer"
    """The part of a response that the scorer checks."""
    cause: ClassVar[Cause] = "other"
    """The cause that a failure of this scorer usually has."""
    uses_reference: ClassVar[bool] = False
    packages: ClassVar[tuple[str, ...]] = ()
    """The packages of the scorer's local models, which a CI job does not install by default."""

    pass_mark: Share = 1.0

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        """Build a scorer from the settings that a case lists. `label` is the check's name."""
        scorer = cls.model_validate(settings)
        if cls.uses_reference and case.expected_output is None:
            raise InputError(f"the {cls.name} scorer needs an expected_output")
        return scorer

    @property
    def requirement(self) -> str:
        """The text that the judge model decides on. Empty if the scorer doesn't use the judge."""
        return ""

    @property
    def uses_judge(self) -> bool:
        return bool(self.requirement)

    @property
    def is_instant(self) -> bool:
        """True for a rule check, and False for a scorer that uses `ScoringContext.models`."""
        return not (self.packages or self.uses_judge)

    @property
    def reads_tool_calls(self) -> bool:
        """Whether the scorer can grade a response that has only tool calls."""
        return self.stage == "tools"

    def prepare(self) -> None:
        """Load any model now, so that a problem shows before the run spends anything."""

    async def score(self, ctx: ScoringContext) -> Grade:
        """Grade a response. Raise ScoringError if that can't be done."""
        raise NotImplementedError


def context_of(case: Case, response: Response) -> JsonValue:
    """Return the context that the target reported, or else the case's own context."""
    return case.context if response.context is None else response.context


class NotRunError(Exception):
    """A scorer needed a model in a dry run."""


@dataclass(frozen=True, slots=True)
class TrialModels:
    """Makes the model calls of one trial's scorers, and adds their cost to that trial."""

    judge: JudgeSettings
    caller: Caller
    trial: Trial
    number: int

    async def ask_judge(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        model = self.judge.model or ""
        if not is_local(model):  # A local model is deterministic, so its trials share a call.
            request = replace(request, trial=self.number)
        call = await self.caller.ask(model, request, keep)
        self.trial.judge_spend += call.spend
        return call.reply

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        result, _ = await self.caller.attempt(f"the {scorer} scorer", lambda: in_thread(work))
        return result


@dataclass(frozen=True)
class DryRun:
    """Stops each scorer at its first use of a model, and records the judge's requests."""

    judge: JudgeSettings = field(default_factory=JudgeSettings)
    requests: list[Request] = field(default_factory=list)

    async def ask_judge(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        self.requests.append(request)
        raise NotRunError

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        raise NotRunError


class LocalOnly(DryRun):
    """Runs a scorer's local models in the caller's thread, and stops it if it asks the judge."""

    async def in_thread(self, scorer: str, work: Callable[[], T]) -> T:
        return work()
