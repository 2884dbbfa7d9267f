"""The category classifier (kernel ridge regression from a few labels) and its training data.

The kernel adds three similarities: of embeddings, of character n-grams, which catches typos and
product names, and of neighbourhood in the traffic, which lets one example label its whole cluster.
At most 2,000 examples are used. A log fits a category if it scores at least half of the median
example's leave-one-out score. People are asked to label the uncertain logs that have uncertain
neighbours.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from evalcore.core.progress import Progress
from evalcore.formats.tables.rows import column_key
from evalcore.models.vectors import Vectors, blocks
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, CategoryRow, ExampleRow, LogRow
from evalcore.workspace.store.tables.topics import IS_TRAINING_EXAMPLE
from evalcore.workspace.topics.categories.catalogue import (
    NO_CATEGORY,
    STATED,
    CategoryList,
    active_categories,
    means_none,
)
from evalcore.workspace.topics.clustering import NEIGHBOURS, Indices, nearest, sketch
from evalcore.workspace.topics.embeddings import TopicOptions
from evalcore.workspace.topics.words import CHARACTERS_READ, count_terms

MAX_EXAMPLES = 2000
"""The classifier's time grows with this. Corrections are the last to be left out."""
MIN_EXAMPLES = 3
"""A category with fewer is topped up with the logs most similar to its name and description."""
MIN_SEED_COSINE = 0.5

EMBEDDING_WEIGHT, NGRAM_WEIGHT, NEIGHBOURHOOD_WEIGHT = 0.4, 0.3, 0.3  # Shares of the kernel.
EMBEDDING_DECAY, NEIGHBOURHOOD_DECAY = 3, 6  # A similarity is exp(decay * (cosine - 1)).
RIDGE = 0.2
SMOOTHING_ROUNDS = 2
LANDMARKS = 3000
NGRAM_SIZES = (3, 4, 5)
UNCERTAINTY_EXPONENT = 3  # A higher one sends questions to unfamiliar logs rather than common ones.
BLOCK_SIZE = 4096
MAX_PREDICTIONS = 6
THRESHOLD_SHARE, MIN_THRESHOLD = 0.5, 0.15
"""The score threshold is this share of the median leave-one-out score, and at least the minimum.

Scores rise with the number of examples, so no fixed threshold suits every suite.
"""
Assignment = tuple[int | None, int | None]
"""The keys of the category that a log fits, if any, and of its likeliest category."""


class TrainingLog(NamedTuple):
    """A log's text, with its current, likeliest and imported categories."""

    fingerprint: str
    key: int
    words: str
    category: int | None
    nearest: int | None
    stated: str | None


@dataclass(frozen=True)
class Training:
    """A suite's logs and labels. Categories are given by key, and `NO_CATEGORY` is a label too."""

    logs: list[TrainingLog]
    """In a pseudo-random order that is the same in every workspace."""
    labelled: dict[int, int]
    """The category that a person or an import gave each log, by the log's key."""
    examples: dict[str, int]
    """The category of each labelled text, with the most trusted first."""
    descriptions: dict[int, str]

    def sample(self) -> dict[str, int]:
        """Return up to `MAX_EXAMPLES` examples, taking one from each category in turn."""
        by_category = defaultdict(list)
        for text, category in self.examples.items():
            by_category[category].append((text, category))
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_category.values())))
        return dict(islice(in_turn, MAX_EXAMPLES))

    @property
    def lacking(self) -> dict[int, int]:
        """How many more examples each category needs, if it has too few and no labelled log."""
        have, seen = Counter(self.examples.values()), set(self.labelled.values())
        return {
            key: MIN_EXAMPLES - have[key]
            for key in self.descriptions
            if have[key] < MIN_EXAMPLES and key not in seen
        }


def load_training(session: Session, suite: SuiteStore, *among: ColumnElement[bool]) -> Training:
    """Load the logs, labels, examples and category descriptions that the classifier needs.

    `among` limits the logs to those that meet some conditions.
    """
    categories = CategoryList(session, suite)
    rows = session.scalars(
        select(CategoryRow).where(active_categories(suite)).order_by(CategoryRow.key)
    )
    descriptions = {row.key: _description(row) for row in rows}
    assigned = LogRow.category_key, LogRow.nearest_key
    columns = select(LogRow.fingerprint, LogRow.key, LogRow.words, *assigned, STATED)
    logs = sorted(
        map(TrainingLog._make, session.connection().execute(columns.where(suite.live_logs, *among)))
    )
    words = {log.key: log.words for log in logs}

    example_text = func.coalesce(ExampleRow.text, CaseRow.words)
    example_query = select(
        ExampleRow.log_key, ExampleRow.category_key, ExampleRow.source, example_text
    )
    example_query = example_query.outerjoin(CaseRow).where(
        ExampleRow.suite_key == suite.key, IS_TRAINING_EXAMPLE
    )
    labelled: dict[int, int] = {}
    examples: dict[str, int] = {}
    for log, key, source, text in session.execute(example_query.order_by(ExampleRow.key.desc())):
        if (key and key not in descriptions) or log in labelled or (log and log not in words):
            continue
        if log:
            labelled[log] = key or NO_CATEGORY
        if source != "group" and (text := words[log] if log else text):
            examples.setdefault(text, key or NO_CATEGORY)
    stated = {name: _key_of(name, categories) for name in {log.stated for log in logs} if name}
    for each in logs:
        if each.stated and (key := stated[each.stated]) is not None:
            labelled.setdefault(each.key, key)
        if each.key in labelled:
            examples.setdefault(each.words, labelled[each.key])
    return Training(logs, labelled, examples, descriptions)


def seed_examples(
    training: Training, described: Vectors, texts: Sequence[str], vectors: Vectors
) -> dict[str, int]:
    """Pick examples for categories with too few: the texts most similar to their descriptions.

    `described` has a vector for each of `training.descriptions`.
    """
    keys, lacking = list(training.descriptions), Counter(training.lacking)
    columns, cosines = (found[:, 0] for found in nearest(vectors, described))
    seeds = {}
    for row in np.argsort(-cosines)[: np.count_nonzero(cosines >= MIN_SEED_COSINE)].tolist():
        key = keys[columns[row]]
        if lacking[key] and texts[row] not in training.examples:
            seeds[texts[row]] = key
            lacking[key] -= 1
    return seeds


def _key_of(name: str, categories: CategoryList) -> int | None:
    """Return the key of a category name, `NO_CATEGORY` for "Uncategorised", or None if unknown."""
    if means_none(name):
        return NO_CATEGORY
    row = categories.find(name)
    return row.key if row else None


def _description(row: CategoryRow) -> str:
    """Return a category in words, as `cancel order. The person wants...` for `CANCEL_ORDER`."""
    return ". ".join(filter(None, [column_key(row.name).replace("_", " "), row.description]))


class Features:
    """The vectors, character n-grams and neighbourhoods of some distinct texts."""

    def __init__(self, texts: Sequence[str], vectors: Vectors, seed: int) -> None:
        self.vectors = vectors
        landmarks = sketch(vectors, seed=seed, size=LANDMARKS)
        self.landmarks, self.cells = landmarks.rows, landmarks.cells
        self.points = landmarks.smoothed(SMOOTHING_ROUNDS)
        # Splitting each distinct word once is several times as fast as splitting each text.
        self._words, words = count_terms(text[:CHARACTERS_READ].lower().split() for text in texts)
        ngrams, _ = count_terms(map(_ngrams, words))
        having = (self._words[self.landmarks] @ ngrams > 0).sum(axis=0)
        idf = 1 + np.log((1 + len(self.landmarks)) / (1 + having), dtype=np.float32)
        self._ngrams_of_words = ngrams.multiply(idf).tocsr()

    def ngrams(self, rows: Indices | slice) -> Any:
        """Return the TF-IDF weights of these texts' character n-grams, as sparse unit rows."""
        weights = self._words[rows] @ self._ngrams_of_words
        squares = csr_array((weights.data**2, weights.indices, weights.indptr), weights.shape)
        weights.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(weights.indptr))
        return weights


@dataclass(frozen=True)
class Predictions:
    """Each text's likeliest classes, best first, and their scores. A sure score is about 1."""

    classes: Indices
    scores: Vectors

    @property
    def doubt(self) -> Vectors:
        """Each text's uncertainty from 0 to 1, from its best score and its lead over the next."""
        second = self.scores[:, 1].clip(0) if self.scores.shape[1] > 1 else 0
        doubt: Vectors = (1 - self.scores[:, 0] + second / 2).clip(0, 1)
        return doubt


class Classifier:
    """Kernel ridge regression, fitted to the integer `classes` of some `rows` of `features`."""

    def __init__(self, features: Features, rows: Indices, classes: Indices) -> None:
        self._features, self._vectors = features, features.vectors[rows]
        self._classes, columns = np.unique(classes, return_inverse=True)
        self._targets = np.eye(len(self._classes), dtype=np.float32)[columns]
        ngrams, cells = features.ngrams(rows), features.cells[rows]
        neighbourhoods = _similarity(features.points, features.points[cells], NEIGHBOURHOOD_DECAY)
        kernel = EMBEDDING_WEIGHT * _similarity(self._vectors, self._vectors, EMBEDDING_DECAY)
        kernel += (
            NGRAM_WEIGHT * (ngrams @ ngrams.T).toarray()
            + NEIGHBOURHOOD_WEIGHT * neighbourhoods[cells]
        )
        self._inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(rows), dtype=np.float32))
        self._weights = self._inverse @ self._targets
        self._known_ngrams = np.unique(ngrams.indices)
        self._by_ngram = ngrams[:, self._known_ngrams].T @ self._weights
        self._by_landmark = neighbourhoods @ self._weights

    def predict(self, most: int) -> Predictions:
        """Return up to `most` likeliest classes for every text in the features."""
        parts = [self._ranked(scores, most) for scores in self._scores()]
        return Predictions(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def leave_one_out(self) -> Predictions:
        """Predict each training example as if its own label were left out (Allen, 1974)."""
        residuals = (self._weights / self._inverse.diagonal()[:, None]).astype(np.float32)
        return self._ranked(self._targets - residuals, 1)

    def _scores(self) -> Iterator[Vectors]:
        """Yield the matrix of class scores for each block of texts."""
        features = self._features
        for block in blocks(len(features.vectors), BLOCK_SIZE):
            meaning = _similarity(features.vectors[block], self._vectors, EMBEDDING_DECAY)
            yield (
                EMBEDDING_WEIGHT * (meaning @ self._weights)
                + NGRAM_WEIGHT * (features.ngrams(block)[:, self._known_ngrams] @ self._by_ngram)
                + NEIGHBOURHOOD_WEIGHT * self._by_landmark[features.cells[block]]
            )

    def _ranked(self, scores: Vectors, most: int) -> Predictions:
        """Keep the `most` best-scoring classes of each row of `scores`."""
        best = np.argsort(-scores, axis=1)[:, :most]
        return Predictions(self._classes[best], np.take_along_axis(scores, best, 1))


class QuestionPicker:
    """Picks the texts that are most useful to label: uncertain ones with uncertain neighbours."""

    def __init__(self, features: Features, doubt: Vectors) -> None:
        self._features = features
        self._need = doubt[features.landmarks].astype(np.float64) ** UNCERTAINTY_EXPONENT
        self._neighbours, cosines = nearest(features.points, features.points, NEIGHBOURS + 1)
        self._weights = np.exp(NEIGHBOURHOOD_DECAY * (cosines - 1))

    def ranked(self) -> list[int]:
        """Return the candidate rows, best first."""
        gains = self._need * (self._weights * self._need[self._neighbours]).sum(axis=1)
        return list(self._features.landmarks[np.argsort(-gains, kind="stable")].tolist())

    def ask(self, row: int) -> None:
        """Count a row as asked about, so that the next question is about something else."""
        points = self._features.points
        asked = points[[self._features.cells[row]]]
        self._need *= 1 - _similarity(points, asked, NEIGHBOURHOOD_DECAY)[:, 0].clip(max=1)


def _similarity(rows: Vectors, others: Vectors, decay: float) -> Vectors:
    """Return the kernel matrix exp(decay * (cosine - 1)) between two sets of unit vectors."""
    similarity: Vectors = rows @ (decay * others.T)
    similarity -= decay
    return np.exp(similarity, out=similarity)


def _ngrams(word: str) -> Iterator[str]:
    """Yield the character n-grams of a word that is padded with spaces."""
    padded = f" {word} "
    return (padded[at : at + n] for n in NGRAM_SIZES for at in range(len(padded) - n + 1))


class CategoryModel:
    """A classifier fitted to a suite's logs. If every log is labelled, nothing is embedded."""

    def __init__(
        self, suite: SuiteStore, training: Training, options: TopicOptions, progress: Progress
    ) -> None:
        self._training = training
        self._features: Features | None = None
        self._predictions: Predictions | None = None
        self._left_out: dict[str, tuple[int, float]] = {}
        self.texts: list[str] = []
        self._row_of: dict[str, int] = {}
        self._fitting: list[int] = []
        self._nearest: list[int] = []
        self._threshold = MIN_THRESHOLD
        if not all(training.labelled.get(log.key) for log in training.logs):
            self._fit(suite, options, progress)

    def classify(self, log: TrainingLog) -> Assignment:
        """Return a log's category and its likeliest one, from its label or else by prediction."""
        label = self._training.labelled.get(log.key, self._training.examples.get(log.words))
        if label:
            return label, label
        if self._predictions is None:
            return None, None
        row = self._row_of[log.words]
        fitting = self._fitting[row] if label is None else None
        return fitting or None, self._nearest[row] or None

    def likeliest(self, words: str) -> list[int]:
        """Return the keys of the likeliest categories for a log's text, best first."""
        if self._predictions is None:
            return []
        return list(filter(None, self._predictions.classes[self._row_of[words]].tolist()))

    def leave_one_out_results(self, keys: Collection[int]) -> list[bool]:
        """For each labelled log in `keys`, say whether its leave-one-out prediction is right."""
        labelled, outcomes = self._training.labelled, []
        for log in self._training.logs:
            if log.key in keys and log.words in self._left_out:
                category, score = self._left_out[log.words]
                predicted = category if score >= self._threshold else NO_CATEGORY
                outcomes.append(predicted == labelled[log.key])
        return outcomes

    def picker(self) -> QuestionPicker | None:
        """Return a picker of rows of `texts`, or None if every log is labelled."""
        if self._features is None:
            return None
        unknown = np.ones(len(self.texts), np.float32)
        return QuestionPicker(
            self._features, self._predictions.doubt if self._predictions else unknown
        )

    def row_of(self, words: str) -> int:
        """Return the index of a log's text in `texts`."""
        return self._row_of[words]

    def _fit(self, suite: SuiteStore, options: TopicOptions, progress: Progress) -> None:
        """Embed the texts, train the classifier, set the threshold and predict every log."""
        training = self._training
        examples = training.sample()
        examples = {training.descriptions[key]: key for key in training.lacking} | examples
        self.texts = sorted({*examples, *(log.words for log in training.logs)})
        self._row_of = {text: row for row, text in enumerate(self.texts)}
        logs = Counter(chain(examples, (log.words for log in training.logs)))
        counts = np.array([logs[text] for text in self.texts])
        example_rows = [self._row_of[text] for text in examples]
        vectors = options.embed_sample(suite, self.texts, progress, counts, example_rows)[:]
        progress("Classifying the logs", 0, 2)
        self._features = Features(self.texts, vectors, options.seed)
        if training.lacking:
            described = options.embed(suite, list(training.descriptions.values()))
            examples = seed_examples(training, described, self.texts, vectors) | examples
        if not any(examples.values()):
            return
        rows = np.array([self._row_of[text] for text in examples])
        classifier = Classifier(self._features, rows, np.array(list(examples.values())))
        left_out = classifier.leave_one_out()
        pairs = zip(left_out.classes[:, 0].tolist(), left_out.scores[:, 0].tolist(), strict=True)
        self._left_out = dict(zip(examples, pairs, strict=True))
        # Seeds were chosen for their similarity, so their scores are not those of a typical log.
        labelled = [s for text, (_, s) in self._left_out.items() if text in training.examples]
        self._threshold = max(MIN_THRESHOLD, THRESHOLD_SHARE * median(labelled or [0]))
        self._predictions = classifier.predict(MAX_PREDICTIONS)
        best, scores = self._predictions.classes, self._predictions.scores
        self._fitting = np.where(scores[:, 0] >= self._threshold, best[:, 0], NO_CATEGORY).tolist()
        self._nearest = best[np.arange(len(best)), (best != NO_CATEGORY).argmax(axis=1)].tolist()
