"""Which models a role can have on this server, and saving the choice in evalcore.toml."""

import os
from collections.abc import Mapping
from typing import Literal

import tomlkit

from evalcore.disk import read_text, write_atomically
from evalcore.errors import InputError
from evalcore.settings import Settings, WritingSettings
from evalcore.store.suites import Suite, require_reviewer

ModelRole = Literal["judge", "writer", "namer"]

SETTING_OF: dict[ModelRole, tuple[str, str]] = {
    "judge": ("judge", "model"),
    "writer": ("writer", "model"),
    "namer": ("topics", "namer"),
}
"""Each role's table and key in evalcore.toml."""
KEYLESS_JUDGE = "local:google/flan-t5-base"
KEYLESS: dict[ModelRole, list[str | None]] = {
    "judge": [None, KEYLESS_JUDGE],
    "writer": [WritingSettings().model],
    "namer": [None],
}
VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}
"""The environment variables of which a hosted provider needs one."""
HOSTED_MODELS = {
    "anthropic": (
        "anthropic:claude-haiku-5-5",
        "anthropic:claude-sonnet-5-5",
        "anthropic:claude-opus-5-5",
    ),
    "openai": ("openai:gpt-5-mini",),
}


def hosted_providers() -> list[str]:
    """Name the providers for which the environment has a key or a server."""
    return [name for name, own in VARIABLES.items() if any(map(os.environ.get, own))]


def model_of(role: ModelRole, settings: Settings) -> str | None:
    table, key = SETTING_OF[role]
    model: str | None = getattr(getattr(settings, table), key)
    return model


def offered(role: ModelRole, settings: Settings) -> list[str | None]:
    """List a role's present model, those that need no key, and the usual hosted ones."""
    hosted = [model for provider in hosted_providers() for model in HOSTED_MODELS[provider]]
    return list(dict.fromkeys([model_of(role, settings), *KEYLESS[role], *hosted]))


def check_choice(role: ModelRole, model: str | None, settings: Settings) -> None:
    """Refuse a model that is neither offered nor of a provider whose key the server has."""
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
    suite: Suite, settings: Settings, models: Mapping[ModelRole, str | None], by: str
) -> list[ModelRole]:
    """Write the models into evalcore.toml, keeping its comments. Return the roles that changed."""
    changed = {role: model for role, model in models.items() if model != model_of(role, settings)}
    if not changed:
        return []
    with suite.writing() as session:
        document = tomlkit.parse(read_text(settings.file) if settings.file.exists() else "")
        for role, model in changed.items():
            check_choice(role, model, settings)
            table, key = SETTING_OF[role]
            if model:
                document.setdefault(table, tomlkit.table())[key] = model
            else:
                document.get(table, {}).pop(key, None)
            suite.note(session, require_reviewer(by), f"chose the {role}", model or "None")
        write_atomically(settings.file, tomlkit.dumps(document).encode())
    return list(changed)
