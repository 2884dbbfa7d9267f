"""Typed conversations: messages, tool calls, passages and a system's response.

Files, the database and users' functions hold these as JSON. `parse` reads that form and `to_json`
writes it back unchanged, so a file that passes through keeps its bytes and its hashes.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import JsonValue, PlainSerializer, PlainValidator

from evalcore.core.text import as_json, as_text, inline

Turn = dict[str, JsonValue]
"""A message as JSON: `role`, `content`, and maybe `tool_calls`, `tool_call_id`, `is_error`."""

_CALL_WRAPPERS = ("tool_call", "function_call", "functionCall", "function", "toolUse")
"""The keys under which OpenInference, Gemini, OpenAI and Bedrock nest a call's fields."""
_ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters"),
    *("input_parameters", "inputParameters", "tool_input"),  # DeepEval and Google's ADK.
)
_PASSAGE_TEXT_KEYS = ("text", "page_content", "content")
_PASSAGE_ID_KEYS = ("id", "id_", "doc_id", "document_id")
"""Our own keys, and those of LangChain's, Haystack's and LlamaIndex's documents."""
_ERROR_TEXT = re.compile(r"\s*(Error\b|ERROR\b|error:)")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A request to run a tool, with its result or its error where that is known."""

    name: str
    arguments: JsonValue = None
    result: JsonValue = None
    error: str | None = None
    id: str | None = None
    raw: JsonValue = field(default=None, compare=False, repr=False)
    """The JSON that the call was parsed from, if any."""

    @classmethod
    def parse(cls, raw: JsonValue) -> Self:
        """Parse a tool call in any vendor's format. An unknown format gives an empty name."""
        fields = dict(raw) if isinstance(raw, dict) else {}
        for wrapper in _CALL_WRAPPERS:
            if isinstance(inner := fields.get(wrapper), dict):
                fields |= inner
        arguments = _first_present(fields, *_ARGUMENT_KEYS)
        with suppress(ValueError):  # A model can write arguments that are not JSON.
            arguments = as_json(arguments)
        return cls(
            name=as_text(_first_present(fields, "name", "toolName", "tool_name"))
            or _hosted_tool_name(as_text(fields.get("type"))),
            arguments=arguments,
            result=fields.get("result"),
            error=as_text(fields.get("error") or None) or None,
            id=as_text(_first_present(fields, "call_id", "id", "toolUseId", "toolCallId")) or None,
            raw=raw,
        )

    @property
    def argument_text(self) -> str:
        """The arguments on one line, as `cabin=economy, bags=2`."""
        if not isinstance(self.arguments, dict):
            return as_text(self.arguments)
        return ", ".join(f"{name}={inline(value)}" for name, value in self.arguments.items())

    def to_json(self) -> JsonValue:
        """Return the JSON that the call was parsed from, or else `to_plain_json()`."""
        return self.to_plain_json() if self.raw is None else self.raw

    def to_plain_json(self) -> Turn:
        """Return the call as `{name, arguments, result, error}`, omitting null fields."""
        optional: Turn = {"arguments": self.arguments, "result": self.result, "error": self.error}
        return {"name": self.name, **{k: v for k, v in optional.items() if v is not None}}


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation. A tool's result has the role `tool`."""

    role: str
    content: JsonValue = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: JsonValue = None
    """For a tool's result, the id of the call that it answers."""
    other: Mapping[str, JsonValue] | None = None
    """The message's remaining keys, unchanged."""

    @classmethod
    def parse(cls, turn: Mapping[str, Any]) -> Self:
        """Parse a JSON message that has a `role`, keeping any unknown keys."""
        other = dict(turn)
        role, content = as_text(other.pop("role")), other.pop("content", None)
        given = other.get("tool_calls") or []
        calls = tuple(map(ToolCall.parse, given if isinstance(given, list) else [given]))
        if calls and isinstance(given, list):  # Any other form stays in `other`, unchanged.
            del other["tool_calls"]
        call_id = other.pop("tool_call_id") if other.get("tool_call_id") else None
        return cls(role, content, calls, call_id, other or None)

    @classmethod
    def tool_result(cls, content: JsonValue, call_id: JsonValue = None, *, failed: bool) -> Self:
        """Build the message that holds a tool's result, with `is_error` only if the call failed."""
        return cls("tool", content, (), call_id or None, {"is_error": True} if failed else None)

    @property
    def is_error(self) -> bool:
        """Whether this message is the result of a failed tool call.

        Many formats have no flag for this, so a result that starts with "Error" also counts.
        Parsing doesn't set the flag for such a result, since that would change a log's identity.
        """
        if self.other and "is_error" in self.other:
            return self.other["is_error"] is True
        text = self.content if self.role == "tool" else None
        return isinstance(text, str) and _ERROR_TEXT.match(text) is not None

    @property
    def text(self) -> str:
        return as_text(self.content)

    def to_json(self) -> Turn:
        turn: Turn = {"role": self.role, "content": self.content}
        if self.tool_calls:
            turn["tool_calls"] = [call.to_json() for call in self.tool_calls]
        if self.tool_call_id:
            turn["tool_call_id"] = self.tool_call_id
        return {**turn, **self.other} if self.other else turn


@dataclass(frozen=True, slots=True)
class Passage:
    """A retrieved text, with its document's id where it has one."""

    text: str
    id: str | None = None

    @classmethod
    def parse(cls, raw: JsonValue) -> Self:
        """Parse a string, `{id, text}` or a framework's document. Other values become JSON text."""
        if not isinstance(raw, dict):
            return cls(as_text(raw))
        text, name = (
            _first_present(raw, *_PASSAGE_TEXT_KEYS),
            as_text(_first_present(raw, *_PASSAGE_ID_KEYS)) or None,
        )
        if text is None and raw.keys() <= {*_PASSAGE_TEXT_KEYS, *_PASSAGE_ID_KEYS, "score"}:
            return cls("", name)
        return cls(as_text(raw if text is None else text), name)


@dataclass(frozen=True, slots=True)
class Response:
    """What a system did with one input: its answer, its tool calls and what it retrieved."""

    output: JsonValue
    tool_calls: tuple[ToolCall, ...] = ()
    context: JsonValue = None
    """What the system retrieved, in its own format. None means that it was not reported."""
    transcript: tuple[Message, ...] = ()
    """For a scenario: every turn. `output` and `tool_calls` are then those of all the turns."""
    state: JsonValue = None
    """The final state of the tools that a factory made."""

    @property
    def passages(self) -> list[Passage]:
        return passages_in(self.context)


def read_messages(turns: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Parse JSON messages."""
    return [Message.parse(turn) for turn in turns]


def write_messages(messages: Iterable[Message]) -> list[Turn]:
    """Serialize messages to JSON."""
    return [message.to_json() for message in messages]


def user_texts(messages: Iterable[Message]) -> list[str]:
    """Return the text of each user message."""
    return [message.text for message in messages if message.role == "user"]


def exchange(message: JsonValue, response: Response) -> list[Message]:
    """Write one turn as messages: the person's, each call with its result, and the answer."""
    steps: list[Message] = []
    for call in response.tool_calls:
        steps.append(Message("assistant", "", (ToolCall(call.name, call.arguments),)))
        steps.append(Message.tool_result(call.error or call.result, failed=bool(call.error)))
    answer = "" if response.output is None else response.output
    return [Message("user", message), *steps, Message("assistant", answer)]


def split_turns(messages: Iterable[Message]) -> list[list[Message]]:
    """Split a conversation before each of the person's messages. What precedes the first is cut."""
    turns: list[list[Message]] = []
    for message in messages:
        if message.role == "user":
            turns.append([])
        if turns:
            turns[-1].append(message)
    return turns


def calls_in(messages: Iterable[Message]) -> tuple[ToolCall, ...]:
    """Return the tool calls of a conversation, each with its result and any error."""
    turns = list(messages)
    return tuple(
        call if index is None else _with_result(call, turns[index])
        for call, index in paired_calls(turns)
    )


def paired_calls(messages: Iterable[Message]) -> list[tuple[ToolCall, int | None]]:
    """Return each tool call with the index of the message that holds its result, if any.

    A result belongs to the unanswered call with the same id, or else to the oldest unanswered one.
    """
    calls: list[ToolCall] = []
    unanswered: list[int] = []
    results: dict[int, int] = {}
    for index, message in enumerate(messages):
        unanswered += range(len(calls), len(calls) + len(message.tool_calls))
        calls += message.tool_calls
        if message.role == "tool" and unanswered:
            same_id = (n for n in unanswered if calls[n].id == message.tool_call_id)
            number = next(same_id, unanswered[0])
            unanswered.remove(number)
            results[number] = index
    return [(call, results.get(number)) for number, call in enumerate(calls)]


def passages_in(context: JsonValue) -> list[Passage]:
    """Return the passages of a context, without any tool steps."""
    retrieved, _ = split_context(context)
    parts = retrieved if isinstance(retrieved, list) else [retrieved]
    return [Passage.parse(part) for part in parts if part not in (None, "")]


def join_context(retrieved: JsonValue, steps: Sequence[Message]) -> JsonValue:
    """Return the `context` of a stored log or a golden file: passages, then tool steps."""
    if not steps:
        return retrieved
    parts = retrieved if isinstance(retrieved, list) else [retrieved]
    return [*filter(None, parts), *write_messages(steps)]


def split_context(context: JsonValue) -> tuple[JsonValue, list[Message]]:
    """Split a stored `context` into what was retrieved and the tool steps that follow it."""
    retrieved: list[Any] = list(context) if isinstance(context, list) else []
    steps: list[Message] = []
    while retrieved and is_turn(retrieved[-1]):
        steps.insert(0, Message.parse(retrieved.pop()))
    return (retrieved or None, steps) if steps else (context, [])


def is_turn(value: Any) -> bool:
    """Whether a value is a JSON message, with a `role` and a `content`."""
    return isinstance(value, dict) and isinstance(value.get("role"), str) and "content" in value


def _with_result(call: ToolCall, result: Message) -> ToolCall:
    """Return a copy of a call with the result, and any error, from a tool message."""
    error = (result.text or "failed") if result.is_error else call.error
    return replace(call, result=result.content, error=error, raw=None)


def _hosted_tool_name(kind: str) -> str:
    """Return the name of an OpenAI-hosted tool from a type such as `web_search_call`, or ""."""
    is_hosted = kind.endswith("_call") and kind not in _CALL_WRAPPERS
    return kind.removesuffix("_call") if is_hosted else ""


def _first_present(fields: Mapping[str, JsonValue], *keys: str) -> JsonValue:
    """Return the value of the first of these keys that is not null."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _as_message(value: Any) -> Message:
    """Validate a pydantic field's value as a `Message`."""
    if isinstance(value, Message):
        return value
    if not isinstance(value, dict) or not value.keys() >= {"role", "content"}:
        raise ValueError("each turn needs a role and a content")
    return Message.parse(value)


def _as_call(value: Any) -> ToolCall:
    """Validate a pydantic field's value as a `ToolCall`."""
    return value if isinstance(value, ToolCall) else ToolCall.parse(value)


MessageField = Annotated[Message, PlainValidator(_as_message), PlainSerializer(Message.to_json)]
ToolCallField = Annotated[ToolCall, PlainValidator(_as_call), PlainSerializer(ToolCall.to_json)]
"""`Message` and `ToolCall` as pydantic fields, which are parsed from and serialized to JSON."""
