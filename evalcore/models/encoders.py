"""Text encoders, and the cache of their unit vectors.

The default is all-MiniLM-L6-v2 with 8-bit weights on onnxruntime. A large job uses a GPU or a Ray
cluster if there is one.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.text import digest, shorten
from evalcore.models.cache import Cache
from evalcore.models.hub import explain_load_errors, hub_file
from evalcore.models.vectors import Vectors, blocks, unit

FAST = "minilm-fast"
"""all-MiniLM-L6-v2 with 8-bit weights. Its cosines are within a few hundredths of the original."""
EXACT = "minilm"
"""all-MiniLM-L6-v2 at full precision, without torch."""

_GPU_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
"""The original model, which replaces both on a GPU."""
_ONNX_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_ONNX_FILES = {FAST: "onnx/model_quantized.onnx", EXACT: "onnx/model.onnx"}
_MAX_TOKENS = 256
_BATCH_SIZE = 16
_SAVE_EVERY = 2048
_MODELS_KEY = "models"
"""The key of the cache entry that lists the models with cached vectors."""
_TEXT_FORMAT_KEY = "texts 2"
"""A cache without this entry may have vectors of conversations as earlier releases joined them."""
RAY_ADDRESS_VARIABLE = "EVALCORE_RAY_ADDRESS"
RAY_RETRIES = 5
RAY_TASKS_PER_WORKER = 2


class Encoder(Protocol):
    """A model that gives each text a unit vector."""

    def encode(self, texts: Sequence[str]) -> Vectors: ...


class MiniLM:
    """all-MiniLM-L6-v2 on onnxruntime, which starts in under a second where torch takes ten."""

    def __init__(self, weights: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(hub_file(_ONNX_REPOSITORY, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # One batch per core is faster than sharing cores.
        self._session = onnxruntime.InferenceSession(hub_file(_ONNX_REPOSITORY, weights), options)

    def encode(self, texts: Sequence[str]) -> Vectors:
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]
        by_length = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        # Batching texts of equal length avoids padding, which would be most of the work.
        groups = [list(rows) for _, rows in groupby(by_length, key=lambda row: len(tokens[row]))]
        batches = [
            [tokens[row] for row in rows[start : start + _BATCH_SIZE]]
            for rows in groups
            for start in range(0, len(rows), _BATCH_SIZE)
        ]
        with ThreadPoolExecutor(_thread_count()) as pool:
            vectors = np.concatenate(list(pool.map(self._mean_pooled, batches)))
        return unit(vectors[np.argsort(by_length)])

    def _mean_pooled(self, batch: list[list[int]]) -> Vectors:
        """Return the mean token embedding of each text in a batch of equal-length token ids."""
        ids = np.array(batch, dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        pooled: Vectors = self._session.run(None, feed)[0].mean(axis=1)
        return pooled


class SentenceTransformers:
    """Any sentence-transformers model, by hub id or folder."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(name)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return unit(self._model.encode(list(texts), show_progress_bar=False))


@lru_cache(maxsize=4)
def load_encoder(name: str) -> Encoder:
    """Load `FAST`, `EXACT` or a sentence-transformers model, and keep it for later calls."""
    with explain_load_errors(name):
        return MiniLM(_ONNX_FILES[name]) if name in _ONNX_FILES else SentenceTransformers(name)


def embed(
    texts: Sequence[str], model: str, workspace: Path, progress: Progress = silent
) -> Vectors:
    """Return a unit vector for each text, encoding only those not in the workspace's cache."""
    vectors = np.empty((0, 0), dtype=np.float32)
    if not texts:
        return vectors
    keys = [digest(model, text) for text in texts]
    with Cache(workspace / "vectors.sqlite") as cache:
        missing = cache.missing(keys)
        new = {key: text for key, text in zip(keys, texts, strict=True) if key in missing}
        if new and not _cached_models(cache):
            cache.put({_TEXT_FORMAT_KEY: b"1"})
        if new:
            cache.put({_MODELS_KEY: json.dumps(sorted({model, *_cached_models(cache)})).encode()})
        by_length = sorted(new, key=lambda key: len(new[key]))
        parts = [by_length[block] for block in blocks(len(new), _SAVE_EVERY)]
        done = 0
        progress("Reading the messages", done, len(new))
        for index, fresh in _encode_parts(model, [[new[key] for key in part] for part in parts]):
            cache.put(dict(zip(parts[index], map(bytes, fresh), strict=True)))
            done += len(fresh)
            progress("Reading the messages", done, len(new))
        for block in blocks(len(keys)):
            known = cache.get_many(keys[block])
            rows = np.stack([np.frombuffer(known[key], np.float32) for key in keys[block]])
            if not len(vectors):
                vectors = np.empty((len(keys), rows.shape[1]), np.float32)
            vectors[block] = rows
    return vectors


def forget(texts: Collection[str], workspace: Path) -> None:
    """Erase these texts' cached vectors, for every model that the workspace has used.

    An earlier release's cache is emptied, since its keys can't all be recomputed.
    """
    with Cache(workspace / "vectors.sqlite") as cache:
        keys = [digest(model, text) for model in _cached_models(cache) for text in texts]
        cache.purge(keys if cache.get(_TEXT_FORMAT_KEY) else None)


def _encode_parts(model: str, parts: list[list[str]]) -> Iterator[tuple[int, Vectors]]:
    """Encode lists of texts, and yield each list's index with its vectors, in any order.

    A cluster or a GPU takes seconds to start, so a single list stays on this machine's CPU.
    """
    if len(parts) < 2:
        return enumerate(load_encoder(model).encode(part) for part in parts)

    def encode(texts: list[str]) -> Vectors:
        name = _GPU_MODEL if model in _ONNX_FILES and _has_gpu() else model
        return load_encoder(name).encode(texts)

    if os.environ.get(RAY_ADDRESS_VARIABLE):
        return _map_on_cluster(encode, parts)
    return enumerate(map(encode, parts))


def _thread_count() -> int | None:
    """Return the number of threads to use. Ray sets OMP_NUM_THREADS to a task's share."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if not share.isdecimal():
        return os.cpu_count()
    return int(share) or None


def _has_gpu() -> bool:
    """Whether torch can use a GPU. Importing torch is slow, so look for the driver first."""
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def _cached_models(cache: Cache) -> list[str]:
    """Return the names of the models that have vectors in the cache."""
    return list(json.loads(cache.get(_MODELS_KEY) or "[]"))


def _map_on_cluster(
    work: Callable[[list[str]], Vectors], parts: Sequence[list[str]]
) -> Iterator[tuple[int, Vectors]]:
    """Run `work` on each part on a Ray cluster, and yield each index and result when ready.

    Ray is an optional extra. It retries the part of a worker that dies.
    """
    try:
        import ray
    except ImportError:
        raise InputError(
            f"{RAY_ADDRESS_VARIABLE} is set, so install evalcore with its ray extra."
        ) from None
    try:
        ray.init(os.environ[RAY_ADDRESS_VARIABLE], log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"Can't reach the Ray cluster of {RAY_ADDRESS_VARIABLE}: {shorten(str(error), 200)}"
        ) from None
    try:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        task = ray.remote(num_cpus=1, num_gpus=min(1, gpus), max_retries=RAY_RETRIES)(work)
        max_running = RAY_TASKS_PER_WORKER * max(1, gpus or int(resources.get("CPU", 1)))
        waiting, running = list(enumerate(parts)), dict[Any, int]()
        while waiting or running:
            while waiting and len(running) < max_running:
                index, part = waiting.pop()
                running[task.remote(part)] = index
            (finished,), _ = ray.wait(list(running))
            yield running.pop(finished), ray.get(finished)
    except ray.exceptions.RayError as error:
        cause = shorten(str(getattr(error, "cause", error)), 300)
        raise CannotMeasureError(
            f"The Ray cluster failed: {cause} What it finished is kept."
        ) from None
    finally:
        ray.shutdown()
