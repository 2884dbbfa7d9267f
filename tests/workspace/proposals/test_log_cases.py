"""Cases that start at any turn of a conversation. The messages are model-written."""

import pytest
from sqlalchemy import update

from benchmarks import conversations
from benchmarks.datasets import Bench
from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft, open_draft
from evalcore.workspace.cases.queries import get_case, history
from evalcore.workspace.logs.log import Log, failed_turn
from evalcore.workspace.logs.search import log_by_id
from evalcore.workspace.proposals.log_cases import (
    log_of,
    logged_turn,
    may_recut,
    recut,
    recut_draft,
    turn_of,
)
from evalcore.workspace.review import queue
from evalcore.workspace.store.tables import CaseRow
from tests.support.conversations import RETURN, import_chats, said, told
from tests.support.sets import add_cases, everything_stored, in_dev
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model


@pytest.fixture
def lamp(suite):
    import_chats(lamp=RETURN)
    return log_by_id(suite, "lamp").log


def cut(suite, *options, log="lamp"):
    return get_case(suite, ok("cases", "cut", log, *options)["id"])


def hold_out(suite, entry):
    with suite.writing() as session:
        held = update(CaseRow).filter_by(id=entry.case.id)
        session.execute(held.values(split="holdout", was_approved=True))


def test_a_case_holds_its_turn_and_what_came_before(suite, lamp):
    case = cut(suite, "--turn", 4).case
    assert case.input == "Can you send me a voucher instead?"
    assert [call.name for turn in case.messages for call in turn.tool_calls] == [
        "find_order",
        "start_return",
    ]
    assert case.tool_results == [
        {"name": "send_voucher", "arguments": {"amount": 20}, "result": "Sent"}
    ]
    assert (case.context, case.metadata) == (None, {"turn": 4})


def test_the_logged_answer_is_that_of_the_cases_turn(suite, lamp):
    response = logged_turn(suite, cut(suite, "--turn", 2)).response
    assert response.output == "It was delivered on Monday."
    assert [call.result for call in response.tool_calls] == ["Delivered on Monday"]


def test_a_case_that_names_no_turn_is_known_by_its_place_or_is_of_the_last(suite, lamp):
    case = cut(suite, "--turn", 2).case.edit(metadata={})
    assert turn_of(case, lamp).number == 2
    assert turn_of(case.edit(input="Reworded"), lamp).number == 5


def test_a_result_with_no_call_is_kept(suite):
    import_chats(odd=[said("Where is it?"), {"role": "tool", "content": "Leeds"}, told("Leeds.")])
    assert cut(suite, log="odd").case.tool_results == [{"name": "unknown", "result": "Leeds"}]


def test_a_recut_case_keeps_what_was_typed_and_nothing_of_its_old_turn(suite, lamp):
    case = cut(suite, "--turn", 4).case.edit(rubric="Kind", metadata={"turn": 4, "ticket": "7"})
    first = recut(case, lamp, 1)
    assert (first.input, first.history, first.tool_results) == ("Hello!", [], [])
    assert (first.rubric, first.metadata) == ("Kind", {"turn": 1, "ticket": "7"})
    assert recut(first, lamp, 4) == case


def test_recutting_is_a_new_revision(suite, lamp):
    name = cut(suite).case.id
    ok("cases", "recut", name, "--turn", 2)
    entry = get_case(suite, name)
    assert (entry.revision, entry.case.metadata) == (2, {"turn": 2})


def test_a_turn_that_is_missing_or_has_a_case_is_refused(suite, lamp):
    name = cut(suite, "--turn", 2).case.id
    assert "has 5 turns" in evalcore("cases", "cut", "lamp", "--turn", 6).err
    assert name in evalcore("cases", "cut", "lamp", "--turn", 2).err
    assert name in evalcore("cases", "recut", cut(suite).case.id, "--turn", 2).err


def test_a_held_out_conversation_is_neither_listed_nor_cut(suite, lamp):
    pending = cut(suite, "--turn", 3)
    hold_out(suite, cut(suite, "--turn", 2))
    assert "held-out" in evalcore("logs", "turns", "lamp").err
    assert "held-out" in evalcore("cases", "cut", "lamp").err
    assert not may_recut(suite, pending, log_of(suite, pending))


def test_a_conversation_that_ends_in_a_held_out_question_is_hidden(either_database, suite):
    question = said("Which documents do I need to return a lamp from abroad?")
    import_chats(single=[question], longer=[*RETURN[:6], question], other=RETURN[2:])
    hold_out(suite, cut(suite, log="single"))
    assert [log["id"] for log in ok("logs", "list", "--limit", 9)] == ["other"]


def test_a_regression_case_starts_where_the_log_or_the_person_says(suite, lamp):
    def regress(*options):
        name = ok("cases", "regress", "lamp", "--went-wrong", "No return", *options)["id"]
        return get_case(suite, name).case

    assert regress().metadata["turn"] == 3
    assert regress("--turn", 2).metadata["turn"] == 2
    assert regress("--turn", 3).id == regress().id


def test_the_cases_of_a_conversation_are_one_family(suite, lamp):
    first, second = cut(suite, "--turn", 1), cut(suite, "--turn", 2)
    queue.approve(suite, recut(second.case, lamp, 4), second.revision, "a")
    ok("cases", "approve", first.case.id, "--reviewer", "a")
    assert len({get_case(suite, each.case.id).case.family for each in (first, second)}) == 1
    assert "has been reviewed" in evalcore("cases", "recut", first.case.id, "--turn", 3).err


@pytest.mark.parametrize("imported_again", [False, True])
def test_erasing_a_log_erases_the_cases_of_all_its_turns(suite, lamp, imported_again):
    for turn in (2, 3):
        cut(suite, "--turn", turn)
    if imported_again:  # The cases then name no log.
        ok("logs", "undo", 1)
        import_chats(lamp=RETURN)
    assert len(ok("logs", "erase", "lamp")["cases"]) == 2
    assert b"quaxworth" not in everything_stored(suite)
    assert b"start_return" not in everything_stored(suite)


def test_erasing_bars_no_message_that_another_conversation_has(suite, lamp):
    cut(suite, "--turn", 4)
    import_chats(other=[said("My rug is torn"), told("Sorry."), *RETURN[10:14], said("Good")])
    ok("logs", "erase", "lamp")
    add_cases(suite, in_dev("Can you send me a voucher instead?"), approve=False)
    assert get_case(suite, "c1").status == "pending"


def test_a_proposal_takes_each_turn_once_and_no_small_talk(suite):
    import_chats(
        greeted=RETURN[:2],
        whole=RETURN,
        longer=[*RETURN, told("Goodbye."), said("Thanks, I found the receipt too."), told("Good.")],
        idle=[said("Hi"), told("Hello."), said("Bye")],
    )
    ok("cases", "propose", "--size", 4, "--mix", "regression=1")
    (case,) = ok("cases", "list")
    assert case["input"] == "It is broken. Please send it back."
    assert "A tool call failed in turn 3" in case["why"]


def test_an_agents_logs_get_their_tasks_as_topics_and_no_goodbyes(public_data, tmp_path):
    bench, file = Bench(tmp_path), public_data / "tau_airline.jsonl"
    bench.run("logs", "import", file, "--map", "feedback=reward")
    assert conversations.topic_agreement(bench, conversations.read_rows(file), seed=0) >= 0.55
    assert conversations.regression_goodbyes(bench, seed=0)[0] <= 1


def test_a_move_to_another_turn_keeps_a_reworded_message_in_the_history(suite, lamp):
    entry = cut(suite, "--turn", 2)
    recut_draft(suite, CaseDraft(entry.case.edit(input="Reworded"), entry.revision), 4, "a")
    assert open_draft(suite, REVIEW_DRAFTS, entry.case.id, "a").draft.case.metadata == {"turn": 4}
    assert "Reworded" in [event.case.input for event in history(suite, entry.case.id) if event.case]


def test_a_draft_is_not_moved_to_a_turn_that_has_a_case(suite, lamp):
    entry, _ = cut(suite, "--turn", 2), cut(suite, "--turn", 4)
    with pytest.raises(InputError, match="Turn 4 has the case"):
        recut_draft(suite, CaseDraft(entry.case, entry.revision), 4, "a")


def test_a_regression_starts_at_the_error_even_after_thanks():
    earlier = read_messages([said("Where is my parcel?"), told("In Leeds.")])
    log = Log("Thanks. My card was charged twice.", history=earlier, error="Timeout")
    assert failed_turn(log).number == 2
