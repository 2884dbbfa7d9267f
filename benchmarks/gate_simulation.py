"""How often each gate raises a false alarm, and how often it catches a regression.

Each simulated target is a function that passes each case by a given chance. Every seed measures a
baseline of three trials and then makes one run, both through the `evalcore` command.
"""

import argparse
import io
import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from typer.main import get_command

from benchmarks.datasets import json_lines, print_table, scratch
from evalcore.cli import build
from evalcore.core import stats

Chances = list[float]
CATEGORIES, SMALL_CATEGORY = 5, 3
"""The first three cases are a category of their own, and the rest are dealt into five."""
_dice, _chances, _calls = random.Random(), Chances(), Counter[str]()


@cache
def tau_chances() -> Chances:
    """Return the share of its four trials in which GPT-4o solved each of τ-bench's 50 tasks."""
    rewards = defaultdict(list)
    for row in json_lines("tau_airline"):
        rewards[row["task"]].append(row["reward"])
    return [sum(each) / len(each) for each in rewards.values()]


def like_tau(dice: random.Random) -> Chances:
    """Draw chances from the beta distribution that has τ-bench's mean and spread.

    Its observed shares would be too kind: four passes in four don't make a task certain.
    """
    shares = tau_chances()
    mean = sum(shares) / len(shares)
    both = sum(share * (4 * share - 1) / 3 for share in shares) / len(shares)
    size = mean * (1 - mean) / (both - mean**2) - 1
    return [dice.betavariate(mean * size, (1 - mean) * size) for _ in shares]


def a_fifth_flaky(dice: random.Random) -> Chances:
    return dice.sample([1.0] * 75 + [0.6] * 20 + [0.0] * 5, 100)


def with_steady_category(chances: Callable[[random.Random], Chances]) -> Callable[..., Chances]:
    return lambda dice: [1.0] * SMALL_CATEGORY + chances(dice)


def break_category(chances: Chances) -> Chances:
    return [0.0] * SMALL_CATEGORY + chances[SMALL_CATEGORY:]


@dataclass(frozen=True)
class Target:
    name: str
    before: Callable[[random.Random], Chances]
    change: Callable[[Chances], Chances] = list


TARGETS = (
    Target("Unchanged: 80 cases at 97%", lambda dice: [0.97] * 80),
    Target("Unchanged: 100 cases, a fifth flaky", a_fifth_flaky),
    Target("Unchanged: 50 cases as flaky as τ-bench", like_tau),
    Target("3 steady cases break, beside τ-bench", with_steady_category(like_tau), break_category),
    Target("3 cases break, of 80 at 97%", lambda dice: [0.97] * 80, break_category),
    Target("100 cases fall from 97% to 80%", lambda dice: [0.97] * 100, lambda _: [0.8] * 100),
    Target("A deterministic router loses an intent", lambda dice: [1.0] * 100, break_category),
)


@dataclass(frozen=True)
class Outcome:
    failed: int
    calls_a_case: float


def answer(number: str) -> str:
    """The simulated target."""
    _calls["all"] += 1
    return "right" if _dice.random() < _chances[int(number)] else "wrong"


@cache
def _command() -> Callable[..., object]:
    return get_command(build())


def _evalcore(*arguments: str) -> int:
    """Run the command in this process, which spares its imports, and return the exit code."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        try:
            _command()([*arguments, "--json"])
        except SystemExit as end:
            if end.code in (0, 1):
                return int(end.code)
    raise RuntimeError(errors.getvalue())


def simulate(target: Target, rule: str, seeds: int) -> Outcome:
    """Count the runs that fail the gate, and the target's calls in them."""
    failed = calls = 0
    run = "run", "golden.json", "--target", f"python:{__spec__.name}:answer", "--concurrency", "1"
    with scratch() as folder, chdir(folder):
        for seed in range(seeds):
            _dice.seed(seed)
            _chances[:] = target.before(_dice)
            cases = [
                {"id": f"c{n}", "input": str(n), "expected_output": "right"}
                | {"category": "small" if n < SMALL_CATEGORY else f"large-{n % CATEGORIES}"}
                for n in range(len(_chances))
            ]
            Path("golden.json").write_text(json.dumps(cases))
            _evalcore(*run, "--trials", "3", "--out", "first.json")
            _evalcore("baseline", "first.json", "--out", "baseline.json")
            _chances[:] = target.change(_chances)
            _calls.clear()
            failed += _evalcore(*run, "--baseline", "baseline.json", "--gate", rule)
            calls += _calls["all"]
    return Outcome(failed, calls / seeds / len(_chances))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=["confirmed", "fixed", "significant"])
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    rows = []
    for rule in options.rules:
        for target in TARGETS:
            found = simulate(target, rule, options.seeds)
            rate = stats.rate(found.failed, range(options.seeds))
            rows.append((rule, target.name, rate, f"{found.calls_a_case:.2f}"))
    print_table(("Gate", "Target", "Runs that fail", "Calls a case"), rows)


if __name__ == "__main__":
    from benchmarks import gate_simulation  # The command imports the target by this name.

    gate_simulation.main()
