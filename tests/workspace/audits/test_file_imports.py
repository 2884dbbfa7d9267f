"""Verdicts and labels from files: every row is stored as it was meant, or rejected with a cause."""

from dataclasses import replace
from pathlib import Path

import pytest

from evalcore.formats.tables.table import Table
from evalcore.workspace.audits import labels as labelling
from evalcore.workspace.audits.items import audit_row, item_rows, parts_of
from evalcore.workspace.audits.label_files import import_labels
from evalcore.workspace.audits.labels import assign_reviewers, draw_sample, owed_labels
from evalcore.workspace.audits.ratings import PassThreshold
from evalcore.workspace.logs.readers.feedback import Scale
from tests.support.sets import everything_stored, rewrite_csv, written
from tests.support.shell import evalcore, ok
from tests.workspace.audits.test_ratings import ONE_TO_FOUR, control, label_page
from tests.workspace.logs.table_files import as_csv, saved

HOURS = {"id": "1", "input": "When do you open?", "output": "At nine."}
ABROAD = {"id": "2", "input": "Do you ship abroad?", "output": "Never."}
PASSED = {"judge_verdict": "pass"}
PAIR = {"id": "1", "input": "Hi", "output_1": "A", "output_2": "B"}
PAIR |= {"judge_verdict": "1", "judge_verdict_swapped": "1"}


def verdicts(rows, *options):
    return evalcore(
        "verdicts", "import", written("v.json", rows), "--name", "v", *options, "--json"
    )


def labels(rows, *options):
    return evalcore("audit", "label", "v", written("l.json", rows), *options, "--json")


def stored(suite):
    """Each item's judgements, by its id and their criterion."""
    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, "v"))
        return {(item.id, part.criterion): part for item in items for part in parts_of(item)}


def votes(suite):
    return {
        (*key, name): (vote.label, vote.rating)
        for key, part in stored(suite).items()
        for name, vote in part.votes.items()
    }


@pytest.mark.parametrize("criterion", [{}, {"criterion": "true"}])
@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"judge_score": 0.55}, "score"),
        ({"judge_score": 0.1}, "verdict"),
        ({"judge_reason": "Other."}, "reason"),
    ],
)
def test_a_changed_verdict_is_rejected_with_what_changed(suite, criterion, change, detail):
    row = HOURS | criterion | {"judge_score": 0.95, "judge_reason": "Right."}
    verdicts([row], "--pass-mark", 0.5)
    report = verdicts([row | change, row], "--pass-mark", 0.5).json
    assert (report["imported"], report["already_present"]) == (0, 1)
    assert f"already has another {detail}" in report["rejected"][0]["reason"]
    assert [part.score for part in stored(suite).values()] == [0.95]


def test_a_second_judges_verdict_is_an_opinion_and_never_the_first_judges(suite):
    rows = [
        HOURS | {"judge_name": "small", "judge_verdict": "pass"},
        HOURS | {"judge_name": "large", "judge_verdict": "fail"},
        ABROAD | {"judge_name": "large", "judge_verdict": "fail"},
    ]
    report = verdicts(rows).json
    assert report["imported"] == 2
    assert "its judge is large" in report["rejected"][0]["reason"]
    assert "1 verdict by large" in report["warnings"][0]
    assert {key: part.verdict for key, part in stored(suite).items()} == {("1", None): "pass"}
    (disputed,) = ok("audit", "disagreements", "v")
    assert disputed["kinds"] == ["The judge differs from a second judge"]
    assert verdicts(rows).json["already_present"] == 2


def test_the_option_chooses_which_of_a_files_judges_is_audited(suite):
    rows = [HOURS | PASSED | {"judge_name": "small"}]
    rows += [each | {"judge_name": "large", "judge_verdict": "fail"} for each in (HOURS, ABROAD)]
    assert "small, large, and not huge" in verdicts(rows, "--judge", "huge").err
    assert verdicts(rows, "--judge", "large").json["imported"] == 3
    assert [part.verdict for part in stored(suite).values()] == ["fail", "fail"]


def test_a_second_judges_file_leaves_the_sample_and_its_labels_alone(suite):
    verdicts([HOURS | PASSED], "--judge", "small")
    draw_sample(suite, "v", 1, "kim")
    labels([{"id": "1", "label": "pass"}], "--reviewer", "kim")
    second = "--judge", "large", "--pass-mark", 0.5
    assert verdicts([HOURS | {"judge_score": 0.2}], *second).json["imported"] == 1
    assert ok("audit", "report", "v")["agreement"] == 1
    (changed,) = verdicts([HOURS | {"judge_score": 0.3}], *second).json["rejected"]
    assert "another verdict, score or reason by large" in changed["reason"]


@pytest.mark.parametrize("rows", [[HOURS], [HOURS, HOURS | {"id": "9"}]])
def test_an_erased_verdict_is_rejected_and_stays_out(suite, rows):
    ok("logs", "import", written("logs.json", [{"id": "log", "input": HOURS["input"]}]))
    verdicts([row | PASSED for row in rows])
    ok("logs", "erase", "log")
    report = verdicts([row | PASSED for row in rows]).json
    assert (report["imported"], report["already_present"]) == (0, 0)
    assert "was erased" in report["rejected"][0]["reason"]
    assert b"when do you open" not in everything_stored(suite)


@pytest.mark.parametrize(("judged", "labelled"), [("101.0", 101), (101, 101.0), (101.0, " 101 ")])
def test_an_id_is_the_same_with_a_decimal_point(suite, judged, labelled):
    verdicts([HOURS | PASSED | {"id": judged}])
    assert verdicts([HOURS | PASSED | {"id": labelled}]).json["already_present"] == 1
    labels([{"id": labelled, "label": "fail"}], "--reviewer", "kim")
    assert votes(suite) == {("101", None, "kim"): ("fail", None)}
    ok("audit", "settle", "v", "101.0", "judge-wrong", "--reviewer", "lee")


def test_an_id_that_was_stored_with_a_decimal_point_is_found_without(suite):
    verdicts([HOURS | PASSED])
    with suite.writing() as session:
        item_rows(session, audit_row(session, suite, "v"))[0].id = "1.0"
    assert verdicts([HOURS | PASSED]).json["already_present"] == 1
    assert labels([{"id": "1", "label": "fail"}], "--reviewer", "kim").json["imported"] == 1


def test_a_reviewer_is_one_person_in_any_letter_case_and_spacing(suite):
    verdicts([HOURS | PASSED, ABROAD | PASSED])
    given = [("1", "Reviewer A", "pass"), ("1", "reviewer a", "fail"), ("2", "REVIEWER  A", "pass")]
    report = labels([{"id": i, "reviewer": name, "label": label} for i, name, label in given]).json
    assert "an earlier row by Reviewer A" in report["rejected"][0]["reason"]
    labelling.label(suite, "v", "2", "reviewer a", "fail")
    assert votes(suite) == {
        ("1", None, "Reviewer A"): ("pass", None),
        ("2", None, "Reviewer A"): ("fail", None),
    }


def test_a_criterion_is_one_criterion_in_any_letter_case(suite):
    verdicts([HOURS | PASSED | {"criterion": "Safe"}, ABROAD | PASSED | {"criterion": "safe"}])
    assert list(stored(suite)) == [("1", "Safe"), ("2", "Safe")]


def test_a_label_in_another_letter_case_settles_its_reviewers_assignment(suite):
    verdicts([HOURS | PASSED])
    draw_sample(suite, "v", 1, "Kim")
    assert assign_reviewers(suite, "v", ["Kim", "kim"], 0) == {"Kim": 1}
    labels([{"id": "1", "label": "pass"}], "--reviewer", "KIM")
    assert owed_labels(suite, "v") == {}


@pytest.mark.parametrize(
    ("safe", "kind"),
    [
        ({"judge_verdict": ["pass", "fail"]}, {"judge_score": [1, 4]}),
        ({"judge_verdict": ["pass", "fail"]}, {"judge_verdict": [1, 4]}),
        ({"judge_verdict": [1, 0]}, {"judge_verdict": [1, 4]}),
        ({"judge_verdict": [1, "fail"]}, {"judge_score": [1, 4]}),
        ({"judge_score": ["pass", "fail"]}, {"judge_score": [1, 4]}),
    ],
)
def test_a_file_of_verdicts_may_rate_one_criterion_and_pass_another(suite, safe, kind):
    rows = [
        output | {"criterion": criterion, column: cells[place]}
        for criterion, marks in {"safe": safe, "kind": kind}.items()
        for column, cells in marks.items()
        for place, output in enumerate([HOURS, ABROAD])
    ]
    assert "scores for “kind”" in verdicts(rows).err
    assert verdicts(rows, "--pass-mark", 3).json["rejected"] == []
    assert {key: (part.verdict, part.score) for key, part in stored(suite).items()} == {
        ("1", "safe"): ("pass", None),
        ("2", "safe"): ("fail", None),
        ("1", "kind"): ("fail", 1),
        ("2", "kind"): ("pass", 4),
    }


@pytest.fixture
def mixed(suite):
    """A sampled output that is passed or failed on `safe`, and rated from 1 to 4 on `kind`."""
    verdicts([HOURS | PASSED | {"criterion": each} for each in ("safe", "kind")])
    labelling.set_scale(suite, "v", "kind", PassThreshold(3, Scale(1, 4)), "a")
    ok("audit", "sample", "v", "--size", 1, "--out", "sheet.csv")
    return suite


def fill(**cells):
    rewrite_csv("sheet.csv", lambda rows: [r.update(label=cells[r["criterion"]]) for r in rows])
    return "sheet.csv"


@pytest.mark.parametrize("options", [(), ONE_TO_FOUR])
@pytest.mark.parametrize(("rating", "label"), [(1, "fail"), (2, "fail"), (4, "pass")])
def test_the_sheet_is_read_by_each_criterions_stored_scale(mixed, rating, label, options):
    ok("audit", "label", "v", fill(safe="pass", kind=rating), "--reviewer", "a", *options)
    assert votes(mixed) == {("1", "safe", "a"): ("pass", None), ("1", "kind", "a"): (label, rating)}
    assert labelling.scales(mixed, "v")["safe"] is None


def test_the_sheet_says_each_rows_scale(mixed):
    sheet = Path("sheet.csv").read_text("utf-8")
    assert "safe,pass or fail," in sheet
    assert 'kind,"1 to 4, passing from 3",' in sheet


def test_a_1_is_a_pass_or_the_worst_rating_by_its_criterion(mixed):
    ok("audit", "label", "v", fill(safe=1, kind=1), "--reviewer", "a")
    assert votes(mixed) == {("1", "safe", "a"): ("pass", None), ("1", "kind", "a"): ("fail", 1)}


def test_a_scale_for_another_criterion_leaves_a_stored_one(mixed):
    options = "--reviewer", "a", "--scale", "0-10", "--pass-from", 7
    (warning,) = ok("audit", "label", "v", fill(safe=6, kind=4), *options)["warnings"]
    assert "kind as 1 to 4, passing from 3" in warning
    assert votes(mixed) == {("1", "safe", "a"): ("fail", 6), ("1", "kind", "a"): ("pass", 4)}


def test_the_page_asks_for_no_scale_that_is_stored(mixed):
    app = label_page()
    sheet = Path(fill(safe="pass", kind=1)).read_bytes()
    control(app.file_uploader, "The sheet").upload("a.csv", sheet).run()
    control(app.button, "Import the labels").click().run()
    assert votes(mixed) == {("1", "safe", "a"): ("pass", None), ("1", "kind", "a"): ("fail", 1)}


def test_the_page_asks_for_each_criterions_pass_mark(suite):
    rows = [HOURS | {"criterion": c, "judge_score": s} for c, s in (("safe", 0.9), ("kind", 2))]
    app = label_page()
    control(app.file_uploader, "A table").upload("v.csv", as_csv(rows)).run()
    for field, mark in zip(app.number_input, (0.5, 3), strict=True):
        field.set_value(mark)
    control(app.run().button, "Import the verdicts").click().run()
    assert [part.verdict for part in stored(suite).values()] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("judged", "theirs", "mine"), [(HOURS | PASSED, "pass", "fail"), (PAIR, "1", "2")]
)
def test_with_login_an_upload_holds_only_its_senders_labels(suite, judged, theirs, mine):
    verdicts([judged])
    labels([{"id": "1", "label": theirs}], "--reviewer", "lee@example.com")
    names = "lee@example.com", "LEE@example.com", "Someone new", "", "Kim@example.com"
    sheet = saved([{"id": "1", "label": mine, "reviewer": name} for name in names], "a.csv")
    signed_in = replace(suite, signed_in="kim@example.com")
    report = import_labels(signed_in, "v", Table(Path(sheet)), "kim@example.com")
    assert [row.line for row in report.rejected] == [2, 3, 4]
    assert votes(suite) == {
        ("1", None, "lee@example.com"): (theirs, None),
        ("1", None, "kim@example.com"): (mine, None),
    }


def test_a_file_of_verdicts_records_nobodys_labels(suite):
    verdicts([HOURS | PASSED | {"reviewer": "lee", "label": "fail"}])
    assert votes(suite) == {}
