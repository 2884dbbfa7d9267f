import pytest

from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, in_dev


@pytest.mark.model
def test_the_page_names_what_is_left_out(suite):
    held = {"id": "held", "input": "A secret", "split": "holdout", "expected_passages": ["a"]}
    add_cases(suite, [*in_dev("Where is my parcel?", "Reset it", expected_passages=["a"]), held])
    app = opened("export")
    named(app.segmented_control, "Format").set_value("promptfoo").run()
    assert "“retrieval” is left out of 2 cases (c1, c2)" in html(app)
    assert named(app.get("download_button"), "Download 2 cases")
