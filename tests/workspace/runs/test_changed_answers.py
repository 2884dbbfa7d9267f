"""People's verdicts on a run's answers are remembered, and repair the checks that disagreed."""

from pathlib import Path

import pytest

from evalcore import Case, open_suite
from evalcore.evals.repairs import propose_repair
from tests.support.github import edit_golden
from tests.support.runs import JUDGE, calls_to, run, statuses, verdict, write
from tests.support.sets import add_cases, everything_stored, exported, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
CASES = [
    {"id": "refund", "input": "How long do refunds take?", "expected_facts": ["5 days"]},
    {"id": "city", "input": "Where is the warehouse?", "expected_facts": ["Leeds"]},
    {"id": "hours", "input": "When do you open?", "expected_contains": ["9 am", "Monday"]},
]
OLD = {"refund": "Refunds take 5 days.", "city": "It is in Leeds.", "hours": "Monday at 9 am."}


@pytest.fixture
def api(suite):
    add_cases(suite, [case | {"split": "dev"} for case in CASES])
    run_with("--no-baseline", "--out", "first.json", baseline=())
    ok("baseline", "first.json", "--out", "baseline.json")
    return open_suite(reviewer="expert")


def run_with(*options, baseline=("--baseline", "baseline.json"), **answers):
    """Export the set and run it, as CI would."""
    ok("export", "evals")
    rows = [{"id": name, "output": text} for name, text in (OLD | answers).items()]
    target = f"recorded:{write('outputs.json', rows)}"
    return evalcore("run", "evals/golden.json", "--target", target, "--json", *baseline, *options)


def stored_run(**answers):
    run_with("--out", "results.json", **answers)
    return ok("runs", "import", "results.json")["number"]


def review(number, **verdicts):
    rows = [{"id": name, "verdict": word} for name, word in verdicts.items()]
    return ok("runs", "review", number, written("verdicts.json", rows), "--reviewer", "expert")


def test_the_same_answer_gets_the_persons_verdict_in_ci_and_the_baseline_still_holds(api):
    answers = {"refund": "One working week.", "city": "Not in Leeds but in Leeds, Alabama."}
    assert statuses(run_with(refund=answers["refund"])) == ["pass", "pass", "fail"]
    review(stored_run(**answers), refund="fine", city="wrong")
    done = run_with(**answers)
    assert statuses(done) == ["fail", "pass", "pass"]
    assert (done.json["gate"]["changes"]["broke"], done.json["gate"]["changes"]["edited"]) == (
        ["city"],
        [],
    )
    assert run_with(refund=answers["refund"]).code == 0
    assert run_with(refund="Two working weeks.").code == 1


def test_an_edit_of_the_expectations_ends_a_verdict_and_an_edit_of_the_tags_does_not(api):
    review(stored_run(hours="Mondays, from nine."), hours="fine")
    evalcore("cases", "reject", "hours", "--reason", "No repair.", "--reviewer", "expert")
    for fields, code in ({"tags": ["shop"]}, 0), ({"expected_contains": ["10 am"]}, 1):
        api.cases.edit("hours", **fields)
        assert run_with(hours="Mondays, from nine.").code == code


def test_a_criterion_that_is_added_later_still_applies():
    case = CASES[0] | {"judged_answers": [{"output": "A week, mate.", "verdict": "pass"}]}
    target = f"recorded:{write('o.json', [{'id': 'refund', 'output': 'A week, mate.'}])}"
    assert run([case], target).code == 0
    polite = {"name": "polite", "must_not_contain": ["mate"]}
    assert run([case | {"shared_criteria": [polite]}], target).code == 1


def test_a_verdict_is_on_the_calls_too():
    fine = {"output": "Done.", "tool_calls": [{"name": "refund"}], "verdict": "pass"}
    case = {"id": "a", "input": "Hi", "expected_tools": ["look_up"], "judged_answers": [fine]}
    for call, code in ("refund", 0), ("delete_account", 1):
        row = {"id": "a", "output": "Done.", "tool_calls": [{"name": call}]}
        assert run([case], f"recorded:{write('o.json', [row])}").code == code


def test_a_verdict_on_one_criterion_leaves_the_other_checks_in_force(server):
    server.script = lambda call: verdict("fail")
    settled = {"output": "Soon.", "verdict": "pass", "criterion": "judge"}
    case = {"id": "a", "input": "When?", "rubric": "Gives a date.", "judged_answers": [settled]}
    target = f"recorded:{write('o.json', [{'id': 'a', 'output': 'Soon.'}])}"
    assert run([case], target, "--judge", JUDGE).code == 0
    assert run([case | {"expected_contains": ["May"]}], target, "--judge", JUDGE).code == 1
    assert not server.calls


def test_a_hosted_judge_sees_the_judged_answers_as_examples(server):
    server.script = lambda call: verdict("pass")
    judged = [{"output": "Whenever.", "verdict": "fail"}]
    case = {"id": "a", "input": "When?", "rubric": "Gives a date.", "judged_answers": judged}
    run([case], f"recorded:{write('o.json', [{'id': 'a', 'output': 'In May.'}])}", "--judge", JUDGE)
    assert "Whenever." in calls_to(server, "judge")[0].prompt


def test_a_repair_that_widens_passes_similar_answers_and_keeps_the_baseline(api):
    report = review(stored_run(city="The warehouse is in West Yorkshire."), city="fine")
    assert report["repairs"] == {"city": "Accept “West Yorkshire” for “Leeds”."}
    assert run_with(city="West Yorkshire is where it is.").code == 1
    ok("cases", "approve", "city", "--reviewer", "expert")
    done = run_with(city="West Yorkshire is where it is.")
    assert (done.code, done.json["gate"]["changes"]["edited"]) == (0, [])
    assert run_with(city="It is in Hull.").json["gate"]["changes"]["broke"] == ["city"]


def test_a_repair_drops_a_phrase_or_adds_a_check_and_is_never_approved_unread(api):
    number = stored_run(hours="We open at 9 am.", city="The warehouse is in Hull, far from Leeds.")
    repairs = review(number, hours="fine", city="wrong")["repairs"]
    assert repairs == {"hours": "No longer require “Monday”.", "city": "Forbid “Hull”."}
    evalcore("cases", "approve", "--all", "--reviewer", "expert")
    assert api.cases.get("hours").approved.expected_contains == ["9 am", "Monday"]


def test_no_repair_lets_an_answer_pass_that_a_person_found_wrong(api):
    review(stored_run(hours="At 9 am, but never on Saturday."), hours="wrong")
    repairs = review(stored_run(hours="We open at 9 am."), hours="fine")["repairs"]
    assert "No longer require “Monday”." not in repairs.values()


def test_the_queue_puts_new_failures_first_and_two_people_get_different_answers(api):
    number = stored_run(refund="It takes 5 days.", city="In Hull.")
    first = api.runs.take_next_answer(number)
    assert (first.answer.result.id, first.answer.group, first.left) == ("city", "newly failing", 2)
    assert api.using(reviewer="other").runs.take_next_answer(number).answer.result.id == "refund"
    api.runs.judge_answer(number, "city", "fail")
    worse = api.runs.take_next_answer(number).result.worse
    assert (worse.found, worse.low, worse.high) == (1, 1, 2)
    assert api.runs.undo_verdict(number) == "city"
    assert api.cases.get("city").approved.judged_answers == []


def test_two_wrong_answers_make_no_regression(api):
    rows = [{"id": "city", "verdict": "wrong", "old_verdict": "wrong"}]
    file = written("verdicts.json", rows)
    report = ok("runs", "review", stored_run(city="In Hull."), file, "--reviewer", "expert")
    assert report["reviewed"]["worse"]["high"] == 0
    assert (run_with(city="In Hull.").code, run_with().code) == (0, 0)
    assert statuses(run_with())[0] == "fail"


def test_an_accepted_answer_makes_up_for_no_regression(api):
    answers = {"refund": "One working week."}
    number = stored_run(**answers)
    ok("baseline", "results.json", "--out", "baseline.json")
    review(number, refund="fine")
    ok("cases", "approve", "refund", "--reviewer", "expert")
    for said in "One working week.", "It takes one working week.":
        assert run_with(refund=said, city="In Hull.").code == 1


def test_a_verdict_that_has_lapsed_can_be_given_again(api):
    review(stored_run(city="In Hull."), city="wrong")
    api.cases.edit("city", must_not_contain=["York"])
    assert api.runs.take_next_answer(stored_run(city="In Hull.")).answer.result.id == "city"


def test_a_verdict_takes_back_a_waiting_repair_but_no_edit_from_git(api):
    review(stored_run(hours="We open at 9 am."), hours="fine")
    number = stored_run(hours="Never.")
    edit_golden(lambda cases: cases["hours"].update(must_not_contain=["closed"]), "evals")
    ok("cases", "import", "evals")
    review(number, hours="wrong")
    assert api.cases.get("hours").case.must_not_contain == ["closed"]


@pytest.mark.parametrize(
    ("fields", "answer", "said"),
    [
        ({"expected_facts": ["Yes"]}, "Expect it in seven days.", "pass"),
        ({"rubric": "It is polite."}, "Go away.", "fail"),
    ],
)
def test_no_repair_is_made_of_a_beside_the_point_wording_or_a_judges_right_verdict(
    fields, answer, said
):
    judged = [{"output": answer, "verdict": said, "checks_said": "fail"}]
    case = {"id": "a", "input": "Do you ship to Canada?", "judged_answers": judged}
    assert propose_repair(Case.parse(case | fields)) is None


def test_strength_leads_with_the_checks_agreement_with_people(api):
    review(stored_run(refund="A working week.", city="In Hull."), refund="fine", city="wrong")
    overall = ok("cases", "strength")["agreement"]["overall"]
    assert (overall["hits"], overall["total"]) == (1, 2)


def test_bad_rows_are_named_and_the_rest_are_stored_once(api):
    number = stored_run(city="In Hull.")
    Path("v.csv").write_text("Case ID;Verdict\ncity;FAIL\nnobody;pass\nhours;perhaps\ncity;pass\n")
    for stored in 1, 0:
        report = evalcore("runs", "review", number, "v.csv", "--reviewer", "e", "--json").json
        assert (report["imported"], len(report["rejected"])) == (stored, 3)
    Path("v.csv").write_text("verdict\nfail\n")
    assert evalcore("runs", "review", number, "v.csv", "--reviewer", "e").code == 2


@pytest.mark.usefixtures("either_database")
def test_erasure_reaches_judged_answers(suite):
    add_cases(suite, [case | {"split": "dev"} for case in CASES])
    open_suite().configure(holdout_share=0)
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "Parcel?", "output": "No."}]))
    name = ok("cases", "cut", "a")["id"]
    ok("cases", "edit", name, "--set", "expected_contains=today", "--reviewer", "expert")
    ok("cases", "approve", name, "--reviewer", "expert")
    run_with("--out", "results.json", baseline=(), **{name: "It went to Ottoline by mistake."})
    review(ok("runs", "import", "results.json")["number"], **{name: "wrong"})
    assert b"ottoline" in everything_stored(suite)
    ok("logs", "erase", "a")
    ok("export", "evals")
    assert "Ottoline" not in str(exported("evals"))
    assert b"ottoline" not in everything_stored(suite)
