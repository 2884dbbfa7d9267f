"""Named entity recognition: the names of people in English text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from evalcore.models.hub import explain_load_errors, hub_file
from evalcore.models.runtime import LocalModel

MODEL = LocalModel(
    "dslim/bert-base-NER",
    "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    "MIT",
    "AutoModelForTokenClassification",
    overlap=32,
)
_LOWER_CASE_WORD = re.compile(r"(?<![\w'’])[a-z]{2,}(?![^\W\d]|['’]t\b)")
_NAME_SEPARATORS = ("", " ", "-", "'", "’")

Span = tuple[int, int]


def find_people(texts: Sequence[str]) -> list[list[Span]]:
    """Return the (start, end) character spans of people's names in each text."""
    if not texts:
        return []
    model = MODEL.load()
    spaced = [text.replace("_", " ") for text in texts]  # This splits a handle like `mia_li_3668`.
    firsts = model.tokenizer.encode_batch(list(map(_capitalize_rare_words, spaced)))
    windows = [(n, each) for n, first in enumerate(firsts) for each in (first, *first.overflowing)]
    words: list[list[Span]] = [[] for _ in texts]
    outputs = model.run([window for _, window in windows])
    for (index, window), (logits,) in zip(windows, outputs, strict=True):
        words[index] += _person_words(window, [model.labels[n] for n in logits.argmax(-1)])
    return list(map(_merge_spans, words, spaced))


def is_common_word(word: str) -> bool:
    """Whether the model's vocabulary has a word in lower case, as it has "mark" but not "mia"."""
    return word.lower() in _vocabulary()


@cache
def _vocabulary() -> frozenset[str]:
    with explain_load_errors(MODEL.repository):
        path = hub_file(MODEL.repository, "vocab.txt", MODEL.revision)
    return frozenset(Path(path).read_text("utf-8").split("\n"))


def _person_words(window: Any, labels: Sequence[str]) -> Iterator[Span]:
    """Yield the span of each word in a window of tokens that is labelled as a person."""
    words = window.word_ids
    for index, word in enumerate(words):
        # Only the first token of a word was trained to carry its label.
        if word is not None and word != words[index - 1] and labels[index].endswith("PER"):
            yield window.word_to_chars(word)


def _capitalize_rare_words(text: str) -> str:
    """Capitalize uncommon words, since the model recognizes names mostly by their capitals."""
    return _LOWER_CASE_WORD.sub(
        lambda word: word[0] if is_common_word(word[0]) else word[0].capitalize(), text
    )


def _merge_spans(words: list[Span], text: str) -> list[Span]:
    """Merge the spans of overlapping or adjacent words into spans of whole names."""
    names: list[Span] = []
    for start, end in sorted(words):
        if names and text[names[-1][1] : start] in _NAME_SEPARATORS:
            names[-1] = names[-1][0], max(end, names[-1][1])
        else:
            names.append((start, end))
    return names
