"""How a stored run was started, so that it can be resumed in the same way."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from evalcore.settings import GateSettings, RunSettings, Settings


class RunOptions(BaseModel):
    """The settings that a command's or a page's options can change. None holds users' text."""

    run: RunSettings
    gate: GateSettings
    judge: str | None
    always_judge: bool
    baseline_run: int | None = None
    baseline_file: Path | None = None
    resumes: int | None = None
    """The number of the stopped run that this one went on from."""

    @classmethod
    def of(
        cls, settings: Settings, *, baseline_file: Path | None, baseline_run: int | None = None
    ) -> Self:
        """Record the settings of a run. Its target is in its results."""
        return cls(
            run=settings.run.model_copy(update={"target": None}),
            gate=settings.gate,
            judge=settings.judge.model,
            always_judge=settings.judge.always,
            baseline_run=baseline_run,
            baseline_file=baseline_file.resolve() if baseline_file else None,
        )

    def applied_to(self, settings: Settings) -> Settings:
        judge = settings.judge.override(model=self.judge, always=self.always_judge)
        return settings.model_copy(update={"run": self.run, "gate": self.gate, "judge": judge})
