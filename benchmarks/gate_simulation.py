"""How often each gate raises a false alarm, and how often it catches a regression.

There are 200 cases in 5 categories, with one trial each and none that must pass: 80% always pass,
15% pass with probability 0.6, and 5% always fail. A regression breaks 20 of those that always
passed. Each seed deals the cases into categories and draws a new baseline. There is no threshold.
"""

import argparse
import random
from collections import Counter
from datetime import UTC, datetime
from typing import get_args

from benchmarks.datasets import print_table
from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.results import CaseResult, Provenance, Results, TargetRecord, Trial
from evalcore.core.settings import GateRule, GateSettings
from evalcore.evals.gate import decide
from evalcore.formats.baseline import Baseline

CHANCES = [1.0] * 160 + [0.6] * 30 + [0.0] * 10
CATEGORIES, BROKEN = 5, 20
CASES = [
    Case(id=f"case-{n}", input=n, expected_output=n, category=f"category-{n % CATEGORIES}")
    for n in range(len(CHANCES))
]
RULES: tuple[GateRule, ...] = get_args(GateRule)
SYSTEMS = ("unchanged", "regressed")
PROVENANCE = Provenance(
    run_at=datetime(2000, 1, 1, tzinfo=UTC), target=TargetRecord(name="dice", model="dice")
)


def draw(chances: list[float], dice: random.Random) -> Results:
    trials = (Trial(status="pass" if dice.random() < chance else "fail") for chance in chances)
    cases = [CaseResult.of(case, [trial]) for case, trial in zip(CASES, trials, strict=True)]
    return Results.summarise(cases, PROVENANCE)


def simulate(seeds: int) -> Counter[tuple[GateRule, str]]:
    """Count the alarms of each rule on each system. Both rules see the same runs."""
    alarms: Counter[tuple[GateRule, str]] = Counter()
    for seed in range(seeds):
        dice = random.Random(seed)
        chances = dice.sample(CHANCES, len(CHANCES))
        broken = set(dice.sample([n for n, chance in enumerate(chances) if chance == 1], BROKEN))
        worse = [0.0 if n in broken else chance for n, chance in enumerate(chances)]
        baseline = Baseline.of(draw(chances, dice))
        for system, results in zip(SYSTEMS, (draw(chances, dice), draw(worse, dice)), strict=True):
            for rule in RULES:
                verdict = decide(results, GateSettings(threshold=0, rule=rule), baseline)
                alarms[rule, system] += verdict.outcome == "failed"
    return alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    seeds = parser.parse_args().seeds
    alarms = simulate(seeds)
    print_table(
        ("Gate", "False alarms", "Regressions caught"),
        [(rule, *(stats.rate(alarms[rule, s], range(seeds)) for s in SYSTEMS)) for rule in RULES],
    )
    print("\nTarget for the significant gate: at most 5% false alarms, at least 90% caught")


if __name__ == "__main__":
    main()
