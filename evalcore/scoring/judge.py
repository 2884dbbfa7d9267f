"""The LLM judge's settings for one case, its scales, and how its verdict is read."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, model_validator

from evalcore.models.chat.base import Reply
from evalcore.scoring.scorer import Mark, ScoringError
from evalcore.settings import JudgeSettings, Scale, Share
from evalcore.text import as_json, as_text, shorten, storable

DEFAULT_PASS_MARKS = {"pass-fail": 1.0, "0-10": 0.7, "choices": 0.5}
_ALSO_PASS_OR_FAIL = {"1": "pass", "true": "pass", "0": "fail", "false": "fail"}


class Judge(BaseModel):
    """With `criteria`, each gets its own verdict and the score is their mean."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str] = "judge"

    rubric: str = ""
    criteria: list[str] = []
    scale: Scale
    choices: dict[str, Share] = {}
    pass_mark: Share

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
    def verdicts(self) -> dict[str, float]:
        """Each verdict that the judge may give, with its score."""
        if self.scale == "pass-fail":
            return {"pass": 1.0, "fail": 0.0}
        return {str(n): n / 10 for n in range(11)} if self.scale == "0-10" else self.choices

    @property
    def schema_of_reply(self) -> dict[str, Any]:
        """The reason comes first, so that the verdict follows from it."""
        verdict: dict[str, Any] = {"type": "string", "enum": list(self.verdicts)}
        if self.scale == "0-10":
            verdict = {"type": "integer", "enum": list(range(11))}
        one = _object({"reason": {"type": "string"}, "verdict": verdict})
        return _object(dict.fromkeys(self.criterion_keys, one)) if self.criteria else one

    @property
    def criterion_keys(self) -> list[str]:
        return [f"criterion_{number}" for number in range(1, len(self.criteria) + 1)]

    def read(self, reply: Reply) -> Mark:
        """Only the verdict fields decide. Anything short of all of them raises ScoringError."""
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
        return self.combine([self._read_one(answer[key]) for key in self.criterion_keys])

    def combine(self, marks: list[Mark]) -> Mark:
        """Join the marks of the criteria."""
        reasons = (f"({number}) {mark.reason}" for number, mark in enumerate(marks, 1))
        return Mark(fmean(mark.score or 0 for mark in marks), " ".join(reasons))

    def _read_one(self, answer: Any) -> Mark:
        given = answer.get("verdict") if isinstance(answer, dict) else None
        word = as_text(given).strip().casefold().removesuffix(".0")
        word = _ALSO_PASS_OR_FAIL.get(word, word) if self.scale == "pass-fail" else word
        scores = {verdict.casefold(): score for verdict, score in self.verdicts.items()}
        if word not in scores:
            raise ScoringError(f"The judge's reply has no valid verdict: “{shorten(answer)}”")
        return Mark(scores[word], as_text(answer.get("reason")) or f"The verdict is {given}.")


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
