"""The log formats that are recognized without a column mapping. A new one is listed here."""

from evalcore.formats.vendors.records import Record
from evalcore.workspace.logs.formats import (
    api_calls,
    conversations,
    opentelemetry,
    tracing_platforms,
)
from evalcore.workspace.logs.formats.base import Chats, Format

FORMATS: tuple[Format, ...] = (
    api_calls.OPENAI_BATCH,
    api_calls.ANTHROPIC_BATCH,
    tracing_platforms.LANGFUSE,
    tracing_platforms.LANGSMITH,
    opentelemetry.OPENINFERENCE,
    opentelemetry.OPENTELEMETRY_GENAI,
    api_calls.LITELLM,
    api_calls.BEDROCK,
    conversations.CHATGPT,
    conversations.SHAREGPT,
    api_calls.ANTHROPIC_MESSAGES,
    api_calls.OPENAI_CHAT,
    api_calls.OPENAI_RESPONSES,
    api_calls.GEMINI,
    conversations.TRANSCRIPT,
)
"""A file gets the first format that any of its first rows matches, so specific ones come first."""


def recognise(record: Record, before: Format | None = None) -> Format | None:
    """Return the first format that a row matches, or `before` if that comes earlier."""
    for each in FORMATS:
        matches = each.columns if isinstance(each, Chats) else each.matches
        if each is before or matches(record):
            return each
    return None
