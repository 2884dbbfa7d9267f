"""Opening a source of `evalcore.toml` by its name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from evalcore.errors import InputError
from evalcore.logs.sources.langfuse import Langfuse
from evalcore.logs.sources.langsmith import LangSmith
from evalcore.logs.sources.phoenix import Phoenix
from evalcore.logs.sources.platform import Platform
from evalcore.settings import CONFIG_NAME, Settings
from evalcore.text import listing

PLATFORMS: dict[str, type[Platform]] = {
    "langfuse": Langfuse,
    "langsmith": LangSmith,
    "phoenix": Phoenix,
}


@contextmanager
def connected(name: str, settings: Settings, **overrides: object) -> Iterator[Platform]:
    """Open a source. Each of the `overrides` that isn't None replaces one of its settings."""
    if name not in settings.sources:
        known = f"It has {listing(settings.sources)}." if settings.sources else "Add one."
        raise InputError(f"{CONFIG_NAME} has no [sources.{name}]. {known}")
    source = settings.sources[name].override(**overrides)
    platform = PLATFORMS[source.platform](source, settings.run.retry_for)
    with closing(platform.api):
        yield platform
