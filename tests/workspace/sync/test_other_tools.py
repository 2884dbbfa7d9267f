import json
from pathlib import Path

import pytest

from evalcore.workspace.cases import curation
from evalcore.workspace.cases.criteria import save_criterion
from evalcore.workspace.sync.versions import freeze, list_versions
from tests.support.sets import add_cases, in_dev
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

HELD = {"id": "held", "input": "A secret", "split": "holdout", "expected_passages": ["secret"]}
either_tool = pytest.mark.parametrize("tool", ["promptfoo", "deepeval"])


@pytest.fixture(autouse=True)
def _cases(suite):
    add_cases(suite, [*in_dev("Where is my parcel?", "Reset it", expected_passages=["a"]), HELD])


def exported(tool, *options):
    (name,) = ok("export", "out", "--format", tool, *options)["files"]
    return Path(name).read_text("utf-8")


@either_tool
def test_only_dev_cases_leave_and_what_is_lost_is_named(suite, tool):
    done = evalcore("export", "out", "--format", tool, "--json")
    (file,) = Path("out").iterdir()
    assert len(json.loads(file.read_bytes())) == done.json["cases"] == 2
    assert {gap["name"]: gap["ids"] for gap in done.json["left_out"]}["retrieval"] == ["c1", "c2"]
    assert "“retrieval” is left out of 2 cases (c1, c2)" in done.err
    for word in ("held", "secret"):
        assert word not in file.read_text("utf-8") + done.out + done.err
    assert list_versions(suite) == []


@either_tool
def test_a_version_gives_the_same_bytes_and_check_sees_a_change(suite, tool):
    check = ("export", "out", "--format", tool, "--check")
    assert evalcore(*check).code == 1
    freeze(suite, "Q4", "", "r")
    first = exported(tool)
    assert evalcore(*check).code == 0
    curation.retire(suite, "c1", "r")
    assert evalcore(*check).code == 1
    assert exported(tool) != first
    assert exported(tool, "--version", "Q4") == first


@either_tool
def test_shared_criteria_are_spelt_out(suite, tool):
    save_criterion(suite, "Tone", "r", rubric="It is calm.", must_not_contain=["stupid"])
    text = exported(tool)
    assert (text.count("It is calm."), text.count("stupid")) == (2, 2)


def test_a_set_with_no_dev_case_writes_nothing(suite):
    for name in ("c1", "c2"):
        curation.retire(suite, name, "r")
    assert evalcore("export", "out", "--format", "promptfoo").code == 3
    assert not Path("out").exists()
