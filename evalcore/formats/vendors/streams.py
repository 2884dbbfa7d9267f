"""Joining the events of a streamed reply into its text, tool calls and finish reason."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, lookup
from evalcore.formats.vendors.parts import THINKING_TYPE, answer_text
from evalcore.formats.vendors.records import Record, at, dicts_in
from evalcore.formats.vendors.replies import (
    ReportedError,
    normalize_finish_reason,
    top_level_calls,
    with_nested_calls,
)

TEXT_PATHS = (
    *("choices.0.delta.content", "choices.0.text", "delta.text", "delta.content"),
    *("message.content", "candidates.0.content.parts", "token.text", "delta", "textDelta"),
    *("text", "token", "content", "chunk", "output", "response", "answer"),
)
"""Where vendors and frameworks put each piece of the text."""
BEDROCK_TEXT_PATHS = (
    *("results.0.outputText", "outputText", "generation", "completion", "outputs.0.text"),
)
"""Where Titan, Llama, the early Claude models and Mistral put their text."""

_BEDROCK_DELTA_PATHS = ("delta.text", "choices.0.delta.content", "choices.0.text", "text")
_FINISH_REASON_PATHS = (
    *("choices.0.finish_reason", "delta.stop_reason", "candidates.0.finishReason"),
    *("done_reason", "finishReason"),
)
_DONE = "[DONE]"
_OPENING_EVENTS = ("message_start", "response.created")
_CHUNK_KEYS = {"choices", "candidates", "done_reason"}
_NON_ANSWER_EVENT = re.compile(
    rf"{THINKING_TYPE.pattern}|tool|function|ping|heartbeat|status|metadata|usage"
)
_BLOCK_EVENT = re.compile(r"content_block|response\.\w+\.")
_CLOSING_EVENT = re.compile(r"(^|[._-])(done|completed|final|finish|end|stop)$")


@dataclass
class StreamDecoder:
    """Accumulates a live stream's events. `text_paths` says where an event may hold its text."""

    text_paths: Sequence[str] = TEXT_PATHS
    pieces: list[str] = field(default_factory=list)
    partial_calls: dict[Any, Record] = field(default_factory=dict)
    """The tool calls that arrive in pieces, by their index."""
    whole_calls: list[ToolCall] = field(default_factory=list)
    nested_calls: tuple[ToolCall, ...] = ()
    """Every call at any depth of an event, which includes unfinished copies of the others."""
    reports_calls: bool = False
    """Whether the stream would show a tool call: it is a vendor's own, or an event lists calls."""
    finish_reason: str | None = None
    has_closing_event: bool = False
    expects_closing_event: bool = False

    @property
    def is_cut_off(self) -> bool:
        return self.expects_closing_event and not (self.finish_reason or self.has_closing_event)

    @property
    def tool_calls(self) -> list[Any]:
        """The stream's tool calls as JSON. Nested calls only complete a report, and make none."""
        calls = [*self.partial_calls.values(), *(call.to_json() for call in self.whole_calls)]
        if not (calls or self.reports_calls):
            return []
        names = {ToolCall.parse(call).name for call in calls}
        return calls + [call.to_json() for call in self.nested_calls if call.name not in names]

    def add_event(self, name: str, data: Any) -> None:
        """Read the stream's next event. Raise ReportedError if the event is an error."""
        fields = data if isinstance(data, dict) else {}
        kind = as_text(fields.get("type") or fields.get("event") or name).lower()
        if fields.get("error") or kind.endswith(("error", "failed", "incomplete")):
            raise ReportedError(fields.get("error") or data)
        is_closing = data == _DONE or _CLOSING_EVENT.search(kind) or fields.get("done") is True
        self.has_closing_event |= bool(is_closing) and not _BLOCK_EVENT.match(kind)
        is_from_vendor = kind in _OPENING_EVENTS or not fields.keys().isdisjoint(_CHUNK_KEYS)
        self.expects_closing_event |= is_from_vendor or "done" in fields
        self.reports_calls |= is_from_vendor
        if reason := _first_leaf(fields, _FINISH_REASON_PATHS):
            self.finish_reason = normalize_finish_reason(reason)
        self._add_partial_calls(fields)
        self._add_whole_calls(kind, fields)
        self.nested_calls = with_nested_calls(self.nested_calls, fields)
        piece = _first_leaf(fields, self.text_paths) if fields else data
        if data == _DONE or _NON_ANSWER_EVENT.search(kind) or not isinstance(piece, str | list):
            return
        text = answer_text(piece)
        only_closes = is_closing and (not fields or text == "".join(self.pieces))
        if text and not only_closes:
            self.pieces.append(text)

    def _add_whole_calls(self, kind: str, fields: Record) -> None:
        """Collect the tool calls that arrive in one event, which a closing event may repeat."""
        item = [fields.get("item")] if kind == "response.output_item.done" else None
        parts = _first_leaf(fields, ["candidates.0.content.parts"])
        for value in (fields, fields.get("message"), item, parts, [fields | {"type": kind}]):
            calls = top_level_calls(value)
            self.reports_calls |= calls is not None and isinstance(value, dict)
            self.whole_calls += [call for call in calls or () if call not in self.whole_calls]

    def _add_partial_calls(self, fields: Record) -> None:
        """Append an event's pieces of OpenAI's or Anthropic's tool calls to `partial_calls`."""
        parts = list(_first_leaf(fields, ["choices.0.delta.tool_calls"]) or ())
        with suppress(LookupError):
            if function := lookup(fields, "choices.0.delta.function_call"):
                parts.append({"function": function})
        if as_text(_first_leaf(fields, ["content_block.type"])).endswith("tool_use"):
            parts.append({"index": fields.get("index"), "function": fields["content_block"]})
        if partial := _first_leaf(fields, ["delta.partial_json"]):
            parts.append({"index": fields.get("index"), "function": {"arguments": partial}})
        for part in parts:
            index = _first_leaf(part, ["index"])
            call = self.partial_calls.setdefault(index, {"name": "", "arguments": ""})
            for key in call:
                call[key] += as_text(_first_leaf(part, [f"function.{key}"]))


def join_bedrock_chunks(chunks: list[Any]) -> Record:
    """Join the chunks of a stream that Bedrock logged into one assistant message."""
    texts, calls = [], []
    for chunk in dicts_in(chunks):
        event = at(chunk, "contentBlockStart", "contentBlockDelta") or chunk
        texts.append(as_text(at(event, *_BEDROCK_DELTA_PATHS, *BEDROCK_TEXT_PATHS)))
        if name := at(event, "content_block.name", "start.toolUse.name"):
            call_id = at(event, "content_block.id", "start.toolUse.toolUseId")
            calls.append({"id": call_id, "name": name, "arguments": ""})
        elif calls:
            piece = at(event, "delta.partial_json", "delta.toolUse.input")
            calls[-1]["arguments"] += as_text(piece)
    return {"role": "assistant", "content": "".join(texts), "tool_calls": calls}


def _first_leaf(fields: Any, paths: Iterable[str]) -> Any:
    """Return the first value at these dotted paths that is neither null nor an object."""
    for path in paths:
        with suppress(LookupError):
            if (found := lookup(fields, path)) is not None and not isinstance(found, dict):
                return found
    return None
