"""Providers' and platforms' shapes: their parts, items, passages and failed tools.

The files in `faults/` are model-written, after each vendor's documentation.
"""

import json
from pathlib import Path

import pytest

from tests.support.shell import ok
from tests.workspace.logs import exports
from tests.workspace.logs.exports import (
    ANSWER,
    ANSWER_ITEM,
    ASKED,
    CALLING,
    OPENING,
    TOLD,
    WITH_TOOL,
    candidate,
    invocation,
    node,
    otlp,
    response,
    run,
    span,
    tree,
)
from tests.workspace.logs.table_files import reader, saved

FAULTS = Path(__file__).parent / "faults"
ORDER = {"input": "Where is my order?", "output": "It left today."}
RETURN = {"input": "Can I return it?", "output": "Yes, for 30 days."}
EARLIER = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]
STORED = {
    "bedrock.jsonl": RETURN | {"id": "r1"},
    "chatgpt.json": RETURN | {"output": "Yes.", "id": "c1"},
    "gemini.jsonl": RETURN,
    "langfuse_scores_v3.json langfuse_observations.json": ORDER | {"feedback": "negative"},
    "langsmith_v2.json": ORDER | {"context": ["Orders ship daily"], "history": EARLIER},
    "litellm_responses.jsonl": ORDER,
    "openai_responses.jsonl": ORDER | {"id": "resp_1"},
    "phoenix_rest.json": ORDER | {"id": "ab" * 16},
    "ragas_log.csv": RETURN | {"output": "Yes", "context": ["Returns: 30 days."]},
    "transcript_with_events.csv": RETURN | {"output": "Yes.", "history": []},
}
SECRET = "c2VjcmV0"
TEXT, THINKING = {"type": "text", "text": TOLD}, {"type": "thinking", "thinking": "Hm"}
CITED = [TEXT | {"text": TOLD[:5]}, TEXT | {"text": TOLD[5:], "citations": [{"title": "FAQ"}]}]


def chat(*messages):
    return [{"messages": list(messages)}]


def responses(*items):
    return [{"input": ASKED, "response": response(*items)}]


def gemini(answer):
    return [{"request": {"contents": ASKED}, "response": answer}]


def code_run(outcome):
    return {"executableCode": {"code": "1"}}, {"codeExecutionResult": {"outcome": outcome}}


@pytest.mark.parametrize("files", STORED)
def test_a_vendors_file_is_stored_as_one_exchange(files):
    assert ok("logs", "import", *(FAULTS / name for name in files.split()))["rejected"] == []
    [log] = ok("logs", "list")
    assert {key: log[key] for key in STORED[files]} == STORED[files]


@pytest.mark.parametrize(
    "rows",
    [
        chat(*OPENING, {"type": "item_reference", "id": "x"}, ANSWER),
        chat(*OPENING, {"checkpoint": 3}, None, ANSWER),
        chat({"role": " User ", "content": ASKED}, ANSWER),
        chat(*OPENING, ANSWER | {"content": [{"type": "reasoning_text", "text": "Hm"}, TEXT]}),
        chat(*OPENING, ANSWER | {"content": CITED}),
        chat(*OPENING, ANSWER | {"content": [TEXT | {"text": None}, TEXT]}),
        chat(*OPENING, ANSWER | {"content": None, "audio": {"data": SECRET, "transcript": TOLD}}),
        [{"question": ASKED, "answer": [THINKING, TEXT]}],
        [run("t1", run_type="chain", inputs={"q": ASKED}, outputs={"output": [THINKING, TEXT]})],
        gemini(candidate(*code_run("OUTCOME_OK"), {"text": TOLD})),
        [{"CHATID": "c", "SENDER": s, "TEXT": t} for s, t in [("user", ASKED), ("bot", TOLD)]],
        chat(*OPENING, ANSWER, {"role": "event", "content": "Chat ended"}),
        responses({"type": "new_kind", "text": "?"}, ANSWER_ITEM, {"type": "compaction"}),
        [{"question": ASKED, "answer": response(ANSWER_ITEM)["output"]}],
        [{"question": ASKED, "answer": candidate({"text": "Hm", "thought": True}, {"text": TOLD})}],
        [response(ANSWER_ITEM) | {"input": ASKED}],
        gemini(candidate({"text": TOLD}, {"thoughtSignature": SECRET})),
        gemini([candidate({"text": TOLD[:5]}), candidate({"text": TOLD[5:]})]),
        [invocation({"inputText": ASKED}, {"results": [{"outputText": TOLD}]})],
        [invocation({"prompt": ASKED}, {"generation": TOLD})],
        [invocation({"prompt": ASKED}, {"outputs": [{"text": TOLD}]})],
        [invocation({"message": ASKED}, {"text": TOLD, "chat_history": OPENING})],
        [invocation({"messages": OPENING}, [{"delta": {"text": t}} for t in (TOLD[:5], TOLD[5:])])],
    ],
)
def test_the_answer_is_found_whatever_surrounds_it(rows):
    [log] = reader(rows)
    assert (log.input, log.output) == (ASKED, TOLD)


def test_a_tool_that_the_provider_ran_is_a_step_before_the_answer():
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
        {"type": "text", "text": TOLD},
    ]
    anthropic = chat(*OPENING, {"role": "assistant", "content": blocks})
    for rows in anthropic, responses({"type": "web_search_call", "id": "s"}, ANSWER_ITEM):
        [log] = reader(rows)
        assert log.output == TOLD
        assert [call.name for call in log.response.tool_calls] == ["web_search"]


def test_a_streamed_tool_call_is_joined():
    start = {"content_block": {"type": "tool_use", "id": "c1", "name": "track"}}
    chunks = [start, *({"delta": {"partial_json": text}} for text in ('{"n"', ": 7}"))]
    [log] = reader([invocation({"messages": OPENING}, chunks)])
    assert [(call.name, call.arguments) for call in log.response.tool_calls] == [
        ("track", {"n": 7})
    ]


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        (responses(), None),
        ([exports.litellm("a", OPENING, ANSWER) | {"response": response()}], None),
        (gemini({"promptFeedback": {"blockReason": "SAFETY"}}), "blocked: SAFETY"),
        (gemini({"candidates": [{"finishReason": "SAFETY"}]}), "blocked: SAFETY"),
        ([invocation({"prompt": ASKED}, None) | {"errorCode": "Throttled"}], "Throttled"),
    ],
)
def test_a_response_without_an_answer_is_not_stored_as_one(rows, error):
    [log] = reader(rows)
    assert (log.input, log.output, log.error) == (ASKED, None, error)


@pytest.mark.parametrize(
    "attachment",
    [
        {"type": "image_url", "image_url": {"url": f"https://example.invalid/{SECRET}"}},
        {"type": "input_file", "file_id": SECRET},
        {"type": "image", "source": {"type": "base64", "data": SECRET}},
        {"inlineData": {"mimeType": "image/png", "data": SECRET}},
        {"text": None, "file_data": {"file_uri": SECRET}},
        {"document": {"name": "bill", "source": {"bytes": SECRET}}},
        {"content_type": "image_asset_pointer", "asset_pointer": SECRET},
        {"kind": "image-url", "url": SECRET},
        {"message_content": {"type": "image", "image": {"image": {"url": SECRET}}}},
        {"hologram": {"bytes": SECRET}},
        f"data:image/png;base64,{SECRET}",
        f"data:text/plain;charset=utf-8;base64,{SECRET}",
    ],
)
def test_an_attachment_is_never_the_persons_words(attachment):
    [log] = reader(chat({"role": "user", "content": [{"text": ASKED}, attachment]}))
    assert log.input.startswith(f"{ASKED}\n[")
    assert SECRET not in log.input


IMAGE = {"type": "image", "source": {"data": SECRET}}
WITH_IMAGE = [{"type": "text", "text": ASKED}, IMAGE]


@pytest.mark.parametrize(
    "rows",
    [
        [{"input": WITH_IMAGE}],
        [run("t1", run_type="chain", inputs={"question": WITH_IMAGE})],
        chat(*OPENING, {"role": "user", "content": [IMAGE]}),
        [
            {"chat_id": "c", "sender": sender, "type": kind, "text": text}
            for sender, kind, text in [
                ("user", "order_status", ASKED),
                ("user", "image/png", SECRET),
                ("bot", "text", TOLD),
                ("user", "Link click", SECRET),
            ]
        ],
    ],
)
def test_an_attachment_outside_the_message_is_named_beside_its_words(rows):
    [log] = reader(rows)
    assert log.input == f"{ASKED}\n[image]"


@pytest.mark.parametrize(
    "rows",
    [
        chat(
            *OPENING,
            CALLING,
            {"role": "user", "content": [{"type": "tool_result", "content": [IMAGE]}, IMAGE]},
        ),
        responses({"type": "image_generation_call", "id": "g", "result": SECRET}, ANSWER_ITEM),
    ],
)
def test_a_tools_attachment_is_not_stored(rows):
    [log] = reader(rows)
    assert log.input == ASKED
    assert SECRET not in json.dumps(log.question)


@pytest.mark.parametrize(
    "rows",
    [
        [{"input": ASKED, "output": WITH_IMAGE}],
        [exports.observation("o1", 0, ASKED, WITH_IMAGE)],
        [exports.observation("o1", 0, f"{ASKED} @@@langfuseMedia:id={SECRET}@@@", TOLD)],
        [exports.observation("o1", 0, {"claim": ASKED, "photo": IMAGE}, TOLD)],
    ],
)
def test_an_attachment_in_a_bare_question_or_answer_is_not_stored(rows):
    [log] = reader(rows)
    assert ASKED in json.dumps(log.input)
    assert SECRET not in json.dumps([log.input, log.output])


def test_a_chatgpt_message_of_an_unknown_kind_keeps_its_own_answer():
    unknown = node("user", content={"content_type": "sketch"})
    [log] = reader(
        [tree(node("user", "Hi"), node("assistant", "Hello"), unknown, node("assistant", TOLD))]
    )
    assert (log.input, log.output) == ("[sketch]", TOLD)


def test_a_tools_own_data_is_not_taken_for_parts():
    found = [{"id": 1, "kind": "boot", "image": {"width": 9}}]
    [log] = reader(chat(*OPENING, CALLING, {"role": "tool", "content": found}))
    assert json.loads(log.steps[-1].content) == found[0]


PASSAGE = "Parcels take two days."
SEARCH = {"type": "file_search_call", "id": "f", "results": [{"text": PASSAGE}]}
STORE = {"vector_store_search_response": {"data": [{"content": [{"text": PASSAGE}]}]}}
CHUNKS = {"groundingChunks": [{"retrievedContext": {"text": PASSAGE}}]}
DOCUMENTS = {"gen_ai.retrieval.documents": json.dumps([{"id": "1", "content": PASSAGE}])}


def phoenix(own, kind, attributes):
    return {
        "context": {"trace_id": "t1", "span_id": own},
        "span_kind": kind,
        "attributes": attributes,
    }


@pytest.mark.parametrize(
    "rows",
    [
        [otlp(span("s1", "", exports.CURRENT), span("s2", "", DOCUMENTS))],
        [
            phoenix("a", "CHAIN", {"input": {"value": ASKED}}),
            phoenix("b", "RETRIEVER", {"retrieval.documents.0.document.content": PASSAGE}),
        ],
        [
            exports.observation("o1", 0, OPENING, ANSWER),
            exports.observation("o2", 1, "", [{"pageContent": PASSAGE}]) | {"type": "RETRIEVER"},
        ],
        [
            exports.litellm("a", OPENING, ANSWER)
            | {"metadata": {"vector_store_request_metadata": [STORE]}}
        ],
        [exports.litellm("a", OPENING, ANSWER) | {"response": response(SEARCH, ANSWER_ITEM)}],
        [
            run("t1", run_type="chain", inputs={"question": ASKED}),
            run("r2", run_type="retriever", outputs={"context": [PASSAGE]}),
        ],
        responses(SEARCH, ANSWER_ITEM),
        gemini(candidate({"text": TOLD}, groundingMetadata=CHUNKS)),
    ],
)
def test_retrieved_passages_are_kept(rows):
    [log] = reader(rows)
    assert log.retrieved == [PASSAGE]


@pytest.mark.parametrize("spelling", ["[{}, {}]", " [{}, {}] ", "[{} {}]", "[{}\n {}]"])
def test_passages_are_read_in_pythons_and_numpys_spelling(spelling):
    passages = ["It's free.", """Say "yes" 'or' 'no'."""]
    cell = spelling.format(*map(repr, passages))
    [log] = reader([{"user_input": ASKED, "retrieved_contexts": cell}], "a.csv")
    assert log.retrieved == passages


def result(part):
    return chat(*OPENING, CALLING, {"role": "user", "content": [part]}, ANSWER)


def with_tool_run(messages, **fields):
    return [
        run("t1", run_type="llm", inputs={"messages": messages}),
        run("r2", run_type="tool", name="track", **fields),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        result({"type": "tool_result", "tool_use_id": "c1", "content": "No", "is_error": True}),
        result({"toolResult": {"toolUseId": "c1", "content": [{"text": "No"}], "status": "error"}}),
        result({"functionResponse": {"name": "track", "response": {"error": "No"}}}),
        chat(*OPENING, CALLING, {"type": "tool", "content": "No", "status": "error"}, ANSWER),
        responses({"type": "mcp_call", "id": "m", "name": "track", "error": "No"}, ANSWER_ITEM),
        chat(
            *OPENING,
            {"role": "assistant", "content": [{"type": "tool-call", "toolName": "track"}]},
            {
                "role": "tool",
                "content": [{"type": "tool-result", "output": {"type": "error-text"}}],
            },
        ),
        [
            tree(
                node("user", ASKED),
                node("assistant", "{}", recipient="track"),
                node("tool", content={"content_type": "system_error", "text": "No"}),
            )
        ],
        with_tool_run(OPENING, outputs={"content": [], "isError": True}),
        with_tool_run(OPENING, error="No"),
        with_tool_run(WITH_TOOL, error="No"),
        with_tool_run([*OPENING, CALLING], error="No"),
        with_tool_run(OPENING, outputs={"output": {"tool_call_id": "c1", "status": "error"}}),
    ],
)
def test_a_failed_tool_call_keeps_its_failure(rows):
    [log] = reader(rows)
    assert [(call.name, bool(call.error)) for call in log.response.tool_calls] == [("track", True)]


def test_a_failed_span_without_a_result_keeps_its_reason():
    [log] = reader(with_tool_run(OPENING, error="Timed out"))
    assert [call.error for call in log.response.tool_calls] == ["Timed out"]


@pytest.mark.parametrize(("outcome", "failed"), [("OUTCOME_OK", False), ("OUTCOME_FAILED", True)])
def test_code_that_gemini_ran_is_a_tool_call(outcome, failed):
    [log] = reader(gemini(candidate(*code_run(outcome), {"text": TOLD})))
    [call] = log.response.tool_calls
    assert (call.name, bool(call.error)) == ("code_execution", failed)


def test_of_two_calls_to_one_tool_only_the_failed_one_is_marked():
    rows = with_tool_run([*WITH_TOOL, *WITH_TOOL[2:]], error="No")
    [log] = reader([*rows, run("r3", run_type="tool", name="track")])
    assert [bool(call.error) for call in log.response.tool_calls] == [True, False]


def test_a_langfuse_score_finds_its_trace_through_its_subject_and_is_never_a_log():
    [score] = json.loads((FAULTS / "langfuse_scores_v3.json").read_text())["data"]
    subjects = [{"kind": "observation", "id": "o1", "traceId": "T"}, {"kind": "session", "id": "T"}]
    scores = saved([score | {"subject": subject} for subject in subjects])
    report = ok("logs", "import", FAULTS / "langfuse_observations.json", scores)
    assert [row["line"] for row in report["rejected"]] == [2]
    assert [log["feedback"] for log in ok("logs", "list")] == ["negative"]


def test_a_phoenix_annotation_is_feedback_and_never_a_log():
    verdict = {"label": "down", "explanation": "It was of no use at all"}
    note = {"name": "thumbs", "annotator_kind": "HUMAN", "result": verdict}
    notes = saved([note | {"trace_id": "ab" * 16}, note | {"span_id": "cd" * 8}])
    report = ok("logs", "import", FAULTS / "phoenix_rest.json", notes)
    assert [row["line"] for row in report["rejected"]] == [2]
    assert [log["feedback"] for log in ok("logs", "list")] == ["negative"]
