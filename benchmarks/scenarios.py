"""Scenarios: rule-based agents on SGD, a replay of tau-bench, and many conversations at once.

SGD is by Rastogi et al. (2020), and tau-bench by Yao et al. (2024).
"""

import argparse
import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.agents import TOOLS, TRIALS
from benchmarks.datasets import json_lines, print_table, scratch
from benchmarks.sgd_agents import STYLES, make_agent
from evalcore import Case, evaluate, open_suite
from evalcore.core import stats
from evalcore.core.results import Tally
from evalcore.evals.scenarios.conversation import STOP
from tests.support.loopback import Call, Loopback, Said

Json = dict[str, Any]
CONVERSATIONS, TURNS, LATENCY = 200, 5, 1.0


def sgd_cases(rows: list[Json], folder: Path, *, name_tools: bool) -> dict[str, Case]:
    """Cut each conversation as a scenario, with its suggested checks."""
    suite = open_suite(folder, reviewer="benchmark")
    suite.logs.add({"id": row["id"], "messages": row["messages"]} for row in rows)
    if name_tools:
        writing = {name for row in rows for name in row["write_tools"]}
        suite.cases.set_changing_tools(writing & set(suite.cases.tools()))
    ids = {row["id"]: suite.cases.cut(suite.logs.get(row["id"]), whole=True) for row in rows}
    return {name: suite.cases.get(case_id).as_suggested for name, case_id in ids.items()}


def agents(rows: list[Json], *, name_tools: bool) -> None:
    with scratch() as folder:
        cases, table = sgd_cases(rows, folder, name_tools=name_tools), []
        for style in STYLES:
            by_input = [(cases[row["id"]], make_agent(style, row)) for row in rows]
            results = [
                evaluate([case], agent, workspace=folder).cases[0] for case, agent in by_input
            ]
            table.append((style, Tally.of(results).rate))
    print_table(("Agent", "Passes"), table)


def replay_script(rows: list[Json]) -> Callable[[Call], Said]:
    """Play both sides of each logged conversation, which is named in its first message."""
    logged = {row["id"]: row["messages"][1:] for row in rows}

    def script(call: Call) -> Said:
        sent = [each for each in call.body["messages"] if each["role"] != "system"]
        is_user = call.model == "customer"
        messages = logged[sent[is_user]["content"].partition(" ")[0]]
        role = "user" if is_user else "assistant"
        own = [each for each in messages if each["role"] == role]
        done = sum(each["role"] == "assistant" for each in sent)
        if done >= len(own):
            return Said(STOP if is_user else "Goodbye.")
        functions = (each["function"] for each in own[done].get("tool_calls") or ())
        calls = tuple((each["name"], json.loads(each["arguments"])) for each in functions)
        return Said(own[done]["content"] or "", calls=calls)

    return script


def replay(rows: list[Json]) -> None:
    with scratch() as folder, Loopback() as server:
        os.environ.update(server.environment)
        server.script = replay_script(rows)
        suite = open_suite(folder, reviewer="benchmark")
        suite.logs.add(({"id": r["id"], "messages": r["messages"]} for r in rows), redact=False)
        cases = []
        for row in rows:
            cut = suite.cases.get(suite.cases.cut(suite.logs.get(row["id"]), whole=True)).case
            told = ({"type": "number", "value": each} for each in row["expected_outputs"])
            checks = {"expected_tools": row["expected_actions"], "scorers": [TOOLS, *told]}
            cases.append(cut.edit(id=row["id"], input=f"{row['id']} {cut.input}", **checks))
        (folder / "evalcore.toml").write_text(
            '[targets.agent]\nuse = "openai:agent"\nmax_steps = 40\n'
        )
        config = folder / "evalcore.toml"
        results = evaluate(
            cases, "agent", simulator="openai:customer", workspace=folder, config=config
        )
    pairs = list(zip(rows, results.cases, strict=True))
    agreed = sum(result.status == ("pass" if row["reward"] else "fail") for row, result in pairs)
    print(f"Runs agree with the reward on {agreed} of {len(rows)}, with {results.errors} errors.")
    for name, outcome in (
        ("Runs", lambda _, result: result.passed),
        ("Reward", lambda row, _: row["reward"]),
    ):
        passes = Counter[int]()
        for row, result in pairs:
            passes[row["task"]] += bool(outcome(row, result))
        tasks = [(number, TRIALS, task) for task, number in passes.items()]
        print(
            name, "pass^k:", *(f"{stats.pass_k(tasks, k).value:.3f}" for k in range(1, TRIALS + 1))
        )


def speed() -> None:
    """Time conversations in which a function and a hosted simulator each take a second a turn."""

    def script(call: Call) -> str:
        time.sleep(LATENCY)
        return STOP if len(call.body["messages"]) > 2 * TURNS else "And then?"

    async def agent(message: str, history: list[Json]) -> str:
        await asyncio.sleep(LATENCY)
        return f"Reply {len(history)} to {message}"

    async def bare(url: str) -> None:
        async def talk(client: httpx2.AsyncClient) -> None:
            messages, said = [{"role": "system", "content": ""}] * 2, "Hello"
            while said != STOP:
                answer = await agent(said, messages)
                messages += [
                    {"role": "assistant", "content": said},
                    {"role": "user", "content": answer},
                ]
                reply = await client.post(url, json={"model": "customer", "messages": messages})
                said = reply.json()["choices"][0]["message"]["content"]

        async with httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None), timeout=None
        ) as client:
            await asyncio.gather(*(talk(client) for _ in range(CONVERSATIONS)))

    cases = [
        {
            "id": n,
            "input": f"Hello {n}",
            "scenario": {"goal": "Chat."},
            "expected_contains": "Reply",
        }
        for n in range(CONVERSATIONS)
    ]
    with scratch() as folder, Loopback() as server:
        os.environ.update(server.environment)
        server.script, started = script, time.perf_counter()
        asyncio.run(bare(f"{server.url}/v1/chat/completions"))
        between, calls = time.perf_counter(), len(server.calls)
        evaluate(
            cases, agent, simulator="openai:customer", concurrency=CONVERSATIONS, workspace=folder
        ).assert_passed()
        own, loop = time.perf_counter() - between, between - started
        assert len(server.calls) == 2 * calls
    print(f"evalcore {own:.1f} s, a bare loop {loop:.1f} s: {own / loop:.2f} times.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["agents", "replay", "speed"])
    parser.add_argument("--half", type=int, choices=[0, 1], help="0 was used for tuning.")
    parser.add_argument(
        "--guess-tools", action="store_true", help="Name no tool as changing state."
    )
    options = parser.parse_args()
    if options.measure == "agents":
        part = slice(None) if options.half is None else slice(options.half, None, 2)
        agents(json_lines("sgd")[part], name_tools=not options.guess_tools)
    elif options.measure == "replay":
        replay(json_lines("tau_airline"))
    else:
        speed()
