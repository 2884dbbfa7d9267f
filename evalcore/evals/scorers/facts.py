"""The checks that an answer conveys key facts: those of its case, or those of its reference."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any, Self

from evalcore.core.cases import Case, Fact
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, count, shorten
from evalcore.evals.scorers.factual.judging import judge_facts
from evalcore.evals.scorers.factual.key_facts import key_facts
from evalcore.evals.scorers.factual.matching import Answer, Match
from evalcore.evals.scorers.factual.sentences import declines, is_refusal, sentences_in
from evalcore.evals.scorers.factual.support import Evidence, UnreadableError, check_claims
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext
from evalcore.models import runtime

MAX_QUOTE_LENGTH = 160


class Facts(Scorer):
    """Scores the share of the case's `expected_facts` that the answer states, in any words.

    With `partial`, a fact that is partly there counts in part, which suits an explanation's
    sentences, and a direct contradiction of any scores 0. A hosted judge, if the run has one,
    decides the facts that matching doesn't find.
    """

    name = "facts"
    cause = "missing_fact"

    partial: bool = False
    judge: bool = True

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        if not case.expected_facts:
            raise InputError("the facts scorer needs expected_facts")
        scorer = super().build(label, settings, case, setup)
        return scorer.model_copy(update={"judge": scorer.judge and setup.has_hosted_judge})

    @property
    def requirement(self) -> str:
        return "The output conveys the case's key facts." if self.judge else ""

    async def score(self, ctx: ScoringContext) -> Grade:
        facts, answer = ctx.case.expected_facts, Answer(as_text(ctx.case.input), ctx.output)
        matches = [answer.match(fact.wordings) for fact in facts]
        grade = _grade(facts, matches, is_partial=self.partial)
        if not (self.judge and answer.statements) or (grade.score or 0) >= self.pass_mark:
            return grade
        unfound = [index for index, match in enumerate(matches) if match.outcome != "stated"]
        verdicts = await judge_facts(ctx, [facts[index].wordings for index in unfound])
        for index, verdict in zip(unfound, verdicts, strict=True):
            matches[index] = verdict
        return _grade(facts, matches, is_partial=self.partial)


class Consistent(Scorer):
    """Passes an answer that states the reference's key facts, and contradicts nothing in it.

    It finds those facts anew in each run, with models. `facts` needs none, and people can edit it.
    """

    name = "consistent"
    packages = runtime.PACKAGES
    cause = "contradiction"
    uses_reference = True

    async def score(self, ctx: ScoringContext) -> Grade:
        if not sentences_in(ctx.output):
            return Grade(0, "The answer is empty.")
        if is_refusal(ctx.case.expected_output):
            if any(map(declines, sentences_in(ctx.output))):
                return Grade(1, "It declines, as the reference does.")
            return Grade(0, "It does not decline, though the reference does.")
        return await ctx.models.in_thread(self.name, partial(_grade_consistency, ctx))


def _grade_consistency(ctx: ScoringContext) -> Grade:
    question, reference = as_text(ctx.case.input), as_text(ctx.case.expected_output)
    key, answer = key_facts(question, reference), Answer(question, ctx.output)
    facts = [Fact(fact=each) for each in key.facts or sentences_in(reference)]
    matches = [answer.match(fact.wordings) for fact in facts]
    stated = _grade(facts, matches, is_partial=key.threshold < 1)
    is_stated = (stated.score or 0) >= key.threshold
    try:
        claims = check_claims(sentences_in(ctx.output), Evidence((reference,)))
    except UnreadableError:
        claims = []  # Whether it states the facts is all that can be told.
    for claim in claims:
        if claim.contradicted_by:
            said, known = _quoted(claim.sentence), _quoted(claim.contradicted_by)
            why = f"It says {said}, but the reference says {known}."
            return Grade(0, why, unsupported=(claim.sentence,))
    if not is_stated:
        return Grade(0, stated.reason, cause="missing_fact")
    return Grade(1, "It states the reference's key facts, and contradicts nothing in it.")


def _grade(facts: Sequence[Fact], matches: Sequence[Match], *, is_partial: bool) -> Grade:
    """Score the facts' matches. The reason quotes the sentence that states or contradicts each."""
    stated = sum(match.outcome == "stated" for match in matches)
    score = fmean(match.credit for match in matches) if is_partial else stated / len(matches)
    if is_partial and any(match.is_direct for match in matches):
        score = 0.0
    problems_first = sorted(
        zip(facts, matches, strict=True), key=lambda m: m[1].outcome == "stated"
    )
    lines = [
        f"{_quoted(fact.fact)} is {match.outcome}"
        + (f": {_quoted(match.sentence)}." if match.sentence else ".")
        for fact, match in problems_first
    ]
    summary = [f"It states {stated} of {count(len(facts), 'fact')}."] if len(facts) > 1 else []
    contradicting = [m.sentence for m in matches if m.outcome == "contradicted" and m.sentence]
    return Grade(
        score,
        " ".join([*summary, *lines]),
        unsupported=tuple(dict.fromkeys(contradicting)),
        cause="contradiction" if contradicting else None,
    )


def _quoted(text: str) -> str:
    return f"“{shorten(text, MAX_QUOTE_LENGTH)}”"
