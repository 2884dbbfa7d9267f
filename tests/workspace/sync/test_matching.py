"""An import changes a case only when the row really is that case."""

import json
from pathlib import Path

import pytest

from evalcore.core.messages import Response
from evalcore.evals.scorers.grader import preview
from evalcore.formats.other_tools.reader import foreign_cases
from evalcore.formats.tables.table import Table
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.queries import list_cases
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.sync.importer import import_cases
from tests.support.sets import add_cases, everything_stored, rewrite_csv, written
from tests.support.shell import evalcore, ok
from tests.workspace.logs.table_files import saved


def rows(*cells, columns=("id", "question", "ground_truth")):
    return [dict(zip(columns, each, strict=True)) for each in cells]


def load(suite, table, name="a.csv", **mapping):
    return import_cases(suite, Table(Path(saved(table, name))), "kim", mapping)


def answers(suite):
    return sorted((each.case.input, each.case.expected_output) for each in list_cases(suite))


def fees(*plans):
    columns = "question", "context", "ground_truth"
    return rows(*(("The fee?", f"Plan {plan}", fee) for plan, fee in plans), columns=columns)


HOURS = ("1", "When do you open?", "At nine"), ("2", "Do you ship abroad?", "Yes")
ACCOUNT = ("1", "How do I reset my password?", "Use the link"), ("2", "Can I pay by card?", "Sure")
BOTH = sorted(each[1:] for each in (*HOURS, *ACCOUNT))
NATIVE = "id", "input", "expected_output"


@pytest.mark.parametrize(
    ("name", "columns"), [("a.csv", ("id", "question", "ground_truth")), ("a.json", NATIVE)]
)
def test_a_second_file_with_the_same_ids_keeps_the_first_files_cases(suite, name, columns):
    files = rows(*HOURS, columns=columns), rows(*ACCOUNT, columns=columns)
    load(suite, files[0], name)
    report = load(suite, files[1], name)
    assert answers(suite) == BOTH
    assert f"1 as {report.renamed['1']}" in report.warnings[0]
    assert [load(suite, each, name).already_present for each in files] == [2, 2]
    assert answers(suite) == BOTH


def test_a_row_that_got_a_new_id_is_updated_under_it(suite):
    load(suite, rows(*HOURS))
    new_id = load(suite, rows(*ACCOUNT)).renamed["2"]
    report = load(suite, rows(("2", "Can I pay by card?", "No")))
    assert f"changes 1 case that the suite has: {new_id}" in report.warnings[0]
    assert dict(answers(suite)) == dict(BOTH) | {"Can I pay by card?": "No"}


def test_the_same_id_and_message_with_another_passage_is_another_case(suite):
    for plan in ("A", "5"), ("B", "9"):
        load(suite, [fees(plan)[0] | {"id": "1"}])
    assert answers(suite) == [("The fee?", "5"), ("The fee?", "9")]


def test_row_numbers_that_shift_change_no_case(suite):
    load(suite, rows(*HOURS))
    report = load(suite, rows(("1", *HOURS[1][1:]), ("2", *ACCOUNT[1][1:])))
    assert (report.imported, report.already_present) == (1, 1)
    assert answers(suite) == sorted(each[1:] for each in (*HOURS, ACCOUNT[1]))


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([("B", "9")], "59"),
        ([("B", "9"), ("A", "5")], "59"),
        ([("C", "7"), ("A", "5")], "579"),
        ([("B", "8")], "58"),
        ([("A", "6"), ("A", "5")], "569"),
    ],
)
def test_rows_with_no_id_are_known_by_their_content_and_not_their_place(suite, second, expected):
    load(suite, fees(("A", "5"), ("B", "9")))
    load(suite, fees(*second))
    assert "".join(fee for _, fee in answers(suite)) == expected
    assert load(suite, fees(*second)).imported == 0


def test_rows_with_one_question_keep_their_own_expectations(suite):
    load(suite, fees(("A", "5"), ("A", "9"), ("A", "9")))
    assert load(suite, fees(("A", "9"))).imported == 0
    load(suite, fees(("A", "7")))
    assert [fee for _, fee in answers(suite)] == ["5", "7", "9"]


def test_made_ids_hold_no_words_and_ignore_the_rows_order(suite):
    table = [{"question": "I am Ines Duarte", "ground_truth": each} for each in "ab"]
    other = open_store(suite.workspace, "other")
    load(suite, table)
    load(other, table[::-1])
    ids = [{e.case.expected_output: e.case.id for e in list_cases(s)} for s in (suite, other)]
    assert ids[0] == ids[1]
    assert "ines" not in str(ids)


@pytest.mark.parametrize("own_id", [{}, {"id": "1"}])
def test_mapping_a_column_that_was_metadata_updates_the_case(suite, own_id):
    table = [own_id | {"question": "The fee?", "passage": "Plan A costs 5."}]
    load(suite, table)
    load(suite, table, context="passage")
    assert [each.case.context for each in list_cases(suite)] == ["Plan A costs 5."]


def store_as_released(suite, table):
    """Store a file's cases under the ids that release 0.2.0 gave them."""
    read = [
        each for each in foreign_cases(Table(Path(saved(table, "a.csv")))) if type(each) is not str
    ]
    with suite.writing() as session:
        for each in read:
            session.add(new_row(suite, each.case.edit(id=each.released_id), "kim", "", 0))
    return [each.released_id for each in read]


def test_cases_that_the_last_release_imported_are_recognized(suite):
    ids = store_as_released(suite, fees(("A", "5"), ("B", "9")))
    assert ids == ["the-fee-e82190", "the-fee-e82190-2"]
    assert load(suite, fees(("B", "9"), ("A", "5"))).imported == 0
    load(suite, fees(("B", "8")))
    assert {e.case.id: e.case.expected_output for e in list_cases(suite)} == dict(
        zip(ids, "58", strict=True)
    )


@pytest.mark.parametrize("own_id", [{}, {"id": "c2"}])
def test_a_row_with_no_question_is_rejected_unless_it_is_an_edge_case(suite, own_id):
    table = [
        {"id": "c1", "question": "", "kind": "edge"},
        {"id": ""} | own_id | {"question": " ", "kind": "typical"},
    ]
    assert [row.line for row in load(suite, table).rejected] == [3]
    assert [each.case.id for each in list_cases(suite)] == ["c1"]


def test_a_golden_file_with_a_blank_question_is_rejected(suite):
    (rejected,) = load(suite, [{"id": "c1", "input": "", "rubric": "Asks."}], "a.json").rejected
    assert "Write the person's message" in rejected.reason


@pytest.mark.parametrize("own_id", [{}, {"id": "1"}])
def test_an_erased_case_is_rejected_and_not_counted_as_present(suite, own_id):
    said = "Where is the parcel that I sent to Zebediah Quixley?"
    ok("logs", "import", written("logs.json", [{"id": "log", "input": said}]))
    table = [own_id | {"question": said, "origin": "log"}]
    load(suite, rows(*HOURS))
    load(suite, table)
    ok("logs", "erase", "log")
    report = load(suite, table)
    assert (report.imported, report.already_present) == (0, 0)
    assert "was erased" in report.rejected[0].reason
    assert b"zebediah" not in everything_stored(suite)


def numbered(cells):
    return [each | {"split": "dev"} for each in rows(*cells, columns=NATIVE)]


@pytest.mark.model
@pytest.mark.parametrize("edited", [1, 2])
@pytest.mark.parametrize("cases", [HOURS[:1], HOURS])
@pytest.mark.parametrize("file", ["out/golden.json", "out", "own.csv"])
def test_a_question_that_is_edited_in_our_own_file_updates_its_case(suite, file, cases, edited):
    def reword(listed):
        for row, (_, question, _) in zip(listed[:edited], ACCOUNT, strict=False):
            row["input"] = question
        return listed

    add_cases(suite, numbered(cases))
    ok("export", "out")
    ok("cases", "sheet", "own.csv")
    written("out/golden.json", reword(json.loads(Path("out/golden.json").read_bytes())))
    rewrite_csv("own.csv", reword)
    ok("cases", "import", file)
    expected = {row["id"]: row["input"] for row in reword(numbered(cases))}
    assert {each.case.id: each.case.input for each in list_cases(suite)} == expected


@pytest.mark.model
@pytest.mark.parametrize("file", ["out/golden.json", "out", "theirs.csv"])
def test_another_suites_export_or_sheet_rewrites_no_case(suite, file):
    add_cases(suite, numbered(HOURS))
    more = [(str(n), f"Is shop {n} open?", "Yes") for n in range(3, 7)]
    add_cases(open_store(suite.workspace, "other"), numbered([*ACCOUNT, *more]))
    ok("export", "out", "--suite", "other")
    ok("cases", "sheet", "theirs.csv", "--suite", "other")
    renamed = ok("cases", "import", file)["renamed"]
    assert ok("cases", "import", file)["imported"] == 0
    assert answers(suite) == sorted([*BOTH, *(each[1:] for each in more)])
    families = {each.case.id: each.case.family for each in list_cases(suite)}
    assert families[renamed["1"]] != families["1"]


def test_another_suites_export_of_one_case_rewrites_no_case(suite):
    load(suite, rows(HOURS[0]))
    exported = [row | {"family": "1"} for row in numbered(ACCOUNT[:1])]
    assert list(load(suite, exported, "golden.json").renamed) == ["1"]
    assert answers(suite) == sorted([HOURS[0][1:], ACCOUNT[0][1:]])


@pytest.mark.parametrize("column", ["not_contains", "must_not_call", "Should Include"])
@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"question": "Hi"}, ()),
        ({"said": "Hi"}, ("--map", "input=said")),
        ({"input": "Hi", "actual_output": "Hello"}, ()),
        ({"id": "a", "input": "Hi"}, ()),
    ],
)
def test_a_column_that_looks_like_an_expectation_is_refused_by_name(suite, row, options, column):
    done = evalcore("cases", "import", saved([row | {column: "refund"}], "a.csv"), *options)
    assert done.code == 2
    assert repr(column) in done.err
    assert list_cases(suite) == []


@pytest.mark.parametrize(("column", "phrases"), [("not_contains", ["refund"]), ("", [])])
def test_such_a_column_is_read_or_kept_once_its_field_is_mapped(suite, column, phrases):
    load(suite, [{"question": "Hi", "not_contains": "refund"}], must_not_contain=column)
    assert list_cases(suite)[0].case.must_not_contain == phrases


@pytest.mark.parametrize(
    "row", [{"question": "Hi"}, {"input": "Hi", "actual_output": "Yo"}, {"id": "a", "input": "Hi"}]
)
def test_any_other_column_of_a_table_is_metadata_and_is_listed(suite, row):
    (warning,) = load(suite, [row | {"owner": "Sales"}]).warnings[-1:]
    assert "not sent to the target: owner." in warning
    assert list_cases(suite)[0].case.metadata["owner"] == "Sales"


def test_any_of_several_right_answers_passes_and_no_other(suite):
    load(suite, [{"question": "Capital of India?", "target": ["Delhi", "New Delhi"]}], "a.json")
    case = list_cases(suite)[0].case
    statuses = [
        {score.status for score in preview(case, Response(answer)).values()}
        for answer in ("Delhi", "New Delhi", "Mumbai")
    ]
    assert statuses == [{"pass"}, {"pass"}, {"fail"}]


def test_an_unknown_key_of_a_golden_file_is_rejected(suite):
    (rejected,) = load(suite, [{"id": "a", "input": "Hi", "owner": "Sales"}], "a.json").rejected
    assert "'owner' is not a field" in rejected.reason
