"""What every scorer is: a few settings, and a way to mark an output from 0 to 1."""

import unicodedata
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, JsonValue

from evalcore.cases import Case
from evalcore.results import Score
from evalcore.settings import Share


@dataclass(frozen=True)
class Mark:
    """A score and its reason. None means that the check did not apply."""

    score: float | None
    reason: str

    def against(self, pass_mark: float) -> Score:
        if self.score is None:
            return Score(status="skipped", pass_mark=pass_mark, reason=self.reason)
        score = round(self.score, 6)
        passed = score >= round(pass_mark, 6)
        return Score(
            status="pass" if passed else "fail",
            score=score,
            pass_mark=pass_mark,
            reason=self.reason,
        )


class ScoringError(Exception):
    """The check could not be made, so the case is an error and not a failure."""


class Scorer(BaseModel):
    """A scorer's fields are its settings in a case's `scorers` list, where `type` is its `name`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    uses_reference: ClassVar[bool] = False
    is_instant: ClassVar[bool] = True
    """False for those that load a model or run the user's code."""

    pass_mark: Share = 1.0

    def prepare(self) -> None:
        """Load what marking needs, so that a fault shows before anything is spent."""

    def mark(self, output: JsonValue, case: Case) -> Mark:
        raise NotImplementedError


def folded(text: str) -> str:
    """Spell a text so that letter case and Unicode composition make no difference."""
    return unicodedata.normalize("NFC", text.casefold())
