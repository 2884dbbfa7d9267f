import json
from pathlib import Path

import pytest

from evalcore.workspace.cases.queries import get_case, labels
from evalcore.workspace.review import queue
from tests.support.sets import add_cases, exported, in_dev
from tests.support.shell import evalcore, ok
from tests.support.shop import filed, import_messages, label, list_file

pytestmark = pytest.mark.model


@pytest.fixture
def labelled(either_database, suite):
    """The shop with its labels, an approved case of each, and more that wait."""
    import_messages("--map", "label=intent")
    ok("cases", "propose", "--size", 4)
    ok("cases", "approve", "--all", "--reviewer", "r")
    ok("cases", "propose", "--size", 12, "--mix", "typical=1")
    return suite


def categories_of(label_, status):
    cases = ok("cases", "list", "--status", status)
    return {case["category"] for case in cases if case["expected_label"] == label_}


def test_a_rename_moves_logs_and_waiting_cases_and_leaves_approved_ones_unless_told(labelled):
    assert ok("categories", "rename", "TRACK", "Deliveries")["approved_left"] == 1
    assert set(filed("TRACK").values()) == categories_of("TRACK", "pending") == {"Deliveries"}
    assert categories_of("TRACK", "approved") == {"TRACK"}
    assert ok("cases", "coverage")["no_dev_case"] == []
    ok("categories", "rename", "Deliveries", "Parcels", "--refile-approved")
    assert categories_of("TRACK", "approved") == {"Parcels"}


def test_a_merge_outlasts_new_logs_with_the_old_name(labelled):
    ok("categories", "merge", "Money", "CANCEL", "REFUND", "--refile-approved")
    Path("new.csv").write_text("id,text,intent\nnew,Stop it all,cancel\n")
    ok("logs", "import", "new.csv", "--map", "label=intent")
    assert {each["name"]: each["logs"] for each in ok("categories", "list")} == {
        "Money": 25,
        "TRACK": 12,
        "LOGIN": 9,
    }


def test_a_split_takes_its_logs_cases_along(labelled):
    ok("categories", "merge", "Rest", "TRACK", "LOGIN", "--refile-approved")
    ok("categories", "split", "Rest", "Accounts", "--refile-approved")
    assert (set(filed("LOGIN").values()), set(filed("TRACK").values())) == ({"Accounts"}, {"Rest"})
    assert categories_of("LOGIN", "approved") == {"Accounts"}


def test_an_unknown_name_gets_the_nearest(labelled):
    done = evalcore("categories", "rename", "REFUDN", "Refunds")
    assert (done.code, "Did you mean “REFUND”?" in done.err) == (2, True)


def test_the_list_travels_with_an_export(labelled):
    ok("categories", "describe", "TRACK", "Where a parcel is")
    ok("export", "out")
    entries = json.loads(Path("out/manifest.json").read_bytes())["categories"]
    assert {"name": "TRACK", "description": "Where a parcel is"} in entries
    assert {case["category"] for case in exported("out").values()} == {e["name"] for e in entries}
    ok("cases", "import", "out", "--suite", "copy")
    assert len(ok("categories", "list", "--suite", "copy")) == 4


def test_a_category_changed_in_review_teaches_and_undo_takes_it_back(either_database, suite):
    import_messages()
    ok("categories", "import", list_file())
    entry = get_case(suite, ok("cases", "cut", "LOGIN-1")["id"])
    assert entry.case.category == "Uncategorised"
    queue.approve(suite, entry.case.edit(category="Passwords"), entry.revision, "kim")
    assert list(filed("LOGIN").values()).count("Passwords") >= 6
    queue.undo(suite, "kim")
    assert "Passwords" not in [each["name"] for each in ok("categories", "list")]
    assert set(filed("LOGIN").values()) == {None}


def test_a_proposal_follows_its_log_until_it_is_approved(suite):
    import_messages()
    ok("categories", "import", list_file())
    waiting, approved = (ok("cases", "cut", name)["id"] for name in ("LOGIN-1", "LOGIN-2"))
    ok("cases", "approve", approved, "--reviewer", "r")
    label(LOGIN_1="Passwords", LOGIN_2="Passwords")
    assert get_case(suite, waiting).case.category == "Passwords"
    assert get_case(suite, approved).case.category == "Uncategorised"


def test_a_mistyped_label_is_named_with_the_one_that_was_meant(labelled):
    add_cases(labelled, in_dev("Stop my order", expected_label="CANCLE"), approve=False)
    assert labels(labelled) == ["CANCEL", "LOGIN", "REFUND", "TRACK"]
    weak = {each["id"]: each["problems"] for each in ok("cases", "weak")}
    assert weak["c1"] == ["“CANCLE” is not one of the suite's labels. Did you mean “CANCEL”?"]


def test_a_former_name_changes_nothing_until_it_is_taken_back(labelled):
    ok("categories", "merge", "CANCEL", "REFUND")
    assert "is now “CANCEL”" in evalcore("categories", "remove", "REFUND").err
    assert "would move" in evalcore("categories", "rename", "TRACK", "REFUND").err
    ok("categories", "describe", "REFUND", "Money back")
    assert set(filed("REFUND").values()) == {"REFUND"}
    assert set(filed("CANCEL").values()) == {"CANCEL"}


def test_filing_leaves_alone_the_case_that_a_reviewer_has_open(suite):
    import_messages()
    ok("categories", "import", list_file())
    entry = queue.take_case(suite, "lee", ok("cases", "cut", "LOGIN-1")["id"])
    label(LOGIN_1="Passwords")
    queue.approve(suite, entry.case, entry.revision, "lee")
    assert get_case(suite, entry.case.id).status == "approved"


def test_a_label_that_is_mapped_late_reaches_the_waiting_cases(suite):
    import_messages()
    name = ok("cases", "cut", "TRACK-3")["id"]
    import_messages("--map", "label=intent")
    case = get_case(suite, name).case
    assert (case.category, case.expected_label) == ("TRACK", "TRACK")
