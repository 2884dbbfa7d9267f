"""Natural language inference: whether one English sentence entails or contradicts another."""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from evalcore.core.errors import InputError
from evalcore.models.hub import explain_load_errors

MODEL = "cross-encoder/nli-deberta-v3-xsmall"
PACKAGES = ("torch", "transformers")
_MAX_TOKENS = 256
_lock = threading.Lock()


@dataclass(frozen=True)
class Inference:
    """The model's probability of each relation."""

    entailment: float
    neutral: float
    contradiction: float


def prepare_nli(needed_by: str) -> None:
    """Load the entailment model, or raise an InputError that says what `needed_by` lacks."""
    if missing := [name for name in PACKAGES if not find_spec(name)]:
        raise InputError(
            f"{needed_by} runs the model {MODEL}, which needs packages that are not installed. "
            f"Install them with: pip install {' '.join(missing)}"
        )
    _load()


@cache
def _load() -> tuple[Any, Any]:
    """Load the tokenizer and the model, and keep them for later calls."""
    with explain_load_errors(MODEL):
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(MODEL), model.eval()


@lru_cache(maxsize=8192)
def infer(premise: str, hypothesis: str) -> Inference:
    """Return the probabilities that a premise entails or contradicts a hypothesis, or neither."""
    import torch

    with _lock, torch.inference_mode():
        tokenizer, model = _load()
        tokens = tokenizer(
            premise, hypothesis, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        probabilities = model(**tokens).logits[0].softmax(0).tolist()
    return Inference(**{model.config.id2label[n]: p for n, p in enumerate(probabilities)})
