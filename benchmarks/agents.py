"""pass^k and the `tools` check on the airline agent of tau-bench (Yao et al. 2024)."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.datasets import FOLDER, scratch
from evalcore import Results, evaluate
from evalcore.core.messages import calls_in, read_messages

TRIALS = 4
CHANGING_TOOLS = [
    *("book_reservation", "cancel_reservation", "send_certificate"),
    *(f"update_reservation_{part}" for part in ("baggages", "flights", "passengers")),
]
TOOLS = {"type": "tools", "extra": "forbid", "only": CHANGING_TOOLS}
Conversation = dict[str, Any]


def conversations() -> list[Conversation]:
    lines = (FOLDER / "tau_airline.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def by_reward(rows: list[Conversation], folder: Path) -> Results:
    """Run each task as a case, whose recorded trials pass where the benchmark rewarded them."""
    cases = [{"id": task, "input": "", "expected_output": 1} for task in {r["task"] for r in rows}]
    outputs = [{"id": row["task"], "output": row["reward"]} for row in rows]
    return evaluate(cases, _recorded(outputs, folder), trials=TRIALS, workspace=folder)


def by_tool_check(rows: list[Conversation], folder: Path) -> Results:
    """Run each conversation as a case that expects its task's actions, and no other change."""
    cases = [
        {
            "id": row["id"],
            "input": "",
            "expected_tools": row["expected_actions"],
            "scorers": [TOOLS],
        }
        for row in rows
    ]
    outputs = [{"id": row["id"], "output": "", "tool_calls": _calls(row)} for row in rows]
    return evaluate(cases, _recorded(outputs, folder), workspace=folder)


def by_every_check(rows: list[Conversation], folder: Path) -> Results:
    """Run each conversation with the tools' check, and the numbers that its task must be told."""
    cases = [
        {"id": row["id"], "input": "", "expected_tools": row["expected_actions"]}
        | {"scorers": [TOOLS, *({"type": "number", "value": n} for n in row["expected_outputs"])]}
        for row in rows
    ]
    outputs = [{"id": row["id"], "output": _said(row), "tool_calls": _calls(row)} for row in rows]
    return evaluate(cases, _recorded(outputs, folder), workspace=folder)


def _said(row: Conversation) -> str:
    return "\n".join(m.text for m in read_messages(row["messages"]) if m.role == "assistant")


def _calls(row: Conversation) -> list[dict[str, Any]]:
    """Return a conversation's calls. In this benchmark, a result that starts with Error failed."""
    calls = calls_in(read_messages(row["messages"]))
    return [
        call.to_plain_json()
        | ({"error": call.result} if str(call.result).startswith("Error") else {})
        for call in calls
    ]


def _recorded(outputs: list[dict[str, Any]], folder: Path) -> str:
    (folder / "outputs.json").write_text(json.dumps(outputs), "utf-8")
    return f"recorded:{folder / 'outputs.json'}"


def main() -> None:
    rows = conversations()
    with scratch() as folder:
        trials, checked = by_reward(rows, folder), by_tool_check(rows, folder)
        whole = by_every_check(rows, folder)
    print("pass^k:", ", ".join(f"{rate:.3f}" for rate in trials.pass_k.values()))
    print(f"Flaky tasks: {len(trials.flaky)} of {trials.total}")
    pairs = list(zip(rows, checked.cases, strict=True))
    counts = Counter((bool(row["reward"]), result.passed) for row, result in pairs)
    print(f"The check agrees on {counts[True, True] + counts[False, False]} of {len(rows)}.")
    for row, result in pairs:
        if bool(row["reward"]) != result.passed:
            print(f"{row['id']}: reward {row['reward']}, {result.status}. {result.reason}")
    failures = (result for row, result in zip(rows, whole.cases, strict=True) if not row["reward"])
    print("Causes:", dict(Counter(result.cause for result in failures).most_common()))


if __name__ == "__main__":
    main()
