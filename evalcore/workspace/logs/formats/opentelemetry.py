"""The two conventions for LLM spans: OpenInference (Phoenix, Arize) and OpenTelemetry GenAI.

GenAI spans hold their messages as one attribute, as indexed attributes or as events.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalcore.formats.vendors.records import Record, at, decoded, text_at
from evalcore.workspace.logs.formats.base import Kind, Step, Traces
from evalcore.workspace.logs.formats.spans import (
    RecoveredRequest,
    Span,
    has_dropped,
    is_envelope,
    is_truncated_json,
    recover_request,
    spans,
    unwrap_otlp_value,
)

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
            system=decoded(at(attributes, "gen_ai.system_instructions")),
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
    return decoded(at(attributes, f"gcp.vertex.agent.{vertex_name}")) or None, listed


def _event_name(event: Span) -> str | None:
    return text_at(event.attributes, "event.name") or text_at(
        event.fields, "eventName", "event_name", "name"
    )


def _event_message(event: Span) -> Record | None:
    """Return the chat message that an event records, or None for any other event."""
    name = _event_name(event)
    body = decoded(unwrap_otlp_value(event.fields.get("body"))) or event.attributes
    if name == "gen_ai.choice":
        body = decoded(at(body, "message"))
    elif name not in EVENT_ROLES:
        return None
    fields = body if isinstance(body, dict) else {"content": body}
    content = fields.get("content")
    parts = decoded(content)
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
