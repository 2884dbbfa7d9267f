"""A log: what a person asked and what they were finally told."""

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


@dataclass(slots=True)  # Freezing would add a twentieth to an import's time.
class Log:
    """One exchange from production."""

    input: JsonValue
    id: str | None = None
    output: JsonValue = None
    history: list[Message] = field(default_factory=list)
    retrieved: JsonValue = None
    """The passages that the answer was given, in the shape that the log file had."""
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
    """The right class for the message."""
    stated_category: str | None = None
    """The team's own grouping, as the file has it."""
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
        return self.feedback == "negative" or self.error is not None

    @property
    def outcome(self) -> str:
        """How it went, in a word, where that is known."""
        return "error" if self.error else self.feedback or ""

    @property
    def words(self) -> str:
        return words_of(self.input, self.history)


def words_of(asked: JsonValue, history: list[Message]) -> str:
    """Return the person's words, for finding the topic. A single message stays as it is.

    A conversation gives all of its messages without stock phrases such as "thanks". They keep
    their order, since encoders cut the end and people start with what they came for.
    """
    if not history or not (earlier := user_texts(history)):
        return as_text(asked).strip()
    said = [*earlier, as_text(asked)]
    return " ".join(filter(None, map(without_stock_phrases, said))) or " ".join(said).strip()
