import gzip
import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from evalcore.core.errors import InputError
from evalcore.formats.tables import json_records, limits
from evalcore.formats.tables.rows import Row
from tests.workspace.logs.table_files import WRITERS, as_parquet, as_workbook, table

ROWS = [{"id": str(number), "input": f"Question {number}"} for number in range(3)]


def outline(content, name):
    """Each row's line, with its id or the reason why it has none."""
    rows = table(content, name)
    return [(row.line, row.values["id"] if isinstance(row, Row) else row.reason) for row in rows]


@pytest.mark.parametrize("name", ["a.json", "minified.json", "wrapped.json"])
def test_a_document_longer_than_any_row_is_streamed(monkeypatch, name):
    rows = [{"id": n, "text": 'é\\"' * (n % 40), "score": n / 7} for n in range(200)]
    whole = list(table(rows, name))
    monkeypatch.setattr(json_records, "CHUNK", 70)
    monkeypatch.setattr(limits, "ROW_CHARACTERS", 1000)
    assert list(table(rows, name)) == whole
    assert [row.values for row in whole] == rows


def test_a_broken_element_of_an_array_costs_only_itself():
    text = json.dumps(ROWS, indent=2)
    first, (line, reason), last = outline(text.replace('"Question 1"', '"Question 1'), "a.json")
    assert (first, line, last, reason.endswith("at line 8")) == ((2, "0"), 6, (10, "2"), True)
    for cut in (text[:-12], json.dumps(ROWS)[:-12]):
        *whole, (_, reason) = outline(cut, "a.json")
        assert (len(whole), "cut off" in reason) == (2, True)


def test_a_broken_array_on_one_line_is_refused_rather_than_half_read():
    with pytest.raises(InputError, match=r"line 1: .*not valid JSON"):
        list(table(json.dumps(ROWS * 9).replace('"1"', "oops", 1), "a.json"))


def test_a_record_that_holds_a_list_is_not_a_wrapper():
    record = {"results": [{"title": "a"}], "question": "Why?"}
    assert [row.values for row in table(json.dumps(record), "a.json")] == [record]


def test_a_broken_quote_or_a_stray_separator_costs_one_row():
    found = outline('id,input\n0,"open\n1,a,b\n2,fine\n', "a.csv")
    assert [line for line, _ in found] == [2, 3, 4]
    assert ("quote" in found[0][1], "3 cells" in found[1][1], found[2][1]) == (True, True, "2")


def test_a_row_of_totals_is_reported():
    assert outline("id,input,stars\n1,a,5\nTotal,,5\n", "a.csv") == [
        (2, "1"),
        (3, "it is a row of totals"),
    ]


def test_a_workbooks_cells_are_what_its_csv_would_hold():
    values = [
        42,
        3.0,
        0.1 + 0.2,
        True,
        datetime.fromisoformat("2026-01-31 14:00"),
        "a_x000D_\nb",
        None,
        "0042",
    ]
    grid = [["Support chats"], [], list("abcdefgh"), values]
    [row] = table(as_workbook([["Read me"], ["Exported today"]], grid), "a.xlsx")
    expected = ["42", "3", "0.3", "TRUE", "2026-01-31 14:00:00", "a\r\nb", "", "0042"]
    assert (row.line, list(row.values.values())) == (4, expected)


def test_parquet_values_become_json():
    values = {"at": datetime(2026, 1, 31, tzinfo=UTC), "n": Decimal("1.50"), "x": [float("nan")]}
    [row] = table(as_parquet([values | {"id": 2**53 + 1}]), "a.parquet")
    assert row.values == {
        "at": "2026-01-31T00:00:00+00:00",
        "n": "1.50",
        "x": [None],
        "id": 2**53 + 1,
    }


@pytest.mark.parametrize("name", WRITERS)
def test_the_content_decides_how_a_file_is_read(name):
    assert [row.values for row in table(WRITERS[name](ROWS), "download")] == ROWS


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.parquet"])
def test_a_row_past_the_limit_is_reported_and_the_rest_is_read(monkeypatch, name):
    monkeypatch.setattr(limits, "ROW_CHARACTERS", 500)
    rows = [ROWS[0], {"id": "1", "input": "x" * 2000}, ROWS[2]]
    assert [what for _, what in outline(rows, name)] == ["0", limits.TOO_LONG, "2"]


@pytest.mark.parametrize("levels", [limits.NESTING + 1, 100_000])
def test_deep_nesting_is_reported(levels):
    deep = '{"id": ' * levels + "1" + "}" * levels
    assert outline(f'{deep}\n{{"id": "2"}}\n', "a.jsonl") == [(1, limits.TOO_DEEP), (2, "2")]


def test_a_file_that_expands_too_far_is_refused_before_any_row(monkeypatch):
    monkeypatch.setattr(limits, "ANY_EXPANSION_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to more than 100 times"):
        next(iter(table(gzip.compress(b'{"id": 1}\n' * 200_000))))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected Excel"),
        (gzip.compress(b"id\n1\n", mtime=0)[:-6], "cut off"),
        (b"id,id\n1,2\n", "two columns named 'id'"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(content, reason):
    with pytest.raises(InputError, match=reason):
        list(table(content, "a.csv"))


def test_reading_text_from_a_pipe_loads_no_heavy_library():
    script = (
        "import sys, pathlib; from evalcore.formats.tables.table import Table;"
        "table = Table(pathlib.Path('/dev/stdin')); print(len([*table, *table]),"
        "{'pandas', 'openpyxl', 'pyarrow', 'yaml'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=b"id\n1\n", capture_output=True)
    assert done.stdout.strip() == b"2 set()"


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('id, said, note\n1,"a, b",\n2, Hi, x\n', "Hi"),
        ('"id","said"\n"1","a, b"\n"2", Hi\n', " Hi"),
    ],
)
def test_spaces_after_separators_are_layout_only_if_the_header_has_them_too(text, cell):
    first, second = table(text, "a.csv")
    assert (first.values["said"], second.values["said"]) == ("a, b", cell)


@pytest.mark.parametrize("header", ["input", "User message", "Anfragen"])
@pytest.mark.parametrize("separator", ";,|\t")
def test_a_lone_column_keeps_its_header_whatever_its_lines_hold(header, separator):
    lines = [f"Hello{separator} where is order {number}?" for number in range(3)]
    rows = table("\n".join([header, *lines, '"Two\nlines"']), "a.csv")
    assert [row.values for row in rows] == [{header: line} for line in [*lines, "Two\nlines"]]


@pytest.mark.parametrize("title", ["Questions", "Export"])
def test_a_title_of_one_word_is_still_skipped(title):
    assert outline(f"{title}\nid;input\n1;Hi\n2;Why?\n", "a.csv") == [(3, "1"), (4, "2")]


@pytest.mark.parametrize("units", [",,ms,", ",,-,-", "#,text,(in ms),1-5"])
def test_a_row_of_units_is_reported(units):
    text = f"id,input,latency,stars\n{units}\n1,Hi,120,5\n"
    assert outline(text, "a.csv") == [(2, "it is a row of units"), (3, "1")]


@pytest.mark.parametrize("first", ["0,,n/a", "a,ms,n/a", "0,,120"])
def test_a_first_row_with_any_data_is_not_units(first):
    assert outline(f"id,input,latency\n{first}\n1,Hi,120\n", "a.csv") == [(2, first[0]), (3, "1")]
