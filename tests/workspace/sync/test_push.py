import pytest

from evalcore.core.cases import Case
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.queries import get_case
from tests.support.platforms import FakeLangfuse, FakeLangSmith, configure
from tests.support.sets import add_cases, exported, in_dev
from tests.support.shell import evalcore, ok

pytestmark = [
    pytest.mark.model,
    pytest.mark.parametrize("platform", [FakeLangfuse, FakeLangSmith], indirect=True),
]
DATASET = "evalcore-shop-default"
AGENT = {
    "id": "agent",
    "input": "Cancel order 7, {{please}} \u2713",
    "history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "expected_tools": [{"name": "cancel", "arguments": {"order": 7}}],
    "rubric": "It confirms.",
    "split": "dev",
}
HELD_OUT = {"id": "h", "input": "Who feeds the ocelot?", "rubric": "Polite", "split": "holdout"}


def read_back(platform, dataset=DATASET):
    ours = [each for each in platform.examples(dataset) if each[2]]
    cases = (asked | expected | metadata["evalcore_case"] for asked, expected, metadata in ours)
    return {case["id"]: case for case in cases}


def test_the_dev_split_reads_back_whole_and_each_check_is_named(platform, suite):
    add_cases(suite, [*in_dev("Where is my parcel?"), AGENT, HELD_OUT])
    pushed = ok("push", "prod")
    ok("export", "evals")
    dev = {name: case for name, case in exported("evals").items() if name != "h"}
    assert read_back(platform) == dev
    assert not any(b"ocelot" in request.body for request in platform.requests)
    named = {gap["name"]: gap["ids"] for gap in pushed["left_out"]}
    assert named == {"contains": ["c1"], "judge": ["agent"], "tools": ["agent"]}


def test_a_second_push_of_many_pages_writes_nothing(platform, suite):
    add_cases(suite, in_dev(*(f"Question number {n}" for n in range(120))))
    assert ok("push", "prod")["added"] == 120
    platform.requests.clear()
    assert ok("push", "prod")["unchanged"] == 120
    assert not platform.writes


def test_changes_follow_and_other_peoples_examples_stay(platform, suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password", "Close my account"))
    ok("push", "prod")
    platform.add_foreign_example(DATASET)
    curation.retire(suite, "c1", "tester", "Outdated")
    edited = get_case(suite, "c2").case.edit(expected_contains=["link"])
    add_cases(suite, [Case.to_json(edited)])
    pushed = ok("push", "prod")
    assert [pushed[each] for each in ("added", "changed", "removed", "unchanged")] == [0, 1, 1, 1]
    assert read_back(platform)["c2"]["expected_contains"] == ["link"]
    assert len(platform.examples(DATASET)) == 3


def test_a_data_set_can_be_named_and_an_empty_split_is_refused(platform, suite):
    assert evalcore("push", "prod").code == 3
    add_cases(suite, in_dev("Where is my parcel?"))
    ok("push", "prod", "--dataset", "support/golden set")
    assert list(read_back(platform, "support/golden set")) == ["c1"]


def test_a_suite_of_the_same_name_in_another_project_keeps_its_examples(platform, suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    configure(platform.name, platform.url, project="bank", dataset="shared")
    ok("push", "prod")
    configure(platform.name, platform.url, dataset="shared")
    assert ok("push", "prod")["added"] == 1
    assert len(platform.examples("shared")) == 2
