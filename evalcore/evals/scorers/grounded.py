"""The check that an answer's passages support it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from pydantic import PrivateAttr

from evalcore.core.cases import Case
from evalcore.core.settings import Share
from evalcore.core.text import count, shorten
from evalcore.evals.scorers.factual.judging import judge_claims
from evalcore.evals.scorers.factual.sentences import (
    declines,
    is_courtesy,
    sentences_in,
    statement_in,
    statements_in,
)
from evalcore.evals.scorers.factual.support import (
    PASS_MARK,
    Claim,
    Evidence,
    UnreadableError,
    check_claims,
    overall_support,
)
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext, ScoringError
from evalcore.models import nli, runtime
from evalcore.models.chat.base import is_local

REQUIREMENT = "Every factual claim in the output is supported by the passages or a tool's result."
NO_PASSAGES = "Neither the target nor the case gave a passage or a tool's result to support it."
NO_CLAIM = "The answer states nothing"
MAX_SENTENCES_SHOWN = 3
WEAK_SUPPORT = 0.25
"""A claim with less support is reported even in an answer that passes."""


class Grounded(Scorer):
    """Scores how well the passages and the tools' results support each claim of the answer.

    Local models decide, and a hosted judge, if the run has one, decides the doubtful claims. With
    `judge` true the judge decides every claim, and with `judge` false none.
    """

    name = "grounded"
    packages = runtime.PACKAGES
    cause = "unsupported_claim"

    judge: bool | None = None
    pass_mark: Share = PASS_MARK
    _judges_doubts: bool = PrivateAttr(False)

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        defaults = {"pass_mark": 1.0} if settings.get("judge") else {}
        scorer = super().build(label, defaults | settings, case, setup)
        scorer._judges_doubts = scorer.judge is None and setup.has_hosted_judge
        return scorer

    @property
    def requirement(self) -> str:
        return REQUIREMENT if self.judge or self._judges_doubts else ""

    def prepare(self) -> None:
        if not self.judge:
            nli.ENGLISH_MODEL.load()

    async def score(self, ctx: ScoringContext) -> Grade:
        sentences, evidence = sentences_in(ctx.output), Evidence.of(ctx.case, ctx.response)
        if not sentences:
            return Grade(0, "The answer is empty.")
        if self.judge:
            claims = await judge_claims(ctx, sentences, evidence)
        elif evidence.passages:
            claims = await self._check_locally_first(ctx, sentences, evidence)
        else:
            claims = [Claim(each, 0) for each in statements_in(ctx.output)]
        if not claims:
            return _grade_without_claims(ctx.case, evidence)
        if not evidence.passages:
            return _grade(0, NO_PASSAGES, {claim.sentence: "" for claim in claims})
        if self.judge:
            supported = sum(not claim.fault for claim in claims)
            who = "A small local model" if is_local(ctx.models.judge.model or "") else "The judge"
            summary = f"{who} found support for {supported} of {count(len(claims), 'claim')}."
            return _grade(supported / len(claims), summary, _faults(claims))
        if faults := _faults(claims):
            return _grade(0, "The answer has a claim that the passages don't support.", faults)
        score = overall_support(claims)
        needed = self.pass_mark if score < self.pass_mark else WEAK_SUPPORT
        weak = {c.sentence: f"{c.support:.0%} supported" for c in claims if c.support < needed}
        return _grade(score, f"Its claims are {score:.0%} supported.", weak)

    async def _check_locally_first(
        self, ctx: ScoringContext, sentences: Sequence[str], evidence: Evidence
    ) -> list[Claim]:
        """Check the claims with local models, and let any hosted judge decide the doubtful ones."""
        try:
            claims = await ctx.models.in_thread(
                self.name, partial(check_claims, sentences, evidence)
            )
        except UnreadableError as error:
            if self._judges_doubts:
                return await judge_claims(ctx, sentences, evidence)
            raise ScoringError(f"{error} A hosted judge can decide it.") from None
        doubtful = [claim.sentence for claim in claims if claim.is_doubtful]
        if not (doubtful and self._judges_doubts):
            return claims
        sure = [claim for claim in claims if not claim.is_doubtful]
        return sure + await judge_claims(ctx, doubtful, evidence)


def _grade_without_claims(case: Case, evidence: Evidence) -> Grade:
    """Grade a refusal, a question or small talk, by whether the case calls for an answer.

    A system that declined everything would otherwise pass every case.
    """
    if reference := sentences_in(case.expected_output):
        if any(map(declines, reference)) or not any(map(statement_in, reference)):
            return Grade(1, f"{NO_CLAIM}, and the expected output gives no answer either.")
        return Grade(0, f"{NO_CLAIM}, though the case expects an answer.")
    if all(map(is_courtesy, sentences_in(case.input))):
        return Grade(1, f"{NO_CLAIM}, and the input is only small talk.")
    if evidence.passages or case.expected_passages:
        return Grade(
            0,
            f"{NO_CLAIM}, though there are passages to answer from. If that is right, give the "
            "case an expected output that declines.",
        )
    return Grade(1, f"{NO_CLAIM}, and there are no passages to answer from.")


def _faults(claims: Sequence[Claim]) -> dict[str, str]:
    """Map each sentence that has a fault to the first of its faults."""
    faults: dict[str, str] = {}
    for claim in claims:
        if claim.fault:
            faults.setdefault(claim.sentence, claim.fault)
    return faults


def _grade(score: float, summary: str, unsupported: dict[str, str]) -> Grade:
    """Build a grade whose reason quotes the first few unsupported sentences, each with why."""
    named = [
        f"“{shorten(sentence, 160)}”" + (f" ({why})" if why else "")
        for sentence, why in list(unsupported.items())[:MAX_SENTENCES_SHOWN]
    ]
    if len(unsupported) > MAX_SENTENCES_SHOWN:
        named.append(f"and {count(len(unsupported) - MAX_SENTENCES_SHOWN, 'more sentence')}")
    reason = f"{summary} Not supported: {'; '.join(named)}." if named else summary
    return Grade(score, reason, unsupported=tuple(unsupported))
