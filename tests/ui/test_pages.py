"""Pages run without a browser, for what needs no keys or layout."""

from collections import Counter
from pathlib import Path

import pyarrow
import pytest
import streamlit

from evalcore import evaluate
from evalcore.core.errors import InputError
from evalcore.core.settings import APP_FOLDER
from evalcore.formats.outline import outline, read_outline
from evalcore.ui.navigation import PAGES, SECTION_OF
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.curation import reclassify_cases, retire
from evalcore.workspace.cases.display import label_of
from evalcore.workspace.cases.queries import get_case, list_cases
from evalcore.workspace.review import queue
from evalcore.workspace.runs.history import save_run
from evalcore.workspace.sync.versions import freeze
from tests.support.pages import UNFOLDED, html, named, opened
from tests.support.runs import echoes, recorded
from tests.support.sets import add_cases, in_dev
from tests.support.shell import ok

pytestmark = pytest.mark.model


def test_every_file_in_pages_has_a_place():
    assert {path.stem for path in (APP_FOLDER / "pages").glob("*.py")} == PAGES.keys()


@pytest.mark.parametrize("filled", [False, True])
def test_every_page_opens_on_both_databases(either_database, request, filled):
    if filled:
        request.getfixturevalue("demo")
        if either_database == "postgresql":
            ok("workspace", "move")
    app = opened("overview")
    for name, place in SECTION_OF.items():
        assert not app.switch_page(f"pages/{name}.py").run().exception
        assert app.title[0].value == place
        assert 'role="alert"' not in html(app) or name == "runs"


def test_a_server_beyond_loopback_shows_nothing_without_login_or_the_flag(demo, monkeypatch):
    streamlit.config.set_option("server.address", "0.0.0.0")
    assert "listens beyond its own machine" in html(opened("logs"))
    monkeypatch.setenv("EVALCORE_WITHOUT_LOGIN", "1")
    assert opened("logs").dataframe


def test_runs_with_no_recorded_latency_are_shown_and_compared(suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    Path("outputs.csv").write_text("id,output\nc1,help\n")
    for _ in range(2):
        ok("run", "--target", "recorded:outputs.csv")
    for name in ("runs", "compare", "dashboard"):
        assert 'role="alert"' not in html(opened(name))
    assert ok("compare", 1, 2)["latency_difference_ms"] is None


def test_a_case_whose_change_waits_is_shown_as_still_in_the_set(suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    changed = in_dev("Where is my parcel?", "Reset my password", expected_contains=["box"])
    add_cases(suite, changed, approve=False)
    assert opened("cases").dataframe[0].value["Status"].tolist() == ["change pending", "pending"]
    assert "Left out until reviewed: 1 new case and 1 change." in html(opened("export"))


def test_roles_without_a_provider_let_nobody_in():
    Path("evalcore.toml").write_text('[login]\nadmins = ["a@example.com"]')
    assert "has no [auth]" in html(opened("overview"))


def test_the_open_editor_changes_nothing_that_was_not_edited(suite):
    scorers = [
        {"type": "json_schema", "schema": {}},
        {"type": "length", "min": 2},
        {"type": "json"},
    ]
    fields = {"history": [{"role": "tool", "content": {"a": 1}}], "scorers": scorers, "tags": ["t"]}
    fields |= {
        "expected_output": "a\r\nhelp",
        "must_not_contain": [" x\ny "],
        "review_by": "2027-01-02",
    }
    add_cases(suite, in_dev({"n": "0042", "ok": True}, **fields), approve=False)
    app = opened("review", **{"editor-open": True} | UNFOLDED)
    assert named(app.text_area, "The person's message").value == "n: '0042'\nok: true"
    named(app.button, "Approve").click().run()
    assert (get_case(suite, "c1").status, get_case(suite, "c1").revision) == ("approved", 1)


def test_a_case_that_is_made_a_regression_case_in_review_must_pass(suite):
    add_cases(suite, in_dev("Where is my parcel?"), approve=False)
    app = opened("review", **{"editor-open": True} | UNFOLDED)
    app.selectbox(key=named(app.text_input, "Note").key.removeprefix("note-") + "-kind").set_value(
        "regression"
    ).run()
    named(app.button, "Approve").click().run()
    assert get_case(suite, "c1").approved.is_critical


def test_a_structured_multi_turn_case_is_written_without_json(suite):
    app = opened("write", **UNFOLDED)
    named(app.number_input, "Earlier turns").set_value(2).run()
    named(app.text_area, "Earlier turn 1").set_value("Hello")
    named(app.text_area, "Earlier turn 2").set_value("How can I help?")
    named(app.text_area, "The person's message").set_value("order: 0042\ncount: 2")
    next(each for each in app.toggle if each.key.endswith("input-fields")).set_value(True)
    named(app.multiselect, "The answer also").set_value(["json"]).run()
    named(app.text_area, "Keys").set_value("status")
    named(app.button, "Save for review").click().run()
    (entry,) = list_cases(suite)
    assert entry.case.input == {"order": "0042", "count": 2}
    assert [turn["role"] for turn in entry.case.history] == ["user", "assistant"]
    assert entry.case.scorers == [{"type": "json", "required_keys": ["status"]}]


def test_a_change_to_a_held_out_case_asks_for_a_reason_before_it_is_shown(suite):
    add_cases(suite, [{"id": "held", "input": "A secret question", "split": "holdout"}])
    queue.reopen(suite, "held", "tester")
    app = opened("review")
    assert "secret" not in html(app)
    named(app.text_input, "Why you need").set_value("To review it")
    named(app.button, "Open it").click().run()
    assert "A secret question" in html(app)
    assert [look["reason"] for look in ok("holdout", "looks")] == ["To review it"]


def test_an_uploaded_spreadsheet_is_previewed_before_anything_is_saved(suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    ok("cases", "sheet", "cases.csv")
    app = opened("spreadsheets")
    app.file_uploader[0].upload(
        "cases.csv", Path("cases.csv").read_bytes().replace(b"parcel", b"box")
    ).run()
    assert [metric.value for metric in app.metric] == ["0", "1", "1", "0", "0"]
    assert ("<ins>box</ins>" in html(app), ok("status")["pending"]) == (True, 0)
    named(app.button, "Send the changes").click().run()
    assert ok("status")["pending"] == 1


def test_the_columns_of_another_table_of_cases_can_be_chosen(suite):
    app = opened("spreadsheets")
    app.file_uploader[0].upload("tickets.csv", b"Ticket,Reply,split\nWhere?,Here.,test\n").run()
    assert not app.metric
    named(app.selectbox, label_of("input")).set_value("Ticket").run()
    named(app.selectbox, label_of("expected_output")).set_value("Reply").run()
    named(app.selectbox, label_of("split")).set_value("").run()
    named(app.button, "Send the changes").click().run()
    [entry] = list_cases(suite)
    assert (entry.case.input, entry.case.expected_output) == ("Where?", "Here.")


def test_the_import_preview_shows_what_will_be_replaced_and_asks_about_dates(suite):
    app = opened("import_logs")
    app.file_uploader[0].upload(
        "logs.csv", b"question,date\nWrite to a@example.com,01/02/2026\n"
    ).run()
    app.radio[0].set_value("day-first").run()
    preview, replaced = (table.value.iloc[0].tolist() for table in app.dataframe)
    assert (preview[0], preview[-1]) == ("Write to [EMAIL]", "2026-02-01 00:00")
    assert replaced == ["a@example.com", "[EMAIL]"]


def test_a_model_targets_prompt_is_previewed_as_it_will_be_sent(suite):
    add_cases(suite, in_dev("{{7*7}} {rubric}"))
    app = opened("new_run")
    named(app.text_area, "Prompt template").set_value("Q: {{input}}").run()
    assert "Q: {{7*7}} {rubric}" in html(app)


@pytest.mark.parametrize(
    "value",
    [
        {
            "a": "no",
            "b": "1e3",
            "c": 1000.0,
            "d": None,
            "e": ["x: y", {}],
            "f": "2026-01-31",
            "g": "a\nb",
            "7": "",
        },
        [1, "1", True],
        0,
    ],
)
def test_an_outline_reads_back_as_it_was(value):
    assert repr(read_outline(outline(value))) == repr(value)


@pytest.mark.parametrize("text", ["a: b: c", "a: &x [1]\nb: *x", "a: 1\na: 2", "a: order #1"])
def test_an_outline_that_is_unclear_is_refused(text):
    with pytest.raises(InputError):
        read_outline(text)


def test_the_dashboard_draws_no_point_for_a_run_with_errors(suite):
    cases = echoes(4)
    save_run(suite, evaluate(cases, recorded(cases, missing=["c0", "c1", "c2"])))
    chart = opened("dashboard").get("vega_lite_chart")[0].proto
    (row,) = pyarrow.ipc.open_stream(chart.datasets[0].data.data).read_all().to_pylist()
    assert (row["value"], row["high"]) == (None, 1)


@pytest.mark.parametrize(
    ("status", "shown"), [("approved", ["c1", "c2"]), ("pending", ["c1", "new"])]
)
def test_a_case_whose_change_waits_is_both_approved_and_pending(suite, status, shown):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    changed = in_dev("Where is my parcel?", expected_contains=["box"])
    add_cases(suite, changed + in_dev("Hello", id="new"), approve=False)
    assert opened("cases", status=status).dataframe[0].value["Id"].tolist() == shown


def test_a_frozen_version_is_offered_after_every_case_is_retired(suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    freeze(suite, "First", "", "tester")
    retire(suite, "c1", "tester")
    app = opened("export")
    assert app.dataframe[0].value["Name"].tolist() == ["First"]
    assert [each.proto.label for each in app.get("download_button")] == ["Download version 1"]


def test_every_change_between_versions_can_be_reached(suite):
    cases = in_dev(*(f"Question {n}" for n in range(52)))
    add_cases(suite, cases)
    freeze(suite, "First", "", "tester")
    reclassify_cases(suite, [case["id"] for case in cases], "tester", add=["checked"])
    first, second = (html(opened("export", change_page=page)) for page in (1, 2))
    assert "52 cases changed. Each page shows 50." in first
    assert (first.count(">changed<"), second.count(">changed<")) == (50, 2)


@pytest.mark.parametrize(("keep", "side"), [(None, "dev"), (False, "holdout")])
def test_a_written_case_is_held_out_only_if_its_writer_allows_it(suite, keep, side):
    suite.configure("tester", holdout_share=0.5)
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password", "Do you sell helmets?"))
    app = opened("write")
    named(app.text_area, "The person's message").set_value("Can I pay by invoice?").run()
    if keep is not None:
        named(app.checkbox, "Keep it in the dev split").set_value(keep).run()
    named(app.button, "Save and approve").click().run()
    assert case_counts(suite).splits == Counter(["dev", "dev", "dev", side])
