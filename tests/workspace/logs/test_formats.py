import json

import pytest

from evalcore.core.errors import InputError
from evalcore.core.messages import write_messages
from evalcore.formats.tables.rows import Rejected
from evalcore.formats.tables.table import Table
from evalcore.workspace.logs.readers.reader import LogReader
from tests.support.shell import evalcore, ok
from tests.workspace.logs import exports
from tests.workspace.logs.exports import ASKED, EXPORTS, ISO, SYSTEM, TOLD
from tests.workspace.logs.table_files import reader, saved


@pytest.mark.parametrize("file", ["a.jsonl", "a.json"])
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_one_log_of_what_was_asked_and_finally_told(name, file):
    source = reader(EXPORTS[name], file)
    [log] = source
    assert (source.format, source.mapping) == (name.partition(":")[0], {})
    assert (log.input, log.output, log.history, log.error) == (ASKED, TOLD, [], None)
    assert "in Leeds" in [step.content for step in log.steps if step.role == "tool"]
    assert log.extra["system"] == SYSTEM
    assert log.timestamp is None or log.timestamp.isoformat() == "2026-01-31T14:00:00+00:00"


@pytest.mark.parametrize(
    "name",
    [
        "OpenAI chat",
        "Langfuse: observations",
        "LangSmith",
        "OpenInference: Phoenix table",
        "LiteLLM",
        "ShareGPT",
    ],
)
def test_an_export_saved_as_a_table_gives_the_same_log(name):
    assert list(reader(EXPORTS[name], "a.csv")) == list(reader(EXPORTS[name]))


def test_traces_whose_rows_are_interleaved_stay_apart():
    other = json.loads(
        json.dumps(EXPORTS["LangSmith"]).replace("t1", "t2").replace("parcel", "bike")
    )
    rows = [row for pair in zip(EXPORTS["LangSmith"], other, strict=True) for row in pair]
    assert [(log.id, log.input) for log in reader(rows)] == [
        ("t1", ASKED),
        ("t2", "Where is my bike?"),
    ]


def test_the_turns_of_a_session_are_separate_logs():
    later = [*exports.OPENING, exports.ANSWER, {"role": "user", "content": "Thanks"}]
    calls = [
        exports.litellm(str(n), m, exports.ANSWER) for n, m in enumerate([exports.OPENING, later])
    ]
    first, second = reader([call | {"trace_id": "s", "end_user": "u1"} for call in calls])
    assert (first.input, second.input, second.user) == (ASKED, "Thanks", "u1")
    assert [turn.content for turn in second.history] == [ASKED, TOLD]


def langfuse_trace(own, **fields):
    return {
        "id": own,
        "timestamp": ISO,
        "bookmarked": False,
        "input": "42",
        "output": "ok",
    } | fields


def test_only_a_persons_score_is_feedback_and_its_scale_is_the_files():
    judged = [{"name": "user_feedback", "value": 1, "source": "EVAL"}]
    rows = [
        langfuse_trace("a", user_feedback=[0]),
        langfuse_trace("b", toxicity=[1]),
        langfuse_trace("c", scores=judged),
        langfuse_trace("d", user_rating=[1]),
        langfuse_trace("e", user_rating=[5]),
    ]
    logs = list(reader(rows, "a.csv"))
    assert [log.feedback for log in logs] == ["negative", None, None, "negative", "positive"]
    assert logs[0].input == "42"


def test_a_failed_run_keeps_its_error_and_feedback():
    fields = {"error": "Timeout", "feedback_stats": {"thumbs": {"n": 1, "avg": 0}}}
    [log] = reader([exports.run("t1", run_type="chain", inputs={"q": ASKED}, **fields)])
    assert (log.input, log.output, log.error, log.feedback) == (ASKED, None, "Timeout", "negative")


def test_withheld_content_is_not_a_message():
    hidden = [{"role": "user", "content": "redacted-by-litellm"}]
    [row] = reader([exports.litellm("a", hidden, exports.ANSWER)])
    assert "no message from a person" in row.reason


def test_a_batchs_two_files_are_joined_in_any_order():
    failed = {"custom_id": "t2", "response": {"status_code": 429, "body": {}}}
    requests = saved(
        [exports.BATCH_REQUEST, exports.BATCH_REQUEST | {"custom_id": "t2"}], "in.jsonl"
    )
    results = saved([failed, exports.BATCH_RESULT], "out.jsonl")
    report = ok("logs", "import", results, requests)
    assert (report["imported"], report["rejected"], report["warnings"]) == (2, [], [])
    logs = {log["id"]: (log["input"], log["output"], log["error"]) for log in ok("logs", "list")}
    assert logs == {"t1": (ASKED, TOLD, None), "t2": (ASKED, None, "HTTP 429")}


def test_langfuses_tables_of_traces_observations_and_scores_are_one_log():
    trace = langfuse_trace("t1", input=ASKED, output=None)
    score = {"traceId": "t1", "name": "thumbs", "value": 0, "source": "API", "dataType": "NUMERIC"}
    later, earlier = EXPORTS["Langfuse: observations"]
    files = [saved([row], f"{n}.jsonl") for n, row in enumerate([score, later, trace, earlier])]
    assert ok("logs", "import", *files)["imported"] == 1
    (log,) = ok("logs", "list")
    assert (log["input"], log["output"], log["feedback"]) == (ASKED, TOLD, "negative")


def test_a_trace_that_a_rotated_file_cut_in_two_is_one_log():
    files = [saved([row], f"{n}.jsonl") for n, row in enumerate(EXPORTS["OpenTelemetry GenAI"])]
    report = ok("logs", "import", *files)
    assert (report["imported"], report["rejected"]) == (1, [])


def test_files_that_only_use_the_same_trace_ids_stay_apart():
    files = [saved([langfuse_trace("1", input=said)], f"{said}.jsonl") for said in "ab"]
    ok("logs", "import", *files)
    assert [log["input"] for log in ok("logs", "list")] == ["a", "b"]


def test_half_a_batch_says_what_is_missing():
    results, requests = saved([exports.BATCH_RESULT], "o"), saved([exports.BATCH_REQUEST], "i")
    done = evalcore("logs", "import", results)
    assert (done.code, "holds no prompts" in done.err) == (2, True)
    done = evalcore("logs", "import", results, requests, saved([exports.BATCH_REQUEST], "j"))
    assert (done.code, "same ids" in done.err) == (2, True)
    assert "no answers" in ok("logs", "import", requests)["warnings"][0]


def test_naming_the_input_reads_an_export_as_a_plain_table():
    rows = [langfuse_trace("a", name="checkout")]
    source = reader(rows, mapping={"input": "name"})
    assert (source.format, [log.input for log in source]) == (None, ["checkout"])
    with pytest.raises(InputError, match="needs no mapping"):
        reader(rows, mapping={"model": "name"})


def test_messages_beside_a_question_and_its_answer_are_history():
    earlier = [exports.OPENING[1], exports.ANSWER]
    source = reader([{"question": "And my bike?", "answer": "Friday.", "messages": earlier}])
    [log] = source
    assert (source.format, log.input, write_messages(log.history)) == (
        None,
        "And my bike?",
        earlier,
    )


def test_a_transcript_of_one_message_a_row_gives_a_log_for_each_conversation():
    said = [("a", "Customer", "Hi", ""), ("b", "Customer", ASKED, ""), ("b", "Bot", TOLD, "0")]
    said += [("a", "Bot", "Hello", ""), ("a", "Customer", "Bye", "")]
    rows = [dict(zip(("Chat ID", "Sender", "Message", "Thumbs"), row, strict=True)) for row in said]
    found = [
        (log.input, log.output, len(log.history), log.feedback) for log in reader(rows, "a.csv")
    ]
    assert found == [(ASKED, TOLD, 0, "negative"), ("Bye", None, 2, None)]


REAL = {
    "anthropic_messages/tool_use_exchange.json": (1, "What is the weather in SF?", "I apologize"),
    "deepeval/convo_goldens.csv": (15, "What's the weather like in Paris", "It's expected"),
    "deepeval/convo_goldens.json": (15, "What's the weather like in Paris", "It's expected"),
    "deepeval/goldens.csv": (15, "What is the tallest", "Mount Everest"),
    "deepeval/goldens.json": (15, "What is the tallest", "Mount Everest"),
    "langfuse/autogen-2025-06-06.trace.json": (1, "Say 'Hello World!'", "Hello World!"),
    "langfuse/langgraph-python-2025-08-22.trace.json": (1, "Search the web", "The search for"),
    "langfuse/openai-agents-2025-09-30.trace.json": (
        1,
        "What's the weather",
        "The weather in Tokyo is currently",
    ),
    "langfuse/pydantic-ai-with-gemini-2025-12-24.trace.json": (1, "what is 1+1?", '{"answer": "2"'),
    "langsmith/langsmith_py_wrap_openai_.json": (1, "howdy", "Howdy!"),
    "langsmith/trace_top_customers.jsonl": (1, "Who are the top 5", "The top 5 customers"),
    "litellm/standard_logging_payload.json": (1, "Hello, world!", "hi"),
    "openai_batch/batch-input-expansion.jsonl": (25, "Your task is", ""),
    "openai_chat/kto_en_demo.json": (10, "The Federal Trade", "Ooh ooh"),
    "openinference/rag_earnings_agent.json": (1, "what was meta's", "Meta Platforms Inc.'s"),
    "otel_genai/openai_agents_genai_live_spans.json": (
        1,
        "Look up the stock",
        "The current stock price of Amazon (AMZN) is $240.98. Therefore",
    ),
    "otel_genai/otel_genai_client_span_tool_calls.json": (1, "Weather in Paris?", "The weather in"),
    "otel_genai/pydantic_ai.otlp.json": (1, "What's the weather", "The current weather"),
    "otel_genai/pydantic_ai_live_spans.json": (1, "What's the weather", "The current weather"),
    "otel_genai/tempo_export_with_batches.json": (1, "list all helm", "There are two Helm"),
    "promptfoo/tests.csv": (10, "Can you help me find", ""),
    "sharegpt/dummy_conversation.json": (20, "Have a nice day!", "You too!"),
    "sharegpt/glaive_toolcall_en_demo.json": (10, "They both sound", "I'm sorry"),
}


@pytest.mark.parametrize("file", REAL)
def test_a_real_export_needs_no_mapping(public_data, file):
    logs = list(LogReader(Table(public_data / "log-formats" / file)))
    number, asked, told = REAL[file]
    assert [isinstance(log, Rejected) for log in logs] == [False] * number
    assert logs[0].input.startswith(asked)
    assert (logs[0].output or "").startswith(told)


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ("litellm/spend_logs_payload.json", "stored no messages"),
        ("openai_batch/batch-output-expansion.jsonl", "holds no prompts"),
        ("promptfoo/promptfooconfig.yaml", "holds no conversations"),
    ],
)
def test_a_real_export_without_a_conversation_is_refused(public_data, file, reason):
    done = evalcore("logs", "import", public_data / "log-formats" / file)
    assert (done.code, reason in done.err) == (2, True)


def test_a_real_batch_is_joined(public_data):
    report = ok("logs", "import", *(public_data / "log-formats" / "openai_batch").iterdir())
    logs = {log["id"]: log["output"] for log in ok("logs", "list")}
    assert (report["imported"], all(logs.values())) == (25, True)
    assert logs["expansion_1"].startswith("What were the major literary")
