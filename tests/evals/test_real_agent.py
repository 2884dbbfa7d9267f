"""Trials and the tool check against tau-bench's own rewards."""

from pathlib import Path

import pytest

from benchmarks import agents


@pytest.fixture
def rows(public_data):
    return agents.conversations()


def test_pass_k_is_that_of_the_benchmarks_own_table(rows):
    rates = agents.by_reward(rows, Path.cwd()).pass_k.values()
    assert [round(rate, 3) for rate in rates] == [0.420, 0.273, 0.220, 0.200]


def test_the_tool_check_agrees_with_the_reward(rows):
    results = agents.by_tool_check(rows, Path.cwd()).cases
    assert sum(r.passed == bool(row["reward"]) for r, row in zip(results, rows, strict=True)) >= 195
