"""How well topics agree with true intents on the test splits, when their number is not given."""

from statistics import mean

from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.datasets import CREDITS, SEEDS, Bench, load, print_table, scratch
from evalcore.models.encoders import FAST, embed

TARGETS = {"banking77": 0.77, "clinc150": 0.84}


def measure(name: str) -> list[tuple[object, ...]]:
    rows = [row for row in load(name) if row.split == "test"]
    truth = [row.label for row in rows]
    ours, told = [], []
    with scratch() as folder:
        for seed in SEEDS:
            bench = Bench(folder, f"seed-{seed}")
            bench.import_rows(rows)
            bench.run("topics", "build", "--seed", seed)
            topic_of = {log["id"]: log["topic"] for log in bench.run("logs", "list")}
            ours.append([topic_of[row.id] for row in rows])
            vectors = embed([row.text for row in rows], FAST, folder)
            told.append(KMeans(len(set(truth)), random_state=seed).fit_predict(vectors).tolist())
    table: list[tuple[object, ...]] = []
    for method, labellings in {"evalcore": ours, "k-means, told the number": told}.items():
        scores = [adjusted_mutual_info_score(truth, labels) for labels in labellings]
        topics = round(mean(len(set(labels)) for labels in labellings))
        spread = f"{min(scores):.3f} to {max(scores):.3f}"
        table.append((CREDITS[name], method, topics, f"{mean(scores):.3f}", spread, TARGETS[name]))
    return table


def main() -> None:
    rows = [row for name in TARGETS for row in measure(name)]
    print_table(("Data", "Method", "Topics", "AMI", "Range", "Target"), rows)
    print(f"\nAdjusted mutual information, as the mean of {len(SEEDS)} seeds.")


if __name__ == "__main__":
    main()
