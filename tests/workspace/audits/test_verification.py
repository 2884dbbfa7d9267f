import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import update

from evalcore.core.errors import InputError
from evalcore.core.settings import Settings
from evalcore.workspace.activity import activity, people
from evalcore.workspace.audits import quarterly
from evalcore.workspace.audits.display import why_chosen
from evalcore.workspace.audits.quarterly_record import html_report, preview_record, sign_off
from evalcore.workspace.cases import curation, records
from evalcore.workspace.cases.drafts import CaseDraft, ConflictError, open_draft
from evalcore.workspace.cases.queries import approved_cases, get_case, history
from evalcore.workspace.store.tables import AuditRow
from tests.support.sets import SAMPLE_CASES, add_cases, written
from tests.support.shell import ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]

LONG_AGO = datetime.now(UTC).replace(microsecond=0) - timedelta(days=100)


@pytest.fixture
def aged(either_database, suite, monkeypatch):
    """The sample cases, approved 100 days ago. The last is past its review date."""
    overdue = SAMPLE_CASES[-1] | {
        "review_by": "2020-01-01",
        "split": "dev",
        "input": "<b>Bold</b>?",
    }
    with monkeypatch.context() as earlier:
        earlier.setattr(records, "now", lambda: LONG_AGO)
        add_cases(suite, [*SAMPLE_CASES[:-1], overdue])
    return suite


def correction(check, faults=("answer",), **fields):
    return CaseDraft(check.case.edit(**fields), check.revision, faults=faults)


def confirm_the_rest(suite):
    seen = []
    while check := quarterly.next_case(suite, "auditor"):
        quarterly.confirm(suite, check, "auditor")
        seen.append(check)
    return seen


def test_an_audit_from_the_draw_to_the_signed_record(aged):
    assert ok("status")["quarterly_audit"]["is_due"]
    quarterly.start_audit(aged, "auditor")
    overdue = quarterly.next_case(aged, "auditor")
    assert overdue.case.id == SAMPLE_CASES[-1]["id"]
    assert why_chosen(overdue) == "Its review date, 2020-01-01, has passed."
    quarterly.correct(aged, correction(overdue, expected_contains=["corrected"]), "auditor")
    quarterly.retire(
        aged, quarterly.next_case(aged, "auditor"), "auditor", ["input"], "Nobody asks."
    )
    assert ok("status")["open_audit"] == {"left": 38}
    with pytest.raises(InputError, match="38 cases must still be checked"):
        sign_off(aged, "auditor")
    seen = confirm_the_rest(aged)
    assert len({check.case.category for check in seen}) == 9
    assert len(ok("holdout", "looks")) >= sum(check.held_out for check in seen) > 0
    number = sign_off(aged, "auditor", "Sound.")

    page = html_report(aged, number)
    assert "5.0% (2 of 40;" in page
    assert "<ins>corrected</ins>" in page
    assert "&lt;b&gt;Bold" in page
    assert not any(word in page for word in ("<script", "src=", "href="))
    assert not any(case.id in page for case in approved_cases(aged, "holdout"))
    curation.edit_case(aged, get_case(aged, overdue.case.id).case.edit(input="Later"), 2, "r")
    ok("audit", "record", "--out", "audit.html")
    assert Path("audit.html").read_text("utf-8") == page
    assert not ok("status")["quarterly_audit"]["is_due"]

    ok("export", "out")
    ledger = json.loads(Path("out/manifest.json").read_bytes())["ledger"]
    (signed,) = ledger["audits"]
    assert (signed["checked"], signed["corrected"], signed["retired"]) == (40, 1, 1)
    assert signed["record_hash"] in page
    assert (
        ledger["cases"][seen[0].case.id]["verified_at"]
        > ledger["cases"][seen[0].case.id]["approved_at"]
    )
    ok("cases", "import", "out", "--suite", "copy")
    ok("export", "copy", "--suite", "copy")
    assert json.loads(Path("copy/manifest.json").read_bytes())["ledger"] == ledger


def test_the_next_audit_takes_the_cases_that_the_last_one_left(aged):
    audited = set()
    for _ in range(2):
        quarterly.start_audit(aged, "auditor", 40)
        audited |= {check.case.id for check in confirm_the_rest(aged)}
        sign_off(aged, "auditor")
    assert len(audited) == len(SAMPLE_CASES)


def test_a_confirmation_can_be_undone(aged):
    quarterly.start_audit(aged, "auditor")
    first = quarterly.next_case(aged, "auditor")
    quarterly.confirm(aged, first, "auditor")
    quarterly.undo(aged, "auditor")
    assert quarterly.next_case(aged, "auditor") == first


def test_the_activity_says_who_did_what_without_naming_held_out_cases(aged):
    ok("versions", "freeze", "Q4")
    deeds = activity(aged)
    assert (deeds[0].action, deeds[0].subject) == ("froze a version", "Q4")
    assert people(aged)["approver"] == len(activity(aged, "approver")) == len(SAMPLE_CASES)
    assert not {case.id for case in approved_cases(aged, "holdout")} & {d.subject for d in deeds}


def test_two_auditors_get_different_cases_and_notes_survive(aged):
    quarterly.start_audit(aged, "a")
    mine, theirs = (quarterly.next_case(aged, name) for name in "ab")
    quarterly.save_draft(aged, CaseDraft(mine.case, mine.revision, "Half a thought"), "a")
    assert mine.case.id != theirs.case.id
    assert quarterly.next_case(aged, "a").note == "Half a thought"


def test_a_correction_leaves_a_pending_change_waiting_on_top_of_it(aged):
    quarterly.start_audit(aged, "a")
    check = quarterly.next_case(aged, "a")
    add_cases(aged, [check.case.edit(rubric="Proposed.").to_json()], approve=False)
    quarterly.correct(aged, correction(check, source="Corrected"), "a")
    entry = get_case(aged, check.case.id)
    assert (entry.approved.source, entry.approved.rubric) == ("Corrected", None)
    assert (entry.status, entry.case.source, entry.case.rubric) == (
        "pending",
        "Corrected",
        "Proposed.",
    )


def test_an_answer_of_no_cannot_be_confirmed_and_a_correction_needs_its_cause(aged):
    quarterly.start_audit(aged, "a")
    check = quarterly.next_case(aged, "a")
    with pytest.raises(InputError, match="You answered no"):
        quarterly.confirm(aged, check, "a", ["answer"])
    with pytest.raises(InputError, match="Say what was wrong"):
        quarterly.correct(aged, correction(check, (), source="Corrected"), "a")


def test_a_correction_merges_with_a_colleagues_edit_and_is_approved_once_seen(aged):
    quarterly.start_audit(aged, "a")
    check = quarterly.next_case(aged, "a")
    curation.edit_case(aged, check.case.edit(rubric="Theirs."), check.revision, "b")
    with pytest.raises(ConflictError, match="Nothing is approved yet"):
        quarterly.correct(aged, correction(check, source="Mine"), "a")
    quarterly.correct(aged, open_draft(aged, quarterly.DRAFTS, check.case.id, "a").draft, "a")
    approved = get_case(aged, check.case.id).approved
    assert (approved.rubric, approved.source) == ("Theirs.", "Mine")


def test_retiring_an_audited_case_elsewhere_does_not_block_undo(aged):
    quarterly.start_audit(aged, "a")
    first = quarterly.next_case(aged, "a")
    quarterly.confirm(aged, first, "a")
    second = quarterly.next_case(aged, "a")
    quarterly.confirm(aged, second, "a")
    curation.retire(aged, first.case.id, "a", "The feature is gone.")
    quarterly.undo(aged, "a")
    assert quarterly.next_case(aged, "a").case.id == second.case.id


def test_a_case_is_not_confirmed_over_a_correction_that_is_begun(aged):
    quarterly.start_audit(aged, "auditor")
    check = quarterly.next_case(aged, "auditor")
    begun = CaseDraft(check.case.edit(rubric="Half done"), check.revision)
    quarterly.save_draft(aged, begun, "auditor")
    with pytest.raises(InputError, match="Save it or discard it"):
        quarterly.confirm(aged, check, "auditor")
    quarterly.discard_correction(aged, check.case.id, "auditor")
    quarterly.confirm(aged, check, "auditor")
    assert begun.case in [event.case for event in history(aged, check.case.id)]


def test_the_record_is_shown_unsigned_and_reports_on_another_tools_judge_only_by_name(aged):
    row = {"id": "1", "input": "Sum?", "output": "4", "judge_verdict": "pass", "label": "pass"}
    ok("verdicts", "import", written("v.json", [row]), "--name", "theirs")
    ok("audit", "label", "theirs", "v.json", "--reviewer", "r")
    quarterly.start_audit(aged, "auditor")
    confirm_the_rest(aged)
    draft = preview_record(aged, "auditor", "", None, Settings())
    assert ("Not yet signed" in draft, "theirs" in draft) == (True, False)
    assert "Planted faults that its checks catch" in draft
    assert ok("versions", "list") == []
    assert "another tool&#39;s judge" in html_report(aged, sign_off(aged, "auditor", "", "theirs"))


def test_the_record_says_that_a_criterion_is_newer_than_the_verdicts(aged):
    row = {"id": "1", "input": "Sum?", "output": "4", "judge_verdict": "pass", "label": "pass"}
    ok("verdicts", "import", written("v.json", [row]), "--name", "theirs")
    ok("audit", "label", "theirs", "v.json", "--reviewer", "r")
    with aged.writing() as session:
        session.execute(update(AuditRow).values(at=LONG_AGO))
    quarterly.start_audit(aged, "auditor")
    confirm_the_rest(aged)
    assert "has changed since" not in preview_record(aged, "auditor", "", "theirs", Settings())
    ok("criteria", "set", "Polite", "--rubric", "It is polite.", "--reviewer", "r")
    assert "has changed since" in preview_record(aged, "auditor", "", "theirs", Settings())
