"""The operations of `suite.production`."""

from datetime import datetime

from evalcore.core.errors import InputError
from evalcore.models.chat.base import split_model
from evalcore.workspace import model_roles
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.production import audits, failures, quality, scoring
from evalcore.workspace.production.audits import audit_name
from evalcore.workspace.production.failures import FAILING, Decision, FailureItem
from evalcore.workspace.production.quality import Drop, Quality, week_of
from evalcore.workspace.production.scoring import ScoreReport

__all__ = [
    "FAILING",
    "SAMPLE",
    "Decision",
    "Drop",
    "FailureItem",
    "Quality",
    "audit_name",
    "week_of",
]
"""The types, constants and pure functions that callers of these operations need."""

SAMPLE, MAX_SAMPLE = 1000, 100_000


class ProductionOperations(Operations):
    """Score logged answers, follow their pass rate, and work through their failures."""

    @operation("reviewer")
    def score(
        self,
        sample: int = SAMPLE,
        since: datetime | None = None,
        judge: str | None = None,
        seed: int = 0,
        max_cost: float | None = None,
    ) -> ScoreReport:
        """Run the suite's checks on a random sample of logged answers, and store the outcomes.

        Cases that the logs contradict go back to review. If the settings name no judge, or one
        that has no key here, only the checks that need none are run.
        """
        if not 0 < sample <= MAX_SAMPLE:
            raise InputError(f"A sample has from 1 to {MAX_SAMPLE:,} logs.")
        if judge:
            split_model(judge)
        settings = self._with_judge(judge).overriding(run={"max_cost": max_cost})
        if self._context.from_browser:
            settings = scoring.unattended(settings)
        if not judge:
            settings = model_roles.with_usable_judge(settings)
        if self._suite.categories.need_classification():
            self._suite.categories.reclassify()
        report = scoring.score_logs(
            self._store, settings, sample, since=since, seed=seed, progress=self._progress
        )
        report.sent_back.extend(failures.send_back_doubted_cases(self._store))
        return report

    @operation("admin")
    def configure(self, sample: int, max_cost: float | None) -> None:
        """Set how many new logs a refresh scores. A `max_cost` lets it use the hosted judge."""
        chosen = {"sample": sample, "hosted_judge": max_cost is not None, "max_cost": max_cost}
        self._settings.production.override(**chosen)
        model_roles.save_settings(
            self._store,
            self._settings,
            {("production", key): value for key, value in chosen.items()},
            self._reviewer,
            {"chose how logs are scored": "With a hosted judge" if max_cost else "Locally"},
        )

    @operation("reviewer")
    def take_next_failure(self) -> FailureItem | None:
        """Hand a reviewer a failed log of the largest group that nobody else is working on."""
        return failures.take_next(self._store, self._reviewer)

    @operation("reviewer")
    def decide(self, log_key: int, decision: Decision) -> tuple[int, str | None]:
        """Decide on a failed log and those like it. Return their number, and any case changed."""
        return failures.decide(self._store, log_key, decision, self._reviewer)

    @operation("reviewer")
    def undo(self) -> None:
        """Take back the reviewer's last decision on failed logs."""
        failures.undo(self._store, self._reviewer)

    corrected_rates = delegate(audits.corrected_rates, "viewer")
    drops = delegate(quality.latest_drops, "viewer")
    failing_answers = delegate(failures.failing_answers, "viewer")
    failure_groups = delegate(failures.failure_groups, "viewer")
    quality = delegate(quality.quality, "viewer")
