from collections import Counter, defaultdict

import pytest
from sqlalchemy import update

from evalcore.models.encoders import FAST, embed
from evalcore.workspace.cases.coverage import coverage
from evalcore.workspace.cases.curation import reclassify_cases
from evalcore.workspace.cases.queries import history, list_cases
from evalcore.workspace.review.queue import reject
from evalcore.workspace.store.tables import CaseRow
from tests.support.sets import SAMPLE_LOGS, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")


def test_the_default_mix_is_met_and_each_case_says_why(logged):
    assert ok("cases", "propose", "--size", 50)["shortfall"] == {}
    cases, logs = ok("cases", "list"), {log["id"]: log for log in ok("logs", "list")}
    assert Counter(case["kind"] for case in cases) == {
        "typical": 30,
        "edge": 10,
        "adversarial": 5,
        "regression": 5,
    }
    assert all(
        case["status"] == "pending" and case["why"] and case["traffic"] is not None
        for case in cases
    )
    for case in cases:
        log = logs[case["log_id"]]
        assert log["input"] == case["input"]
        assert case["kind"] != "regression" or log["feedback"] == "negative" or log["error"]


def test_a_second_proposal_fills_what_is_lacking_and_repeats_nothing(logged):
    ok("cases", "propose", "--size", 20, "--mix", "typical=1")
    first = ok("cases", "list")
    ok("cases", "reject", first[0]["id"], "--reviewer", "r", "--reason", "No.")
    ok("cases", "approve", first[1]["id"], "--reviewer", "r")
    assert ok("cases", "propose", "--size", 12)["kinds"]["typical"] == 0
    ok("cases", "propose", "--size", 40)
    said = [entry.case.input for entry in list_cases(logged) if not entry.case.history]
    vectors = embed(said, FAST, logged.folder)
    assert (vectors @ vectors.T >= 0.91).sum() == len(said)


@pytest.mark.model
def test_a_kind_that_runs_short_is_reported_and_never_filled_with_another(suite):
    said = ["Where is my parcel?", "Reset my password", "What does a bike cost?", "Cancel my plan"]
    ok("logs", "import", written("logs.json", [{"input": text} for text in said]))
    made = ok("cases", "propose", "--size", 6, "--mix", "adversarial=50,regression=50")
    assert (made["proposed"], made["shortfall"]) == (2, {"adversarial": 1, "regression": 3})
    assert {(case["origin"], case["log_id"]) for case in ok("cases", "list")} == {("starter", None)}


def test_the_same_seed_gives_the_same_proposal(logged):
    ok("logs", "import", SAMPLE_LOGS, "--suite", "twin")
    for name in ("default", "twin"):
        ok("cases", "propose", "--size", 20, "--seed", 3, "--suite", name)
    assert ok("cases", "list") == ok("cases", "list", "--suite", "twin")


def test_what_experts_do_to_topics_outlives_a_rebuild_and_changes_no_approved_case(logged):
    ok("cases", "propose", "--size", 10, "--mix", "typical=1")
    kept, *_ = ok("cases", "list")
    ok("cases", "approve", kept["id"], "--reviewer", "r")
    for topic in ok("topics", "list"):
        ok("topics", "edit", topic["id"], "--theme", "Renamed")
    ok("topics", "edit", 1, "--name", "Busiest", "--ignore")
    merged = next(topic for topic in ok("topics", "merge", 2, 3) if topic["id"] == 2)
    rebuilt = ok("topics", "build")
    assert next(topic for topic in rebuilt if topic["name"] == "Busiest")["ignored"]
    assert merged["size"] in [topic["size"] for topic in rebuilt]
    categories = {case["id"]: case["category"] for case in ok("cases", "list")}
    assert categories.pop(kept["id"]) == kept["category"]
    assert set(categories.values()) == {"Renamed"}


def test_new_logs_get_topics_without_moving_old_ones_and_a_new_subject_is_noticed(logged):
    ok("cases", "propose", "--size", 30)
    ok("cases", "approve", "--all", "--reviewer", "r")
    before = {log["id"]: log["topic"] for log in ok("logs", "list")}
    openers = [
        "How do I bake",
        "Best recipe for",
        "Oven temperature for",
        "How long to bake",
        "Flour for",
    ]
    baking = [
        f"{opener} {what}?"
        for opener in openers
        for what in ("sourdough bread", "a rye loaf", "bread rolls", "a baguette")
    ]
    ok("logs", "import", written("new.json", [{"input": text} for text in baking]))
    shifts = ok("topics", "drift")
    assert {shift["change"] for shift in shifts} == {"new"}
    assert sum(shift["new_logs"] for shift in shifts) >= 15
    assert before.items() <= {log["id"]: log["topic"] for log in ok("logs", "list")}.items()
    covered = ok("cases", "coverage")["nearby"]["rate"]
    ok("cases", "propose", "--gaps", "--size", 6)
    assert any(case["input"] in baking for case in ok("cases", "list", "--status", "pending"))
    ok("cases", "approve", "--all", "--reviewer", "r")
    assert ok("cases", "coverage")["nearby"]["rate"] > covered


def test_without_logs_the_next_step_is_named(suite):
    done = evalcore("cases", "propose", "--size", 5)
    assert (done.code, "Import some first" in done.err) == (2, True)


@pytest.mark.model
def test_a_later_turn_of_a_held_out_conversation_is_not_proposed(suite):
    opening = {"id": "a", "input": "A secret question on brakes", "session_id": "s"}
    history = [{"role": "user", "content": opening["input"]}]
    later = {"id": "b", "input": "Also, how would I go about paying my invoice by bank transfer?"}
    ok("logs", "import", written("1.json", [opening]))
    ok("cases", "propose", "--size", 1, "--mix", "typical=1")
    ok("cases", "approve", "--all", "--reviewer", "r")
    with suite.writing() as session:
        session.execute(update(CaseRow).values(split="holdout"))
    others = [later | {"history": history, "session_id": "s"}, {"id": "c", "input": "Cancel it"}]
    ok("logs", "import", written("2.json", others))
    ok("cases", "propose", "--size", 4, "--mix", "typical=1,edge=1")
    assert [case["log_id"] for case in ok("cases", "list")] == ["c"]


def waiting_by_topic():
    topics = {log["id"]: log["topic"] for log in ok("logs", "list")}
    found = defaultdict(list)
    for case in ok("cases", "list", "--status", "pending"):
        found[topics.get(case["log_id"])].append(case["id"])
    return found


def test_ignoring_a_topic_withdraws_its_untouched_proposals_until_it_is_included(logged):
    ok("cases", "propose", "--size", 100, "--mix", "typical=1")
    before = waiting_by_topic()
    topic = max(before, key=lambda each: len(before[each]))
    edited, refused, untouched, *_ = before[topic]
    reclassify_cases(logged, [edited], "r", add=["mine"])
    reject(logged, refused, None, "r", "Too vague")
    ok("topics", "edit", topic, "--ignore")
    assert waiting_by_topic() == before | {topic: [edited]}
    assert history(logged, untouched)[-1].why == "Its topic is ignored."
    ok("topics", "edit", topic, "--include")
    assert waiting_by_topic() == before | {topic: [n for n in before[topic] if n != refused]}


def test_the_gaps_that_waiting_cases_fill_get_no_more_proposals(logged):
    ok("cases", "propose", "--gaps", "--size", 4)
    first = coverage(logged, with_waiting=True)
    filled = {each.topic.id for each in first.topics} - {each.topic.id for each in first.gaps}
    assert filled
    before = waiting_by_topic()
    ok("cases", "propose", "--gaps", "--size", 4)
    after = waiting_by_topic()
    assert {topic for topic in after if after[topic] != before[topic]}.isdisjoint(filled)
    topics = ok("cases", "coverage")["topics"]
    assert {t["id"]: t["waiting"] for t in topics if t["waiting"]} == {
        topic: len(ids) for topic, ids in after.items()
    }
    assert sum(t["cases"] for t in topics) == 0


@pytest.mark.model
def test_gaps_share_cases_by_uncovered_traffic_and_small_talk_is_no_gap():
    plants = [
        "fern",
        "cactus",
        "orchid",
        "basil",
        "tulip",
        "bonsai",
        "ivy",
        "lavender",
        "rose",
        "mint",
    ]
    asks = (
        "How often should I water",
        "How much sun suits",
        "What soil is good for",
        "When do I repot",
    )
    large = [f"{ask} my {plant} plant?" for plant in plants for ask in asks]
    cities = [
        "Rome",
        "Oslo",
        "Lima",
        "Cairo",
        "Delhi",
        "Paris",
        "Quito",
        "Tokyo",
        "Berlin",
        "Dublin",
    ]
    small = [f"Are there cheap flights to {city} next week?" for city in cities]
    greetings = [f"H{'i' * n} {who}" for n in range(1, 11) for who in ("sir", "there", "madam")]
    ok(
        "logs",
        "import",
        written("logs.json", [{"input": each} for each in large + small + greetings]),
    )
    ok("topics", "build", "--topics", 3)
    gaps = [topic for topic in ok("cases", "coverage")["topics"] if topic["gap"]]
    assert [round(80 * topic["traffic"]) for topic in gaps] == [40, 10]
    ok("cases", "propose", "--gaps", "--size", 10)
    assert Counter(case["input"] in large for case in ok("cases", "list")) == {True: 8, False: 2}
    assert ok("cases", "propose", "--topic", gaps[1]["id"], "--size", 2)["proposed"] == 2
    assert sum(case["input"] in small for case in ok("cases", "list")) == 4
