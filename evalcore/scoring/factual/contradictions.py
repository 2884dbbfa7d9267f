"""Finding the sentence of a source that a statement contradicts."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evalcore.errors import InputError
from evalcore.models.nli import infer, load_nli
from evalcore.scoring.factual.numbers import all_numbers_in, numbers_in
from evalcore.scoring.factual.sentences import plain

if TYPE_CHECKING:
    from evalcore.models.embedding.vectors import Vectors

ENCODER = "minilm"
PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers", "torch", "transformers")
"""What the two models need, beyond a slim install."""
NEAR = 0.7
"""The cosine from which two sentences are compared. The NLI model calls unrelated ones a clash."""
SURE = 0.9
MOST_COMPARED = 3


def load_models(scorer: str) -> None:
    """Load the encoder and the NLI model, or name every package that a scorer lacks for them."""
    if missing := [name.replace("_", "-") for name in PACKAGES if not find_spec(name)]:
        raise InputError(
            f"The {scorer} scorer runs two small models, which need packages that are not "
            f"installed. Install them with: pip install {' '.join(missing)}"
        )
    from evalcore.models.embedding.encoders import load_encoder

    load_encoder(ENCODER)
    load_nli()


def similarity(text: str, other: str) -> float:
    """Return the cosine of two texts' vectors."""
    return float(_vector(text) @ _vector(other))


def contradicted_by(statement: str, sentences: Sequence[str]) -> str | None:
    """Return the sentence nearest to a statement, if they clash and no other near one agrees.

    A source can give a rule and its exception, and a statement may follow either.
    """
    texts = {plain(sentence): sentence for sentence in sentences}
    if any(statement in (text, text.rstrip(".")) for text in texts):
        return None
    cosines = {text: similarity(statement, text) for text in texts}
    near = sorted((text for text in texts if cosines[text] >= NEAR), key=lambda t: -cosines[t])
    if not near or not _clash(statement, near[0]):
        return None
    if any(infer(text, statement).entailment > 0.5 for text in near[1:MOST_COMPARED]):
        return None
    return texts[near[0]]


def _clash(statement: str, source: str) -> bool:
    return _swaps_a_number(statement, source) or infer(source, statement).contradiction > SURE


def _swaps_a_number(statement: str, source: str) -> bool:
    """Whether each has a number that the other lacks, between the same two words."""
    ours, theirs = all_numbers_in(statement), all_numbers_in(source)
    added = {n.neighbours for n in numbers_in(statement) if not n.is_among(theirs)}
    return any(n.neighbours in added for n in theirs if not n.is_among(ours))


@lru_cache(maxsize=8192)
def _vector(text: str) -> "Vectors":
    from evalcore.models.embedding.encoders import load_encoder

    vector: Vectors = load_encoder(ENCODER).encode([text])[0]
    return vector
