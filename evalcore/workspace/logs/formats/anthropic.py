"""Anthropic's Messages requests, with or without their responses, and Message Batches."""

from collections.abc import Iterator

from evalcore.workspace.logs.formats.base import Chats, Record, Step, Traces, at, name_at, objects
from evalcore.workspace.logs.formats.openai import call_columns

OUTCOMES = ("succeeded", "errored", "canceled", "expired")


def _columns(record: Record) -> dict[str, str] | None:
    columns = call_columns(record)
    if columns is None:
        return None
    request = columns["input"].removesuffix("messages")
    messages = objects(at(record, columns["input"]))
    blocks = [block for message in messages for block in objects(message.get("content"))]
    signs = (
        at(record, "response.type", "response.body.type") == "message",
        at(record, f"{request}system") and at(record, f"{request}max_tokens"),
        str(at(record, f"{request}model")).startswith("claude")
        and at(record, f"{request}max_tokens"),
        any(block.get("type") in ("tool_use", "tool_result") for block in blocks),
    )
    return columns if any(signs) else None


def _is_result(record: Record) -> bool:
    return "custom_id" in record and at(record, "result.type") in OUTCOMES


def _is_batch(record: Record) -> bool:
    requests = objects(record.get("requests")) or [record]
    return _is_result(record) or bool(
        "custom_id" in requests[0] and at(requests[0], "params.messages")
    )


def _steps(record: Record) -> Iterator[Step]:
    for entry in objects(record.get("requests")) or [record]:
        outcome = name_at(entry, "result.type")
        error = name_at(entry, "result.error.error.message", "result.error.message") or outcome
        yield Step(
            trace=name_at(entry, "custom_id"),
            id="call",
            kind="model",
            input=at(entry, "params.messages"),
            system=at(entry, "params.system"),
            output=at(entry, "result.message"),
            model=name_at(entry, "result.message.model", "params.model"),
            user=name_at(entry, "params.metadata.user_id"),
            error=None if outcome == "succeeded" else error,
        )


MESSAGES = Chats("Anthropic Messages", _columns)
BATCH = Traces(
    "Anthropic batch",
    _is_batch,
    _steps,
    "a batch's results hold no prompts, so import them together with the requests that you sent",
    is_sequel=_is_result,
    has_results_apart=True,
)
