"""The tracing platforms that logs are pulled from and cases are pushed to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from evalcore.core.errors import InputError
from evalcore.core.settings import CONFIG_NAME, Settings
from evalcore.core.text import listing
from evalcore.workspace.sync.platforms.langfuse import Langfuse
from evalcore.workspace.sync.platforms.langsmith import LangSmith
from evalcore.workspace.sync.platforms.phoenix import Phoenix
from evalcore.workspace.sync.platforms.platform import Platform

PLATFORMS: dict[str, type[Platform]] = {
    "langfuse": Langfuse,
    "langsmith": LangSmith,
    "phoenix": Phoenix,
}


@contextmanager
def connect(name: str, settings: Settings, **overrides: object) -> Iterator[Platform]:
    """Connect to the platform of a configured source. `overrides` replace its settings."""
    if name not in settings.sources:
        known = f"It has {listing(settings.sources)}." if settings.sources else "Add one."
        raise InputError(f"{CONFIG_NAME} has no [sources.{name}]. {known}")
    source = settings.sources[name].override(**overrides)
    platform = PLATFORMS[source.platform](source, settings.run.retry_for)
    with closing(platform.api):
        yield platform
