"""OpenTelemetry spans, in the OpenInference (Phoenix, Arize) and the GenAI conventions.

GenAI spans hold their messages as one attribute, as indexed attributes or as events.

Messages that a limit truncated are recovered where possible. An SDK keeps at most 128 attributes
and 128 events in a span. Some SDKs drop the oldest, and others the newest, which include the user's
question. A length limit can also cut a JSON value short.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evalcore.core.messages import Message, user_texts
from evalcore.formats.tables import limits
from evalcore.formats.vendors.chats import chat_in, turns
from evalcore.formats.vendors.records import Record, at, dicts_in, parse_embedded, text_at
from evalcore.workspace.logs.formats.base import Kind, Step, Traces

ENVELOPE_KEYS = (
    *("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans", "data"),
    *("resource_spans", "scope_spans", "resourceLogs", "scopeLogs", "logRecords"),
)
ERROR_CODES = ("2", "ERROR", "STATUS_CODE_ERROR", "StatusCode.ERROR")
MAX_ATTRIBUTE_DEPTH = 4
ATTRIBUTE_LIMITS = (127, 128)
"""A span's number of attributes at the default limit. Phoenix stores one of them elsewhere."""
CONVENTION_PREFIXES = ("llm.", "gen_ai.")
ADVICE = (
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, OTEL_SPAN_EVENT_COUNT_LIMIT and "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT where the traces are recorded"
)
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
OPENINFERENCE_KINDS: dict[str | None, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    **dict.fromkeys(("EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR"), "aside"),
}
GENAI_KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "other"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "embeddings": "aside",
}
EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
GENAI_DOCUMENTS = "gen_ai.retrieval.documents"
GENAI_PREFIXES = (
    GENAI_DOCUMENTS,
    "gen_ai.input.",
    "gen_ai.prompt",
    "gen_ai.operation.",
    "gen_ai.system",
)


@dataclass(frozen=True)
class Span:
    """One span or event. Its `attributes` are flat, with dotted names."""

    fields: Record
    attributes: Record

    def has_prefix(self, *prefixes: str) -> bool:
        """Whether any attribute's name starts with one of these prefixes."""
        return any(key.startswith(prefixes) for key in self.attributes)

    def events(self) -> list["Span"]:
        found = dicts_in(at(self.fields, "events", "span_events"))
        return [Span(event, _attributes(event)) for event in found]

    def indexed_list(self, prefix: str) -> list[Record]:
        """Rebuild a list of objects from `prefix.0.role`, `prefix.0.content` and so on."""
        if whole := dicts_in(self.attributes.get(prefix)):
            entries = {f"{n}.{k}": v for n, each in enumerate(whole) for k, v in each.items()}
        else:
            start = f"{prefix}."
            entries = {
                k[len(start) :]: v for k, v in self.attributes.items() if k.startswith(start)
            }
        tree: Record = {}
        for path, value in entries.items():
            *parents, last = path.split(".", limits.NESTING // 10)
            branch = tree
            for step in parents:
                if not isinstance(branch.get(step), dict):
                    branch[step] = {}
                branch = branch[step]
            branch[last] = value
        return dicts_in(_indexes_to_lists(tree))

    def to_step(self) -> Step:
        """Build a step from the ids, time, user and error that spans of every convention have."""
        fields, attributes = self.fields, self.attributes
        failed = text_at(fields, "status.code", "status.status_code", "status_code") in ERROR_CODES
        reason = text_at(fields, "status.message", "status.description", "status_message")
        return Step(
            trace=_hex_id(text_at(fields, "traceId", "traceID", "trace_id", "context.trace_id")),
            id=_hex_id(text_at(fields, "spanId", "spanID", "span_id", "context.span_id")),
            parent=_hex_id(
                text_at(
                    fields, "parentSpanId", "parent_span_id", "parent_id", "references.0.spanID"
                )
            ),
            name=text_at(attributes, "gen_ai.tool.name", "tool.name") or text_at(fields, "name"),
            start=at(
                fields,
                "startTimeUnixNano",
                "start_time_unix_nano",
                "startTime",
                "start_time",
                "timeUnixNano",
            ),
            user=text_at(attributes, "user.id", "enduser.id", "gen_ai.user.id"),
            conversation=text_at(attributes, "gen_ai.conversation.id", "session.id"),
            error=(reason or "error") if failed else text_at(attributes, "error.type"),
        )


def is_envelope(record: Record) -> bool:
    """Whether a record is an OTLP or Jaeger container of spans."""
    distinctive = (key for key in ENVELOPE_KEYS if key not in ("spans", "data", "batches"))
    return any(key in record for key in distinctive) or record.keys() >= {"traceID", "spans"}


def spans(record: Record) -> Iterator[Span]:
    """Yield the spans in an envelope, or the record itself if it is a single span."""
    lists = [record[key] for key in ENVELOPE_KEYS if isinstance(record.get(key), list)]
    if not lists:
        yield Span(record, _attributes(record))
    for inner in lists:
        for each in dicts_in(inner):
            yield from spans(each)


def unwrap_otlp_value(value: Any) -> Any:
    """Unwrap an OTLP typed value, such as `{"stringValue": "hi"}`."""
    match value:
        case {"arrayValue": array}:
            return [unwrap_otlp_value(item) for item in dicts_in(at(array, "values"))]
        case {"kvlistValue": pairs}:
            return _pairs_to_dict(at(pairs, "values"))
        case dict() if len(value) == 1 and next(iter(value)).endswith("Value"):
            return next(iter(value.values()))
    return value


def _pairs_to_dict(pairs: Any) -> Record:
    """Convert OTLP's list of `{key, value}` objects to a dict."""
    return {str(pair.get("key")): unwrap_otlp_value(pair.get("value")) for pair in dicts_in(pairs)}


def _attributes(span: Record) -> Record:
    """Return a span's attributes as a flat dict with dotted names, from any export's layout."""
    given = parse_embedded(at(span, "attributes", "tags"))
    if isinstance(given, list):
        return _pairs_to_dict(given)
    if isinstance(given, dict):
        return dict(_flattened(given, "", MAX_ATTRIBUTE_DEPTH))
    # A table has a column for each attribute, and some dumps hold nothing but the attributes.
    columns = {key: value for key, value in span.items() if "." in key and value not in ("", None)}
    return {key.removeprefix("attributes."): value for key, value in columns.items()}


def _flattened(group: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield every value in nested dicts with its dotted name, down to `depth` levels."""
    for key, value in group.items():
        yield prefix + key, value
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)


def _indexes_to_lists(tree: Any) -> Any:
    """Recursively convert each dict with numeric keys to a list."""
    if not isinstance(tree, dict):
        return tree
    indexes = [key for key in tree if re.fullmatch(r"[0-9]{1,6}", key)]
    if indexes:
        return [_indexes_to_lists(tree[index]) for index in sorted(indexes, key=int)]
    return {key: _indexes_to_lists(value) for key, value in tree.items()}


def _hex_id(identifier: str | None) -> str | None:
    """Normalize a trace or span id to hexadecimal. Protobuf's JSON writes ids in base64."""
    if identifier and re.fullmatch(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=", identifier):
        return base64.b64decode(identifier).hex()
    return identifier and identifier.removeprefix("0x")


class RecoveredRequest(NamedTuple):
    """The input of a model call, as well as it could be recovered from a span."""

    value: Any
    """None if the user's question may be lost."""
    is_truncated: bool = False

    def apply_to(self, step: Step, recorded: Any) -> Step:
        """Return the step with this input, keeping the `recorded` input if that differs."""
        cut = None if self.value is recorded else recorded
        return replace(step, input=self.value, is_truncated=self.is_truncated, cut_input=cut)


def recover_request(
    span: Span, prefix: str, listed: list[Any], whole: Any, *, has_reply: bool
) -> RecoveredRequest:
    """Choose a span's most complete input: its `listed` messages, or the `whole` JSON request.

    The result has no value if truncation may have removed the user's last message.
    """
    if not listed:
        return (
            RecoveredRequest(None, is_truncated=True)
            if is_truncated_json(whole)
            else RecoveredRequest(whole)
        )
    dropped = has_dropped(span, "attributes")
    if is_truncated_json(whole) and any(
        len(text) == len(whole) for text in user_texts(turns(listed))[-1:]
    ):
        return RecoveredRequest(None, is_truncated=True)
    if not dropped and len(span.attributes) < min(ATTRIBUTE_LIMITS):
        return RecoveredRequest(listed)
    if complete := chat_in(whole):
        return RecoveredRequest(
            whole if _message_count(complete) > _message_count(turns(listed)) else listed
        )
    has_start = span.has_prefix(f"{prefix}.0.") or prefix in span.attributes
    if not (has_start and text_at(listed, "0.role")):
        return RecoveredRequest(
            [each for each in listed if text_at(each, "role")], is_truncated=True
        )
    if dropped:
        lost_end = not _has_last_message(span, prefix)
    else:  # Phoenix keeps neither the count of dropped attributes nor their order.
        lost_end = len(span.attributes) in ATTRIBUTE_LIMITS and not has_reply
    return RecoveredRequest(None, is_truncated=True) if lost_end else RecoveredRequest(listed)


def is_truncated_json(value: Any) -> bool:
    """Whether a value is text that starts like a JSON object but can't be parsed."""
    return (
        isinstance(value, str) and bool(_JSON_START.match(value)) and parse_embedded(value) is value
    )


def has_dropped(span: Span, what: str) -> bool:
    """Whether a span reports dropped `attributes` or `events`."""
    names = f"dropped{what.title()}Count", f"dropped_{what}_count", f"dropped_{what}"
    number = text_at(span.fields, *names) or text_at(span.attributes, f"otel.dropped_{what}_count")
    return number not in (None, "0")


def _message_count(messages: list[Message]) -> int:
    """Count the non-empty messages, apart from system messages."""
    return sum(bool(turn.text or turn.tool_calls) for turn in messages if turn.role != "system")


def _has_last_message(span: Span, prefix: str) -> bool:
    """Whether the indexed messages are in order, and another attribute follows the last one."""
    keys = [key for key in span.attributes if key.startswith(CONVENTION_PREFIXES)]
    numbered = (re.match(rf"{re.escape(prefix)}\.(\d{{1,6}})\.", key) for key in keys)
    numbers = [int(found[1]) for found in numbered if found]
    return numbers == sorted(numbers) and not "".join(keys[-1:]).startswith(prefix)


def _is_annotation(record: Record) -> bool:
    """Whether a record is a Phoenix annotation, rather than a span."""
    return record.keys() >= {"annotator_kind", "name", "result"}


def _is_openinference(record: Record) -> bool:
    prefixes = "openinference.", "llm.input_messages"
    is_phoenix = "span_kind" in record and at(record, "context.trace_id") is not None
    return (
        is_phoenix
        or _is_annotation(record)
        or any(span.has_prefix(*prefixes) for span in spans(record))
    )


def _openinference_steps(record: Record) -> Iterator[Step]:
    """Convert a record's spans, or a Phoenix annotation, to steps."""
    if _is_annotation(record):
        scores = _human_scores([record])
        yield Step(text_at(record, "trace_id"), id=text_at(record, "span_id"), scores=scores)
        return
    for span in spans(record):
        attributes = span.attributes
        kind = text_at(attributes, "openinference.span.kind") or text_at(span.fields, "span_kind")
        passages = [
            at(each, "document.content") for each in span.indexed_list("retrieval.documents")
        ]
        sent, reply = (
            _openinference_messages(span, "input"),
            _openinference_messages(span, "output"),
        )
        input_value, output_value = attributes.get("input.value"), attributes.get("output.value")
        request = recover_request(
            span, "llm.input_messages", sent, input_value, has_reply=bool(reply)
        )
        # Pasted text can look like truncated JSON, and a tool's partial input is still useful.
        if not sent and (kind == "TOOL" or not _has_json_mime_type(span, "input")):
            request = RecoveredRequest(input_value)
        if (
            kind != "TOOL"
            and _has_json_mime_type(span, "output")
            and is_truncated_json(output_value)
        ):
            output_value = None
        yield replace(
            request.apply_to(span.to_step(), sent or input_value),
            kind=OPENINFERENCE_KINDS.get(kind, "other"),
            output=reply or passages or output_value,
            model=text_at(attributes, "llm.model_name"),
            scores=_span_scores(span),
        )


def _has_json_mime_type(span: Span, direction: str) -> bool:
    """Whether a span declares its `input` or `output` to be JSON."""
    return span.attributes.get(f"{direction}.mime_type") == "application/json"


def _openinference_messages(span: Span, direction: str) -> list[Any]:
    """Return a span's `input` or `output` messages."""
    return [at(each, "message") for each in span.indexed_list(f"llm.{direction}_messages")]


def _span_scores(span: Span) -> dict[str, Any]:
    """Return the human scores in a span's annotations and in its trace's."""
    found = [
        at(each, "annotation")
        for scope in ("", "trace.")
        for each in span.indexed_list(f"{scope}annotations")
    ]
    return _human_scores(found)


def _human_scores(annotations: list[Any]) -> dict[str, Any]:
    """Return each annotation's score or label by name, leaving out automatic annotations."""
    return {
        str(at(each, "name")): at(each, "score", "label", "result.score", "result.label")
        for each in annotations
        if at(each, "annotator_kind") in (None, "HUMAN")
    }


def _is_genai(record: Record) -> bool:
    return is_envelope(record) or any(span.has_prefix(*GENAI_PREFIXES) for span in spans(record))


def _genai_steps(record: Record) -> Iterator[Step]:
    """Convert a record's GenAI spans and log events to steps."""
    for span in spans(record):
        # A log record is an event that names its span, and is merged with it.
        is_event = "body" in span.fields or "eventName" in span.fields
        events = [span] if is_event else span.events()
        attributes = span.attributes.copy()
        for event in events:
            attributes = event.attributes | attributes
        whole, listed = _genai_messages(span, attributes, "output", "completion", "llm_response")
        output = listed or (None if is_truncated_json(whole) else whole)
        whole, listed = _genai_messages(span, attributes, "input", "prompt", "llm_request")
        request = recover_request(span, "gen_ai.prompt", listed, whole, has_reply=bool(output))
        request_value = request.value
        said = [message for event in events if (message := _event_message(event))]
        if said and has_dropped(span, "events"):
            # The reply is the last event, so if it was kept, the question was too.
            request = request._replace(is_truncated=True)
            said = said if any(_event_name(event) == "gen_ai.choice" for event in events) else []
        kind = GENAI_KINDS.get(text_at(attributes, "gen_ai.operation.name"))
        yield replace(
            request.apply_to(span.to_step(), listed or whole),
            kind=kind or ("model" if request_value or is_event else None),
            input=request_value if kind != "tool" else at(attributes, "gen_ai.tool.call.arguments"),
            output=output if kind != "tool" else at(attributes, "gen_ai.tool.call.result"),
            retrieved=span.indexed_list(GENAI_DOCUMENTS),
            said=said,
            system=parse_embedded(at(attributes, "gen_ai.system_instructions")),
            model=text_at(attributes, "gen_ai.response.model", "gen_ai.request.model"),
            scores={
                name: at(
                    event.attributes,
                    "gen_ai.evaluation.score.value",
                    "gen_ai.evaluation.score.label",
                )
                for event in events
                if (name := text_at(event.attributes, "gen_ai.evaluation.name"))
            },
        )


def _genai_messages(
    span: Span, attributes: Record, direction: str, legacy_name: str, vertex_name: str
) -> tuple[Any, list[Record]]:
    """Return a span's input or output in both forms: as one value, and as indexed messages."""
    if whole := at(attributes, f"gen_ai.{direction}.messages", f"gen_ai.{legacy_name}"):
        return whole, []
    listed = span.indexed_list(f"gen_ai.{legacy_name}")
    return parse_embedded(at(attributes, f"gcp.vertex.agent.{vertex_name}")) or None, listed


def _event_name(event: Span) -> str | None:
    return text_at(event.attributes, "event.name") or text_at(
        event.fields, "eventName", "event_name", "name"
    )


def _event_message(event: Span) -> Record | None:
    """Return the chat message that an event records, or None for any other event."""
    name = _event_name(event)
    body = parse_embedded(unwrap_otlp_value(event.fields.get("body"))) or event.attributes
    if name == "gen_ai.choice":
        body = parse_embedded(at(body, "message"))
    elif name not in EVENT_ROLES:
        return None
    fields = body if isinstance(body, dict) else {"content": body}
    content = fields.get("content")
    parts = parse_embedded(content)
    role = EVENT_ROLES.get(name, "assistant")
    return fields | {"role": role, "content": parts if isinstance(parts, list) else content}


OPENINFERENCE = Traces(
    "OpenInference",
    _is_openinference,
    _openinference_steps,
    "it made no model call, its inputs were hidden, or it is an annotation that names no trace "
    "of this import",
    is_sequel=_is_annotation,
)
OPENTELEMETRY_GENAI = Traces(
    "OpenTelemetry GenAI",
    _is_genai,
    _genai_steps,
    "it made no model call, or was recorded without message content "
    "(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT)",
)
