"""What a page or a script asks of a stored run."""

from pydantic import BaseModel

from evalcore.core.settings import GateRule, Settings
from evalcore.evals.plan import Filter


class RunRequest(BaseModel):
    """The target and options of a run. An option that is None comes from the settings."""

    target: str
    system: str | None = None
    template: str | None = None
    judge: str | None = None
    only: Filter = Filter()
    trials: int | None = None
    max_cost: float | None = None
    batch: bool | None = None
    baseline_run: int | None = None
    rule: GateRule | None = None
    threshold: float | None = None
    every_trial: bool | None = None
    description: str = ""

    def applied_to(self, settings: Settings) -> Settings:
        """Apply the options. They can lower the settings' spending limit, but not raise it."""
        limit = min(filter(None, [self.max_cost, settings.run.max_cost]), default=None)
        return settings.overriding(
            judge={"model": self.judge},
            run={"trials": self.trials, "max_cost": limit, "batch": self.batch},
            gate={"rule": self.rule, "threshold": self.threshold, "every_trial": self.every_trial},
        )
