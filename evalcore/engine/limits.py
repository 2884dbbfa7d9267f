"""The gate's limits on single figures: a mean score, the latency and the cost."""

from collections.abc import Iterator
from statistics import fmean

from evalcore.engine.reports.rates import duration
from evalcore.models.chat.prices import dollars
from evalcore.results import Results
from evalcore.settings import GateSettings


def exceeded(results: Results, settings: GateSettings) -> Iterator[str]:
    """Say which limits a run breaks."""
    means = _mean_scores(results) if settings.min_scores else {}
    for name, floor in settings.min_scores.items():
        if means.get(name, floor) < floor:
            yield f"The mean score of “{name}” is {means[name]:.4g}, below its floor of {floor:g}."
    if (most := settings.max_latency_ms) and (slow := results.latency_ms.get("p95", 0)) > most:
        yield f"The p95 latency is {duration(slow)}, above the limit of {duration(most)}."
    if (most := settings.max_cost_per_case) and (cost := cost_per_case(results) or 0) > most:
        yield f"An answer costs {dollars(cost)} on average, above the limit of {dollars(most)}."


def unmeasured(results: Results, settings: GateSettings) -> Iterator[str]:
    """Say which limits a run has no figure for. A filter may leave a score's cases out."""
    if not results.filtered_out:
        yield from _unused_floors(results, settings)
    if settings.max_latency_ms and not results.latency_ms:
        yield "The gate limits the latency, but none is recorded. Add the column latency_ms."
    if settings.max_cost_per_case and cost_per_case(results) is None:
        yield (
            "The gate limits the cost, but the target's is unknown. Add a model's price under "
            "[prices] in evalcore.toml, or have the target return cost_usd."
        )


def unapplied(results: Results, settings: GateSettings) -> Iterator[str]:
    """Say which floors a filtered run has no figure for, since the name may be misspelt."""
    if results.filtered_out:
        yield from _unused_floors(results, settings)


def cost_per_case(results: Results) -> float | None:
    """Return the mean cost of the target's answers that have one, cached ones too."""
    spends = [t.target_spend for case in results.cases for t in case.trials if t.answered]
    costs = [spend.cost or 0 for spend in spends if spend.cost or spend.input_tokens]
    return round(fmean(costs), 9) if costs and results.cost.target is not None else None


def _unused_floors(results: Results, settings: GateSettings) -> Iterator[str]:
    if settings.min_scores:
        for name in sorted(settings.min_scores.keys() - _mean_scores(results).keys()):
            yield f"The gate has a floor for “{name}”, but no case got that score."


def _mean_scores(results: Results) -> dict[str, float]:
    return results.criterion_means | results.scorer_means
