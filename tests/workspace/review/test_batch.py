import pytest

from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.review import queue
from tests.support.sets import add_cases

pytestmark = pytest.mark.model


def labelled(number):
    return [
        {"id": f"c{n:02}", "input": f"Where is parcel {n}?", "expected_label": "delivery"}
        for n in range(number)
    ]


def ids(drafts):
    return [draft.case.id for draft in drafts]


def test_colleagues_get_different_cases_and_each_keeps_their_own(suite):
    add_cases(suite, labelled(45), approve=False)
    first, second = (ids(queue.take_batch(suite, name, {})) for name in ("one", "two"))
    assert (len(first), len(second), len({*first, *second})) == (20, 20, 40)
    assert ids(queue.take_batch(suite, "one", {})) == first
    assert queue.take_next(suite, "three").case.id not in {*first, *second}


@pytest.mark.parametrize(
    "more",
    [
        {"rubric": "It is polite."},
        {"tool_results": [{"name": "track", "result": "In the van"}]},
        {"input": "Where is it? " * 30},
        {"input": "Write to [EMAIL] please"},
        {"history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]},
        {"expected_label": None, "expected_contains": ["parcel"]},
    ],
)
def test_a_case_with_more_to_see_comes_alone(suite, more):
    plain, other = labelled(2)
    add_cases(suite, [plain, other | more], approve=False)
    assert ids(queue.take_batch(suite, "one", {})) == ["c00"]


def test_a_colleagues_decision_stands_and_holds_up_no_other(suite):
    add_cases(suite, labelled(4), approve=False)
    drafts = queue.take_batch(suite, "one", {})
    queue.reject(suite, "c00", None, "two", "Junk")
    decisions = queue.APPROVE, queue.APPROVE, queue.SKIP, "Out of scope"
    done = queue.decide_batch(suite, list(zip(drafts, decisions, strict=True)), "one")
    assert [each.id for each in done.refused] == ["c00"]
    statuses = [get_case(suite, name).status for name in ids(drafts)]
    assert statuses == ["rejected", "approved", "pending", "rejected"]


def test_a_batch_keeps_to_a_kind(suite):
    plain, other = labelled(2)
    add_cases(suite, [plain, other | {"kind": "edge"}], approve=False)
    assert ids(queue.take_batch(suite, "one", {}, "edge")) == ["c01"]


def test_undoing_a_screen_passes_over_a_case_that_a_colleague_has_reopened(suite):
    add_cases(suite, labelled(3), approve=False)
    drafts = queue.take_batch(suite, "one", {})
    queue.decide_batch(suite, [(draft, queue.APPROVE) for draft in drafts], "one")
    queue.reopen(suite, "c01", "two")
    assert [each.id for each in queue.undo_batch(suite, ids(drafts), "one")] == ["c01"]
    assert [bool(get_case(suite, name).approved) for name in ids(drafts)] == [False, True, False]
