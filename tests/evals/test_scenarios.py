"""Whole conversations: the simulated users, tools that keep state, and replay from a whole log."""

import pytest

from evalcore import evaluate
from evalcore.evals.scenarios.conversation import STOP
from evalcore.evals.scenarios.logged_user import question_in
from evalcore.evals.scenarios.model_user import OFF_SCRIPT
from tests.support.bookings import logged_call
from tests.support.loopback import Said, failure
from tests.support.runs import PRICES, calls_to, write
from tests.support.shell import evalcore

SIMULATOR = "anthropic:judge"
CASE = {
    "id": "refund",
    "input": "I want a refund.",
    "scenario": {"goal": "Get order AB1234 refunded.", "knows": {"order": "AB1234"}},
    "expected_contains": ["on its way"],
}
SHOP = """
class Shop:
    def __init__(self):
        self.state = {"refunded": []}

    def refund(self, order: str):
        '''Refund an order.'''
        if order in self.state["refunded"]:
            raise ValueError("Refunded already")
        self.state["refunded"].append(order)
        return "Done"
"""


def clerk(message, history):
    return "Your money is on its way." if history else "Which order?"


def customer(*messages):
    """A script in which the simulator sends these messages, and then ends."""
    return lambda call: [*messages, STOP][len(call.body["messages"]) // 2 - 1]


def spoken(trial):
    return [(each.role, each.text) for each in trial.transcript]


def test_a_model_plays_the_person_and_never_sees_the_checks(server):
    server.script = customer("It is AB1234.")
    write("evalcore.toml", PRICES)
    results = evaluate([CASE], clerk, simulator=SIMULATOR)
    (trial,) = results.cases[0].trials
    assert trial.status == "pass"
    assert spoken(trial) == [
        ("user", "I want a refund."),
        ("assistant", "Which order?"),
        ("user", "It is AB1234."),
        ("assistant", "Your money is on its way."),
    ]
    assert "AB1234" in server.calls[0].system
    assert "on its way" not in str(server.calls[0].body)
    assert results.cost.total == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("It is ZZ9999.", "It made up “ZZ9999”"),
        (STOP, "left without answering"),
        (OFF_SCRIPT, "doesn't say how the person would go on"),
        (failure(400, message="Bad request"), "Bad request"),
    ],
)
def test_a_simulator_that_fails_or_leaves_its_scenario_gives_an_error(server, reply, cause):
    server.script = lambda call: reply
    (result,) = evaluate([CASE], clerk, simulator=SIMULATOR).cases
    assert result.status == "error"
    assert cause in result.trials[0].error


def test_the_target_gets_the_persons_last_words_and_its_last_reply_can_be_matched(server):
    server.script = lambda call: f"It is AB1234. {STOP}"
    case = CASE | {"expected_contains": [], "expected_output": "Your money is on its way."}
    evaluate([case], clerk, simulator=SIMULATOR).assert_passed()
    assert len(server.calls) == 1


def test_the_checks_decide_when_the_turns_run_out(server):
    server.script = lambda call: "Hello?"
    case = CASE | {"scenario": {"max_turns": 3}}
    (result,) = evaluate([case], lambda message: "No.", simulator=SIMULATOR).cases
    assert (result.status, len(result.trials[0].transcript)) == ("fail", 6)


def test_the_spending_limit_covers_the_simulator(server):
    server.script = lambda call: "Hello?"
    write("evalcore.toml", PRICES)
    write("bot.py", "def answer(message):\n    return 'No.'")
    options = "--simulator", SIMULATOR, "--max-cost", "1.2", "--json"
    done = evalcore(
        "run", write("golden.json", [CASE]), "--target", "python:bot.py:answer", *options
    )
    assert done.code == 3
    assert 0 < done.json["cost"]["new"] == pytest.approx(0.02 * len(server.calls))


def test_each_trial_has_a_conversation_id_of_its_own(server):
    server.script, seen = customer("It is AB1234."), []

    def bot(message, conversation_id):
        seen.append(conversation_id)
        return "It is on its way."

    evaluate([CASE], bot, simulator=SIMULATOR, trials=2)
    assert sorted(map(seen.count, set(seen))) == [2, 2]


def test_an_endpoint_gets_the_growing_history(server):
    person = customer("It is AB1234.")
    server.script = lambda call: {"output": "on its way"} if call.api == "http" else person(call)
    evaluate([CASE], f"{server.url}/bot", simulator=SIMULATOR).assert_passed()
    first, second = (call.body for call in server.calls if call.api == "http")
    assert first["conversation_id"] == second["conversation_id"]
    assert [each["content"] for each in second["history"]] == ["I want a refund.", "on its way"]


@pytest.mark.parametrize(("order", "status"), [("AB1234", "pass"), ("AB1", "fail")])
def test_a_factory_gives_each_trial_fresh_tools_whose_state_is_checked(server, order, status):
    write("shop_tools.py", SHOP)
    write("evalcore.toml", '[targets.agent]\nuse = "openai:bot"\ntool_factory = "shop_tools:Shop"')
    replies = ["Which order?", Said("", calls=[("refund", {"order": order})]), "It is on its way."]
    person = customer("It is AB1234.")
    server.script = lambda call: (
        replies[sum(each["role"] == "assistant" for each in call.body["messages"])]
        if call.model == "bot"
        else person(call)
    )
    case = CASE | {"scorers": [{"type": "state", "expected": {"refunded": ["AB1234"]}}]}
    (result,) = evaluate([case], "agent", simulator=SIMULATOR, trials=2).cases
    assert [trial.state for trial in result.trials] == [{"refunded": [order]}] * 2
    assert result.status == status
    assert calls_to(server, "bot")[0].body["tools"][0]["function"]["description"] == (
        "Refund an order."
    )


def test_a_state_check_without_a_factory_is_an_error():
    case = {"id": "a", "input": "Hi", "scorers": [{"type": "state", "expected": {"a": 1}}]}
    (result,) = evaluate([case], lambda message: {"output": "Hi", "tool_calls": []}).cases
    assert result.status == "error"


def test_a_lookup_that_is_repeated_from_the_history_gets_its_result(server):
    write("evalcore.toml", '[targets.agent]\nuse = "openai:bot"\ntools = [{ name = "find" }]')
    history = [{"role": "user", "content": "Hi"}, *logged_call("find", {"id": "A1"}, "Shipped")]
    server.script = lambda call: (
        call.prompt
        if call.body["messages"][-1]["role"] == "tool"
        else Said("", calls=[("find", {"id": "A1"})])
    )
    case = {"id": "a", "input": "And now?", "history": history, "expected_contains": ["Shipped"]}
    assert evaluate([case], "agent").cases[0].output == "Shipped"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("I can help. Which city?", "open"),
        ("Please provide your user id.", "open"),
        ("That costs $5. Shall I go ahead?", "yes or no"),
        ("Done. Is there anything else?", "none"),
    ],
)
def test_the_kind_of_a_question(reply, kind):
    assert question_in(reply)[1] == kind
