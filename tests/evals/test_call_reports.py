"""A tool check sees the calls in whatever form they come, and never passes on no report."""

import pytest

from evalcore import Results, evaluate
from tests.evals.test_finished_answers import (
    CALL,
    USE,
    anthropic_body,
    completion,
    delta,
    events,
    gemini_body,
    responses_body,
)
from tests.support.runs import run, statuses, write
from tests.support.shell import evalcore

CASES = [
    {"id": "expects", "input": "Do it", "expected_tools": ["refund"]},
    {"id": "forbids", "input": "Don't", "forbidden_tools": ["refund"]},
]
CALLED, NOT_CALLED, UNKNOWN = ["pass", "fail"], ["fail", "pass"], ["error", "error"]
FUNCTION = CALL["function"]
ITEM = {"type": "function_call", "call_id": "c"} | FUNCTION
TEXT = {"type": "text", "text": "Done."}
GEMINI = {
    "candidates": [{"content": {"parts": [{"functionCall": FUNCTION}]}, "finishReason": "STOP"}]
}
OLLAMA = {"model": "m", "done": True, "done_reason": "stop"}
BEDROCK = {"message": {"content": [{"toolUse": {"name": "refund", "input": {}}}]}}
NAMED = [{"name": "refund"}]
STEPS = [{"toolCalls": [{"toolName": "refund"}]}]
ASKS = {"role": "user", "content": "Do it"}
USES = {"role": "assistant", "content": [USE]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]}

REPLIES = [
    ({"output": "Done.", "tool_calls": [CALL]}, CALLED),
    ({"output": "Done.", "toolCalls": [{"toolName": "refund"}]}, CALLED),
    ({"text": "Done.", "toolCalls": [{"toolName": "refund"}]}, CALLED),
    ({"output": "Done.", "function_call": FUNCTION}, CALLED),
    ({"output": "Done.", "tool_calls": [], "function_call": FUNCTION}, CALLED),
    ({"role": "assistant", "content": None, "function_call": FUNCTION}, CALLED),
    ({"role": "assistant", "content": [TEXT, USE]}, CALLED),
    (completion("tool_calls", content=None, tool_calls=[CALL]), CALLED),
    ({"output": completion("tool_calls", tool_calls=[CALL]), "tool_calls": []}, CALLED),
    (anthropic_body("tool_use", TEXT, USE), CALLED),
    (anthropic_body("end_turn", USE | {"type": "mcp_tool_use"}, TEXT), CALLED),
    ({"object": "response", "status": "completed", "output": [ITEM]}, CALLED),
    (
        {"object": "response", "status": "completed", "output": [ITEM | {"type": "mcp_call"}]},
        CALLED,
    ),
    (GEMINI, CALLED),
    ({"output": BEDROCK, "stopReason": "tool_use"}, CALLED),
    (OLLAMA | {"message": {"content": "", "tool_calls": [CALL]}}, CALLED),
    ([ITEM], CALLED),
    ([TEXT, USE], CALLED),
    (anthropic_body("end_turn", TEXT) | {"tool_calls": NAMED}, CALLED),
    (completion() | {"tool_calls": NAMED}, CALLED),
    ([{"type": "message", "content": [USE]}], CALLED),
    ({"text": "Done.", "toolCalls": [], "steps": STEPS}, CALLED),
    ({"text": "Done.", "toolCalls": [], "steps": [CALL]}, CALLED),
    ({"output": {"steps": STEPS}, "tool_calls": []}, CALLED),
    (
        {"role": "assistant", "tool_calls": None, "additional_kwargs": {"function_call": FUNCTION}},
        CALLED,
    ),
    ({"tool_calls": [], "text": "Done.", "messages": [ASKS, USES, RESULT]}, CALLED),
    ({"tool_calls": [], "text": "No.", "messages": [ASKS, USES, RESULT, ASKS]}, NOT_CALLED),
    ({"tool_calls": [], "text": "No.", "history": [ASKS, USES, RESULT]}, NOT_CALLED),
    (completion() | {"tools": [{"type": "function", "function": NAMED[0]}]}, NOT_CALLED),
    ({"output": {"log": [{"type": "phone_call", "name": "refund"}]}, "tool_calls": []}, NOT_CALLED),
    ({"output": "No.", "tool_calls": []}, NOT_CALLED),
    ({"answer": "No.", "toolCalls": []}, NOT_CALLED),
    ({"role": "assistant", "content": "No.", "tool_calls": None}, NOT_CALLED),
    (completion(), NOT_CALLED),
    (anthropic_body("end_turn", TEXT), NOT_CALLED),
    (responses_body("completed", "No."), NOT_CALLED),
    (gemini_body("STOP", "No."), NOT_CALLED),
    ("Refunded.", UNKNOWN),
    ({"output": "Refunded.", "context": ["A passage"]}, UNKNOWN),
    ({"output": "Refunded.", "tool_calls": None}, UNKNOWN),
    ({"answer": "Refunded.", "steps": [CALL]}, UNKNOWN),
    ({"answer": "Refunded.", "tool_calls": 1}, UNKNOWN),
]


@pytest.mark.parametrize(("reply", "expected"), REPLIES)
def test_a_functions_calls(reply, expected):
    assert [case.status for case in evaluate(CASES, lambda _: reply).cases] == expected


@pytest.mark.parametrize(("reply", "expected"), REPLIES)
def test_a_recorded_outputs_calls(reply, expected):
    is_row = (
        isinstance(reply, dict) and "output" in reply and not {"object", "stopReason"} & {*reply}
    )
    rows = [{"id": case["id"]} | (reply if is_row else {"output": reply}) for case in CASES]
    assert statuses(run(CASES, f"recorded:{write('outputs.json', rows)}")) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *REPLIES[:-1],
        (events(delta("function_call", function_call=FUNCTION)), CALLED),
        (events(GEMINI), CALLED),
        ({"output": "Done.", "tool_calls": [], "steps": STEPS}, CALLED),
        (events({"token": "Done.", "steps": STEPS}, {"done": True, "tool_calls": []}), CALLED),
        (events({"token": "Done."}, {"type": "tool-call", "toolName": "refund"}), CALLED),
        (
            events(
                {"type": "response.created"},
                {"type": "response.output_item.done", "item": ITEM},
                {"type": "response.completed"},
            ),
            CALLED,
        ),
        (events(delta("stop", content="No.")), NOT_CALLED),
        (events({"token": "No."}, {"done": True, "tool_calls": []}), NOT_CALLED),
        (events({"token": "Refunded."}, {"done": True}), UNKNOWN),
        (events({"type": "text", "text": "Refunded."}), UNKNOWN),
    ],
)
def test_an_endpoints_calls(server, reply, expected):
    server.script = lambda call: reply
    assert statuses(run(CASES, f"{server.url}/bot")) == expected


def test_a_call_that_is_reported_twice_counts_once():
    again = CALL | {"id": "another"}
    reply = {"text": "Done.", "toolCalls": [CALL], "steps": [{"toolCalls": [CALL, again]}]}
    (trial,) = evaluate(CASES[:1], lambda _: reply).cases[0].trials
    assert [call.id for call in trial.tool_calls] == [CALL["id"], "another"]


def test_a_providers_calls_are_read_beside_output_path(server):
    server.script = lambda call: completion("tool_calls", tool_calls=[CALL])
    path = 'output_path = "choices.0.message.content"'
    write("evalcore.toml", f'[targets.app]\nuse = "{server.url}/bot"\n{path}')
    assert statuses(run(CASES, "app")) == CALLED


def test_a_python_scorer_of_calls_needs_a_report_too():
    case = {"id": "a", "input": "?", "scorers": [{"type": "python", "name": "quiet"}]}
    scorers = {"quiet": lambda output, case, tool_calls: not tool_calls}
    (result,) = evaluate([case], str.upper, scorers=scorers).cases
    assert "did not report its tool calls" in result.error


def test_a_case_that_checks_no_calls_needs_no_report():
    assert evaluate([{"id": "a", "input": "Hi", "expected_output": "Hi"}], str.title).passed == 1


def rescored(output, **trial):
    """Rescore the results of a release that kept this output, and saw no call in it."""
    stored = evaluate(CASES, lambda _: {"output": "", "tool_calls": []}).to_json()
    for case in stored["cases"]:
        case["trials"][0] |= {"output": output} | trial
    Results.from_json(stored, "results").save("results.json")
    return statuses(evalcore("rescore", "results.json", "--json"))


def test_in_an_earlier_releases_results_no_calls_means_none():
    assert rescored("No.") == NOT_CALLED


def test_rescoring_finds_the_calls_in_a_reply_that_an_earlier_release_kept_whole():
    assert rescored(completion("tool_calls", tool_calls=[CALL])) == CALLED


def test_rescoring_keeps_a_missing_report_missing():
    assert rescored("No.", calls_unreported=True) == UNKNOWN
