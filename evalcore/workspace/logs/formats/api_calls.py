"""Logged calls to model APIs: OpenAI, Anthropic, Gemini, Amazon Bedrock and the LiteLLM proxy."""

from collections.abc import Iterator
from typing import Any

from evalcore.core.text import digest
from evalcore.formats.vendors.chats import chat_in, is_chat, is_response, text_of
from evalcore.formats.vendors.records import (
    Record,
    at,
    dicts_in,
    parse_embedded,
    text_at,
    text_or_none,
)
from evalcore.formats.vendors.replies import BEDROCK_TEXT_PATHS, join_bedrock_chunks
from evalcore.workspace.logs.formats.base import Chats, Step, Traces

REQUEST_PREFIXES = ("", "request.", "request.body.", "body.")
ANTHROPIC_BATCH_OUTCOMES = ("succeeded", "errored", "canceled", "expired")
GEMINI_RESPONSE_PATHS = ("response.body", "response", "full_response")
LITELLM_NON_CHAT_CALLS = ("embedding", "image", "moderation", "rerank", "speech", "transcription")


def _chat_columns(record: Record) -> dict[str, str] | None:
    """Return the paths of a chat request's messages and response, or None for another row."""
    if at(record, "preferred_output.0") and is_chat(at(record, "input.messages")):
        return {"input": "input.messages", "output": "preferred_output.0"}
    for request in REQUEST_PREFIXES:
        if is_chat(parse_embedded(at(record, f"{request}messages"))):
            columns = {"input": f"{request}messages"}
            if at(record, "response.body") is not None:
                columns["output"] = "response.body"
            if str(record.get("label")).lower() in ("true", "false"):
                columns["feedback"] = "label"  # Preference data marks an answer as wanted or not.
            return columns
    return None


def _responses_columns(record: Record) -> dict[str, str] | None:
    """Return the paths of a Responses API call's input and output, or None for another row."""
    inputs = [path for request in REQUEST_PREFIXES if at(record, path := f"{request}input")]
    outputs = [
        path for path in ("response.body", "response") if at(record, f"{path}.object") == "response"
    ]
    if at(record, "object") == "response" and is_response(dicts_in(record.get("output"))):
        outputs.append("output")
    return {"input": inputs[0], "output": outputs[0]} if inputs and outputs else None


def _is_openai_batch_result(record: Record) -> bool:
    is_answered = at(record, "response.status_code") or at(record, "error.code", "error.message")
    return "custom_id" in record and "response" in record and bool(is_answered)


def _is_openai_batch(record: Record) -> bool:
    return record.keys() >= {"custom_id", "url", "body"} or _is_openai_batch_result(record)


def _openai_batch_steps(record: Record) -> Iterator[Step]:
    """Convert a batch's request or result to a step. `custom_id` joins the two."""
    request, response = parse_embedded(record.get("body")), at(record, "response.body")
    status = text_at(record, "response.status_code") or "200"
    error = text_at(record, "error.message", "error.code", "response.body.error.message")
    is_embedding = "embeddings" in str(record.get("url"))
    yield Step(
        trace=text_at(record, "custom_id"),
        id="call",
        kind="model",
        input=None if is_embedding else at(request, "messages", "input", "prompt"),
        system=at(request, "instructions"),
        output=response if status == "200" else None,
        start=at(response, "created", "created_at"),
        model=text_at(response, "model") or text_at(request, "model"),
        user=text_at(request, "safety_identifier", "user"),
        error=error or (None if status == "200" else f"HTTP {status}"),
    )


def _anthropic_columns(record: Record) -> dict[str, str] | None:
    """Return a chat row's paths if it shows signs of the Messages API, or else None."""
    columns = _chat_columns(record)
    if columns is None:
        return None
    request = columns["input"].removesuffix("messages")
    messages = dicts_in(at(record, columns["input"]))
    blocks = [block for message in messages for block in dicts_in(message.get("content"))]
    signs = (
        at(record, "response.type", "response.body.type") == "message",
        at(record, f"{request}system") and at(record, f"{request}max_tokens"),
        str(at(record, f"{request}model")).startswith("claude")
        and at(record, f"{request}max_tokens"),
        any(block.get("type") in ("tool_use", "tool_result") for block in blocks),
    )
    return columns if any(signs) else None


def _is_anthropic_batch_result(record: Record) -> bool:
    return "custom_id" in record and at(record, "result.type") in ANTHROPIC_BATCH_OUTCOMES


def _is_anthropic_batch(record: Record) -> bool:
    requests = dicts_in(record.get("requests")) or [record]
    return _is_anthropic_batch_result(record) or bool(
        "custom_id" in requests[0] and at(requests[0], "params.messages")
    )


def _anthropic_batch_steps(record: Record) -> Iterator[Step]:
    """Convert a batch's requests or results to steps. `custom_id` joins each pair."""
    for entry in dicts_in(record.get("requests")) or [record]:
        outcome = text_at(entry, "result.type")
        error = text_at(entry, "result.error.error.message", "result.error.message") or outcome
        yield Step(
            trace=text_at(entry, "custom_id"),
            id="call",
            kind="model",
            input=at(entry, "params.messages"),
            system=at(entry, "params.system"),
            output=at(entry, "result.message"),
            model=text_at(entry, "result.message.model", "params.model"),
            user=text_at(entry, "params.metadata.user_id"),
            error=None if outcome == "succeeded" else error,
        )


def _gemini_columns(record: Record) -> dict[str, str] | None:
    """Return the paths of a `generateContent` call's input and output, or None for another row."""
    answered = (
        path
        for path in GEMINI_RESPONSE_PATHS
        if at(record, f"{path}.candidates", f"{path}.0.candidates", f"{path}.promptFeedback")
    )
    output = next(answered, None)
    for request in (*REQUEST_PREFIXES, "full_request."):
        contents = parse_embedded(at(record, f"{request}contents"))
        if is_chat(contents) or (contents and output):
            return {"input": f"{request}contents"} | ({"output": output} if output else {})
    return None


def _is_bedrock(record: Record) -> bool:
    is_batch = record.keys() >= {"recordId", "modelInput"}
    return is_batch or record.get("schemaType") == "ModelInvocationLog"


def _bedrock_steps(record: Record) -> Iterator[Step]:
    """Convert an invocation log or batch result, with a Converse or InvokeModel body, to a step."""
    request = parse_embedded(at(record, "input.inputBodyJson", "modelInput"))
    response = parse_embedded(at(record, "output.outputBodyJson", "modelOutput"))
    model, metadata = text_at(record, "modelId"), parse_embedded(record.get("requestMetadata"))
    is_embedding = "embed" in (model or "") or at(response, "embedding") is not None
    yield Step(
        trace=None,
        log_id=text_at(record, "requestId", "recordId"),
        kind="model",
        input=None if is_embedding else _bedrock_input(request),
        system=at(request, "system", "preamble"),
        output=join_bedrock_chunks(response)
        if isinstance(response, list)
        else _bedrock_output(response),
        start=at(record, "timestamp"),
        model=model,
        user=text_at(metadata, "user_id", "userId"),
        conversation=text_at(metadata, "conversation_id", "session_id", "sessionId"),
        error=text_at(record, "errorCode", "error.errorMessage"),
        extra={"metadata": metadata},
    )


def _bedrock_input(request: Any) -> Any:
    """Return the messages or the prompt in a request body."""
    if message := at(request, "message"):  # Cohere sends the last message separately.
        return [*dicts_in(at(request, "chat_history")), {"role": "user", "content": message}]
    return at(request, "messages", "prompt", "inputText")


def _bedrock_output(response: Any) -> Any:
    """Wrap a plain text completion as a message. Any other response is unchanged."""
    text = at(response, *BEDROCK_TEXT_PATHS, "text")
    return response if text is None else {"role": "assistant", "content": text}


def _is_litellm(record: Record) -> bool:
    return "call_type" in record and not record.keys().isdisjoint(
        ("startTime", "response_cost", "spend")
    )


def _litellm_steps(record: Record) -> Iterator[Step]:
    """Convert a StandardLoggingPayload, or a row of the spend log, to a step."""
    own_id = text_at(record, "id", "request_id")
    request = at(record, "messages") if text_or_none(record.get("messages")) else None
    request = request or at(record, "proxy_server_request.messages", "proxy_server_request.input")
    if any(kind in str(record.get("call_type")) for kind in LITELLM_NON_CHAT_CALLS):
        request = None
    # A trace id is shared by retries, but also by all the turns of a session.
    trace = text_at(record, "trace_id", "session_id")
    user_turns = [turn.to_json() for turn in chat_in(request) if turn.role == "user"] or request
    error = text_at(record, "error_str", "metadata.error_information.error_message")
    yield Step(
        trace=digest(trace, user_turns) if trace else None,
        log_id=own_id,
        kind="model",
        input=request,
        output=record.get("response"),
        retrieved=_litellm_passages(record),
        start=at(record, "startTime"),
        model=text_at(record, "model"),
        user=text_at(record, "end_user", "metadata.user_api_key_end_user_id", "user"),
        conversation=trace,
        error=error or ("failure" if record.get("status") == "failure" else None),
    )


def _litellm_passages(record: Record) -> list[str]:
    """Return the passages that a call's vector store searches found."""
    searches = dicts_in(at(record, "metadata.vector_store_request_metadata"))
    return [
        text_of(found.get("content"))
        for search in searches
        for found in dicts_in(at(search, "vector_store_search_response.data"))
    ]


OPENAI_CHAT = Chats("OpenAI chat", _chat_columns)
OPENAI_RESPONSES = Chats("OpenAI Responses", _responses_columns)
OPENAI_BATCH = Traces(
    "OpenAI batch",
    _is_openai_batch,
    _openai_batch_steps,
    "a batch's output holds no prompts, so import it together with the batch's input file",
    is_sequel=_is_openai_batch_result,
    has_results_apart=True,
)
ANTHROPIC_MESSAGES = Chats("Anthropic Messages", _anthropic_columns)
ANTHROPIC_BATCH = Traces(
    "Anthropic batch",
    _is_anthropic_batch,
    _anthropic_batch_steps,
    "a batch's results hold no prompts, so import them together with the requests that you sent",
    is_sequel=_is_anthropic_batch_result,
    has_results_apart=True,
)
GEMINI = Chats("Gemini", _gemini_columns)
BEDROCK = Traces(
    "Bedrock",
    _is_bedrock,
    _bedrock_steps,
    "it is not a chat call, or its body is not in the log (large ones are stored apart, in S3)",
)
LITELLM = Traces(
    "LiteLLM",
    _is_litellm,
    _litellm_steps,
    "it is not a chat call, or LiteLLM stored no messages for it (spend logs hold them only with "
    "store_prompts_in_spend_logs)",
)
