"""OpenTelemetry's GenAI conventions: messages as attributes, as indexed attributes or as events."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalcore.logs.formats.base import Kind, Record, Step, Traces
from evalcore.logs.formats.spans import Span, is_envelope, plain, spans
from evalcore.logs.formats.values import at, decoded, name_at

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
        asked = _messages(span, attributes, "input", "prompt", "llm_request")
        answered = _messages(span, attributes, "output", "completion", "llm_response")
        kind = KINDS.get(name_at(attributes, "gen_ai.operation.name"))
        yield replace(
            span.step(),
            kind=kind or ("model" if asked or is_event else None),
            input=asked if kind != "tool" else at(attributes, "gen_ai.tool.call.arguments"),
            output=answered if kind != "tool" else at(attributes, "gen_ai.tool.call.result"),
            retrieved=span.listed(DOCUMENTS),
            said=[message for event in events if (message := _message(event))],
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


def _messages(span: Span, attributes: Record, side: str, older: str, vertex: str) -> Any:
    return (
        at(attributes, f"gen_ai.{side}.messages", f"gen_ai.{older}")
        or span.listed(f"gen_ai.{older}")
        or decoded(at(attributes, f"gcp.vertex.agent.{vertex}"))
        or None
    )


def _message(event: Span) -> Record | None:
    name = name_at(event.attributes, "event.name") or name_at(
        event.fields, "eventName", "event_name", "name"
    )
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
