"""The models that a visitor to the app may choose.

A name typed in a browser must never reach code, an address or a file on the server.
"""

import re
from collections.abc import Sequence

from evalcore.core.errors import InputError
from evalcore.core.settings import Settings, WritingSettings

KEYLESS_JUDGE = "local:google/flan-t5-base"
_HOSTED_MODEL = re.compile(r"(anthropic|openai):\S+")


def offered_judges(settings: Settings) -> list[str]:
    """Return the configured judge, and the local one that needs no key."""
    return list(dict.fromkeys(filter(None, [settings.judge.model, KEYLESS_JUDGE])))


def offered_writers(settings: Settings) -> list[str]:
    """Return the configured writer model, and the local one that needs no key."""
    return list(dict.fromkeys([settings.writer.model, WritingSettings().model]))


def require_offered(name: str | None, offered: Sequence[str]) -> None:
    """Raise unless a model or target is one of those offered, or is a hosted model."""
    if not (name is None or name in offered or _HOSTED_MODEL.fullmatch(name)):
        raise InputError(
            "Choose from the list, or name a hosted model as anthropic:NAME or openai:NAME."
        )
