"""OpenInference spans, as Phoenix and Arize record them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalcore.logs.formats.base import Kind, Record, Step, Traces
from evalcore.logs.formats.spans import Span, spans
from evalcore.logs.formats.values import at, name_at

KINDS: dict[str | None, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    **dict.fromkeys(("EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR"), "aside"),
}


def _recognises(record: Record) -> bool:
    telling = "openinference.", "llm.input_messages"
    return record.keys() >= {"span_kind", "context.trace_id"} or any(
        span.has(*telling) for span in spans(record)
    )


def _steps(record: Record) -> Iterator[Step]:
    for span in spans(record):
        attributes = span.attributes
        kind = name_at(attributes, "openinference.span.kind") or name_at(span.fields, "span_kind")
        passages = [at(each, "document.content") for each in span.listed("retrieval.documents")]
        yield replace(
            span.step(),
            kind=KINDS.get(kind, "other"),
            input=_messages(span, "input") or attributes.get("input.value"),
            output=_messages(span, "output") or passages or attributes.get("output.value"),
            model=name_at(attributes, "llm.model_name"),
            scores=_scores(span),
        )


def _messages(span: Span, side: str) -> list[Any]:
    return [at(each, "message") for each in span.listed(f"llm.{side}_messages")]


def _scores(span: Span) -> dict[str, Any]:
    found = [
        at(each, "annotation")
        for scope in ("", "trace.")
        for each in span.listed(f"{scope}annotations")
    ]
    return {
        str(at(each, "name")): at(each, "score", "label")
        for each in found
        if at(each, "annotator_kind") in (None, "HUMAN")
    }


FORMAT = Traces(
    "OpenInference", _recognises, _steps, "it made no model call, or its inputs were hidden"
)
