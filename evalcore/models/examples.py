"""Classifying short texts by their likeness to a few labelled examples."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evalcore.models.encoders import FAST, load_encoder

KERNEL_SHARPNESS, RIDGE = 3.0, 0.1


class Prediction(NamedTuple):
    kind: str
    """The likeliest kind, other than the background kind."""
    score: float
    """The sum of those kinds' scores. Their examples score about 1, and all else about 0."""
    cosine: float
    """The cosine similarity to the nearest example of those kinds."""


class ExampleClassifier:
    """Kernel ridge regression from examples' vectors to their kinds.

    A text that is unlike every example counts as the `background` kind.
    """

    def __init__(self, examples: Mapping[str, str], background: str) -> None:
        self._encode = load_encoder(FAST).encode
        self._vectors = self._encode(list(examples))
        self._kinds = sorted(set(examples.values()) - {background})
        self._targets = np.array([*examples.values()])[:, None] == np.array(self._kinds)
        kernel = np.exp(KERNEL_SHARPNESS * (self._vectors @ self._vectors.T - 1))
        self._weights = np.linalg.solve(kernel + RIDGE * np.eye(len(kernel)), self._targets)

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        cosines = self._encode(texts) @ self._vectors.T
        scores = np.exp(KERNEL_SHARPNESS * (cosines - 1)) @ self._weights
        nearest = cosines[:, self._targets.any(axis=1)].max(axis=1)
        return [
            Prediction(self._kinds[own.argmax()], float(own.sum()), float(cosine))
            for own, cosine in zip(scores, nearest, strict=True)
        ]
