"""The checks against people's labels, on seeded samples of the public data.

The samples are small, so the bounds are wide. benchmarks/ has the figures of the whole sets.
"""

from random import Random

import pytest

from benchmarks import checks, grounded
from benchmarks.datasets import json_lines
from tests.support.shell import evalcore

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("public_data")]


def sample(rows, size):
    return Random(0).sample(rows, size)


def test_facts_from_one_system_judge_the_others():
    right_fail, wrong_pass, terse_fail, *_ = checks.evouna(sample(json_lines("evouna_nq"), 100))
    assert right_fail[1].value < 0.25
    assert wrong_pass[1].value < 0.45
    assert terse_fail[1].value < 0.42


def test_grounded_tells_supported_replies_from_others():
    failed, passed = grounded.error_rates(sample(grounded.labelled("begin_wow"), 80))
    assert (failed.value + passed.value) / 2 < 0.2


@pytest.mark.parametrize("kind", ["number", "grounded", "json-as"])
def test_each_listed_fault_is_mended(public_data, kind):
    folders = list((public_data / "faults").glob(f"{kind}-*"))
    assert folders
    for folder in folders:
        target = f"recorded:{folder / 'outputs.jsonl'}"
        done = evalcore("run", folder / "golden.json", "--target", target, "--json")
        for case in done.json["cases"]:
            expected = "pass" if case["id"].startswith("right-") else "fail"
            assert case["status"] == expected, (folder.name, case["id"], case["scores"])
