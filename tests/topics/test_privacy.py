"""Topics are named from words that several people used, and keep what experts typed."""

import pytest

from evalcore.topics.catalogue import list_topics
from evalcore.topics.editing import edit_topic
from evalcore.topics.privacy import shareable
from tests.support.sets import SAMPLE_LOGS, written
from tests.support.shell import ok


def logs_of(*said):
    rows = [{"id": str(n), "user_id": user, "input": text} for n, (user, text) in enumerate(said)]
    ok("logs", "import", written("logs.json", rows))
    return [text for _, text in said]


def test_a_word_of_one_user_is_left_out_however_often_they_use_it(suite):
    texts = logs_of(("a", "Lost card of Ada Quax"), ("a", "Quax lost it"), ("b", "My card is lost"))
    assert shareable(suite, [texts]) == [["Lost card …", "… lost …", "… card … lost"]]


def test_text_without_spaces_keeps_the_parts_that_people_share(suite):
    texts = logs_of(("a", "王小明想申请退款"), ("b", "怎么申请退款"))
    assert shareable(suite, [texts]) == [["…申请退款", "…申请退款"]]


def test_where_every_log_has_one_user_id_each_conversation_is_a_person(suite):
    texts = logs_of(("service", "Lost card, Quax"), ("service", "Lost card"))
    assert shareable(suite, [texts]) == [["Lost card, …", "Lost card"]]


@pytest.mark.model
def test_no_name_or_keyword_has_a_word_of_one_user_or_of_held_out_logs(suite):
    ways = "Where is", "Track", "I lost", "Find", "Resend", "Cancel"
    theirs = [("zeb", f"{way} the Quaxworth heirloom") for way in ways]
    held = [(f"h{n}", f"{way} my zeppelin ticket") for n, way in enumerate(ways)]
    logs_of(*theirs, *held, *((f"u{n}", f"{way} my parcel") for n, way in enumerate(ways)))
    cases = [{"id": user, "input": text, "split": "holdout", "rubric": "x"} for user, text in held]
    ok("cases", "import", written("cases.json", cases))
    ok("cases", "approve", "--all", "--reviewer", "r")
    ok("topics", "build", "--topics", 3)
    names = str(list_topics(suite)).lower()
    assert [word for word in ("quaxworth", "zeppelin", "parcel") if word in names] == ["parcel"]


@pytest.mark.model
def test_an_experts_name_outlives_undoing_the_import_and_importing_it_again(logged):
    edit_topic(logged, list_topics(logged)[0].id, "kim", name="Our own name")
    ok("logs", "undo", 1)
    assert list_topics(logged) == []
    ok("logs", "import", SAMPLE_LOGS)
    ok("topics", "build")
    assert list_topics(logged)[0].name == "Our own name"
