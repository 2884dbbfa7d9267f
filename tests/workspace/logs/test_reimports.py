"""A log that comes again, and undoing either of its imports."""

import json
from pathlib import Path

import pytest

from evalcore.core.errors import InputError
from evalcore.jobs import manager, worker
from evalcore.jobs.manager import JobResult
from evalcore.workspace.logs.search import count_logs, find_logs
from evalcore.workspace.privacy.hashes import KeyedHash
from tests.support.jobs import importing, queue
from tests.support.sets import written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")

A = {"id": "a", "input": "Where is my parcel?", "output": "On its way."}
B = {"id": "b", "input": "Reset my password", "output": "Done."}


def imported(*rows, options=()):
    return ok("logs", "import", written("logs.json", list(rows)), *options)


def listed(field="id"):
    return [log[field] for log in ok("logs", "list")]


def test_late_feedback_updates_the_log():
    imported(A, B)
    report = imported(A | {"feedback": "thumbs_down"}, B)
    assert (report["imported"], report["already_present"], report["updated"]) == (0, 2, 1)
    assert listed("feedback") == ["negative", None]
    assert imported(A | {"feedback": "thumbs_down"}, B)["updated"] == 0


def test_more_logs_than_one_statement_takes_are_all_updated(monkeypatch):
    monkeypatch.setattr("evalcore.workspace.store.database.KEYS_AT_ONCE", 2)
    rows = [A | {"id": str(number)} for number in range(5)]
    imported(*rows)
    imported(*(row | {"feedback": "thumbs_down"} for row in rows))
    assert listed("feedback") == ["negative"] * 5


def test_a_copy_with_fewer_columns_blanks_nothing():
    imported(A | {"feedback": "thumbs_up", "timestamp": "2026-01-13T10:00:00Z"})
    imported({"id": "a", "input": A["input"], "feedback": "thumbs_down"})
    (log,) = ok("logs", "list")
    assert (log["output"], log["feedback"]) == ("On its way.", "negative")
    assert log["timestamp"] == "2026-01-13T10:00:00Z"


def test_the_last_event_of_a_file_stands_however_often_it_is_imported():
    events = A | {"feedback": "thumbs_up"}, B, A | {"feedback": "thumbs_down"}
    assert imported(*events)["imported"] == 2
    assert imported(*events)["updated"] == 0
    assert listed("feedback") == ["negative", None]


@pytest.mark.parametrize("row", [A, {"input": A["input"]}])
def test_a_user_column_that_is_mapped_late_is_kept(suite, row):
    imported(row | {"who": "kim-1"})
    assert imported(row | {"who": "kim-1"}, options=["--map", "user=who"])["updated"] == 1
    assert find_logs(suite)[0].log.extra == {}
    assert ok("logs", "erase", "--user", "kim-1")["logs"] == 1


def test_the_latest_value_of_an_unmapped_column_stands(suite):
    imported(A | {"note": "pending", "plan": "pro"})
    assert imported(A | {"note": "angry", "plan": ""})["updated"] == 1
    assert find_logs(suite)[0].log.extra == {"note": "angry", "plan": "pro"}
    ok("logs", "undo", 2)
    assert find_logs(suite)[0].log.extra == {"note": "pending", "plan": "pro"}


def test_an_unmapped_column_that_is_only_redacted_otherwise_stays(suite):
    row = A | {"note": "Write to kim@example.com"}
    imported(row)
    assert imported(row, options=["--no-redact"])["updated"] == 0
    assert find_logs(suite)[0].log.extra == {"note": "Write to [EMAIL]"}


def test_an_answer_that_is_mapped_late_can_be_searched():
    imported({"id": "a", "input": "Hi", "zzz": "Good morrow"}, options=["--map", "output="])
    imported({"id": "a", "input": "Hi", "zzz": "Good morrow"}, options=["--map", "output=zzz"])
    assert [log["id"] for log in ok("logs", "list", "--search", "morrow")] == ["a"]


@pytest.mark.parametrize("change", [{"input": "Cancel it"}, {"output": "Lost."}])
def test_the_same_id_with_other_words_is_kept_beside_it_with_a_warning(change):
    imported(A)
    report = imported(A | change)
    assert (report["imported"], listed()) == (1, ["a", "a"])
    assert report["warnings"][0].endswith("both are kept: a.")


def turns(*texts):
    roles = ("user", "assistant")
    return [{"role": roles[place % 2], "content": text} for place, text in enumerate(texts)]


CANCEL = turns("Cancel order M-12", "Sure?")


@pytest.mark.parametrize(
    "other",
    [
        turns("Delete my account", "Sure?"),
        turns("Cancel order M-12", "Shall I refund it too?"),
        [*CANCEL, *turns("yes", "Sure?")],
    ],
)
def test_the_same_id_and_message_after_another_history_is_another_log(other):
    rows = [{"id": "1", "input": "yes", "history": history} for history in (CANCEL, other)]
    report = imported(*rows)
    assert report["imported"] == 2
    assert report["warnings"][0].endswith("both are kept: 1.")
    imported(rows[1] | {"feedback": "thumbs_down"})
    assert listed("feedback") == [None, "negative"]


@pytest.mark.parametrize(
    "reread",
    [
        [*turns("Hi", "Hello"), *CANCEL],
        turns("Cancel order M-12\n[image]", "Sure?"),
        turns("Cancel order [MEMBER]", "Sure?"),
        [CANCEL[0], {"role": "tool", "content": "Found."}, CANCEL[1]],
    ],
)
def test_a_history_that_is_only_read_differently_is_the_same_log(reread):
    imported(A | {"history": CANCEL})
    imported(A | {"history": reread, "feedback": "thumbs_down"})
    assert listed("feedback") == ["negative"]


@pytest.mark.parametrize("row", [A, {"input": A["input"]}])
@pytest.mark.parametrize("time", [{}, {"timestamp": "2026-01-13T10:00:00Z"}])
@pytest.mark.parametrize("erased", ["ann", "bob"])
def test_the_same_words_from_another_user_are_another_log(row, time, erased):
    rows = row | {"user": "ann"}, row | {"user": "bob"} | time
    assert [imported(each)["imported"] for each in rows * 2] == [1, 1, 0, 0]
    assert ok("logs", "erase", "--user", erased)["logs"] == 1
    assert len(listed()) == 1


def test_two_users_with_one_id_in_one_file_are_named_in_a_warning():
    report = imported(A | {"user": "ann"}, A | {"user": "bob"}, A | {"user": "bob"})
    assert (report["imported"], report["already_present"]) == (2, 1)
    assert report["warnings"][0].endswith("both are kept: a.")


def test_a_guessed_user_column_can_be_corrected():
    row = A | {"user": "agent-7", "who": "kim"}
    imported(row)
    assert imported(row, options=["--map", "user=who"])["imported"] == 0
    assert ok("logs", "erase", "--user", "kim")["logs"] == 1


def test_an_email_that_was_hashed_in_its_own_letter_case_is_the_same_user(monkeypatch):
    row = A | {"user": "Kim@Example.com"}
    with monkeypatch.context() as released:
        released.setattr(KeyedHash, "of_user", KeyedHash.of_user_as_typed)
        imported(row)
    assert imported(row)["imported"] == 0
    assert ok("logs", "erase", "--user", "kim@example.com")["logs"] == 1


def test_an_erased_log_with_a_tombstone_leaves_its_id_free_for_another_message():
    imported(A)
    ok("logs", "erase", "a")
    assert imported(B | {"id": "a"})["imported"] == 1


def test_undo_leaves_what_a_later_import_held():
    imported(A, B)
    imported(B)
    assert ok("logs", "undo", 1, "--dry-run") == {
        "pull": None,
        "labels": 0,
        "removed": 1,
        "kept": 1,
        "reverted": 0,
        "cases": 0,
    }
    ok("logs", "undo", 1)
    assert listed() == ["b"]
    assert (ok("logs", "undo", 2)["removed"], listed()) == (1, [])


def test_importing_a_file_twice_leaves_one_import_to_undo():
    imported(A)
    imported(A, B)
    imported(A, B)
    assert [each["key"] for each in ok("logs", "imports")] == [2, 1]


def test_undo_takes_back_an_update():
    imported(A)
    imported(A | {"feedback": "thumbs_down"})
    imported(A | {"feedback": "thumbs_down"}, B)
    ok("logs", "undo", 2)
    assert listed("feedback") == ["negative", None]
    assert "lose this import's updates: 1." in evalcore("logs", "undo", 3).out
    assert listed("feedback") == [None]


DOWN = {"feedback": "thumbs_down"}


def test_undo_takes_back_what_a_later_import_did_not_supply(suite):
    imported(A)
    imported(A | DOWN | {"note": "angry", "plan": "pro"})
    imported(A | {"plan": "pro"}, B)
    assert ok("logs", "undo", 2, "--dry-run")["reverted"] == 1
    ok("logs", "undo", 2)
    assert listed("feedback") == [None, None]
    assert find_logs(suite)[0].log.extra == {"plan": "pro"}


def test_undo_passes_an_update_to_the_next_import_that_supplied_it():
    imported(A)
    imported(A | DOWN)
    imported(A, B)
    imported(A | {"feedback": "thumbs_up"})
    ok("logs", "undo", 2)
    assert listed("feedback") == ["positive", None]
    ok("logs", "undo", 4)
    assert listed("feedback") == [None, None]


def test_a_log_that_outlives_its_import_loses_what_only_that_supplied():
    imported(A | DOWN | {"user": "kim"})
    imported(A, B)
    ok("logs", "undo", 1)
    assert listed("feedback") == [None, None]
    assert listed("output") == [A["output"], B["output"]]
    assert ok("logs", "erase", "--user", "kim")["logs"] == 1


def test_each_file_of_one_command_answers_for_its_own_updates():
    imported(A)
    ok("logs", "import", written("b.json", [A, B]), written("c.json", [A | DOWN]))
    ok("logs", "undo", 3)
    assert listed("feedback") == [None, None]


def test_what_an_import_supplied_is_gathered_from_all_its_batches(monkeypatch):
    monkeypatch.setattr("evalcore.workspace.logs.bulk_insert.ROWS_AT_ONCE", 1)
    imported(A)
    imported(A | DOWN)
    imported(A, A | DOWN, A, B)
    ok("logs", "undo", 2)
    assert listed("feedback") == ["negative", None]


def test_a_case_can_be_erased_by_a_user_who_was_mapped_late_and_undone():
    imported(A | {"who": "kim"})
    case = ok("cases", "regress", "a", "--went-wrong", "Rude")["id"]
    imported(A | {"who": "kim"}, options=["--map", "user=who"])
    ok("logs", "undo", 2)
    ok("logs", "undo", 1)
    assert ok("logs", "erase", "--user", "kim")["cases"] == [case]


@pytest.mark.parametrize(("answer", "left"), [(False, ["a"]), (True, [])])
def test_undo_asks_a_person_at_a_terminal(monkeypatch, answer, left):
    imported(A)
    assert ok("logs", "undo", 1, "--dry-run")["removed"] == 1
    monkeypatch.setattr("evalcore.cli.commands.logs.is_terminal", lambda: True)
    monkeypatch.setattr("evalcore.cli.commands.logs.confirm", lambda *_, **__: answer)
    ok("logs", "undo", 1)
    assert listed() == left


def test_a_file_that_fails_takes_the_files_before_it_along(suite):
    Path("bad.jsonl").write_bytes(b'{"input": "Hi"}\n' * 5000 + b'{"input": "caf\xe9"}\n')
    assert evalcore("logs", "import", written("a.json", [A]), "bad.jsonl").code == 2
    assert count_logs(suite) == 0


def import_job(suite, *files):
    contents = (json.dumps(rows).encode() for rows in files)
    return queue(suite, importing(suite, *contents, name="logs.json"))


def test_a_cancelled_import_keeps_no_log_of_any_of_its_files(suite):
    key, batches = import_job(suite, [A], [B]), []

    def cancel_in_the_second_file(*progress):
        batches.append(progress)
        if len(batches) == 2:
            manager.end_job(suite, key, "cancelled")

    with pytest.raises(InputError, match="cancelled"):
        worker.perform(suite, key, cancel_in_the_second_file)
    assert (count_logs(suite), ok("logs", "imports")) == (0, [])


def test_a_cancel_that_comes_after_the_logs_were_stored_says_so(suite):
    key = import_job(suite, [A])
    worker.perform(suite, key)
    manager.end_job(suite, key, "cancelled")
    message = "1 imported, 0 already present, 0 rejected. That is kept, and the steps after it were"
    message += " cancelled."
    assert manager.open_jobs(suite)[0].outcome == JobResult(message=message)


def test_a_lost_key_is_an_error_and_is_not_replaced(suite):
    imported(A)
    (suite.folder / "hash.key").unlink()
    assert "hash.key is missing" in evalcore("logs", "import", "logs.json").err
    assert not (suite.folder / "hash.key").exists()
