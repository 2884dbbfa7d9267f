import json
from random import Random

import krippendorff
import numpy as np
import pytest
from scipy.stats import spearmanr

from evalcore import evaluate
from evalcore.core.errors import InputError
from evalcore.workspace.audits import disagreements
from evalcore.workspace.audits import labels as labelling
from evalcore.workspace.audits.estimates import krippendorff_alpha
from evalcore.workspace.audits.labels import assign_reviewers, draw_sample, owed_labels
from evalcore.workspace.audits.ratings import PassThreshold
from evalcore.workspace.audits.verdicts import store_run_verdicts
from evalcore.workspace.logs.readers.feedback import Scale
from tests.support.judges import section, verdict
from tests.support.sets import everything_stored, rewrite_csv, written
from tests.support.shell import evalcore, ok

RATED = "--scale", "1-4", "--pass-from", 3


def row(number, criterion, score, **more):
    said = {"id": f"o{number}", "input": f"Question {number}", "output": f"Answer {number}"}
    return (
        said
        | {"criterion": criterion, "judge_score": score, "rubric": f"It is {criterion}."}
        | more
    )


def load(rows, *, labels=True):
    path = written("all.json", rows)
    done = ok("verdicts", "import", path, "--name", "v", "--pass-mark", 0.5)
    assert not done["rejected"]
    return ok("audit", "label", "v", path, *RATED) if labels else done


@pytest.fixture
def two(either_database, suite):
    """Four outputs on two criteria. The judge fails only the first one's kindness."""
    rows = [
        row(n, c, 0.1 if (n, c) == (0, "kind") else 0.9) for n in range(4) for c in ("true", "kind")
    ]
    load(rows, labels=False)
    draw_sample(suite, "v", 4, "kim")
    return suite


def label_all(suite, name, given=lambda item, criterion: "pass"):
    while task := labelling.take_next(suite, "v", name).task:
        criterion = task.next_part.criterion
        labelling.label(suite, "v", task.id, name, given(task.id, criterion), "", criterion)


def test_one_file_gives_each_criterion_its_figures_and_names_the_weakest(either_database, suite):
    chance = Random(0)
    truth = [chance.randint(1, 4) for _ in range(40)]
    rows = [
        row(n, criterion, score, reviewer=name, rating=truth[n])
        for n in range(40)
        for criterion, score in (("true", truth[n] / 5), ("kind", chance.random()))
        for name in ("kim", "lee")
    ]
    assert load(rows) == load(rows) | {"imported": 160, "already_present": 0}
    whole, true = ok("audit", "report", "v"), ok("audit", "report", "v", "--criterion", "true")
    assert (whole["total"], whole["weakest_criterion"], whole["spearman"]) == (40, "kind", None)
    assert (true["agreement"], true["auc"], true["reviewer_alpha"]) == (1, 1, 1)
    assert (true["spearman"], true["best_pass_mark"]) == pytest.approx((1, 0.6))
    assert whole["by_criterion"]["true"]["corrected"] == true["corrected"]


def test_an_unknown_criterion_and_a_missing_reviewer_are_named(two):
    assert "They have true, kind" in evalcore("audit", "report", "v", "--criterion", "x").err
    path = written("l.json", [{"id": "o1", "criterion": "brief", "label": "pass"}])
    assert "needs its reviewer" in evalcore("audit", "label", "v", path).err
    assert "and not on 'brief'" in evalcore("audit", "label", "v", path, "--reviewer", "k").err


def test_an_output_stays_with_its_reviewer_until_each_criterion_is_labelled(two):
    labelling.set_scale(two, "v", "kind", PassThreshold(3, Scale(1, 4)), "kim")
    task = labelling.take_next(two, "v", "kim").task
    labelling.label(two, "v", task.id, "kim", "pass", criterion="true")
    assert labelling.take_next(two, "v", "lee").task.id != task.id
    again = labelling.take_next(two, "v", "kim")
    assert (again.task.id, again.task.next_part.criterion, again.labelled) == (task.id, "kind", 0)
    labelling.label(two, "v", task.id, "kim", 2.0, criterion="kind")
    assert labelling.take_next(two, "v", "kim").labelled == 1
    labelling.undo(two, "v", "kim")
    assert [bool(part.vote) for part in labelling.take_next(two, "v", "kim").task.parts] == [
        True,
        False,
    ]


def test_a_sheet_has_a_row_for_each_criterion_and_comes_back(two):
    ok("audit", "sample", "v", "--size", 4, "--out", "sheet.csv")
    rewrite_csv("sheet.csv", lambda rows: [each.update(label="pass") for each in rows])
    assert ok("audit", "label", "v", "sheet.csv", "--reviewer", "kim")["imported"] == 8


def test_a_disagreement_is_of_one_criterion_and_its_ruling_decides_the_whole(two):
    label_all(two, "kim")
    assert [(d["id"], d["criterion"]) for d in ok("audit", "disagreements", "v")] == [
        ("o0", "kind")
    ]
    ok("audit", "settle", "v", "o0", "label-wrong", "--reviewer", "lee")
    assert (ok("audit", "disagreements", "v"), ok("audit", "report", "v")["agreement"]) == ([], 1)


def test_an_unclear_rubric_keeps_a_unanimous_pass(two):
    label_all(two, "kim")
    ok("audit", "settle", "v", "o0", "rubric-unclear", "--reviewer", "lee")
    assert ok("audit", "report", "v")["counts"]["fail"]["pass"] == 1


def test_an_output_that_people_are_unsure_of_can_be_settled(two):
    label_all(
        two,
        "kim",
        lambda item, criterion: "unsure" if (item, criterion) == ("o2", "true") else "pass",
    )
    assert ["People are unsure"] in [d["kinds"] for d in ok("audit", "disagreements", "v")]
    ok("audit", "settle", "v", "o2", "judge-wrong", "--reviewer", "lee")
    assert ok("audit", "report", "v")["undecided"] == 0


def test_undoing_a_label_unsettles_nothing(two):
    task = labelling.take_next(two, "v", "kim").task
    for criterion in ("true", "kind"):
        labelling.label(two, "v", task.id, "kim", "fail", criterion=criterion)
    disagreements.settle(two, "v", task.id, "judge-wrong", "lee")
    with pytest.raises(InputError, match="lee has settled"):
        labelling.undo(two, "v", "kim")


def test_a_mistyped_reviewer_is_shown_and_reassigned_and_overlap_comes_later(two):
    assign_reviewers(two, "v", ["kim", "leee"], 0)
    label_all(two, "kim")
    assert owed_labels(two, "v") == {"leee": 2}
    assert assign_reviewers(two, "v", ["kim"], 0) == {"kim": 2}
    label_all(two, "kim")
    assert assign_reviewers(two, "v", ["kim", "lee"], 0.5) == {"lee": 2}
    label_all(two, "lee")
    assert (owed_labels(two, "v"), ok("audit", "report", "v")["reviewers"]["items"]) == ({}, 2)


def test_a_criterion_that_splits_people_as_much_is_called_unclear(suite):
    chance = Random(1)
    rows = [
        row(
            n,
            "apt",
            (n % 2) ^ (Random(n).random() < 0.2),
            reviewer=name,
            rating=4 if (n % 2) ^ (chance.random() < 0.2) else 1,
        )
        for n in range(200)
        for name in ("kim", "lee", "max")
    ]
    load(rows)
    found = ok("audit", "report", "v")
    assert found["trust"]["finding"] == "unclear"
    assert len(found["split"]) > 50
    assert [each["name"] for each in found["reviewers"]["each"]] == ["kim", "lee", "max"]


def test_a_criterions_estimates_are_weighted_by_the_whole_verdict_that_drew_the_sample(suite):
    """The judge passes every output's truth, and people do only where it passed kindness too."""
    load(
        [row(n, c, int(c == "true" or n >= 10)) for n in range(100) for c in ("true", "kind")],
        labels=False,
    )
    draw_sample(suite, "v", 20, "kim")
    label_all(suite, "kim", lambda item, criterion: "pass" if int(item[1:]) >= 10 else "fail")
    found = ok("audit", "report", "v", "--criterion", "true")
    assert found["counts"]["pass"]["fail"] == 5
    assert found["corrected"]["estimate"] == pytest.approx(0.9)


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
@pytest.mark.parametrize("values", [2, 5])
def test_alpha_matches_the_reference_package(values, level):
    data = np.random.default_rng(0).integers(0, values, (3, 60)).astype(float)
    data[1, :30], data[2, ::4] = data[0, :30], np.nan
    units = [(unit[~np.isnan(unit)].tolist(), 1) for unit in data.T]
    assert krippendorff_alpha(units, level) == pytest.approx(
        krippendorff.alpha(data, level_of_measurement=level)
    )


def test_erasure_keeps_a_criterions_figures_and_drops_its_reasons(either_database, suite):
    said = "Where is the parcel that I sent to Zebediah Quixley?"
    ok("logs", "import", written("l.json", [{"id": "z", "input": said}]))
    more = {"input": said, "judge_reason": "It names Zebediah.", "reviewer": "kim", "rating": 4}
    load([row(0, criterion, 0.9, **more) for criterion in ("true", "kind")])
    before = ok("audit", "report", "v")
    ok("logs", "erase", "z")
    assert ok("audit", "report", "v") == before
    assert b"zebediah" not in everything_stored(suite).lower()


def test_real_ratings_give_what_a_direct_calculation_does(suite, public_data):
    answers = map(json.loads, (public_data / "mtrag.jsonl").read_text("utf-8").splitlines())
    answers = [each for each in answers if each["ragas_faithfulness"] is not None]
    ratings = [each["ratings"]["faithfulness"] for each in answers]
    scores = [each["ragas_faithfulness"] for each in answers]
    load(
        [
            row(n, "faithfulness", scores[n], reviewer=name, rating=rating)
            for n, own in enumerate(ratings)
            for name, rating in own.items()
        ]
    )
    found = ok("audit", "report", "v", "--criterion", "faithfulness")
    medians = np.array([np.median(list(own.values())) for own in ratings])
    matrix = [[own.get(name, np.nan) for own in ratings] for name in set().union(*ratings)]
    assert found["spearman"] == pytest.approx(spearmanr(scores, medians)[0])
    assert found["reviewer_alpha"] == pytest.approx(
        krippendorff.alpha(matrix, level_of_measurement="ordinal")
    )
    assert (round(found["spearman"], 2), round(found["auc"], 2)) == (0.57, 0.86)


def test_criteria_that_different_reviewers_labelled_make_a_labelled_output(two):
    labels = [
        {"id": f"o{n}", "criterion": criterion, "reviewer": name, "label": "pass"}
        for n in range(4)
        for criterion, name in (("true", "kim"), ("kind", "lee"))
    ]
    ok("audit", "label", "v", written("l.json", labels))
    assert ok("audit", "report", "v")["agreement"] == 0.75
    assert labelling.take_next(two, "v", "sam").task is None
    assert [(d.id, d.criterion) for d in disagreements.disagreements(two, "v")] == [("o0", "kind")]


def test_overlap_is_not_added_to_what_is_settled(two):
    label_all(two, "kim")
    disagreements.settle(two, "v", "o0", "judge-wrong", "lee")
    assert assign_reviewers(two, "v", ["kim", "lee"], 1) == {"lee": 3}


def test_a_file_sets_the_pass_mark_and_may_not_give_two_ratings(two):
    rows = [{"id": "o1", "criterion": "true", "reviewer": "kim", "rating": n} for n in (3, 4)]
    assert len(ok("audit", "label", "v", written("l.json", rows), *RATED)["rejected"]) == 1
    ok("audit", "label", "v", written("l.json", rows[1:]), "--scale", "1-4", "--pass-from", 4)
    assert labelling.scales(two, "v")["true"].lowest == 4


def test_a_runs_output_passes_only_where_every_criterion_does(suite, provider):
    """The check's own mark is the mean, which two criteria of three reach."""
    said = "Where is the parcel that I sent to Zebediah Quixley?"
    ok("logs", "import", written("l.json", [{"id": "z", "input": said}]))
    check = {"type": "judge", "rubric": "Be exact.", "pass_mark": 0.6}
    cases = [
        {
            "id": "z",
            "input": said,
            "scorers": [check | {"criteria": ["Kind", "Names Zebediah", "Short"]}],
        },
        {"id": "y", "input": "Hello", "scorers": [check | {"criteria": ["Kind"]}]},
        {"id": "x", "input": "Bye", "rubric": "It says goodbye."},
    ]

    def script(call):
        asked = json.loads(section(call, "criteria") or "{}")
        return {key: verdict(text != "Short") for key, text in asked.items()} or verdict(True)

    provider.script = script
    run = evaluate(cases, lambda text: "So.", judge="anthropic:any")
    assert run.passed == 3
    store_run_verdicts(suite, "v", run, "kim")
    draw_sample(suite, "v", 3, "kim")
    assert set(labelling.scales(suite, "v")) == {
        "Kind",
        "Its own criterion 1",
        "Its own criterion 2",
        "Its own rubric",
    }
    label_all(suite, "kim")
    (disputed,) = disagreements.disagreements(suite, "v")
    assert disputed.judge_input.rubric == "Be exact.\nShort"
    assert ok("audit", "report", "v")["agreement"] == pytest.approx(2 / 3)
    ok("logs", "erase", "z")
    assert b"zebediah" not in everything_stored(suite).lower()
