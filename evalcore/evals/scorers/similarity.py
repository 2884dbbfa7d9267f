"""Scorers that compare the meaning of an answer with its reference."""

import threading
from functools import lru_cache, partial
from typing import Any, Self

from pydantic import Field, model_validator

from evalcore.core.errors import InputError
from evalcore.core.settings import Share
from evalcore.core.text import as_text
from evalcore.evals.scorers.scorer import Grade, Scorer, ScoringContext
from evalcore.models.hub import explain_load_errors

BERTSCORE_LAYERS = {
    "FacebookAI/roberta-large": 17,
    "FacebookAI/roberta-base": 10,
    "FacebookAI/xlm-roberta-base": 9,
    "google-bert/bert-base-uncased": 9,
    "google-bert/bert-base-multilingual-cased": 9,
    "distilbert/distilbert-base-uncased": 5,
}
"""The layers that the authors of BERTScore found to agree best with people."""

_model_lock = threading.Lock()


class Embedding(Scorer):
    """Scores the cosine similarity between the embeddings of the output and the expected output."""

    name = "embedding"
    packages = ("numpy", "onnxruntime", "tokenizers", "huggingface-hub")
    cause = "differs"
    uses_reference = True

    model: str = "minilm"
    pass_mark: Share = 0.8

    def prepare(self) -> None:
        with explain_load_errors(self.model):
            from evalcore.models.encoders import load_encoder
        load_encoder(self.model)

    async def score(self, ctx: ScoringContext) -> Grade:
        texts = as_text(ctx.output), as_text(ctx.case.expected_output)
        cosine = await ctx.models.in_thread(self.name, partial(cosine_of, *texts, self.model))
        return Grade(cosine, f"Its similarity to the expected output is {cosine:.2f}.")


def cosine_of(one: str, other: str, model: str) -> float:
    """Return the cosine similarity of two texts' embeddings, clipped to the range 0 to 1."""
    from evalcore.models.encoders import load_encoder

    with _model_lock:
        first, second = load_encoder(model).encode([one, other])
    return min(1.0, max(0.0, float(first @ second)))


class BertScore(Scorer):
    """BERTScore F1 (Zhang et al., 2020), without idf weights or rescaling.

    The default threshold assumes the default model: other models score on other ranges.
    """

    name = "bertscore"
    packages = ("torch", "transformers")
    cause = "differs"
    uses_reference = True

    model: str = "FacebookAI/roberta-large"
    layer: int | None = Field(None, ge=1)
    pass_mark: Share = 0.90

    @model_validator(mode="after")
    def _require_layer(self) -> Self:
        if self.layer is None and self.model not in BERTSCORE_LAYERS:
            raise ValueError(f"needs a layer for {self.model}")
        return self

    def prepare(self) -> None:
        layers = _load_transformer(self.model)[1].config.num_hidden_layers
        if self.layer and self.layer > layers:
            raise InputError(f"The bertscore layer is {self.layer}, but {self.model} has {layers}.")

    async def score(self, ctx: ScoringContext) -> Grade:
        texts = as_text(ctx.output), as_text(ctx.case.expected_output)
        return await ctx.models.in_thread(self.name, partial(self.compare, *texts))

    def compare(self, output: str, reference: str) -> Grade:
        """Compute the BERTScore F1 of an output against its reference."""
        texts = output.strip(), reference.strip()
        if not all(texts):
            return Grade(0, "The output is empty.")
        with _model_lock:
            output_vectors, reference_vectors = (self._token_vectors(text) for text in texts)
        cosines = output_vectors @ reference_vectors.T
        # The start and end tokens can be matched, but are not scored themselves.
        precision = float(cosines[1:-1].max(dim=1).values.mean().nan_to_num())
        recall = float(cosines[:, 1:-1].max(dim=0).values.mean().nan_to_num())
        f1 = 2 * precision * recall / (precision + recall) if min(precision, recall) > 0 else 0.0
        reason = f"BERTScore F1 is {f1:.3f} (precision {precision:.3f}, recall {recall:.3f})."
        return Grade(min(1.0, f1), reason)

    def _token_vectors(self, text: str) -> Any:
        """Return the unit-length embedding of each of a text's tokens, from the chosen layer."""
        import torch

        tokenizer, network = _load_transformer(self.model)
        spaced = f" {text}" if network.config.model_type == "roberta" else text
        tokens = tokenizer(spaced, truncation=True, max_length=512, return_tensors="pt")
        with torch.inference_mode():
            layers = network(**tokens, output_hidden_states=True).hidden_states
        return torch.nn.functional.normalize(layers[self.layer or BERTSCORE_LAYERS[self.model]][0])


@lru_cache(maxsize=2)
def _load_transformer(model: str) -> tuple[Any, Any]:
    """Load a Hugging Face model's tokenizer and network."""
    with explain_load_errors(model):
        from transformers import AutoModel, AutoTokenizer

        return AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model).eval()
