"""The requests and replies of chat models, and the interface of a provider."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from pydantic import JsonValue

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCallField, write_messages
from evalcore.core.text import as_text, digest
from evalcore.formats.vendors.replies import DecodedReply

PROVIDERS = ("anthropic", "openai", "local")
MAX_REPLY_BYTES = 64_000_000
"""The size limit for one answer, so that an endless answer can't exhaust memory."""
RAW_TURN_KEY = "as_sent"
"""The key in `Message.other` that holds `Reply.turn`."""


@dataclass(frozen=True)
class Tool:
    """A tool that a model may call. `parameters` is the JSON Schema of its arguments."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False

    def to_json(self, schema_key: str = "parameters") -> dict[str, Any]:
        """Serialize the definition, with its schema under the provider's `schema_key`."""
        optional = {"description": self.description, "strict": self.strict}
        given = {name: value for name, value in optional.items() if value}
        return {"name": self.name, **given, schema_key: self.parameters}


@dataclass(frozen=True)
class Request:
    """One call to a chat model. `trial` gives each repeat of a request its own cache entry.

    With `options`, a local model picks the most likely option instead of generating text.
    """

    messages: list[Message]
    system: str | None = None
    max_tokens: int = 4096
    schema: dict[str, Any] | None = None
    options: tuple[str, ...] = ()
    trial: int = 0
    tools: tuple[Tool, ...] = ()
    parameters: Mapping[str, JsonValue] = field(default_factory=dict)
    """Extra fields of the request's body, which are sent unchanged."""

    @property
    def length(self) -> int:
        """The prompt's size in bytes."""
        texts = [self.system or "", str(self.schema or ""), *(m.text for m in self.messages)]
        texts += [as_text(tool.to_json()) for tool in self.tools]
        texts += [call.argument_text for m in self.messages for call in m.tool_calls]
        return sum(len(text.encode()) for text in texts)

    def key(self, service: str) -> str:
        """Return the request's cache key. Empty `tools` and `parameters` don't affect it."""
        fields = vars(self) | {"messages": write_messages(self.messages)}
        fields["tools"] = [tool.to_json() for tool in self.tools]
        unused = [name for name in ("tools", "parameters") if not fields[name]]
        return digest(service, {name: fields[name] for name in fields.keys() - unused})

    def with_system_message(self) -> list[Message]:
        """Return the messages for an API that takes the system prompt as the first of them."""
        return [Message("system", self.system), *self.messages] if self.system else self.messages


@dataclass(frozen=True)
class Reply:
    """A model's answer, with its usage. `input_tokens` includes the cached ones."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    flaw: str | None = None
    """Why the reply is incomplete, or None if it is complete."""
    refused: bool = False
    filtered: bool = False
    """Whether the refusal came from the provider's content filter."""
    tool_calls: tuple[ToolCallField, ...] = ()
    turn: JsonValue = None
    """For a reply with tool calls, the raw message, which must be sent back with its thinking."""
    confidence: float | None = None
    batched: bool = False

    @classmethod
    def from_decoded(
        cls, decoded: DecodedReply, max_tokens: int | None = None, **other: Any
    ) -> Self:
        """Build a reply from a decoded one. `other` sets further fields, such as the usage."""
        fields = {"refused": decoded.refused, "filtered": decoded.filtered} | other
        flaw = decoded.flaw(max_tokens)
        return cls(decoded.text, flaw=flaw, tool_calls=decoded.tool_calls, **fields)

    def as_message(self) -> Message:
        """Return the reply as the next turn of its conversation."""
        other = {RAW_TURN_KEY: self.turn} if self.turn else None
        return Message("assistant", self.text, self.tool_calls, other=other)


class Chat(Protocol):
    """A connection to one chat model."""

    service: str
    """Names the model and its server, as part of every cache key."""

    async def complete(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def split_model(model: str) -> tuple[str, str]:
    """Split `anthropic:NAME` into its provider and name."""
    provider, _, name = model.partition(":")
    if provider not in PROVIDERS or not name.strip():
        raise InputError(
            f"{model!r} is not a model. Write anthropic:NAME, openai:NAME or local:HUB_ID."
        )
    return provider, name.strip()


def is_local(model: str) -> bool:
    """Whether a model's name refers to a model that runs on this machine."""
    return model.startswith("local:")


def delimited(sections: Mapping[str, Any]) -> str:
    """Wrap each section of a prompt in tags with a hash suffix, which its text can't forge."""
    suffix = digest(dict(sections))[:12]
    return "\n\n".join(
        f"<{name}-{suffix}>\n{as_text(value, indent=2)}\n</{name}-{suffix}>"
        for name, value in sections.items()
    )
