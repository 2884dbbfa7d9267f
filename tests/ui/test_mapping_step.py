"""The step in which a person maps a file's columns to fields."""

from tests.formats.test_column_mapper import RAGAS, verdicts
from tests.support.pages import named, opened


def test_verdicts_are_mapped_in_the_app(suite):
    app = opened("label")
    app.file_uploader[0].upload("m.csv", RAGAS.encode()).run()
    assert named(app.selectbox, "Answer").value == "response"
    named(app.selectbox, "Judge score").set_value("faithfulness").run()
    named(app.number_input, "Lowest score").set_value(0.5).run()
    named(app.button, "Import the verdicts").click().run()
    assert verdicts(suite)["Abroad?"].verdict == "fail"
