"""The check on the passages that a system retrieved."""

import re
from typing import Any, Self

from pydantic import Field

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Passage
from evalcore.core.text import count, folded, listing, shorten
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext

MIN_QUOTATION_WORDS = 4
"""The fewest words that are searched for within passages. Fewer could match by chance."""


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

    async def score(self, ctx: ScoringContext) -> Grade:
        returned = ctx.response.passages
        if not returned:
            return Grade(0, "The target returned no passages.")
        ranks = {name: rank_of(name, returned) for name in ctx.case.expected_passages}
        missed = [
            f"“{shorten(name, 60)}”" + (f" (ranked {rank})" if rank else "")
            for name, rank in ranks.items()
            if not rank or rank > (self.k or len(returned))
        ]
        if not missed:
            return Grade(1, "Every expected passage was retrieved.")
        among = (
            f"the first {self.k}" if self.k else f"the {count(len(returned), 'passage')} retrieved"
        )
        return Grade(1 - len(missed) / len(ranks), f"Not among {among}: {listing(missed, 5)}.")


def rank_of(expected: str, passages: list[Passage]) -> int | None:
    """Return the 1-based rank of the first passage that has this id, or has or quotes this text."""
    words = folded(expected).split()
    quotation = rf"(?<!\w){re.escape(' '.join(words))}(?!\w)"
    for rank, passage in enumerate(passages, 1):
        text = folded(passage.text).split()
        quoted = len(words) >= MIN_QUOTATION_WORDS and re.search(quotation, " ".join(text))
        if expected == passage.id or words == text or quoted:
            return rank
    return None
