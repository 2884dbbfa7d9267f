"""Two people's edits of one case merge, and a true conflict loses neither."""

import pytest

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.differences import FieldConflict, merge
from evalcore.workspace.cases.drafts import (
    EDITOR_DRAFTS,
    REVIEW_DRAFTS,
    CaseDraft,
    ConflictError,
    open_draft,
    resolve_conflicts,
    save_draft,
)
from evalcore.workspace.cases.queries import get_case, history
from evalcore.workspace.review import queue
from tests.support.sets import add_cases, everything_stored, in_dev, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

BASE = Case(id="c1", input="Where is my parcel?", rubric="Old.", context=1)


@pytest.fixture
def pending(either_database, suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"), approve=False)
    return get_case(suite, "c1").case


@pytest.fixture
def approved(pending, suite):
    queue.approve(suite, pending, 1, "approver")
    return get_case(suite, "c1").case


def rubrics(suite):
    return [event.case.rubric for event in history(suite, "c1") if event.case]


def test_changes_to_different_fields_merge():
    merged = merge(BASE, BASE.edit(rubric=None), BASE.edit(tags=["t"]))
    assert (merged.case, merged.conflicts) == (BASE.edit(rubric=None, tags=["t"]), [])


def test_the_same_change_on_both_sides_is_no_conflict():
    assert not merge(BASE, BASE.edit(rubric="New."), BASE.edit(rubric="New.")).conflicts


def test_a_conflict_holds_all_three_values_and_is_settled_by_field():
    merged = merge(BASE, BASE.edit(rubric="A", source="A"), BASE.edit(rubric="B", source="B"))
    assert merged.conflicts[0] == FieldConflict("rubric", "Old.", "A", "B")
    assert merged.resolved(["source"]) == BASE.edit(rubric="B", source="A")


def test_true_is_not_taken_for_one():
    assert merge(BASE, BASE.edit(context=True), BASE).case.context is True


def test_an_edit_merges_at_once_where_saving_approves_nothing(suite, approved):
    add_cases(suite, [approved.edit(source="Theirs").to_json()], approve=False)
    saved = curation.edit_case(suite, approved.edit(rubric="Mine."), 1, "a")
    assert (saved.status, saved.case.rubric, saved.case.source) == ("pending", "Mine.", "Theirs")


def test_an_edit_that_would_approve_an_unseen_change_waits_as_a_merged_draft(suite, approved):
    curation.reclassify_cases(suite, ["c1"], "b", add=["new"])
    with pytest.raises(ConflictError, match="Nothing is approved yet"):
        curation.edit_case(suite, approved.edit(rubric="Mine."), 1, "a")
    opened = open_draft(suite, EDITOR_DRAFTS, "c1", "a")
    assert [change.field for change in opened.incoming] == ["tags"]
    saved = curation.edit_case(suite, opened.draft.case, opened.draft.revision, "a")
    assert (saved.approved.rubric, saved.approved.tags) == ("Mine.", ["new"])
    assert not open_draft(suite, EDITOR_DRAFTS, "c1", "a").is_edited


def test_a_review_draft_survives_a_colleagues_change_and_merges_with_it(suite, pending):
    mine = pending.edit(rubric="Mine.")
    queue.take_next(suite, "a")
    queue.save_draft(suite, CaseDraft(mine, 1, "A note"), "a")
    add_cases(suite, [pending.edit(source="Theirs").to_json()], approve=False)
    assert queue.take_next(suite, "a").case.id == "c1"
    with pytest.raises(ConflictError, match="Nothing is approved yet"):
        queue.approve(suite, mine, 1, "a", "A note")
    draft = open_draft(suite, REVIEW_DRAFTS, "c1", "a").draft
    queue.approve(suite, draft.case, draft.revision, "a", draft.note)
    approved = get_case(suite, "c1").approved
    assert (approved.rubric, approved.source) == ("Mine.", "Theirs")


def test_a_plain_approval_is_no_conflict_for_a_reviewer(suite, approved):
    queue.save_draft(suite, CaseDraft(approved.edit(rubric="Mine."), 1), "a")
    assert queue.take_next(suite, "a").case.id == "c1"
    queue.approve(suite, approved.edit(rubric="Mine."), 1, "a")
    assert get_case(suite, "c1").approved.rubric == "Mine."


def test_a_conflict_is_settled_field_by_field(suite, pending):
    curation.edit_case(suite, pending.edit(rubric="Theirs.", source="Theirs"), 1, "b")
    with pytest.raises(ConflictError, match="kept as revision 3"):
        curation.edit_case(suite, pending.edit(rubric="Mine.", source="Mine"), 1, "a")
    resolve_conflicts(suite, EDITOR_DRAFTS, "c1", 2, ["source"], "a")
    draft = open_draft(suite, EDITOR_DRAFTS, "c1", "a").draft
    saved = curation.edit_case(suite, draft.case, draft.revision, "a")
    assert (saved.case.rubric, saved.case.source) == ("Theirs.", "Mine")
    assert "Mine." in rubrics(suite)


def test_using_the_losing_revision_keeps_the_other_sides_other_changes(suite, approved):
    curation.edit_case(suite, approved.edit(rubric="Theirs.", source="Theirs"), 1, "b")
    with pytest.raises(ConflictError):
        curation.edit_case(suite, approved.edit(rubric="Mine."), 1, "a")
    saved = curation.use_revision(suite, "c1", 3, 2, "a")
    assert (saved.approved.rubric, saved.approved.source) == ("Mine.", "Theirs")
    assert not open_draft(suite, EDITOR_DRAFTS, "c1", "a").is_edited


def test_using_an_earlier_revision_goes_back_to_it(suite, approved):
    curation.edit_case(suite, approved.edit(rubric="Later."), 1, "b")
    assert curation.use_revision(suite, "c1", 1, 2, "a").approved == approved


def test_a_draft_goes_into_the_history_when_its_case_is_rejected(suite, pending):
    queue.save_draft(suite, CaseDraft(pending.edit(rubric="Before."), 1), "a")
    queue.reject(suite, "c1", None, "b", "No.")
    with pytest.raises(ConflictError, match="was rejected"):
        queue.save_draft(suite, CaseDraft(pending.edit(rubric="After."), 1), "a")
    assert rubrics(suite) == [None, "Before.", "After."]


def test_each_person_has_a_draft_of_their_own_in_the_editor(suite, pending):
    save_draft(suite, EDITOR_DRAFTS, CaseDraft(pending.edit(rubric="Mine."), 1), "a")
    assert [open_draft(suite, EDITOR_DRAFTS, "c1", by).is_edited for by in "ab"] == [True, False]


def test_an_edit_that_empties_the_message_needs_the_kind_edge(suite, pending):
    with pytest.raises(InputError, match="edge"):
        curation.edit_case(suite, pending.edit(input=""), 1, "a")
    curation.edit_case(suite, pending.edit(input="", kind="edge"), 1, "a")


def test_erasure_reaches_the_editors_drafts(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "I am Zebediah"}]))
    case = get_case(suite, ok("cases", "regress", "a", "--went-wrong", "It was rude.")["id"]).case
    save_draft(suite, EDITOR_DRAFTS, CaseDraft(case.edit(rubric="Greets."), 1, "Zebediah"), "a")
    ok("logs", "erase", "a")
    assert b"zebediah" not in everything_stored(suite)
