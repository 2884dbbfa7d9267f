"""What a page says of an upload, a job or a change is true, and names the app's own controls."""

from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import select

from evalcore.jobs import manager
from evalcore.jobs.kinds import KINDS
from evalcore.workspace.activity import ROUTINE_JOBS, activity
from evalcore.workspace.cases.families import undo_and_relink
from evalcore.workspace.store.tables import ImportRow, JobRow, now
from tests.support.jobs import importing, perform
from tests.support.pages import html, named, opened
from tests.support.shell import ok


def uploaded(page, name, content):
    app = opened(page)
    return app.file_uploader[0].upload(name, content).run()


def test_a_file_in_another_encoding_is_told_of_the_control(suite):
    app = uploaded("import_logs", "logs.csv", "input\nUn café\n".encode("cp1252"))
    assert "choose its own under Encoding" in html(app)
    named(app.selectbox, "Encoding").set_value("cp1252").run()
    assert app.dataframe[0].value["Message"].tolist() == ["Un café"]


def imported_a_moment_ago(suite, content, **mapping):
    """Run an import's job in this process, and date it and its end two seconds back."""
    call = importing(suite, content.encode(), name="logs.jsonl", mapping=mapping)
    perform(suite, call, by="tester")
    key = manager.open_jobs(suite)[-1].key
    with suite.writing() as session:
        for row in session.get_one(JobRow, key), *session.scalars(select(ImportRow)):
            row.at = now() - timedelta(seconds=2)
        session.get_one(JobRow, key).heartbeat = now() - timedelta(seconds=2)


def test_a_finished_job_is_shown_to_its_owner_until_they_change_something(suite, monkeypatch):
    imported_a_moment_ago(suite, '{"input": "Where is my parcel?"}')
    assert "1 imported" not in html(opened("import_logs", name="a colleague"))
    suite.configure("a colleague", description="Deliveries")
    assert 'ec-good" role="status">An import of 1 file. 1 imported' in html(opened("import_logs"))
    undo_and_relink(suite, 1, "tester")
    assert "1 imported" not in html(opened("import_logs"))


def test_no_routine_job_counts_as_a_change_by_its_owner():
    assert {kind for kind, spec in KINDS.items() if not spec.report} == set(ROUTINE_JOBS)


def test_an_import_of_logs_with_every_row_rejected_ends_in_red(suite, monkeypatch):
    imported_a_moment_ago(suite, '{"input": "Hi", "history": "Not a list"}', history="history")
    app = opened("import_logs")
    assert 'role="alert">An import of 1 file. 0 imported, 0 already present, 1 rej' in html(app)
    assert not app.get("page_link")


def test_an_import_of_verdicts_with_every_row_rejected_ends_in_red(suite):
    rows = "".join(f",Question {n},Answer,pass\n" for n in range(12))
    app = uploaded("label", "verdicts.csv", f"id,input,output,judge_verdict\n{rows}".encode())
    named(app.button, "Import the verdicts").click().run()
    assert 'role="alert">0 imported, 0 already present, 12 rejected.' in html(app)
    assert "And 2 more rows." in html(app)


def test_an_erasure_that_succeeds_says_only_that(suite):
    Path("logs.csv").write_text("input,user\nWhere is my parcel?,u-17\n")
    ok("logs", "import", "logs.csv")
    app = opened("settings")
    named(app.text_input, "Their user id").set_value("u-17").run()
    named(app.button, "Erase for good").click().run()
    assert "Erased 1 log" in html(app)
    assert 'role="alert"' not in html(app)
    assert named(app.text_input, "Their user id").value == ""


@pytest.mark.parametrize("page", ["spreadsheets", "import_logs", "label"])
@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("notes.xlsx", "notes.xlsx is text, not an Excel workbook, and has no rows."),
        ("notes.csv", "notes.csv has no rows."),
    ],
)
def test_a_file_with_no_rows_is_refused_and_not_previewed(suite, page, name, told):
    app = uploaded(page, name, b"Remember to add the cases")
    assert f'role="alert">{told}' in html(app)
    assert not app.metric


def test_an_import_of_verdicts_is_in_the_activity(suite):
    app = uploaded("label", "march.csv", b"id,input,output,judge_verdict\n1,Where?,Here.,pass\n")
    named(app.button, "Import the verdicts").click().run()
    entries = [(each.by, each.action, each.subject) for each in activity(suite)]
    assert entries == [("tester", "imported verdicts", "march")]
