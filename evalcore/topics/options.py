"""How a suite's logs are embedded and clustered."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evalcore.models.embedding.encoders import FAST, embed
from evalcore.models.embedding.vectors import Vectors
from evalcore.progress import Progress, silent
from evalcore.store.locks import suite_lock
from evalcore.store.suites import Suite
from evalcore.topics.approximation import SampledVectors, approximate
from evalcore.topics.clustering import Indices
from evalcore.topics.sampling import sample_size

TOPICS_FORMAT = 2
"""Topics that were stored in an earlier format may be named after people, and are found again."""


@dataclass(frozen=True)
class TopicOptions:
    """How topics are found. With no `count`, the logs decide how many there are.

    With `exact`, the encoder reads every message, however many there are.
    """

    model: str = FAST
    count: int | None = None
    seed: int = 0
    exact: bool = False

    def embed(self, suite: Suite, texts: Sequence[str], progress: Progress = silent) -> Vectors:
        return embed(texts, self.model, suite.folder, progress)

    def embed_sample(
        self,
        suite: Suite,
        texts: Sequence[str],
        progress: Progress,
        logs: Indices,
        required: Sequence[int] = (),
    ) -> SampledVectors:
        """Embed distinct texts: all of them or, of very many, a sample and the `required` rows.

        `logs` is the number of logs that each text stands for.
        """
        encode = partial(self.embed, suite, progress=progress)
        if not self.samples(len(texts)):
            return SampledVectors(len(texts), np.arange(len(texts)), encode(texts))
        return approximate(texts, encode, self.seed, logs, required)

    def embed_logs(
        self, suite: Suite, texts: Sequence[str], progress: Progress = silent
    ) -> Vectors:
        """Return a vector for each log's words. Of very many distinct ones, most are predicted."""
        logs = Counter(texts)
        row_of = {text: row for row, text in enumerate(logs)}
        vectors = self.embed_sample(suite, list(logs), progress, np.array([*logs.values()]))
        return vectors[np.array([row_of[text] for text in texts], np.intp)]

    def samples(self, messages: int) -> bool:
        """Whether the encoder reads only some of so many distinct messages."""
        return not self.exact and sample_size(messages) < messages


def last_options(suite: Suite) -> TopicOptions:
    return TopicOptions(**{name: v for name, v in _last_build(suite).items() if name != "format"})


def has_current_topics(suite: Suite) -> bool:
    return _last_build(suite).get("format") == TOPICS_FORMAT


def _last_build(suite: Suite) -> dict[str, Any]:
    with suite.reading() as session:
        return suite.row(session).clustering or {}


def topics_lock(suite: Suite, progress: Progress) -> AbstractContextManager[None]:
    """Hold the lock under which logs move between topics and categories."""
    return suite_lock(suite, "topics", progress, "Waiting for other work on the topics")
