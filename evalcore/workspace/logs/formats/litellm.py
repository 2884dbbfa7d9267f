"""LiteLLM's StandardLoggingPayload, and the rows of its spend log."""

from collections.abc import Iterator

from evalcore.core.text import digest
from evalcore.workspace.logs.formats.base import Record, Step, Traces, at, name_at, objects, stated
from evalcore.workspace.logs.formats.chats import chat_in, text_of

NO_CONVERSATION = ("embedding", "image", "moderation", "rerank", "speech", "transcription")


def _recognises(record: Record) -> bool:
    return "call_type" in record and not record.keys().isdisjoint(
        ("startTime", "response_cost", "spend")
    )


def _steps(record: Record) -> Iterator[Step]:
    own_id = name_at(record, "id", "request_id")
    request = at(record, "messages") if stated(record.get("messages")) else None
    request = request or at(record, "proxy_server_request.messages", "proxy_server_request.input")
    if any(kind in str(record.get("call_type")) for kind in NO_CONVERSATION):
        request = None
    # A trace id is shared by retries, but also by all the turns of a session.
    trace = name_at(record, "trace_id", "session_id")
    asked = [turn.to_json() for turn in chat_in(request) if turn.role == "user"] or request
    error = name_at(record, "error_str", "metadata.error_information.error_message")
    yield Step(
        trace=digest(trace, asked) if trace else None,
        log_id=own_id,
        kind="model",
        input=request,
        output=record.get("response"),
        retrieved=_passages(record),
        start=at(record, "startTime"),
        model=name_at(record, "model"),
        user=name_at(record, "end_user", "metadata.user_api_key_end_user_id", "user"),
        conversation=trace,
        error=error or ("failure" if record.get("status") == "failure" else None),
    )


def _passages(record: Record) -> list[str]:
    searches = objects(at(record, "metadata.vector_store_request_metadata"))
    return [
        text_of(found.get("content"))
        for search in searches
        for found in objects(at(search, "vector_store_search_response.data"))
    ]


FORMAT = Traces(
    "LiteLLM",
    _recognises,
    _steps,
    "it is not a chat call, or LiteLLM stored no messages for it (spend logs hold them only with "
    "store_prompts_in_spend_logs)",
)
