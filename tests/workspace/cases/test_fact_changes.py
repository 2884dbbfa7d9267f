"""`policy_cases.json` is model-written, without sight of the search."""

from pathlib import Path

import pytest

from evalcore import open_suite
from evalcore.core.errors import InputError
from tests.support.production import RETURNS, STALE, shop
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
POLICY = Path(__file__).with_name("policy_cases.json")


def replace(*options):
    return evalcore("cases", "replace", "30 days", "14 days", "--reviewer", "Ann", *options)


def case(number, **fields):
    return {"id": f"c{number}", "input": f"Question {number}?", "split": "dev"} | fields


def test_a_search_finds_a_policy_however_it_is_worded():
    ok("cases", "import", POLICY)
    found = {each["id"] for each in ok("cases", "find", "30 days")}
    assert len({f"affected-{n}" for n in range(1, 26)} - found) <= 2


def test_a_search_finds_meaning_without_shared_words():
    shop(
        case(1, rubric="It offers to give the money back."), case(2, rubric="It names the courier.")
    )
    assert ok("cases", "find", "offers a refund")[0] == {
        "id": "c1",
        "field": "rubric",
        "text": "It offers to give the money back.",
    }


@pytest.mark.parametrize(
    ("field", "before", "after"),
    [
        (
            "expected_output",
            "Within thirty days, or 5 days for food.",
            "Within 14 days, or 5 days for food.",
        ),
        ("rubric", "It names the 30-day window.", "It names the 14-day window."),
        ("rubric", "You have about a month.", "You have 14 days."),
        (
            "rubric",
            "Allow 30 calendar days, or a 1-month pass.",
            "Allow 14 calendar days, or a 1-month pass.",
        ),
        ("expected_contains", ["30", "130 days"], ["14", "130 days"]),
        (
            "expected_facts",
            [{"fact": "four weeks", "also": ["30 days"]}],
            [{"fact": "14 days", "also": ["14 days"]}],
        ),
        ("scorers", [{"type": "number", "value": 30}], [{"type": "number", "value": 14}]),
    ],
)
def test_a_replacement_takes_the_form_of_what_it_replaces(field, before, after):
    suite = shop(case(1, **{field: before}), case(2, rubric="It costs $30, for 30 bags."))
    assert replace("--similar").code == 0
    assert suite.cases.get("c1").case.to_json()[field] == after
    assert [each.revision for each in suite.cases.list("approved")] == [2, 1]


@pytest.mark.usefixtures("either_database")
def test_one_undo_restores_cases_criteria_and_judged_answers_and_keeps_later_edits():
    judged = [{"output": STALE, "verdict": "pass"}]
    suite = shop(
        case(1, rubric="It says 30 days.", judged_answers=judged),
        case(2, rubric="Kind.", judged_answers=judged),
    )
    suite.criteria.save("Window", rubric="It never promises more than 30 days.")
    assert replace("--dry-run").code == 0
    assert suite.cases.latest_fact_change() is None
    replace()
    assert [each.valid_judged_answers for each in suite.cases.dev()] == [[], []]
    assert suite.criteria.list()[0].rubric == "It never promises more than 14 days."
    suite.cases.edit("c1", tags=["later"])
    assert ok("cases", "undo-replace", "--reviewer", "Bo") == {"cases": 2, "criteria": 1}
    first, second = suite.cases.dev()
    assert (first.rubric, first.tags) == ("It says 30 days.", ["later"])
    assert len(first.valid_judged_answers) == len(second.valid_judged_answers) == 1
    assert "30 days" in suite.criteria.list()[0].rubric


def test_nothing_is_saved_or_undone_over_a_colleagues_edit():
    suite = shop(case(1, rubric="It says 30 days."), case(2, rubric="It gives 30 days."))
    edits = {each: each.replaced("14 days") for each in suite.cases.find("30 days").listed}
    suite.cases.edit("c2", rubric="It gives 30 days, politely.")
    with pytest.raises(InputError, match="c2 has changed"):
        suite.cases.change_fact(edits)
    assert suite.cases.get("c1").revision == 1
    replace()
    suite.cases.edit("c2", rubric="Something else.")
    assert "c2 was edited afterwards" in evalcore("cases", "undo-replace", "--reviewer", "Bo").err
    assert suite.cases.get("c1").case.rubric == "It says 14 days."


@pytest.fixture
def with_held_out():
    open_suite().configure(holdout_share=0.5)
    own = {"split": None, "rubric": "It says 30 days.", "source": "https://example.com/returns#a"}
    suite = shop(RETURNS | own, case(1, **own))
    assert suite.cases.counts().holdout == 1
    return suite


def test_held_out_cases_are_counted_and_changed_only_under_the_access_log(with_held_out):
    found = evalcore("cases", "find", "30 days", "--json")
    assert {each["id"] for each in found.json} == {"returns"}
    assert "1 held-out case" in found.err
    assert not with_held_out.holdout.access_log()
    replace("--held-out")
    assert with_held_out.holdout.access_log()
    assert with_held_out.holdout.reread("c1").case.rubric == "It says 14 days."


def test_a_changed_source_sends_every_case_that_cites_it_to_review(with_held_out):
    changed = "cases", "source-changed", "--reviewer", "Bo"
    assert "Did you mean" in evalcore(*changed, "https://example.com/return").err
    assert ok(*changed, "https://example.com/returns/") == {"cases": 2}
    assert with_held_out.review.counts() == (2, 2)


def test_an_amount_that_is_only_similar_is_listed_and_not_replaced():
    similar = ["It is $9 a month.", "It takes 15-30 days.", "Pay in 31 days.", "It lasts 4 weeks."]
    suite = shop(*(case(n, rubric=text) for n, text in enumerate([*similar, "Within 30 days."])))
    assert len({each["id"] for each in ok("cases", "find", "30 days")}) == 5
    replace()
    assert [each.rubric for each in suite.cases.dev()] == [*similar, "Within 14 days."]
