"""Classifier metrics: accuracy, macro-F1, each label's recall and the confusion matrix."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from pydantic import JsonValue

from evalcore.core import stats
from evalcore.core.text import as_json, as_text, folded


@dataclass(frozen=True)
class Prediction:
    """A case's expected label, and the label that the target gave."""

    id: str
    family: str
    expected: str
    given: str


@dataclass(frozen=True)
class Classification:
    """The label predictions of one run, with their metrics."""

    predictions: tuple[Prediction, ...]

    @classmethod
    def of(cls, predictions: Sequence[Prediction]) -> Self:
        """Collect predictions, merging labels that differ only in case or surrounding spaces."""
        first_forms: dict[str, str] = {}

        def normalize(label: str) -> str:
            return first_forms.setdefault(folded(label.strip()), label.strip())

        expected = [normalize(each.expected) for each in predictions]
        return cls(
            tuple(
                Prediction(each.id, each.family, label, normalize(each.given))
                for each, label in zip(predictions, expected, strict=True)
            )
        )

    @property
    def accuracy(self) -> stats.Rate:
        return _accuracy(self.predictions)

    @property
    def macro_f1(self) -> float:
        """The mean F1 of every label that was expected or given, as in scikit-learn."""
        uses = Counter(label for p in self.predictions for label in (p.expected, p.given))
        right = Counter(p.expected for p in self.predictions if p.expected == p.given)
        return fmean(2 * right[label] / uses[label] for label in uses)

    @property
    def recall(self) -> dict[str, stats.Rate]:
        """For each expected label, the share of its cases that were given that label."""
        members: dict[str, list[Prediction]] = {}
        for each in self.predictions:
            members.setdefault(each.expected, []).append(each)
        return {label: _accuracy(members[label]) for label in sorted(members)}

    @property
    def confusion(self) -> dict[str, dict[str, list[str]]]:
        """The ids of the cases, by the label expected and then by the label given."""
        cells: dict[str, dict[str, list[str]]] = {}
        for each in sorted(self.predictions, key=lambda each: (each.expected, each.given)):
            cells.setdefault(each.expected, {}).setdefault(each.given, []).append(each.id)
        return cells

    @property
    def commonest(self) -> tuple[str, stats.Rate]:
        """The majority label, and the accuracy of always predicting that label."""
        label, hits = Counter(each.expected for each in self.predictions).most_common(1)[0]
        return label, stats.rate(hits, [each.family for each in self.predictions])

    def to_json(self) -> dict[str, Any]:
        label, baseline = self.commonest
        return {
            "total": len(self.predictions),
            "accuracy": self.accuracy.value,
            "macro_f1": self.macro_f1,
            "recall": {label: rate.value for label, rate in self.recall.items()},
            "confusion": {
                expected: {given: len(ids) for given, ids in row.items()}
                for expected, row in self.confusion.items()
            },
            "commonest": {"label": label, "accuracy": baseline.value},
        }


def label_field(output: JsonValue) -> str | None:
    """Return the `label` of an output that is a JSON object with one."""
    with suppress(ValueError):
        if isinstance(fields := as_json(output), dict) and "label" in fields:
            return as_text(fields["label"])
    return None


def _accuracy(predictions: Sequence[Prediction]) -> stats.Rate:
    """Return the share of the predictions that are correct."""
    right = sum(each.expected == each.given for each in predictions)
    return stats.rate(right, [each.family for each in predictions])
