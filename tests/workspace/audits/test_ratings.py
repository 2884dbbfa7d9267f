"""Imported labels and verdicts: ratings are never taken for pass or fail, and notes are kept."""

from pathlib import Path

import pytest
import streamlit
from streamlit.testing.v1 import AppTest

from evalcore.core.settings import APP_FOLDER
from evalcore.workspace.audits import labels
from evalcore.workspace.audits.items import audit_row, item_rows, judgement
from tests.support.shell import evalcore, ok
from tests.workspace.logs.table_files import as_csv, saved

ONE_TO_FOUR = ("--scale", "1-4", "--pass-from", 3)


def judged(column, *cells):
    exchange = {"input": "Hi", "output": "Hello"}
    return [exchange | {"id": f"v{n}", column: cell} for n, cell in enumerate(cells)]


def labelled(column, *cells):
    return [{"id": f"v{n}", column: cell} for n, cell in enumerate(cells)]


def give(rows, *options, name="a.csv"):
    return evalcore("audit", "label", "v", saved(rows, name), "--reviewer", "a", *options, "--json")


def stored(suite, field="label"):
    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, "v"))
        return [getattr(each, field) for item in items for each in judgement(item).votes.values()]


def stored_verdicts(suite):
    with suite.reading() as session:
        return [item.verdict for item in item_rows(session, audit_row(session, suite, "v"))]


@pytest.fixture
def audit(suite):
    ok("verdicts", "import", saved(judged("judge_verdict", *["pass"] * 4)), "--name", "v")
    return suite


@pytest.mark.parametrize(
    "rows",
    [
        labelled("label", 1, 2, 3, 4),
        labelled("label", 0, 1, 2),
        labelled("label", 1, -1),
        labelled("label", 1, "0,5"),
        labelled("label", 3, "unsure"),
        labelled("label", 1, 4, "pass"),
        labelled("Rating", 1, 1),
        [row | {"label": ""} for row in labelled("rating", 1, 0)],
    ],
)
def test_ratings_are_refused_without_their_scale(audit, rows):
    done = give(rows)
    assert done.code == 2
    assert "--scale 1-4 --pass-from 3" in done.err
    assert stored(audit) == []


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
@pytest.mark.parametrize("column", ["rating", "label"])
def test_ratings_pass_from_the_mark(audit, column, name):
    give(labelled(column, 1, 2.5, 3, "unsure"), *ONE_TO_FOUR, name=name)
    assert stored(audit) == ["fail", "fail", "pass", "unsure"]


def test_a_rating_off_the_scale_is_rejected(audit):
    rejected = give(labelled("rating", 0, 4, 5, "good"), *ONE_TO_FOUR).json["rejected"]
    assert [row["line"] for row in rejected] == [2, 4, 5]
    assert stored(audit) == ["pass"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--scale", "1-4"), "both options"),
        (("--pass-from", 3), "both options"),
        (("--scale", "4-1", "--pass-from", 3), "LOW-HIGH"),
        (("--scale", "1-4", "--pass-from", 1), "above the worst"),
        (("--scale", "1-4", "--pass-from", 5), "no more than the best"),
    ],
)
def test_options_that_cannot_be_right_are_refused(audit, options, reason):
    assert reason in give(labelled("rating", 1, 4), *options).err


@pytest.mark.parametrize("cells", [(1, 0), ("1.0", "0.0"), (True, False), ("yes", "no", 7)])
def test_pass_and_fail_need_no_scale(audit, cells):
    give(labelled("label", *cells))
    assert stored(audit) == ["pass", "fail"]


def test_labels_of_only_1_pass_with_a_warning(audit):
    assert "name the column rating" in give(labelled("label", 1, 1)).json["warnings"][0]
    assert stored(audit) == ["pass", "pass"]


@pytest.mark.parametrize(("options", "label"), [((), "pass"), (ONE_TO_FOUR, "fail")])
def test_the_options_choose_between_a_label_and_a_rating(audit, options, label):
    give([{"id": "v0", "label": "pass", "rating": 2}], *options)
    assert stored(audit) == [label]


def test_a_sample_is_not_written_over_ratings(audit):
    sheet = saved(labelled("rating", 4), "a.csv")
    assert "has labels" in evalcore("audit", "sample", "v", "--size", 2, "--out", sheet).err


@pytest.mark.parametrize("column", ["judge_verdict", "judge_score"])
def test_a_judges_scores_need_a_pass_mark(suite, column):
    command = "verdicts", "import", saved(judged(column, 1, 3, 4)), "--name", "v"
    assert "--pass-mark" in evalcore(*command).err
    ok(*command, "--pass-mark", 3)
    assert stored_verdicts(suite) == ["fail", "pass", "pass"]


def test_verdicts_of_0_and_1_need_no_pass_mark(suite):
    ok("verdicts", "import", saved(judged("judge_verdict", 1, 0)), "--name", "v")
    assert stored_verdicts(suite) == ["pass", "fail"]


@pytest.mark.parametrize(("label", "imported"), [("fail", 0), ("pass", 1)])
def test_a_file_without_a_note_column_keeps_the_note(audit, label, imported):
    give([{"id": "v0", "label": "fail", "note": "Rude."}])
    assert give(labelled("label", label)).json["imported"] == imported
    assert stored(audit, "note") == ["Rude."]


@pytest.mark.parametrize("row", ["v0,fail,", "v0,fail"])
def test_an_empty_note_cell_clears_the_note(audit, row):
    give([{"id": "v0", "label": "fail", "note": "Rude."}])
    Path("again.csv").write_text(f"id,label,note\n{row}\n")
    ok("audit", "label", "v", "again.csv", "--reviewer", "a")
    assert stored(audit, "note") == [""]


def test_a_note_begun_in_the_app_joins_the_label_from_a_sheet(audit):
    labels.save_note(audit, "v", "v0", "a", "Check the date.")
    give([{"id": "v0", "label": "fail", "note": ""}])
    assert stored(audit, "note") == ["Check the date."]


def label_page():
    streamlit.config.set_option("server.address", "127.0.0.1")
    app = AppTest.from_file(APP_FOLDER / "app.py", default_timeout=120)
    app.session_state["name"] = "a"
    return app.run().switch_page("pages/label.py").run()


def control(controls, label):
    return next(each for each in controls if each.label.startswith(label))


def test_the_page_asks_for_the_scale_of_ratings(audit):
    ok("audit", "sample", "v", "--size", 4)
    app = label_page()
    control(app.file_uploader, "The sheet").upload("a.csv", as_csv(labelled("label", 1, 3))).run()
    assert control(app.button, "Import the labels").disabled
    for name, value in {"Worst rating": 1, "Best rating": 4, "Lowest that passes": 3}.items():
        control(app.number_input, name).set_value(value).run()
    control(app.button, "Import the labels").click().run()
    assert stored(audit) == ["fail", "pass"]


def test_the_page_asks_for_the_pass_mark_of_scores(suite):
    app = label_page()
    scores = as_csv(judged("judge_score", 0.2, 0.7))
    control(app.file_uploader, "A table").upload("v.csv", scores).run()
    assert control(app.button, "Import the verdicts").disabled
    control(app.number_input, "Lowest score that passes").set_value(0.7).run()
    control(app.button, "Import the verdicts").click().run()
    assert stored_verdicts(suite) == ["fail", "pass"]
