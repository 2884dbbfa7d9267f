"""The scan for personal data: what is left after replacing, and its false alarms.

    python -m benchmarks.personal_data [SEED]

The scan was developed on the even-numbered rows and tasks, so this reports the odd-numbered ones.
"""

import csv
import json
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.agents import Conversation, conversations
from benchmarks.datasets import CREDITS, FOLDER, load, print_table
from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.text import strings_in
from evalcore.workspace.privacy import detection
from evalcore.workspace.privacy.case_texts import CaseTexts
from evalcore.workspace.privacy.detection import CaseFindings, findings_in, names_in_fields
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.scan import NameReader

MESSAGES = 2000
NAMING_INTENTS = ("change_user_name", "make_call", "text")
"""Most of CLINC150's messages with these intents name a person, in lower case."""
AIRPORTS = ("MIA",)


def scanned(cases: Sequence[Case], reader: NameReader) -> list[CaseFindings]:
    texts = [CaseTexts(case) for case in cases]
    reader.read(text for each in texts for text in each.prose)
    names = (reader.names_in(each.prose, names_in_fields(each)) for each in texts)
    return [findings_in(c, Scan().adding(names=n)) for c, n in zip(cases, names, strict=True)]


def true_names(rows: Sequence[Conversation]) -> set[str]:
    """Return the first and last names in a task's records and user ids."""
    whole = json.dumps(rows).replace("\\", "")
    fields = re.findall(r'"(?:first|last)_name": ?"([A-Z][a-z]+)"', whole)
    ids = re.findall(r'"user_id": ?"([a-z]+)_([a-z]+)_\d+"', whole)
    return {name.lower() for name in (*fields, *(part for each in ids for part in each))}


def mentions(case: Case, names: set[str], found: CaseFindings) -> Iterator[bool]:
    """Yield, for each mention of a true name, whether a finding covers it."""
    pattern = re.compile(rf"(?<![A-Za-z\d])(?:{'|'.join(names)})(?![A-Za-z])", re.IGNORECASE)
    for text in CaseTexts(case).texts:
        spans = found.matcher.spans(text)
        for mention in pattern.finditer(text):
            if mention[0] not in AIRPORTS:
                yield any(start <= mention.start() < end for start, end in spans)


def as_case(row: Conversation, roles: Sequence[str], *, lower: bool = False) -> Case:
    turns: list[dict[str, Any]] = [turn for turn in row["messages"] if turn["role"] in roles]
    if "tool" not in roles:
        said = ((turn["role"], turn["content"]) for turn in turns if turn["content"])
        said = ((role, re.sub(r"\bMIA\b", "ORD", text)) for role, text in said)
        turns = [{"role": role, "content": text.lower() if lower else text} for role, text in said]
    return Case(id="case", input="", history=turns)


def recall(seed: int, reader: NameReader) -> None:
    every, chance = [row for row in conversations() if row["task"] % 2], random.Random(seed)
    tasks = [[row for row in every if row["task"] == n] for n in sorted({r["task"] for r in every})]
    rows, truth = [chance.choice(trials) for trials in tasks], list(map(true_names, tasks))
    views = {
        "Whole, with tool calls": [as_case(row, ("user", "assistant", "tool")) for row in rows],
        "What both sides said": [as_case(row, ("user", "assistant")) for row in rows],
        "What the customer said": [as_case(row, ("user",)) for row in rows],
        "The same in lower case": [as_case(row, ("user",), lower=True) for row in rows],
    }
    table = []
    for view, cases in views.items():
        started, found = time.process_time(), scanned(cases, reader)
        print(f"{view}: {(time.process_time() - started) / len(cases):.2f} s of CPU a case")
        covered = [list(mentions(*each)) for each in zip(cases, truth, found, strict=True)]
        named = [each for each in covered if each]
        wrong = Counter(
            finding.text
            for names, own in zip(truth, found, strict=True)
            for finding in own.in_text
            if finding.kind == "name" and names.isdisjoint(map(str.lower, finding.parts))
        )
        hits, total = sum(map(sum, named)), sum(map(len, named))
        cleared = stats.rate(sum(map(all, named)), [str(n) for n in range(len(named))])
        table.append((view, f"{hits:,} of {total:,}, {hits / total:.1%}", cleared, wrong.total()))
        print("  Names that are in no record:", dict(wrong))
    print_table(("τ-bench", "Mentions found", "Conversations with none missed", "Others"), table)
    streets = set(re.findall(r'"address1": "([^"]+)"', " ".join(strings_in(every))))
    for name, spell in (("as written", str), ("in lower case", str.lower)):
        said = [spell(f"It should have gone to {street}.") for street in streets]
        hits = sum(any(detection.addresses_in(each)) for each in said)
        print(f"Its streets, each put in a sentence {name}: {hits} of {len(streets)} found.")


def false_alarms(seed: int, reader: NameReader) -> None:
    with (FOLDER / "curekart_test.csv").open(encoding="utf-8", newline="") as file:
        live = [row["sentence"] for row in csv.DictReader(file)][1::2]
    banking = random.Random(seed).sample([row.text for row in load("banking77")], MESSAGES)
    naming = [row.text for row in load("clinc150") if row.label in NAMING_INTENTS][1::2]
    samples = {
        CREDITS["banking77"]: banking,
        "Curekart (Arora et al. 2020)": live,
        f"{CREDITS['clinc150']}, where most findings are right": naming,
    }
    table = []
    scanned([Case(id="case", input="Have Ines load the model")], reader)
    for name, texts in samples.items():
        started = time.process_time()
        found = scanned([Case(id="case", input=text) for text in texts], reader)
        each_took = f"{1000 * (time.process_time() - started) / len(texts):.1f} ms"
        flagged = [each.in_text for each in found if each.in_text]
        print(name, dict(Counter(finding.text for each in flagged for finding in each)))
        table.append((name, stats.rate(len(flagged), list(map(str, range(len(texts))))), each_took))
    print_table(("Data", "Messages with a finding", "CPU time a message"), table)
    for name, credit in CREDITS.items():
        texts = [row.text for row in load(name)]
        by_rules = (findings_in(Case(id="case", input=text), Scan()).in_text for text in texts)
        values = [f"{each.text} ({each.kind})" for own in by_rules for each in own]
        print(f"Found with no model in all {len(texts):,} messages of {credit}: {values}")


def main() -> None:
    seed, reader = int(sys.argv[1]) if sys.argv[1:] else 0, NameReader()
    false_alarms(seed, reader)
    recall(seed, reader)


if __name__ == "__main__":
    main()
