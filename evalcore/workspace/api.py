"""The operations of `suite.overview`."""

from collections.abc import Mapping

from evalcore.workspace import activity as workspace_activity
from evalcore.workspace import model_roles
from evalcore.workspace import status as workspace_status
from evalcore.workspace.model_roles import (
    HOSTED_MODELS,
    VARIABLES,
    ModelRole,
    ModelTest,
    check_choice,
    hosted_providers,
    offered,
)
from evalcore.workspace.operations import (
    KEYLESS_JUDGE,
    Operations,
    delegate,
    offered_judges,
    offered_writers,
    operation,
    require_offered,
)
from evalcore.workspace.status import Status, due_phrase

__all__ = [
    "HOSTED_MODELS",
    "KEYLESS_JUDGE",
    "VARIABLES",
    "ModelRole",
    "Status",
    "check_choice",
    "due_phrase",
    "hosted_providers",
    "offered",
    "offered_judges",
    "offered_writers",
    "require_offered",
]
"""The types, constants and pure functions that callers of these operations need."""


class OverviewOperations(Operations):
    """Read the suite's status and activity, and choose its models."""

    @operation("admin")
    def test_model(self, role: ModelRole, model: str) -> ModelTest:
        """Give a model one sample task for its role, and report whether it succeeded."""
        from evalcore.workspace.model_tests import try_model

        check_choice(role, model, self._settings)
        self._progress("Asking the model", 0, 1)
        return try_model(role, model, self._settings, self._store.folder)

    @operation("admin")
    def start_demo(self) -> bool:
        """Add the sample data that needs no model, and return whether the demo is complete."""
        from evalcore.workspace.demo import start

        return start(self._store)

    @operation("admin")
    def fill_with_demo(self) -> None:
        """Fill an empty suite with the sample logs, cases, runs and audit."""
        from evalcore.workspace.demo import seed

        seed(self._store, self._progress)

    @operation("admin")
    def choose_models(self, models: Mapping[ModelRole, str | None]) -> list[ModelRole]:
        return model_roles.save_choices(self._store, self._settings, models, self._reviewer)

    activity = delegate(workspace_activity.activity, "viewer")
    people = delegate(workspace_activity.people, "viewer")
    status = delegate(workspace_status.status, "viewer")
