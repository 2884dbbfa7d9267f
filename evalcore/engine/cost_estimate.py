"""What a run will roughly cost, before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcore.cases import Case
from evalcore.engine.targets import ModelTarget
from evalcore.models.chat.base import Reply, Request
from evalcore.models.chat.prices import cost_of, dollars
from evalcore.results import Spend
from evalcore.scoring.checks import checks_of
from evalcore.scoring.judge import Judge
from evalcore.scoring.judge_prompts import hosted_request, instructions
from evalcore.settings import Settings
from evalcore.text import count

BYTES_PER_TOKEN = 4
ANSWER_TOKENS = 300
VERDICT_TOKENS = 100


@dataclass(frozen=True)
class CostEstimate:
    """Supposes that nothing is cached and that the judge sees every case with a rubric."""

    target_calls: int
    judge_calls: int
    cost: float | None

    def __str__(self) -> str:
        calls = (
            f"{count(self.target_calls, 'call')} to the target, {self.judge_calls:,} to the judge"
        )
        if self.cost is None:
            return f"{calls}. The cost is unknown: add the model under [prices] in evalcore.toml."
        if self.cost == 0:
            return f"{calls}. evalcore calls no paid model."
        return f"{calls}. About {dollars(self.cost)}, if an answer has {ANSWER_TOKENS} tokens."


def estimate_cost(cases: Sequence[Case], target: object, settings: Settings) -> CostEstimate:
    """Only a model target has a cost that can be seen from here."""

    def price(model: str, request: Request, output_tokens: int) -> Spend:
        batched = settings.run.batch and model.startswith("anthropic:")
        reply = Reply("", request.length // BYTES_PER_TOKEN, output_tokens, batched=batched)
        return Spend(cost=cost_of(model, reply, settings.prices))

    spend, judge_calls = Spend(), 0
    answer, system = "x" * ANSWER_TOKENS * BYTES_PER_TOKEN, instructions(settings.judge)
    for case in cases:
        if isinstance(target, ModelTarget):
            spend += price(target.record.model, target.request(case), ANSWER_TOKENS)
        for check in checks_of(case, settings.judge, None).values():
            if isinstance(check, Judge) and settings.judge.model:
                judge_calls += 1
                request = hosted_request(check, case, answer, system, 0)
                spend += price(settings.judge.model, request, VERDICT_TOKENS)
    trials = settings.run.trials
    cost = None if spend.cost is None else spend.cost * trials
    return CostEstimate(len(cases) * trials, judge_calls * trials, cost)
