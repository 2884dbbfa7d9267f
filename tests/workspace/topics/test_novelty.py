import numpy as np
import pytest

from evalcore.models.vectors import unit
from evalcore.workspace.topics import build


def traffic(random, subjects, size):
    chosen = subjects[random.integers(len(subjects), size=size)]
    return unit((chosen + random.normal(0, 0.08, chosen.shape)).astype(np.float32))


def neighbourhoods(vectors, new, seed):
    return build._new_neighbourhoods(list(map(str, range(len(vectors)))), vectors, new, seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_subject_beside_an_old_one_is_found_and_the_same_traffic_is_not(seed):
    random = np.random.default_rng(seed)
    subjects = unit(random.normal(size=(12, 48)))
    beside = unit(subjects[:1] + 0.7 * unit(random.normal(size=(1, 48))))
    old, same = traffic(random, subjects, 900), traffic(random, subjects, 300)
    assert neighbourhoods(np.vstack([same, old]), 300, seed) == []
    (found,) = neighbourhoods(np.vstack([traffic(random, beside, 25), same, old]), 325, seed)
    assert np.count_nonzero(found < 25) >= max(20, 0.7 * len(found))


def test_a_message_that_was_always_common_is_not_new():
    random = np.random.default_rng(0)
    messages = traffic(random, unit(random.normal(size=(5, 48))), 5)
    vectors = messages[random.integers(5, size=900)]
    assert build.novel_groups([str(v[0]) for v in vectors], vectors, 300, 0) == []
