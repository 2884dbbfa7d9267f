"""Language identification on short messages, in each of its three uses."""

import csv
import json
import random
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.datasets import FOLDER, SEEDS, large, print_table
from evalcore.workspace.proposals.edge_cases import LANGUAGE_TRAITS, find_edge_cases
from evalcore.workspace.topics import names as naming
from evalcore.workspace.topics.embeddings import SAMPLE, SUGGEST_FROM
from evalcore.workspace.topics.languages import non_english_share

Labelled = list[tuple[str, str]]
"""Each message with its intent."""

LATIN = ("da", "de", "id", "it", "lt", "nl", "sr", "tr")
OTHER_SCRIPTS = ("ar", "ja", "kk", "zh")
LOG, PLANTED = 2000, 40
TIMED = 100_000


def read(name: str) -> list[dict[str, str]]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def xsid() -> dict[str, Labelled]:
    by_language = defaultdict(list)
    for row in read("xsid"):
        by_language[row["lang"]].append((row["text"], row["label"]))
    return by_language


def programmers() -> Labelled:
    with (FOLDER / "realhumaneval.jsonl").open(encoding="utf-8") as file:
        turns = [turn for line in file for turn in json.loads(line)["messages"]]
    return [(turn["content"], "") for turn in turns if turn["role"] == "user"]


def texts_of(rows: Labelled) -> list[str]:
    return list(dict.fromkeys(text for text, _ in rows))


def sample(rows: Labelled, size: int, seed: int) -> list[str]:
    texts = texts_of(rows)
    return random.Random(seed).sample(texts, min(size, len(texts)))


def groups_of(rows: Labelled) -> list[list[str]]:
    """Return some messages of each intent, as a topic has them."""
    by_intent = defaultdict(list)
    for text, intent in random.Random(SEEDS[0]).sample(rows, len(rows)):
        by_intent[intent].append(text)
    return [texts[: naming.EXAMPLES] for texts in by_intent.values() if len(texts) >= 5]


def flagged(messages: Sequence[str]) -> set[int]:
    reasons = find_edge_cases(messages)
    return {row for trait in LANGUAGE_TRAITS.values() for row in reasons.get(trait, [])}


def quoted(groups: list[list[str]]) -> list[bool]:
    """Return whether each topic is named by a quotation. No encoder has a say in that."""
    centres = np.zeros((len(groups), 1), np.float32)
    names = naming.name_topics(groups, centres, lambda texts: np.zeros((len(texts), 1), np.float32))
    return [name.startswith("“") for name in names]


def of(hits: int, total: int) -> str:
    return f"{hits:,} of {total:,}"


def one_language(name: str, logs: list[Labelled]) -> list[str]:
    """Measure logs that are each in one language, where every flag counts as false."""
    shares = [non_english_share(sample(log, SAMPLE, seed)) for log in logs for seed in SEEDS]
    advised = sum(share > SUGGEST_FROM for share in shares)
    quotations = [each for log in logs for each in quoted(groups_of(log))]
    messages = list(map(texts_of, logs))
    return [
        name,
        f"{of(advised, len(shares))} ({min(shares):.0%} to {max(shares):.0%})",
        of(sum(quotations), len(quotations)),
        of(sum(len(flagged(texts)) for texts in messages), sum(map(len, messages))),
    ]


def planted(name: str, english: Labelled, others: list[Labelled]) -> list[str]:
    """Put a few messages of another language in an English log: alone, joined, and as a topic."""
    alone = joined = total = 0
    for other in others:
        for seed in SEEDS:
            log, rare = sample(english, LOG + PLANTED, seed), sample(other, PLANTED, seed)
            chance = random.Random(seed)
            mixed = [" ".join(chance.sample(pair, 2)) for pair in zip(rare, log[LOG:], strict=True)]
            alone += sum(row >= LOG for row in flagged(log[:LOG] + rare))
            joined += sum(row >= LOG for row in flagged(log[:LOG] + mixed))
            total += PLANTED
    topics = groups_of(english)[:20]
    quotations = [quoted([*topics, group])[-1] for o in others for group in groups_of(o)[:3]]
    return [name, of(alone, total), of(joined, total), of(sum(quotations), len(quotations))]


def english_keywords(languages: dict[str, Labelled]) -> str:
    """Count the keywords that are English words, for topics that hold all 13 languages."""
    known = {word for text, _ in languages["en"] for word in naming.content_words(text)}
    groups = groups_of([row for rows in languages.values() for row in rows])
    words = [word for some in naming.keywords(groups) for word in some]
    return of(sum(word in known for word in words), len(words))


def main() -> None:
    languages = xsid()
    banking = [(row["text"], row["label"]) for row in read("banking77")]
    foreign = {
        "xSID, 8 languages in Latin script": [languages[code] for code in LATIN],
        "xSID, 4 in other scripts": [languages[code] for code in OTHER_SCRIPTS],
    }
    logs = {
        "Banking77": [banking],
        "CLINC150": [[(row["text"], row["label"]) for row in read("clinc150")]],
        "HINT3 Curekart": [[(row["sentence"], row["label"]) for row in read("curekart_test")]],
        "RealHumanEval": [programmers()],
        "xSID, English": [languages["en"]],
    } | foreign
    print_table(
        ("Log", "Samples advised (share not English)", "Topics quoted", "Messages flagged"),
        [one_language(name, each) for name, each in logs.items()],
    )
    print()
    print_table(
        ("Put among Banking77", "Flagged", "Flagged, joined to English", "Topics quoted"),
        [planted(name, banking, others) for name, others in foreign.items()],
    )
    print(f"\nEnglish keywords for topics in 13 languages: {english_keywords(languages)}")
    messages = [row.text for row in large(TIMED, SEEDS[0])]
    start = time.process_time()
    find_edge_cases(messages)
    print(f"Edge cases among {TIMED:,} messages: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main()
