"""The two kinds of log format, `Chats` and `Traces`, and the steps that make up a trace."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from evalcore.formats.vendors.records import Record, at, parse_embedded, text_or_none, without

__all__ = ["Record", "at", "parse_embedded", "text_or_none", "without"]

Kind = Literal["trace", "model", "tool", "retrieval", "aside", "other"]
"""The kind of a step. An `aside`, such as a guardrail, is not part of the conversation."""


@dataclass(frozen=True)
class Chats:
    """A format with one conversation in each row.

    `columns` returns the paths of the fields that the format defines, or None for a row in another
    format. Teams add their own columns to such files, so other fields are guessed as in any table.
    """

    name: str
    columns: Callable[[Record], dict[str, str] | None]


@dataclass
class Step:
    """A span, run or call. Steps with the same `trace` form one log; the same `id` merges them."""

    trace: str | None
    id: str | None = None
    parent: str | None = None
    kind: Kind | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    said: list[Record] = field(default_factory=list)
    """Messages that were recorded one by one, in place of `input` and `output`."""
    system: Any = None
    retrieved: list[Any] = field(default_factory=list)
    """Documents that are recorded apart from `output`."""
    start: Any = None
    model: str | None = None
    user: str | None = None
    conversation: str | None = None
    error: str | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    log_id: str | None = None
    """The log's id, if it differs from the trace id."""
    is_truncated: bool = False
    """Whether the tracing SDK's limits dropped some of the step's messages."""
    cut_input: Any = None
    """The truncated messages as recorded, if `input` replaces or omits them."""


@dataclass(frozen=True)
class Traces:
    """A format whose rows are the steps of traces.

    `no_input` explains why a trace may lack the user's message, and how to fix that. `is_sequel`
    identifies the rows of a file that only supplements another, such as a batch's results.
    `has_results_apart` means that the answers always come in such a file.
    """

    name: str
    matches: Callable[[Record], bool]
    steps: Callable[[Record], Iterable[Step]]
    no_input: str
    is_sequel: Callable[[Record], bool] = lambda record: False
    has_results_apart: bool = False


Format = Chats | Traces
