"""An import that puts approved cases in one conversation joins their families."""

import pytest
from sqlalchemy import select

from evalcore.workspace.cases.queries import history
from evalcore.workspace.store.tables import CaseRow, LinkRow, LogRow
from tests.support.jobs import importing, perform
from tests.support.sets import add_cases, written
from tests.support.shell import ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]

QUESTIONS = {"a": "Where is my parcel now?", "b": "Reset my password", "c": "Do you sell helmets?"}


def logs(chats):
    rows = [
        {"id": name, "input": said, "zzz": chat}
        for (name, said), chat in zip(QUESTIONS.items(), chats, strict=True)
    ]
    return written("logs.json", rows)


def import_chats(chats):
    return ok("logs", "import", logs(chats), "--map", "conversation=zzz")


def approve_on(suite, *splits):
    cases = [
        {"id": name, "input": said, "split": split, "rubric": "Helps."}
        for (name, said), split in zip(QUESTIONS.items(), splits, strict=True)
    ]
    add_cases(suite, cases)
    with suite.writing() as session:
        for row in session.scalars(select(CaseRow)).all():
            log = session.scalars(select(LogRow).filter_by(id=row.id)).one()
            row.log_key, row.conversation = log.key, log.conversation


def placed(suite):
    with suite.reading() as session:
        found = select(CaseRow.family, CaseRow.split).order_by(CaseRow.id)
        return [tuple(row) for row in session.execute(found)]


@pytest.mark.parametrize(
    ("first", "second", "side"),
    [("holdout", "dev", "dev"), ("dev", "holdout", "dev"), ("holdout", "holdout", "holdout")],
)
def test_a_conversation_that_is_mapped_late_makes_one_family(suite, first, second, side):
    ok("logs", "import", logs("xxy"))
    approve_on(suite, first, second, "holdout")
    import_chats("xxy")
    assert placed(suite) == [("a", side), ("a", side), ("c", "holdout")]


def test_a_move_to_dev_is_reported_and_recorded_once(suite):
    ok("logs", "import", logs("xxy"))
    approve_on(suite, "holdout", "dev", "holdout")
    assert import_chats("xxy")["warnings"][0].endswith("dev case: 1 held-out case.")
    assert import_chats("xxy")["warnings"] == []
    assert [each.what for each in history(suite, "a")].count("moved to dev") == 1
    with suite.reading() as session:
        assert session.scalars(select(LinkRow.reason)).all() == ["same conversation"]


def test_the_apps_import_joins_families_too(suite):
    ok("logs", "import", logs("xxy"))
    approve_on(suite, "holdout", "dev", "holdout")
    content = logs("xxy").read_bytes()
    perform(suite, importing(suite, content, name="logs.json", mapping={"conversation": "zzz"}))
    assert placed(suite)[:2] == [("a", "dev"), ("a", "dev")]


def test_an_undo_that_brings_back_a_shared_conversation_joins_its_families(suite):
    import_chats("xxy")
    import_chats("uvw")
    approve_on(suite, "holdout", "dev", "holdout")
    ok("logs", "undo", 2)
    assert placed(suite) == [("a", "dev"), ("a", "dev"), ("c", "holdout")]
