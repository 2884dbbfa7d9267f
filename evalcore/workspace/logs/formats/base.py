"""The two kinds of log format, and safe access to records of unknown shape."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from evalcore.formats.vendors.records import Record, at, decoded, stated, without

__all__ = ["Record", "at", "decoded", "stated", "without"]

Kind = Literal["trace", "model", "tool", "retrieval", "aside", "other"]
"""An aside, such as a guardrail or an embedding, is no part of the conversation."""


@dataclass(frozen=True)
class Chats:
    """A format with one conversation in each row.

    `columns` maps the fields that the format fixes, or returns None for another format's row.

    Teams add columns of their own to such files, so the other fields are guessed as in any table.
    """

    name: str
    columns: Callable[[Record], dict[str, str] | None]


@dataclass
class Step:
    """A span, run or call. Those of one `trace` make one log, and those of one `id` are merged."""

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
    """The log's id, where that is not the trace's."""
    is_truncated: bool = False
    """The tracing SDK's limits cut some of its messages."""
    cut_input: Any = None
    """What was left of its messages, where `input` is a better reading or they are unusable."""


@dataclass(frozen=True)
class Traces:
    """A format whose rows are the steps of traces.

    `no_input` tells why a trace of this format may lack the person's message, and the remedy.

    `is_sequel` marks the rows of a file that only completes another, such as a batch's results.
    """

    name: str
    recognises: Callable[[Record], bool]
    steps: Callable[[Record], Iterable[Step]]
    no_input: str
    is_sequel: Callable[[Record], bool] = lambda record: False
    has_results_apart: bool = False


Format = Chats | Traces
