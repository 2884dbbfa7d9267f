from pathlib import Path

import pytest

from evalcore.workspace.audits import disagreements, labels
from tests.support.sets import everything_stored, exported, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")


NAME = "Zebulon Quaxworth"


def test_erasing_a_user_blanks_their_text_everywhere_and_leaves_a_record(suite, provider):
    said = f"Where has my parcel gone? It should say {NAME} on it."
    logs = [
        {"id": "a", "input": said, "output": f"Hello {NAME}", "user_id": "u1", "session_id": "s"},
        {
            "id": "b",
            "input": "And when?",
            "history": [{"role": "user", "content": said}],
            "session_id": "s",
        },
        {"id": "c", "input": "How do I reset my password?", "user_id": "u2"},
    ]
    ok("logs", "import", written("logs.json", logs))
    ok("topics", "build")
    case, other = (
        ok("cases", "regress", log, "--went-wrong", f"It misled {who}.")["id"]
        for log, who in (("a", NAME), ("c", "them"))
    )
    ok("cases", "approve", "--all", "--reviewer", "r")
    (variation,) = ok("cases", "vary", case, "--way", "noise")["proposed"]
    provider.script = lambda call: (
        {"reason": call.prompt, "verdict": "pass"} if call.model == "judge" else call.prompt
    )
    ok("run", "--target", "anthropic:bot", "--judge", "anthropic:judge")
    ok("audit", "sample", 1, "--size", 2)
    labels.label(suite, "1", case, "r", "fail", f"It is about {NAME}")
    labels.label(suite, "1", other, "r", "pass")
    disagreements.settle(suite, "1", case, "judge-wrong", "r")
    ok("audit", "try", 1, "--judge", "anthropic:judge", "--examples", 1)
    ok("audit", "adopt", 1)
    again = evalcore("run", "--target", "anthropic:bot", "--json").json
    assert (NAME in again["judge"]["prompt"], again["failed"]) == (True, 1)  # As it was settled.
    ok("export", "before")
    assert b"quaxworth" in everything_stored(suite)

    assert ok("logs", "erase", "--user", "u1", "--dry-run")["logs"] == 2
    reach = ok("logs", "erase", "--user", "u1", "--reason", "Request 17")
    assert (reach["cases"], reach["versions"]) == ([case, variation], [1])
    assert b"quaxworth" not in everything_stored(suite)
    assert b"request 17" in everything_stored(suite)
    assert [log["id"] for log in ok("logs", "list")] == ["c"]
    assert ok("logs", "import", "logs.json")["imported"] == 0
    assert len(ok("cases", "import", "before")["rejected"]) == 1
    ok("export", "before")
    assert b"quaxworth" not in everything_stored(suite)
    husk, _ = ok("cases", "list", "--status", "retired")
    assert (husk["id"], husk["input"]) == ("erased-1", "[erased]")
    assert "erased" in evalcore("cases", "restore", husk["id"], "--reviewer", "r").err
    ok("export", "after")
    ok("export", "old", "--version", 1)
    assert exported("after").keys() == {other}
    assert NAME not in Path("old/golden.json").read_text("utf-8")
    assert ok("compare", 1, 1)["a"]["passed"] == 2


def test_a_case_is_found_by_its_words_once_its_import_was_undone(suite):
    logs = written("logs.json", [{"id": "a", "input": f"I am {NAME}", "user_id": "u1"}])
    ok("logs", "import", logs)
    ok("cases", "regress", "a", "--went-wrong", "It was rude.")
    ok("logs", "undo", 1)
    ok("logs", "import", logs)
    assert len(ok("logs", "erase", "--user", "u1")["cases"]) == 1
    assert b"quaxworth" not in everything_stored(suite)


def test_undoing_an_import_does_not_let_an_erased_log_back_in(suite):
    logs = written("logs.json", [{"id": "a", "input": f"I am {NAME}"}, {"id": "b", "input": "Hi"}])
    ok("logs", "import", logs)
    ok("logs", "erase", "a")
    assert (ok("logs", "undo", 1)["removed"], ok("logs", "imports")) == (1, [])
    assert ok("logs", "import", logs)["imported"] == 1
    assert b"quaxworth" not in everything_stored(suite)
