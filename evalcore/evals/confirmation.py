"""The statistics of the `confirmed` gate, which counts a change only if it repeats.

A case that passed every baseline trial and now fails, or the other way round, is run again until
one trial agrees with the baseline, or until enough have not. "Enough" comes from the baseline: a
beta distribution fitted to its cases' pass counts gives the chance that an unchanged case fails
that many times in a row, and the number is chosen to keep the run's false alarms rare.

A target that has become unreliable everywhere confirms no single case. An exact test of the first
trials catches that. Within each case, an unchanged target's passes are as likely to fall in the
baseline's trials as in this run's, so their number in this run is hypergeometric.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from evalcore.core.results import CaseResult
from evalcore.formats.baseline import Baseline, BaselineCase

FALSE_ALARMS = 0.005
"""The share of unchanged runs that each of the two tests may fail."""
MIN_REPEATS, USUAL_REPEATS, MAX_REPEATS = 3, 5, 15
"""A baseline of one trial shows no variation to fit, and gets the usual number."""
_NEGLIGIBLE = 1e-15


def needs_confirming(before: BaselineCase | None, now: CaseResult) -> bool:
    """Whether every trial of a case went the other way from the baseline, and that could count."""
    if before is None or not before.is_comparable_with(now):
        return False
    if now.is_flaky or now.status == before.status:
        return False
    if now.case.is_critical and not now.passed:
        return before.is_flaky  # A must-pass case that was steady gets no second chance.
    return not before.is_flaky


def is_confirmed(now: CaseResult) -> bool:
    """Whether all of a case's trials, with any confirming ones, have the same outcome."""
    trials = (*now.trials, *now.confirming_trials)
    return all(trial.status == now.status for trial in trials)


def repeats_to_confirm(baseline: Baseline) -> int:
    """Return how many more trials a changed case must repeat its new outcome in."""
    counts = [each.counts for each in baseline.outcomes if each.status != "error"]
    counts = [(passes, trials) for passes, trials in counts if trials > 1]
    if not counts:
        return USUAL_REPEATS
    if all(passes in (0, trials) for passes, trials in counts):
        return MIN_REPEATS
    alpha, beta = _fit_beta(counts)
    steady = Counter(trials for passes, trials in counts if passes == trials)

    def false_alarms(repeats: int) -> float:
        """The expected number of unchanged, steady cases that fail once and then every repeat."""
        return sum(
            cases * math.prod((beta + k) / (alpha + trials + beta + k) for k in range(repeats + 1))
            for trials, cases in steady.items()
        )

    enough = (n for n in range(MIN_REPEATS, MAX_REPEATS) if false_alarms(n) <= FALSE_ALARMS)
    return next(enough, MAX_REPEATS)


def _fit_beta(counts: Sequence[tuple[int, int]]) -> tuple[float, float]:
    """Fit a beta distribution to the cases' chances of passing, by the method of moments."""
    mean = fmean(passes / trials for passes, trials in counts)
    both_pass = fmean(math.comb(passes, 2) / math.comb(trials, 2) for passes, trials in counts)
    correlation = min(0.99, max(0.01, (both_pass - mean**2) / (mean * (1 - mean))))
    size = 1 / correlation - 1
    return mean * size, (1 - mean) * size


def fall_p_value(cases: Sequence[tuple[BaselineCase, CaseResult]]) -> float:
    """Return the chance that an unchanged target passes as few of this run's first trials."""
    chances, observed = {0: 1.0}, 0
    for before, now in cases:
        (earlier_passes, earlier_trials), trials = before.counts, len(now.trials)
        passes, total = earlier_passes + now.passes, earlier_trials + trials
        if passes in (0, total):
            continue
        observed += now.passes
        own = {
            k: math.comb(passes, k)
            * math.comb(total - passes, trials - k)
            / math.comb(total, trials)
            for k in range(min(passes, trials) + 1)
        }
        combined: dict[int, float] = {}
        for so_far, chance in chances.items():
            for k, own_chance in own.items():
                combined[so_far + k] = combined.get(so_far + k, 0.0) + chance * own_chance
        chances = {k: chance for k, chance in combined.items() if chance > _NEGLIGIBLE}
    return min(1.0, math.fsum(chance for k, chance in chances.items() if k <= observed))
