"""The parts of a message's content: text, tool calls and results, thinking and attachments.

`read_parts` gives what a log stores, in which files become placeholders. `answer_text` gives
what a run scores, which is the text exactly as the model wrote it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from evalcore.core.messages import Message, ToolCall
from evalcore.core.text import as_text, strings_in
from evalcore.formats.tables.rows import column_key
from evalcore.formats.vendors.records import at, parse_embedded, text_or_none

CALL_TYPES = frozenset(
    ("tool_use", "tool_call", "server_tool_use", "mcp_tool_use", "function_call")
)
RESULT_TYPES = frozenset(
    ("tool_result", "tool_call_response", "function_response", "code_execution_result")
)
CODE_TYPE = "executable_code"
"""Gemini's call to its own tool, which the API names `code_execution`."""
ATTACHMENT_TYPES = frozenset(
    (
        *("image", "image_url", "image_file", "audio", "audio_url", "video", "video_url"),
        *("file", "document", "input_image", "input_audio", "input_file", "inline_data"),
        *("file_data", "blob", "uri", "binary", "media", "text_plain", "computer_screenshot"),
        "image_asset_pointer",
    )
)
FILE_LIST_KEYS = (
    *("attachments", "experimental_attachments", "images", "files", "file_ids"),
    *("attachment", "attachment_url", "media_url"),
)
"""Where OpenAI's Assistants, Vercel's AI SDK, Ollama and support tools put a message's files."""
TEXT_TYPES = ("text", "input_text", "output_text")
TEXT_FIELDS = frozenset(("type", "text", "citations", "annotations", "cache_control"))
TYPE_KEYS = (
    CALL_TYPES | RESULT_TYPES | ATTACHMENT_TYPES | {CODE_TYPE, "reasoning_content", "cache_point"}
)
"""Gemini and Bedrock give a part no type, but hold its content under one of these keys."""
ANNOTATION_KEYS = ("thought", "thought_signature", "video_metadata", "media_resolution")
"""The keys that Gemini may add to a part, which are not its content."""
PAYLOAD_KEYS = frozenset(
    ("source", "data", "base64", "bytes", "image_url", "file_id", "file_data", "file_uri")
)
"""The keys that tell a real attachment from a tool's data about a file."""
RESULT_KEYS = (
    *("content", "response", "result", "function_response", "functionResponse"),
    *("output.value", "output"),
)
FAILURE_MARKERS = {
    "is_error": (True,),
    "isError": (True,),  # MCP.
    "status": ("error",),
    "outcome": ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED"),  # Gemini's code execution.
    "output.type": ("error-text", "error-json"),  # Vercel's AI SDK.
}
"""The fields, and their values, that mark a tool's result as failed."""

THINKING_TYPE = re.compile(r"thinking|reasoning|thought")
"""Matches the `type` of a part, or the name of a streamed event, that holds thinking."""
ONLY_THINKING = "The reply has thinking, but no answer after it."

_THINKING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<seed:think>": "</seed:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_LEADING_THINKING_TAGS = {"<thought>": "</thought>", "<reasoning>": "</reasoning>"}
"""These could be an answer's own markup, so they count only at its start."""
_SKIPPED_TYPE = re.compile(rf"{THINKING_TYPE.pattern}|cache_point")
_CALL_SUFFIXES = ("_tool_use", "_call", "-call")
_CALL_WRAPPERS = ("functionCall", "function_call", "toolUse")
_EMBEDDED_FILE = re.compile(
    r"data:[\w.+/-]+(;[\w-]+=[\w.%-]+)*;base64,[\w+/=-]*|@@@langfuseMedia:[^@]*@@@"
)
_BRACKETED = re.compile(r"\[([a-z][\w-]*)\](?!\()")
_ATTACHMENT_WORDS = ATTACHMENT_TYPES | {"attachment", "photo", "pdf", "sticker", "screenshot"}


@dataclass(frozen=True)
class Placeholder:
    """Stands in for an attachment or an unknown part, of which only the type is stored."""

    kind: str

    def __str__(self) -> str:
        return f"[{self.kind}]"


BESIDE_THE_TEXT = Placeholder("attachment")
"""The placeholder for a file that a message lists outside its content."""
Part = str | Placeholder | ToolCall | Message
"""A `Message` is a tool's result."""


def read_parts(content: Any) -> Iterator[Part]:
    """Yield the decoded parts of a message's content in order, without any thinking."""
    if isinstance(content, list):
        for part in _join_cited_blocks(content):
            yield from _read_part(part, is_in_list=True)
    else:
        yield from _read_part(content, is_in_list=False)


def answer_text(content: Any) -> str:
    """Return the exact text of a reply's content, without thinking, tool calls or attachments."""
    if not isinstance(content, list):
        return as_text(content)
    return "".join(_answer_piece(part) for part in content if not is_thinking(part))


def _answer_piece(part: Any) -> str:
    """Return one part's contribution to the text of an answer."""
    if not isinstance(part, dict):
        return as_text(part)
    if part.get("type") == "message":  # An item of OpenAI's Responses API.
        return answer_text(part.get("content"))
    return as_text(part_text(part) or part.get("text"))


def is_thinking(part: Any) -> bool:
    """Whether a content part holds the model's thinking."""
    if not isinstance(part, dict):
        return False
    return part.get("thought") is True or bool(THINKING_TYPE.search(as_text(part.get("type"))))


def has_thinking(content: Any) -> bool:
    """Whether a value is a list of content parts, at least one of which is thinking."""
    return _is_dict_list(content) and any(map(is_thinking, content))


def is_call(part: dict[str, Any]) -> bool:
    """Whether a part or a Responses item is a tool call, whether the app or the vendor runs it."""
    kind = as_text(part.get("type"))
    return kind in CALL_TYPES or kind.endswith(_CALL_SUFFIXES) or any(map(part.get, _CALL_WRAPPERS))


def calls_in_content(parts: Any) -> tuple[ToolCall, ...] | None:
    """Return the tool calls in a vendor's list of content parts, or None for any other value."""
    if not _is_dict_list(parts):
        return None
    calls = tuple(call for call in map(ToolCall.parse, filter(is_call, parts)) if call.name)
    is_typed = all(part.get("type") for part in parts)
    return calls if calls or (is_typed and is_reply_content(parts)) else None


def is_reply_content(parts: list[dict[str, Any]]) -> bool:
    """Whether parts are only thinking, text and tool calls, and so not the app's own data."""
    return all(
        part.get("type") in (None, "text", "output_text", "refusal", "message")
        and not part.keys().isdisjoint(("text", "refusal", "content"))
        for part in parts
        if not (is_thinking(part) or is_call(part))
    )


def _is_dict_list(value: Any) -> bool:
    """Whether a value is a non-empty list of dicts."""
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def is_parts(value: Any) -> bool:
    """Whether a value outside a message is a list of content parts, rather than data."""
    if not isinstance(value, list) or not all(isinstance(each, str | dict) for each in value):
        return False
    parts = [each for each in value if isinstance(each, dict)]
    visible = [each for each in parts if not _SKIPPED_TYPE.search(as_text(each.get("type")))]
    return any(map(_is_attachment, parts)) or (bool(visible) and all(map(_is_text_block, visible)))


def is_only_attachments(text: str) -> bool:
    """Whether a text consists only of attachment placeholders, such as `[image]`."""
    return all(
        line[:1] == "[" and column_key(line) in ATTACHMENT_TYPES for line in text.split("\n")
    )


def has_attachment(message: Any) -> bool:
    """Whether a stored message, as text or any JSON value, came with an image or a file."""
    return count_attachments(message) > 0


def count_attachments(value: Any) -> int:
    """Count the placeholders in a stored value, and any files that are still embedded in it."""
    if value is None or (type(value) is str and not ("[" in value or ";" in value or "@" in value)):
        return 0  # Fast path: placeholders and embedded files have one of these characters.
    return sum(
        _is_attachment_kind(kind, is_whole_line=line == f"[{kind}]")
        for text in strings_in(without_attachments(value))
        for line in text.split("\n")
        for kind in _BRACKETED.findall(line)
    )


def listed_files(message: dict[str, Any]) -> list[Placeholder]:
    """Return a placeholder for each file that a message lists outside its content."""
    if message.keys().isdisjoint(FILE_LIST_KEYS) or not text_or_none(
        files := at(message, *FILE_LIST_KEYS)
    ):
        return []
    files = parse_embedded(files)
    return [BESIDE_THE_TEXT] * (len(files) if isinstance(files, list) else files not in (0, "0"))


def _is_attachment_kind(kind: str, *, is_whole_line: bool) -> bool:
    """Whether a bracketed word is a placeholder. One of an unknown type has its own line."""
    key = column_key(kind)
    return key in _ATTACHMENT_WORDS or (is_whole_line and "_" in key)


def _is_text_block(part: Any) -> bool:
    """Whether a part is a typed text block with no unknown fields."""
    is_typed = isinstance(part, dict) and part.get("type") in TEXT_TYPES
    return is_typed and isinstance(part.get("text"), str) and part.keys() <= TEXT_FIELDS


def _join_cited_blocks(parts: list[Any]) -> Iterator[Any]:
    """Join the text blocks of an answer with citations, which Anthropic splits in mid-sentence."""
    for is_text, run in groupby(parts, _is_text_block):
        blocks = list(run)
        if is_text and any(block.get("citations") for block in blocks):
            yield "".join(block["text"] for block in blocks)
        else:
            yield from blocks


def _read_part(part: Any, is_in_list: bool) -> Iterator[Part]:
    """Yield the decoded form of one content part, or nothing for thinking and empty parts."""
    if isinstance(part, str):
        yield _EMBEDDED_FILE.sub("[file]", part)
        return
    if not isinstance(part, dict):
        yield as_text(part)
        return
    if isinstance(inner := part.get("message_content"), dict):
        part = inner
    kind = _part_type(part) or ""
    key = column_key(kind)
    if key in CALL_TYPES:
        yield ToolCall.parse(part)
    elif key == CODE_TYPE:
        yield ToolCall.parse({"name": "code_execution", "arguments": at(part, kind) or part})
    elif key in RESULT_TYPES or key.endswith("_tool_result"):
        yield _tool_result(part)
    elif (
        _SKIPPED_TYPE.search(key)
        or part.get("thought") is True
        or (is_in_list and not _content_keys(part))
    ):
        return
    elif key in ATTACHMENT_TYPES and (is_in_list or _is_attachment(part)):
        yield Placeholder(kind)
    elif (text := part_text(part)) is not None:
        yield _EMBEDDED_FILE.sub("[file]", text)
    elif kind in TEXT_TYPES and is_in_list:  # Its text is missing.
        return
    elif kind and is_in_list:
        yield Placeholder(kind)
    else:
        yield as_text(without_attachments(part))


def _content_keys(part: dict[str, Any]) -> list[str]:
    """Return the keys of a part that hold content, rather than null or an annotation."""
    filled = (key for key, value in part.items() if value is not None)
    return [key for key in filled if column_key(key) not in ANNOTATION_KEYS]


def _part_type(part: dict[str, Any]) -> str | None:
    """Return a part's `type`, or the key that names its type in Gemini and Bedrock."""
    if isinstance(kind := part.get("type"), str):
        return kind
    kind = as_text(part.get("content_type") or part.get("kind"))  # ChatGPT and Pydantic AI.
    if column_key(kind) in ATTACHMENT_TYPES or kind.endswith("asset_pointer"):
        return kind
    keys = _content_keys(part)
    if len(keys) != 1 or not isinstance(inner := part[keys[0]], dict):
        return None
    # An unknown key in camel case, or one that holds a payload, is a new type of part.
    is_new_type = re.fullmatch(r"[a-z]+[A-Z]\w+", keys[0]) or not PAYLOAD_KEYS.isdisjoint(inner)
    return keys[0] if is_new_type or column_key(keys[0]) in TYPE_KEYS else None


def part_text(part: dict[str, Any]) -> str | None:
    """Return the text of a content part in any vendor's shape, or None if it has no text."""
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
    """Whether a value is an image or file part that holds or points to its data."""
    if not isinstance(part, dict) or not (kind := _part_type(part)):
        return False
    inner = part.get(kind)
    keys = [*part, *inner] if isinstance(inner, dict) else [*part]
    return column_key(kind) in ATTACHMENT_TYPES and not PAYLOAD_KEYS.isdisjoint(
        map(column_key, keys)
    )


def _tool_result(part: dict[str, Any]) -> Message:
    """Decode a part that holds a tool's result as a `tool` message."""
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
    return any(at(result, path) in values for path, values in FAILURE_MARKERS.items())


def without_attachments(result: Any) -> Any:
    """Replace each attachment within a value by its placeholder."""
    if _is_attachment(result):
        return str(Placeholder(_part_type(result) or "file"))
    if isinstance(result, dict):
        return {key: without_attachments(value) for key, value in result.items()}
    if isinstance(result, list):
        return [without_attachments(each) for each in result]
    return _EMBEDDED_FILE.sub("[file]", result) if isinstance(result, str) else result


def remove_thinking(output: Any) -> Any:
    """Remove the thinking from any JSON output. Raise ValueError if no answer is left."""
    if isinstance(output, str):
        return without_thinking(output)
    if has_thinking(output):
        if not is_reply_content(output):
            return [part for part in output if not is_thinking(part)]
        if not (text := answer_text(output)).strip():
            raise ValueError(ONLY_THINKING)
        return without_thinking(text)
    if isinstance(output, dict):
        is_turn = output.get("role") == "assistant"
        hidden = ("reasoning_content", *(("reasoning", "thinking") if is_turn else ()))
        return {key: remove_thinking(item) for key, item in output.items() if key not in hidden}
    return output


def without_thinking(text: str) -> str:
    """Remove `<think>` blocks and the like from a text. Raise ValueError if nothing is left."""
    answer = text
    for opening, closing in _LEADING_THINKING_TAGS.items():
        if answer.lstrip().startswith(opening):
            answer = answer.partition(closing)[2]
    for opening, closing in _THINKING_TAGS.items():
        answer = _without_blocks(answer, opening, closing)
    if answer == text:
        return text
    if not answer.strip():
        raise ValueError(ONLY_THINKING)
    return answer.strip()


def _without_blocks(text: str, opening: str, closing: str) -> str:
    """Remove the blocks between two tags. A chat template may have opened the first block."""
    *blocks, rest = text.split(closing)
    if blocks and opening not in blocks[0]:
        if re.search(rf"[ `'\"]{re.escape(closing)}(?!\s*(\n|$))", text[: len(blocks[0]) + 80]):
            return text  # The tag is mentioned inside a sentence.
        blocks[0] = ""
    kept = "".join(block.partition(opening)[0] for block in blocks)
    is_cut_off = not kept.strip() and rest.lstrip().startswith(opening)
    return "" if is_cut_off else kept + rest
