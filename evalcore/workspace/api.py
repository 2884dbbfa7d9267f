"""The operations of `suite.overview`."""

from collections.abc import Mapping

from evalcore.workspace import activity as workspace_activity
from evalcore.workspace import model_roles
from evalcore.workspace import status as workspace_status
from evalcore.workspace.demo import seed
from evalcore.workspace.model_roles import (
    HOSTED_MODELS,
    KEYLESS_JUDGE,
    VARIABLES,
    ModelRole,
    check_choice,
    hosted_providers,
    offered,
)
from evalcore.workspace.operations import Operations, delegate, operation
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
    "seed",
]
"""The types, constants and pure functions that callers of these operations need."""


class OverviewOperations(Operations):
    """See where the suite stands and who did what."""

    @operation("admin")
    def choose_models(self, models: Mapping[ModelRole, str | None]) -> list[ModelRole]:
        return model_roles.save_choices(self._store, self._settings, models, self._reviewer)

    activity = delegate(workspace_activity.activity, "viewer")
    people = delegate(workspace_activity.people, "viewer")
    status = delegate(workspace_status.status, "viewer")
