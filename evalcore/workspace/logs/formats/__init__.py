"""The platforms' exports. To add one, write a file like these and list it below."""

from evalcore.workspace.logs.formats import (
    anthropic,
    bedrock,
    chatgpt,
    gemini,
    langfuse,
    langsmith,
    litellm,
    openai,
    openinference,
    opentelemetry,
    sharegpt,
    transcript,
)
from evalcore.workspace.logs.formats.base import Chats, Format, Record

FORMATS: tuple[Format, ...] = (
    openai.BATCH,
    anthropic.BATCH,
    langfuse.FORMAT,
    langsmith.FORMAT,
    openinference.FORMAT,
    opentelemetry.FORMAT,
    litellm.FORMAT,
    bedrock.FORMAT,
    chatgpt.FORMAT,
    sharegpt.FORMAT,
    anthropic.MESSAGES,
    openai.CHAT,
    openai.RESPONSES,
    gemini.FORMAT,
    transcript.FORMAT,
)
"""A file has the first format that any of its opening rows fits, so the particular come first."""


def recognise(record: Record, before: Format | None = None) -> Format | None:
    """Return the first format that a row fits, unless `before` comes earlier."""
    for each in FORMATS:
        fits = each.columns if isinstance(each, Chats) else each.recognises
        if each is before or fits(record):
            return each
    return None
