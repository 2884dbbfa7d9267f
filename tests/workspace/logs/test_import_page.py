"""The import page's mapping form."""

import streamlit
from streamlit.testing.v1 import AppTest

from evalcore.core.settings import APP_FOLDER
from evalcore.ui import jobs
from evalcore.workspace.logs.search import find_logs
from tests.workspace.logs.table_files import as_csv


def test_a_guessed_column_can_be_cleared(suite, monkeypatch):
    started = []
    monkeypatch.setattr(jobs, "start", lambda app, job: started.append(job))
    streamlit.config.set_option("server.address", "127.0.0.1")
    app = AppTest.from_file(APP_FOLDER / "app.py", default_timeout=120)
    app.session_state["name"] = "tester"
    app.run().switch_page("pages/import_logs.py").run()
    app.file_uploader[0].upload("a.csv", as_csv([{"question": "Hi", "answer": "Hello"}])).run()
    answer = next(box for box in app.selectbox if box.label == "The answer")
    assert answer.value == "answer"
    assert answer.options[0] == "(none)"
    answer.set_value("").run()
    next(button for button in app.button if button.label == "Import 1 file").click().run()
    started[0]()
    (stored,) = find_logs(suite)
    assert stored.log.output is None
    assert stored.log.extra == {"answer": "Hello"}
