"""What a person typed survives a reload and a colleague's change. Each `opened` is a reload."""

import pytest

from evalcore.workspace.audits import quarterly
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.queries import get_case, list_cases
from evalcore.workspace.review import queue
from evalcore.workspace.store.suites import suite_names
from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, in_dev

pytestmark = pytest.mark.model

SAID = "Where is my parcel?", "Reset my password"


def test_a_reviewer_sees_a_colleagues_change_before_approving_it(suite):
    add_cases(suite, in_dev(*SAID), approve=False)
    app = opened("review", **{"editor-open": True})
    named(app.text_area, "Rubric").set_value("Mine.").run()
    add_cases(suite, in_dev(SAID[0], source="Their source"), approve=False)
    named(app.button, "Approve").click().run()
    assert get_case(suite, "c1").status == "pending"
    assert "Their source" in html(app)
    named(app.button, "Approve").click().run()
    approved = get_case(suite, "c1").approved
    assert (approved.rubric, approved.source) == ("Mine.", "Their source")


def test_undo_shows_its_case_whatever_the_filter(suite):
    add_cases(suite, in_dev(SAID[0]) + in_dev(SAID[1], id="c2", kind="edge"), approve=False)
    queue.approve(suite, get_case(suite, "c1").case, 1, "tester")
    app = opened("review", queue="edge")
    named(app.selectbox, "Kind").set_value("edge").run()
    named(app.button, "Undo").click().run()
    assert SAID[0] in html(app)
    named(app.button, "Approve").click().run()
    assert SAID[1] in html(app)


def test_a_link_to_a_decided_case_puts_no_other_one_key_from_approval(suite):
    add_cases(suite, in_dev(*SAID), approve=False)
    queue.reject(suite, "c2", None, "b", "No.")
    app = opened("review", {"case": "c2"})
    assert [button.label for button in app.button] == ["Next case"]


def test_a_correction_survives_back_and_a_reload(suite):
    add_cases(suite, in_dev(SAID[0]))
    quarterly.start_audit(suite, "tester")
    app = opened("quarterly")
    named(app.button, "Correct").click().run()
    named(app.text_area, "Rubric").set_value("Corrected.").run()
    named(app.segmented_control, "Is the expected").set_value("No").run()
    named(app.button, "Back").click().run()
    app = opened("quarterly")
    named(app.button, "Correct").click().run()
    named(app.button, "Save the correction").click().run()
    assert get_case(suite, "c1").approved.rubric == "Corrected."


def test_a_new_case_survives_a_reload_with_a_field_that_cannot_be_read(suite):
    app = opened("write")
    next(each for each in app.toggle if each.key.endswith("input-fields")).set_value(True).run()
    named(app.text_area, "The person's message").set_value("a: b: c").run()
    named(app.text_area, "Rubric").set_value("Mine.").run()
    app = opened("write")
    named(app.button, "Save for review").click().run()
    assert [(e.case.input, e.case.rubric) for e in list_cases(suite)] == [("a: b: c", "Mine.")]
    assert named(app.text_area, "Rubric").value == ""


def test_a_form_keeps_what_was_typed_and_reverts_no_colleagues_setting(suite):
    named(opened("settings").text_input, "What this suite").set_value("Mine").run()
    app = opened("settings")
    suite.configure("b", default_rubric="Theirs.")
    named(app.button, "Save").click().run()
    assert (suite.profile().description, suite.profile().default_rubric) == ("Mine", "Theirs.")


def test_a_draft_is_not_shown_to_someone_else(suite):
    named(opened("write").text_area, "Rubric").set_value("Mine.").run()
    assert named(opened("write", name="other").text_area, "Rubric").value == ""


def test_edits_to_a_case_that_a_colleague_retired_are_kept(suite):
    add_cases(suite, in_dev(SAID[0]))
    app = opened("cases")
    app.session_state["tabs-c1"] = "Edit"
    named(app.run().text_area, "Rubric").set_value("Mine.")
    curation.retire(suite, "c1", "b")
    assert "Your unsaved edits are kept" in html(app.run())


def test_an_unknown_suite_is_a_message_and_has_no_form(suite):
    app = opened("write", {"suite": "typo"})
    assert "There is no suite named “typo”" in html(app)
    assert not app.button
    assert suite_names(suite.workspace) == ["default"]
