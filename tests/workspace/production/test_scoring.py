from pathlib import Path

import pytest

from evalcore import open_suite
from evalcore.core.errors import InputError
from tests.support.judges import section, verdict
from tests.support.production import MONDAY, QUESTION, RETURNS, RIGHT, STALE, logs, shop
from tests.support.sets import everything_stored
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
OTHER = "Do you sell espresso machines?"
JUDGE = "anthropic:claude-haiku-4-5"


def statuses(*options):
    return {
        log["id"]: (log["status"], log["case"]) for log in ok("logs", "score", *options)["logs"]
    }


def judge_politeness(provider, suite):
    suite.criteria.save("Polite", rubric="It is polite.")
    provider.script = lambda call: verdict("idiot" not in section(call, "output"))


@pytest.mark.usefixtures("either_database")
def test_a_log_gets_its_cases_checks_and_the_shared_criteria():
    suite = shop()
    suite.logs.add(logs("r", [RIGHT, STALE]) + logs("o", ["Yes.", "No, idiot."], OTHER))
    first = ok("logs", "score")
    assert [first[name] for name in ("scored", "passed", "failed", "unchecked")] == [2, 1, 1, 2]
    suite.criteria.save("Polite", must_not_contain=["idiot"])
    assert statuses() == {
        "r0": ("pass", "returns"),
        "r1": ("fail", "returns"),
        "o0": ("pass", None),
        "o1": ("fail", None),
    }
    suite.cases.edit("returns", expected_contains=["30 days"])
    assert statuses()["r1"] == ("pass", "returns")


def test_a_criterion_applies_only_to_the_logs_of_its_category():
    suite = open_suite(reviewer="Ann")
    rows = logs("r", ["No, idiot."], category="Returns") + logs(
        "o", ["No, idiot."], OTHER, category="Stock"
    )
    suite.logs.add(rows, {"input": "input", "output": "output", "id": "id", "category": "category"})
    suite.criteria.save("Polite", must_not_contain=["idiot"], categories=["Stock"])
    assert statuses() == {"o0": ("fail", None)}


def test_a_log_with_passages_must_be_grounded_in_them():
    passages = ["Kettles can be returned within 14 days of delivery."]
    open_suite().logs.add(
        logs("r", ["Kettles can be returned within 14 days.", STALE], context=passages)
    )
    assert statuses() == {"r0": ("pass", None), "r1": ("fail", None)}


def test_held_out_cases_score_nothing():
    suite = shop(RETURNS | {"split": None, "id": "a", "input": OTHER})
    suite.configure(holdout_share=0.5)
    suite.cases.approve([suite.cases.add(RETURNS | {"split": None}).case.id])
    assert suite.cases.counts().holdout == 1
    suite.logs.add(logs("r", [STALE], QUESTION.lower()))
    assert statuses() == {}


def test_the_sample_follows_the_seed_and_the_period():
    shop().logs.add(logs("old", [RIGHT] * 40) + logs("new", [RIGHT] * 40, week=1))
    few, more = statuses("--sample", 10), statuses("--sample", 20)
    assert len(few) == 10
    assert few.keys() < more.keys()
    assert statuses("--sample", 10, "--seed", 1).keys() != few.keys()
    assert set(statuses("--since", "2026-09-14")) == {f"new{n}" for n in range(40)}


def test_a_log_is_judged_once_for_each_version_of_a_check(provider):
    suite = shop()
    judge_politeness(provider, suite)
    suite.logs.add(logs("o", ["Yes.", "No, idiot."], OTHER))
    assert statuses("--judge", JUDGE) == {"o0": ("pass", None), "o1": ("fail", None)}
    (suite.folder / "calls.sqlite").unlink()
    assert ok("logs", "score", "--judge", JUDGE)["reused"] == 2
    assert len(provider.calls) == 2
    suite.criteria.save("Polite", rubric="It is very polite.")
    ok("logs", "score", "--judge", JUDGE)
    assert len(provider.calls) == 4


def test_without_a_judge_the_other_checks_run_and_stored_verdicts_stay(provider):
    suite = shop()
    judge_politeness(provider, suite)
    suite.logs.add(logs("r", [f"{RIGHT} Bye, idiot."]))
    done = ok("logs", "score")
    assert (done["passed"], done["lacking_judge"]) == (1, 1)
    assert statuses("--judge", JUDGE) == statuses() == {"r0": ("fail", "returns")}


def test_a_spending_limit_gives_errors_that_the_next_call_scores(provider):
    suite = shop()
    judge_politeness(provider, suite)
    suite.logs.add(logs("o", [f"Yes, {n}." for n in range(6)], OTHER))
    stopped = evalcore("logs", "score", "--judge", JUDGE, "--max-cost", 0.000001, "--json")
    assert (stopped.code, stopped.json["errors"], stopped.json["passed"]) == (3, 6, 0)
    assert ok("logs", "score", "--judge", JUDGE)["passed"] == 6


def test_a_refresh_uses_a_hosted_judge_only_once_an_admin_allows_it(provider):
    Path("evalcore.toml").write_text(f'[judge]\nmodel = "{JUDGE}"\n')
    suite = shop()
    judge_politeness(provider, suite)
    suite.logs.add(logs("a", [RIGHT, STALE]))
    assert ok("refresh", "--size", 0)["failed"] == 1
    assert not provider.calls
    suite.production.configure(300, max_cost=1)
    suite.logs.add(logs("b", [f"{RIGHT} Bye, idiot."], week=1))
    assert ok("refresh", "--size", 0)["failed"] == 1
    assert len(provider.calls) == 1


def test_a_hosted_judge_needs_a_limit():
    Path("evalcore.toml").write_text("[production]\nhosted_judge = true\n")
    assert "hosted_judge needs a max_cost" in evalcore("refresh").err


def test_a_drop_makes_a_refresh_exit_1_and_a_new_criterion_does_not():
    suite = shop()
    suite.logs.add(logs("a", [RIGHT] * 95 + [STALE] * 5))
    assert ok("refresh", "--size", 0)["drops"] == []
    suite.criteria.save("No promises", must_not_contain=["you can"])
    suite.logs.add(logs("b", [RIGHT] * 94 + [STALE] * 6, week=1))
    assert ok("refresh", "--size", 0)["drops"] == []
    suite.criteria.retire("No promises")
    suite.logs.add(logs("c", [RIGHT] * 70 + [STALE] * 30, week=2))
    done = evalcore("refresh", "--size", 0)
    assert done.code == 1
    assert "fell to 70.0% (70 of 100" in done.out
    assert [str(week) for week in suite.production.quality().weeks] == [
        "2026-09-07",
        "2026-09-14",
        "2026-09-21",
    ]


def test_an_audit_of_a_week_corrects_its_rate():
    suite = shop()
    suite.logs.add(logs("r", [RIGHT, RIGHT + " ", STALE, "You have a fortnight."]))
    suite.production.score()
    (week,) = suite.audits.auditable()
    suite.audits.open(week.name)
    for log_id in suite.audits.draw_sample(week.name, 4):
        suite.audits.label(week.name, log_id, "fail" if log_id == "r2" else "pass")
    assert suite.production.corrected_rates()[MONDAY.date()].value == 0.75


@pytest.mark.usefixtures("either_database")
def test_one_decision_settles_the_logs_like_it_and_undo_takes_all_of_it_back():
    suite = shop()
    suite.criteria.save("Polite", must_not_contain=["idiot"])
    suite.logs.add(
        logs("r", [STALE, STALE, "You have a fortnight.", RIGHT]) + logs("o", ["No, idiot."], OTHER)
    )
    suite.production.score()
    production = suite.production

    def sizes():
        return [(group.title, len(group.logs)) for group in production.failure_groups()]

    assert sizes() == [("The case returns", 3), ("Polite", 1)]
    item = production.take_next_failure()
    assert item.source.log.id == "r2"
    assert suite.using(reviewer="Bo").production.take_next_failure().source.log.id == "o0"
    assert production.decide(item.failure.key, "fine") == (1, "returns")
    assert statuses()["r2"] == ("pass", "returns")
    settled, made = production.decide(production.take_next_failure().failure.key, "regression")
    case = suite.cases.get(made).case
    assert (settled, case.kind, case.expected_contains) == (2, "regression", ["14 days"])
    assert sizes() == [("Polite", 1)]
    production.undo()
    assert suite.cases.get(made).status == "rejected"
    production.undo()
    assert suite.cases.get("returns").case.judged_answers == []
    assert statuses()["r2"] == ("fail", "returns")
    with pytest.raises(InputError, match="nothing to undo"):
        production.undo()


def test_a_case_that_many_logs_fail_alike_goes_back_to_review_once():
    suite = shop()
    suite.logs.add(logs("a", [STALE] * 2))
    assert ok("logs", "score")["sent_back"] == []
    suite.logs.add(logs("b", [STALE], week=1))
    assert ok("logs", "score")["sent_back"] == ["returns"]
    assert "3 of its 3 latest logs fail alike" in suite.cases.get("returns").why
    suite.cases.approve(["returns"])
    suite.logs.add(logs("c", [STALE] * 3, week=2))
    assert ok("logs", "score")["sent_back"] == []


@pytest.mark.parametrize(("likes", "sent_back"), [(0, 1), (2, 0)])
def test_a_disliked_reference_answer_goes_back_to_review(likes, sent_back):
    suite = shop(RETURNS | {"expected_output": RIGHT})
    suite.logs.add(
        logs("d", [RIGHT], feedback="negative")
        + logs("l", [RIGHT] * likes, week=1, feedback="positive")
    )
    assert ok("refresh", "--size", 0)["sent_back"] == sent_back
    assert ("thumbs down in 1 log (d0)" in suite.cases.get("returns").why) == sent_back


@pytest.mark.usefixtures("either_database")
def test_erasing_a_log_reaches_its_score_its_audit_item_and_its_judged_answer(suite):
    api = shop(RETURNS | {"expected_contains": [], "expected_facts": ["14 days"]})
    api.logs.add(logs("r", [RIGHT, "You have 15 days, Zebulon."]))
    api.production.score()
    api.audits.open(api.audits.auditable()[0].name)
    api.production.decide(api.production.take_next_failure().failure.key, "fine")
    assert b"zebulon" in everything_stored(suite)
    assert "A judged answer of returns" in str(ok("logs", "erase", "r1")["effects"])
    assert b"zebulon" not in everything_stored(suite)


def test_undoing_an_import_removes_its_scores_and_their_audit():
    suite = shop()
    suite.logs.add(logs("r", [RIGHT, STALE]))
    suite.production.score()
    suite.audits.open(name := suite.audits.auditable()[0].name)
    suite.audits.draw_sample(name, 2)
    suite.audits.label(name, "r0", "pass")
    suite.logs.undo_import(suite.logs.imports()[0].key)
    assert (suite.audits.auditable(), suite.production.quality().weeks) == ([], {})


def test_repeats_with_no_conversation_id_show_a_drop_until_their_case_is_corrected():
    suite = shop()
    rows = logs("a", [RIGHT] * 40) + logs("b", [STALE] * 20, week=1)
    suite.logs.add({k: v for k, v in row.items() if k != "conversation_id"} for row in rows)
    assert suite.production.score().sent_back == ["returns"]
    assert len(suite.production.drops()) == 1
    suite.cases.edit("returns", expected_contains=["30 days"])
    suite.cases.approve(["returns"])
    assert suite.production.drops() == []


def judged_outputs(suite):
    events = (event for name in ("returns", "other") for event in suite.cases.history(name))
    return {(e.case.id, a.output) for e in events if e.case for a in e.case.judged_answers}


def test_erasure_finds_the_judged_answer_of_its_own_log_and_no_other():
    judged = [{"output": STALE, "verdict": "fail"}]
    suite = shop(RETURNS, RETURNS | {"id": "other", "input": "Refund?", "judged_answers": judged})
    suite.logs.add(logs("a", [STALE]))
    suite.production.score()
    suite.production.decide(suite.production.take_next_failure().failure.key, "fine")
    assert judged_outputs(suite) == {("returns", STALE), ("other", STALE)}
    assert "Erase those logs first" in evalcore("logs", "undo", suite.logs.imports()[0].key).err
    ok("logs", "erase", "a0")
    assert judged_outputs(suite) == {("other", STALE)}


def test_answers_from_before_a_change_of_policy_do_not_reopen_its_case():
    suite = shop()
    suite.logs.add(logs("a", [RIGHT] * 10))
    suite.cases.edit("returns", expected_contains=["7 days"])
    assert suite.production.score().sent_back == []
