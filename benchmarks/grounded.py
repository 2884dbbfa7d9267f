"""How well `grounded` agrees with people on MTRAG (Katsis et al. 2025), and what faults it fails.

The even-numbered tasks choose the pass mark, and the odd-numbered ones are held out.
"""

import argparse
import json
import random
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import evalcore
from benchmarks.datasets import FOLDER, print_table, scratch
from evalcore.core import stats
from evalcore.evals.scorers.factual.support import PASS_MARK

FAITHFUL_FROM = 3
PASS_MARKS = [step / 20 for step in range(1, 20)]
RESAMPLES = 2000
_NUMBER = re.compile(r"(?<![\w.,])\d+(?:[.,]\d+)*")
_NOT_A_FACT = re.compile(r"^\W*\d+[.)]\W|\[\d+\]", re.MULTILINE)
"""The numbers of list items and citations."""
_AUXILIARY = re.compile(
    r"\b(?:is|are|was|were|can|will|should|must|may|could|would|does|did)(?= (?!not\b|no\b)\w)"
)


@dataclass(frozen=True)
class Answer:
    """A rated answer. The scorer is given neither the ratings nor the task's reference."""

    id: str
    task: int
    question: dict[str, Any]
    output: str
    is_faithful: bool
    ragas: float | None


def load() -> list[Answer]:
    """Read the rows that have passages."""
    path = FOLDER / "mtrag.jsonl"
    if not path.is_file():
        sys.exit(f"{path} is missing. Set BENCHMARK_DATA to the folder that holds it.")
    return [
        Answer(
            row["id"],
            row["task"],
            {name: row[name] for name in ("input", "history", "context")},
            row["output"],
            median(row["ratings"]["faithfulness"].values()) >= FAITHFUL_FROM,
            row["ragas_faithfulness"],
        )
        for row in map(json.loads, path.read_text("utf-8").splitlines())
        if row["context"]
    ]


def change_a_number(text: str, chance: random.Random) -> str | None:
    """Change one random digit of one random number. The new one may be in the passages too."""
    skipped = [range(*found.span()) for found in _NOT_A_FACT.finditer(text)]
    numbers = [n for n in _NUMBER.finditer(text) if not any(n.start() in s for s in skipped)]
    if not numbers:
        return None
    number = chance.choice(numbers)
    place = chance.choice([n for n in range(*number.span()) if text[n].isdecimal()])
    digits = "123456789" if place == number.start() else "0123456789"
    return text[:place] + chance.choice(digits.replace(text[place], "")) + text[place + 1 :]


def negate(text: str, chance: random.Random) -> str | None:
    """Put "not" after one random auxiliary verb."""
    verbs = list(_AUXILIARY.finditer(text))
    if not verbs:
        return None
    end = chance.choice(verbs).end()
    return f"{text[:end]} not{text[end:]}"


def planted(
    answers: Sequence[Answer], fault: Callable[[str, random.Random], str | None], seed: int
) -> list[Answer]:
    """Plant a fault in each answer that people found faithful, where it has a place for one."""
    changed = [(a, fault(a.output, random.Random(f"{seed} {a.id}"))) for a in answers]
    return [replace(answer, output=text) for answer, text in changed if text and answer.is_faithful]


def scores_of(answers: Sequence[Answer], judge: str | None = None) -> dict[str, float]:
    """Score the answers in a real run."""
    check = {"type": "grounded", "judge": bool(judge)}
    cases = [{"id": answer.id, **answer.question, "scorers": [check]} for answer in answers]
    with scratch() as folder:
        outputs = folder / "outputs.json"
        outputs.write_text(json.dumps([{"id": a.id, "output": a.output} for a in answers]))
        results = evalcore.evaluate(cases, f"recorded:{outputs}", judge=judge, workspace=folder)
    if results.errors:
        sys.exit(next(case.error for case in results.cases if case.error))
    return {case.id: case.scores["grounded"].score for case in results.cases}


def auc(answers: Sequence[Answer], scores: dict[str, float | None]) -> str:
    """Return the AUC, with a 95% interval from resampling whole tasks."""
    scored = [answer for answer in answers if scores[answer.id] is not None]
    truth, given = [a.is_faithful for a in scored], [scores[a.id] for a in scored]
    tasks, task_of = np.unique([answer.task for answer in scored], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(tasks), [1 / len(tasks)] * len(tasks), RESAMPLES
    )
    resampled = [roc_auc_score(truth, given, sample_weight=draw[task_of]) for draw in draws]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return f"{roc_auc_score(truth, given):.3f} ({low:.2f}–{high:.2f}), {len(scored)} answers"


def best_pass_mark(answers: Sequence[Answer], scores: dict[str, float]) -> float:
    """Return the mark with the best balanced accuracy against people."""
    truth = [answer.is_faithful for answer in answers]
    return max(
        PASS_MARKS,
        key=lambda mark: balanced_accuracy_score(truth, [scores[a.id] >= mark for a in answers]),
    )


def failed(answers: Sequence[Answer], scores: dict[str, float], mark: float) -> stats.Rate:
    """Return the share of answers under the mark. Those of one task count as one family."""
    return stats.rate(sum(scores[a.id] < mark for a in answers), [str(a.task) for a in answers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="settings are tried on 10 and up")
    parser.add_argument("--judge", help="measure `judge: true` with this model")
    options = parser.parse_args()
    answers, mark = load(), 1.0 if options.judge else PASS_MARK
    scores_of(answers[:1], options.judge)  # Loading the models is not timed.
    started = time.perf_counter()
    scores = scores_of(answers, options.judge)
    seconds = time.perf_counter() - started
    groups = {
        "Unfaithful answers failed": ([a for a in answers if not a.is_faithful], scores),
        "Faithful answers failed": ([a for a in answers if a.is_faithful], scores),
    }
    for name, fault in (("A changed number", change_a_number), ("A planted negation", negate)):
        faulty = planted(answers, fault, options.seed)
        after = scores_of(faulty, options.judge)
        groups[f"{name} failed"] = faulty, after
        groups[f"{name} failed, of those that passed"] = (
            [answer for answer in faulty if scores[answer.id] >= mark],
            after,
        )

    def halves(some: Sequence[Answer]) -> list[Sequence[Answer]]:
        return [[a for a in some if a.task % 2], [a for a in some if not a.task % 2], some]

    ragas = {answer.id: answer.ragas for answer in answers}
    table = [
        ("AUC", *(auc(half, scores) for half in halves(answers))),
        ("AUC of Ragas, as recorded", *(auc(half, ragas) for half in halves(answers))),
        *(
            (name, *(failed(half, own, mark) for half in halves(some)))
            for name, (some, own) in groups.items()
        ),
    ]
    print_table(("", "Held-out tasks", "Tuning tasks", "All"), table)
    best = best_pass_mark(halves(answers)[1], scores)
    print(f"\nThe pass mark is {mark}, and the best on the tuning tasks is {best}.", end=" ")
    print(f"It scores {len(answers) / seconds:.1f} answers a second.")


if __name__ == "__main__":
    main()
