"""Topics and proposals for logs of whole conversations."""

import json
import re
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.datasets import FOLDER, SEEDS, Bench, curekart, load, print_table, scratch
from evalcore.models.encoders import FAST, embed
from evalcore.models.small_talk import is_sign_off, is_small_talk
from evalcore.workspace.topics.clustering import find_topics

TAU = FOLDER / "tau_airline.jsonl"
PROPOSALS = 30
TARGET_AMI, MOST_GOODBYES = 0.55, 1
END_MARK = "###STOP###"
"""What tau-bench's simulated customer adds to the message that ends a conversation."""
CLOSING = re.compile(r"thank|appreciate|bye|take care|have a \w+ day|get back to you", re.I)


def read_rows(path: Path) -> list[dict[str, Any]]:
    if not path.is_file():
        sys.exit(f"{path} is missing. Set BENCHMARK_DATA to the folder that holds it.")
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def is_goodbye(message: str, *, led_to_call: bool) -> bool:
    """Judge a message of tau-bench by a rule that shares nothing with evalcore's classifier."""
    if END_MARK in message:
        return True
    return not led_to_call and "?" not in message and CLOSING.search(message) is not None


def topic_agreement(bench: Bench, rows: list[dict[str, Any]], seed: int) -> float:
    bench.run("topics", "build", "--seed", seed)
    topic_of = {log["id"]: log["topic"] for log in bench.run("logs", "list")}
    tasks, topics = [row["task"] for row in rows], [topic_of[row["id"]] for row in rows]
    return float(adjusted_mutual_info_score(tasks, topics))


def regression_goodbyes(bench: Bench, seed: int) -> tuple[int, int]:
    """Count the goodbyes among the regression proposals, and among their logs' last messages."""
    bench.run("cases", "propose", "--size", PROPOSALS, "--mix", "regression=1", "--seed", seed)
    cases, logs = bench.run("cases", "list"), {log["id"]: log for log in bench.run("logs", "list")}
    if len(cases) != PROPOSALS:
        sys.exit(f"Only {len(cases)} cases were proposed.")
    sources = [logs[case["log_id"]] for case in cases]
    return (
        sum(is_goodbye(case["input"], led_to_call="tool_results" in case) for case in cases),
        sum(is_goodbye(log["input"], led_to_call=bool(log["context"])) for log in sources),
    )


def baseline(rows: list[dict[str, Any]], place: int, folder: Path) -> list[float]:
    """Cluster the conversations by one of the person's messages alone."""
    said = [[m["content"] for m in row["messages"] if m["role"] == "user"][place] for row in rows]
    texts = sorted(set(said))
    vectors, tasks = embed(texts, FAST, folder), [row["task"] for row in rows]
    labellings = (find_topics(vectors, count=None, seed=seed) for seed in SEEDS)
    return [
        adjusted_mutual_info_score(tasks, [labels[texts.index(each)] for each in said])
        for labels in labellings
    ]


def labelled_messages() -> dict[tuple[str, bool], set[str]]:
    """Return sets of messages by their source, and by whether their labels say small talk."""
    acts = [
        (message["content"], {act["act"] for act in own})
        for row in read_rows(FOLDER / "sgd.jsonl")
        for message, own in zip(
            (each for each in row["messages"] if each["role"] == "user"),
            row["user_acts"],
            strict=True,
        )
    ]
    closing, asking = {"THANK_YOU", "GOODBYE"}, {"INFORM", "INFORM_INTENT", "REQUEST"}
    clinc, courtesies = load("clinc150"), {"greeting", "goodbye", "thank_you"}
    idle = {*courtesies, "yes", "no", "maybe"}
    bank = [row.text.strip() for row in load("banking77")]
    shop = [row.text for row in curekart("test") if row.label != "NO_NODES_DETECTED"]
    return {
        ("SGD", True): {
            text for text, own in acts if own & closing and own <= {*closing, "NEGATE"}
        },
        ("CLINC150", True): {row.text for row in clinc if row.label in courtesies},
        ("SGD", False): {text for text, own in acts if own & asking},
        ("CLINC150", False): {row.text for row in clinc if row.label not in idle},
        ("Banking77, after thanks", False): {f"Thanks, {text}" for text in bank},
        ("Curekart, after thanks", False): {f"Thanks, {text}" for text in shop},
        ("xSID, 13 languages", False): {row.text for row in load("xsid")},
    }


def small_talk_errors() -> list[tuple[str, str, str]]:
    rows = []
    for (source, is_idle), texts in labelled_messages().items():
        wrong = sum((is_small_talk(text) or is_sign_off(text)) != is_idle for text in texts)
        rows.append((source, "Small talk" if is_idle else "Requests", f"{wrong} of {len(texts):,}"))
    return rows


def main() -> None:
    rows, ours, goodbyes = read_rows(TAU), [], []
    with scratch() as folder:
        for seed in SEEDS:
            bench = Bench(folder, f"seed-{seed}")
            bench.run("logs", "import", TAU.resolve(), "--map", "feedback=reward")
            ours.append(topic_agreement(bench, rows, seed))
            goodbyes.append(regression_goodbyes(bench, seed))
        scores = {
            "evalcore": ours,
            "The first message": baseline(rows, 0, folder),
            "The last message": baseline(rows, -1, folder),
        }
    print_table(
        ("Topics from", f"AMI with the task (target {TARGET_AMI})", "Range"),
        [(name, f"{mean(s):.3f}", f"{min(s):.3f} to {max(s):.3f}") for name, s in scores.items()],
    )
    print()
    counts = zip(("evalcore", "The last message"), zip(*goodbyes, strict=True), strict=True)
    print_table(
        ("Cases cut by", f"Goodbyes of {PROPOSALS}, by seed (target {MOST_GOODBYES} at most)"),
        [(name, ", ".join(map(str, by_seed))) for name, by_seed in counts],
    )
    print()
    print_table(("Messages", "Labelled as", "Taken for the other"), small_talk_errors())
    print("\nThe data sets' authors are credited in docs/benchmarks.md.")


if __name__ == "__main__":
    main()
