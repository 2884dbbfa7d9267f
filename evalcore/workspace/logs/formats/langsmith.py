"""LangSmith runs: exported, or as the SDK sends them, in a `post` and a later `patch`."""

from collections.abc import Iterator
from typing import Any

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
    "llm": "model",
    "tool": "tool",
    "retriever": "retrieval",
    "embedding": "aside",
}
NESTED = ("post", "patch", "child_runs")


def _runs(record: Record) -> Iterator[Record]:
    if not record.keys().isdisjoint(("id", "run_id")):
        yield record
    for key in NESTED:
        for run in objects(record.get(key)):
            yield from _runs(run)


def _recognises(record: Record) -> bool:
    return any(
        "dotted_order" in run
        or ("run_type" in run and not run.keys().isdisjoint(("inputs", "trace_id")))
        for run in _runs(record)
    )


def _steps(record: Record) -> Iterator[Step]:
    for run in _runs(record):
        kind = name_at(run, "run_type")
        failed = str(run.get("status")).lower() == "error"
        metadata = decoded(at(run, "extra.metadata", "custom_metadata", "metadata"))
        yield Step(
            trace=name_at(run, "trace_id") or name_at(record, "id", "run_id") or name_at(run, "id"),
            id=name_at(run, "id", "run_id"),
            parent=_parent(run),
            kind=KINDS.get(kind.lower(), "other") if kind else None,
            name=name_at(run, "name"),
            input=run.get("inputs"),
            output=run.get("outputs"),
            start=at(run, "start_time"),
            model=name_at(metadata, "ls_model_name") or name_at(run, "inputs.model"),
            user=name_at(metadata, "user_id"),
            # A run's own `session_id` is its project.
            conversation=name_at(run, "thread_id")
            or name_at(metadata, "thread_id", "conversation_id", "session_id"),
            error=name_at(run, "error", "error_preview") or ("error" if failed else None),
            scores=_scores(decoded(run.get("feedback_stats"))),
            extra={"tags": decoded(run.get("tags"))},
        )


def _parent(run: Record) -> str | None:
    """Return the id of a run's parent. Version 2 of the API lists its ancestors, root first."""
    ancestors = decoded(run.get("parent_run_ids"))
    nearest = ancestors[-1:] if isinstance(ancestors, list) else None
    return name_at(run, "parent_run_id") or name_at(nearest, "0")


def _scores(stats: Any) -> dict[str, Any]:
    if not isinstance(stats, dict):
        return {}
    return {name: _typical(stat) for name, stat in stats.items()}


def _typical(stat: Any) -> Any:
    """Return a score's average, or the first word of a choice of words."""
    average, words = at(stat, "avg"), at(stat, "values")
    return next(iter(words), None) if average is None and isinstance(words, dict) else average


FORMAT = Traces(
    "LangSmith", _recognises, _steps, "export the runs with their inputs and outputs (--full)"
)
