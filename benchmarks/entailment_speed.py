"""Entailment pairs a second, against sentence-transformers' CrossEncoder with the same model.

The pairs are the passages and replies of BEGIN (Dziri et al. 2022). Both models are loaded and
warmed up before they are timed, and the two take turns, so that a busy machine slows both.
"""

import time
from collections import defaultdict

from sentence_transformers import CrossEncoder

from benchmarks.datasets import print_table
from benchmarks.grounded import labelled
from evalcore.core.text import as_text
from evalcore.models import nli

ROUNDS, ROUND_SIZE = 3, 96


def main() -> None:
    rows = labelled("begin_wow")
    pairs = list(dict.fromkeys((as_text(row["context"][0]), row["output"]) for row in rows))
    stock = CrossEncoder(nli.ENGLISH_MODEL.repository, revision=nli.ENGLISH_MODEL.revision)
    contenders = {"CrossEncoder": stock.predict, "evalcore": nli.infer}
    seconds: dict[str, float] = defaultdict(float)
    for predict in contenders.values():
        predict(pairs[-8:])
    for start in range(0, ROUNDS * ROUND_SIZE, ROUND_SIZE):
        for name, predict in contenders.items():
            began = time.perf_counter()
            predict(pairs[start : start + ROUND_SIZE])
            seconds[name] += time.perf_counter() - began
    speeds = [(name, f"{ROUNDS * ROUND_SIZE / each:.0f}") for name, each in seconds.items()]
    print_table(("Runtime", "Pairs a second"), speeds)


if __name__ == "__main__":
    main()
