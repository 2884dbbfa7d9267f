"""How often the corrected interval holds the true pass rate, and how wide it is, with 50 labels."""

import csv
import random
from collections import Counter
from functools import cache
from statistics import fmean

from benchmarks.datasets import FOLDER, print_table
from evalcore.core import stats
from evalcore.workspace.audits.estimates import Sample, Stratum
from evalcore.workspace.audits.labels import allocate_draws
from evalcore.workspace.audits.report import trust

LABELS, SAMPLES = 50, 2000

corrected, advice_on = cache(Sample.corrected_rate), cache(trust)

Population = list[tuple[str, bool]]
"""Each item's verdict, and whether people pass it."""


def rows(name: str) -> list[dict[str, str]]:
    with (FOLDER / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def simulated(true_rate: float, sensitivity: float, specificity: float, size: int) -> Population:
    good = round(true_rate * size)
    right, caught = round(sensitivity * good), round(specificity * (size - good))
    cells = {("pass", True): right, ("fail", True): good - right}
    cells |= {("fail", False): caught, ("pass", False): size - good - caught}
    return list(Counter(cells).elements())


def draw(population: Population, chance: random.Random) -> Sample:
    sizes = Counter(verdict for verdict, _ in population)
    wanted = Counter(allocate_draws(dict(sorted(sizes.items())), {}, LABELS))

    def stratum(name: str) -> Stratum:
        passes = sum(chance.sample([good for v, good in population if v == name], wanted[name]))
        return Stratum(sizes[name], passes, wanted[name] - passes)

    return Sample(stratum("pass"), stratum("fail"))


def measure(population: Population) -> list[str]:
    truths = [good for _, good in population]
    truth, held, widths, plain, findings = fmean(truths), [], [], [], Counter[str]()
    for seed in range(SAMPLES):
        chance = random.Random(seed)
        sample = draw(population, chance)
        rate, wilson = (corrected(sample), stats.share(sum(chance.sample(truths, LABELS)), LABELS))
        held.append(rate.low - 1e-9 <= truth <= rate.high + 1e-9)
        widths.append(rate.high - rate.low)
        plain.append(wilson.high - wilson.low)
        findings[advice_on(sample).finding] += 1
    advice = (f"{findings[name] / SAMPLES:.0%}" for name in ("trust", "distrust"))
    return [f"{truth:.1%}", f"{fmean(held):.1%}", f"{fmean(widths) / fmean(plain):.3f}", *advice]


def main() -> None:
    chatgpt = [row for row in rows("llmbar.csv") if "chatgpt" in row["judge_name"].lower()]
    populations = {
        "NQ301, GPT-4": [
            (r["judge_verdict"], r["human_label"] == "pass") for r in rows("nq301.csv")
        ],
        "LLMBar, ChatGPT": [
            ("pass" if r["judge_verdict"] == "1" else "fail", r["human_label"] == "1")
            for r in chatgpt
        ],
    }
    for sensitivity, specificity in ((0.98, 0.9), (0.95, 0.8), (0.9, 0.5), (1.0, 0.0)):
        for size in (200, 2000):
            name = (
                f"{size:,} simulated; passes {sensitivity:.0%} of good, fails "
                f"{specificity:.0%} of bad"
            )
            populations[name] = simulated(0.95, sensitivity, specificity, size)
    header = "Verdicts", "True rate", "Held it", "Width against Wilson", "Trust", "Do not trust"
    print_table(header, ([name, *measure(each)] for name, each in populations.items()))
    print(f"\n{SAMPLES:,} seeded samples of {LABELS} labels.")
    print("Labels by the annotators of NQ301 (Kamalloo et al. 2023) and LLMBar (Zeng et al. 2024).")


if __name__ == "__main__":
    main()
