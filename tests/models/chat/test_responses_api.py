"""OpenAI's Responses API, against a loopback server written from its reference."""

import pytest

from evalcore import evaluate
from tests.support.loopback import Raw
from tests.support.runs import write

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
CALL = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"id": "A1"}'}
TEXT = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "Sent"}],
}
CASE = {
    "id": "a",
    "input": "Where is A1?",
    "expected_contains": ["Sent"],
    "tool_results": [{"name": "find", "arguments": {"id": "A1"}, "result": "shipped"}],
}
REFUSAL = {"error": {"message": "Function tools are not supported here. Use /v1/responses."}}


def response(*output, **fields):
    usage = {"input_tokens": 10, "output_tokens": 5}
    return Raw({"status": "completed", "output": list(output), "usage": usage} | fields)


def agent(call):
    if call.api == "openai":
        return Raw(REFUSAL, 400)
    return response(TEXT) if len(call.body["input"]) > 1 else response(REASONING, CALL)


def run(api=""):
    own = '[targets.agent]\nuse = "openai:bot"\ntools = [{ name = "find" }]\n'
    write("evalcore.toml", own + (api and f'[models."openai:bot"]\napi = "{api}"'))
    return evaluate([CASE], "agent").cases[0]


@pytest.mark.parametrize(("api", "chat_calls"), [("", 1), ("responses", 0)])
def test_tools_and_reasoning_go_back_as_items(server, api, chat_calls):
    server.script = agent
    result = run(api)
    assert (result.status, result.trials[0].target_spend.input_tokens) == ("pass", 20)
    assert [call.path for call in server.calls] == (
        ["/v1/chat/completions"] * chat_calls + ["/v1/responses"] * 2
    )
    body = server.calls[-1].body
    assert (body["store"], body["tools"][0]["name"]) == (False, "find")
    assert body["input"][1:] == [
        REASONING,
        CALL,
        {"type": "function_call_output", "call_id": "c1", "output": "shipped"},
    ]


@pytest.mark.parametrize(
    "reply",
    [
        response(TEXT, status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        response(status="failed", error={"code": "invalid_prompt", "message": "No."}),
    ],
)
def test_an_unfinished_response_is_an_error(server, reply):
    server.script = lambda call: reply
    assert run("responses").status == "error"
