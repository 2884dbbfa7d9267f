"""The check that an answer agrees with the reference, in whatever words."""

from functools import partial

from pydantic import JsonValue

from evalcore.models.nli import PACKAGES, prepare_nli
from evalcore.scoring.factual.contradictions import contradicted_by
from evalcore.scoring.factual.sentences import (
    declines,
    is_refusal,
    plain,
    sentences_in,
    statement_in,
    statements_in,
)
from evalcore.scoring.scorer import Mark, Scorer, ScoringContext
from evalcore.scoring.similarity import Embedding, cosine_of
from evalcore.text import shorten

SAME_SUBJECT, SAME_POINT = 0.5, 0.8
"""The cosines from which two answers are about the same thing, and two sentences can clash."""
ENCODER = Embedding().model
QUOTED = 160


class Consistent(Scorer):
    """Passes an answer that is about what the reference is about, and contradicts nothing in it.

    It can't see a fact that is left out, or an added one that the reference doesn't speak of.
    """

    name = "consistent"
    packages = (*PACKAGES, *Embedding.packages)
    cause = "contradiction"
    uses_reference = True
    is_instant = False

    def prepare(self) -> None:
        prepare_nli("The consistent scorer")
        Embedding().prepare()

    async def score(self, ctx: ScoringContext) -> Mark:
        if not sentences_in(ctx.output):
            return Mark(0, "The answer is empty.")
        if is_refusal(ctx.case.expected_output):
            if any(map(declines, sentences_in(ctx.output))):
                return Mark(1, "It declines, as the reference does.")
            return Mark(0, "It does not decline, though the reference does.")
        if statements_in(ctx.case.expected_output) and not statements_in(ctx.output):
            return Mark(0, "It states nothing, though the reference does.", cause="off_topic")
        compare = partial(_compare, ctx.output, ctx.case.expected_output)
        return await ctx.models.in_thread(self.name, compare)


def _compare(answer: JsonValue, reference: JsonValue) -> Mark:
    cosine = cosine_of(_statements(answer), _statements(reference), ENCODER)
    if cosine < SAME_SUBJECT:
        why = f"It is about something other than the reference (similarity {cosine:.2f})."
        return Mark(0, why, cause="off_topic")
    theirs = sentences_in(reference)
    for sentence in statements_in(answer):
        source = contradicted_by(statement_in(sentence), theirs)
        if source and _is_same_point(sentence, source):
            said, known = shorten(sentence, QUOTED), shorten(source, QUOTED)
            why = f"It says “{said}”, but the reference says “{known}”."
            return Mark(0, why, unsupported=(sentence,))
    return Mark(1, "It is about the same thing as the reference, and contradicts nothing in it.")


def _is_same_point(one: str, other: str) -> bool:
    """Whether two sentences make the same point. The NLI model sees clashes between any others."""
    return cosine_of(plain(one), plain(other), ENCODER) >= SAME_POINT


def _statements(value: JsonValue) -> str:
    """Return an answer without its greetings and offers of help, unless that is all of it."""
    return " ".join(statements_in(value) or sentences_in(value))
