"""Langfuse: one trace with its observations, or tables of traces, observations or scores.

The exports spell their keys in camel case, in snake case or in both.
"""

from collections.abc import Iterator
from typing import Any

from evalcore.formats.tables.rows import by_column_key
from evalcore.workspace.logs.formats.base import (
    Kind,
    Record,
    Step,
    Traces,
    at,
    decoded,
    name_at,
    objects,
)

KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    **dict.fromkeys(("EMBEDDING", "EVALUATOR", "GUARDRAIL"), "aside"),
}


def _is_observation(fields: Record) -> bool:
    return fields.keys() >= {"trace_id", "type", "start_time"} and not fields.keys().isdisjoint(
        ("parent_observation_id", "level", "project_id")
    )


def _is_score(record: Record) -> bool:
    keys = by_column_key(record).keys()
    is_placed = not keys.isdisjoint(("trace_id", "subject", "project_id"))
    return is_placed and keys >= {"name", "value", "source", "data_type"}


def scored_trace(score: Record) -> str | None:
    """Return the id of the trace that a score is about. Version 3 of the API has a `subject`."""
    if at(score, "subject.kind") == "trace":
        return name_at(score, "subject.id")
    return name_at(score, "trace_id", "subject.traceId", "subject.trace_id")


def _recognises(record: Record) -> bool:
    fields = by_column_key(record)
    is_trace = fields.keys() >= {"id", "timestamp"} and (
        not fields.keys().isdisjoint(("bookmarked", "html_path", "observations"))
        or fields.keys() >= {"name", "release", "session_id", "input"}
    )
    is_wrapped = isinstance(record.get("trace"), dict) and "observations" in record
    return is_trace or is_wrapped or _is_observation(fields) or _is_score(record)


def _steps(record: Record) -> Iterator[Step]:
    fields = by_column_key(record)
    if _is_observation(fields):
        yield _observation(fields, name_at(fields, "trace_id"))
    elif _is_score(record):
        yield Step(scored_trace(fields), scores=_scores([fields]))
    else:
        trace = by_column_key(record["trace"]) if isinstance(record.get("trace"), dict) else fields
        step = _step(trace, name_at(trace, "id"))
        step.kind, step.start, step.id = "trace", at(trace, "timestamp"), "trace"
        yield step
        for observation in objects(fields.get("observations")) or objects(
            trace.get("observations")
        ):
            yield _observation(by_column_key(observation), step.trace)


def _observation(fields: Record, trace: str | None) -> Step:
    step = _step(fields, trace)
    step.kind = KINDS.get(str(name_at(fields, "type")).upper(), "other")
    step.parent, step.start = name_at(fields, "parent_observation_id"), at(fields, "start_time")
    step.model = name_at(fields, "model", "provided_model_name")
    if name_at(fields, "level") == "ERROR":
        step.error = name_at(fields, "status_message") or "error"
    return step


def _step(fields: Record, trace: str | None) -> Step:
    # A table from the web app has a column for each score's name, holding a list.
    columns = {key: at(value, "0") for key, value in fields.items() if _is_short_list(value)}
    return Step(
        trace,
        id=name_at(fields, "id"),
        name=name_at(fields, "name"),
        input=fields.get("input"),
        output=fields.get("output"),
        user=name_at(fields, "user_id"),
        conversation=name_at(fields, "session_id"),
        scores=columns | _scores(objects(fields.get("scores"))),
        extra={
            key: decoded(fields.get(key)) for key in ("tags", "environment", "release", "metadata")
        },
    )


def _is_short_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and len(value) < 200 and "[" in value)


def _scores(scores: list[Record]) -> dict[str, Any]:
    """Return people's scores by name. Those with the source EVAL are a model's opinion."""
    given = [by_column_key(score) for score in scores if name_at(score, "source") != "EVAL"]
    return {str(name_at(score, "name")): _value(score) for score in given}


def _value(score: Record) -> Any:
    value = decoded(at(score, "string_value", "value"))
    is_true = name_at(score, "data_type") == "BOOLEAN" and value in (1, "1", "1.0")
    return True if is_true else value


FORMAT = Traces(
    "Langfuse",
    _recognises,
    _steps,
    "export traces or observations with their input and output, and import any scores with them. "
    "A score must name its trace (fields=subject)",
    is_sequel=_is_score,
)
