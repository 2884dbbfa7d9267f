import pytest

from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.evals.scorers.grader import preview
from evalcore.formats.other_tools.reader import mappable_columns
from evalcore.formats.tables.table import Table
from tests.formats.other_tools.case_files import FAULTS, sorted_out
from tests.workspace.logs.table_files import table

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Why?"}


@pytest.mark.parametrize(
    ("file", "question", "reference", "context"),
    [
        ("deepeval_no_ids.json", "Can I return it?", "Yes, for 30 days.", None),
        ("inspect_cases.jsonl", "Capital of Peru?", "Lima", None),
        ("ragas_cases.csv", "Can I return it?", "Yes", ["Returns: 30 days."]),
    ],
)
def test_other_tools_files_need_no_mapping(file, question, reference, context):
    [case], rejected, _ = sorted_out(Table(FAULTS / file))
    assert (case.input, case.expected_output, case.context) == (question, reference, context)
    assert rejected == []


@pytest.mark.parametrize("file", sorted(FAULTS.iterdir()), ids=lambda file: file.name)
def test_the_guess_given_as_a_mapping_changes_no_case(file):
    source = Table(file)
    assert sorted_out(source, **mappable_columns(source)[1])[0] == sorted_out(source)[0]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx", "a.parquet"])
def test_a_chat_becomes_a_history_and_an_input(name):
    [case], _, warnings = sorted_out(table([{"input": [SYSTEM, USER], "ideal": ["So."]}], name))
    assert (case.history, case.input, case.expected_output) == ([SYSTEM], "Why?", "So.")
    assert "The column 'ideal' is read as expected_output." in warnings


def test_a_chats_answer_and_images_are_named_and_never_the_input():
    parts = [{"type": "text", "text": "What?"}, {"type": "image", "image": "data:"}]
    chat = [{"type": "human", "content": parts}, {"type": "ai", "content": "A cat."}]
    [case], _, warnings = sorted_out(table([{"user_input": chat}]))
    assert (case.input, case.history) == ("What?", [])
    assert "'image' part" in warnings[0]
    assert "turns after" in warnings[1]


@pytest.mark.parametrize(("column", "others"), [("input", {}), ("turns", {"scenario": "Help"})])
def test_a_role_is_read_in_any_letter_case_and_an_unknown_one_is_rejected(column, others):
    chats = [[USER, {"role": role, "content": "And?"}] for role in (" User", "customer")]
    [case], [rejected], _ = sorted_out(table([{column: chat} | others for chat in chats]))
    assert (case.history, case.input) == ([USER], "And?")
    assert "the role 'customer'" in rejected.reason


def test_inspects_tool_calls_keep_their_names():
    call = {"id": "1", "function": "track", "arguments": {"n": 9}}
    [case], _, _ = sorted_out(
        table([{"input": [{"role": "assistant", "tool_calls": [call]}, USER]}])
    )
    assert case.messages[0].tool_calls[0].name == "track"


@pytest.mark.parametrize(("output", "status"), [("Lima", "pass"), ("a.b", "pass"), ("axb", "fail")])
def test_any_of_several_targets_passes(output, status):
    [case], _, _ = sorted_out(table([{"input": "Hi", "target": ["Lima", "a.b"]}]))
    assert [score.status for score in preview(case, Response(output)).values()] == [status]


def test_a_braintrust_row_keeps_its_id_and_structured_values():
    row = {"id": "r1", "input": {"q": "Hi"}, "expected": ["a", "b"], "tags": ["x"]}
    [case], _, _ = sorted_out(table([row | {"origin": {"id": "log"}, "metadata": {"n": 1}}]))
    assert (case.id, case.input, case.expected_output, case.tags) == tuple(row.values())
    assert case.metadata == {"origin": {"id": "log"}, "n": 1}


@pytest.mark.parametrize("cell", ["['a', \"b's\"]", "['a'\n \"b's\"]", '["a", "b\'s"]'])
def test_passages_are_read_as_pandas_numpy_and_json_write_them(cell):
    [case], _, _ = sorted_out(table([{"question": "Hi", "contexts": cell}], "a.csv"))
    assert case.context == ["a", "b's"]


def test_made_ids_outlast_reordering_and_changed_references():
    rows = [{"question": text, "reference": "a"} for text in ("One", "Two", "Three")]
    changed = [row | {"reference": "b"} for row in reversed(rows)]
    before, after = ({case.id for case in sorted_out(table(each))[0]} for each in (rows, changed))
    assert len(before) == 3
    assert before == after


def test_competing_columns_are_named_until_a_mapping_chooses():
    source = table([{"input": "Hi", "ideal": "a", "reference": "b"}])
    [case], _, warnings = sorted_out(source)
    assert case.expected_output == "b"
    assert any("though 'ideal' could be too" in warning for warning in warnings)
    [case], _, warnings = sorted_out(source, expected_output="ideal")
    assert (case.expected_output, case.metadata) == ("a", {"reference": "b"})
    assert not any("could be too" in warning for warning in warnings)


def test_a_column_called_answer_is_not_taken_for_the_reference():
    [case], _, warnings = sorted_out(table([{"question": "Hi", "answer": "Hello"}]))
    assert case.expected_output is None
    assert "not sent to the target: answer" in warnings[-1]


def test_a_mapping_chooses_columns_and_can_stop_a_guess():
    source = table(
        [{"Ticket Text": "Hi", "Team": "Sales", "Say": "a\nb", "split": "test"}], "a.csv"
    )
    mapping = {"input": "ticket_text", "category": "Team", "expected_contains": "Say", "split": ""}
    [case], _, _ = sorted_out(source, **mapping)
    assert (case.input, case.category, case.expected_contains) == ("Hi", "Sales", ["a", "b"])
    assert case.metadata == {"split": "test"}


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({}, "which column .* holds the input.* It has a, b"),
        ({"input": "c"}, "no column 'c'. It has a, b"),
        ({"answer": "a"}, "'answer' is not a field"),
    ],
)
def test_a_wrong_mapping_is_refused_once(mapping, message):
    with pytest.raises(InputError, match=message):
        sorted_out(table([{"a": "1", "b": "2"}]), **mapping)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"id": "a", "question": "Again"}, "already used on line 1"),
        ({"question": " "}, "nothing in 'question'"),
        ({"question": [SYSTEM]}, "no message from a person"),
        ({"question": "Hi", "must_contain": "a"}, "Did you mean 'expected_contains'"),
    ],
)
def test_a_bad_row_is_rejected_alone(row, reason):
    [_], [rejected], _ = sorted_out(table([{"id": "a", "question": "Hi"}, row]))
    assert reason in rejected.reason


def test_columns_and_the_guess_come_from_every_row():
    source = table([{"question": "a"}, {"question": "b", "Ground Truth": "c"}])
    columns, guess = mappable_columns(source)
    assert columns == ["question", "Ground Truth"]
    assert guess == {"input": "question", "expected_output": "Ground Truth"}
