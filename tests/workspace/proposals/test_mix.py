from collections import Counter

import pytest

from evalcore.core.errors import InputError
from evalcore.workspace.cases.families import SplitBalancer
from evalcore.workspace.proposals.selection import parse_mix, quotas

MIX = {"typical": 60, "edge": 20, "adversarial": 10, "regression": 10}


def test_a_kind_left_out_of_the_mix_gets_nothing():
    found = quotas(100, parse_mix("Typical=75%, edge=25"), {"regression": 40})
    assert found == {"typical": 75, "edge": 25, "adversarial": 0, "regression": 0}


@pytest.mark.parametrize(
    "text", ["", "odd=5", "edge", "edge=1,edge=2", "edge=-1", "edge=0", "edge=nan", "edge=inf"]
)
def test_a_bad_mix_is_refused(text):
    with pytest.raises(InputError):
        parse_mix(text)


def test_quotas_add_up_to_any_size():
    have = {"typical": 7, "regression": 3}
    assert all(sum(quotas(size, MIX, have).values()) == size for size in range(200))


def test_quotas_fill_what_the_set_lacks():
    found = quotas(40, MIX, {"typical": 60})
    assert found == {"typical": 0, "edge": 20, "adversarial": 10, "regression": 10}


def test_each_category_is_held_out_evenly_and_makes_up_for_regression_cases():
    balance, held = SplitBalancer(0.2), Counter()
    balance.add([("a", "regression")] * 50, "dev")
    for category in "aabc" * 50:
        members = [(category, "typical")]
        side = balance.choose(members)
        balance.add(members, side)
        held[category] += side == "holdout"
    assert held.total() == pytest.approx(50, abs=2)
    assert held == pytest.approx({"a": 25, "b": 12.5, "c": 12.5}, abs=2)
