"""Joining an endpoint's streamed reply: server-sent events, or a JSON value on each line."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from evalcore.core.messages import ToolCall
from evalcore.core.results import Trial
from evalcore.core.text import as_text, lookup, shorten, storable
from evalcore.evals.targets.answers import answered, reported_calls
from evalcore.evals.targets.provider_replies import ending_of
from evalcore.models.chat.failures import CallError, reported_failure
from evalcore.models.chat.thinking import THINKING_PARTS, text_of_parts

EVENT_STREAM = "text/event-stream"
DONE = "[DONE]"
TEXT_PATHS = (
    *("choices.0.delta.content", "choices.0.text", "delta.text", "delta.content"),
    *("message.content", "candidates.0.content.parts", "token.text", "delta", "textDelta"),
    *("text", "token", "content", "chunk", "output", "response", "answer"),
)
"""Where providers and frameworks put each piece of the text."""
ENDING_PATHS = (
    *("choices.0.finish_reason", "delta.stop_reason", "candidates.0.finishReason"),
    *("done_reason", "finishReason"),
)
_OPENING_EVENTS = ("message_start", "response.created")
_NOT_THE_ANSWER = re.compile(
    rf"{THINKING_PARTS.pattern}|tool|function|ping|heartbeat|status|metadata|usage"
)
_CHUNK_KEYS = {"choices", "candidates", "done_reason"}
_PROVIDERS_KEYS = {*_CHUNK_KEYS, "done"}
_PART_OF_A_REPLY = re.compile(r"content_block|response\.\w+\.")
_TWO_EVENTS = re.compile(r"^data:.*\n\r?\n(data|event|id):", re.MULTILINE)
_LAST = re.compile(r"(^|[._-])(done|completed|final|finish|end|stop)$")


def is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "")
    if re.search(r"event-stream|ndjson|jsonl", kind):
        return True
    return "json" not in kind and bool(_TWO_EVENTS.search(response.text[:2000]))


def joined(response: httpx2.Response, output_path: str | None) -> Trial:
    """Make a trial of a stream. `output_path` leads to the text in each event."""
    reply, paths = _Joined(), [output_path] if output_path else TEXT_PATHS
    events = list(_events(response))
    for name, data in events:
        reply.add(name, data, paths)
    calls = [*reply.calls.values(), *(call.to_json() for call in reply.whole_calls)]
    if not (reply.pieces or calls or reply.ending not in (None, "stop")):
        example = f" One is {shorten(events[0][1], 120)}" if events else ""
        raise CallError(
            "No event of the target's stream has text that can be read. Set output_path for this "
            f"target in evalcore.toml to where each event holds it.{example}"
        )
    if reply.marks_its_end and not (reply.ending or reply.has_ended):
        raise CallError("The target's stream was cut off before its end.")
    message = {"content": "".join(reply.pieces), "tool_calls": calls}
    choice = {"message": message, "finish_reason": reply.ending or "stop"}
    trial = answered({"choices": [choice]}, None)
    trial.calls_unreported = not (calls or reply.reports_calls)
    trial.converted = bool(reply.whole_calls)
    return trial


@dataclass
class _Joined:
    pieces: list[str] = field(default_factory=list)
    calls: dict[Any, dict[str, Any]] = field(default_factory=dict)
    whole_calls: list[ToolCall] = field(default_factory=list)
    reports_calls: bool = False
    """Whether it would show any call: it is a provider's own stream, or an event lists calls."""
    ending: str | None = None
    has_ended: bool = False
    marks_its_end: bool = False
    """Whether it has a provider's form, in which a last event says that nothing is missing."""

    def add(self, name: str, data: Any, paths: Iterable[str]) -> None:
        fields = data if isinstance(data, dict) else {}
        kind = as_text(fields.get("type") or fields.get("event") or name).lower()
        if fields.get("error") or kind.endswith(("error", "failed", "incomplete")):
            raise reported_failure("The target", fields.get("error") or data)
        is_last = data == DONE or bool(_LAST.search(kind)) or fields.get("done") is True
        self.has_ended |= is_last and not _PART_OF_A_REPLY.match(kind)
        self.marks_its_end |= kind in _OPENING_EVENTS or bool(fields.keys() & _PROVIDERS_KEYS)
        if ending := _first(fields, ENDING_PATHS):
            self.ending = ending_of(ending)
        self.reports_calls |= kind in _OPENING_EVENTS or not fields.keys().isdisjoint(_CHUNK_KEYS)
        self._add_call_pieces(fields)
        self._add_whole_calls(kind, fields)
        piece = _first(fields, paths) if fields else data
        if data == DONE or _NOT_THE_ANSWER.search(kind) or not isinstance(piece, str | list):
            return
        text = text_of_parts(piece)
        only_closes = is_last and (not fields or text == "".join(self.pieces))
        if text and not only_closes:
            self.pieces.append(text)

    def _add_whole_calls(self, kind: str, fields: dict[str, Any]) -> None:
        """Collect the calls that arrive in one event, which a closing event may repeat."""
        item = [fields.get("item")] if kind == "response.output_item.done" else None
        parts = _first(fields, ["candidates.0.content.parts"])
        for value in (fields, fields.get("message"), item, parts, [fields | {"type": kind}]):
            calls = reported_calls(value)
            self.reports_calls |= calls is not None and isinstance(value, dict)
            self.whole_calls += [call for call in calls or () if call not in self.whole_calls]

    def _add_call_pieces(self, fields: dict[str, Any]) -> None:
        """Collect the pieces of OpenAI's and Anthropic's tool calls, by their index."""
        parts = list(_first(fields, ["choices.0.delta.tool_calls"]) or ())
        with suppress(LookupError):
            if function := lookup(fields, "choices.0.delta.function_call"):
                parts.append({"function": function})
        if as_text(_first(fields, ["content_block.type"])).endswith("tool_use"):
            parts.append({"index": fields.get("index"), "function": fields["content_block"]})
        if partial := _first(fields, ["delta.partial_json"]):
            parts.append({"index": fields.get("index"), "function": {"arguments": partial}})
        for part in parts:
            call = self.calls.setdefault(_first(part, ["index"]), {"name": "", "arguments": ""})
            for key in call:
                call[key] += as_text(_first(part, [f"function.{key}"]))


def _events(response: httpx2.Response) -> Iterator[tuple[str, Any]]:
    """Yield each event's name and data."""
    if "json" in response.headers.get("content-type", ""):
        yield from (("", _decoded(line)) for line in response.text.split("\n") if line.strip())
        return
    # The standard drops a last event that no blank line follows, and with it part of the answer.
    content, headers = f"{response.text}\n\n".encode(), {"content-type": EVENT_STREAM}
    whole = httpx2.Response(200, content=content, headers=headers, request=response.request)
    for event in httpx2.EventSource(whole, max_event_size=None):
        yield event.event, _decoded(event.data)


def _decoded(data: str) -> Any:
    """Parse an object or a quoted string. Anything else, a number too, is a piece of text."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict | str):
            return storable(value)
    return storable(data)


def _first(fields: Any, paths: Iterable[str]) -> Any:
    for path in paths:
        with suppress(LookupError):
            if (found := lookup(fields, path)) is not None and not isinstance(found, dict):
                return found
    return None
