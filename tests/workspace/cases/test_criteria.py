import json
from pathlib import Path

import pytest

from evalcore import evaluate
from evalcore.core.errors import InputError
from evalcore.workspace.cases.criteria import save_criterion
from evalcore.workspace.cases.queries import dev_cases, get_case
from evalcore.workspace.sync.versions import compare_versions, export_version
from tests.support.sets import add_cases, exported
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
NAME = "No refund dates"


@pytest.fixture
def pair(either_database, suite):
    label = {"id": "a", "input": "Refund me", "expected_label": "REFUND", "category": "Money"}
    exact = {
        "id": "b",
        "input": "Capital of France?",
        "expected_output": "Paris",
        "category": "Maps",
    }
    add_cases(suite, [label, exact])
    return suite


def approve(*options):
    return ok("criteria", "set", NAME, "--reviewer", "kim", *options)


def test_one_approval_reaches_every_case_of_the_export_and_revises_none(pair):
    assert approve("--rubric", "It promises no date.")["cases"] == 2
    ok("export", "out")
    spelt = [{"name": NAME, "version": 1, "rubric": "It promises no date."}]
    assert [case["shared_criteria"] for case in exported("out").values()] == [spelt, spelt]
    assert get_case(pair, "a").revision == 1


def test_a_categorys_criterion_follows_its_rename_and_stays_out_of_the_others(pair):
    ok("categories", "describe", "Money", "Refunds")
    approve("--forbid", "by Friday", "--category", "Money")
    ok("categories", "rename", "Money", "Refunds", "--refile-approved")
    assert [len(case.shared_criteria) for case in dev_cases(pair)] == [1, 0]


def test_a_criterion_turns_off_no_label_and_no_exact_match(pair, provider):
    provider.script = lambda call: {"reason": "No date.", "verdict": "pass"}
    approve("--rubric", "It promises no date.", "--forbid", "by Friday")
    right = {"Refund me": "REFUND", "Capital of France?": "Paris"}
    assert evaluate(dev_cases(pair), lambda text: right[text], judge="anthropic:any").passed == 2
    assert evaluate(dev_cases(pair), lambda text: "Rome", judge="anthropic:any").passed == 0


def test_a_forbidden_phrase_needs_no_judge_and_is_reported_by_name(pair):
    approve("--forbid", "paris")
    result = evaluate(dev_cases(pair), lambda text: "Paris").cases[1]
    assert (result.status, result.scores[f"{NAME} (phrases)"].status) == ("fail", "fail")


def test_a_criterion_that_forbids_a_required_phrase_adds_no_strength(suite):
    add_cases(suite, [{"id": "a", "input": "How long?", "expected_contains": ["30 days"]}])
    before = ok("cases", "strength")["score"]
    approve("--forbid", "days")
    after = ok("cases", "strength")
    assert (after["score"], after["cases"][0]["failing_good"]) == (before, [f"{NAME} (phrases)"])


def test_a_change_makes_a_version_and_a_frozen_one_keeps_its_wording(pair):
    approve("--rubric", "First wording.")
    ok("versions", "freeze", "v1")
    frozen = export_version(pair, "v1", "kim").files
    assert approve("--rubric", "First wording.")["version"] == 1
    assert approve("--rubric", "Second wording.", "--why", "Clearer")["version"] == 2
    assert export_version(pair, "v1", "kim").files == frozen
    assert sorted(compare_versions(pair, "v1").changed) == ["a", "b"]
    ok("criteria", "retire", NAME, "--reviewer", "lee")
    versions = [
        (v["version"], v["approved_by"], v["retired"]) for v in ok("criteria", "history", NAME)
    ]
    assert versions == [(3, "lee", True), (2, "kim", False), (1, "kim", False)]
    assert [case.shared_criteria for case in dev_cases(pair)] == [[], []]


def test_a_new_version_with_the_same_words_leaves_the_baseline_valid(pair):
    approve("--forbid", "by Friday", "--category", "Money")
    before = dev_cases(pair)[0].content_hash
    approve("--forbid", "by Friday")
    assert dev_cases(pair)[0].content_hash == before


def test_an_export_restores_with_its_criteria_and_imports_as_unchanged(pair):
    approve("--rubric", "It promises no date.", "--category", "Money")
    ok("export", "out")
    assert ok("cases", "import", "out/golden.json")["already_present"] == 2
    assert ok("cases", "import", "out", "--suite", "copy")["warnings"] == []
    assert ok("criteria", "list", "--suite", "copy") == ok("criteria", "list")
    ok("export", "again", "--suite", "copy")
    assert Path("again/golden.json").read_bytes() == Path("out/golden.json").read_bytes()


def test_a_golden_file_alone_keeps_the_criteria_in_its_cases_and_their_sheet(pair):
    approve("--rubric", "It promises no date.")
    ok("export", "out")
    other = "--suite", "other"
    ok("cases", "import", "out/golden.json", *other)
    ok("cases", "sheet", "cases.csv", *other)
    assert ok("cases", "import", "cases.csv", *other)["already_present"] == 2
    assert "It promises no date." in json.dumps(ok("cases", "list", *other))


def test_a_colleagues_version_is_not_overwritten_unseen(pair):
    approve("--rubric", "Kim's wording.")
    approve("--rubric", "Kim's second wording.")
    for seen, message in ((0, "already"), (1, "kim saved version 2")):
        with pytest.raises(InputError, match=message):
            save_criterion(pair, NAME.upper(), "lee", rubric="Lee's wording.", based_on=seen)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["set", NAME], "needs a rubric, or a phrase"),
        (["set", " ", "--rubric", "x"], "needs a name"),
        (["set", "label", "--rubric", "x"], "the name of a scorer"),
        (["set", NAME, "--rubric", "x", "--category", "Mony"], "Did you mean “Money”?"),
        (["retire", NAME], "There is no criterion"),
    ],
)
def test_bad_input_is_named(pair, arguments, message):
    done = evalcore("criteria", *arguments, "--reviewer", "kim")
    assert (done.code, message in done.err) == (2, True)
