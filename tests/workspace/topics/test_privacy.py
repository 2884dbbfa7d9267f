"""Topics are named from words that several people used, and keep what experts typed."""

import pytest
from sqlalchemy import update

from evalcore.core.cases import Case
from evalcore.core.text import words_in
from evalcore.workspace.cases.curation import write_case
from evalcore.workspace.store.tables import TopicRow
from evalcore.workspace.topics.catalogue import list_topics
from evalcore.workspace.topics.edits import edit_topic
from evalcore.workspace.topics.vocabulary import mask_private_words
from tests.support.sets import SAMPLE_LOGS, written
from tests.support.shell import ok


def logs_of(*said):
    rows = [{"id": str(n), "user_id": user, "input": text} for n, (user, text) in enumerate(said)]
    ok("logs", "import", written("logs.json", rows))
    return [text for _, text in said]


def test_a_word_of_one_user_is_left_out_however_often_they_use_it(suite):
    texts = logs_of(("a", "Lost card of my aunt"), ("a", "Aunt lost it"), ("b", "Card is lost"))
    assert mask_private_words(suite, [texts]) == [["Lost card …", "… lost …", "Card … lost"]]


@pytest.mark.model
def test_text_without_spaces_keeps_the_parts_that_people_share(suite):
    texts = logs_of(("a", "王小明。我想取消订单"), ("b", "王小明。怎么取消订单"))
    assert mask_private_words(suite, [texts]) == [["…取消订单", "…取消订单"]]


def test_where_every_log_has_one_user_id_each_conversation_is_a_person(suite):
    texts = logs_of(("service", "Lost card, Quax"), ("service", "Lost card"))
    assert mask_private_words(suite, [texts]) == [["Lost card, …", "Lost card"]]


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


SETTLEMENT = [
    *("{} divorce settlement", "Status of the {} divorce settlement", "Resend {} settlement"),
    *("Where is the divorce settlement of {}?", "{} divorce settlement is late"),
]


@pytest.mark.model
@pytest.mark.parametrize("user", [None, "one", "many"])
@pytest.mark.parametrize("name", ["Ines Duarte", "xolani quill", "grace baker"])
def test_a_person_who_is_often_mentioned_names_no_topic_category_family_or_case(suite, name, user):
    texts = [each.format(name) for each in SETTLEMENT]
    texts += [f"{way} my parcel" for way in ("Where is", "Track", "I lost", "Find", "Resend")]
    users = [f"u{n}" if user == "many" else user for n in range(len(texts))]
    logs_of(*zip(users, texts, strict=True))
    topics = ok("topics", "build", "--topics", 2)
    ok("cases", "propose", "--size", 4, "--mix", "typical=1")
    ok("cases", "approve", "--all", "--reviewer", "r")
    cases = [(case["id"], case["family"], case["category"]) for case in ok("cases", "list")]
    named = words_in(str([*cases, *((t["name"], t["theme"], t["keywords"]) for t in topics)]))
    assert named & words_in(f"{name} settlement parcel") == {"settlement", "parcel"}


@pytest.mark.model
def test_topics_that_an_earlier_release_named_are_found_again_before_a_proposal(suite):
    logs_of(*((f"u{n}", each.format("Ines Duarte")) for n, each in enumerate(SETTLEMENT)))
    ok("topics", "build", "--topics", 1)
    with suite.writing() as session:
        suite.row(session).clustering = {"count": 1}
        session.execute(update(TopicRow).values(name="Ines Duarte", theme="Ines Duarte"))
    ok("cases", "propose", "--size", 1)
    (case,) = ok("cases", "list")
    assert "duarte" not in f"{case['id']} {case['category']}".lower()


@pytest.mark.model
@pytest.mark.parametrize(
    ("category", "made"),
    [("Billing", "billing-01"), ("Ines Duarte", "case-01"), ("Uncategorised", "case-01")],
)
def test_a_written_case_takes_no_word_of_its_message_for_its_id(suite, category, made):
    case = Case(id="new", input="Ines Duarte divorce settlement", category=category)
    assert write_case(suite, case, "kim", approve=False).case.id == made
