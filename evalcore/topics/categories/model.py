"""Fitting the classifier to a suite's examples, and predicting each log's category."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from statistics import median

import numpy as np

from evalcore.progress import Progress
from evalcore.store.suites import Suite
from evalcore.topics.categories.catalogue import NO_CATEGORY
from evalcore.topics.categories.classifier import Classifier, Features, Predictions, QuestionPicker
from evalcore.topics.categories.training import FiledLog, Training, seed_examples
from evalcore.topics.options import TopicOptions

Place = tuple[int | None, int | None]
"""The keys of the category that a log fits, if any, and of the likeliest."""

SHARE_OF_USUAL_SCORE, LOWEST_FITS_FROM = 0.5, 0.15
"""A log fits a category if it scores this share of what the median example does when left out.

Scores rise with the number of examples, so no fixed mark suits both a short list and a long one.
"""
LIKELIEST = 6


class CategoryModel:
    """A classifier that is fitted to a suite. If every log is labelled, nothing is embedded."""

    def __init__(
        self, suite: Suite, training: Training, options: TopicOptions, progress: Progress
    ) -> None:
        self._training = training
        self._features: Features | None = None
        self._predictions: Predictions | None = None
        self._left_out: dict[str, tuple[int, float]] = {}
        self.texts: list[str] = []
        self._row_of: dict[str, int] = {}
        self._fitting: list[int] = []
        self._nearest: list[int] = []
        self._fits_from = LOWEST_FITS_FROM
        if not all(training.labelled.get(log.key) for log in training.logs):
            self._fit(suite, options, progress)

    def filing_of(self, log: FiledLog) -> Place:
        told = self._training.labelled.get(log.key, self._training.examples.get(log.words))
        if told:
            return told, told
        if self._predictions is None:
            return None, None
        row = self._row_of[log.words]
        fitting = self._fitting[row] if told is None else None
        return fitting or None, self._nearest[row] or None

    def likeliest(self, words: str) -> list[int]:
        if self._predictions is None:
            return []
        return list(filter(None, self._predictions.classes[self._row_of[words]].tolist()))

    def would_be_right(self, keys: Collection[int]) -> list[bool]:
        """Say whether each of these labelled logs would be filed so without its label."""
        labelled, outcomes = self._training.labelled, []
        for log in self._training.logs:
            if log.key in keys and log.words in self._left_out:
                category, score = self._left_out[log.words]
                filed = category if score >= self._fits_from else NO_CATEGORY
                outcomes.append(filed == labelled[log.key])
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
        return self._row_of[words]

    def _fit(self, suite: Suite, options: TopicOptions, progress: Progress) -> None:
        training = self._training
        examples = training.sample()
        examples = {training.descriptions[key]: key for key in training.lacking} | examples
        self.texts = sorted({*examples, *(log.words for log in training.logs)})
        self._row_of = {text: row for row, text in enumerate(self.texts)}
        logs = Counter(chain(examples, (log.words for log in training.logs)))
        counts = np.array([logs[text] for text in self.texts])
        taught = [self._row_of[text] for text in examples]
        vectors = options.embed_sample(suite, self.texts, progress, counts, taught)[:]
        progress("Filing the logs", 0, 2)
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
        # Seeds were chosen for being alike, so their scores say nothing of a usual log's.
        told = [score for text, (_, score) in self._left_out.items() if text in training.examples]
        self._fits_from = max(LOWEST_FITS_FROM, SHARE_OF_USUAL_SCORE * median(told or [0]))
        self._predictions = classifier.predict(LIKELIEST)
        best, scores = self._predictions.classes, self._predictions.scores
        self._fitting = np.where(scores[:, 0] >= self._fits_from, best[:, 0], NO_CATEGORY).tolist()
        self._nearest = best[np.arange(len(best)), (best != NO_CATEGORY).argmax(axis=1)].tolist()
