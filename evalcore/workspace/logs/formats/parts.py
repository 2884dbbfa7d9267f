"""The parts of a message's content: text, tool calls and results, thinking and attachments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from evalcore.core.messages import Message, ToolCall
from evalcore.core.text import as_text, strings_in
from evalcore.formats.tables.rows import column_key
from evalcore.workspace.logs.formats.base import at, decoded, stated

CALLS = frozenset(("tool_use", "tool_call", "server_tool_use", "mcp_tool_use", "function_call"))
RESULTS = frozenset(
    ("tool_result", "tool_call_response", "function_response", "code_execution_result")
)
CODE = "executable_code"
"""Gemini's call to its own tool, which the API names `code_execution`."""
ATTACHMENTS = frozenset(
    (
        *("image", "image_url", "image_file", "audio", "audio_url", "video", "video_url"),
        *("file", "document", "input_image", "input_audio", "input_file", "inline_data"),
        *("file_data", "blob", "uri", "binary", "media", "text_plain", "computer_screenshot"),
        "image_asset_pointer",
    )
)
FILE_LISTS = (
    *("attachments", "experimental_attachments", "images", "files", "file_ids"),
    *("attachment", "attachment_url", "media_url"),
)
"""Where OpenAI's Assistants, Vercel's AI SDK, Ollama and support tools put a message's files."""
TEXTS = ("text", "input_text", "output_text")
TEXT_FIELDS = frozenset(("type", "text", "citations", "annotations", "cache_control"))
NAMED_BY_KEY = CALLS | RESULTS | ATTACHMENTS | {CODE, "reasoning_content", "cache_point"}
"""Gemini and Bedrock give a part no type, but hold its content under one of these keys."""
ANNOTATIONS = ("thought", "thought_signature", "video_metadata", "media_resolution")
"""What Gemini may put beside a part's content."""
PAYLOADS = frozenset(
    ("source", "data", "base64", "bytes", "image_url", "file_id", "file_data", "file_uri")
)
"""The keys that show an attachment to be one, where a tool may as well be listing files."""
RESULT_KEYS = (
    *("content", "response", "result", "function_response", "functionResponse"),
    *("output.value", "output"),
)
FAILURES = {
    "is_error": (True,),
    "isError": (True,),  # MCP.
    "status": ("error",),
    "outcome": ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED"),  # Gemini's code execution.
    "output.type": ("error-text", "error-json"),  # Vercel's AI SDK.
}
"""The fields, and their values, that mark a tool's result as failed."""

_UNSPOKEN = re.compile(r"thinking|reasoning|thought|cache_point")
_EMBEDDED_FILE = re.compile(
    r"data:[\w.+/-]+(;[\w-]+=[\w.%-]+)*;base64,[\w+/=-]*|@@@langfuseMedia:[^@]*@@@"
)
_BRACKETED = re.compile(r"\[([a-z][\w-]*)\](?!\()")
_ATTACHMENT_WORDS = ATTACHMENTS | {"attachment", "photo", "pdf", "sticker", "screenshot"}


@dataclass(frozen=True)
class Placeholder:
    """The kind of an attachment or an unknown part, which is all that is kept of it."""

    kind: str

    def __str__(self) -> str:
        return f"[{self.kind}]"


BESIDE_THE_TEXT = Placeholder("attachment")
"""Stands for a file that a message lists in a field of its own, and not among its parts."""
Part = str | Placeholder | ToolCall | Message
"""A `Message` is a tool's result."""


def read_parts(content: Any) -> Iterator[Part]:
    """Read a message's content, in order. Thinking is left out."""
    if isinstance(content, list):
        for part in _with_citations_joined(content):
            yield from _read(part, is_listed=True)
    else:
        yield from _read(content, is_listed=False)


def is_parts(value: Any) -> bool:
    """Whether a value that no message holds is a list of parts, and not a list of data."""
    if not isinstance(value, list) or not all(isinstance(each, str | dict) for each in value):
        return False
    parts = [each for each in value if isinstance(each, dict)]
    spoken = [each for each in parts if not _UNSPOKEN.search(as_text(each.get("type")))]
    return any(map(_is_attachment, parts)) or (bool(spoken) and all(map(_is_text, spoken)))


def is_placeholder(text: str) -> bool:
    """Whether a text names attachments and says nothing."""
    return all(line[:1] == "[" and column_key(line) in ATTACHMENTS for line in text.split("\n"))


def has_attachment(message: Any) -> bool:
    """Whether a stored message, as text or any JSON value, came with an image or a file."""
    return count_attachments(message) > 0


def count_attachments(value: Any) -> int:
    """Count the placeholders in a stored value, and any files that are still embedded in it."""
    if value is None or (type(value) is str and not ("[" in value or ";" in value or "@" in value)):
        return 0  # Each placeholder and embedded file has one of these, which are quick to find.
    return sum(
        _is_attachment_kind(kind, is_whole_line=line == f"[{kind}]")
        for text in strings_in(without_attachments(value))
        for line in text.split("\n")
        for kind in _BRACKETED.findall(line)
    )


def files_beside(message: dict[str, Any]) -> list[Placeholder]:
    """Return a placeholder for each file that a message lists outside its content."""
    if message.keys().isdisjoint(FILE_LISTS) or not stated(files := at(message, *FILE_LISTS)):
        return []
    files = decoded(files)
    return [BESIDE_THE_TEXT] * (len(files) if isinstance(files, list) else files not in (0, "0"))


def _is_attachment_kind(kind: str, *, is_whole_line: bool) -> bool:
    """A part of an unknown type, such as `container_upload`, is stored on a line of its own."""
    key = column_key(kind)
    return key in _ATTACHMENT_WORDS or (is_whole_line and "_" in key)


def _is_text(part: Any) -> bool:
    is_typed = isinstance(part, dict) and part.get("type") in TEXTS
    return is_typed and isinstance(part.get("text"), str) and part.keys() <= TEXT_FIELDS


def _with_citations_joined(parts: list[Any]) -> Iterator[Any]:
    """Join the text blocks of an answer with citations, which Anthropic cuts in mid-sentence."""
    for is_text, run in groupby(parts, _is_text):
        blocks = list(run)
        if is_text and any(block.get("citations") for block in blocks):
            yield "".join(block["text"] for block in blocks)
        else:
            yield from blocks


def _read(part: Any, is_listed: bool) -> Iterator[Part]:
    if isinstance(part, str):
        yield _EMBEDDED_FILE.sub("[file]", part)
        return
    if not isinstance(part, dict):
        yield as_text(part)
        return
    if isinstance(inner := part.get("message_content"), dict):
        part = inner
    kind = _kind(part) or ""
    key = column_key(kind)
    if key in CALLS:
        yield ToolCall.parse(part)
    elif key == CODE:
        yield ToolCall.parse({"name": "code_execution", "arguments": at(part, kind) or part})
    elif key in RESULTS or key.endswith("_tool_result"):
        yield _result(part)
    elif (
        _UNSPOKEN.search(key) or part.get("thought") is True or (is_listed and not _contents(part))
    ):
        return
    elif key in ATTACHMENTS and (is_listed or _is_attachment(part)):
        yield Placeholder(kind)
    elif (text := _text(part)) is not None:
        yield _EMBEDDED_FILE.sub("[file]", text)
    elif kind in TEXTS and is_listed:  # Its text is missing.
        return
    elif kind and is_listed:
        yield Placeholder(kind)
    else:
        yield as_text(without_attachments(part))


def _contents(part: dict[str, Any]) -> list[str]:
    filled = (key for key, value in part.items() if value is not None)
    return [key for key in filled if column_key(key) not in ANNOTATIONS]


def _kind(part: dict[str, Any]) -> str | None:
    """Return a part's type, or the key that stands for one."""
    if isinstance(kind := part.get("type"), str):
        return kind
    kind = as_text(part.get("content_type") or part.get("kind"))  # ChatGPT and Pydantic AI.
    if column_key(kind) in ATTACHMENTS or kind.endswith("asset_pointer"):
        return kind
    keys = _contents(part)
    if len(keys) != 1 or not isinstance(inner := part[keys[0]], dict):
        return None
    # An unknown key in camel case, or one above a payload, is a new part and not a tool's data.
    is_new = re.fullmatch(r"[a-z]+[A-Z]\w+", keys[0]) or not PAYLOADS.isdisjoint(inner)
    return keys[0] if is_new or column_key(keys[0]) in NAMED_BY_KEY else None


def _text(part: dict[str, Any]) -> str | None:
    match part:
        case {"text": str(text)} | {"type": "text", "content": str(text)}:
            return text
        case {"refusal": str(text)} | {"text": {"value": str(text)}}:
            return text
        case {"guardContent": {"text": {"text": str(text)}}}:
            return text
        case {"citationsContent": {"content": list(cited)}}:
            return "".join(as_text(at(each, "text")) for each in cited)
    return None


def _is_attachment(part: Any) -> bool:
    if not isinstance(part, dict) or not (kind := _kind(part)):
        return False
    inner = part.get(kind)
    keys = [*part, *inner] if isinstance(inner, dict) else [*part]
    return column_key(kind) in ATTACHMENTS and not PAYLOADS.isdisjoint(map(column_key, keys))


def _result(part: dict[str, Any]) -> Message:
    fields = at(part, "toolResult", "codeExecutionResult", "code_execution_result") or part
    result = at(fields, *RESULT_KEYS)
    failed = (
        is_failure(fields)
        or at(fields, "function_response.response.error", "functionResponse.response.error")
        or str(at(fields, "content.type")).endswith("_tool_result_error")
    )
    call_id = at(fields, "tool_use_id", "toolUseId", "toolCallId", "id")
    return Message.tool_result(without_attachments(result), call_id, failed=bool(failed))


def is_failure(result: Any) -> bool:
    """Whether a tool's result is marked as failed."""
    return any(at(result, path) in values for path, values in FAILURES.items())


def without_attachments(result: Any) -> Any:
    """Replace each attachment within a value by its placeholder."""
    if _is_attachment(result):
        return str(Placeholder(_kind(result) or "file"))
    if isinstance(result, dict):
        return {key: without_attachments(value) for key, value in result.items()}
    if isinstance(result, list):
        return [without_attachments(each) for each in result]
    return _EMBEDDED_FILE.sub("[file]", result) if isinstance(result, str) else result
