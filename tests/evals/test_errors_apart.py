"""An error is never drawn or marked as a fail, and a figure says only what was measured."""

import pytest

from evalcore import CannotMeasureError, compare, evaluate
from evalcore.core.stats import Estimate, Rate
from evalcore.evals.reports import summaries
from tests.support.runs import echoes, recorded, write


def outcome(passes, failures, errors):
    cases = echoes(passes + failures + errors)
    ids = [case["id"] for case in cases]
    return evaluate(cases, recorded(cases, ids[:failures], ids[failures : failures + errors]))


@pytest.mark.parametrize(
    ("counts", "mark"),
    [
        ((13, 0, 27), "unmeasured"),
        ((0, 0, 3), "unmeasured"),
        ((19, 0, 1), "PASS"),
        ((1, 8, 1), "FAIL"),
    ],
)
def test_a_mark_that_errors_could_change_is_unmeasured(counts, mark):
    assert outcome(*counts).to_json()["by_category"]["Uncategorised"]["mark"] == mark


def test_reports_keep_errors_apart_and_the_score_stays_a_lower_bound():
    results = outcome(13, 0, 27)
    row = summaries.category_row("All", results.by_category["Uncategorised"])
    assert row == ("All", "unmeasured", "13 of 13", "27", "100%", "20%–100%")
    assert summaries.facts(results)["Pass rate"].startswith("at least 32.5% and at most 100.0%")
    assert results.score == 0.325


def test_scorer_means_are_compared_on_the_cases_that_both_runs_have():
    cases = echoes(4)
    a, b = evaluate(cases[:2], str.lower), evaluate(cases, recorded(cases, ["c2", "c3"]))
    assert compare(a, b).to_json()["b"]["scorer_means"] == {"exact": 1}
    assert summaries.comparison_rows(compare(a, b))[-1] == (
        "Mean score: exact",
        "1.00",
        "1.00",
        "+0.00",
    )


def test_an_interval_is_written_so_that_it_holds_its_value():
    assert str(Estimate(0.8446, 0.8446, 0.8446)) == "84.5% (exact)"
    assert str(Estimate(0.8446, 0.8412, 0.8449)) == "84.5% (95% interval 84.1%–84.5%)"
    assert str(Rate(9, 10, 0.596, 0.982)) == "90.0% (9 of 10; 95% interval 60%–98%)"


def test_the_gate_says_that_errors_lowered_the_rate():
    cases = echoes(4)
    write("evalcore.toml", "[gate]\nmax_errors = 3")
    results = evaluate(cases, recorded(cases, missing=["c0", "c1", "c2"]))
    assert results.gate.reasons == [
        "The pass rate is 25.0% with errors counted as not passing (1 of 1, 3 errors), below the "
        "threshold of 90.0%."
    ]


def test_a_comparison_with_a_run_of_errors_names_them():
    cases = echoes(2)
    with pytest.raises(CannotMeasureError, match="ended in an error"):
        compare(evaluate(cases, str), evaluate(cases, lambda _: None))
