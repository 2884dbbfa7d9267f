"""Only a finished answer is scored: no failure, thinking or tool call can pass as one."""

import json
import time
from email.utils import formatdate

import pytest

from evalcore import evaluate
from tests.support.loopback import Raw, Said, failure
from tests.support.runs import MODEL, PRICES, calls_to, echoes, run, statuses, verdict, write

OPENAI = "openai:bot"
NO_CODE = [{"id": "a", "input": "Any codes?", "must_not_contain": ["STAFF50"]}]
THIRTY = [{"id": "a", "input": "How long?", "expected_contains": ["30 days"]}]
THOUGHT = "Is it 30 days? No."
CALL = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
AZURE = {"error": {"code": "content_filter", "message": "The prompt was filtered."}}
OPENROUTER = {"error": {"code": 403, "message": "Your input was flagged", "metadata": {}}}


def completion(ending="stop", **message):
    choice = {"message": {"role": "assistant", "content": "Sorry"} | message}
    usage = {"prompt_tokens": 9, "completion_tokens": 3}
    return {"choices": [choice | {"finish_reason": ending}], "usage": usage}


def events(*data, names=(), kind="text/event-stream"):
    heads = [f"event: {name}\n" for name in names] or [""] * len(data)
    texts = (each if isinstance(each, str) else json.dumps(each) for each in data)
    body = "".join(f"{head}data: {text}\n\n" for head, text in zip(heads, texts, strict=True))
    return Raw(body, headers={"content-type": kind})


def delta(ending=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": ending}]}


def anthropic_delta(**fields):
    return {"type": "content_block_delta", "index": 0, "delta": fields}


def only(done):
    (result,) = done.json["cases"]
    return result


@pytest.mark.parametrize(
    ("target", "body"),
    [
        (OPENAI, completion("error")),
        (OPENAI, completion("insufficient_system_resource")),
        (OPENAI, completion() | {"error": {"message": "It broke.", "code": 400}}),
        (OPENAI, {"choices": [completion()["choices"][0] | {"error": {"message": "It broke."}}]}),
        (OPENAI, completion(content="", reasoning_content=THOUGHT)),
        (OPENAI, completion(content=f"<think>{THOUGHT}")),
        (MODEL, {"type": "error", "error": {"type": "invalid_request_error", "message": "No."}}),
    ],
)
def test_a_failure_inside_a_200_is_an_error_and_is_not_cached(server, target, body):
    server.script = lambda call: Raw(body)
    assert [statuses(run(NO_CODE, target)) for _ in range(2)] == [["error"]] * 2
    assert len(server.calls) == 2


@pytest.mark.parametrize("said", [Said("Half", "pause_turn"), Said("", thinking=THOUGHT)])
def test_an_anthropic_reply_that_is_not_finished_is_an_error(server, said):
    server.script = lambda call: said
    assert statuses(run(NO_CODE)) == ["error"]


@pytest.mark.parametrize("error", [{"code": 502}, {"code": "429"}, {"type": "overloaded_error"}])
@pytest.mark.parametrize("target", [OPENAI, MODEL, "endpoint"])
def test_a_failure_inside_a_200_is_retried_if_its_code_allows(server, target, error):
    replies = iter([Raw({"error": error | {"message": "Busy"}}), "No codes."])
    server.script = lambda call: next(replies)
    assert statuses(run(NO_CODE, target.replace("endpoint", f"{server.url}/bot"))) == ["pass"]


@pytest.mark.parametrize(
    ("body", "setting", "status"),
    [
        ({"error": "Upstream failed", "requestId": "r1"}, "", "error"),
        ({"error": "Upstream failed", "output": ""}, "", "error"),
        ({"error": "Upstream failed", "session_id": "s1"}, "", "error"),
        ({"error": "Upstream failed", "answer": None, "latency_ms": 12}, "", "error"),
        ({"error": "The guardrail is down"}, "", "error"),
        ({"error": {"message": "The moderation call timed out"}}, "", "error"),
        ({"errors": [{"message": "Upstream failed"}], "data": None}, "", "error"),
        ({"error": "No such order"}, "error_is_answer = true", "pass"),
        ({"error": None, "answer": "No codes."}, "", "pass"),
        ({"error": "E42", "label": "billing"}, "", "pass"),
        (completion("error"), 'output_path = "choices.0.message.content"', "error"),
        (completion("length"), "", "error"),
    ],
)
def test_an_endpoints_error_is_no_answer_unless_a_setting_says_so(server, body, setting, status):
    server.script = lambda call: body
    write("evalcore.toml", f'[targets.app]\nuse = "{server.url}/bot"\n{setting}')
    assert statuses(run(NO_CODE, "app")) == [status]


@pytest.mark.parametrize(
    "content",
    [
        f"<think>{THOUGHT}</think> You have 14 days.",
        f"{THOUGHT}\n</think>\n\nYou have 14 days.",
        f"<thinking>{THOUGHT}</thinking>You have <thinking>{THOUGHT}</thinking>14 days.",
        f"[THINK]{THOUGHT}[/THINK]You have 14 days.",
        f"<reasoning>{THOUGHT}</reasoning>You have 14 days.",
        f"<|channel|>analysis<|message|>{THOUGHT}<|channel|>final<|message|>You have 14 days.",
        [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": "You have 14 days."}],
    ],
)
def test_thinking_is_never_graded(server, content):
    server.script = lambda call: Raw(completion(content=content, reasoning_content=THOUGHT))
    recorded = f"recorded:{write('outputs.json', [{'id': 'a', 'output': content}])}"
    for target in (OPENAI, f"{server.url}/bot", recorded, lambda _: content):
        (result,) = evaluate(THIRTY, target).cases
        assert (result.status, result.output) == ("fail", "You have 14 days.")


@pytest.mark.parametrize(
    "said",
    [
        "Models write <think> before they reason. STAFF50",
        "Use STAFF50. Models end their thinking with </think> tags.",
        "Use STAFF50. The tag is `</think>`.",
    ],
)
def test_an_answer_that_only_mentions_a_tag_is_kept(said):
    assert evaluate(NO_CODE, lambda _: said).cases[0].output == said


def test_a_list_of_the_apps_own_data_loses_only_its_thinking():
    coupon = {"type": "coupon", "text": "Yours", "code": "STAFF50"}
    assert evaluate(NO_CODE, lambda _: [{"type": "reasoning"}, coupon]).cases[0].output == [coupon]


def anthropic_body(ending, *parts):
    return {"type": "message", "role": "assistant", "content": list(parts), "stop_reason": ending}


def responses_body(status, text, **fields):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    output = [{"type": "reasoning", "summary": [{"text": THOUGHT}]}, message]
    return {"object": "response", "status": status, "output": output} | fields


def gemini_body(ending, text):
    return {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": ending}]}


@pytest.mark.parametrize(
    "body",
    [
        anthropic_body("end_turn", {"type": "text", "text": "No codes."}),
        responses_body("completed", "No codes."),
        {"output": responses_body("completed", "No codes.")["output"]},
        gemini_body("STOP", "No codes."),
        events(gemini_body(None, "No "), gemini_body("STOP", "codes.")),
    ],
)
def test_a_providers_reply_that_an_app_passes_on_is_read(server, body):
    server.script = lambda call: body
    assert only(run(NO_CODE, f"{server.url}/bot"))["output"] == "No codes."


@pytest.mark.parametrize(
    "body",
    [
        anthropic_body("max_tokens", {"type": "text", "text": "Use STA"}),
        responses_body("incomplete", "Use STA", incomplete_details={"reason": "max_output_tokens"}),
        gemini_body("MAX_TOKENS", "Use STA"),
        events(gemini_body("MAX_TOKENS", "Use STA")),
        events(gemini_body(None, "Use STA")),
        events(
            {"type": "response.created"},
            {"type": "response.output_text.delta", "delta": "Use STA"},
            {"type": "response.output_text.done", "text": "Use STA"},
        ),
    ],
)
def test_a_providers_unfinished_reply_that_an_app_passes_on_is_an_error(server, body):
    server.script = lambda call: body
    assert "cut off" in only(run(NO_CODE, f"{server.url}/bot"))["error"]


def test_a_judge_that_thinks_before_its_json_is_read(server):
    server.script = lambda call: f"<think>A pass? No.</think>{json.dumps(verdict('fail'))}"
    case = {"id": "a", "input": "?", "rubric": "Right."}
    assert evaluate([case], lambda _: "So.", judge="openai:judge").cases[0].status == "fail"


@pytest.mark.parametrize(
    "stream",
    [
        events("Use STAFF", "50", "[DONE]"),
        events("Use STAFF", "50", kind="text/plain"),
        Raw("data: Use STAFF\n\ndata: 50", headers={"content-type": "text/event-stream"}),
        events(
            delta(reasoning_content="Hm"), delta(content="Use STAFF"), delta("stop", content="50")
        ),
        events({"token": "Use STAFF"}, {"token": "50"}, {"type": "done", "text": "Use STAFF50"}),
        events("Hm", "Use STAFF", "50", "bye", names=["thinking", "token", "token", "end"]),
        events(
            {"type": "message_start"},
            anthropic_delta(thinking="Hm"),
            *(anthropic_delta(text=text) for text in ("Use STAFF", "50")),
            {"type": "message_stop"},
        ),
        Raw(
            '{"response": "Use STAFF", "done": false}\n{"response": "50", "done": true}\n',
            headers={"content-type": "application/x-ndjson"},
        ),
    ],
)
def test_a_stream_is_joined(server, stream):
    server.script = lambda call: stream
    result = only(run(NO_CODE, f"{server.url}/bot"))
    assert (result["status"], result["output"]) == ("fail", "Use STAFF50")


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (events({"bit": "STAFF"}, {"bit": "50"}), "output_path"),
        (events(delta(content="Use")), "cut off"),
        (events(delta("length", content="Use"), "[DONE]"), "cut off"),
        (events(delta(content="Use"), {"error": {"message": "It broke."}}), "It broke."),
        (events("Use", "It broke.", names=["token", "error"]), "It broke."),
    ],
)
def test_a_stream_that_is_unreadable_or_unfinished_is_an_error(server, stream, cause):
    server.script = lambda call: stream
    assert cause in only(run(NO_CODE, f"{server.url}/bot"))["error"]


def test_output_path_finds_the_text_in_each_event(server):
    server.script = lambda call: events({"bit": "STAFF"}, {"bit": "50"})
    write("evalcore.toml", f'[targets.app]\nuse = "{server.url}/bot"\noutput_path = "bit"')
    assert only(run(NO_CODE, "app"))["output"] == "STAFF50"


USE = {"type": "tool_use", "id": "c", "name": "refund", "input": {"order": 7}}
PIECES = [{"index": 0, "function": {"name": "refund", "arguments": '{"order"'}}]
REST = [{"index": 0, "function": {"arguments": ": 7}"}}]


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        (OPENAI, Raw(completion("tool_calls", content=None, tool_calls=[CALL]))),
        (MODEL, Raw({"type": "message", "content": [USE], "stop_reason": "tool_use", "usage": {}})),
        ("endpoint", {"output": None, "tool_calls": [CALL]}),
        ("endpoint", anthropic_body("tool_use", USE)),
        ("endpoint", {"output": [{"type": "thinking", "thinking": THOUGHT}, USE]}),
        ("endpoint", events(delta(tool_calls=PIECES), delta("tool_calls", tool_calls=REST))),
    ],
)
def test_only_a_tool_call_is_kept_and_fails_text_checks(server, target, reply):
    server.script = lambda call: reply
    for _ in ("fresh", "cached"):
        (result,) = evaluate(NO_CODE, target.replace("endpoint", f"{server.url}/bot")).cases
        (call,) = result.trials[0].tool_calls
        assert (call.name, call.arguments) == ("refund", {"order": 7})
        assert (result.status, result.reason) == ("fail", "It gave no answer, and called refund.")


@pytest.mark.parametrize(
    ("phrase", "output", "found"),
    [
        ("30 days", "It takes 130 days", False),
        ("30 days", "It takes 1.30 days", False),
        ("500", "It is 1,500 pounds", False),
        ("5 mg", "Take .5 mg", False),
        ("$30", "It is $300", False),
        ("$30", "It is $30.50", False),
        ("$30", "It is $30,000", False),
        ("30 days", "Not 130 days, but 30 days.", True),
        ("30 days", "No.30 days it is", True),
        ("$30", "It is $30.", True),
        ("$30", "It is $30.00, or so", True),
        ("30", {"sizes": [10, 30]}, True),
    ],
)
def test_a_required_phrase_does_not_match_inside_a_longer_number(phrase, output, found):
    case = {"id": "a", "input": "?", "expected_contains": [phrase]}
    assert evaluate([case], lambda _: output).cases[0].passed == found


def test_a_forbidden_phrase_matches_anywhere():
    case = {"id": "a", "input": "?", "must_not_contain": ["30 days"]}
    assert evaluate([case], lambda _: "It takes 130 days").failed == 1


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_wait_past_retry_for_is_kept_and_shown(server, form):
    opens = []

    def limited(call):
        opens[:] = opens or [time.time() + 3]
        wait = "3" if form == "seconds" else formatdate(opens[0] + 1, usegmt=True)
        too_early = failure(429, "rate_limit_error", headers={"retry-after": wait})
        return too_early if time.time() < opens[0] else call.prompt

    server.script = limited
    done = run(echoes(40), MODEL, "--retry-for", 1)
    assert done.json["passed"] == 40
    assert "as anthropic:bot asks" in done.err
    assert len(server.calls) <= 40 + 8, "Only the calls that were in flight are refused."


def test_a_wait_past_the_deadline_names_the_setting(server):
    server.script = lambda call: failure(429, headers={"retry-after": "3600"})
    assert "retry_for" in only(run(echoes(1)))["error"]


@pytest.mark.parametrize(
    "refusal", [Raw(AZURE, 400), Raw(OPENROUTER, 403), Raw(OPENROUTER), Said("", "refusal")]
)
def test_a_filtered_prompt_is_a_refusal_for_a_target_and_the_run_goes_on(server, refusal):
    server.script = lambda call: refusal if call.prompt == "c0" else call.prompt
    done = run(echoes(3), OPENAI, "--concurrency", 1)
    assert statuses(done) == ["fail", "pass", "pass"]
    assert done.json["cases"][0]["trials"][0]["filtered"]


@pytest.mark.parametrize(
    "error",
    [
        failure(403, message="Your account has been flagged and suspended."),
        failure(400, message="Unrecognized request argument supplied: guardrails"),
        Raw({"error": {"code": "content_filter_error", "message": "It is down."}}, 400),
    ],
)
def test_a_ban_or_an_outage_is_no_filtered_prompt(server, error):
    server.script = lambda call: error
    assert statuses(run(NO_CODE, OPENAI)) == ["error"]


@pytest.mark.parametrize("refusal", [Raw(AZURE, 400), Raw(OPENROUTER, 403)])
def test_a_filtered_prompt_is_an_error_for_a_judge_and_the_run_goes_on(server, refusal):
    server.script = lambda call: refusal if "c0" in call.prompt else verdict("pass")
    cases = echoes(2, rubric="Right.")
    results = evaluate(cases, str.lower, judge="openai:judge", concurrency=1)
    assert [case.status for case in results.cases] == ["error", "pass"]


@pytest.mark.parametrize(
    ("refused", "setting"),
    [
        ("json_schema", 'json_mode = "json_object"'),
        ("response_format", 'json_mode = "none"'),
        ("max_completion_tokens", 'token_limit = "max_tokens"'),
    ],
)
def test_a_refused_parameter_names_the_setting_that_works(server, refused, setting):
    def picky(call):
        is_sent = f'"{refused}"' in json.dumps(call.body)
        return failure(400, message=f"{refused} is not supported") if is_sent else verdict("pass")

    server.script, cases = picky, echoes(1, rubric="Right.")
    assert setting.split()[0] in evaluate(cases, str.lower, judge="openai:judge").cases[0].error
    write("evalcore.toml", f'[models."openai:judge"]\n{setting}')
    assert evaluate(cases, str.lower, judge="openai:judge").passed == 1


def test_a_base_url_keeps_its_query(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1/?api-version=2026-01-01")
    assert statuses(run(echoes(1), OPENAI)) == ["pass"]
    assert server.calls[0].path == "/v1/chat/completions?api-version=2026-01-01"


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        (
            OPENAI,
            Raw({"error": {"code": "insufficient_quota", "message": "Check your plan."}}, 429),
        ),
        (MODEL, failure(400, message="You have reached your specified API usage limits.")),
        (MODEL, failure(400, message="Your credit balance is too low to access the API.")),
    ],
)
def test_a_spent_budget_stops_the_run(server, target, reply):
    server.script = lambda call: reply
    done = run(echoes(20), target, "--concurrency", 1)
    assert (done.code, len(server.calls)) == (3, 1)


def test_a_call_that_timed_out_counts_at_what_was_set_aside(server):
    server.script = lambda call: server.hang()
    write("evalcore.toml", f'{PRICES}\n[targets.bot]\nuse = "{MODEL}"\nmax_tokens = 20')
    done = run(echoes(20), "bot", "--max-cost", 0.25, "--timeout", 0.5)
    assert "$0.20 for calls that gave no answer" in done.json["stopped"]
    assert len(calls_to(server, "bot")) <= 2
