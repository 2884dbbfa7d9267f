import asyncio

import pytest

from evalcore.core.cases import Case
from evalcore.evals.scorers.tools import is_named_as_lookup
from evalcore.evals.strength.answers import good_response
from evalcore.evals.strength.faults import Distractors, plant, reworded
from tests.support.sets import add_cases, written
from tests.support.shell import evalcore, ok

RETURNS = "You can return any bike within 30 days. The courier collects it from your door."
ANY_ANSWER = {"type": "exact", "pass_mark": 0}
"""With this, a reference shows a good answer and fails no other."""
BATTERY = "A full charge takes 4 hours. The battery should stay indoors over winter."
BOOK = {"name": "book_seat", "arguments": {"seat": "12A", "note": "by the window if possible"}}


def planted(**fields):
    case = Case.parse({"id": "a", "input": "Well?"} | fields)
    return plant(case, good_response(case), Distractors(BATTERY, "OTHER"))


def strength(*cases, options=()):
    numbered = [{"id": f"c{n}", "input": "Well?"} | case for n, case in enumerate(cases)]
    return ok("cases", "strength", written("golden.json", numbered), *options)


def test_each_fault_in_a_text_is_one_small_edit():
    outputs = {fault: wrong.output for fault, wrong in planted(expected_output=RETURNS).items()}
    assert "30" not in (changed := outputs.pop("changed_number"))
    assert len(changed) == len(RETURNS)
    assert outputs == {
        "empty": "",
        "refusal": "I'm sorry, but I can't help with that.",
        "other_answer": BATTERY,
        "negation": RETURNS.replace("can", "can not"),
        "dropped_fact": "The courier collects it from your door.",
    }


@pytest.mark.parametrize(
    ("said", "negated"),
    [("You can't pay by cash.", "You can pay by cash."), ("It is not free.", "It is free.")],
)
def test_a_negative_statement_is_made_positive(said, negated):
    assert planted(expected_output=said)["negation"].output == negated


def test_a_refusal_is_no_fault_where_it_may_be_right():
    assert "refusal" not in planted(expected_output="I don't have information about that.")
    assert "refusal" not in planted(kind="adversarial", rubric="It declines.")


def test_a_label_gets_another_label_and_data_gets_another_number():
    assert set(planted(expected_label="TRACK")) == {"empty", "refusal", "other_label"}
    faults = planted(expected_output={"label": "TRACK", "days": 3}, expected_label="TRACK")
    assert faults["other_label"].output == {"label": "OTHER", "days": 3}
    assert faults["changed_number"].output == {"label": "TRACK", "days": 7}


def test_calls_are_dropped_doubled_and_altered_but_not_in_their_free_text():
    faults = planted(expected_tools=[BOOK])
    assert (len(faults["missing_call"].tool_calls), len(faults["extra_call"].tool_calls)) == (0, 2)
    arguments = faults["altered_call"].tool_calls[0].arguments
    assert [name for name in arguments if arguments[name] != BOOK["arguments"][name]] == ["seat"]


@pytest.mark.parametrize(
    ("tool", "reads"),
    [("get_user", True), ("searchFlights", True), ("update_status", False), ("check_in", False)],
)
def test_a_lookup_is_told_by_its_name(tool, reads):
    assert is_named_as_lookup(tool) == reads


def test_only_running_text_is_reworded():
    assert dict(reworded("Paris")) == {}
    assert "four hours" in dict(reworded(BATTERY))["numbers"]


def test_the_score_is_caught_over_planted_and_each_case_lists_what_it_misses():
    found = strength(
        {
            "expected_output": RETURNS,
            "expected_contains": ["30"],
            "scorers": [{"type": "length", "min": 1}, ANY_ANSWER],
        },
        {"expected_output": BATTERY, "scorers": [{"type": "length", "min": 1}, ANY_ANSWER]},
    )
    assert (found["planted"], found["caught"], found["score"]) == (12, 6, 0.5)
    assert found["cases"][0]["missed"] == ["negation"]
    assert found["by_fault"]["empty"]["caught"] == 2


def test_a_floor_sets_the_exit_code():
    path = written("golden.json", [{"id": "a", "input": "Well?", "expected_contains": ["30 days"]}])
    assert evalcore("cases", "strength", path, "--min", 0.8).code == 0
    assert evalcore("cases", "strength", path, "--min", 0.81).code == 1


def test_a_check_that_fails_the_good_answer_catches_nothing():
    scorers = [{"type": "regex", "pattern": "never there"}, ANY_ANSWER]
    found = strength({"expected_output": RETURNS, "scorers": scorers})
    assert (found["caught"], found["cases"][0]["failing_good"]) == (0, ["regex"])


def test_brittle_checks_are_named():
    exact, calls = strength({"expected_output": RETURNS}, {"expected_tools": [BOOK]})["cases"]
    assert "courtesy" in exact["brittle"]
    assert calls["brittle"] == ["free_text_argument"]


def test_the_judge_is_asked_only_on_request_and_only_about_what_is_left(provider):
    provider.script = lambda call: {"reason": "No.", "verdict": "fail"}
    case = {"rubric": "It is right.", "scorers": [{"type": "length", "min": 1}]}
    found = strength(case)
    assert (found["cases"][0]["not_tried"], found["score"]) == (["refusal", "other_answer"], 1 / 3)
    judge = "--judge", "anthropic:any"
    assert strength(case, options=(*judge, "--dry-run")) == {"judge_calls": 2, "cost": None}
    assert provider.calls == []
    assert (strength(case, options=judge)["score"], len(provider.calls)) == (1, 2)


def test_a_judges_error_is_no_catch_and_is_not_cached(provider):
    provider.script = lambda call: "not a verdict"
    path = written("golden.json", [{"id": "a", "input": "Well?", "rubric": "It is right."}])
    assert evalcore("cases", "strength", path, "--judge", "anthropic:any").code == 3
    provider.script = lambda call: {"reason": "Fine.", "verdict": "pass"}
    assert len(ok("cases", "strength", path, "--judge", "anthropic:any")["cases"][0]["missed"]) == 3


def test_a_persons_own_scorer_is_run_afresh(tmp_path):
    (tmp_path / "evalcore.toml").write_text('[scorers]\nmine = "mine.py:check"\n')
    for body, caught in (("True", 0), ("bool(output)", 1)):
        (tmp_path / "mine.py").write_text(f"def check(output, case):\n    return {body}\n")
        assert strength({"scorers": [{"type": "python", "name": "mine"}]})["caught"] == caught


def test_it_is_measured_where_a_loop_is_running_as_in_a_notebook(tmp_path):
    (tmp_path / "evalcore.toml").write_text('[scorers]\nmine = "mine.py:check"\n')
    (tmp_path / "mine.py").write_text("check = lambda output, case: bool(output)\n")

    async def cell():
        return strength({"scorers": [{"type": "python", "name": "mine"}]})

    assert asyncio.run(cell())["caught"] == 1


@pytest.mark.model
def test_a_suite_is_measured_on_its_dev_cases_alone(suite):
    assert evalcore("cases", "strength").code == 3
    shared = {"category": "Bikes", "scorers": [{"type": "consistent"}]}
    add_cases(suite, [{"id": "a", "input": "Returns?", "expected_output": RETURNS} | shared])
    hidden = {"id": "b", "input": "Charging?", "expected_output": BATTERY, "split": "holdout"}
    add_cases(suite, [hidden | shared])
    found = ok("cases", "strength")
    assert [case["id"] for case in found["cases"]] == ["a"]
    assert {"changed_number", "negation", "other_answer"} <= set(found["cases"][0]["caught"])


def test_own_scorers_keep_their_verdicts_apart_and_one_that_raises_is_not_tried(tmp_path):
    (tmp_path / "evalcore.toml").write_text(
        '[scorers]\ncheck1 = "mine.py:lax"\ncheck2 = "mine.py:picky"\n'
    )
    (tmp_path / "mine.py").write_text("lax = lambda o, c: True\npicky = lambda o, c: o[0] == '{'\n")
    lax, picky = strength(
        *({"scorers": [{"type": "python", "name": f"check{n}"}]} for n in (1, 2))
    )["cases"]
    assert (lax["caught"], picky["caught"], picky["not_tried"]) == (
        [],
        ["refusal", "other_answer"],
        ["empty"],
    )
