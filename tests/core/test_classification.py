"""A classifier's figures are scikit-learn's."""

import random

import pytest
from sklearn import metrics

from evalcore import evaluate
from evalcore.evals.reports.summaries import label_facts
from evalcore.workspace.runs.history import load_run, save_run
from evalcore.workspace.store.tables import RunRow


def classified(expected, given):
    cases = [{"id": n, "input": n, "expected_label": label} for n, label in enumerate(expected)]
    return evaluate(cases, given.__getitem__)


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_match_scikit_learn(seed):
    draw = random.Random(seed)
    expected = draw.choices("abcde", [9, 4, 2, 1, 1], k=60)
    given = [label if draw.random() < 0.6 else draw.choice("abcxy") for label in expected]
    found = classified(expected, given).to_json()["labels"]
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(expected, given))
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(expected, given, average="macro"))
    recall = metrics.recall_score(expected, given, labels=list(found["recall"]), average=None)
    assert list(found["recall"].values()) == pytest.approx(recall)
    names = sorted({*expected, *given})
    matrix = [[found["confusion"].get(a, {}).get(b, 0) for b in names] for a in names]
    assert matrix == metrics.confusion_matrix(expected, given).tolist()


def test_labels_are_read_as_the_check_reads_them_and_errors_are_left_out():
    results = classified(["Buy", "Buy", "Sell", "Sell"], [" BUY", {"label": "sell"}, "Sell", None])
    assert results.labels["confusion"] == {"Buy": {"Buy": 1, "Sell": 1}, "Sell": {"Sell": 1}}
    assert label_facts(results)["Label accuracy"].endswith("Always giving “Buy” scores 66.7%")


def test_a_run_without_labels_has_no_figures_for_them():
    assert (
        "labels" not in evaluate([{"id": "a", "input": "a", "expected_output": "a"}], str).to_json()
    )


def test_a_stored_summary_holds_no_output(suite):
    number = save_run(suite, classified(["Buy"], ["Dear Ada Quill"]))
    with suite.reading() as session:
        assert "Ada" not in str(session.get(RunRow, number).summary)
    assert load_run(suite, number).labels["confusion"] == {"Buy": {"Dear Ada Quill": 1}}
