"""Natural language inference: whether one English sentence entails or contradicts another."""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from evalcore.models.hub import explain_load_errors

MODEL = "cross-encoder/nli-deberta-v3-xsmall"
_MAX_TOKENS = 256
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Inference:
    """The model's probability of each relation."""

    entailment: float
    neutral: float
    contradiction: float


@cache
def load_nli() -> tuple[Any, Any]:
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
        tokenizer, network = load_nli()
        tokens = tokenizer(
            premise, hypothesis, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        chances = network(**tokens).logits[0].softmax(0).tolist()
    return Inference(**{network.config.id2label[n]: chance for n, chance in enumerate(chances)})
