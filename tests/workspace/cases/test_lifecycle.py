"""One module changes a case's state, and only along the declared transitions."""

import ast
from pathlib import Path

import pytest

import evalcore
from evalcore.core.errors import InputError
from evalcore.workspace.cases import curation, lifecycle
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.cases.records import case_row
from evalcore.workspace.review import queue
from evalcore.workspace.store.tables import State
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

PACKAGE = Path(evalcore.__file__).parent


def test_only_the_lifecycle_assigns_a_state():
    assigning = {
        path.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if node.attr in ("state", "approved_revision", "was_approved")
    }
    assert assigning == {"lifecycle.py"}


@pytest.mark.model
def test_a_case_passes_through_each_state(suite):
    add_cases(suite, in_dev("Where is my parcel?"), approve=False)
    steps = [
        (State.REJECTED, lambda: queue.reject(suite, "c1", None, "r", "No.")),
        (State.PENDING, lambda: queue.reopen(suite, "c1", "r")),
        (State.APPROVED, lambda: queue.approve_many(suite, ["c1"], "r")),
        (State.CHANGE_PENDING, lambda: queue.reopen(suite, "c1", "r")),
        (State.APPROVED, lambda: queue.reject(suite, "c1", None, "r", "No.")),
        (State.CHANGE_PENDING, lambda: queue.undo(suite, "r")),
        (State.RETIRED, lambda: curation.retire(suite, "c1", "r")),
        (State.APPROVED, lambda: curation.restore(suite, "c1", "r")),
    ]
    for state, step in steps:
        step()
        assert get_case(suite, "c1").state == state


def test_a_transition_that_is_not_declared_is_refused(suite):
    add_cases(suite, in_dev("Where is my parcel?"), approve=False)
    queue.reject(suite, "c1", None, "r", "No.")
    with pytest.raises(InputError, match="is rejected"), suite.writing() as session:
        lifecycle.approve(session, suite, case_row(session, suite, "c1"), "r", "")


def test_only_undo_leads_from_approved_to_pending():
    assert State.PENDING not in lifecycle.TRANSITIONS[State.APPROVED]


def test_an_erased_case_is_listed_as_retired_and_never_returns(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "Hello there"}]))
    ok("cases", "regress", "a", "--went-wrong", "It was rude.")
    ok("logs", "erase", "a")
    erased = get_case(suite, "erased-1")
    assert (erased.state, erased.status) == (State.ERASED, "retired")
    with pytest.raises(InputError, match="erased"):
        queue.reopen(suite, "erased-1", "r")
