"""Extractive question answering: the span of an English text that answers a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalcore.models.runtime import LocalModel, softmax

MODEL = LocalModel(
    "deepset/tinyroberta-squad2",
    "12b287c9df677e28b07f0a023850dba68c997dbf",
    "CC-BY-4.0",
    "AutoModelForQuestionAnswering",
    max_tokens=384,
)
MAX_SPAN_TOKENS = 30
MAX_QUESTION_LENGTH = 400


@dataclass(frozen=True)
class Span:
    """The likeliest answer in a text, and the model's probability that it is the answer."""

    text: str
    start: int
    probability: float


def find_answers(pairs: Sequence[tuple[str, str]]) -> list[Span]:
    """For each (question, text), return the likeliest answer in the text's first 250 words."""
    if not pairs:
        return []
    model = MODEL.load()
    shortened = [(question[-MAX_QUESTION_LENGTH:], text) for question, text in pairs]
    encodings = model.tokenizer.encode_batch(shortened)
    return [
        _best_span(text, encoding, *logits)
        for (_, text), encoding, logits in zip(pairs, encodings, model.run(encodings), strict=True)
    ]


def _best_span(text: str, encoding: Any, start_logits: Any, end_logits: Any) -> Span:
    """Return the span of whole words whose first and last token are together the likeliest."""
    import numpy as np

    tokens = [index for index, part in enumerate(encoding.sequence_ids) if part == 1]
    if not tokens:
        return Span("", 0, 0.0)
    starts, ends = softmax(start_logits[tokens]), softmax(end_logits[tokens])
    chances = np.tril(np.triu(np.outer(starts, ends)), MAX_SPAN_TOKENS)
    first, last = np.unravel_index(chances.argmax(), chances.shape)
    start = encoding.word_to_chars(encoding.word_ids[tokens[first]], 1)[0]
    end = encoding.word_to_chars(encoding.word_ids[tokens[last]], 1)[1]
    span = text[start:end]
    return Span(span.strip(), end - len(span.lstrip()), float(chances.max()))
