"""A conversation's turns, its words and its tools. The messages are model-written."""

from dataclasses import replace

import pytest
from sqlalchemy import select

from evalcore.core.messages import Message
from evalcore.formats.vendors.chats import last_exchange, turns
from evalcore.models import encoders
from evalcore.models.cache import Cache
from evalcore.models.small_talk import is_small_talk
from evalcore.workspace.logs.log import Log, failed_turn, proposed_turn, turns_of, words_of
from evalcore.workspace.logs.search import list_tools
from evalcore.workspace.store.tables import LogRow
from tests.support.conversations import RETURN, called, import_chats, said, told
from tests.support.shell import ok

WORDS = (
    "Where is the lamp of order 7, for Quaxworth? It is broken. Please send it back. "
    "Can you send me a voucher instead?"
)


def log_of(chat, **fields):
    last = last_exchange(turns(chat))
    return Log(last.input, output=last.output, history=last.history, steps=last.steps, **fields)


def listed(*options):
    return [log["id"] for log in ok("logs", "list", *options)]


@pytest.mark.model
@pytest.mark.parametrize(
    "message",
    [
        *("Hi there!", "ok", "👍", "Great, thank you so much for your help! That's all I needed."),
        *("Thanks. I'll reach out if I need anything else.", "Have a lovely day", "STOP"),
        *("Muchas gracias por tu ayuda", "Merci beaucoup, au revoir !", "Danke, tschüss"),
        *("Спасибо большое", "谢谢。再见", "ありがとうございました", "धन्यवाद", "شكرا"),
    ],
)
def test_small_talk_is_known(message):
    assert is_small_talk(message)


@pytest.mark.model
@pytest.mark.parametrize(
    "message",
    [
        *("Thanks, my card was charged twice", "thanks my card was charged twice"),
        *("I will reach out to my lawyer", "Thanks for charging me twice", "Bye. You lost my bag."),
        *("Help!", "Hi, my parcel is late", "Thanks! Can you cancel it?", "Stop my subscription"),
        *(
            "Write a thank you note for my boss",
            "Thanks for that but it still fails",
            "No good way?",
        ),
        *("Thanks. Write a test for it", "Gracias. ¿Dónde está mi pedido?", "你好。我的订单在哪里"),
    ],
)
def test_a_request_is_not_small_talk(message):
    assert not is_small_talk(message)


def test_a_conversations_words_are_all_that_the_person_came_for():
    assert log_of(RETURN).words == WORDS


@pytest.mark.parametrize("history", [[], [Message("assistant", "Welcome!")]])
def test_a_single_messages_words_keep_their_small_talk(history):
    assert words_of(" Hi. Where is it? Thanks! ", history) == "Hi. Where is it? Thanks!"


def test_a_conversation_of_small_talk_keeps_its_words():
    assert log_of([said("Hi"), told("Hello"), said("Bye")]).words == "Hi Bye"


def test_a_turn_has_its_own_history_calls_and_answer():
    turn = turns_of(log_of(RETURN))[2]
    assert [message.role for message in turn.history][-3:] == ["assistant", "tool", "assistant"]
    assert turn.output == "I could not start a return."
    assert [(call.name, call.error) for call in turn.response.tool_calls] == [
        ("start_return", "Error: the order is locked")
    ]


@pytest.mark.parametrize(
    ("result", "failed"), [("Error: no", True), ("Errors found: 0", False), ("No Error", False)]
)
def test_a_result_that_starts_with_error_is_a_failed_call(result, failed):
    (turn,) = turns_of(log_of([said("Check it"), *called("check", result)]))
    assert turn.has_failed_call is failed
    assert "is_error" not in turn.steps[-1].to_json()  # The mark would change the log's identity.


@pytest.mark.model
@pytest.mark.parametrize(
    ("ending", "number"),
    [
        ([said("Thanks, bye"), told("Goodbye!")], 1),
        ([said("Bye"), *called("end_chat", "Ended")], 1),
        ([said("Yes, thanks"), *called("cancel", "Done"), told("Done."), said("Cheers")], 2),
        ([said("It is for my sister"), told("Then she must ask.")], 2),
        ([said("Kiitos paljon ja näkemiin")], 1),
        ([said("And the other one?")], 2),
        ([said("I'll be back once I have the number. Bye")], 1),
    ],
)
def test_a_proposal_takes_the_latest_request(ending, number):
    log = log_of([said("Cancel my order"), told("Are you sure?"), *ending])
    assert proposed_turn(log).number == number


@pytest.mark.model
@pytest.mark.parametrize("answer", [[], [told("You are welcome!")]])
@pytest.mark.parametrize(
    "complaint",
    [
        "Thanks, my card was charged twice",
        "I will reach out to my lawyer",
        "It never came. Bye",
        "Thanks, I am still waiting for a refund",
    ],
)
def test_a_regression_starts_at_a_last_complaint(complaint, answer):
    log = log_of([said("Where is my parcel?"), told("In Leeds."), said(complaint), *answer])
    assert failed_turn(log).input == complaint


def test_an_import_keeps_a_complaint_in_the_words_and_loads_no_model(monkeypatch, suite):
    monkeypatch.delattr(encoders, "load_encoder")
    import_chats(one=[said("Hi"), told("Hello."), said("Thanks. I will reach out to my lawyer.")])
    with suite.reading() as session:
        assert session.scalar(select(LogRow.words)) == "I will reach out to my lawyer."


@pytest.mark.model
def test_erasure_empties_a_vector_cache_that_an_earlier_release_made(tmp_path):
    with Cache(tmp_path / "vectors.sqlite") as cache:
        cache.put({"models": b'["minilm-fast"]', "a conversation as it was joined": b"vector"})
    encoders.embed(["Where is it?"], encoders.FAST, tmp_path)
    encoders.forget(["Another message"], tmp_path)
    with Cache(tmp_path / "vectors.sqlite") as cache:
        assert cache.get("a conversation as it was joined") is None


@pytest.mark.model
def test_the_turn_that_went_wrong_has_the_error_or_else_the_failed_call():
    unfinished = log_of(RETURN[:11])
    assert failed_turn(unfinished).number == 3
    assert failed_turn(replace(unfinished, error="Timed out")).number == 4
    assert failed_turn(log_of(RETURN, error="The person left")).number == 3


@pytest.mark.model
def test_passages_go_to_the_last_turn_that_could_have_used_them():
    chat = [said("Is it free?"), told("Yes."), said("How long does it take?"), told("A day.")]
    for log in (log_of(chat, retrieved=["P"]), log_of([*chat, said("Thanks")], retrieved=["P"])):
        assert [turn.number for turn in turns_of(log) if turn.retrieved] == [2]


def test_the_turns_are_listed():
    import_chats(lamp=RETURN)
    found = [(t["turn"], t["tools"], t["failed_call"]) for t in ok("logs", "turns", "lamp")]
    assert found[1:3] == [(2, ["find_order"], False), (3, ["start_return"], True)]
    assert len(found) == 5


def test_logs_are_found_by_tool_and_by_failed_call(either_database, suite):
    import_chats(
        lamp=RETURN, other=[said("Return it"), *called("start_return", "Ok")], plain=RETURN[:2]
    )
    assert listed("--search", "START_RETURN") == ["lamp", "other"]
    assert listed("--tool", "start_return") == ["lamp", "other"]
    assert listed("--tool", "start") == []
    assert listed("--failed-call") == ["lamp"]
    assert listed("--tool", "start_return", "--failed-call") == ["lamp"]
    assert listed("--tool", "find_order", "--failed-call") == []
    assert list_tools(suite) == ["find_order", "send_voucher", "start_return"]


def test_a_log_that_gains_its_calls_later_is_found_by_them():
    import_chats(late=[said("Return it"), told("Done.")])
    import_chats(late=[said("Return it"), *called("start_return", "Ok"), told("Done.")])
    assert listed("--tool", "start_return") == ["late"]
