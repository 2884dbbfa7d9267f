"""Plain tables of logs: what is kept exactly, how files may be saved, and their mapping."""

import re
from pathlib import Path

import pytest

from evalcore.core.errors import InputError
from evalcore.workspace.logs.readers.reader import AmbiguousDatesError, LogReader
from tests.support.shell import evalcore, ok
from tests.workspace.logs.exports import ANSWER, ASKED, TOLD, WITH_TOOL
from tests.workspace.logs.table_files import WRITERS, as_csv, as_lines, reader, saved, table

ROWS = [
    {
        "id": "0042",
        "timestamp": "2026-01-31T14:00:00Z",
        "input": "Le café, s'il vous plaît",
        "rating": "5",
    },
    {"id": "43", "timestamp": "2026-02-01T09:30:00Z", "input": 'Say "hi";\nthen go', "rating": "1"},
]
CLEAN = as_csv(ROWS).decode()
EXACT = [
    *(
        "0042",
        "None",
        "N/A",
        "1e3",
        "true",
        '{"a": [1, "b"]}',
        'a "b"\nc',
        "ls | wc",
        "退款 café 🙂",
    ),
    *("=1+1", "+1", "-x", "@here", "![x](http://example.invalid/x.png) <script>alert(1)</script>"),
]


def stored(path, *options):
    ok("logs", "import", path, *options)
    return ok("logs", "list")


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_logs_with_their_text_exact(name):
    rows = [{"id": str(9007199254740993 + n), "input": text} for n, text in enumerate(EXACT)]
    assert [{"id": log.id, "input": log.input} for log in reader(rows, name)] == rows
    assert list(reader(ROWS, name)) == list(reader(CLEAN, "a.csv"))


def test_the_store_keeps_text_and_long_ids_exact():
    texts = [*EXACT, "x" * 200_000]
    Path("a.csv").write_bytes(b"\xef\xbb\xbf" + as_csv([{"id": "0042", "input": t} for t in texts]))
    assert [(log["id"], log["input"]) for log in stored("a.csv")] == [("0042", t) for t in texts]
    last = stored(saved([{"id": 9007199254740993, "input": {"n": 10**30}}]))[-1]
    assert (last["id"], last["input"]) == ("9007199254740993", {"n": 10**30})


def test_what_a_database_cannot_hold_becomes_a_replacement_character():
    Path("a.jsonl").write_text(r'{"input": "ok \ud83d", "output": "a\u0000b", "context": [NaN]}')
    [log] = stored("a.jsonl")
    assert (log["input"], log["output"], log["context"]) == ("ok \ufffd", "a\ufffdb", [None])
    assert [log.input for log in reader("id,input\n1,a\0b\n", "a.csv")] == ["a\ufffdb"]


def test_a_tool_call_and_its_result_are_stored_and_the_input_is_the_persons():
    [log] = stored(saved([{"messages": [*WITH_TOOL, ANSWER]}]))
    call, result = log["context"]
    assert (log["input"], log["output"], result["content"]) == (ASKED, TOLD, "in Leeds")
    assert call["tool_calls"][0]["function"]["name"] == "track"


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("value", [0, False, -1, "👎", "Thumbs down", {"score": 0}])
def test_a_zero_or_false_is_negative_feedback_not_missing(name, value):
    rows = [{"input": "a", "feedback": value}, {"input": "b", "feedback": None}]
    assert [log.feedback for log in reader(rows, name)] == ["negative", None]


def test_what_shows_only_late_in_a_file_still_counts():
    rows = [{"input": "a", "time": "01/02/2026", "stars": 1}] * 300
    first, *_, last = reader(
        [*rows, {"input": "b", "time": "13/02/2026", "stars": 5, "reply": "c"}]
    )
    assert (first.feedback, first.timestamp.month, last.output) == ("negative", 2, "c")


def test_a_last_line_that_is_cut_off_is_reported_by_number():
    Path("a.jsonl").write_bytes(as_lines(ROWS) + b'{"input": "cut')
    report = ok("logs", "import", "a.jsonl")
    [row] = report["rejected"]
    assert (report["imported"], row["file"], row["line"]) == (2, "a.jsonl", 3)
    assert "cut off" in row["reason"]


@pytest.mark.parametrize(
    "text",
    [
        as_csv(ROWS, ";").decode(),
        as_csv(ROWS, "|").decode(),
        "sep=;\n" + as_csv(ROWS, ";").decode(),
        "\ufeff" + CLEAN,
        re.sub(r",(?! )", ", ", CLEAN),
        CLEAN.replace("id,timestamp,input", "ID, Timestamp ,INPUT"),
        CLEAN.replace("\r\n", "\r\n\r\n,,,\r\n"),
        "Support chats, January\nExported by Kim\n\n" + CLEAN,
        "Support chats;;;\n" + as_csv(ROWS, ";").decode(),
    ],
)
def test_a_resaved_file_gives_the_same_logs(text):
    assert list(reader(text, "a.csv")) == list(reader(CLEAN, "a.csv"))


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-01-31 14:00", "2026-01-31T15:00:00+01:00", "31/01/2026 14:00", "1/31/26 2:00 PM"),
        *("31.01.2026 14:00:00", "Jan 31, 2026 2pm", "1769868000", "1769868000000", "46053.583333"),
        "Sat Jan 31 2026 15:00:00 GMT+0100 (Central European Time)",
    ],
)
def test_the_usual_spellings_of_a_time(spelling):
    [log] = reader([{"input": "a", "timestamp": spelling}], "a.csv")
    assert log.timestamp.isoformat() == "2026-01-31T14:00:00+00:00"


def test_a_date_that_reads_two_ways_is_never_guessed():
    rows = [{"input": "a", "date": "01/02/2026"}]
    with pytest.raises(AmbiguousDatesError, match=r"line 2: the date 01/02/2026.*--dates"):
        reader(rows, "a.csv")
    assert [log.timestamp.month for log in reader(rows, dates="day-first")] == [2]
    *_, late = reader([{"input": "a", "date": "2026-01-01"}] * 60 + rows)
    assert "--dates" in late.reason


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_as_the_cause_and_can_be_stated(encoding):
    content = CLEAN.encode(encoding)
    with pytest.raises(InputError, match=r"UTF-8 encoding.*--encoding"):
        reader(content, "a.csv")
    assert list(LogReader(table(content, "a.csv", encoding=encoding))) == list(reader(ROWS))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_nested_fields_can_be_mapped(name):
    rows = [{"call": {"q": "Hi", "out": [{"say": "Hello"}]}, "meta": {"user_id": "u1", "app": "x"}}]
    [log] = reader(rows, name, mapping={"input": "call.q", "output": "call.out.0.say"})
    assert (log.input, log.output, log.user, log.extra["meta"]) == (
        "Hi",
        "Hello",
        "u1",
        {"app": "x"},
    )


def test_a_mapping_is_remembered_for_the_next_file_of_that_shape():
    first = saved([{"left": "one two three", "right": "four five six", "id": "1"}], "a.csv")
    assert "--map input=COLUMN" in evalcore("logs", "import", first).err
    ok("logs", "import", first, "--map", "input=right", "--map", "output=left", "--map", "id=")
    log = stored(saved([{"ID": "2", "Left": "told", "Right": "asked"}]))[-1]
    assert (log["input"], log["output"], log["id"] == "2") == ("asked", "told", False)
    corrected = stored("a.jsonl", "--map", "input=left")[-1]
    assert (corrected["input"], corrected["output"]) == ("told", None)
    assert evalcore("logs", "import", saved([{"right": "a", "b": "c", "d": "e"}])).code == 2
