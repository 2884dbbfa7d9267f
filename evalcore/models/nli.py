"""Natural language inference: whether one text entails or contradicts another."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcore.core.words import ENGLISH
from evalcore.models.runtime import LocalModel, softmax

_HEAD = "AutoModelForSequenceClassification"
ENGLISH_MODEL = LocalModel(
    "cross-encoder/nli-deberta-v3-xsmall",
    "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "Apache-2.0",
    _HEAD,
)
MULTILINGUAL_MODEL = LocalModel(
    "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
    "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
    "MIT",
    _HEAD,
)
MAX_REMEMBERED = 20_000


@dataclass(frozen=True)
class Inference:
    """The model's probability of each relation."""

    entailment: float
    neutral: float
    contradiction: float


_remembered: dict[tuple[LocalModel, str, str], Inference] = {}
"""A case's trials, planted faults and rewordings share most of their sentences."""


def infer(pairs: Sequence[tuple[str, str]], language: str = ENGLISH) -> list[Inference]:
    """For each (premise, hypothesis), return how likely the premise entails or contradicts it."""
    model = ENGLISH_MODEL if language == ENGLISH else MULTILINGUAL_MODEL
    known = {pair: found for pair in pairs if (found := _remembered.get((model, *pair)))}
    if new := [pair for pair in dict.fromkeys(pairs) if pair not in known]:
        loaded = model.load()
        if len(_remembered) > MAX_REMEMBERED:
            _remembered.clear()
        outputs = loaded.run(loaded.tokenizer.encode_batch_fast(new))
        for pair, (logits,) in zip(new, outputs, strict=True):
            probabilities = dict(zip(loaded.labels, softmax(logits).tolist(), strict=True))
            known[pair] = _remembered[(model, *pair)] = Inference(**probabilities)
    return [known[pair] for pair in pairs]
