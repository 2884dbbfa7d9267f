"""Pages run with AppTest, without a browser."""

from streamlit.testing.v1 import AppTest

from evalcore.core.settings import APP_FOLDER

FOLDS = "Message, category and kind", "More checks, tags and source"
UNFOLDED = {f"fold-{label}-False": True for label in FOLDS}


def opened(name, query=None, /, **state):
    app = AppTest.from_file(APP_FOLDER / "app.py", default_timeout=120)
    for key, value in ({"name": "tester"} | state).items():
        app.session_state[key] = value
    app.run()
    if name != "overview":
        app.switch_page(f"pages/{name}.py").run()
    if query:
        app.query_params.update(query)
        app.run()
    assert not app.exception
    return app


def html(app):
    return " ".join(element.proto.body for element in app.get("html"))


def named(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))
