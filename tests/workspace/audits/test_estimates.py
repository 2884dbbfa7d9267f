import csv

import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix

from evalcore.workspace.audits.estimates import Confusion, Sample, Stratum
from evalcore.workspace.audits.report import trust
from tests.support.sets import written
from tests.support.shell import ok


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_with_every_row_of_nq301_labelled_the_report_matches_scikit_learn(public_data):
    rows = rows_of(public_data / "nq301.csv")
    ok("verdicts", "import", public_data / "nq301.csv", "--name", "nq")
    labels = written(
        "labels.json", [{"id": row["id"], "label": row["human_label"]} for row in rows]
    )
    ok("audit", "label", "nq", labels, "--reviewer", "NQ301's annotators")
    found = ok("audit", "report", "nq")
    truth, judge = ([row[name] for row in rows] for name in ("human_label", "judge_verdict"))
    (_, false_pass), (false_fail, _) = confusion_matrix(truth, judge, normalize="true")
    assert found["agreement"] == pytest.approx(accuracy_score(truth, judge))
    assert found["kappa"] == pytest.approx(cohen_kappa_score(truth, judge))
    assert (found["false_pass_rate"], found["false_fail_rate"]) == pytest.approx(
        (false_pass, false_fail)
    )
    assert (round(found["agreement"], 3), round(found["kappa"], 3)) == (0.848, 0.695)
    assert list(found["corrected"].values()) == pytest.approx([truth.count("pass") / len(rows)] * 3)
    assert (found["judge"], found["trust"]["finding"]) == ("gpt-4", "trust")


def test_the_report_says_not_to_trust_llmbars_chatgpt(public_data):
    rows = [
        row for row in rows_of(public_data / "llmbar.csv") if "chatgpt" in row["judge_name"].lower()
    ]
    word = {"1": "pass", "2": "fail"}
    verdicts = [
        {
            "id": r["id"],
            "input": r["input"],
            "output": r["output_1"],
            "judge_verdict": word[r["judge_verdict"]],
        }
        for r in rows
        if r["judge_verdict"] in word
    ]
    ok("verdicts", "import", written("verdicts.json", verdicts), "--name", "bar")
    truth = {row["id"]: word[row["human_label"]] for row in rows}
    labels = [
        item | {"label": truth[item["id"]]} for item in ok("audit", "sample", "bar", "--size", 50)
    ]
    ok("audit", "label", "bar", written("labels.json", labels), "--reviewer", "LLMBar's annotators")
    assert ok("audit", "report", "bar")["trust"]["advice"].startswith("Do not trust this judge")


def test_strata_with_no_disagreement_still_leave_an_interval():
    rate = Sample(Stratum(900, passes=37), Stratum(100, fails=13)).corrected_rate()
    assert rate.low < 0.87 < rate.value == 0.9 < rate.high


def test_a_judge_that_passes_everything_is_corrected_and_not_trusted():
    sample = Sample(Stratum(1000, passes=25, fails=25), Stratum(0))
    rate = sample.corrected_rate()
    assert (rate.low, rate.value, rate.high) == pytest.approx((0.37, 0.5, 0.63), abs=0.01)
    assert trust(sample).finding == "distrust"


def test_kappa_is_undefined_and_not_perfect_when_nobody_failed_anything():
    sample = Sample(Stratum(100, passes=50), Stratum(0))
    assert sample.measure(Confusion.kappa) is None
    assert trust(sample).finding == "undecided"


def test_the_number_of_further_labels_would_decide_it():
    passed, failed = Stratum(500, passes=9, fails=1), Stratum(500, passes=2, fails=8)
    found = trust(Sample(passed, failed))
    factor = 1 + found.more_labels / 20
    assert (found.finding, trust(Sample(passed.times(factor), failed.times(factor))).finding) == (
        "undecided",
        "trust",
    )


def test_labels_from_one_family_say_less_about_the_judge():
    def width(worth):
        found = Sample(Stratum(99, 20, 5, 0, worth), Stratum(99, 5, 20, 0, worth)).measure(
            Confusion.agreement
        )
        return found.high - found.low

    assert width(0.2) > 1.5 * width(1)


def test_too_little_evidence_is_not_taken_for_a_finding():
    assert "the judge failed has" in trust(Sample(Stratum(90, 20), Stratum(10))).advice
    assert trust(Sample(Stratum(100, passes=49, fails=1), Stratum(0))).finding == "undecided"
