"""evalcore's BERTScore F1 against the authors' `bert-score` package, on the same pairs.

That package needs transformers 4, so it is installed into a scratch folder and run in a process of
its own. The pairs are answers and references from NQ301 (Kamalloo et al. 2023), and awkward texts.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.datasets import FOLDER, print_table, scratch
from evalcore.evals.scorers.similarity import BERTSCORE_LAYERS, BertScore

MODELS = (
    "FacebookAI/roberta-large",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
)
ROWS = 40
AWKWARD = [
    ("Your refund arrives within five days.", "We will pay you back in under a week."),
    ("Your refund arrives within five days.", "Charge the battery indoors."),
    ("退款 café 🙂", "Refund at the cafe"),
    ("  Two\nlines,  spaced ", "two lines"),
    ("long " * 600, "long"),
]
REFERENCE = """
import json, sys
from bert_score import score
from bert_score.utils import model2layers

model, pairs = json.load(sys.stdin)
outputs, references = map(list, zip(*pairs))
layer = model2layers[model.partition("/")[2]]
f1 = score(outputs, references, model_type=model, num_layers=layer, batch_size=1)[2]
print(json.dumps(f1.tolist()))
"""


def install(folder: Path) -> None:
    """torch and pandas are shared with this environment."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-warn-conflicts", "--target", folder]
    subprocess.run([*pip, "transformers<5", "matplotlib"], check=True)
    subprocess.run([*pip, "--no-deps", "bert-score==0.3.13"], check=True)


def theirs(model: str, pairs: list[tuple[str, str]], folder: Path) -> list[float]:
    done = subprocess.run(
        [sys.executable, "-c", REFERENCE],
        input=json.dumps([model, pairs]),
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return list(json.loads(done.stdout))


def ours(model: str, pairs: list[tuple[str, str]]) -> list[float]:
    scorer = BertScore(model=model)
    return [scorer.compare(output, reference).score or 0 for output, reference in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--installed", type=Path, help="a folder that holds bert-score already")
    options = parser.parse_args()
    with (FOLDER / "nq301.csv").open(encoding="utf-8", newline="") as file:
        answers = [(row["output"], row["reference"]) for row in csv.DictReader(file)]
    pairs, rows = AWKWARD + answers[:: len(answers) // ROWS][:ROWS], []
    with scratch() as folder:
        if not options.installed:
            install(folder)
        for model in options.models:
            both = zip(
                theirs(model, pairs, options.installed or folder), ours(model, pairs), strict=True
            )
            gap = max(abs(a - b) for a, b in both)
            rows.append((model, BERTSCORE_LAYERS[model], len(pairs), f"{gap:.1e}"))
    print_table(("Model", "Layer", "Pairs", "Largest difference in F1"), rows)


if __name__ == "__main__":
    main()
