"""Whether each criterion's corrected interval holds the truth, on MTRAG (Katsis et al. 2025).

The data has a judge only for faithfulness. Simple rules stand in for the others, so that the
criteria disagree with each other, as the sampling design must allow for.
"""

import json
import random
from collections import Counter
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

from benchmarks.datasets import FOLDER, print_table
from evalcore.core.text import words_in
from evalcore.workspace.audits.estimates import Labelled, sample_of
from evalcore.workspace.audits.items import Judgement
from evalcore.workspace.audits.labels import allocate_draws
from evalcore.workspace.store.tables import ItemRow

LABELS, SAMPLES, PASS_FROM = 50, 1000, 3
Row = dict[str, Any]

JUDGES: dict[str, Callable[[Row], bool]] = {
    "faithfulness": lambda row: row["ragas_faithfulness"] >= 0.5,
    "completeness": lambda row: (
        3 * len(_shared(row, "reference")) >= len(words_in(row["reference"]))
    ),
    "appropriateness": lambda row: bool(_shared(row, "input")),
    "naturalness": lambda row: len(row["output"]) <= 1200,
}


def _shared(row: Row, field: str) -> set[str]:
    return words_in(row["output"]) & words_in(row[field])


def _word(passes: bool) -> str:
    return "pass" if passes else "fail"


def judgements(rows: list[Row], items: list[ItemRow], criterion: str) -> list[Judgement]:
    """Give each answer its judge's verdict, and people's by their median rating."""
    truths = (_word(median(row["ratings"][criterion].values()) >= PASS_FROM) for row in rows)
    return [
        Judgement(item, criterion, _word(JUDGES[criterion](row)), None, "", None, {}, None, truth)
        for row, item, truth in zip(rows, items, truths, strict=True)
    ]


def draw(items: list[ItemRow], seed: int) -> list[int]:
    """Draw a sample's keys as an audit does, by the verdict on the whole output."""
    sizes, chance = Counter(item.verdict for item in items), random.Random(seed)
    wanted = Counter(allocate_draws(dict(sorted(sizes.items())), {}, LABELS))
    keys = {verdict: [item.key for item in items if item.verdict == verdict] for verdict in wanted}
    return [key for verdict in wanted for key in chance.sample(keys[verdict], wanted[verdict])]


def main() -> None:
    every = map(json.loads, (FOLDER / "mtrag.jsonl").read_text("utf-8").splitlines())
    rows = [row for row in every if row["ragas_faithfulness"] is not None]
    items = [
        ItemRow(
            key=key, family=str(key), verdict=_word(all(judge(row) for judge in JUDGES.values()))
        )
        for key, row in enumerate(rows)
    ]
    table = []
    for criterion in JUDGES:
        own, held = judgements(rows, items, criterion), []
        truth = fmean(each.final == "pass" for each in own)
        for seed in range(SAMPLES):
            rate = sample_of(
                own, [Labelled(own[key], 1) for key in draw(items, seed)]
            ).corrected_rate()
            held.append(rate.low - 1e-9 <= truth <= rate.high + 1e-9)
        table.append((criterion, f"{truth:.1%}", f"{fmean(held):.1%}"))
    print_table(("Criterion", "True rate", "Held it"), table)
    print(f"\n{SAMPLES:,} seeded samples of {LABELS} of {len(rows)} answers.")


if __name__ == "__main__":
    main()
