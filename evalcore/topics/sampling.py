"""Choice of the messages that the encoder reads, where there are too many to read them all."""

import heapq
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np

from evalcore.models.embedding.vectors import blocks
from evalcore.topics.clustering import Indices

ALL_UP_TO = 30_000
"""Up to this many distinct messages, the encoder reads every one."""
SAMPLE_SHARE, SMALLEST_SAMPLE, LARGEST_SAMPLE = 0.02, 8000, 40_000
CANDIDATES = 25
"""For each unfamiliar message that is wanted, this many are compared."""


def sample_size(messages: int) -> int:
    """Return how many of so many distinct messages are sampled."""
    if messages <= ALL_UP_TO:
        return messages
    return min(max(round(SAMPLE_SHARE * messages), SMALLEST_SAMPLE), LARGEST_SAMPLE)


def sampling_order(texts: Sequence[str], logs: Indices, seed: int) -> Indices:
    """Order the rows so that any first few are a sample, likelier to hold a text with more logs.

    A text's place comes from its own hash, so samples of overlapping logs share their texts, and
    the cached vectors of those.
    """
    hashes = np.fromiter((crc32(text.encode(), seed) for text in texts), np.float64, len(texts))
    return np.argsort(hashes / logs, kind="stable")


def unfamiliar_rows(words: Any, known: Indices, most: int) -> Indices:
    """Choose the rows of word counts whose words the `known` rows have least.

    Each choice makes its words more familiar, so the next goes to another subject.
    """
    uses = np.bincount(words[known].indices, minlength=words.shape[1]).astype(np.float32)
    rarity = 1 / (1 + uses) ** 2
    lengths = np.sqrt(np.diff(words.indptr).clip(1))
    scores = np.concatenate([words[block] @ rarity for block in blocks(len(lengths))]) / lengths
    scores[known] = 0
    ranked = np.argsort(-scores, kind="stable")[: min(CANDIDATES * most, np.count_nonzero(scores))]
    queue, chosen = [(-float(scores[row]), row) for row in ranked.tolist()], list[int]()
    while queue and len(chosen) < most:
        _, row = heapq.heappop(queue)
        own = words.indices[words.indptr[row] : words.indptr[row + 1]]
        score = float((1 / (1 + uses[own]) ** 2).sum() / lengths[row])
        # Scores only fall, so a row that still beats the next one's old score is the best.
        if queue and score < -queue[0][0]:
            heapq.heappush(queue, (-score, row))
        else:
            chosen.append(row)
            uses[own] += 1
    return np.array(chosen, np.intp)
