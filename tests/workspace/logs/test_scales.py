"""A score's scale comes from its values, its name or the person, and is never a blind guess."""

import pytest
import streamlit
from streamlit.testing.v1 import AppTest

from evalcore.core.settings import APP_FOLDER
from evalcore.ui import jobs
from evalcore.workspace.logs.readers.feedback import STARS
from tests.support.jobs import perform
from tests.support.shell import evalcore, ok
from tests.workspace.logs.exports import ISO
from tests.workspace.logs.table_files import as_csv, reader, saved


def rated(name, *scores):
    return [{"input": f"Question {n}", name: score} for n, score in enumerate(scores)]


def traced(name, *scores):
    trace = {"timestamp": ISO, "bookmarked": False, "input": "Hi"}
    return [trace | {"id": str(n), name: [score]} for n, score in enumerate(scores)]


def score(trace, value, **fields):
    kind = {"name": "rating", "source": "API", "dataType": "NUMERIC"}
    return kind | {"traceId": trace, "value": value} | fields


def stored_feedback():
    return [log["feedback"] for log in ok("logs", "list")]


@pytest.mark.parametrize("rows", [rated, traced])
@pytest.mark.parametrize(
    ("name", "scores", "feedback"),
    [
        ("stars", [1, 1], "negative"),
        ("stars", [1] * 60, "negative"),
        ("stars", [1, 0.2], "positive"),
        ("thumbs", [1, 1], "positive"),
        ("liked", [1], "positive"),
        ("vote", [1], "positive"),
        ("user_feedback", [1], "positive"),
        ("feedback", [1, 0], "positive"),
        ("feedback", [1, -1], "positive"),
        ("feedback", [True, True], "positive"),
        ("feedback", [1, False], "positive"),
        ("feedback", [1, "down"], "positive"),
        ("rating", [1, 0], "positive"),
        ("rating", [1, -1], "positive"),
        ("rating", [1, 2], "negative"),
    ],
)
def test_a_name_or_another_score_settles_what_a_1_means(rows, name, scores, feedback):
    first, *_ = reader(rows(name, *scores), "a.csv")
    assert first.feedback == feedback


@pytest.mark.parametrize("rows", [rated, traced])
@pytest.mark.parametrize(("scale", "feedback"), [("1-5", "negative"), ("0-1", "positive")])
@pytest.mark.parametrize("name", ["rating", "feedback"])
def test_ratings_of_only_1_are_refused_until_the_scale_is_stated(rows, name, scale, feedback):
    files = saved([{"input": "Hi"}], "plain.csv"), saved(rows(name, 1, 1))
    done = evalcore("logs", "import", *files)
    assert done.code == 2
    assert "--scale 1-5" in done.err
    assert stored_feedback() == []
    ok("logs", "import", *files, "--scale", scale)
    assert stored_feedback() == [None, feedback, feedback]


def test_a_thumbs_up_column_of_only_1_needs_no_scale():
    ok("logs", "import", saved(rated("thumbs_up", 1)), "--map", "feedback=thumbs_up")
    assert stored_feedback() == ["positive"]


def test_a_stated_scale_corrects_a_guess_and_leaves_thumbs_alone():
    files = saved(rated("rating", 2, 3, 4)), saved(rated("thumbs", 1), "b.csv")
    ok("logs", "import", *files, "--scale", "1-4")
    assert stored_feedback() == ["negative", "positive", "positive", "positive"]


@pytest.mark.parametrize(
    ("scale", "reason"), [("1-4", "from 1 to 5"), ("5-1", "LOW-HIGH"), ("five", "LOW-HIGH")]
)
def test_a_scale_that_cannot_be_right_is_refused(scale, reason):
    assert reason in evalcore("logs", "import", saved(rated("rating", 1, 5)), "--scale", scale).err


def test_a_scale_may_show_only_in_another_file_of_the_same_traces():
    scores = saved([score("0", 1)], "b.jsonl"), saved([score("1", 5)], "c.jsonl")
    ok("logs", "import", saved(traced("toxicity", 0, 0)), *scores)
    assert stored_feedback() == ["negative", "positive"]


def test_a_boolean_score_needs_no_scale():
    scores = saved([score("0", 1, dataType="BOOLEAN")], "b.jsonl")
    ok("logs", "import", saved(traced("toxicity", 0)), scores)
    assert stored_feedback() == ["positive"]


@pytest.mark.parametrize(
    "rows",
    [
        rated("rating", 1),
        traced("rating", 1),
        [{"messages": [{"role": "user", "content": "Hi"}], "rating": 1}],
    ],
)
def test_the_import_page_asks_and_its_job_uses_the_answer(suite, monkeypatch, rows):
    started = []
    monkeypatch.setattr(jobs, "start", lambda app, job: started.append(job))
    streamlit.config.set_option("server.address", "127.0.0.1")
    app = AppTest.from_file(APP_FOLDER / "app.py", default_timeout=120)
    app.session_state["name"] = "tester"
    app.run().switch_page("pages/import_logs.py").run()
    app.file_uploader[0].upload("a.csv", as_csv(rows)).run()
    [question] = app.main.radio
    assert "best or the worst" in question.label
    question.set_value(STARS).run()
    next(button for button in app.button if button.label == "Import 1 file").click().run()
    perform(suite, started[0])
    assert stored_feedback() == ["negative"]
