"""The LLM judge: its scales, how it is asked, and how its verdict is read."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, explain
from evalcore.core.results import JudgeRecord
from evalcore.core.settings import JudgeSettings, Scale, Share
from evalcore.core.text import as_json, as_text, shorten, storable
from evalcore.evals.scorers.criteria import wording_of
from evalcore.evals.scorers.judge_prompts import (
    hosted_request,
    instructions,
    local_request,
    object_schema,
)
from evalcore.evals.scorers.scorer import Mark, Scorer, ScorerSetup, ScoringContext, ScoringError
from evalcore.models.chat.base import Reply, is_local

DEFAULT_PASS_MARKS = {"pass-fail": 1.0, "0-10": 0.7, "choices": 0.5}
_ALSO_PASS_OR_FAIL = {"1": "pass", "true": "pass", "0": "fail", "false": "fail"}


class Judge(Scorer):
    """Asks a model whether the output meets a rubric.

    With `criteria`, each gets its own verdict and the score is their mean. A ready
    criterion is sent in its full wording, and keeps its short name in the results.
    """

    name = "judge"
    cause = "judged"
    is_instant = False

    rubric: str = ""
    criteria: list[str] = Field(default_factory=list)
    scale: Scale
    choices: dict[str, Share] = Field(default_factory=dict)

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        judge = cls.under(setup.judge, {"rubric": case.judged_rubric or ""} | settings)
        if not (judge.rubric or judge.criteria):
            raise InputError("the judge needs a rubric or criteria")
        return judge

    @classmethod
    def under(cls, defaults: JudgeSettings, own: Mapping[str, Any]) -> Self:
        """Fill a case's own settings from the run's. A pass mark carries over with its scale."""
        scale = own.get("scale") or ("choices" if own.get("choices") else defaults.scale)
        settings = {"scale": scale, "pass_mark": DEFAULT_PASS_MARKS.get(str(scale), 1.0)}
        if scale == defaults.scale:
            settings |= defaults.model_dump(include={"choices", "pass_mark"}, exclude_none=True)
        return cls.model_validate(settings | dict(own))

    @model_validator(mode="after")
    def _has_its_choices(self) -> Self:
        if self.scale == "choices" and len(self.choices) < 2:
            raise ValueError('the scale "choices" needs at least two choices, each with a score')
        return self

    @property
    def requirement(self) -> str:
        return "\n".join(filter(None, [self.rubric, *map(wording_of, self.criteria)]))

    async def score(self, ctx: ScoringContext) -> Mark:
        ask = self._ask_local if is_local(ctx.models.judge.model or "") else self._ask_hosted
        return await ask(ctx)

    async def _ask_hosted(self, ctx: ScoringContext) -> Mark:
        """Ask for every verdict at once. An unreadable reply gets one more try, and no caching."""
        criteria = dict(zip(self.criterion_keys, map(wording_of, self.criteria), strict=True))
        request = hosted_request(ctx, self.rubric, criteria, self.scale, self.schema_of_reply)
        reply = await ctx.models.ask_judge(request, keep=self._is_readable)
        if not self._is_readable(reply):
            reply = await ctx.models.ask_judge(request, keep=self._is_readable)
        return self.read(reply)

    async def _ask_local(self, ctx: ScoringContext) -> Mark:
        """Ask a small model which verdict is likeliest, for one criterion at a time."""
        marks, verdicts = [], list(self.verdicts)
        criteria = [wording_of(name, brief=True) for name in self.criteria]
        for criterion in criteria or (None,):
            request = local_request(ctx, self.rubric, criterion, self.scale, verdicts)
            reply = await ctx.models.ask_judge(request)
            verdict = verdicts[request.options.index(reply.text)]
            reason = f"A small local model chose “{verdict}” ({reply.confidence:.0%} sure)."
            marks.append(Mark(self.verdicts[verdict], reason))
        return self._combine(marks) if self.criteria else marks[0]

    @property
    def verdicts(self) -> dict[str, float]:
        """Each verdict that the judge may give, with its score."""
        if self.scale == "pass-fail":
            return {"pass": 1.0, "fail": 0.0}
        return {str(n): n / 10 for n in range(11)} if self.scale == "0-10" else self.choices

    @property
    def schema_of_reply(self) -> dict[str, Any]:
        """The reply's JSON Schema. The reason comes first, so that the verdict follows from it."""
        verdict: dict[str, Any] = {"type": "string", "enum": list(self.verdicts)}
        if self.scale == "0-10":
            verdict = {"type": "integer", "enum": list(range(11))}
        one = object_schema({"reason": {"type": "string"}, "verdict": verdict})
        return object_schema(dict.fromkeys(self.criterion_keys, one)) if self.criteria else one

    @property
    def criterion_keys(self) -> list[str]:
        return [f"criterion_{number}" for number in range(1, len(self.criteria) + 1)]

    def read(self, reply: Reply) -> Mark:
        """Read the verdict fields of a reply. Raise ScoringError unless all are there."""
        if reply.flaw or reply.refused:
            raise ScoringError(reply.flaw or "The judge refused to answer.")
        try:
            answer = storable(as_json(reply.text))
        except ValueError:
            raise ScoringError(f"The judge's reply is not JSON: “{shorten(reply.text)}”") from None
        if not self.criteria:
            return self._read_one(answer)
        if not isinstance(answer, dict) or not answer.keys() >= set(self.criterion_keys):
            raise ScoringError(f"The judge did not mark each of {len(self.criteria)} criteria.")
        return self._combine([self._read_one(answer[key]) for key in self.criterion_keys])

    def _is_readable(self, reply: Reply) -> bool:
        try:
            self.read(reply)
        except ScoringError:
            return False
        return True

    def _combine(self, marks: list[Mark]) -> Mark:
        """Average the marks of the criteria, and keep each."""
        reasons = (f"({number}) {mark.reason}" for number, mark in enumerate(marks, 1))
        each = tuple(zip(self.criteria, marks, strict=True))
        return Mark(fmean(mark.score or 0 for mark in marks), " ".join(reasons), each)

    def _read_one(self, answer: Any) -> Mark:
        given = answer.get("verdict") if isinstance(answer, dict) else None
        word = as_text(given).strip().casefold().removesuffix(".0")
        word = _ALSO_PASS_OR_FAIL.get(word, word) if self.scale == "pass-fail" else word
        scores = {verdict.casefold(): score for verdict, score in self.verdicts.items()}
        if word not in scores:
            raise ScoringError(f"The judge's reply has no valid verdict: “{shorten(answer)}”")
        return Mark(scores[word], as_text(answer.get("reason")) or f"The verdict is {given}.")


def default_judge(settings: JudgeSettings) -> Judge:
    """Return the judge that marks a plain `rubric`, which is not filled in yet."""
    try:
        return Judge.under(settings, {})
    except ValidationError as error:
        raise InputError(f"The judge's settings are not valid: {explain(error)}") from None


def judge_record(settings: JudgeSettings) -> JudgeRecord:
    """Return what a results file says of the judge."""
    judge = default_judge(settings)
    return JudgeRecord(
        model=settings.model or "",
        prompt=instructions(settings),
        scale=judge.scale,
        choices=judge.choices,
        pass_mark=judge.pass_mark,
    )
