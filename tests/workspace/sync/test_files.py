"""Cases through JSON, CSV and XLSX, and back."""

import csv
import json
import random
import re
from pathlib import Path

import openpyxl
import pytest

from evalcore.formats.sheets import MARKER
from evalcore.workspace.cases import curation, lifecycle
from evalcore.workspace.cases.queries import dev_cases, get_case, history
from evalcore.workspace.sync.spreadsheets import sheet_warnings
from tests.support.sets import SAMPLE_CASES, add_cases, exported, in_dev, rewrite_csv, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


AWKWARD = [
    *("0042", "None", "N/A", "1e3", "true", "9007199254740993", "退款 café 🙂", "ls | wc", "a, b"),
    *(
        '{"a": [1, "two"]}',
        '["x"]',
        "[1]",
        'say "hi"\nand\r\nbye',
        " padded ",
        "a\u2028b",
        "_x0041_",
    ),
    *(
        "=1+1",
        "+44",
        "-x",
        "@all",
        "'=quoted",
        "'plain",
        "\t=tab",
        "![x](http://a/b.png) <script>",
        "\x1b[31m",
    ),
]
TOOL_TURNS = [
    {"role": "user", "content": "Where is it?"},
    {"role": "assistant", "content": "", "tool_calls": [{"name": "track", "arguments": {"n": 1}}]},
    {"role": "tool", "content": {"status": "sent"}},
]
NAMES = ("golden.json", "holdout.json")


def awkward_cases():
    cases = [
        {
            "id": f"c{n}",
            "input": text,
            "expected_output": text,
            "expected_contains": [text, "b"],
            "expected_facts": [{"fact": f"{text}1".strip(), "also": ["b"]}],
            "tags": [text],
            "category": text.strip(),
        }
        for n, text in enumerate(AWKWARD)
    ]
    cases += [
        {
            "id": "9007199254740993",
            "input": {"n": 9007199254740993, "ok": True},
            "expected_output": [1.5],
        },
        {
            "id": "0042",
            "input": "And now?",
            "history": TOOL_TURNS,
            "context": ["A passage"],
            "expected_label": "0042",
        },
        {
            "id": "=id",
            "input": "",
            "kind": "edge",
            "rubric": "Asks.",
            "must_pass": False,
            "review_by": "2027-01-02",
        },
    ]
    return [case | {"split": "dev"} for case in cases]


def files(folder):
    return [Path(folder, name).read_bytes() for name in NAMES]


def test_awkward_values_are_exported_exactly_and_unescaped(suite):
    add_cases(suite, [*awkward_cases(), *in_dev("x" * 200_000, id="long")])
    ok("export", "out")
    found = exported("out")
    assert all(case.items() <= found[case["id"]].items() for case in awkward_cases())
    assert len(found["long"]["input"]) == 200_000
    assert "退款 café 🙂".encode() in files("out")[0]
    assert list(found) == sorted(found)


def test_a_lone_surrogate_and_a_nul_are_stored_as_replacement_characters(suite):
    Path("cases.json").write_text('[{"id": "a", "input": "ok \\ud83d \\u0000"}]')
    ok("cases", "import", "cases.json")
    assert ok("cases", "list")[0]["input"] == "ok \ufffd \ufffd"


@pytest.mark.parametrize("name", ["cases.csv", "cases.xlsx"])
def test_a_spreadsheet_carries_awkward_values_to_another_suite(suite, name):
    fitting = [
        case for case in awkward_cases() if not re.search(r"_x0|\x1b|\r", str(case["input"]))
    ]
    add_cases(suite, fitting)
    assert ok("cases", "sheet", name)["warnings"] == []
    assert ok("cases", "import", name, "--suite", "other")["rejected"] == []
    ok("cases", "approve", "--all", "--reviewer", "r", "--suite", "other")
    ok("export", "first")
    ok("export", "second", "--suite", "other")
    assert exported("first") == exported("second")


def test_no_cell_is_a_formula(suite):
    add_cases(suite, awkward_cases())
    ok("cases", "sheet", "cases.csv")
    ok("cases", "sheet", "cases.xlsx")
    with Path("cases.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert not [
            cell for row in csv.reader(stream) for cell in row if cell.lstrip()[:1] in tuple("=+-@")
        ]
    cells = [cell for row in openpyxl.load_workbook("cases.xlsx").active for cell in row]
    assert "=1+1" in [cell.value for cell in cells]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize("name", ["cases.csv", "cases.xlsx"])
def test_a_value_too_long_for_a_cell_is_a_marker_that_keeps_it(suite, name):
    add_cases(suite, in_dev("🙂" * 20_000))
    assert "input of c1" in ok("cases", "sheet", name)["warnings"][0]
    assert "input of c1" in sheet_warnings(suite)[0]
    if name.endswith("csv"):
        rewrite_csv(name, lambda rows: rows[0].update(rubric="New."))
    else:
        book = openpyxl.load_workbook(name)
        assert book.active["E2"].value == MARKER
        book.active["J2"] = "New."
        book.save(name)
    assert ok("cases", "import", name)["imported"] == 1
    case = get_case(suite, "c1").case
    assert (case.input, case.rubric) == ("🙂" * 20_000, "New.")
    assert "marker" in evalcore("cases", "import", name, "--suite", "other").err


def test_spreadsheet_changes_arrive_pending_and_a_conflict_keeps_both_sides(suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password", "What does a bike cost?"))
    ok("cases", "sheet", "cases.csv")
    for name in ("c2", "c3"):
        curation.edit_case(suite, get_case(suite, name).case.edit(rubric="Theirs."), 1, "colleague")

    def edit(rows):
        rows[0]["expected_contains"] = "one, two\r\nls | wc"
        rows[1]["rubric"] = "Mine."
        rows.append({"input": "Do you sell helmets?"})

    rewrite_csv("cases.csv", edit)
    assert ok("cases", "import", "cases.csv", "--dry-run")["imported"] == 2
    assert ok("status")["pending"] == 0
    report = ok("cases", "import", "cases.csv")
    assert (report["imported"], report["already_present"]) == (2, 1)
    assert "colleague changed c2" in report["rejected"][0]["reason"]
    assert get_case(suite, "c1").case.expected_contains == ["one, two", "ls | wc"]
    assert [(c.expected_contains, c.rubric) for c in dev_cases(suite)] == [
        (["help"], None),
        *[(["help"], "Theirs.")] * 2,
    ]
    assert "Mine." in [event.case.rubric for event in history(suite, "c2") if event.case]
    assert ok("cases", "import", "cases.csv")["imported"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_round_trips_change_nothing(suite, seed, monkeypatch):
    # A release approved cases that contradict themselves, as these may.
    monkeypatch.setattr(lifecycle, "approval_faults", lambda *_: [])
    chance = random.Random(seed)

    def value():
        return chance.choice([*AWKWARD, {"k": chance.choice(AWKWARD)}, [chance.random()], 0, False])

    def case(sample):
        extras = {"expected_output": value(), "context": value(), "metadata": {"m": value()}}
        extras |= {"must_not_contain": chance.sample(AWKWARD, 2), "source": chance.choice(AWKWARD)}
        extras |= {
            "history": TOOL_TURNS,
            "input": value(),
            "scorers": [{"type": "length", "max": 9}],
        }
        return sample | dict(chance.sample(sorted(extras.items()), 3))

    add_cases(suite, [case(sample) for sample in chance.sample(SAMPLE_CASES, 25)])
    ok("export", "first")
    for name in ("cases.csv", "cases.xlsx"):
        rows = ok("cases", "sheet", name)["cases"]
        report = ok("cases", "import", name)
        assert (report["imported"], report["already_present"]) == (0, rows)
    assert ok("export", "first", "--check")["up_to_date"]
    monkeypatch.delenv("EVALCORE_DATABASE_URL", raising=False)
    ok("cases", "import", "first", "--workspace", "elsewhere")
    ok("export", "second", "--workspace", "elsewhere")
    assert files("first") == files("second")
    assert Path("first/manifest.json").read_bytes() == Path("second/manifest.json").read_bytes()


def test_a_case_edited_in_an_exported_file_does_not_inherit_its_approval(suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    ok("export", "out")
    first, second = json.loads(Path("out/golden.json").read_bytes())
    written("out/golden.json", [first | {"expected_contains": ["anything"]}, second])
    assert evalcore("export", "out", "--check").code == 1
    ok("cases", "import", "out", "--suite", "other")
    assert [case["status"] for case in ok("cases", "list", "--suite", "other")] == [
        "pending",
        "approved",
    ]


def test_a_frozen_version_exports_the_same_bytes_after_the_set_has_changed(suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    ok("versions", "freeze", "Q4", "--note", "For the launch")
    ok("export", "then")
    curation.edit_case(suite, get_case(suite, "c1").case.edit(rubric="New."), 1, "r")
    curation.retire(suite, "c2", "r")
    add_cases(suite, in_dev("Do you sell helmets?", id="c3"))
    assert ok("export", "now")["version"] == 2
    ok("export", "again", "--version", "Q4")
    assert [p.read_bytes() for p in sorted(Path("again").iterdir())] == [
        p.read_bytes() for p in sorted(Path("then").iterdir())
    ]
    changed = {"c1": [{"field": "rubric", "before": "", "after": "New."}]}
    assert ok("versions", "compare", "Q4", 2) == {
        "added": ["c3"],
        "removed": ["c2"],
        "changed": changed,
        "held_out": 0,
    }
    assert (
        evalcore("export", "then", "--check").code,
        evalcore("export", "now", "--check").code,
    ) == (1, 0)
    assert "already a version" in evalcore("versions", "freeze", "Q4").err


def test_bad_rows_are_reported_by_line_and_the_rest_imported(suite):
    lines = [
        '{"id": "a", "input": "x"}',
        '{"id": "b", "input": "x", "rubrics": "y"}',
        '{"id": "c", "input": "x", "scorers": [{"type": "regex", "pattern": "("}]}',
        '{"id": "d", "inp',
    ]
    Path("cases.jsonl").write_text("\n".join(lines))
    report = ok("cases", "import", "cases.jsonl")
    assert (report["imported"], [row["line"] for row in report["rejected"]]) == (1, [2, 3, 4])
