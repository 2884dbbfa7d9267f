"""Model targets with tools, through the real clients, for both providers."""

import json

import pytest

from evalcore import evaluate
from evalcore.core.messages import ToolCall
from evalcore.evals.targets.tools import ToolReplay
from tests.support.loopback import Said, failure
from tests.support.runs import PRICES, run, sections, statuses, verdict, write

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOL = {"name": "find", "description": "Finds an order.", "parameters": SCHEMA}
LOGGED = [
    {"name": "find", "arguments": {"id": "A1"}, "result": {"status": "shipped"}},
    {"name": "refund", "arguments": {"id": "A1"}, "error": "Too late"},
]
CASE = {"id": "a", "input": "Refund A1", "expected_tools": ["find"], "tool_results": LOGGED}
FIND, REFUND = ("find", {"id": "A1"}), ("refund", {"id": "A1"})
PROVIDERS = pytest.mark.parametrize("provider", ["anthropic", "openai"])


def target(provider, settings="", tools=(TOOL,)):
    write("tools.json", list(tools))
    own = f'[targets.agent]\nuse = "{provider}:bot"\ntools = "tools.json"\n{settings}\n'
    write("evalcore.toml", own + PRICES)
    return "agent"


def in_turn(*replies):
    return lambda call: replies[sum(m["role"] == "assistant" for m in call.body["messages"])]


@PROVIDERS
def test_logged_results_are_replayed_until_the_model_answers(server, provider):
    server.script = in_turn(Said("", calls=[FIND]), Said("One moment", calls=[REFUND]), "Too late.")
    for cached in (False, True):
        (result,) = evaluate([CASE], target(provider), cache=True).cases
        assert (result.status, result.output, result.cached) == ("pass", "Too late.", cached)
    (trial,) = result.trials
    assert [(c.name, c.error) for c in trial.tool_calls] == [("find", None), ("refund", "Too late")]
    assert (len(server.calls), trial.target_spend.input_tokens) == (3, 300)


def test_anthropic_gets_its_own_forms_with_its_thinking(server):
    server.script = in_turn(Said("", thinking="Hm", calls=[FIND, REFUND]), "Done.")
    evaluate([CASE], target("anthropic", "parameters = { temperature = 0 }"))
    body = server.calls[-1].body
    assert body["tools"] == [
        {"name": "find", "description": "Finds an order.", "input_schema": SCHEMA}
    ]
    assert body["temperature"] == 0
    _, asked, results = body["messages"]
    assert [block["type"] for block in asked["content"]] == ["thinking", "tool_use", "tool_use"]
    assert results["content"] == [
        {"type": "tool_result", "tool_use_id": "id_1_0", "content": '{"status": "shipped"}'},
        {"type": "tool_result", "tool_use_id": "id_1_1", "content": "Too late", "is_error": True},
    ]


def test_openai_gets_its_own_forms(server):
    server.script = in_turn(Said("", calls=[FIND]), "Done.")
    anthropic_form = {"name": "find", "description": "Finds an order.", "input_schema": SCHEMA}
    evaluate([CASE], target("openai", "parameters = { temperature = 0 }", [anthropic_form]))
    body = server.calls[-1].body
    assert (body["tools"], body["temperature"]) == ([{"type": "function", "function": TOOL}], 0)
    _, asked, result = body["messages"]
    assert asked["tool_calls"][0]["id"] == "id_1_0"
    assert result == {"role": "tool", "tool_call_id": "id_1_0", "content": '{"status": "shipped"}'}


LOOKUP = {"id": "x", "function": {"name": "find", "arguments": '{"id": "A1"}'}}
HISTORY = [
    {"role": "user", "content": "Where is A1?"},
    {"role": "assistant", "content": None, "tool_calls": [LOOKUP, LOOKUP]},
    {"role": "tool", "tool_call_id": "x", "content": "Shipped"},
    {"role": "assistant", "content": "It is shipped."},
]
FOLLOW_UP = [{"id": "a", "input": "When?", "history": HISTORY, "expected_output": "Today"}]
UNANSWERED = "No result is recorded for this call."


def test_a_history_with_calls_reaches_anthropic_as_blocks(server):
    server.script = lambda call: "Today"
    assert evaluate(FOLLOW_UP, "anthropic:bot").passed == 1
    body = server.calls[0].body
    _, asked, results, *_ = body["messages"]
    use = {"type": "tool_use", "name": "find", "input": {"id": "A1"}}
    assert asked["content"] == [use | {"id": "call00001"}, use | {"id": "call00002"}]
    answered = [(block["tool_use_id"], block["content"]) for block in results["content"]]
    assert answered == [("call00001", "Shipped"), ("call00002", UNANSWERED)]
    assert (body["tools"][0]["name"], body["tool_choice"]) == ("find", {"type": "none"})


def test_a_history_with_calls_reaches_openai_as_tool_messages(server):
    server.script = lambda call: "Today"
    assert evaluate(FOLLOW_UP, "openai:bot").passed == 1
    _, asked, first, second, *_ = server.calls[0].body["messages"]
    assert asked["tool_calls"][1] == LOOKUP | {"id": "call00002", "type": "function"}
    assert first == {"role": "tool", "tool_call_id": "call00001", "content": "Shipped"}
    assert (second["tool_call_id"], second["content"]) == ("call00002", UNANSWERED)


@PROVIDERS
def test_with_no_logged_results_the_first_calls_are_the_response(server, provider):
    server.script = lambda call: Said("", calls=[FIND])
    assert evaluate([CASE | {"tool_results": []}], target(provider)).passed == 1
    assert len(server.calls) == 1


def test_a_model_that_never_answers_stops_at_the_step_limit(server):
    server.script = lambda call: Said("", calls=[FIND])
    results = evaluate([CASE], target("anthropic", "max_steps = 3"))
    assert results.cases[0].error == "It was still calling tools after 3 steps, its max_steps."
    assert results.cost.target == pytest.approx(0.6)


def test_a_failure_at_a_later_step_keeps_the_cost_of_the_earlier(server):
    server.script = in_turn(Said("", calls=[FIND]), failure(400))
    results = evaluate([CASE], target("anthropic"))
    assert (results.errors, results.cost.target) == (1, 0.2)


def test_a_batch_carries_the_tools_and_parameters(server):
    server.script = lambda call: Said("", calls=[FIND])
    name = target("anthropic", "parameters = { top_k = 1 }")
    assert statuses(run([CASE | {"tool_results": []}], name, "--batch")) == ["pass"]
    assert (server.calls[0].api, server.calls[0].body["top_k"]) == ("batch", 1)


def test_other_tools_are_not_answered_from_the_cache(server):
    server.script = lambda call: "No."
    for tools in ([TOOL], [TOOL | {"description": "Other"}]):
        evaluate([CASE], target("openai", tools=tools))
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("settings", "tools", "cause"),
    [
        ("", [{"type": "web_search_20250305", "name": "web_search"}], "really run"),
        ("", [{"description": "?"}], "has no name"),
        ("", [TOOL, TOOL], "defined twice"),
        ("parameters = { stream = true }", [TOOL], "can't set stream"),
    ],
)
def test_bad_settings_are_refused_before_any_call(server, settings, tools, cause):
    done = run([CASE], target("anthropic", settings, tools))
    assert (done.code, cause in done.out + done.err, server.calls) == (2, True, [])


def test_replay_gives_no_other_ids_result_but_lets_free_text_differ():
    logged = [ToolCall("find", {"id": "A1"}, "first"), ToolCall("find", {"id": "A1"}, "second")]
    replay = ToolReplay([*logged, ToolCall("search", {"query": "return policy"}, "30 days")])
    asked = [
        ToolCall("find", {"id": "B2"}),
        *logged,
        logged[0],
        ToolCall("search", {"query": "returns"}),
    ]
    results = [replay.answer(ToolCall(call.name, call.arguments)).result for call in asked]
    assert results == [None, "first", "second", "second", "30 days"]


def test_functions_and_endpoints_get_the_logged_results(server):
    def agent(message, tool_results):
        return {"output": "Done.", "tool_calls": tool_results}

    server.script = lambda call: agent("", call.body["tool_results"])
    assert [evaluate([CASE], each).passed for each in (agent, f"{server.url}/bot")] == [1, 1]


def test_the_judge_sees_the_calls(server):
    server.script = lambda call: verdict("pass")
    evaluate([CASE | {"rubric": "Right."}], lambda _: {"tool_calls": LOGGED}, judge="openai:judge")
    assert json.loads(sections(server.calls[0])["tool_calls"]) == LOGGED


@pytest.mark.parametrize(
    ("logged", "asked"),
    [
        ({"order_id": 17}, {"order": 99}),
        ({"order_id": 17}, {}),
        ({"order_id": "A17"}, {"order_id": "I do not know"}),
        ({"name": "John Smith"}, {"name": "John Doe"}),
        ({"query": "return policy"}, {"query": "opening hours"}),
        ({"at": "at 10:00 on Monday"}, {"at": "at 09:00 on Monday"}),
    ],
)
def test_replay_gives_nothing_to_a_call_that_asks_for_something_else(logged, asked):
    assert ToolReplay([ToolCall("f", logged, "found")]).answer(ToolCall("f", asked)).result is None


def test_a_corrected_call_does_not_get_the_logged_error():
    replay = ToolReplay([ToolCall("pay", {"to": "the wrong shop"}, error="Unknown")])
    assert replay.answer(ToolCall("pay", {"to": "the right shop"})).error is None


def test_calls_and_passages_beside_an_answer_at_a_path_are_kept(server):
    server.script = lambda call: {"reply": "Ok", "tool_calls": [{"name": "f"}], "context": ["p"]}
    write("evalcore.toml", f'[targets.bot]\nuse = "{server.url}/bot"\noutput_path = "reply"')
    case = {"id": "a", "input": "?", "forbidden_tools": "f", "expected_passages": "p"}
    (result,) = evaluate([case], "bot").cases
    assert (result.output, result.failed_in) == ("Ok", "tools")


def test_calls_in_an_output_with_other_fields_still_count():
    output = {"output": "Ok", "tool_calls": [{"name": "f"}], "usage": 3}
    (result,) = evaluate(
        [{"id": "a", "input": "?", "forbidden_tools": "f"}], lambda _: output
    ).cases
    assert (result.output, result.status) == (output, "fail")
