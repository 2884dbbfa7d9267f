"""Choosing and testing the models that judge answers, write checks and name topics."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from evalcore.core.disk import read_text, write_atomically
from evalcore.core.errors import InputError
from evalcore.core.settings import Settings, WritingSettings
from evalcore.workspace.operations import KEYLESS_JUDGE
from evalcore.workspace.store.suites import SuiteStore, require_reviewer

ModelRole = Literal["judge", "writer", "namer"]

SETTING_OF: dict[ModelRole, tuple[str, str]] = {
    "judge": ("judge", "model"),
    "writer": ("writer", "model"),
    "namer": ("topics", "namer"),
}
"""Each role's table and key in evalcore.toml."""
KEYLESS: dict[ModelRole, list[str | None]] = {
    "judge": [None, KEYLESS_JUDGE],
    "writer": [WritingSettings().model],
    "namer": [None],
}
VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}
"""The environment variables of each hosted provider. Any one of them enables it."""
HOSTED_MODELS = {
    "anthropic": (
        "anthropic:claude-haiku-5-5",
        "anthropic:claude-sonnet-5-5",
        "anthropic:claude-opus-5-5",
    ),
    "openai": ("openai:gpt-6.1-terra",),
}


def hosted_providers() -> list[str]:
    """Return the providers for which the environment has a key or a server address."""
    return [name for name, variables in VARIABLES.items() if any(map(os.environ.get, variables))]


def with_usable_judge(settings: Settings) -> Settings:
    """Return the settings, without their judge if it is a hosted model that has no key here."""
    provider = (settings.judge.model or "").partition(":")[0]
    lacks_key = provider in VARIABLES and provider not in hosted_providers()
    return settings.without_judge if lacks_key else settings


def model_of(role: ModelRole, settings: Settings) -> str | None:
    table, key = SETTING_OF[role]
    model: str | None = getattr(getattr(settings, table), key)
    return model


def offered(role: ModelRole, settings: Settings) -> list[str | None]:
    """List a role's current model, the models that need no key, and the usual hosted ones."""
    hosted = [model for provider in hosted_providers() for model in HOSTED_MODELS[provider]]
    return list(dict.fromkeys([model_of(role, settings), *KEYLESS[role], *hosted]))


def check_choice(role: ModelRole, model: str | None, settings: Settings) -> None:
    """Raise InputError unless the model is offered, or its provider's key is set."""
    if model in offered(role, settings):
        return
    provider, _, name = (model or "").partition(":")
    if provider not in VARIABLES or name.split() != [name]:
        raise InputError(f"Choose the {role} from the list, or type anthropic:NAME or openai:NAME.")
    if provider not in hosted_providers():
        raise InputError(
            f"The server has no key for {model}. Set {VARIABLES[provider][0]} in its environment, "
            "and start it again."
        )


def save_choices(
    suite: SuiteStore, settings: Settings, models: Mapping[ModelRole, str | None], by: str
) -> list[ModelRole]:
    """Write the models into evalcore.toml, keeping its comments. Return the roles that changed."""
    changed = {role: model for role, model in models.items() if model != model_of(role, settings)}
    for role, model in changed.items():
        check_choice(role, model, settings)
    if changed:
        values = {SETTING_OF[role]: model or None for role, model in changed.items()}
        events = {f"chose the {role}": model or "None" for role, model in changed.items()}
        save_settings(suite, settings, values, by, events)
    return list(changed)


def save_settings(
    suite: SuiteStore,
    settings: Settings,
    values: Mapping[tuple[str, str], object],
    by: str,
    events: Mapping[str, str],
) -> None:
    """Write values into evalcore.toml by table and key, and note the events. None removes one."""
    import tomlkit

    with suite.writing() as session:
        document = tomlkit.parse(read_text(settings.file) if settings.file.exists() else "")
        for (table, key), value in values.items():
            if value is None:
                document.get(table, {}).pop(key, None)
            else:
                document.setdefault(table, tomlkit.table())[key] = value
        for action, subject in events.items():
            suite.note(session, require_reviewer(by), action, subject)
        write_atomically(settings.file, tomlkit.dumps(document).encode())


@dataclass(frozen=True)
class ModelTest:
    """Whether a model passed the sample task for its role, with a description of its reply."""

    passed: bool
    message: str
