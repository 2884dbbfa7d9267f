"""Amazon Bedrock's invocation logs and batch results, with Converse or InvokeModel bodies."""

from collections.abc import Iterator
from typing import Any

from evalcore.core.text import as_text
from evalcore.workspace.logs.formats.base import Record, Step, Traces, at, decoded, name_at, objects

COMPLETIONS = ("results.0.outputText", "outputText", "generation", "completion", "outputs.0.text")
"""Where Titan, Llama, the early Claude models and Mistral put their text."""
DELTAS = ("delta.text", "choices.0.delta.content", "choices.0.text", "text", *COMPLETIONS)


def _recognises(record: Record) -> bool:
    is_batch = record.keys() >= {"recordId", "modelInput"}
    return is_batch or record.get("schemaType") == "ModelInvocationLog"


def _steps(record: Record) -> Iterator[Step]:
    request = decoded(at(record, "input.inputBodyJson", "modelInput"))
    response = decoded(at(record, "output.outputBodyJson", "modelOutput"))
    model, metadata = name_at(record, "modelId"), decoded(record.get("requestMetadata"))
    is_embedding = "embed" in (model or "") or at(response, "embedding") is not None
    yield Step(
        trace=None,
        log_id=name_at(record, "requestId", "recordId"),
        kind="model",
        input=None if is_embedding else _asked(request),
        system=at(request, "system", "preamble"),
        output=_streamed(response) if isinstance(response, list) else _answer(response),
        start=at(record, "timestamp"),
        model=model,
        user=name_at(metadata, "user_id", "userId"),
        conversation=name_at(metadata, "conversation_id", "session_id", "sessionId"),
        error=name_at(record, "errorCode", "error.errorMessage"),
        extra={"metadata": metadata},
    )


def _asked(request: Any) -> Any:
    if message := at(request, "message"):  # Cohere keeps the last message apart.
        return [*objects(at(request, "chat_history")), {"role": "user", "content": message}]
    return at(request, "messages", "prompt", "inputText")


def _answer(response: Any) -> Any:
    text = at(response, *COMPLETIONS, "text")
    return response if text is None else {"role": "assistant", "content": text}


def _streamed(chunks: list[Any]) -> Record:
    """Join a streamed response's chunks into one message."""
    texts, calls = [], []
    for chunk in objects(chunks):
        event = at(chunk, "contentBlockStart", "contentBlockDelta") or chunk
        texts.append(as_text(at(event, *DELTAS)))
        if name := at(event, "content_block.name", "start.toolUse.name"):
            call_id = at(event, "content_block.id", "start.toolUse.toolUseId")
            calls.append({"id": call_id, "name": name, "arguments": ""})
        elif calls:
            calls[-1]["arguments"] += as_text(
                at(event, "delta.partial_json", "delta.toolUse.input")
            )
    return {"role": "assistant", "content": "".join(texts), "tool_calls": calls}


FORMAT = Traces(
    "Bedrock",
    _recognises,
    _steps,
    "it is not a chat call, or its body is not in the log (large ones are stored apart, in S3)",
)
