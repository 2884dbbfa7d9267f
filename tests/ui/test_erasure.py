"""Erasing and renaming in the app."""

import pytest

from evalcore.workspace.cases.queries import get_case
from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

SAID = "Where is my parcel?"


@pytest.fixture
def previewing(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": SAID, "user": "u-17"}]))
    add_cases(suite, [{"id": "typed", "input": SAID}], approve=False)
    app = opened("settings")
    return named(app.text_input, "Their user id").set_value("u-17").run()


def test_a_click_erases_nothing_that_the_preview_did_not_show(suite, previewing):
    case = ok("cases", "cut", "a")["id"]
    named(previewing.button, "Erase for good").click().run()
    assert "Nothing was erased" in html(previewing)
    assert f"The case {case}. It was made from the log a." in html(previewing)
    named(previewing.button, "Erase for good").click().run()
    assert "Erased 1 log and 1 case" in html(previewing)


def test_a_case_with_the_same_message_can_be_erased_too(suite, previewing):
    named(previewing.multiselect, "Also erase these cases").set_value(["typed"]).run()
    named(previewing.button, "Erase for good").click().run()
    assert get_case(suite, "erased-1").case.input == "[erased]"


def test_a_case_is_renamed_on_its_page(suite):
    add_cases(suite, [{"id": "ines-duarte-01", "input": SAID}], approve=False)
    app = opened("cases", {"case": "ines-duarte-01"})
    named(app.text_input, "New id").set_value("parcel").run()
    named(app.button, "Rename the case").click().run()
    assert "The case is now parcel." in html(app)
    assert get_case(suite, "parcel").case.input == SAID
