"""Exports of Langfuse and LangSmith.

Langfuse exports one trace with its observations, or tables of traces, observations or scores, with
keys in camel case or snake case. LangSmith runs are exported, or captured as the SDK sends them,
in a `post` and a later `patch`.
"""

from collections.abc import Iterator
from typing import Any

from evalcore.formats.tables.rows import by_column_key
from evalcore.formats.vendors.records import Record, at, dicts_in, parse_embedded, text_at
from evalcore.workspace.logs.formats.base import Kind, Step, Traces

LANGFUSE_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    **dict.fromkeys(("EMBEDDING", "EVALUATOR", "GUARDRAIL"), "aside"),
}
LANGSMITH_KINDS: dict[str, Kind] = {
    "llm": "model",
    "tool": "tool",
    "retriever": "retrieval",
    "embedding": "aside",
}
LANGSMITH_NESTED_KEYS = ("post", "patch", "child_runs")


def _is_langfuse_observation(fields: Record) -> bool:
    return fields.keys() >= {"trace_id", "type", "start_time"} and not fields.keys().isdisjoint(
        ("parent_observation_id", "level", "project_id")
    )


def _is_langfuse_score(record: Record) -> bool:
    keys = by_column_key(record).keys()
    has_subject = not keys.isdisjoint(("trace_id", "subject", "project_id"))
    return has_subject and keys >= {"name", "value", "source", "data_type"}


def scored_trace_id(score: Record) -> str | None:
    """Return the id of the trace that a score is about. Version 3 of the API has a `subject`."""
    if at(score, "subject.kind") == "trace":
        return text_at(score, "subject.id")
    return text_at(score, "trace_id", "subject.traceId", "subject.trace_id")


def _is_langfuse(record: Record) -> bool:
    fields = by_column_key(record)
    is_trace = fields.keys() >= {"id", "timestamp"} and (
        not fields.keys().isdisjoint(("bookmarked", "html_path", "observations"))
        or fields.keys() >= {"name", "release", "session_id", "input"}
    )
    is_wrapped = isinstance(record.get("trace"), dict) and "observations" in record
    return is_trace or is_wrapped or _is_langfuse_observation(fields) or _is_langfuse_score(record)


def _langfuse_steps(record: Record) -> Iterator[Step]:
    """Convert an observation, a score, or a trace with its observations to steps."""
    fields = by_column_key(record)
    if _is_langfuse_observation(fields):
        yield _observation_step(fields, text_at(fields, "trace_id"))
    elif _is_langfuse_score(record):
        yield Step(scored_trace_id(fields), scores=_langfuse_scores([fields]))
    else:
        trace = by_column_key(record["trace"]) if isinstance(record.get("trace"), dict) else fields
        step = _langfuse_step(trace, text_at(trace, "id"))
        step.kind, step.start, step.id = "trace", at(trace, "timestamp"), "trace"
        yield step
        for observation in dicts_in(fields.get("observations")) or dicts_in(
            trace.get("observations")
        ):
            yield _observation_step(by_column_key(observation), step.trace)


def _observation_step(fields: Record, trace: str | None) -> Step:
    """Convert a Langfuse observation to a step of the given trace."""
    step = _langfuse_step(fields, trace)
    step.kind = LANGFUSE_KINDS.get(str(text_at(fields, "type")).upper(), "other")
    step.parent, step.start = text_at(fields, "parent_observation_id"), at(fields, "start_time")
    step.model = text_at(fields, "model", "provided_model_name")
    if text_at(fields, "level") == "ERROR":
        step.error = text_at(fields, "status_message") or "error"
    return step


def _langfuse_step(fields: Record, trace: str | None) -> Step:
    """Build a step from the fields that Langfuse's traces and observations share."""
    # A table from the web app has a column for each score's name, holding a list.
    columns = {key: at(value, "0") for key, value in fields.items() if _may_be_score_list(value)}
    return Step(
        trace,
        id=text_at(fields, "id"),
        name=text_at(fields, "name"),
        input=fields.get("input"),
        output=fields.get("output"),
        user=text_at(fields, "user_id"),
        conversation=text_at(fields, "session_id"),
        scores=columns | _langfuse_scores(dicts_in(fields.get("scores"))),
        extra={
            key: parse_embedded(fields.get(key))
            for key in ("tags", "environment", "release", "metadata")
        },
    )


def _may_be_score_list(value: Any) -> bool:
    """Whether a cell is a list, or short text that may hold one."""
    return isinstance(value, list) or (isinstance(value, str) and len(value) < 200 and "[" in value)


def _langfuse_scores(scores: list[Record]) -> dict[str, Any]:
    """Return human scores by name. Scores with the source EVAL come from a model."""
    given = [by_column_key(score) for score in scores if text_at(score, "source") != "EVAL"]
    return {str(text_at(score, "name")): _score_value(score) for score in given}


def _score_value(score: Record) -> Any:
    """Return a Langfuse score's value, with a boolean score of 1 as True."""
    value = parse_embedded(at(score, "string_value", "value"))
    is_true = text_at(score, "data_type") == "BOOLEAN" and value in (1, "1", "1.0")
    return True if is_true else value


def _langsmith_runs(record: Record) -> Iterator[Record]:
    """Yield a record's run and all the runs nested in it."""
    if not record.keys().isdisjoint(("id", "run_id")):
        yield record
    for key in LANGSMITH_NESTED_KEYS:
        for run in dicts_in(record.get(key)):
            yield from _langsmith_runs(run)


def _is_langsmith(record: Record) -> bool:
    return any(
        "dotted_order" in run
        or ("run_type" in run and not run.keys().isdisjoint(("inputs", "trace_id")))
        for run in _langsmith_runs(record)
    )


def _langsmith_steps(record: Record) -> Iterator[Step]:
    """Convert each run in a record to a step."""
    for run in _langsmith_runs(record):
        kind = text_at(run, "run_type")
        failed = str(run.get("status")).lower() == "error"
        metadata = parse_embedded(at(run, "extra.metadata", "custom_metadata", "metadata"))
        yield Step(
            trace=text_at(run, "trace_id") or text_at(record, "id", "run_id") or text_at(run, "id"),
            id=text_at(run, "id", "run_id"),
            parent=_parent_run_id(run),
            kind=LANGSMITH_KINDS.get(kind.lower(), "other") if kind else None,
            name=text_at(run, "name"),
            input=run.get("inputs"),
            output=run.get("outputs"),
            start=at(run, "start_time"),
            model=text_at(metadata, "ls_model_name") or text_at(run, "inputs.model"),
            user=text_at(metadata, "user_id"),
            # A run's own `session_id` names its project, not a conversation.
            conversation=text_at(run, "thread_id")
            or text_at(metadata, "thread_id", "conversation_id", "session_id"),
            error=text_at(run, "error", "error_preview") or ("error" if failed else None),
            scores=_langsmith_scores(parse_embedded(run.get("feedback_stats"))),
            extra={"tags": parse_embedded(run.get("tags"))},
        )


def _parent_run_id(run: Record) -> str | None:
    """Return the id of a run's parent. Version 2 of the API lists its ancestors, root first."""
    ancestors = parse_embedded(run.get("parent_run_ids"))
    nearest = ancestors[-1:] if isinstance(ancestors, list) else None
    return text_at(run, "parent_run_id") or text_at(nearest, "0")


def _langsmith_scores(stats: Any) -> dict[str, Any]:
    """Return one value for each score name in a run's `feedback_stats`."""
    if not isinstance(stats, dict):
        return {}
    return {name: _typical_score(stat) for name, stat in stats.items()}


def _typical_score(stat: Any) -> Any:
    """Return a numeric score's average, or a categorical score's first value."""
    average, values = at(stat, "avg"), at(stat, "values")
    return next(iter(values), None) if average is None and isinstance(values, dict) else average


LANGFUSE = Traces(
    "Langfuse",
    _is_langfuse,
    _langfuse_steps,
    "export traces or observations with their input and output, and import any scores with them. "
    "A score must name its trace (fields=subject)",
    is_sequel=_is_langfuse_score,
)
LANGSMITH = Traces(
    "LangSmith",
    _is_langsmith,
    _langsmith_steps,
    "export the runs with their inputs and outputs (--full)",
)
