"""Removing a model's thinking from its answer, so that only the answer is graded."""

import re
from typing import Any

from evalcore.core.text import as_text

ONLY_THINKING = "The reply has thinking, but no answer after it."
THINKING_PARTS = re.compile(r"thinking|reasoning|thought")
"""Matches the `type` of a content part, or the name of a streamed event, that holds thinking."""

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<seed:think>": "</seed:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_OPENING_TAGS = {"<thought>": "</thought>", "<reasoning>": "</reasoning>"}
"""These could be an answer's own markup, so they count only at its start."""


def without_thinking(text: str) -> str:
    """Return the answer in a text. Raise ValueError if it holds thinking and nothing else."""
    answer = text
    for opening, closing in _OPENING_TAGS.items():
        if answer.lstrip().startswith(opening):
            answer = answer.partition(closing)[2]
    for opening, closing in _TAGS.items():
        answer = _without_blocks(answer, opening, closing)
    if answer == text:
        return text
    if not answer.strip():
        raise ValueError(ONLY_THINKING)
    return answer.strip()


def is_content_list(value: Any) -> bool:
    """Whether a value is a message's content as typed parts, with thinking among them."""
    is_parts = isinstance(value, list) and all(isinstance(part, dict) for part in value)
    return is_parts and any(map(_is_thinking, value))


def text_of_parts(content: Any) -> str:
    """Join the text of a message's content, which may be a list of parts, without the thinking."""
    if not isinstance(content, list):
        return as_text(content)
    return "".join(map(_text_of_part, without_thinking_parts(content)))


def without_thinking_parts(parts: list[Any]) -> list[Any]:
    return [part for part in parts if not _is_thinking(part)]


def _text_of_part(part: Any) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    if part.get("type") == "message":
        return text_of_parts(part.get("content"))
    return as_text(part.get("text") or part.get("refusal"))


def _is_thinking(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    return part.get("thought") is True or bool(THINKING_PARTS.search(as_text(part.get("type"))))


def _without_blocks(text: str, opening: str, closing: str) -> str:
    """Remove each block. Some chat templates open the first themselves, in the prompt."""
    *blocks, rest = text.split(closing)
    if blocks and opening not in blocks[0]:
        if re.search(rf"[ `'\"]{re.escape(closing)}(?!\s*(\n|$))", text[: len(blocks[0]) + 80]):
            return text  # It stands inside a sentence, which is about the tag.
        blocks[0] = ""
    kept = "".join(block.partition(opening)[0] for block in blocks)
    is_cut_off = not kept.strip() and rest.lstrip().startswith(opening)
    return "" if is_cut_off else kept + rest
