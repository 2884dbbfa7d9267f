from collections import Counter
from pathlib import Path

import pytest

from evalcore.core.errors import InputError
from evalcore.core.settings import load_settings
from evalcore.workspace.audits import disagreements
from evalcore.workspace.audits import labels as labelling
from evalcore.workspace.audits.labels import assign_reviewers, draw_sample
from evalcore.workspace.audits.report import report
from evalcore.workspace.cases.queries import dev_cases, get_case
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.fixture
def verdicts(either_database, suite):
    """A judge that passed p0 to p89 and failed f0 to f9."""
    names = [f"p{n}" for n in range(90)] + [f"f{n}" for n in range(10)]
    rows = [
        {"id": name, "input": f"Question {n}", "output": f"Answer {n}", "rubric": "Is it right?"}
        | {"judge_verdict": "pass" if name[0] == "p" else "fail", "judge_reason": "Because so."}
        for n, name in enumerate(names)
    ]
    assert (
        ok("verdicts", "import", written("verdicts.json", rows), "--name", "v")["imported"] == 100
    )
    return suite


def sample(size, seed=0):
    return [item["id"] for item in ok("audit", "sample", "v", "--size", size, "--seed", seed)]


def give(labels, reviewer="a"):
    rows = [{"id": name, "label": label} for name, label in labels.items()]
    return ok("audit", "label", "v", written("labels.json", rows), "--reviewer", reviewer)


def agreeing(names):
    return {name: "pass" if name[0] == "p" else "fail" for name in names}


def test_a_sample_is_seeded_stratified_and_records_each_chance(verdicts):
    assert sample(20, 1) == sample(20, 1) != sample(20, 2)
    drawn = draw_sample(verdicts, "v", 20, "a")
    assert Counter(name[0] for name in drawn) == {"p": 15, "f": 5}
    assert {name[0]: chance for name, chance in drawn.items()} == {"p": 15 / 90, "f": 5 / 10}


def test_a_sample_with_labels_can_only_be_extended(verdicts):
    first = sample(10)
    give(agreeing(first[:1]))
    assert sample(30, 5)[:10] == first
    assert "only grow" in evalcore("audit", "sample", "v", "--size", 5).err


def test_verdicts_are_never_replaced(verdicts):
    changed = [{"id": "p0", "input": "Question 0", "output": "Answer 0", "judge_verdict": "fail"}]
    assert (
        "another verdict"
        in evalcore("verdicts", "import", written("x.json", changed), "--name", "v").err
    )
    assert ok("verdicts", "import", "verdicts.json", "--name", "v")["already_present"] == 100


def test_the_spreadsheet_is_blind_and_comes_back_with_labels(verdicts):
    names = [item["id"] for item in ok("audit", "sample", "v", "--size", 4, "--out", "sheet.csv")]
    text = Path("sheet.csv").read_text("utf-8-sig")
    assert not any(word in text for word in ("pass", "fail", "Because"))
    for name, label in zip(names, ("PASS", " fail ", "Unsure", "maybe"), strict=True):
        text = text.replace(f"\n{name},,", f"\n{name},{label},")
    Path("sheet.csv").write_text(text, "utf-8-sig")
    done = ok("audit", "label", "v", "sheet.csv", "--reviewer", "a")
    assert (done["imported"], [row["line"] for row in done["rejected"]]) == (3, [5])


def test_reviewers_share_an_item_only_where_overlap_was_asked_for(verdicts):
    sample(10)
    assert (
        labelling.take_next(verdicts, "v", "a").task.id
        != labelling.take_next(verdicts, "v", "b").task.id
    )
    assert assign_reviewers(verdicts, "v", ["a", "b"], 0.2) == {"a": 6, "b": 6}
    seen = Counter()
    for name in "abc":
        while task := labelling.take_next(verdicts, "v", name).task:
            labelling.label(verdicts, "v", task.id, name, "pass")
            seen[task.id] += 1
    assert sorted(seen.values()) == [1] * 8 + [2] * 2
    assert (report(verdicts, "v").reviewers.items, report(verdicts, "v").overall.labelled) == (
        2,
        10,
    )


def test_undo_hands_back_the_item_with_its_note(verdicts):
    sample(5)
    task = labelling.take_next(verdicts, "v", "a").task
    labelling.label(verdicts, "v", task.id, "a", "fail", "Odd.")
    labelling.take_next(verdicts, "v", "a")
    labelling.undo(verdicts, "v", "a")
    desk = labelling.take_next(verdicts, "v", "a")
    assert (desk.task.id, desk.task.note, desk.labelled) == (task.id, "Odd.", 0)


def test_estimates_are_weighted_by_the_design(verdicts):
    give(dict.fromkeys(sample(20), "pass"))
    found = ok("audit", "report", "v")
    assert (found["labelled"], found["judge_pass_rate"]) == (20, 0.9)
    assert (found["agreement"], found["corrected"]["estimate"]) == pytest.approx((0.9, 1.0))
    assert found["corrected"]["low"] < 0.95


def test_labels_outside_the_sample_change_no_estimate(verdicts):
    drawn = sample(20)
    give(agreeing(drawn))
    before = ok("audit", "report", "v")
    assert (
        "outside the random sample"
        in give({f"p{n}": "fail" for n in range(60) if f"p{n}" not in drawn})["warnings"][0]
    )
    ok(
        "audit",
        "settle",
        "v",
        ok("audit", "disagreements", "v")[0]["id"],
        "judge-wrong",
        "--reviewer",
        "a",
    )
    after = ok("audit", "report", "v")
    assert after.pop("left_out") > before.pop("left_out")
    assert after == before


def test_ties_and_unsure_labels_are_reported_and_widen_the_interval(verdicts):
    drawn = sample(40)
    give(agreeing(drawn))
    sure = ok("audit", "report", "v")
    tied, unsure = [name for name in drawn if name[0] == "p"][:2]
    give({tied: "fail"}, "b")
    give({unsure: "unsure"})
    found = ok("audit", "report", "v")
    assert (
        found["labelled"],
        found["counts"]["pass"]["tie"],
        found["counts"]["pass"]["unsure"],
    ) == (40, 1, 1)
    assert found["corrected"]["low"] < sure["corrected"]["low"]
    assert found["corrected"]["high"] == sure["corrected"]["high"]
    assert {each["id"]: each["kinds"] for each in ok("audit", "disagreements", "v")} == {
        tied: ["The judge differs from a person", "Two people differ"],
        unsure: ["People are unsure"],
    }
    ok("audit", "settle", "v", tied, "judge-wrong", "--reviewer", "c")
    assert ok("audit", "report", "v")["counts"]["pass"] == {
        "pass": 28,
        "fail": 1,
        "unsure": 1,
        "tie": 0,
    }
    (settled,) = disagreements.disagreements(verdicts, "v", settled=True)
    assert (settled.views[0].verdict, settled.ruling.verdict) == ("pass", "fail")
    with pytest.raises(InputError, match="c settled this"):
        disagreements.settle(verdicts, "v", tied, "label-wrong", "d", seen=0)


def test_the_queue_has_rules_trials_and_a_second_judge_but_nothing_that_awaits_a_label(
    suite, provider
):
    add_cases(
        suite,
        in_dev(
            "help, rules agree",
            "rules differ",
            "help, it wavers",
            "help, another view",
            rubric="Helps.",
        ),
    )
    wavering = iter(["pass", "fail"])

    def judge(call):
        differs = call.model == "second" and "Another" in call.prompt
        return {
            "reason": "So.",
            "verdict": next(wavering, "pass")
            if "Wavers" in call.prompt
            else "fail"
            if differs
            else "pass",
        }

    provider.script = judge
    evalcore(
        "run",
        "--target",
        "python:string:capwords",
        "--judge",
        "anthropic:first",
        "--trials",
        2,
        "--always-judge",
        "--concurrency",
        1,
    )
    ok("audit", "second-opinion", 1, "--judge", "anthropic:second")
    kinds = {
        each["id"]: each["kinds"][0].removeprefix("The judge differs from ")
        for each in ok("audit", "disagreements", 1)
    }
    assert kinds == {"c2": "the rule checks", "c3": "itself across trials", "c4": "a second judge"}
    assert ok("audit", "settle", 1, "c2", "expected-outdated", "--reviewer", "a")["reopened"]
    disagreements.undo(suite, "1", "a")
    assert get_case(suite, "c2").status == "approved"
    ok("audit", "settle", 1, "c2", "expected-outdated", "--reviewer", "a")
    assert (get_case(suite, "c2").status, len(dev_cases(suite))) == ("pending", 4)
    ok("audit", "sample", 1, "--size", 4)
    assert ok("audit", "disagreements", 1) == []


def test_a_tryout_shows_what_it_fixes_and_breaks_and_leaves_its_examples_out(verdicts, provider):
    add_cases(verdicts, in_dev("Where is it?", rubric="Is it right?"))
    give({"p0": "fail", "p1": "fail", "p2": "pass", "p3": "pass", "f0": "fail", "f1": "pass"})
    for name in ("p0", "p1"):
        ok("audit", "settle", "v", name, "judge-wrong", "--reviewer", "a")
    provider.script = lambda call: {
        "reason": "So.",
        "verdict": "pass" if "Answer 2" in call.prompt else "fail",
    }
    Path("rubric.txt").write_text("Is it strictly right?")
    Path("evalcore.toml").write_text("# Ours.\n[gate]\nthreshold = 0.5\n")
    done = ok(
        "audit", "try", "v", "--judge", "anthropic:new", "--rubric", "rubric.txt", "--examples", 1
    )
    assert (done["fixed"], done["broken"], done["measured"]) == (["p1"], ["p3"], 4)
    assert all("Question 0" in call.system and "strictly" in call.prompt for call in provider.calls)
    ok("audit", "adopt", done["number"])
    assert Path("evalcore.toml").read_text().startswith("# Ours.")
    assert (load_settings().judge.model, load_settings().gate.threshold) == ("anthropic:new", 0.5)
    assert dev_cases(verdicts)[0].judged_rubric == "Is it strictly right?"
    assert ok("audit", "try", "v")["measured"] == 4


def test_extending_a_sample_that_has_no_labels_yet_keeps_it(verdicts):
    first = sample(10)
    assert sample(30, 5)[:10] == first
    assert set(sample(30, 5)) >= set(first)


@pytest.mark.model
def test_disagreements_are_handed_to_one_reviewer_each_and_rulings_can_be_undone(verdicts):
    add_cases(verdicts, in_dev("An unrelated case", id="p0"))
    give({"p0": "fail", "p1": "fail"})
    assert [disagreements.take_next(verdicts, "v", name)[0].id for name in "ab"] == ["p0", "p1"]
    assert not disagreements.settle(verdicts, "v", "p0", "rubric-unclear", "a", "Vague.")
    assert disagreements.take_next(verdicts, "v", "a") == (None, 1)
    disagreements.undo(verdicts, "v", "a")
    assert disagreements.take_next(verdicts, "v", "a")[0].note == "Vague."
