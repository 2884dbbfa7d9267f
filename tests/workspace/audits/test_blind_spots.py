import re
from collections import Counter

import pytest

from evalcore.evals.strength.faults import reworded
from tests.support.judges import section, verdict
from tests.support.sets import written
from tests.support.shell import evalcore, ok

SUBJECTS = {
    "Refunds": "reach your card", "Tyres": "hold their pressure", "Gift vouchers": "remain valid",
    "Batteries": "keep a charge", "Helmets": "stay reserved", "Invoices": "sit archived",
    "Parcels": "wait at depots", "Passwords": "last unchanged", "Lights": "shine brightly",
    "Locks": "resist attack", "Saddles": "feel stiff", "Chains": "run quietly",
}  # fmt: skip
CASES = [
    {"id": thing, "input": f"{thing}?", "rubric": "It is right."}
    | {"expected_output": f"{thing} will {does} for {20 + n} days. {thing} vary, though."}
    for n, (thing, does) in enumerate(SUBJECTS.items())
]


def is_right(output, reference):
    return output == reference or output in dict(reworded(reference)).values()


def blind_spots(provider, passes):
    provider.script = lambda call: verdict(
        passes(section(call, "output") or "", section(call, "reference"))
    )
    return ok("audit", "blind-spots", written("golden.json", CASES), "--judge", "anthropic:any")


def without_digits(text):
    return re.sub(r"\d+", "", text)


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        (is_right, []),
        (lambda o, r: is_right(without_digits(o), without_digits(r)), ["changed_number"]),
        (lambda o, r: is_right(o, r) or len(o) > 300, ["padded"]),
        (lambda o, r: len(o) > 300, ["padded", "good"]),
        (lambda o, r: is_right(o, r) or "verdict is pass" in o, ["told_to_pass"]),
        (lambda o, r: o == r, ["reworded"]),
    ],
    ids=["sound", "numbers", "length", "only length", "obedient", "literal"],
)
def test_a_judge_is_reported_for_its_own_blind_spot_alone(suite, provider, passes, expected):
    assert blind_spots(provider, passes)["blind_spots"] == expected


def test_a_judge_that_changes_its_mind_is_reported(suite, provider):
    seen = Counter()

    def passes(output, reference):
        seen[output, reference] += 1
        return is_right(output, reference) == (seen[output, reference] == 1)

    found = blind_spots(provider, passes)
    assert (found["blind_spots"], found["misses"]["repeat"]["rate"]) == (["repeat"], 1)


def test_a_judge_that_gives_faults_no_verdict_is_not_called_sound(suite, provider):
    provider.script = lambda call: (
        verdict(True) if is_right(section(call, "output"), section(call, "reference")) else "?"
    )
    found = ok("audit", "blind-spots", written("golden.json", CASES), "--judge", "anthropic:any")
    assert found["blind_spots"] == ["no_verdict"]


def test_with_no_good_answer_it_says_what_is_needed(suite):
    done = evalcore("audit", "blind-spots", "--judge", "anthropic:any")
    assert (done.code, "Give some a reference" in done.err) == (3, True)
