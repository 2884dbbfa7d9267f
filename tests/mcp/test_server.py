"""`evalcore mcp`, through the SDK's own client."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from evalcore import evaluate
from evalcore.formats.tables.table import Table
from evalcore.mcp.server import build_server
from tests.support.production import RETURNS, logs, shop
from tests.support.runs import PRICES, write
from tests.support.shell import COMMAND, ok

pytestmark = pytest.mark.model
SECRET = {"id": "secret", "input": "Can I return a zebra in 14 days?", "expected_contains": ["No"]}
SETTINGS = '[run]\nmax_cost = 1\n[targets.bot]\nuse = "python:bot.py:answer"\n'


def call(suite, tool, **arguments):
    """Return a tool's data, or the text of its error."""

    async def ask():
        async with Client(build_server(suite)) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    return result.content[0].text if result.is_error else result.structured_content


def test_an_agent_fixes_its_code_and_runs_again_over_stdio():
    shop()
    write("evalcore.toml", SETTINGS)
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ), cwd=Path.cwd()
    )

    async def work():
        async with Client(server) as client:
            tools, runs = (await client.list_tools()).tools, []
            for answer in "Ask Maria Lopez.", "Within 14 days of it.":
                write("bot.py", f"def answer(message):\n    print('noise')\n    return {answer!r}")
                runs.append(await client.call_tool("run_target", {"target": "bot"}))
            return [tool.name for tool in tools], [run.structured_content for run in runs]

    names, (red, green) = asyncio.run(work())
    assert names == [
        *("search_logs", "find_cases", "get_case", "read_run"),
        *("propose_case", "propose_edit", "run_target"),
    ]
    assert [(each["id"], each["output"]) for each in red["cases"]] == [("returns", "Ask [NAME].")]
    assert (green["not_passed"], green["verdict"][:11]) == (0, "Gate passed")


def test_nothing_that_is_held_out_or_may_become_so_is_shown():
    suite = shop()
    suite.logs.add(logs("z", ["No."], SECRET["input"]))
    write("cases.json", [SECRET | {"split": "holdout"}])
    suite.files.import_cases(Table(Path("cases.json")))
    suite.cases.approve(["secret"])
    suite.cases.add({"id": "waiting", "input": "Do giraffes take 14 days?"})
    assert [each["id"] for each in call(suite, "find_cases", query="14 days")["matches"]] == [
        "returns"
    ]
    assert call(suite, "search_logs", words="zebra") == {"logs": []}
    assert "held-out" in call(suite, "propose_case", fields={}, reason="Why not", log_number=1)
    for name in "secret", "waiting", "nothing":
        assert "There is no dev case" in call(suite, "get_case", case_id=name)
        edit = {"case_id": name, "fields": {"rubric": "Kind."}, "reason": "Why not"}
        assert "There is no dev case" in call(suite, "propose_edit", **edit)


def test_a_failed_run_starts_with_what_broke_and_shows_the_earlier_answer():
    suite = shop(RETURNS | {"id": "always-failed", "input": "Refund?"}, RETURNS)
    cases = suite.cases.dev()
    evaluate(cases, lambda message: "In 14 days." * (message != "Refund?") or "No.").save(
        "old.json"
    )
    suite.runs.save(evaluate(cases, lambda message: "Never.", baseline="old.json"))
    first, second = call(suite, "read_run")["cases"]
    assert (first["id"], first["baseline_answer"]) == ("returns", "In 14 days.")
    assert second["id"] == "always-failed"


def test_logged_names_and_addresses_are_masked():
    suite = shop()
    suite.logs.add(logs("a", ["Thanks, Maria."], "I am Maria Lopez, at 12 Baker Street."))
    (log,) = call(suite, "search_logs")["logs"]
    assert (log["input"], log["output"]) == ("I am [NAME], at [ADDRESS].", "Thanks, [NAME].")
    assert call(suite, "search_logs", words="lopez") == {"logs": []}


def test_a_value_that_only_its_field_shows_to_be_personal_is_masked():
    person = {"first_name": "hope", "last_name": "rivers", "zip": "94107"}
    suite = shop(RETURNS | {"expected_tools": [{"name": "find", "arguments": person}]})
    shown = [call(suite, "get_case", case_id="returns"), call(suite, "find_cases", query="94107")]
    assert not [value for value in person.values() if value in str(shown)]


def test_proposals_are_marked_as_a_models_and_wait_for_a_person():
    suite = shop()
    suite.logs.add(logs("a", ["Yes."], "Do you ship to Spain?"))
    checks = {"expected_facts": ["We ship to Spain."]}
    made = [
        call(suite, "propose_case", fields=checks, reason="Untested", log_number=1)["id"],
        call(suite, "propose_case", fields=checks | {"input": "Spain?"}, reason="Terse")["id"],
    ]
    call(suite, "propose_edit", case_id="returns", fields={"rubric": "Kind."}, reason="Tone")
    assert suite.cases.approve(None).approved == 0
    assert [(case.id, case.rubric) for case in suite.cases.dev()] == [(RETURNS["id"], None)]
    assert {suite.cases.get(name).drafted_by for name in (*made, "returns")} == {"a coding agent"}
    suite.cases.approve([made[0], "returns"])
    assert len(suite.cases.dev()) == 2
    ok("cases", "reject", made[1], "--reviewer", "Ann", "--reason", "Too terse")
    again = {"case_id": made[1], "fields": {"input": "Spain, please?"}, "reason": "Longer"}
    assert "a person must decide" in call(suite, "propose_edit", **again)


@pytest.mark.parametrize(
    "fields",
    [
        {"judged_answers": [{"output": "Never.", "verdict": "pass"}]},
        {"split": "holdout"},
        {"metadata": {"personal_data": {"not_personal": ["Maria"]}}},
    ],
)
def test_an_agent_cannot_forge_a_persons_decision(fields):
    suite = shop()
    assert "Error" in call(suite, "propose_edit", case_id="returns", fields=fields, reason="Try")
    assert suite.cases.get("returns").revision == 1


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        (SETTINGS, "openai:other", "Choose a target"),
        (SETTINGS.replace("max_cost = 1", ""), "bot", "set max_cost"),
    ],
)
def test_a_run_needs_a_named_target_and_a_spending_limit(settings, target, message):
    write("evalcore.toml", settings)
    assert message in call(shop(), "run_target", target=target)


def test_the_runs_of_a_server_share_the_spending_limit(server):
    target = '[targets.bot]\nuse = "anthropic:bot"\nmax_tokens = 20\n'
    write("evalcore.toml", f"[run]\nmax_cost = 0.5\n{target}{PRICES}")

    async def work():
        async with Client(build_server(shop())) as client:
            return [await client.call_tool("run_target", {"target": "bot"}) for _ in range(4)]

    last = asyncio.run(work())[-1]
    assert len(server.calls) == 2
    assert "limit" in json.dumps(last.model_dump(mode="json"))
