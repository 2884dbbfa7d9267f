import pytest

from evalcore import Case
from evalcore.core.messages import Message
from evalcore.workspace.production.matching import CaseMatcher, Question

pytestmark = pytest.mark.model


def meets(suite, case, *question):
    return CaseMatcher(suite, [Case.parse({"id": "a"} | case)]).match([Question(*question)]) != [
        None
    ]


@pytest.mark.parametrize(
    ("asked", "logged", "is_same"),
    [
        ("How long does shipping take?", "For Canada, how long does shipping take?", False),
        ("Do gift cards expire?", "Quick question: do your gift cards ever expire?", True),
        ("Can I restore a deleted project?", "hi, can I recover a deleted project", True),
        ("How much is express shipping?", "how much is express shiping", True),
        ("Where is order 1042?", "Where is order 1043?", False),
        ("Is flight BA212 on time?", "Is flight LH212 on time?", False),
        ("What is the warranty on helmets?", "What is the warranty on bikes?", False),
        ("Is there a fee to withdraw cash?", "Is there a fee to withdraw cash abroad?", False),
        ("Is this syrup safe?", "I am pregnant. Is this syrup safe?", False),
        ("Should I take it before meals?", "Should I take it after meals?", False),
        ("Can I convert euros to dollars?", "Can I convert dollars to euros?", False),
        ("Is there a bus from Leeds to York?", "Is there a bus from York to Leeds?", False),
        ("Why is my card working?", "Why is my card not working?", False),
        ("When is the parcel delivered?", "Where is the parcel delivered?", False),
        ({"sku": "A", "note": "ship it"}, {"sku": "B", "note": "ship it"}, False),
    ],
)
def test_only_the_same_question_meets_a_case(suite, asked, logged, is_same):
    assert meets(suite, {"input": asked}, logged) == is_same


def test_earlier_turns_must_match_too(suite):
    question = "How long is the warranty on it?"
    case = {"input": question, "history": [{"role": "user", "content": "I bought a helmet."}]}
    assert meets(suite, case, question, [Message("user", "I bought a helmet")])
    assert not meets(suite, case, question, [Message("user", "I bought a battery.")])
    assert not meets(suite, case, question)


def test_a_case_about_one_persons_order_monitors_nobody_else(suite):
    looked_up = [{"name": "get_order", "arguments": {"order": "A-17"}, "result": "Shipped"}]
    assert not meets(
        suite, {"input": "Where is my order?", "tool_results": looked_up}, "Where is my order?"
    )
    named = "Where is order A-17?"
    assert meets(suite, {"input": named, "tool_results": looked_up}, named)
