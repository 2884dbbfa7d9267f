"""OpenTelemetry's GenAI conventions: messages as attributes, as indexed attributes or as events."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalcore.workspace.logs.formats.base import Kind, Record, Step, Traces, at, decoded, name_at
from evalcore.workspace.logs.formats.spans import (
    Span,
    has_dropped,
    is_cut_json,
    is_envelope,
    plain,
    request_of,
    spans,
)

KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "other"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "embeddings": "aside",
}
ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
DOCUMENTS = "gen_ai.retrieval.documents"
CONTENT = (DOCUMENTS, "gen_ai.input.", "gen_ai.prompt", "gen_ai.operation.", "gen_ai.system")


def _recognises(record: Record) -> bool:
    return is_envelope(record) or any(span.has(*CONTENT) for span in spans(record))


def _steps(record: Record) -> Iterator[Step]:
    for span in spans(record):
        # A log record is an event that names its span, and is merged with it.
        is_event = "body" in span.fields or "eventName" in span.fields
        events = [span] if is_event else span.events()
        attributes = span.attributes.copy()
        for event in events:
            attributes = event.attributes | attributes
        whole, listed = _messages(span, attributes, "output", "completion", "llm_response")
        answered = listed or (None if is_cut_json(whole) else whole)
        whole, listed = _messages(span, attributes, "input", "prompt", "llm_request")
        request = request_of(span, "gen_ai.prompt", listed, whole, has_reply=bool(answered))
        asked = request.value
        said = [message for event in events if (message := _message(event))]
        if said and has_dropped(span, "events"):
            # The reply is the last event, so with it the question has been kept too.
            request = request._replace(is_truncated=True)
            said = said if any(_name(event) == "gen_ai.choice" for event in events) else []
        kind = KINDS.get(name_at(attributes, "gen_ai.operation.name"))
        yield replace(
            request.into(span.step(), listed or whole),
            kind=kind or ("model" if asked or is_event else None),
            input=asked if kind != "tool" else at(attributes, "gen_ai.tool.call.arguments"),
            output=answered if kind != "tool" else at(attributes, "gen_ai.tool.call.result"),
            retrieved=span.listed(DOCUMENTS),
            said=said,
            system=decoded(at(attributes, "gen_ai.system_instructions")),
            model=name_at(attributes, "gen_ai.response.model", "gen_ai.request.model"),
            scores={
                name: at(
                    event.attributes,
                    "gen_ai.evaluation.score.value",
                    "gen_ai.evaluation.score.label",
                )
                for event in events
                if (name := name_at(event.attributes, "gen_ai.evaluation.name"))
            },
        )


def _messages(
    span: Span, attributes: Record, side: str, older: str, vertex: str
) -> tuple[Any, list[Record]]:
    """Return a request or a reply as one value, or else as the messages of indexed attributes."""
    if whole := at(attributes, f"gen_ai.{side}.messages", f"gen_ai.{older}"):
        return whole, []
    listed = span.listed(f"gen_ai.{older}")
    return decoded(at(attributes, f"gcp.vertex.agent.{vertex}")) or None, listed


def _name(event: Span) -> str | None:
    return name_at(event.attributes, "event.name") or name_at(
        event.fields, "eventName", "event_name", "name"
    )


def _message(event: Span) -> Record | None:
    name = _name(event)
    body = decoded(plain(event.fields.get("body"))) or event.attributes
    if name == "gen_ai.choice":
        body = decoded(at(body, "message"))
    elif name not in ROLES:
        return None
    fields = body if isinstance(body, dict) else {"content": body}
    content = fields.get("content")
    parts = decoded(content)
    role = ROLES.get(name, "assistant")
    return fields | {"role": role, "content": parts if isinstance(parts, list) else content}


FORMAT = Traces(
    "OpenTelemetry GenAI",
    _recognises,
    _steps,
    "it made no model call, or was recorded without message content "
    "(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT)",
)
