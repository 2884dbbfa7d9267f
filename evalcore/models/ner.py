"""Named entity recognition: the names of people in English text."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from evalcore.models.hub import explain_load_errors

MODEL = "dslim/bert-base-NER"
_WINDOW_TOKENS, _OVERLAP_TOKENS = 256, 32
_BATCH_TOKENS = 1024
_LOWER_CASE_WORD = re.compile(r"(?<![\w'’])[a-z]{2,}(?![^\W\d]|['’]t\b)")
_JOINERS = ("", " ", "-", "'", "’")
_one_at_a_time = threading.Lock()

Span = tuple[int, int]


def find_people(texts: Sequence[str]) -> list[list[str]]:
    """Return the names of the people in each text, as the text spells them."""
    spans: defaultdict[int, list[Span]] = defaultdict(list)
    with _one_at_a_time:
        for number, span in _person_words(list(map(_recased, texts))):
            spans[number].append(span)
    return [
        [text[start:end] for start, end in _joined(spans[number], text.replace("_", " "))]
        for number, text in enumerate(texts)
    ]


def is_common_word(word: str) -> bool:
    """Whether a word is usual in lower case, as "mark" is and "mia" is not."""
    return word.lower() in _vocabulary()


@cache
def _load() -> tuple[Any, Any]:
    """Load the tokenizer and the network, and keep them for later calls."""
    with explain_load_errors(MODEL):
        import torch
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        network = AutoModelForTokenClassification.from_pretrained(MODEL, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(MODEL), network.eval()


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(_load()[0].get_vocab())


def _recased(text: str) -> str:
    """Capitalise the uncommon words, and split handles such as `mia_li_3668`. Positions hold.

    The model learnt from edited news, and knows a name mostly by its capital.
    """
    return _LOWER_CASE_WORD.sub(
        lambda word: word[0] if is_common_word(word[0]) else word[0].capitalize(),
        text.replace("_", " "),
    )


def _person_words(texts: list[str]) -> Iterator[tuple[int, Span]]:
    """Yield each word that is part of a name, with its text's number. Long texts go in windows."""
    if not texts:
        return
    tokenizer, _ = _load()
    windows = tokenizer(
        texts,
        truncation=True,
        max_length=_WINDOW_TOKENS,
        stride=_OVERLAP_TOKENS,
        return_overflowing_tokens=True,
    )
    for window, labels in _labels(windows["input_ids"]):
        words = windows.word_ids(window)
        for place, word in enumerate(words):
            # Only the first token of a word was trained to carry its label.
            if word is not None and word != words[place - 1] and labels[place].endswith("PER"):
                start, end = windows.word_to_chars(window, word)
                yield windows["overflow_to_sample_mapping"][window], (start, end)


def _labels(windows: list[list[int]]) -> Iterator[tuple[int, list[str]]]:
    """Yield each window's number with its tokens' labels. Windows of like length share a batch."""
    import torch

    tokenizer, network = _load()
    waiting = sorted(range(len(windows)), key=lambda number: -len(windows[number]))
    while waiting:
        size = _BATCH_TOKENS // len(windows[waiting[0]])
        batch, waiting = waiting[:size], waiting[size:]
        padded = tokenizer.pad({"input_ids": [windows[n] for n in batch]}, return_tensors="pt")
        with torch.inference_mode():
            best = network(**padded).logits.argmax(-1).tolist()
        for number, row in zip(batch, best, strict=True):
            yield number, [network.config.id2label[label] for label in row]


def _joined(words: list[Span], text: str) -> list[Span]:
    """Join the words that overlap or follow each other into whole names."""
    names: list[Span] = []
    for start, end in sorted(words):
        if names and text[names[-1][1] : start] in _JOINERS:
            names[-1] = names[-1][0], max(end, names[-1][1])
        else:
            names.append((start, end))
    return names
