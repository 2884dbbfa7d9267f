"""The Suite API, as a script and a page use it."""

import inspect
from functools import cached_property

import pytest

import evalcore
from evalcore import InputError, Suite
from evalcore.core.settings import Settings
from evalcore.workspace.suite import open_for_visitor
from tests.support.runs import write
from tests.support.shell import evalcore as command
from tests.support.shell import ok

HOURS = {"id": "hours", "input": "When do you open?"}
ANSWERED = {"id": "log-1", "question": "When do you open?", "answer": "We never open. Go away."}


@pytest.fixture
def api(suite):
    return evalcore.open_suite(suite.workspace, reviewer="Ada")


def test_every_public_method_of_a_group_is_an_operation_with_a_role(api):
    groups = [name for name, value in vars(Suite).items() if isinstance(value, cached_property)]
    methods = {
        f"{group}.{name}": method
        for group in groups
        for name, method in inspect.getmembers(getattr(api, group), inspect.ismethod)
        if not name.startswith("_")
    }
    assert {"logs.add", "cases.approve", "audits.report"} < methods.keys()
    assert [name for name, method in methods.items() if not hasattr(method, "role")] == []


@pytest.mark.parametrize(
    ("role", "call", "needed"),
    [
        ("viewer", lambda api: api.cases.add(HOURS), "a reviewer"),
        ("viewer", lambda api: api.export("evals"), "a reviewer"),
        ("reviewer", lambda api: api.configure(description="New"), "an admin"),
        ("reviewer", lambda api: api.logs.undo_import(1), "an admin"),
    ],
)
def test_an_operation_refuses_a_lower_role(suite, role, call, needed):
    visitor = open_for_visitor(
        suite.workspace,
        suite.name,
        Settings(),
        reviewer="Ada",
        role=role,
        is_signed_in=True,
        check_access=lambda: None,
    )
    with pytest.raises(InputError, match=f"This is for {needed}, and you are a {role} here."):
        call(visitor)


def test_rows_are_read_as_a_files_are_and_only_once(api):
    rows = [{"body": {"text": "Mail me at ada@example.com"}, "rating": "thumbs_down"}]
    reports = [api.logs.add(rows, {"input": "body.text"}) for _ in range(2)]
    assert [(each.imported, each.already_present) for each in reports] == [(1, 0), (0, 1)]
    assert [log["input"] for log in ok("logs", "list")] == ["Mail me at [EMAIL]"]


@pytest.mark.model
def test_a_case_keeps_its_id_and_an_edit_is_a_revision_by_the_reviewer(api):
    api.cases.add(HOURS | {"rubric": "Helps."})
    edited = api.cases.edit("hours", expected_contains=["9 am"], rubric=None, why="Sharper")
    assert (edited.revision, edited.status, edited.case.rubric) == (2, "pending", None)
    assert [each.case.id for each in api.cases.list(status="pending")] == ["hours"]
    assert ("Ada", "Sharper") in [(event.by, event.why) for event in api.cases.history("hours")]


@pytest.mark.model
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cases: cases.add(HOURS), "The id 'hours' is taken"),
        (lambda cases: cases.edit("hours", split="holdout"), "can't change a case's split"),
        (lambda cases: cases.edit("hours", not_contains=["x"]), "Did you mean 'must_not_contain'"),
        (lambda cases: cases.list(status="waiting"), "is one of pending, approved"),
        (lambda cases: cases.mark_answer("hours", "bad"), "not a pending case with a logged"),
    ],
)
def test_a_slip_is_refused_with_its_cause(api, call, message):
    api.cases.add(HOURS)
    with pytest.raises(InputError, match=message):
        call(api.cases)


@pytest.mark.model
def test_the_command_edits_an_approved_case(api):
    api.cases.add(HOURS | {"rubric": "Helps.", "split": "dev"})
    api.cases.approve(["hours"])
    changes = "--set", 'expected_contains=["9 am", "a=b"]', "--set", "rubric="
    edited = ok("cases", "edit", "hours", *changes, "--reviewer", "Kim")
    assert (edited["status"], edited["expected_contains"]) == ("approved", ["9 am", "a=b"])
    assert "rubric" not in edited
    assert command("cases", "edit", "hours", "--set", "rubric", "--reviewer", "Kim").code == 2


@pytest.mark.model
def test_the_command_marks_a_logged_answer_as_bad(api):
    ok("logs", "import", write("logs.json", [ANSWERED]))
    case = ok("cases", "cut", "log-1")["id"]
    marked = ok("cases", "mark", case, "bad", "--reviewer", "Kim")
    assert marked["metadata"]["logged_answer"] == "bad"
    assert marked["must_not_contain"] == ["We never open"]
