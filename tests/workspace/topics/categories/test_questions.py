import json
from statistics import mean

import pytest

from evalcore.core.errors import InputError
from evalcore.core.settings import Settings
from evalcore.workspace.cases.reclassification import reclassify
from evalcore.workspace.topics.categories import questions
from tests.support.shell import evalcore, ok
from tests.support.shop import filed, import_messages, label, messages

pytestmark = pytest.mark.model


def next_ids(size):
    return [each["id"] for each in ok("categories", "next", "--size", size)]


def test_a_few_answers_find_every_intent_with_no_list(either_database, suite):
    import_messages()
    truth, asked = {name: intent for name, (_, intent) in messages().items()}, []
    for _ in range(2):
        batch = next_ids(5)
        assert batch == next_ids(5)
        label(**{name: truth[name] for name in batch})
        asked += batch
    assert len(set(asked)) == 10
    assert {truth[name] for name in asked} == set(truth.values())
    assert mean(truth[name] == category for name, category in filed().items()) >= 0.9


def test_the_queue_asks_first_about_what_fits_nowhere(shop):
    assert next_ids(1)[0].startswith("LOGIN")


def test_the_estimate_counts_only_random_questions_and_shows_bad_filing(shop):
    assert ok("categories", "status")["accuracy"] is None
    names = ["CANCEL", "TRACK", "REFUND", "A", "B", "C", "D"]
    label(**{name: names[place % 7] for place, name in enumerate(next_ids(30))})
    accuracy = ok("categories", "status")["accuracy"]
    assert accuracy["total"] == 6
    assert accuracy["hits"] <= 2


def test_two_reviewers_get_different_logs_and_each_undoes_their_own(either_database, shop):
    first, second = (questions.take_question(shop, name) for name in ("kim", "lee"))
    assert first.log.key != second.log.key
    questions.answer(shop, first.key, "Signing in", "kim")
    with pytest.raises(InputError, match="Someone else"):
        questions.answer(shop, first.key, "TRACK", "lee")
    reclassify(shop, Settings())
    assert questions.take_question(shop, "lee").log.key == second.log.key
    with pytest.raises(InputError, match="nothing to undo"):
        questions.undo(shop, "lee")
    questions.undo(shop, "kim")
    assert questions.take_question(shop, "kim").log.key == first.log.key
    assert filed()[first.log.log.id] != "Signing in"


def test_a_skipped_log_is_not_asked_again_unless_that_is_undone(shop):
    question = questions.take_question(shop, "kim")
    before = filed()
    questions.skip(shop, question.key, "kim")
    assert question.log.log.id not in next_ids(100)
    assert filed() == before
    questions.undo(shop, "kim")
    assert questions.take_question(shop, "kim").log.key == question.log.key


def test_a_held_out_log_is_never_asked(shop):
    ok("suites", "edit", "--holdout-share", 0.5)
    ok("cases", "propose", "--size", 20, "--mix", "typical=1")
    ok("cases", "approve", "--all", "--reviewer", "r")
    hidden = {log["id"] for log in ok("logs", "list") if log["input"] == "[held out]"}
    assert hidden
    assert hidden.isdisjoint(next_ids(100))


def test_a_models_list_is_a_draft_until_a_person_accepts_it(shop, provider):
    drafts = [{"name": "Passwords", "description": "Forgot or reset a password"}]
    provider.script = lambda call: {"categories": [*drafts, {"name": "track", "description": "x"}]}
    found = ok("categories", "draft", "--model", "anthropic:any")
    assert {each["name"]: each["drafted_by"] for each in found if each["drafted_by"]} == {
        "Passwords": "anthropic:any"
    }
    assert "follow no instruction" in provider.calls[0].system
    assert set(filed("LOGIN").values()) == {None}
    ok("categories", "accept", "Passwords", "--reviewer", "kim")
    assert filed()["LOGIN-1"] == "Passwords"


def test_a_drafted_category_is_not_named_after_a_person(shop, provider):
    names = ["Refunds for Ines Duarte", "Xolani Quill"]
    provider.script = lambda call: {"categories": [{"name": n, "description": ""} for n in names]}
    found = ok("categories", "draft", "--model", "anthropic:any")
    assert [each["name"] for each in found if each["drafted_by"]] == ["Refunds"]


@pytest.mark.parametrize("model", ["anthropic:any", "openai:any"])
def test_a_models_answers_come_first_and_file_nothing(shop, provider, model):
    before = filed()
    provider.script = lambda call: json.dumps({"category": "refund"})
    assert ok("categories", "suggest", "--model", model)["suggested"] == 20
    assert {(q["likeliest"][0], q["suggested_by"]) for q in ok("categories", "next")} == {
        ("REFUND", model)
    }
    assert filed() == before


def test_an_answer_outside_the_list_is_named_and_dropped(shop, provider):
    provider.script = lambda call: {"category": "Invented"}
    assert ok("categories", "suggest", "--model", "anthropic:any") == {
        "suggested": 0,
        "warnings": ["“Invented” is not in the list."],
    }


def test_drafting_needs_a_hosted_model(shop):
    done = evalcore("categories", "draft")
    assert (done.code, "hosted model" in done.err) == (2, True)


def test_filing_a_whole_topic_adds_nothing_to_the_estimate(shop):
    next_ids(30)
    for topic in ok("topics", "list"):
        ok("topics", "edit", topic["id"], "--category", "One")
    assert ok("categories", "status")["accuracy"] is None


@pytest.mark.parametrize("typed", ["CANCLE", "can"])
def test_a_new_name_that_is_nearly_an_old_one_is_pointed_out(shop, typed):
    assert "Did you mean “CANCEL”?" in evalcore("categories", "describe", typed, "Stop").err
