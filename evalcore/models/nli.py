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
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Inference:
    """The model's probability of each relation."""

    entailment: float
    neutral: float
    contradiction: float


def prepare_nli(user: str) -> None:
    """Load the model, or say what to install for `user`, the thing that needs it."""
    if missing := [name for name in PACKAGES if not find_spec(name)]:
        raise InputError(
            f"{user} runs the model {MODEL}, which needs packages that are not installed. "
            f"Install them with: pip install {' '.join(missing)}"
        )
    _load()


@cache
def _load() -> tuple[Any, Any]:
    """Load the tokenizer and the network, and keep them for later calls."""
    with explain_load_errors(MODEL):
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        network = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(MODEL), network.eval()


@lru_cache(maxsize=8192)
def infer(premise: str, hypothesis: str) -> Inference:
    """Say how a premise bears on a hypothesis."""
    import torch

    with _one_at_a_time, torch.inference_mode():
        tokenizer, network = _load()
        tokens = tokenizer(
            premise, hypothesis, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        chances = network(**tokens).logits[0].softmax(0).tolist()
    return Inference(**{network.config.id2label[n]: chance for n, chance in enumerate(chances)})
