"""How a suite's logs are embedded and clustered, and which encoder suits them.

Very large logs get approximate embeddings.
Above 30,000 distinct messages, the encoder reads a sample, plus half as many again of the messages
whose words the sample lacks most. A ridge regression from words to vectors predicts the rest, which
is good enough to assign each to its nearest topic. Predicted vectors are never cached or clustered,
since mixing them with exact vectors makes poor topics.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from evalcore.core.progress import Progress, silent
from evalcore.core.words import UNSPACED_SCRIPTS
from evalcore.models.encoders import FAST, embed
from evalcore.models.vectors import Vectors, blocks, unit
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.topics.clustering import Indices
from evalcore.workspace.topics.languages import non_english_share

ALL_UP_TO = 30_000
"""Up to this many distinct messages, the encoder reads every one."""
SAMPLE_SHARE, MIN_SAMPLE, MAX_SAMPLE = 0.02, 8000, 40_000
CANDIDATES_PER_CHOICE = 25
"""How many messages are compared for each unfamiliar message that is chosen."""
UNFAMILIAR_SHARE = 0.5  # How many unfamiliar messages join the sample, relative to its size.
MAX_CHARACTERS = 1200  # About what an encoder reads of a long message.
MAX_TERMS = 8000  # The regression's time grows with the cube of this.
PAIR_WEIGHT = 0.5  # The weight of two adjacent words, relative to a single word.
RIDGE = 0.1
_WORD = re.compile(rf"[^\W{UNSPACED_SCRIPTS}]+|\w")
TOPICS_FORMAT = 2
"""Topics stored in an earlier format may be named after people, so they are rebuilt."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 500
SUGGEST_FROM = 0.2
"""Above this share of logs in other languages, the multilingual encoder is recommended."""


def sample_size(messages: int) -> int:
    """Return how many messages the encoder reads, given the number of distinct messages."""
    if messages <= ALL_UP_TO:
        return messages
    return min(max(round(SAMPLE_SHARE * messages), MIN_SAMPLE), MAX_SAMPLE)


def sampling_order(texts: Sequence[str], logs: Indices, seed: int) -> Indices:
    """Return a pseudo-random order of `texts` that favours those with more `logs`.

    Any prefix is a sample. A text's position depends on its own hash, so samples of overlapping
    logs share texts, and reuse their cached vectors.
    """
    hashes = np.fromiter((crc32(text.encode(), seed) for text in texts), np.float64, len(texts))
    return np.argsort(hashes / logs, kind="stable")


def unfamiliar_rows(words: Any, known: Indices, most: int) -> Indices:
    """Choose up to `most` rows of a word-count matrix whose words are rarest in `known` rows.

    Each choice makes its words more familiar, so the next choice is about another subject.
    """
    uses = np.bincount(words[known].indices, minlength=words.shape[1]).astype(np.float32)
    rarity = 1 / (1 + uses) ** 2
    lengths = np.sqrt(np.diff(words.indptr).clip(1))
    scores = np.concatenate([words[block] @ rarity for block in blocks(len(lengths))]) / lengths
    scores[known] = 0
    ranked = np.argsort(-scores, kind="stable")[
        : min(CANDIDATES_PER_CHOICE * most, np.count_nonzero(scores))
    ]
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


class WordRegression:
    """A ridge regression from a text's words, and pairs of adjacent words, to its vector."""

    def __init__(self, words: Any, rows: Indices, vectors: Vectors) -> None:
        """Fit to `vectors`, the embeddings of these `rows` of the word-count matrix `words`."""
        from scipy.linalg import cho_factor, cho_solve
        from sklearn.utils.extmath import safe_sparse_dot

        self._words = words
        terms, uses = np.unique(self._terms_in(words[rows])[1], return_counts=True)
        # No text has the term -1, which keeps the list from being empty.
        self._terms = np.union1d(terms[np.argsort(-uses, kind="stable")[:MAX_TERMS]], [-1])
        self._mean = vectors.mean(axis=0)
        features = self._features(words[rows])
        gram = safe_sparse_dot(features.T, features, dense_output=True)
        gram[np.diag_indices_from(gram)] += RIDGE
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self._weights = np.ascontiguousarray(cho_solve(factor, features.T @ (vectors - self._mean)))

    def predict(self, rows: Indices) -> Vectors:
        """Return the predicted unit vectors for these rows of the word-count matrix."""
        return unit(self._features(self._words[rows]) @ self._weights + self._mean)

    def _features(self, words: Any) -> Any:
        """Convert word counts to normalized sparse features of the known words and pairs."""
        from scipy.sparse import csr_array
        from sklearn.preprocessing import normalize

        rows, terms = self._terms_in(words)
        columns = np.searchsorted(self._terms, terms, side="right") - 1
        is_known = self._terms[columns] == terms
        entries = np.ones(is_known.sum(), np.float32), (rows[is_known], columns[is_known])
        features = csr_array(entries, (words.shape[0], len(self._terms)))
        features.data[:] = np.where(self._terms[features.indices] < words.shape[1], 1, PAIR_WEIGHT)
        return normalize(features, copy=False)

    @staticmethod
    def _terms_in(words: Any) -> tuple[Indices, Indices]:
        """Return the row and the id of each word and adjacent pair. Pair ids follow word ids."""
        rows = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
        numbers, is_pair = words.indices.astype(np.intp), rows[1:] == rows[:-1]
        pairs = (numbers[:-1] + 1) * words.shape[1] + numbers[1:]
        return np.concatenate([rows, rows[1:][is_pair]]), np.concatenate([numbers, pairs[is_pair]])


@dataclass(frozen=True)
class SampledVectors:
    """Array-like embeddings of some texts. Those outside `rows` are predicted on demand.

    Storing a million vectors would take 1.5 GB.
    """

    size: int
    rows: Indices
    """The rows that the encoder read, in order."""
    encoded: Vectors
    regression: WordRegression | None = None

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, wanted: slice | NDArray[Any]) -> Vectors:
        if self.regression is None:
            return self.encoded[wanted]
        rows = np.arange(self.size)[wanted]
        vectors = np.empty((len(rows), self.encoded.shape[1]), np.float32)
        for block in blocks(len(rows)):
            vectors[block] = self.regression.predict(rows[block])
        indices = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        is_encoded = self.rows[indices] == rows
        vectors[is_encoded] = self.encoded[indices[is_encoded]]
        return vectors


def approximate(
    texts: Sequence[str],
    encode: Callable[[Sequence[str]], Vectors],
    seed: int,
    logs: Indices,
    required: Sequence[int],
) -> SampledVectors:
    """Encode a sample of `texts`, plus `required` and unfamiliar rows, and predict the rest.

    `logs` is the number of logs that have each text.
    """
    from evalcore.workspace.topics.words import count_terms

    words, _ = count_terms(_WORD.findall(text[:MAX_CHARACTERS].lower()) for text in texts)
    size = sample_size(len(texts))
    order = sampling_order(texts, logs, seed)
    rows = np.union1d(order[:size], np.array(required, np.intp))
    rows = np.union1d(rows, unfamiliar_rows(words, rows, round(UNFAMILIAR_SHARE * size)))
    encoded = encode([texts[row] for row in rows.tolist()])
    return SampledVectors(len(texts), rows, encoded, WordRegression(words, rows, encoded))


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


@cached_read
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
