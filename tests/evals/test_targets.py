import json
import os

import pytest

from tests.support.loopback import Raw, Said, failure
from tests.support.runs import JUDGE, MODEL, echoes, run, sections, statuses, verdict, write
from tests.support.shell import process

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
PROVIDERS = pytest.mark.parametrize("model", ["anthropic:bot", "openai:bot"])


def function(source):
    return f"python:{write('bot.py', source)}:answer"


def first(done):
    return done.json["cases"][0]


@PROVIDERS
def test_a_model_gets_its_prompts_and_the_history(server, model):
    case = {"id": "a", "input": {"q": "Why?"}, "history": HISTORY, "context": "Policy"}
    system, template = (
        write("s.txt", "Be brief."),
        write("t.txt", '{{context}}: {{ input.q }} {"a": 1}'),
    )
    done = run(
        [case | {"expected_contains": ["why"]}], model, "--system", system, "--template", template
    )
    [call] = server.calls
    assert call.system == done.json["target"]["system"] == "Be brief."
    assert call.body["messages"][-3:] == [
        *HISTORY,
        {"role": "user", "content": 'Policy: Why? {"a": 1}'},
    ]
    assert "loopback-key" in str(call.headers)
    assert (done.code, done.json["tokens"]["target"]) == (0, {"input": 100, "output": 20})


@pytest.mark.parametrize("template", ["No placeholder", "{{input}} {{metadata.plan}}"])
def test_a_template_that_cannot_be_filled_is_refused_before_any_call(server, template):
    done = run(echoes(2), MODEL, "--template", write("t.txt", template))
    assert (done.code, server.calls) == (2, [])


def test_a_named_target_finds_its_prompt_beside_the_settings(server):
    write("app/prompts/s.txt", "Be kind.")
    toml = '[targets.main]\nuse = "anthropic:bot"\nsystem = "prompts/s.txt"\nmax_tokens = 77'
    assert run(echoes(1), "main", "--config", write("app/evalcore.toml", toml)).code == 0
    assert (server.calls[0].system, server.calls[0].body["max_tokens"]) == ("Be kind.", 77)


def test_an_empty_input_and_tool_turns_are_sent_in_a_form_that_providers_take(server):
    history = [*HISTORY, {"role": "tool", "content": {"stock": 3}}]
    run([{"id": "a", "input": "", "history": history, "must_not_contain": ["x"]}])
    messages = server.calls[0].body["messages"]
    assert {message["role"] for message in messages} == {"user", "assistant"}
    assert '"stock": 3' in messages[2]["content"]
    assert messages[3]["content"].strip()


@PROVIDERS
@pytest.mark.parametrize(
    "reply",
    [
        Said("c0", stop="max_tokens"),
        Raw("<html>Sign in</html>", headers={"content-type": "text/html"}),
        Raw({"unexpected": True}),
        Raw({"content": [None], "choices": [None]}),
        Raw({"content": [{"type": "text"}], "choices": []}),
        Raw("{cut", headers={"content-type": "application/json"}),
        failure(400, "invalid_request_error"),
    ],
)
def test_a_reply_that_is_no_whole_answer_is_an_error(server, model, reply):
    server.script = lambda call: reply if call.prompt == "c0" else call.prompt
    done = run(echoes(2), model)
    assert (done.code, statuses(done)) == (3, ["error", "pass"])


@PROVIDERS
def test_a_lone_surrogate_in_a_reply_is_replaced(server, model):
    server.script = lambda call: "ok \ud83d"
    assert first(run(echoes(1), model, "--out", "r.json"))["output"] == "ok \ufffd"


@pytest.mark.parametrize(
    ("model", "variable", "value"),
    [
        ("openai:bot", "OPENAI_API_KEY", "hush…"),
        ("openai:bot", "OPENAI_API_KEY", "hush\nhush"),
        ("anthropic:bot", "ANTHROPIC_BASE_URL", "http://127.0.0.1:port"),
    ],
)
def test_a_garbled_variable_is_refused_and_no_key_is_shown(
    server, monkeypatch, model, variable, value
):
    monkeypatch.setenv(variable, value)
    done = run(echoes(1), model)
    assert done.code == 2
    assert "hush" not in done.out + done.err


def test_a_missing_key_is_named():
    done = run(echoes(1))
    assert done.code == 2
    assert "ANTHROPIC_API_KEY" in done.err


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("def answer(text): return text * 2", "c0c0"),
        ("async def answer(text): return {'said': text}", {"said": "c0"}),
        ("def answer(text): yield from text", "c0"),
        ("async def answer(text):\n  yield text\n  yield '!'", "c0!"),
        ("def answer(text): yield from ({'n': 1}, {'n': 2})", [{"n": 1}, {"n": 2}]),
        ("def answer(text, history): return history[0]['content']", "Hi"),
        ("import datetime\ndef answer(text): return [datetime.date(2020, 1, 2)]", ["2020-01-02"]),
        ("import asyncio\ndef answer(text): return asyncio.run(asyncio.sleep(0, text))", "c0"),
    ],
)
def test_kinds_of_python_function(source, output):
    assert first(run(echoes(1, history=HISTORY), function(source)))["output"] == output


def test_a_generator_that_yields_nothing_can_be_an_empty_array():
    case = {"id": "a", "input": "", "expected_output": []}
    assert run([case], function("def answer(text): yield from ()")).code == 0


@pytest.mark.parametrize(
    "fault",
    [
        "raise KeyError('x')",
        "raise SystemExit(0)",
        "raise StopIteration",
        "raise asyncio.CancelledError",
        "return None",
        "return object()",
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_when_the_first_of_three_cases_goes_wrong_the_others_are_scored(fault, kind):
    source = f"import asyncio\n{kind} answer(text):\n  if text == 'c0': {fault}\n  return text"
    done = run(echoes(3), function(source))
    assert (done.code, statuses(done)) == (3, ["error", "pass", "pass"])


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("import no_such_package", "no_such_package"),
        ("def answer(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("answer = 3", "no function named answer"),
        ("def answer(a, b): ...", "can't be called"),
    ],
)
def test_a_target_that_cannot_be_loaded_is_bad_input(source, named):
    done = run(echoes(1), function(source))
    assert done.code == 2
    assert named in done.json["error"]


@pytest.mark.parametrize(
    "target", ["gpt", "anthropic:", "python:no.py:f", "python:f", "http://", "recorded:no.csv"]
)
def test_a_target_that_does_not_exist_is_bad_input(target):
    assert run(echoes(1), target).code == 2


def test_a_file_in_a_package_can_import_from_the_project():
    write("shop/words.py", "SUFFIX = ''")
    write("shop/bot.py", "from shop.words import SUFFIX\ndef answer(text): return text + SUFFIX")
    assert run(echoes(1), "python:shop/bot.py:answer").code == 0


def test_a_target_cannot_change_the_case():
    source = "def answer(text, history):\n  history.append(1)\n  return len(history)"
    done = run(echoes(1, history=HISTORY), function(source), "--trials", 2)
    assert [trial["output"] for trial in first(done)["trials"]] == [3, 3]


def test_changed_code_runs_even_if_its_size_and_time_are_the_same(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    golden, outputs = write("golden.json", echoes(1)), []
    for word in ("old", "new"):
        os.utime(write("bot.py", f"def answer(text):\n  print('noise')\n  return '{word}'"), (1, 1))
        outputs.append(
            first(process("run", golden, "--target", "python:bot:answer", "--json"))["output"]
        )
    assert outputs == ["old", "new"]


def test_a_changed_endpoint_is_called_again(server):
    assert run(echoes(1), f"{server.url}/bot").code == 0
    server.script = lambda call: "new"
    assert first(run(echoes(1), f"{server.url}/bot"))["output"] == "new"


@pytest.mark.parametrize(
    ("reply", "output"),
    [("text", "text"), ({"output": "text", "id": 1}, "text"), ([{"n": 1}], [{"n": 1}])],
)
def test_an_endpoint_answers_in_text_or_json(server, reply, output):
    server.script = lambda call: reply
    assert first(run(echoes(1, history=HISTORY), f"{server.url}/bot"))["output"] == output
    assert server.calls[0].body == {"input": "c0", "history": HISTORY}


@pytest.mark.parametrize(
    "reply",
    [
        Raw("Blocked", 403),
        Raw("", 302, {"location": "/elsewhere"}),
        Raw("<p>Sign in", headers={"content-type": "text/html"}),
        Raw("[" * 600 + "]" * 600, headers={"content-type": "application/json"}),
        {"output": None},
    ],
)
def test_an_endpoint_that_turns_one_input_away_is_still_asked_the_others(server, reply):
    server.script = lambda call: reply if call.prompt == "c0" else call.prompt
    done = run(echoes(2), f"{server.url}/bot", "--concurrency", 1)
    assert statuses(done) == ["error", "pass"]


def test_an_endpoints_secrets_are_sent_but_not_recorded(server, monkeypatch):
    write(
        "evalcore.toml",
        f"""
        [targets.app]
        use = "{server.url}/bot?key=hush"
        headers_from_env = {{ Authorization = "APP_TOKEN" }}
        output_path = "data.0.text"
        """,
    )
    assert "APP_TOKEN" in run(echoes(1), "app").json["error"]
    monkeypatch.setenv("APP_TOKEN", "Bearer hush")
    server.script = lambda call: {"data": [{"text": "c0"}]} if call.prompt == "c0" else Raw("", 400)
    done = run(echoes(2), "app")
    assert statuses(done) == ["pass", "error"]
    assert (server.calls[0].headers["authorization"], server.calls[0].path) == (
        "Bearer hush",
        "/bot?key=hush",
    )
    assert "hush" not in done.out + done.err


def test_the_judge_sees_the_context_that_a_target_returns(server):
    server.script = lambda call: verdict("pass")
    target = function("def answer(text): return {'output': 'Yes', 'context': ['found']}")
    run(
        [{"id": "a", "input": "?", "context": "old", "rubric": "Grounded"}],
        target,
        "--judge",
        JUDGE,
    )
    shown = sections(server.calls[0])
    assert (shown["output"], json.loads(shown["context"])) == ("Yes", ["found"])


def test_recorded_outputs_keep_their_text_and_a_missing_one_is_an_error():
    cases = [{"id": name, "input": "?", "expected_output": "0042"} for name in ("007", "b", "c")]
    write("o.csv", "id,output,latency_ms\n007,0042,15\nb,42,\n")
    done = run(cases, "recorded:o.csv")
    assert (statuses(done), first(done)["latency_ms"]) == (["pass", "fail", "error"], 15)


@pytest.mark.parametrize("table", ["id,answer\nc0,x\n", "id,output\nc0,x\nc0,y\n"])
def test_recorded_outputs_must_be_unambiguous(table):
    assert run(echoes(1), f"recorded:{write('o.csv', table)}").code == 2
