"""What every chat provider takes, gives and raises."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from evalcore.errors import InputError
from evalcore.messages import Message, write_messages
from evalcore.text import digest, shorten

PROVIDERS = ("anthropic", "openai", "local")

_HOPELESS = (401, 402, 403, 404)
_TRANSIENT = (408, 409, 429)


@dataclass(frozen=True)
class Request:
    """One call. `trial` tells repeats apart, so that the cache doesn't answer them alike.

    With `options`, a local model says which of them is the likeliest reply instead of writing one.
    """

    messages: list[Message]
    system: str | None = None
    max_tokens: int = 4096
    schema: dict[str, Any] | None = None
    options: tuple[str, ...] = ()
    trial: int = 0

    @property
    def length(self) -> int:
        """The prompt's size in bytes."""
        texts = [self.system or "", str(self.schema or ""), *(m.text for m in self.messages)]
        return sum(len(text.encode()) for text in texts)

    def key(self, service: str) -> str:
        """Return the key under which its reply is cached."""
        return digest(service, vars(self) | {"messages": write_messages(self.messages)})

    def with_system_message(self) -> list[Message]:
        """Return the messages for an API that takes the system prompt as the first of them."""
        return [Message("system", self.system), *self.messages] if self.system else self.messages


@dataclass(frozen=True)
class Reply:
    """A model's answer, with its usage.

    `input_tokens` includes the cached ones. `flaw` says why the text is not a whole answer.
    """

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    flaw: str | None = None
    refused: bool = False
    confidence: float | None = None
    batched: bool = False


class Chat(Protocol):
    service: str
    """The model and the server that runs it."""

    async def complete(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


class CallError(Exception):
    """This call gave no answer. The case is an error, and the run goes on."""


class TransientError(CallError):
    """The same call may work in a moment."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class RunStoppedError(Exception):
    """No further call can work: a bad key, an unknown model or a spending limit."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def http_failure(who: str, status: int, detail: str, headers: Mapping[str, str]) -> Exception:
    """Decide what a status code means for the run."""
    message = f"{who} answered {status}: {shorten(detail, 300)}"
    if status in _HOPELESS:
        return RunStoppedError(message, status)
    if status in _TRANSIENT or status >= 500:
        wait = headers.get("retry-after", "")
        return TransientError(message, float(wait) if wait.replace(".", "", 1).isdecimal() else 0)
    return CallError(message)


def cut_off(request: Request) -> str:
    return f"The reply was cut off at max_tokens ({request.max_tokens})."


def split_model(model: str) -> tuple[str, str]:
    """Split `anthropic:NAME` into its provider and name."""
    provider, _, name = model.partition(":")
    if provider not in PROVIDERS or not name.strip():
        raise InputError(
            f"{model!r} is not a model. Write anthropic:NAME, openai:NAME or local:HUB_ID."
        )
    return provider, name.strip()


def is_local(model: str) -> bool:
    return model.startswith("local:")
