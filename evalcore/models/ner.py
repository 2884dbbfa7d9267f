"""Named entity recognition: the names of people in English text."""

import json
import logging
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalcore.models.hub import explain_load_errors, hub_file

MODEL = "dslim/bert-base-NER"
_WINDOW_TOKENS, _OVERLAP_TOKENS = 256, 32
_LOWER_CASE_WORD = re.compile(r"(?<![\w'’])[a-z]{2,}(?![^\W\d]|['’]t\b)")
_NAME_SEPARATORS = ("", " ", "-", "'", "’")

Span = tuple[int, int]


def find_people(texts: Sequence[str]) -> list[list[Span]]:
    """Return the (start, end) character spans of people's names in each text."""
    if not texts:
        return []
    tagger = _tagger()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(tagger.people_in, texts))


def is_common_word(word: str) -> bool:
    """Whether the model's vocabulary has a word in lower case, as it has "mark" but not "mia"."""
    return _tokenizer().token_to_id(word.lower()) is not None


class _Tagger:
    """The NER model with 8-bit weights, on onnxruntime.

    It reads one window at a time, since in a batch the rounding would depend on the other texts.
    """

    def __init__(self) -> None:
        import onnxruntime

        labels = json.loads(Path(hub_file(MODEL, "config.json")).read_bytes())["id2label"]
        self._person_labels = {
            int(number) for number, name in labels.items() if name.endswith("PER")
        }
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_quantized_file(), options)

    def people_in(self, text: str) -> list[Span]:
        """Return the character spans of people's names in a text."""
        spaced = text.replace("_", " ")  # This splits a handle such as `mia_li_3668`.
        first = _tokenizer().encode(_capitalize_rare_words(spaced))
        windows = first, *first.overflowing
        return _merge_spans([span for each in windows for span in self._person_words(each)], spaced)

    def _person_words(self, window: Any) -> Iterator[Span]:
        """Yield the span of each word in a window of tokens that the model labels as a person."""
        labels = self._session.run(None, {"ids": [window.ids]})[0][0].argmax(-1)
        words = window.word_ids
        for index, word in enumerate(words):
            # Only the first token of a word was trained to carry its label.
            if (
                word is not None
                and word != words[index - 1]
                and labels[index] in self._person_labels
            ):
                yield window.word_to_chars(word)


@cache
def _tagger() -> _Tagger:
    """Load the model, and keep it for later calls."""
    with explain_load_errors(MODEL):
        return _Tagger()


@cache
def _tokenizer() -> Any:
    """Load the tokenizer, which splits a long text into overlapping windows."""
    from tokenizers import BertWordPieceTokenizer

    with explain_load_errors(MODEL):
        tokenizer = BertWordPieceTokenizer(hub_file(MODEL, "vocab.txt"), lowercase=False)
    tokenizer.enable_truncation(_WINDOW_TOKENS, _OVERLAP_TOKENS)
    return tokenizer


def _quantized_file() -> Path:
    """Return the path of the model's 8-bit copy in the hub's cache, creating it on first use."""
    from filelock import FileLock
    from huggingface_hub import cached_assets_path

    path = cached_assets_path("evalcore", MODEL) / "8-bit.onnx"
    if not path.exists():
        with FileLock(path.with_suffix(".lock")), TemporaryDirectory(dir=path.parent) as folder:
            if not path.exists():
                _export_quantized(Path(folder)).replace(path)
    return path


def _export_quantized(folder: Path) -> Path:
    """Export the model to ONNX with 8-bit weights in a folder, and return the file's path."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForTokenClassification

    exact, quantized = folder / "exact.onnx", folder / "quantized.onnx"
    network = AutoModelForTokenClassification.from_pretrained(
        MODEL, dtype=torch.float32, attn_implementation="eager"
    )
    example, names = (torch.ones(1, 8, dtype=torch.long),), {"input_names": ["ids"]}
    logging.disable(logging.WARNING)  # Both steps give advice that is of no use to our users.
    try:
        with warnings.catch_warnings(action="ignore"):
            axes = {"ids": {1: "tokens"}}
            torch.onnx.export(network, example, exact, dynamic_axes=axes, dynamo=False, **names)
            # Without a reduced range, the sums overflow on processors that lack VNNI.
            quantize_dynamic(exact, quantized, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
    return quantized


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
