"""The check on the passages that a system retrieved."""

import re
from typing import Any, Self

from pydantic import Field

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Passage
from evalcore.core.text import count, folded, listing, shorten
from evalcore.evals.scorers.scorer import Mark, Scorer, ScorerSetup, ScoringContext

QUOTATION_WORDS = 4
"""A text this long is looked for inside passages. A shorter one could be there by chance."""


class Retrieval(Scorer):
    """Scores the share of `expected_passages` that the target returned, among its first `k`."""

    name = "retrieval"
    cause = "missed_passage"
    stage = "retrieval"

    k: int | None = Field(None, ge=1)

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        if not case.expected_passages:
            raise InputError("the retrieval scorer needs expected_passages")
        return super().build(label, settings, case, setup)

    async def score(self, ctx: ScoringContext) -> Mark:
        returned = ctx.response.passages
        if not returned:
            return Mark(0, "The target returned no passages.")
        ranks = {name: rank_of(name, returned) for name in ctx.case.expected_passages}
        missed = [
            f"“{shorten(name, 60)}”" + (f" (ranked {rank})" if rank else "")
            for name, rank in ranks.items()
            if not rank or rank > (self.k or len(returned))
        ]
        if not missed:
            return Mark(1, "Every expected passage was retrieved.")
        among = (
            f"the first {self.k}" if self.k else f"the {count(len(returned), 'passage')} retrieved"
        )
        return Mark(1 - len(missed) / len(ranks), f"Not among {among}: {listing(missed, 5)}.")


def rank_of(expected: str, passages: list[Passage]) -> int | None:
    """Return the place, from 1, of the first passage with this id or text."""
    words = folded(expected).split()
    quotation = rf"(?<!\w){re.escape(' '.join(words))}(?!\w)"
    for rank, passage in enumerate(passages, 1):
        text = folded(passage.text).split()
        quoted = len(words) >= QUOTATION_WORDS and re.search(quotation, " ".join(text))
        if expected == passage.id or words == text or quoted:
            return rank
    return None
