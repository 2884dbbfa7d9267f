"""The logs as a proposal sees them: distinct messages, with their exact vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalcore.golden.proposing.distinct import (
    DistinctMessage,
    Scope,
    choose_turns,
    distinct_messages,
)
from evalcore.golden.proposing.pool import choose_pool
from evalcore.models.embedding.vectors import Vectors, blocks
from evalcore.progress import Progress
from evalcore.store.suites import Suite
from evalcore.topics.catalogue import list_topics
from evalcore.topics.options import TopicOptions
from evalcore.topics.sampling import sample_size

NEARBY = 0.5
"""A case stands for the logs to which it is the nearest, if it is at least this similar."""


@dataclass(frozen=True)
class Traffic:
    messages: list[DistinctMessage]
    vectors: Vectors
    counts: NDArray[np.intp]
    """The logs that have each message."""
    weights: NDArray[np.float64]
    """The logs that each message stands for, which are more if the messages are a sample."""
    topics: NDArray[np.intp]
    total: int
    """The logs of all topics that count, including those that were not loaded."""

    def shares(self, cases: Vectors) -> list[float]:
        """Return the share of the logs that each case stands for."""
        logs = np.zeros(len(cases))
        for block in blocks(len(self.vectors)):
            cosines = self.vectors[block] @ cases.T
            near = self.weights[block] * (cosines.max(axis=1) >= NEARBY)
            logs += np.bincount(cosines.argmax(axis=1), near, len(cases))
        return [float(share) for share in logs / self.total]


def load_traffic(
    suite: Suite, options: TopicOptions, progress: Progress, scope: Scope, fields: Sequence[str]
) -> Traffic:
    """Load and embed the distinct messages in scope or, of very many, a pool of them."""
    messages = distinct_messages(suite, scope, fields)
    total = sum(topic.size for topic in list_topics(suite) if not topic.ignored)
    weights = np.array([message.logs for message in messages], np.float64)
    share = weights.sum() / max(total, 1)
    # The same share of the topics' sample is taken as of their logs, so its vectors are cached.
    if messages and options.samples(in_suite := round(len(messages) / share)):
        rows, weights = choose_pool(messages, round(share * sample_size(in_suite)), options.seed)
        messages = [messages[row] for row in rows.tolist()]
    choose_turns(suite, messages)
    counts = np.array([message.logs for message in messages], dtype=np.intp)
    topics = np.array([message.topic for message in messages], dtype=np.intp)
    vectors = options.embed(suite, [message.words for message in messages], progress)
    return Traffic(messages, vectors, counts, weights, topics, total)
