"""OpenAI's fine-tuning data, calls to Chat Completions or Responses, and batch files."""

from collections.abc import Iterator

from evalcore.workspace.logs.formats.base import (
    Chats,
    Record,
    Step,
    Traces,
    at,
    decoded,
    name_at,
    objects,
)
from evalcore.workspace.logs.formats.chats import is_chat, is_response

REQUESTS = ("", "request.", "request.body.", "body.")


def call_columns(record: Record) -> dict[str, str] | None:
    """Find a request's messages, and the response if it is in the same row."""
    if at(record, "preferred_output.0") and is_chat(at(record, "input.messages")):
        return {"input": "input.messages", "output": "preferred_output.0"}
    for request in REQUESTS:
        if is_chat(decoded(at(record, f"{request}messages"))):
            columns = {"input": f"{request}messages"}
            if at(record, "response.body") is not None:
                columns["output"] = "response.body"
            if str(record.get("label")).lower() in ("true", "false"):
                columns["feedback"] = "label"  # Preference data marks an answer as wanted or not.
            return columns
    return None


def _responses_columns(record: Record) -> dict[str, str] | None:
    inputs = [path for request in REQUESTS if at(record, path := f"{request}input")]
    outputs = [
        path for path in ("response.body", "response") if at(record, f"{path}.object") == "response"
    ]
    if at(record, "object") == "response" and is_response(objects(record.get("output"))):
        outputs.append("output")
    return {"input": inputs[0], "output": outputs[0]} if inputs and outputs else None


def _is_result(record: Record) -> bool:
    is_answered = at(record, "response.status_code") or at(record, "error.code", "error.message")
    return "custom_id" in record and "response" in record and bool(is_answered)


def _is_batch(record: Record) -> bool:
    return record.keys() >= {"custom_id", "url", "body"} or _is_result(record)


def _steps(record: Record) -> Iterator[Step]:
    request, response = decoded(record.get("body")), at(record, "response.body")
    status = name_at(record, "response.status_code") or "200"
    error = name_at(record, "error.message", "error.code", "response.body.error.message")
    is_embedding = "embeddings" in str(record.get("url"))
    yield Step(
        trace=name_at(record, "custom_id"),
        id="call",
        kind="model",
        input=None if is_embedding else at(request, "messages", "input", "prompt"),
        system=at(request, "instructions"),
        output=response if status == "200" else None,
        start=at(response, "created", "created_at"),
        model=name_at(response, "model") or name_at(request, "model"),
        user=name_at(request, "safety_identifier", "user"),
        error=error or (None if status == "200" else f"HTTP {status}"),
    )


CHAT = Chats("OpenAI chat", call_columns)
RESPONSES = Chats("OpenAI Responses", _responses_columns)
BATCH = Traces(
    "OpenAI batch",
    _is_batch,
    _steps,
    "a batch's output holds no prompts, so import it together with the batch's input file",
    is_sequel=_is_result,
    has_results_apart=True,
)
