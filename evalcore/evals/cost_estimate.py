"""What a run will roughly cost, before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.core.results import Spend
from evalcore.core.settings import Settings
from evalcore.evals.scenarios.model_user import user_request
from evalcore.evals.scorers.grader import apply
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import DryRun, ScorerSetup, ScoringContext
from evalcore.evals.targets import ModelTarget
from evalcore.models.chat.base import Reply, Request
from evalcore.models.chat.prices import cost_of
from evalcore.models.threads import run_sync

BYTES_PER_TOKEN = 4
ANSWER_TOKENS = 300
VERDICT_TOKENS = 100


@dataclass(frozen=True)
class CostEstimate:
    """A run's calls and cost in US dollars, assuming no cache hits and no skipped judge calls."""

    target_calls: int
    judge_calls: int
    cost: float | None
    simulator_calls: int = 0


def estimate_cost(cases: Sequence[Case], target: object, settings: Settings) -> CostEstimate:
    """Estimate a run's calls and cost. The target's cost is included only if it is a model."""
    spend, calls = Spend(), sum(case.expected_turns for case in cases)
    if isinstance(target, ModelTarget):
        steps = [
            request for c in cases for request in [target.request(c)] * target.expected_calls(c)
        ]
        spend = _price(target.record.model, steps, ANSWER_TOKENS, settings)
        calls = len(steps)
    requests = run_sync(_judge_requests(cases, settings)) if settings.judge.model else []
    spend += Spend(cost=judging_cost(requests, settings))
    turns: list[Request] = []
    if simulator := settings.simulator.model:
        for case, scenario in ((c, c.scenario) for c in cases if c.scenario is not None):
            halfway = scenario.logged_turns[: len(scenario.transcript) // 2]
            turns += [user_request(scenario, halfway)] * case.expected_turns
        spend += _price(simulator, turns, VERDICT_TOKENS, settings)
    trials = settings.run.trials
    cost = None if spend.cost is None else spend.cost * trials
    return CostEstimate(calls * trials, len(requests) * trials, cost, len(turns) * trials)


def judging_cost(requests: Sequence[Request], settings: Settings) -> float | None:
    """Estimate what the judge would charge for these requests, if its price is known."""
    return _price(settings.judge.model or "", requests, VERDICT_TOKENS, settings).cost


def _price(
    model: str, requests: Sequence[Request], output_tokens: int, settings: Settings
) -> Spend:
    """Estimate the requests' total cost. Price lookups are slow, so each size is priced once."""
    batched = settings.run.batch and model.startswith("anthropic:")
    sizes = [request.length // BYTES_PER_TOKEN for request in requests]
    replies = {size: Reply("", size, output_tokens, batched=batched) for size in sizes}
    costs = {size: cost_of(model, reply, settings.prices) for size, reply in replies.items()}
    return sum((Spend(cost=costs[size]) for size in sizes), Spend())


async def _judge_requests(cases: Sequence[Case], settings: Settings) -> list[Request]:
    """Return the first request that each check would send the judge, for a typical answer."""
    models, response = DryRun(settings.judge), Response("x" * ANSWER_TOKENS * BYTES_PER_TOKEN)
    for case in cases:
        for check in checks_of(case, ScorerSetup(settings.judge)).values():
            if check.uses_judge:
                await apply(check, ScoringContext(case, response, models))
    return models.requests
