"""The `Log` type: what a user asked, and what the product finally answered."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import JsonValue

from evalcore.core.messages import (
    Message,
    Response,
    calls_in,
    join_context,
    user_texts,
    write_messages,
)
from evalcore.core.text import as_text
from evalcore.workspace.logs.small_talk import without_stock_phrases

Feedback = Literal["positive", "negative"]


@dataclass(slots=True)  # Freezing it would make imports 5% slower.
class Log:
    """One exchange from production."""

    input: JsonValue
    id: str | None = None
    output: JsonValue = None
    history: list[Message] = field(default_factory=list)
    retrieved: JsonValue = None
    """The passages retrieved for the answer, in the shape that the log file had."""
    steps: list[Message] = field(default_factory=list)
    """The tool calls and results between `input` and `output`."""
    timestamp: datetime | None = None
    feedback: Feedback | None = None
    error: str | None = None
    model: str | None = None
    user: str | None = None
    conversation: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    """The correct class of the message, for a classifier."""
    stated_category: str | None = None
    """The category that the log file gives."""
    expected_output: JsonValue = None

    @property
    def response(self) -> Response:
        return Response(self.output, calls_in(self.steps), self.retrieved)

    @property
    def question(self) -> dict[str, Any]:
        """The `input`, `history` and `context` as JSON, with the tool steps in `context`."""
        context = join_context(self.retrieved, self.steps)
        return {"input": self.input, "history": write_messages(self.history), "context": context}

    @property
    def failed(self) -> bool:
        """Whether the log has negative feedback or an error."""
        return self.feedback == "negative" or self.error is not None

    @property
    def outcome(self) -> str:
        """The word "error", "positive" or "negative", or an empty string if that is unknown."""
        return "error" if self.error else self.feedback or ""

    @property
    def words(self) -> str:
        """The user's words, which are embedded to find the topic."""
        return words_of(self.input, self.history)


def words_of(asked: JsonValue, history: list[Message]) -> str:
    """Return the user's words in a conversation, as the text to embed for finding its topic.

    A single message is unchanged. Several are joined without stock phrases such as "thanks". They
    keep their order, since encoders truncate the end and users start with their request.
    """
    if not history or not (earlier := user_texts(history)):
        return as_text(asked).strip()
    messages = [*earlier, as_text(asked)]
    return (
        " ".join(filter(None, map(without_stock_phrases, messages))) or " ".join(messages).strip()
    )
