"""How a suite's logs are embedded and clustered, and which encoder suits them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import select

from evalcore.core.progress import Progress, silent
from evalcore.models.encoders import FAST, embed
from evalcore.models.vectors import Vectors
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.topics.approximation import SampledVectors, approximate, sample_size
from evalcore.workspace.topics.clustering import Indices
from evalcore.workspace.topics.languages import non_english_share

TOPICS_FORMAT = 2
"""Topics stored in an earlier format may be named after people, so they are rebuilt."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 500
SUGGEST_FROM = 0.2
"""Above this share of logs in other languages, the multilingual encoder is recommended."""


@dataclass(frozen=True)
class TopicOptions:
    """The settings of a topic build. With no `count`, the data decides the number of topics.

    The default `model` is all-MiniLM-L6-v2, with 8-bit weights on onnxruntime. With `exact`, the
    encoder reads every message, however many there are.
    """

    model: str = FAST
    count: int | None = None
    seed: int = 0
    exact: bool = False

    def embed(
        self, suite: SuiteStore, texts: Sequence[str], progress: Progress = silent
    ) -> Vectors:
        """Embed every text with this encoder, using the suite's cache."""
        return embed(texts, self.model, suite.folder, progress)

    def embed_sample(
        self,
        suite: SuiteStore,
        texts: Sequence[str],
        progress: Progress,
        logs: Indices,
        required: Sequence[int] = (),
    ) -> SampledVectors:
        """Embed distinct texts. Of very many, encode only a sample and the `required` rows.

        `logs` is the number of logs that have each text.
        """
        encode = partial(self.embed, suite, progress=progress)
        if not self.samples(len(texts)):
            return SampledVectors(len(texts), np.arange(len(texts)), encode(texts))
        return approximate(texts, encode, self.seed, logs, required)

    def embed_logs(
        self, suite: SuiteStore, texts: Sequence[str], progress: Progress = silent
    ) -> Vectors:
        """Return a vector for each text, repeats included. Of very many, most are predicted."""
        logs = Counter(texts)
        row_of = {text: row for row, text in enumerate(logs)}
        vectors = self.embed_sample(suite, list(logs), progress, np.array([*logs.values()]))
        return vectors[np.array([row_of[text] for text in texts], np.intp)]

    def samples(self, messages: int) -> bool:
        """Whether this many distinct messages would be sampled, rather than all encoded."""
        return not self.exact and sample_size(messages) < messages


def last_options(suite: SuiteStore) -> TopicOptions:
    """Return the options of the suite's last topic build, or the defaults if it had none."""
    return TopicOptions(**{name: v for name, v in _last_build(suite).items() if name != "format"})


def has_current_topics(suite: SuiteStore) -> bool:
    """Whether the suite's topics were built in the current storage format."""
    return _last_build(suite).get("format") == TOPICS_FORMAT


def _last_build(suite: SuiteStore) -> dict[str, Any]:
    """Return the stored options and format number of the last topic build."""
    with suite.reading() as session:
        return suite.row(session).clustering or {}


def topics_lock(suite: SuiteStore, progress: Progress) -> AbstractContextManager[None]:
    """Return the lock to hold while moving logs between topics or categories."""
    return suite_lock(suite, "topics", progress, "Waiting for other work on the topics")


def encoder_advice(suite: SuiteStore) -> str | None:
    """Return advice to use the multilingual encoder if many logs aren't English, or else None."""
    if "multilingual" in last_options(suite).model:
        return None
    sample = select(LogRow.words).where(suite.live_logs).order_by(LogRow.fingerprint).limit(SAMPLE)
    with suite.reading() as session:
        texts = session.scalars(sample).all()
    if (share := non_english_share(texts)) <= SUGGEST_FROM:
        return None
    return (
        f"About {share:.0%} of the logs seem not to be in English. The "
        "default encoder would group those by language; the multilingual one groups by meaning."
    )
