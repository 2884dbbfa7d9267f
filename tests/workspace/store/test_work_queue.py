"""Leases, drafts and assignment, which every queue shares."""

import pytest

from evalcore.workspace.cases.records import case_rows
from evalcore.workspace.store import work_queue
from evalcore.workspace.store.tables import CaseRow
from evalcore.workspace.store.work_queue import Draft, WorkQueue
from tests.support.sets import add_cases, in_dev

QUEUE = WorkQueue("test", CaseRow)


@pytest.fixture
def session(either_database, suite):
    add_cases(suite, in_dev("One", "Two", "Six"), approve=False)
    with suite.writing() as opened:
        yield opened


@pytest.fixture
def rows(session, suite):
    return case_rows(session, suite)


@pytest.fixture
def take(session, suite, rows):
    def take(reviewer, queue=QUEUE, **options):
        item = queue.take_next(session, suite.key, reviewer, [row.key for row in rows], **options)
        return item and item.id

    return take


def test_each_reviewer_keeps_one_item_that_nobody_else_gets(take):
    assert [take(name) for name in "abacd"] == ["c1", "c2", "c1", "c3", None]


def test_an_expired_lease_passes_on_with_its_draft_and_is_not_handed_back(take, rows, monkeypatch):
    with monkeypatch.context() as briefly:
        briefly.setattr(work_queue, "LEASE", -work_queue.LEASE)
        take("a")
    QUEUE.save_draft(rows[0], Draft("a", "Begun"))
    assert [take("b"), take("a")] == ["c1", "c2"]
    assert QUEUE.note(rows[0], "b") == "Begun"


def test_a_skipped_item_is_freed_and_comes_last(take, rows):
    take("a")
    assert take("a", skipped=[rows[0].key]) == "c2"
    assert take("b") == "c1"


def test_an_assigned_item_goes_to_each_assignee_and_to_nobody_else(take, rows):
    QUEUE.assign(rows[0], ["a", "b"])
    assert [take(name) for name in "cab"] == ["c2", "c1", "c1"]


def test_reassigning_takes_an_item_away_but_keeps_the_draft(take, rows):
    queue = WorkQueue("test", CaseRow, private_drafts=True)
    take("a")
    queue.save_draft(rows[0], Draft("a", "Mine"))
    queue.assign(rows[0], ["b"])
    assert [take("a"), take("b")] == ["c2", "c1"]
    assert [queue.note(rows[0], name) for name in "ab"] == ["Mine", ""]


def test_two_queues_of_one_table_share_neither_leases_nor_drafts(take, rows):
    other = WorkQueue("other", CaseRow)
    QUEUE.save_draft(rows[0], Draft("a", "Begun"))
    assert [take("a"), take("b", other)] == ["c1", "c1"]
    assert other.draft(rows[0]) is None
