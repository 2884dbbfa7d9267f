"""A held-out question is in no dev case's history. All examples are model-written."""

from pathlib import Path

import pytest
from sqlalchemy import update

from evalcore.core.cases import Case
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.store.tables import CaseRow, VersionRow
from tests.support.sets import add_cases, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

QUESTION = "How long does a refund take to reach my card?"


def history(*questions):
    answer = {"role": "assistant", "content": "Five days."}
    return [turn for each in questions for turn in ({"role": "user", "content": each}, answer)]


def held(said=QUESTION, *earlier):
    return in_dev(said, id="held", split="holdout", history=history(*earlier))


def showing(*questions):
    return in_dev("And do you sell bicycle helmets?", id="dev", history=history(*questions))


def split_of(suite):
    with suite.reading() as session:
        return session.query(CaseRow).filter_by(id="held").one().split


@pytest.mark.parametrize("order", ["held-out first", "dev first", "together"])
@pytest.mark.parametrize(
    ("hidden", "shown"),
    [
        (held(), showing(QUESTION)),
        (held(), showing("Which shops are open on Sundays?", QUESTION)),
        (held(), showing("how long will a refund take to reach my card")),
        (held(QUESTION, "My lamp arrived broken"), showing("Is parking free?", QUESTION)),
        (held("How long?", "I want a refund"), showing("I want a refund", "How long?")),
        (held("Any fees?"), showing("Any fees?")),
    ],
    ids=["first turn", "later turn", "reworded", "other conversation", "short follow-up", "short"],
)
def test_a_question_in_a_dev_history_is_not_held_out(suite, hidden, shown, order):
    batches = {"held-out first": [hidden, shown], "dev first": [shown, hidden]}
    for cases in batches.get(order, [hidden + shown]):
        add_cases(suite, cases)
    assert split_of(suite) == "dev"


@pytest.mark.parametrize(
    ("hidden", "shown"),
    [
        (held("Hi there"), showing("Hi there")),
        (
            held("Yes, please go ahead", QUESTION),
            showing("Is parking free?", "Yes, please go ahead"),
        ),
        (held("What does the warranty cover?", QUESTION), showing(QUESTION)),
    ],
    ids=["greeting", "reply to another question", "only the histories are alike"],
)
def test_a_stock_phrase_or_a_shared_history_ties_no_families(suite, hidden, shown):
    add_cases(suite, hidden + shown)
    assert split_of(suite) == "holdout"


def test_an_edit_after_the_split_is_linked(suite):
    add_cases(suite, held() + showing("Is parking free?"))
    assert split_of(suite) == "holdout"
    entry = get_case(suite, "dev")
    curation.edit_case(suite, entry.case.edit(history=history(QUESTION)), entry.revision, "kim")
    assert split_of(suite) == "dev"


def test_a_written_case_is_linked(suite):
    add_cases(suite, held())
    case = Case.parse(showing(QUESTION)[0])
    curation.write_case(suite, case, "kim", approve=True, keep_in_dev=True)
    assert split_of(suite) == "dev"


def test_a_case_from_another_conversations_log_is_linked(suite):
    messages = history(QUESTION, "And do you sell bicycle helmets?")
    ok("logs", "import", written("logs.json", [{"id": "a", "messages": messages}]))
    case_id = ok("cases", "cut", "a", "--turn", 2)["id"]
    add_cases(suite, held())
    ok("cases", "approve", case_id, "--reviewer", "kim")
    assert split_of(suite) == "dev"


@pytest.mark.parametrize("options", [(), ("--format", "deepeval")])
def test_a_leak_that_an_earlier_release_approved_is_mended_by_an_export(suite, options):
    add_cases(suite, held() + showing(QUESTION.upper()))
    with suite.writing() as session:
        session.execute(update(CaseRow).values(linked_turns=None, family=CaseRow.id))
        session.execute(update(CaseRow).filter_by(id="held").values(split="holdout"))
    assert "1 held-out case" in evalcore("export", "evals", *options).err
    assert split_of(suite) == "dev"
    if not options:
        assert Path("evals/holdout.json").read_text().strip() == "[]"
        assert len({case["family"] for case in exported("evals").values()}) == 1


def test_a_version_that_an_earlier_release_froze_is_exported_without_the_leak(suite):
    add_cases(suite, held() + showing(QUESTION))
    ok("versions", "freeze", "Q4")
    with suite.writing() as session:
        members = {"held": [1, "holdout", "held"], "dev": [1, "dev", "dev"]}
        session.execute(update(VersionRow).values(members=members))
    assert ok("export", "evals", "--version", "Q4")["counts"]["holdout"] == 0
    assert exported("evals")["held"]["split"] == "dev"
