"""The LLM judge: its scales, and how its verdicts are requested and parsed."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, explain
from evalcore.core.results import JudgeRecord
from evalcore.core.settings import JudgeSettings, Scale, Share
from evalcore.core.text import as_text, shorten
from evalcore.evals.scorers.criteria import wording_of
from evalcore.evals.scorers.judge_prompts import (
    ask_and_parse,
    hosted_request,
    instructions,
    local_request,
    object_schema,
    reply_json,
)
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext, ScoringError
from evalcore.models.chat.base import Reply, is_local

DEFAULT_THRESHOLDS = {"pass-fail": 1.0, "0-10": 0.7, "choices": 0.5}
_PASS_FAIL_ALIASES = {"1": "pass", "true": "pass", "0": "fail", "false": "fail"}


class Judge(Scorer):
    """Asks a model whether the output meets a rubric.

    With `criteria`, each criterion gets its own verdict and the score is their mean. A built-in
    criterion is sent in its full wording, and keeps its short name in the results.
    """

    name = "judge"
    cause = "judged"

    rubric: str = ""
    criteria: list[str] = Field(default_factory=list)
    scale: Scale
    choices: dict[str, Share] = Field(default_factory=dict)

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        judge = cls.with_defaults(setup.judge, {"rubric": case.judged_rubric or ""} | settings)
        if not (judge.rubric or judge.criteria):
            raise InputError("the judge needs a rubric or criteria")
        return judge

    @classmethod
    def with_defaults(cls, defaults: JudgeSettings, overrides: Mapping[str, Any]) -> Self:
        """Build a judge from a case's `overrides` and the run's `defaults`.

        The default threshold and choices apply only if the case uses the default scale.
        """
        scale = overrides.get("scale") or (
            "choices" if overrides.get("choices") else defaults.scale
        )
        settings = {"scale": scale, "pass_mark": DEFAULT_THRESHOLDS.get(str(scale), 1.0)}
        if scale == defaults.scale:
            settings |= defaults.model_dump(include={"choices", "pass_mark"}, exclude_none=True)
        return cls.model_validate(settings | dict(overrides))

    @model_validator(mode="after")
    def _require_choices(self) -> Self:
        if self.scale == "choices" and len(self.choices) < 2:
            raise ValueError('the scale "choices" needs at least two choices, each with a score')
        return self

    @property
    def requirement(self) -> str:
        return "\n".join(filter(None, [self.rubric, *map(wording_of, self.criteria)]))

    async def score(self, ctx: ScoringContext) -> Grade:
        ask = self._ask_local if is_local(ctx.models.judge.model or "") else self._ask_hosted
        return await ask(ctx)

    async def _ask_hosted(self, ctx: ScoringContext) -> Grade:
        """Ask a hosted model for the verdicts on all criteria in one request."""
        criteria = dict(zip(self.criterion_keys, map(wording_of, self.criteria), strict=True))
        request = hosted_request(ctx, self.rubric, criteria, self.scale, self.reply_schema)
        return await ask_and_parse(ctx, request, self.read)

    async def _ask_local(self, ctx: ScoringContext) -> Grade:
        """Ask a small model which verdict is likeliest, for one criterion at a time."""
        grades, verdicts = [], list(self.verdicts)
        criteria = [wording_of(name, brief=True) for name in self.criteria]
        for criterion in criteria or (None,):
            request = local_request(ctx, self.rubric, criterion, self.scale, verdicts)
            reply = await ctx.models.ask_judge(request)
            verdict = verdicts[request.options.index(reply.text)]
            reason = f"A small local model chose “{verdict}” ({reply.confidence:.0%} sure)."
            grades.append(Grade(self.verdicts[verdict], reason))
        return self._combine(grades) if self.criteria else grades[0]

    @property
    def verdicts(self) -> dict[str, float]:
        """Each verdict that the judge may give, with its score."""
        if self.scale == "pass-fail":
            return {"pass": 1.0, "fail": 0.0}
        return {str(n): n / 10 for n in range(11)} if self.scale == "0-10" else self.choices

    @property
    def reply_schema(self) -> dict[str, Any]:
        """The reply's JSON Schema. The reason comes first, so that the verdict follows from it."""
        verdict: dict[str, Any] = {"type": "string", "enum": list(self.verdicts)}
        if self.scale == "0-10":
            verdict = {"type": "integer", "enum": list(range(11))}
        one = object_schema({"reason": {"type": "string"}, "verdict": verdict})
        return object_schema(dict.fromkeys(self.criterion_keys, one)) if self.criteria else one

    @property
    def criterion_keys(self) -> list[str]:
        """The key of each criterion in the request and the reply: `criterion_1` and so on."""
        return [f"criterion_{number}" for number in range(1, len(self.criteria) + 1)]

    def read(self, reply: Reply) -> Grade:
        """Parse the verdicts in a reply. Raise ScoringError if any is missing or invalid."""
        answer = reply_json(reply)
        if not self.criteria:
            return self._parse_verdict(answer)
        if not isinstance(answer, dict) or not answer.keys() >= set(self.criterion_keys):
            raise ScoringError(f"The judge did not grade each of {len(self.criteria)} criteria.")
        return self._combine([self._parse_verdict(answer[key]) for key in self.criterion_keys])

    def _combine(self, grades: list[Grade]) -> Grade:
        """Average the criteria's grades into one grade that also holds each of them."""
        reasons = (f"({number}) {grade.reason}" for number, grade in enumerate(grades, 1))
        each = tuple(zip(self.criteria, grades, strict=True))
        return Grade(fmean(grade.score or 0 for grade in grades), " ".join(reasons), each)

    def _parse_verdict(self, answer: Any) -> Grade:
        """Parse one `{reason, verdict}` object. Raise ScoringError if the verdict is invalid."""
        given = answer.get("verdict") if isinstance(answer, dict) else None
        word = as_text(given).strip().casefold().removesuffix(".0")
        word = _PASS_FAIL_ALIASES.get(word, word) if self.scale == "pass-fail" else word
        scores = {verdict.casefold(): score for verdict, score in self.verdicts.items()}
        if word not in scores:
            raise ScoringError(f"The judge's reply has no valid verdict: “{shorten(answer)}”")
        return Grade(scores[word], as_text(answer.get("reason")) or f"The verdict is {given}.")


def default_judge(settings: JudgeSettings) -> Judge:
    """Return the judge for a case that has only a `rubric`. The caller fills the rubric in."""
    try:
        return Judge.with_defaults(settings, {})
    except ValidationError as error:
        raise InputError(f"The judge's settings are not valid: {explain(error)}") from None


def judge_record(settings: JudgeSettings) -> JudgeRecord:
    """Return the description of the judge that is stored in a results file."""
    judge = default_judge(settings)
    return JudgeRecord(
        model=settings.model or "",
        prompt=instructions(settings),
        scale=judge.scale,
        choices=judge.choices,
        pass_mark=judge.pass_mark,
    )
