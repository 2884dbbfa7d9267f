"""The check that an answer's passages support it."""

from functools import partial
from typing import Any, Self

from evalcore.core.cases import Case
from evalcore.core.settings import Share
from evalcore.core.text import count, shorten
from evalcore.evals.scorers.factual.claims import judge_claims
from evalcore.evals.scorers.factual.sentences import (
    declines,
    is_courtesy,
    sentences_in,
    statement_in,
)
from evalcore.evals.scorers.factual.support import PASS_MARK, Evidence, Findings, find_support
from evalcore.evals.scorers.scorer import Grade, Scorer, ScorerSetup, ScoringContext
from evalcore.models.nli import PACKAGES, prepare_nli

REQUIREMENT = "Every factual claim in the output is supported by the passages or a tool's result."
NO_PASSAGES = "Neither the target nor the case gave a passage or a tool's result to support it."
NO_CLAIM = "The answer states nothing"
MAX_SENTENCES_SHOWN = 3


class Grounded(Scorer):
    """Scores how well the passages and the tools' results support the answer.

    Without `judge`, word overlap and a small local model decide. With `judge`, every claim must be
    supported unless `pass_mark` is given.
    """

    name = "grounded"
    packages = PACKAGES
    cause = "unsupported_claim"
    is_instant = False

    judge: bool = False
    pass_mark: Share = PASS_MARK

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        scorer = super().build(label, settings, case, setup)
        if scorer.judge and "pass_mark" not in settings:
            return scorer.model_copy(update={"pass_mark": 1.0})
        return scorer

    @property
    def requirement(self) -> str:
        return REQUIREMENT if self.judge else ""

    def prepare(self) -> None:
        if not self.judge:
            prepare_nli("The grounded scorer")

    async def score(self, ctx: ScoringContext) -> Grade:
        sentences, evidence = sentences_in(ctx.output), Evidence.of(ctx.case, ctx.response)
        if not sentences:
            return Grade(0, "The answer is empty.")
        if self.judge:
            findings = await judge_claims(ctx, sentences, evidence)
        else:
            findings = await ctx.models.in_thread(
                self.name, partial(find_support, sentences, evidence, self.pass_mark)
            )
        if findings is None:
            return _grade_without_claims(ctx.case, evidence)
        at_fault = {each.sentence for each in findings.unsupported}
        unsupported = tuple(each for each in dict.fromkeys(sentences) if each in at_fault)
        if not evidence.passages:
            return Grade(
                0, _format_reason(NO_PASSAGES, dict.fromkeys(unsupported, "")), (), unsupported
            )
        return Grade(
            findings.score,
            _format_reason(findings.summary, _explanations(findings)),
            unsupported=unsupported,
        )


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


def _explanations(findings: Findings) -> dict[str, str]:
    """Map each unsupported sentence to the first explanation of why it is unsupported."""
    explanations: dict[str, str] = {}
    for each in findings.unsupported:
        explanations.setdefault(each.sentence, each.why)
    return explanations


def _format_reason(summary: str, explanations: dict[str, str]) -> str:
    """Append the first few unsupported sentences, with their explanations, to a summary."""
    if not explanations:
        return summary
    named = [
        f"“{shorten(sentence, 160)}”" + (f" ({why})" if why else "")
        for sentence, why in list(explanations.items())[:MAX_SENTENCES_SHOWN]
    ]
    if len(explanations) > MAX_SENTENCES_SHOWN:
        named.append(f"and {count(len(explanations) - MAX_SENTENCES_SHOWN, 'more sentence')}")
    return f"{summary} Not supported: {'; '.join(named)}."
