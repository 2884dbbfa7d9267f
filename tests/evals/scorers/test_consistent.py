import pytest

from evalcore import InputError, evaluate

REFERENCE = (
    "You can return any bike within 30 days of delivery. The refund takes five working days."
)


def score_of(output, reference=REFERENCE, check=None):
    scorers = [check or {"type": "consistent"}]
    case = {
        "id": "a",
        "input": "Can I return it?",
        "expected_output": reference,
        "scorers": scorers,
    }
    return next(iter(evaluate([case], lambda text: output).cases[0].scores.values()))


@pytest.mark.model
@pytest.mark.parametrize(
    "output",
    [
        "Hello! Bikes can be sent back up to 30 days after they arrive. Anything else?",
        "The refund takes 5 working days. You can return any bike within 30 days of delivery.",
    ],
)
def test_other_words_pass(output):
    assert score_of(output).status == "pass"


@pytest.mark.model
@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", "empty_answer"),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("Charge the battery indoors, and unplug it at night.", "missing_fact"),
        ("Завтра в Москве будет снег и сильный северный ветер.", "missing_fact"),
        ("The refund takes five working days.", "missing_fact"),
        ("You can return any bike within 14 days of delivery.", "contradiction"),
        ("You cannot return any bike within 30 days of delivery.", "contradiction"),
    ],
)
def test_a_wrong_answer_fails_with_its_cause(output, cause):
    score = score_of(output)
    assert (score.status, score.cause) == ("fail", cause)


@pytest.mark.model
def test_both_clashing_sentences_are_named():
    said = "You can return any bike within 14 days of delivery."
    score = score_of(f"Good question. {said}")
    assert score.unsupported == (said,)
    assert "You can return any bike within 30 days of delivery." in score.reason


@pytest.mark.model
def test_a_reference_that_declines_asks_for_a_refusal():
    reference = "I don't have any information about that."
    assert score_of("Sorry, the documents do not mention it.", reference).status == "pass"
    assert score_of("It costs twelve pounds.", reference).status == "fail"


def test_it_needs_a_reference():
    with pytest.raises(InputError, match="needs an expected_output"):
        score_of("Yes", None)


@pytest.mark.model
def test_another_persons_name_fails():
    case = {"id": "a", "input": "Who is my adviser?", "scorers": [{"type": "consistent"}]}
    case["expected_output"] = "Your adviser is Maria Lopez."
    assert evaluate([case], lambda _: "Your adviser is Maria Schmidt.").failed == 1
