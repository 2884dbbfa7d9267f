"""OpenInference spans, as Phoenix and Arize record them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalcore.workspace.logs.formats.base import Kind, Record, Step, Traces, at, name_at
from evalcore.workspace.logs.formats.spans import Request, Span, is_cut_json, request_of, spans

KINDS: dict[str | None, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    **dict.fromkeys(("EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR"), "aside"),
}


def _is_annotation(record: Record) -> bool:
    return record.keys() >= {"annotator_kind", "name", "result"}


def _recognises(record: Record) -> bool:
    telling = "openinference.", "llm.input_messages"
    is_phoenix = "span_kind" in record and at(record, "context.trace_id") is not None
    return is_phoenix or _is_annotation(record) or any(span.has(*telling) for span in spans(record))


def _steps(record: Record) -> Iterator[Step]:
    if _is_annotation(record):
        scores = _peoples_scores([record])
        yield Step(name_at(record, "trace_id"), id=name_at(record, "span_id"), scores=scores)
        return
    for span in spans(record):
        attributes = span.attributes
        kind = name_at(attributes, "openinference.span.kind") or name_at(span.fields, "span_kind")
        passages = [at(each, "document.content") for each in span.listed("retrieval.documents")]
        sent, reply = _messages(span, "input"), _messages(span, "output")
        asked, told = attributes.get("input.value"), attributes.get("output.value")
        request = request_of(span, "llm.input_messages", sent, asked, has_reply=bool(reply))
        # What a person pasted can look like cut JSON, and a tool's step is worth having in part.
        if not sent and (kind == "TOOL" or not _is_json(span, "input")):
            request = Request(asked)
        if kind != "TOOL" and _is_json(span, "output") and is_cut_json(told):
            told = None
        yield replace(
            request.into(span.step(), sent or asked),
            kind=KINDS.get(kind, "other"),
            output=reply or passages or told,
            model=name_at(attributes, "llm.model_name"),
            scores=_scores(span),
        )


def _is_json(span: Span, side: str) -> bool:
    return span.attributes.get(f"{side}.mime_type") == "application/json"


def _messages(span: Span, side: str) -> list[Any]:
    return [at(each, "message") for each in span.listed(f"llm.{side}_messages")]


def _scores(span: Span) -> dict[str, Any]:
    found = [
        at(each, "annotation")
        for scope in ("", "trace.")
        for each in span.listed(f"{scope}annotations")
    ]
    return _peoples_scores(found)


def _peoples_scores(annotations: list[Any]) -> dict[str, Any]:
    return {
        str(at(each, "name")): at(each, "score", "label", "result.score", "result.label")
        for each in annotations
        if at(each, "annotator_kind") in (None, "HUMAN")
    }


FORMAT = Traces(
    "OpenInference",
    _recognises,
    _steps,
    "it made no model call, its inputs were hidden, or it is an annotation that names no trace "
    "of this import",
    is_sequel=_is_annotation,
)
