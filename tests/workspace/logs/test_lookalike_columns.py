"""Files in which something else looks like the question or the history."""

import json

import pytest

from evalcore.core.errors import InputError
from evalcore.core.messages import write_messages
from evalcore.formats.tables.rows import Rejected
from evalcore.workspace.logs.readers import rows as mapped
from tests.support.shell import ok
from tests.workspace.logs.table_files import reader, saved

SYSTEM = {"role": "system", "content": "Be brief."}
EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
ASKED, TOLD = {"role": "user", "content": "When?"}, {"role": "assistant", "content": "At nine."}
CHAT = [*EARLIER, ASKED, TOLD]
ECHOES = {
    "request and response": {
        "request": {"messages": CHAT[:3]},
        "response": {"messages": [SYSTEM, *CHAT]},
    },
    "graph state": {"input": {"messages": CHAT[:3]}, "output": {"messages": CHAT}},
    "state with memory": {"input": {"messages": [ASKED]}, "output": {"messages": CHAT}},
    "plain question": {"question": "When?", "output": {"messages": CHAT}},
    "template": {
        "question": "When?",
        "output": {"messages": [*EARLIER, ASKED | {"content": "Answer this:\nWhen?"}, TOLD]},
    },
    "bare list": {"question": "When?", "output": CHAT},
    "whole chat beside": {"question": "When?", "answer": "At nine.", "history": CHAT},
    "prompt beside": {"question": "When?", "answer": "At nine.", "messages": CHAT[:3]},
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("form", ECHOES)
def test_a_repeated_chat_leaves_only_the_earlier_turns_in_the_history(form, name):
    (log,) = reader([ECHOES[form]], name)
    assert (log.input, log.output) == ("When?", "At nine.")
    assert write_messages(log.history) == EARLIER
    assert log.steps == []


def test_a_person_who_repeats_themselves_keeps_their_history():
    histories = [[], EARLIER, [ASKED, TOLD]]
    rows = [{"question": "When?", "answer": "At nine.", "history": each} for each in histories]
    assert [write_messages(log.history) for log in reader(rows)] == histories


@pytest.mark.parametrize("later", [{}, {"id": "t1", "feedback": "bad"}])
@pytest.mark.parametrize("form", ECHOES)
def test_importing_again_repairs_a_log_that_was_stored_with_its_echo(form, later, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(mapped, "without_echo", lambda log, *chats: log)
        ok("logs", "import", saved([ECHOES[form] | {"id": later.get("id")}]))
    assert ok("logs", "import", saved([ECHOES[form] | {"id": None} | later]))["updated"] == 1
    (log,) = ok("logs", "list")
    assert (log["output"], log["history"], log["context"]) == ("At nine.", EARLIER, None)


@pytest.mark.parametrize(
    "row",
    [
        {"results": {"stats": {"tokenUsage": {"total": 30, "prompt": 26, "completion": 4}}}},
        {"model": "m", "prompt": "26", "completion": "4"},
        {"id": "a", "usage": {"input": 26, "output": 4}},
    ],
)
def test_a_file_of_only_token_counts_is_refused(row):
    with pytest.raises(InputError, match="Can't tell which column"):
        reader([row])


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"text": "When?", "reply": "Now", "prompt": 26, "completion": 4}, ("When?", "Now")),
        ({"question": "When?", "usage": {"input": 26, "output": 4}}, ("When?", None)),
        ({"question": "Six times seven?", "answer": 42}, ("Six times seven?", 42)),
        ({"input": 6, "output": 36}, (6, 36)),
    ],
)
def test_counts_are_told_from_questions_and_answers(row, expected):
    (log,) = reader([row])
    assert (log.input, log.output) == expected


LONG = [{"role": ("user", "assistant")[n % 2], "content": f"Message {n + 1}"} for n in range(71)]
CONVENTIONS = {
    "OpenInference": ("llm.input_messages.{}.message", "llm.output_messages.0.message"),
    "indexed": ("gen_ai.prompt.{}", "gen_ai.completion.0"),
}


def flattened(convention, order=1):
    """Return the attributes of a long call, in the order in which they are set."""
    asked, told = CONVENTIONS[convention]
    messages = [*[(asked.format(n), each) for n, each in enumerate(LONG)][::order], (told, TOLD)]
    return [(f"{path}.{key}", value) for path, each in messages for key, value in each.items()]


def read_span(attributes, **fields):
    found = reader([{"trace_id": "t", "span_id": "s", "attributes": dict(attributes)} | fields])
    (log,) = found
    return log, found.warnings


@pytest.mark.parametrize("fields", [{"droppedAttributesCount": 20}, {}])
@pytest.mark.parametrize("order", [1, -1])
def test_the_whole_request_is_read_where_its_list_of_messages_is_cut(fields, order):
    listed = flattened("OpenInference", order)
    kept = listed[:125] if order == 1 else listed[-125:]
    whole = [("input.value", json.dumps({"messages": LONG})), ("output.value", "At nine.")]
    log, warnings = read_span([*whole, *kept], **fields)
    assert (log.input, log.output) == ("Message 71", "At nine.")
    assert write_messages(log.history) == LONG[:-1]
    assert warnings == []


@pytest.mark.parametrize("fields", [{"droppedAttributesCount": 20}, {}])
@pytest.mark.parametrize("kept", [127, 128])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_span_that_lost_its_oldest_attributes_keeps_its_question(convention, kept, fields):
    log, (warning,) = read_span(flattened(convention)[-kept:], **fields)
    assert (log.input, log.output) == ("Message 71", "At nine.")
    assert write_messages(log.history) == LONG[-len(log.history) - 1 : -1]
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in warning


def test_importing_again_repairs_a_log_that_was_stored_with_the_wrong_question():
    span = {"trace_id": "t", "span_id": "s", "attributes": dict(flattened("OpenInference")[:58])}
    ok("logs", "import", saved([span]))
    span["attributes"]["input.value"] = json.dumps({"messages": LONG})
    ok("logs", "import", saved([span | {"droppedAttributesCount": 86}]))
    assert [log["input"] for log in ok("logs", "list")] == ["Message 71"]


def events(messages):
    return [{"name": f"gen_ai.{each['role']}.message", "attributes": each} for each in messages]


CUT_JSON = json.dumps(LONG)[:500]
LOST_QUESTIONS = {
    "newest dropped": (flattened("OpenInference")[:128], {"dropped_attributes_count": 16}),
    "newest dropped, not counted": (flattened("indexed")[:128], {}),
    "set in reverse": (flattened("indexed", -1)[-128:], {"droppedAttributesCount": "16"}),
    "cut JSON": ({"gen_ai.input.messages": CUT_JSON}, {}),
    "cut input": (
        {"openinference.span.kind": "CHAIN"}
        | {"input.value": CUT_JSON, "input.mime_type": "application/json"},
        {},
    ),
    "events": ({"gen_ai.system": "x"}, {"events": events(LONG[:29]), "droppedEventsCount": 43}),
}


@pytest.mark.parametrize("form", LOST_QUESTIONS)
def test_a_span_that_lost_its_question_is_rejected(form):
    attributes, fields = LOST_QUESTIONS[form]
    rejected, _ = read_span(attributes, **fields)
    assert rejected == Rejected("a.jsonl", 1, "the tracing SDK's limits cut off the question")


@pytest.mark.parametrize("fields", [{"droppedAttributesCount": 8}, {}])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_long_span_with_all_its_messages_is_read_in_silence(convention, fields):
    log, warnings = read_span(flattened(convention), **fields)
    assert (log.input, len(log.history), warnings) == ("Message 71", 70, [])
