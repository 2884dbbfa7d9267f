"""What a check of an answer's support found, with or without a judge."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unsupported:
    """A sentence of the answer, as it is written, and why it lacks support."""

    sentence: str
    why: str


@dataclass(frozen=True)
class Findings:
    """An answer's score, a sentence on how it was reached, and the sentences at fault."""

    score: float
    summary: str
    unsupported: tuple[Unsupported, ...] = ()
