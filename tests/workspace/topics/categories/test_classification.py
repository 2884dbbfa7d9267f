import csv
from collections import defaultdict
from statistics import mean

import pytest

from evalcore.workspace.topics.categories import classification
from evalcore.workspace.topics.categories.classification import needs_classification
from tests.support.sets import everything_stored, written
from tests.support.shell import evalcore, ok
from tests.support.shop import filed, import_messages, label, list_file, messages, sheet

pytestmark = pytest.mark.model


def assert_topics_lie_within_categories():
    topics = {topic["id"]: topic for topic in ok("topics", "list")}
    found = defaultdict(list)
    for log in ok("logs", "list"):
        found[log["topic"]].append(log["category"] or "Uncategorised")
    assert found == {number: [each["theme"]] * each["size"] for number, each in topics.items()}


def test_a_suite_starts_with_no_categories_and_guesses_no_label(suite):
    import_messages()
    ok("topics", "build")
    assert ok("categories", "list") == []
    logs = ok("logs", "list")
    assert {(log["label"], log["category"], log["nearest_category"]) for log in logs} == {
        (None, None, None)
    }


def test_examples_file_the_logs_and_what_fits_nowhere_has_none(either_database, shop):
    truth = {name: None if own == "LOGIN" else own for name, (_, own) in messages().items()}
    assert filed() == truth
    assert all(log["nearest_category"] for log in ok("logs", "list"))
    assert len(ok("logs", "list", "--category", "Uncategorised")) == 9
    assert_topics_lie_within_categories()
    ok("topics", "build")
    assert_topics_lie_within_categories()


def test_one_correction_refiles_the_logs_like_it(either_database, shop):
    label(LOGIN_1="Signing in")
    assert list(filed("LOGIN").values()).count("Signing in") >= 6
    assert set(filed("TRACK").values()) == {"TRACK"}
    assert_topics_lie_within_categories()


def test_in_a_large_suite_a_correction_reclassifies_only_its_neighbours(shop, monkeypatch):
    label(LOGIN_0="Signing in", TRACK_0="TRACK")
    monkeypatch.setattr(classification, "LARGE_SUITE", 1)
    before = filed()
    label(TRACK_1="REFUND")
    stored = classification.last_classification(shop)
    assert (stored.corrections, needs_classification(shop)) == (1, False)
    assert {name.split("-")[0] for name, now in filed().items() if now != before[name]} == {"TRACK"}
    assert filed()["TRACK-1"] == "REFUND"
    assert stored.unfiled == list(filed().values()).count(None)
    assert_topics_lie_within_categories()


def test_the_latest_label_stands_and_none_is_a_label(shop):
    label(TRACK_0="REFUND")
    assert filed()["TRACK-0"] == "REFUND"
    label(TRACK_0="uncategorised")
    assert filed()["TRACK-0"] is None
    assert label(TRACK_0="Uncategorised")["already_present"] == 1


def test_new_logs_are_filed_as_they_come_and_a_new_subject_joins_nothing(shop):
    flights = [
        f"{opener} a flight to {city}"
        for opener in ("Book me", "How much is", "I need")
        for city in ("Paris", "Rome", "Oslo", "Lima")
    ]
    rows = [{"id": f"flight-{n}", "input": text} for n, text in enumerate(flights)]
    ok(
        "logs",
        "import",
        written("new.json", [*rows, {"id": "new", "input": "Cancel my sofa order"}]),
    )
    assert (filed()["new"], set(filed("flight").values())) == ("CANCEL", {None})
    ok("topics", "update")
    assert_topics_lie_within_categories()


def test_without_a_list_a_new_subject_gets_a_theme_of_its_own(logged):
    before = {topic["theme"] for topic in ok("topics", "list")}
    flights = [
        {"id": f"flight-{opener}-{city}", "input": f"{opener} a plane ticket to {city}"}
        for opener in ("Book me", "Find me", "I need", "Reserve")
        for city in ("Paris", "Rome", "Oslo", "Lima", "Tokyo")
    ]
    ok("logs", "import", written("new.json", flights))
    themes = {topic["id"]: topic["theme"] for topic in ok("topics", "update")}
    own = {themes[log["topic"]] for log in ok("logs", "list") if log["id"].startswith("flight")}
    assert own.isdisjoint(before)


def test_descriptions_alone_file_logs(suite):
    import_messages()
    rows = [("Passwords", "Forgot a password, or can't log in"), ("Cancelling", "Cancel an order")]
    ok("categories", "import", sheet("list.csv", ("category", "description"), *rows))
    assert set(filed("CANCEL").values()) == {"Cancelling"}
    assert list(filed("LOGIN").values()).count("Passwords") >= 7


def test_a_mapped_label_is_the_category_unless_one_is_mapped(either_database, suite):
    import_messages("--map", "label=intent")
    assert filed() == {name: intent for name, (_, intent) in messages().items()}
    import_messages("--map", "label=intent", "--map", "category=plan", "--suite", "both")
    log = next(each for each in ok("logs", "list", "--suite", "both") if each["id"] == "TRACK-3")
    assert (log["label"], log["category"]) == ("TRACK", "pro")


def test_labels_can_be_mapped_by_importing_again_and_undone(either_database, suite):
    import_messages()
    assert import_messages("--map", "label=intent")["updated"] == len(messages())
    assert filed()["LOGIN-0"] == "LOGIN"
    ok("logs", "undo", ok("logs", "imports")[0]["key"])
    assert {log["label"] for log in ok("logs", "list")} == {None}


@pytest.mark.parametrize(("cell", "read"), [("3.0", "3"), ("None", "None"), (" N/A ", "N/A")])
def test_a_label_is_read_as_written(suite, cell, read):
    ok("logs", "import", sheet("l.csv", ("text", "y"), ("Where is it?", cell)), "--map", "label=y")
    assert ok("logs", "list")[0]["label"] == read


def test_categories_come_from_a_column_from_themes_or_from_a_topic(shop):
    unfiled = next(t for t in ok("topics", "list") if t["theme"] == "Uncategorised")
    ok("categories", "adopt", "--topic", unfiled["id"])
    assert set(filed("LOGIN").values()) == {unfiled["name"]}

    import_messages("--suite", "column")
    found = ok("categories", "adopt", "--column", "plan", "--suite", "column")
    assert [(each["name"], each["logs"]) for each in found] == [("free", 44), ("pro", 1)]

    import_messages("--suite", "themes")
    themes = {topic["theme"] for topic in ok("topics", "build", "--suite", "themes")}
    assert {each["name"] for each in ok("categories", "adopt", "--suite", "themes")} == themes


def test_moving_a_topic_files_its_logs(shop):
    topic = next(t for t in ok("topics", "list") if t["theme"] == "Uncategorised")
    ok("topics", "edit", topic["id"], "--category", "Accounts")
    assert set(filed("LOGIN").values()) == {"Accounts"}
    assert not needs_classification(shop)


def test_removing_every_category_brings_the_themes_back(shop):
    for name in ("CANCEL", "TRACK", "REFUND"):
        ok("categories", "remove", name)
    assert set(filed().values()) == {None}
    assert "Uncategorised" not in {topic["theme"] for topic in ok("topics", "list")}
    ok("categories", "describe", "track", "Where a parcel is")
    assert set(filed("TRACK").values()) == {"TRACK"}


def test_a_removed_category_is_not_started_again_by_the_logs_that_state_it(suite):
    import_messages("--map", "label=intent")
    assert "LOGIN" not in [each["name"] for each in ok("categories", "remove", "LOGIN")]
    assert set(filed("LOGIN").values()) == {None}


def test_undoing_an_import_takes_its_labels_and_questions(either_database, shop):
    ok("categories", "next", "--size", 5)
    label(LOGIN_1="Signing in")
    ok("logs", "undo", ok("logs", "imports")[0]["key"])
    assert {each["logs"] for each in ok("categories", "list")} == {0}


def test_erasing_a_log_erases_its_copy_among_the_examples_and_keeps_the_teams_names(
    either_database, shop
):
    said = "Zebediah wants a franchise in Quixley"
    ok("logs", "import", written("z.json", [{"id": "z", "input": said}]))
    ok("categories", "import", sheet("more.csv", ("category", "example"), ("FRANCHISE", said)))
    label(z="FRANCHISE")
    ok("topics", "update")
    ok("logs", "erase", "z")
    assert "FRANCHISE" in [each["name"] for each in ok("categories", "list")]
    assert b"zebediah" not in everything_stored(shop)


def test_importing_a_list_twice_adds_nothing(shop):
    again = ok("categories", "import", list_file())
    assert (again["imported"], again["already_present"]) == (0, 9)


def test_rows_that_cannot_be_used_are_named_and_the_rest_are_kept(shop):
    done = label(nobody="TRACK", TRACK_1="", LOGIN_0="REFUNDS")
    assert [row["reason"] for row in done["rejected"]] == [
        "no logs have the id 'nobody'",
        "A category needs a name.",
    ]
    assert done["warnings"] == ["“REFUNDS” is a new category. Did you mean “REFUND”?"]


def test_a_file_without_a_category_column_says_what_it_has(suite):
    path = sheet("list.csv", ("group", "words"), ("Billing", "I was charged twice"))
    done = evalcore("categories", "import", path)
    assert (done.code, "It has group, words" in done.err) == (2, True)
    ok("categories", "import", path, "--map", "category=group", "--map", "example=words")
    assert ok("categories", "list")[0]["examples"] == 1


@pytest.mark.parametrize("inputs", [[""], ["?", ""], ["Where is my parcel?"]])
def test_the_smallest_suites_can_be_filed(suite, inputs):
    ok("logs", "import", written("few.json", [{"input": text} for text in inputs]))
    assert len(ok("categories", "next")) == len(inputs)
    ok("categories", "import", list_file())
    assert all(log["nearest_category"] for log in ok("logs", "list"))


def test_a_real_shops_examples_file_its_traffic(suite, public_data):
    ok("logs", "import", public_data / "curekart_test.csv")
    ok("categories", "import", public_data / "curekart_train.csv")
    with (public_data / "curekart_test.csv").open(encoding="utf-8", newline="") as file:
        truth = [row["label"] for row in csv.DictReader(file)]
    pairs = list(zip(truth, ok("logs", "list"), strict=True))
    in_scope = [own == log["nearest_category"] for own, log in pairs if own != "NO_NODES_DETECTED"]
    assert mean(in_scope) >= 0.85
    assert mean(own == (log["category"] or "NO_NODES_DETECTED") for own, log in pairs) >= 0.73


def test_undoing_a_wrong_mapping_takes_its_categories_and_brings_the_themes_back(suite):
    import_messages()
    ok("topics", "build")
    import_messages("--map", "label=plan")
    assert len(ok("categories", "list")) == 2
    ok("logs", "undo", ok("logs", "imports")[0]["key"])
    assert ok("categories", "list") == []
    assert "Uncategorised" not in {topic["theme"] for topic in ok("topics", "list")}


def test_a_column_overrides_no_correction(shop):
    label(TRACK_0="Special")
    ok("categories", "adopt", "--column", "intent")
    assert filed()["TRACK-0"] == "Special"


def test_ignored_logs_stay_ignored_when_their_topic_is_divided(suite):
    import_messages()
    for topic in ok("topics", "build", "--topics", 2):
        ok("topics", "edit", topic["id"], "--ignore")
    ok("categories", "import", list_file())
    assert {topic["ignored"] for topic in ok("topics", "list")} == {True}


def test_an_erasure_during_filing_is_not_written_back(suite, monkeypatch):
    import_messages()
    ok("topics", "build", "--topics", 1)
    create_topics = classification.create_topics

    def describe_then_erase(*arguments):
        topics = create_topics(*arguments)
        monkeypatch.setattr(classification, "create_topics", create_topics)
        ok("logs", "erase", *logins)
        return topics

    logins = [name for name in messages() if name.startswith("LOGIN")]
    monkeypatch.setattr(classification, "create_topics", describe_then_erase)
    assert "were erased while" in evalcore("categories", "import", list_file()).err
    ok("categories", "list")
    assert "password" not in str(ok("topics", "list")).lower()


def test_a_category_is_searched_by_any_spelling_and_an_unknown_one_is_named(shop):
    assert len(ok("logs", "list", "--category", "cancel")) == 12
    assert "Did you mean “CANCEL”?" in evalcore("logs", "list", "--category", "CANCLE").err


def test_a_name_that_was_sent_a_few_times_names_no_topic(suite):
    rows = [{"id": str(number), "input": "Zebediah Quixley"} for number in range(3)]
    ok("logs", "import", written("logs.json", rows))
    assert "zebediah" not in str(ok("topics", "build")).lower()
