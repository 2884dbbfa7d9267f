"""Decoding a reply of OpenAI, Anthropic, Gemini, Bedrock or Ollama, whole or streamed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalcore.core.messages import ToolCall, user_texts
from evalcore.core.text import as_text, lookup, shorten, storable
from evalcore.formats.tables.rows import column_key
from evalcore.formats.vendors.chats import turns
from evalcore.formats.vendors.parts import (
    CALL_TYPES,
    ONLY_THINKING,
    THINKING_TYPE,
    answer_text,
    calls_in_content,
    has_thinking,
    is_call,
    is_thinking,
)
from evalcore.formats.vendors.records import Record, at, dicts_in, text_at

CALL_KEYS = {"tool_calls", "tool_call", "function_calls", "function_call", "tools_called"}
"""The keys under which an object reports tool calls, as `column_key` normalizes them."""

_OPENAI_REASONS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_use", "tool-calls"), "tool_calls"),
    **dict.fromkeys(("refusal", "safety", "prohibited_content"), "content_filter"),
    "completed": "stop",
}
"""OpenAI's name for each finish reason that another vendor names differently."""
_FINISHED = (
    *("", "stop", "tool_calls", "function_call", "content_filter"),
    *("eos", "eos_token", "end_turn", "stop_sequence"),
)
_UNFINISHED = {
    "model_context_window_exceeded": "The reply was cut off at the model's context window.",
    "schema_enforcement_failed": "The reply does not follow the schema.",
}
_REQUEST_KEYS = ("input", "history", "context")
"""What a target is sent. Tool calls that it echoes under these keys are not its own."""
_GEMINI_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")

Calls = tuple[ToolCall, ...]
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


class ReportedError(Exception):
    """A successful response holds an error. The one argument is the vendor's error object."""


@dataclass(frozen=True)
class DecodedReply:
    """A reply in the same form for every vendor. `finish_reason` uses OpenAI's names."""

    text: str
    tool_calls: Calls = ()
    finish_reason: str = ""
    has_thinking: bool = False
    has_refusal: bool = False

    @property
    def filtered(self) -> bool:
        return self.finish_reason == "content_filter"

    @property
    def refused(self) -> bool:
        return self.has_refusal or self.filtered

    def flaw(self, max_tokens: int | None = None) -> str | None:
        """Say why the reply is not a complete answer, or return None if it is complete."""
        if self.finish_reason == "length":
            return f"The reply was cut off at max_tokens{f' ({max_tokens})' if max_tokens else ''}."
        if self.finish_reason not in _FINISHED:
            other = f"The reply is not finished: it ended with “{shorten(self.finish_reason, 60)}”."
            return _UNFINISHED.get(self.finish_reason, other)
        has_answer = self.text.strip() or self.tool_calls or self.filtered
        return ONLY_THINKING if self.has_thinking and not has_answer else None


def decode_reply(value: Any) -> DecodedReply | None:
    """Decode any vendor's whole reply, or return None if the value is not one.

    Raise ReportedError if the reply holds an error.
    """
    if not isinstance(value, dict):
        return None
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        if "stop_reason" in value:  # Anthropic.
            return decode_content(value["content"], value["stop_reason"])
        if "candidates" in value:  # Gemini.
            candidate = value["candidates"][0]
            reason = candidate.get("finish_reason") or candidate["finishReason"]
            return decode_content(lookup(candidate, "content.parts"), reason)
        if "stopReason" in value:  # Bedrock.
            return decode_content(lookup(value, "output.message.content"), value["stopReason"])
        if value.get("done") is True and "model" in value:  # Ollama.
            choice = {"message": value["message"], "finish_reason": value.get("done_reason")}
            value = {"choices": [choice]}
        elif value.get("object") == "response":  # OpenAI's Responses API.
            reason = (value.get("incomplete_details") or {}).get("reason") or value["status"]
            return decode_content(value["output"], reason)
        if isinstance(value["choices"][0].get("message"), dict):
            return decode_completion(storable(value))
    return None


def decode_content(parts: list[Any], finish_reason: Any) -> DecodedReply:
    """Decode a reply from its list of content parts and its vendor's finish reason."""
    calls = tuple(ToolCall.parse(storable(part)) for part in parts if is_call(part))
    reason = normalize_finish_reason(finish_reason)
    return DecodedReply(storable(answer_text(parts)), calls, reason, any(map(is_thinking, parts)))


def decode_completion(completion: Record) -> DecodedReply:
    """Decode an OpenAI chat completion. Raise ReportedError if it holds an error."""
    if error := completion.get("error") or completion["choices"][0].get("error"):
        raise ReportedError(error)
    choice = completion["choices"][0]
    reason = as_text(choice.get("finish_reason")).lower()
    message = (choice.get("message") or {}) if reason else choice["message"]
    content, refusal = message.get("content"), message.get("refusal")
    calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
    thinking = message.get("reasoning_content") or message.get("reasoning") or has_thinking(content)
    text = answer_text(content) or as_text(refusal)
    tool_calls = tuple(map(ToolCall.parse, calls))
    return DecodedReply(text, tool_calls, reason, bool(thinking), bool(refusal))


def normalize_finish_reason(reason: Any) -> str:
    """Translate any vendor's finish reason to OpenAI's name for it, where it has one."""
    name = as_text(reason).lower()
    return _OPENAI_REASONS.get(name, name)


def error_in(response: Any) -> str | None:
    """Return the error message of a logged response, or the reason why a filter blocked it."""
    blocked = text_at(response, "promptFeedback.blockReason", "prompt_feedback.block_reason")
    reason = text_at(response, "candidates.0.finishReason", "candidates.0.finish_reason")
    if reason in _GEMINI_FILTERS and not at(response, "candidates.0.content.parts"):
        blocked = reason
    return text_at(response, "error.message") or (blocked and f"blocked: {blocked}")


def reported_calls(value: Any) -> Calls | None:
    """Return all the tool calls in a value that reports its calls, including nested ones.

    An empty tuple means that no call was made. None means that the value doesn't say.
    """
    calls = top_level_calls(value)
    return None if calls is None else with_nested_calls(calls, value)


def with_nested_calls(calls: Calls, value: Any) -> Calls:
    """Return `calls` followed by the other tool calls at any depth of a value.

    A report can be partial: Vercel's AI SDK, for one, lists only its last step's calls at the top.
    """
    found = list(calls)
    for call in _nested_calls(value):
        if not any(_is_same_call(call, known) for known in found):
            found.append(call)
    return tuple(found)


def _nested_calls(value: Any) -> Iterator[ToolCall]:
    """Yield the tool calls within a value. In a chat, those of earlier exchanges are skipped."""
    if isinstance(value, list):
        after_user = (n + 1 for n, item in enumerate(value) if user_texts(turns([item])))
        for item in value[max(after_user, default=0) :]:
            yield from _nested_calls(item)
    elif isinstance(value, dict):
        listed = sum(call_lists(value), ())
        if not listed and _is_certainly_a_call(value):
            yield ToolCall.parse(value)
            return
        yield from (call for call in listed if call.name)
        for key, item in value.items():
            if key not in _REQUEST_KEYS and column_key(key) not in CALL_KEYS:
                yield from _nested_calls(item)


def _is_certainly_a_call(value: Record) -> bool:
    """Whether an object is a tool call, and not a tool's definition or data like a `phone_call`."""
    if not (is_call(value) or at(value, "function.arguments") is not None):
        return False
    call, kind = ToolCall.parse(value), column_key(as_text(value.get("type")))
    return bool(call.name) and (call.arguments is not None or kind in CALL_TYPES)


def _is_same_call(a: ToolCall, b: ToolCall) -> bool:
    """Whether two reports are of one call. Either may lack the id or the arguments."""
    if a.id and b.id and a.id != b.id:
        return False
    return a.name == b.name and (a.arguments == b.arguments or not (a.arguments and b.arguments))


def top_level_calls(value: Any) -> Calls | None:
    """Return the tool calls that a reply, message or list of parts states, or None if unstated."""
    if reply := decode_reply(value):
        return reply.tool_calls
    if not isinstance(value, dict):
        return calls_in_content(value)
    reports = call_lists(value)
    if value.get("role") == "assistant":  # A vendor's message has null where it has no calls.
        reports += [() for key in value if column_key(key) in CALL_KEYS]
        reports += filter(None, [calls_in_content(value.get("content"))])
    calls = sum(reports, ())
    return calls if reports and all(call.name for call in calls) else None


def call_lists(fields: Record) -> list[Calls]:
    """Return the tool calls under each of an object's `CALL_KEYS` that is not null."""
    lists = (v for key, v in fields.items() if v is not None and column_key(key) in CALL_KEYS)
    return [
        tuple(map(ToolCall.parse, each if isinstance(each, list) else [each])) for each in lists
    ]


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
