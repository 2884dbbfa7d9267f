"""Every vendor's shape is read as one type, and written back as it came."""

import json

import pytest

from evalcore.core.messages import (
    Message,
    Passage,
    Response,
    ToolCall,
    calls_in,
    join_context,
    passages_in,
    read_messages,
    split_context,
)
from evalcore.core.results import Trial

ARGUMENTS = {"order": 7}
OPENAI = {"id": "a", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
SHAPES = {
    "OpenAI": OPENAI,
    "Responses": {"type": "function_call", "id": "x", "call_id": "a"} | OPENAI["function"],
    "Anthropic": {"type": "tool_use", "id": "a", "name": "find", "input": ARGUMENTS},
    "LangChain": {"name": "find", "args": ARGUMENTS, "id": "a"},
    "Gemini": {"function_call": {"name": "find", "args": ARGUMENTS, "id": "a"}},
    "OpenTelemetry": {"type": "tool_call", "id": "a", "name": "find", "arguments": ARGUMENTS},
    "OpenInference": {"tool_call": OPENAI},
}
STEPS = [
    {"role": "assistant", "content": "", "tool_calls": [OPENAI, OPENAI | {"id": "b"}]},
    {"role": "tool", "content": "Second", "tool_call_id": "b"},
    {"role": "tool", "content": "First"},
]


@pytest.mark.parametrize("raw", SHAPES.values(), ids=SHAPES)
def test_a_tool_call_is_read_from_any_vendors_shape_and_written_back_unchanged(raw):
    call = ToolCall.parse(raw)
    assert call == ToolCall("find", ARGUMENTS, id="a")
    assert call.to_json() == raw


@pytest.mark.parametrize("raw", ["find()", 3, [], {"function": {"arguments": "{cut"}}])
def test_a_call_in_no_known_shape_is_kept(raw):
    assert ToolCall.parse(raw).name == ""
    assert ToolCall.parse(raw).to_json() == raw


@pytest.mark.parametrize(
    "turn",
    [
        *STEPS,
        {"role": "user", "content": {"q": 1}, "name": "kiosk"},
        {"role": "assistant", "content": None, "tool_calls": None},
        {"role": "assistant", "content": "Hi", "tool_calls": [], "tool_call_id": ""},
    ],
)
def test_a_message_keeps_its_bytes(turn):
    assert json.dumps(Message.parse(turn).to_json()) == json.dumps(turn)


def test_a_result_goes_to_the_call_with_its_id_or_else_to_the_oldest():
    assert [call.result for call in calls_in(read_messages(STEPS))] == ["First", "Second"]


@pytest.mark.parametrize(
    "context", [None, "Text", {"policy": "Text"}, ["One", "Two"], STEPS, ["One", *STEPS], []]
)
def test_a_stored_context_splits_into_passages_and_steps_and_joins_again(context):
    assert join_context(*split_context(context)) == context


def test_passages_leave_out_tool_steps():
    context = ["One", {"id": 2, "text": "Two"}, *STEPS]
    assert passages_in(context) == [Passage("One"), Passage("Two", "2")]


def test_a_trial_keeps_its_response_and_writes_no_empty_list_of_calls():
    response = Response("Done.", (ToolCall("find", ARGUMENTS, error="No such order"),), ["One"])
    assert Trial.model_validate_json(Trial.of(response).model_dump_json()).response == response
    assert "tool_calls" not in Trial.of(Response("Hi")).model_dump()


def test_a_failed_result_gives_its_call_an_error():
    steps = [STEPS[0], STEPS[1] | {"is_error": True}, STEPS[2]]
    assert [call.error for call in calls_in(read_messages(steps))] == [None, "Second"]


def test_only_a_failed_result_is_written_with_is_error():
    assert Message.tool_result("No", failed=True).to_json()["is_error"] is True
    assert Message.tool_result("Yes", failed=False).to_json() == {"role": "tool", "content": "Yes"}


def test_a_lone_call_outside_a_list_is_read_and_written_back_as_it_came():
    turn = {"role": "assistant", "content": "", "tool_calls": {"name": "search"}}
    message = Message.parse(turn)
    assert message.tool_calls == (ToolCall("search"),)
    assert message.to_json() == turn
