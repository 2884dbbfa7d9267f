"""Every importer maps columns in the same way. The inputs are model-written."""

import json
from pathlib import Path

import pytest

from evalcore.formats.tables.rows import Row
from evalcore.workspace.audits.items import audit_row, item_rows
from tests.support.shell import evalcore, ok
from tests.workspace.logs.table_files import table

RAGAS = "user_input,response,faithfulness\nWhen do you open?,At nine.,1.0\nAbroad?,Never.,0.0\n"
NESTED = {"inputs": {"question": "When do you open?"}, "outputs": {"answer": "At nine"}}


def saved(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def verdicts(suite):
    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, "m"))
        return {item.judge_input["input"]: item for item in items}


def cases(*fields):
    listed = ok("cases", "list")
    return sorted(tuple(case.get(field) for field in fields) for case in listed)


def test_verdicts_need_no_id_and_take_a_mapping(suite):
    command = "verdicts", "import", saved("scores.csv", RAGAS), "--name", "m", "--pass-mark", 0.5
    assert "(--map judge_verdict=COLUMN)" in evalcore(*command).err
    assert ok(*command, "--map", "judge_score=faithfulness")["imported"] == 2
    found = {text: (i.judge_input["output"], i.verdict) for text, i in verdicts(suite).items()}
    assert found == {"When do you open?": ("At nine.", "pass"), "Abroad?": ("Never.", "fail")}
    assert ok(*command, "--map", "judge_score=faithfulness")["already_present"] == 2


def test_verdicts_are_guessed_by_the_names_that_logs_have(suite):
    file = saved("scores.csv", "id,question,answer,judge_verdict\n1,Open?,At nine.,pass\n")
    report = ok("verdicts", "import", file, "--name", "m")
    assert "The column 'answer' is read as output." in report["warnings"]
    assert verdicts(suite)["Open?"].judge_input["output"] == "At nine."


def test_verdicts_in_the_released_format_are_read_by_their_own_names_only(suite):
    header = "id,input,output,judge_verdict,score,contexts\n"
    ok("verdicts", "import", saved("v.csv", header + "1,Open?,Yes.,pass,4,Hours\n"), "--name", "m")
    item = verdicts(suite)["Open?"]
    assert (item.score, item.judge_input["context"]) == (None, None)


def test_verdicts_and_labels_reach_into_nested_values(suite):
    row = NESTED | {"id": "a", "grades": [{"ok": True}], "review": {"by": "Kim", "says": "fail"}}
    file = saved("rows.jsonl", row)
    ok("verdicts", "import", file, "--name", "m", "--map", "judge_verdict=grades.0.ok")
    mapping = "--map", "label=review.says", "--map", "reviewer=review.by"
    assert ok("audit", "label", "m", file, *mapping)["imported"] == 1
    item = verdicts(suite)["When do you open?"]
    assert (item.verdict, item.judge_input["output"]) == ("pass", "At nine")
    assert "Kim" in evalcore("audit", "disagreements", "m", "--json").out


def test_categories_reach_into_nested_values(suite):
    file = saved("c.jsonl", {"gold": {"topic": "Refunds"}, "user_message": "My money, please"})
    assert ok("categories", "import", file, "--map", "category=gold.topic")["warnings"] == []
    assert "Refunds" in evalcore("categories", "list").out


@pytest.mark.parametrize("header", ["id,input,split", "id,question,split"])
def test_other_names_for_a_split_are_read_with_a_warning(suite, header):
    rows = "a,Open?,train\nb,Abroad?,test\nc,Parking?,heldout\nd,Pets?,fold 3\n"
    report = ok("cases", "import", saved("cases.csv", f"{header}\n{rows}"))
    assert report["imported"] == 3
    assert "--map split=" in report["rejected"][0]["reason"]
    warnings = " ".join(report["warnings"])
    assert "'train' is read as dev" in warnings
    assert "'test' is read as holdout" in warnings


def test_cases_take_dotted_paths_and_keep_the_rest_as_metadata(suite):
    file = saved("cases.jsonl", NESTED | {"outputs": {"answer": "At nine", "tone": "dry"}})
    ok("cases", "import", file, "--map", "expected_output=outputs.answer")
    expected = "When do you open?", "At nine", {"outputs": {"tone": "dry"}}
    assert cases("input", "expected_output", "metadata") == [expected]


def test_a_nested_value_is_not_guessed_for_an_optional_field_of_a_case(suite):
    ok("cases", "import", saved("c.jsonl", {"question": "Open?", "metadata": {"category": "x"}}))
    assert cases("category") == [("Uncategorised",)]


def test_a_cases_input_is_the_question_and_not_its_envelope(suite):
    ok("cases", "import", saved("c.jsonl", {"request": {"text": "Open?", "retries": 2}}))
    assert cases("input") == [("Open?",)]


def test_adks_calls_are_expected_tools(suite):
    call = {"tool_name": "find_order", "tool_input": {"order": 17}}
    file = saved("cases.json", [{"query": "Where is order 17?", "expected_tool_use": [call]}])
    ok("cases", "import", file, "--map", "expected_tools=expected_tool_use")
    assert cases("expected_tools") == [([{"name": "find_order", "arguments": {"order": 17}}],)]


def test_a_list_of_questions_is_read_under_any_key(suite):
    rows = [{"input": "Open?", "expected_output": "At nine"}, {"input": "Abroad?"}]
    ok("cases", "import", saved("cases.json", {"support_examples": rows}))
    assert cases("input") == [("Abroad?",), ("Open?",)]


def test_one_chat_under_any_key_stays_one_record():
    record = {"dialog": [{"speaker": "user", "utterance": "Hi"}]}
    assert list(table(json.dumps(record), "a.json")) == [Row(1, record)]


@pytest.mark.parametrize("column", ["input", "question"])
def test_one_review_date_shows_the_order_of_the_others(suite, column):
    rows = f"id,{column},review_by\nc1,Open?,02/11/2027\nc2,Abroad?,30/06/2027\n"
    ok("cases", "import", saved("cases.csv", rows))
    assert cases("id", "review_by") == [("c1", "2027-11-02"), ("c2", "2027-06-30")]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ('Open?,"At nine, sharp" ', ["Open?", "At nine, sharp"]),
        ('"Say ""hi"" , now"  ,"Two\nlines" ', ['Say "hi" , now', "Two\nlines"]),
    ],
)
def test_spaces_after_a_closing_quote_are_ignored(cells, values):
    rows = table(f"question,answer\n{cells}\nHello,Hi\n", "log.csv")
    assert [list(row.values.values()) for row in rows] == [values, ["Hello", "Hi"]]
