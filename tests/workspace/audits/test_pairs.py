import csv
from collections import Counter
from statistics import mean

import krippendorff
import pytest

from evalcore import evaluate
from evalcore.workspace.audits import labels as labelling
from evalcore.workspace.audits.labels import draw_sample
from tests.support.judges import section
from tests.support.sets import everything_stored, written
from tests.support.shell import evalcore, ok

CASES = [{"id": f"c{n}", "input": f"Question {n}", "expected_contains": ["e"]} for n in range(20)]


@pytest.fixture
def runs(either_database, suite):
    """B is the better, except on the first case, where both say the same."""
    evaluate(CASES, lambda text: "Worse").save("a.json")
    evaluate(CASES, lambda text: "Worse" if text.endswith(" 0") else "Better").save("b.json")
    return suite


def compared(provider, choose):
    provider.script = lambda call: {"reason": "So.", "verdict": choose(call)}
    return ok("compare", "a.json", "b.json", "--judge", "anthropic:any")["pairs"]


def sound(call):
    return "1" if section(call, "output_1") == "Better" else "2"


def test_both_orders_are_asked_and_identical_answers_are_not(runs, provider):
    found = compared(provider, sound)
    assert (found["identical"], len(provider.calls)) == (1, 38)
    assert found["judges"][0]["verdicts"] == {"1": 0, "2": 19, "tie": 0}


def test_a_judge_that_prefers_the_first_gives_only_ties(runs, provider):
    (judge,) = compared(provider, lambda call: "1")["judges"]
    assert (judge["verdicts"]["tie"], judge["flip_rate"]) == (19, 1)


def test_an_unreadable_verdict_is_an_error_and_no_tie(runs, provider):
    found = compared(
        provider, lambda call: "?" if section(call, "input").endswith(" 1") else sound(call)
    )
    assert (found["errors"], found["total"]) == (1, 18)


def test_people_label_shuffled_sides_and_their_choice_is_put_back(runs, provider):
    name, sides = compared(provider, sound)["name"], Counter()
    draw_sample(runs, name, 19, "kim")
    while task := labelling.take_next(runs, name, "kim").task:
        side = "1" if task.judge_input.output == "Better" else "2"
        labelling.label(runs, name, task.id, "kim", side)
        sides[side] += 1
    assert len(sides) == 2
    assert ok("audit", "report", name)["judges"][0]["agreement"] == 1
    assert "compares pairs" in evalcore("audit", "disagreements", name).err


def test_reviewers_who_differ_have_not_said_that_it_is_a_tie(runs, provider):
    name = compared(provider, lambda call: "1")["name"]
    assert "in the app" in evalcore("audit", "sample", name, "--size", 5, "--out", "s.csv").err
    draw_sample(runs, name, 19, "kim")
    labels = [{"id": "c1", "reviewer": n, "label": n} for n in "12"]
    labels += [{"id": "c2", "reviewer": "1", "label": "2"}]
    ok("audit", "label", name, written("l.json", labels))
    found = ok("audit", "report", name)
    assert (found["labelled"], found["judges"][0]["agreement"]) == (1, 0)


def test_reviewers_agreement_on_pairs_counts_a_tie_as_a_third_choice(runs, provider):
    name = compared(provider, sound)["name"]
    draw_sample(runs, name, 19, "kim")
    given = {"kim": [1, 1, 2, 2, 0, 0], "lee": [1, 0, 2, 1, 0, 0]}
    labels = [
        {"id": f"c{n}", "reviewer": who, "label": choice or "tie"}
        for who, choices in given.items()
        for n, choice in enumerate(choices, 1)
    ]
    ok("audit", "label", name, written("l.json", labels))
    found = ok("audit", "report", name)
    assert found["reviewers"]["agreement"]["value"] == pytest.approx(4 / 6)
    assert found["reviewer_alpha"] == pytest.approx(
        krippendorff.alpha(list(given.values()), level_of_measurement="nominal")
    )
    assert "on 6 shared items, kappa 0.49" in evalcore("audit", "report", name).out


def test_erasure_reaches_a_pair(suite):
    said = "Where is the parcel that I sent to Zebediah Quixley?"
    ok("logs", "import", written("l.json", [{"id": "z", "input": said}]))
    pair = {"id": "p", "input": said, "output_1": "No", "output_2": "With Zebediah"}
    pair |= {"judge_verdict": "B", "judge_verdict_swapped": 2, "judge_reason": "Names Zebediah"}
    ok("verdicts", "import", written("p.json", [pair]), "--name", "p")
    ok("logs", "erase", "z")
    assert ok("audit", "report", "p")["judges"][0]["verdicts"]["2"] == 1
    assert b"zebediah" not in everything_stored(suite).lower()


def test_real_pairs_give_what_a_direct_count_does(suite, public_data):
    path = public_data / "llmbar.csv"
    assert ok("verdicts", "import", path, "--name", "llmbar")["imported"] == 838
    assert ok("audit", "label", "llmbar", path, "--reviewer", "LLMBar")["imported"] == 419
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    judges = ok("audit", "report", "llmbar")["judges"]
    assert len(judges) == 2
    for judge in judges:
        own = [
            (r["judge_verdict"], r["judge_verdict_swapped"], r["human_label"])
            for r in rows
            if r["judge_name"] == judge["judge"]
        ]
        assert judge["flip_rate"] == pytest.approx(mean(a != b for a, b, _ in own))
        assert judge["agreement"] == pytest.approx(mean(a == b == truth for a, b, truth in own))
        assert judge["agreement_first_order"] == pytest.approx(
            mean(a == truth for a, _, truth in own)
        )
