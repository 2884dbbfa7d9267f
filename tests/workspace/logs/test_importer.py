import hashlib
import subprocess
import sys

import pytest
from sqlalchemy import func, select

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.logs import bulk_insert
from evalcore.workspace.logs.importer import import_logs, list_imports
from evalcore.workspace.logs.search import count_logs
from evalcore.workspace.logs.undo import undo_import
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.tables import CaseRow, EventRow, LogRow, SuiteRow, TopicRow
from evalcore.workspace.store.workspace import Workspace
from tests.support.shell import evalcore, ok
from tests.workspace.logs.table_files import as_lines, reader, saved

ROWS = [{"input": f"Question {number}"} for number in range(5)]
PLANTED = [
    *("kim.lee@example.com", "+44 20 7946 0958", "4111 1111 1111 1111", "5555555555554444"),
    *("DE89370400440532013000", "sk-" + "proj-a1B2" * 4),
]
KILLED_HALFWAY = """
import os, signal
from pathlib import Path
from evalcore.formats.tables.table import Table
from evalcore.workspace.logs import bulk_insert, importer
from evalcore.workspace.logs.readers import reader
from evalcore.workspace.store.suites import Workspace, open_store
bulk_insert.ROWS_AT_ONCE = 2
die = lambda *progress: os.kill(os.getpid(), signal.SIGKILL)
source = reader.LogReader(Table(Path("a.jsonl")))
importer.import_logs(open_store(Workspace()), [source], "kim", die)
"""


def column(suite, what):
    with suite.reading() as session:
        return session.scalars(select(what)).all()


def test_no_planted_personal_data_reaches_the_workspace_or_the_report(suite):
    def row(text):
        call = {
            "role": "assistant",
            "content": text,
            "tool_calls": [{"arguments": f'"a\\n{text}"'}],
        }
        fields = ("id", "input", "output", "error", "model", "conversation_id", "note")
        return dict.fromkeys(fields, text) | {
            "history": [
                {"role": "system", "content": text},
                {"role": "user", "content": text},
                call,
            ],
            "context": [{"page": f"See {text}."}],
            "metadata": {text: [text], "user_id": "kim-the-user", "again": "kim-the-user"},
            "headers": '{"user": "kim-the-user"}',
            "card": 5555555555554444,
            text: "a column's name",
        }

    broken = [{"input": "a", "timestamp": f"a time for {text}"} for text in PLANTED]
    done = evalcore("logs", "import", saved([*map(row, PLANTED), *broken], PLANTED[0]), "--json")
    assert (done.json["imported"], len(done.json["rejected"])) == (len(PLANTED), len(PLANTED))
    files = [path.read_bytes() for path in suite.folder.rglob("*") if path.is_file()]
    everything = b"".join([*files, done.out.encode()]).lower()
    assert b"see [email]." in everything
    for text in [*PLANTED, "kim-the-user"]:
        assert text.lower().encode() not in everything
        assert hashlib.sha256(text.encode()).hexdigest()[:16].encode() not in everything
    assert set(column(suite, LogRow.user)) == {
        KeyedHash.of_workspace(suite.workspace).of_user("kim-the-user")
    }


def test_no_stored_hash_depends_on_the_personal_data(suite):
    found = []
    for name, card, member in [("a", PLANTED[2], "M-1"), ("b", PLANTED[3], "M-2")]:
        own = open_store(suite.workspace, name)
        source = reader([{"input": f"{card} of {member}"}])
        import_logs(own, [source], "kim", redactor=Redactor({"member": r"M-\d"}))
        import_logs(own, [reader([{"input": f"Only {card}"}])], "kim")
    for hashes in (LogRow.id, LogRow.fingerprint, LogRow.conversation):
        found.append(len(set(column(suite, hashes))))
    assert found == [2, 2, 2]
    assert len(set(column(suite, LogRow.identity))) == 3  # Only the keyed one knows the member.


def test_user_hashes_are_keyed_and_everything_else_is_alike_in_every_workspace(suite):
    other = open_store(Workspace("other"))
    for each in (suite, other):
        import_logs(each, [reader([{"input": "a", "user_id": "u1"}])], "kim", redactor=None)
    assert (
        column(suite, LogRow.user)
        == [KeyedHash.of_workspace(suite.workspace).of_user("u1")]
        != column(other, LogRow.user)
    )
    assert (suite.folder / "hash.key").stat().st_mode & 0o777 == 0o600
    for alike in (LogRow.id, LogRow.fingerprint):
        assert column(suite, alike) == column(other, alike)


@pytest.mark.parametrize("first", [None, Redactor(), Redactor({"member": r"M-\d+"})])
def test_a_file_imported_again_adds_nothing_under_any_redaction(suite, first):
    rows = [{"input": f"I am {name}@example.com, M-{len(name)}"} for name in ("kim", "lee", "kim")]
    rows += [{"id": f"{name}@example.com", "input": "Hi"} for name in ("kim", "lee")]
    assert import_logs(suite, [reader(rows)], "kim", redactor=first).imported == 5
    assert len(set(column(suite, LogRow.id))) == 5
    for second in (None, Redactor()):
        report = import_logs(suite, [reader(rows)], "kim", redactor=second)
        assert (report.imported, report.already_present) == (0, 5)
    assert [each.logs for each in list_imports(suite)] == [5]


def test_an_id_with_other_content_is_another_log(suite):
    rows = [{"id": "1", "input": text} for text in ("a", "b", "a")]
    report = import_logs(suite, [reader(rows)], "kim")
    assert (report.imported, report.already_present) == (2, 1)


def test_the_command_takes_a_teams_patterns_and_no_redact(tmp_path):
    (tmp_path / "evalcore.toml").write_text("[redaction.patterns]\nmember = 'M-\\d+'\n")
    ok("logs", "import", saved([{"input": f"M-12 {PLANTED[0]}"}]))
    ok("logs", "import", saved([{"input": f"M-13 {PLANTED[0]}"}]), "--no-redact")
    assert [log["input"] for log in ok("logs", "list")] == [
        "[MEMBER] [EMAIL]",
        f"M-13 {PLANTED[0]}",
    ]


def test_a_killed_import_shows_nothing_and_is_finished_by_running_it_again(suite):
    saved(ROWS)
    assert subprocess.run([sys.executable, "-c", KILLED_HALFWAY], check=False).returncode == -9
    assert column(suite, func.count(LogRow.key)) != [0]
    assert (count_logs(suite), list_imports(suite)) == (0, [])
    assert ok("logs", "import", "a.jsonl")["imported"] == 5
    assert column(suite, func.count(LogRow.key)) == [5]


def test_others_can_write_during_an_import_and_a_cancelled_one_leaves_nothing(suite, monkeypatch):
    def cancel(step, done, total):
        shown = count_logs(suite)
        with suite.writing() as session:
            suite.row(session).name = f"{shown} shown of {done}"
        if done > 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(bulk_insert, "ROWS_AT_ONCE", 2)
    with pytest.raises(KeyboardInterrupt):
        import_logs(suite, [reader(as_lines(ROWS))], "kim", cancel)
    assert (column(suite, SuiteRow.name), column(suite, LogRow.key)) == (["0 shown of 4"], [])


def test_undoing_an_import_removes_its_logs_and_keeps_their_cases(suite):
    import_logs(suite, [reader(ROWS[:1], "a.csv")], "kim")
    import_logs(suite, [reader(ROWS)], "lee")
    with suite.writing() as session:
        logs = session.scalars(select(LogRow).order_by(LogRow.key)).all()
        for number, members in enumerate([logs[:2], logs[2:]]):
            fields = {"name": str(number), "theme": "", "size": len(members), "centre": b""}
            topic = TopicRow(suite_key=suite.key, id=number, **fields)
            for log in members:
                log.topic = topic
        case = new_row(suite, Case(id="a", input="Question 2"), "kim", "Typical.", 0)
        case.log_key = logs[2].key
        session.add(case)
    newest, oldest = list_imports(suite)
    assert (newest.file, newest.by, newest.logs) == ("a.jsonl", "lee", 4)
    with pytest.raises(InputError, match="no import"):
        undo_import(open_store(suite.workspace, "other"), newest.key, "kim")
    assert ok("logs", "undo", newest.key) == {"removed": 4}
    assert [each["key"] for each in ok("logs", "imports")] == [oldest.key]
    assert (column(suite, TopicRow.size), column(suite, CaseRow.log_key)) == ([1], [None])
    assert column(suite, EventRow.action) == ["undid an import"]
    assert import_logs(suite, [reader(ROWS)], "lee").imported == 4


@pytest.mark.parametrize("changed", [{}, {"feedback": "bad"}])
def test_erased_rows_are_not_counted_as_present(changed):
    rows = [{"id": "a", "input": "My tortoise is called Zanzibar"}, {"id": "b", "input": "Hello"}]
    ok("logs", "import", saved(rows))
    ok("logs", "erase", "a")
    report = ok("logs", "import", saved([rows[0] | changed, rows[1]]))
    assert (report["imported"], report["already_present"], report["erased"]) == (0, 1, 1)
