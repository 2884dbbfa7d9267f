"""The runtime of the local models for entailment, question answering and names.

On first use, a model's pinned revision is converted to ONNX with 8-bit weights, which needs torch,
and stored in the hub's cache. After that it loads in about a second, without torch.

A batch of texts is spread over the processor's cores, longest first. Texts are not padded into one
tensor: 8-bit rounding is scaled by a whole tensor, so a verdict would depend on its neighbours.
"""

import json
import logging
import os
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalcore.models.hub import explain_load_errors

PACKAGES = ("torch", "transformers", "onnx", "onnxruntime")
"""What a machine needs to convert and run these models."""
_WEIGHTS, _TOKENIZER, _LABELS = "weights.onnx", "tokenizer.json", "labels.json"
_loading = threading.Lock()


@dataclass(frozen=True)
class LocalModel:
    """A transformer encoder on the Hugging Face hub. `head` names its class in transformers."""

    repository: str
    revision: str
    licence: str
    head: str
    max_tokens: int = 256
    overlap: int = 0
    """How many tokens the windows of a longer text share."""

    def load(self) -> "LoadedModel":
        """Load the model, and keep it for later calls. Raise InputError if that fails."""
        with _loading, explain_load_errors(self.repository):
            return _load(self)


@dataclass(frozen=True)
class LoadedModel:
    """A converted model, with its tokenizer and the name of each of its output classes."""

    session: Any
    tokenizer: Any
    labels: list[str]

    def run(self, encodings: Sequence[Any]) -> list[list[Any]]:
        """Return the model's output arrays, such as its logits, for each tokenized text."""

        def run_one(index: int) -> list[Any]:
            return [each[0] for each in self.session.run(None, {"ids": [encodings[index].ids]})]

        order = sorted(range(len(encodings)), key=lambda index: -len(encodings[index]))
        outputs = dict(zip(order, _workers().map(run_one, order), strict=True))
        return [outputs[index] for index in range(len(encodings))]


@cache
def _workers() -> ThreadPoolExecutor:
    """Return the threads that all callers share, one for each core."""
    return ThreadPoolExecutor(os.cpu_count(), "evalcore-model")


@cache
def _load(model: LocalModel) -> LoadedModel:
    import onnxruntime
    from filelock import FileLock
    from huggingface_hub import cached_assets_path
    from tokenizers import Tokenizer

    folder = cached_assets_path("evalcore", model.repository) / model.revision
    if not folder.exists():
        with FileLock(folder.with_suffix(".lock")), TemporaryDirectory(dir=folder.parent) as work:
            if not folder.exists():
                _convert(model, Path(work)).rename(folder)
    tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_tokens, stride=model.overlap)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # One text per core is faster than sharing cores.
    session = onnxruntime.InferenceSession(folder / _WEIGHTS, options)
    return LoadedModel(session, tokenizer, json.loads((folder / _LABELS).read_bytes()))


def _convert(model: LocalModel, work: Path) -> Path:
    """Write a model's 8-bit weights, tokenizer and labels into a new folder under `work`."""
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    pinned, folder = {"revision": model.revision}, work / "converted"
    network = getattr(transformers, model.head).from_pretrained(
        model.repository, dtype=torch.float32, attn_implementation="eager", **pinned
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.repository, **pinned)
    folder.mkdir()
    tokenizer.backend_tokenizer.save(str(folder / _TOKENIZER))
    labels = [name for _, name in sorted(network.config.id2label.items())]
    (folder / _LABELS).write_text(json.dumps(labels), "utf-8")
    example, exact = (torch.ones(1, 8, dtype=torch.long),), work / "exact.onnx"
    inputs = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}}
    logging.disable(logging.WARNING)  # Both steps give advice that is of no use to our users.
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(network, example, exact, dynamo=False, **inputs)
            # Without a reduced range, the sums overflow on processors that lack VNNI.
            quantize_dynamic(exact, folder / _WEIGHTS, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
    return folder


def softmax(logits: Any) -> Any:
    """Turn an array of logits into probabilities."""
    import numpy as np

    weights = np.exp(logits - logits.max())
    return weights / weights.sum()
