"""The time from all of Banking77 to its topics, against sentence-transformers and KMeans."""

import os
import subprocess
import sys
import time

from huggingface_hub import try_to_load_from_cache

from benchmarks.datasets import CREDITS, Bench, load, print_table, scratch, write_log
from evalcore.models.encoders import FAST, load_encoder

STOCK_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
STOCK_SCRIPT = """
import csv, sys
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans

with open(sys.argv[1], encoding="utf-8", newline="") as file:
    texts = [row["text"] for row in csv.DictReader(file)]
KMeans(77, random_state=0).fit(SentenceTransformer(sys.argv[2]).encode(texts))
"""


def main() -> None:
    """Neither side is timed while it downloads, or asks the hub for news."""
    load_encoder(FAST)
    if not isinstance(try_to_load_from_cache(STOCK_MODEL, "model.safetensors"), str):
        load_encoder(STOCK_MODEL)
    os.environ["HF_HUB_OFFLINE"] = "1"
    rows = load("banking77")
    with scratch() as folder:
        bench, log = Bench(folder), write_log(rows, folder / "log.csv")
        start = time.perf_counter()
        bench.run("logs", "import", log)
        bench.run("topics", "build")
        ours = time.perf_counter() - start
        script = [sys.executable, "-c", STOCK_SCRIPT, str(log), STOCK_MODEL]
        subprocess.run(script, check=True, capture_output=True)
        stock = time.perf_counter() - start - ours
    times = {"logs import, topics build": ours, "sentence-transformers, KMeans": stock}
    print_table(
        ("Method", "Seconds", "Of the stock time"),
        [(method, f"{seconds:.1f}", f"{seconds / stock:.0%}") for method, seconds in times.items()],
    )
    print(f"\n{len(rows):,} messages of {CREDITS['banking77']}. The target is 50%.")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
