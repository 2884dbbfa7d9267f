"""Sentences, statements and numbers, as the factual checks read them. A model wrote the texts."""

import pytest

from evalcore import Case
from evalcore.core.messages import Response, ToolCall
from evalcore.core.numbers import changed_numbers, quantities_in
from evalcore.evals.scorers.factual.sentences import sentences_in, statement_in
from evalcore.evals.scorers.factual.support import Evidence
from evalcore.evals.scorers.factual.words import content_words


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "It costs $4.50. Ask Dr. Lee, e.g. today!",
            ["It costs $4.50.", "Ask Dr. Lee, e.g. today!"],
        ),
        ("Steps:\n1. **Pack** it.[2]\n- Send it", ["Steps:", "**Pack** it.[2]", "Send it"]),
        ("三十天内可退货。运费自理。", ["三十天内可退货。", "运费自理。"]),
        ({"order": {"days": 3}, "tags": ["new"]}, ["days: 3", "tags: new"]),
        ("Do this: 1. pack 2. send 3 boxes", ["Do this:", "pack", "send 3 boxes"]),
        ("It is part 1. See part 4. Go", ["It is part 1.", "See part 4.", "Go"]),
        (" \n--- ...", []),
        (None, []),
    ],
)
def test_sentences_are_kept_as_they_are_written(text, sentences):
    assert sentences_in(text) == sentences


@pytest.mark.parametrize(
    "sentence",
    [
        "I'm sorry, but I don't have that information.",
        "I do not know.",
        "The documents do not mention a fee.",
        "Which order do you mean?",
        "Hello!",
        "You're welcome, have a great day!",
        "Let me know if you need anything else.",
    ],
)
def test_refusals_questions_and_small_talk_state_nothing(sentence):
    assert statement_in(sentence) == ""


@pytest.mark.parametrize(
    ("sentence", "statement"),
    [
        ("I don't know the price, but it ships today.", "it ships today."),
        ("Thanks, your refund is approved.", "Thanks, your refund is approved."),
        ("It is free.", "It is free."),
        ("We add a free sofa, would you like that?", "We add a free sofa"),
        ("To help you further, may I have your name?", ""),
        ("We do not ship **abroad** [1].", "We do not ship abroad ."),
    ],
)
def test_a_claim_beside_them_is_still_a_statement(sentence, statement):
    assert statement_in(sentence) == statement


@pytest.mark.parametrize(
    ("stated", "source", "same"),
    [
        ("1,250", "1250", True),
        ("1.234,5", "1,234.50", True),
        ("21", "twenty-one", True),
        ("2.5 million", "2,480,000", True),
        ("3 pm", "15:00", True),
        ("3", "in March", False),
        ("2 weeks", "14 days", True),
        ("5 weeks", "5 days", False),
        ("30", "130", False),
        ("4.5", "45", False),
        ("31", "30.8", False),
    ],
)
def test_a_number_matches_however_it_is_written(stated, source, same):
    assert quantities_in(stated)[0].is_supported_by(quantities_in(source)) == same


def test_words_match_without_their_endings():
    assert content_words("The parcels were returned") == content_words("a parcel, returning")


def test_words_that_only_start_alike_do_not_match():
    assert len(set(content_words("international internet interest"))) == 3


@pytest.mark.parametrize("forms", ["посылка посылки", "πελάτης πελάτες", "الطلب طلب"])
def test_words_in_other_scripts_match_without_their_endings(forms):
    assert len(set(content_words(forms))) == 1


def test_contractions_leave_no_content_word():
    assert content_words("We’ll refund Don's order, but it won't and can’t ship") == [
        *("refund", "don", "order", "ship")
    ]


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("2 lamps", "3 lamps", ["2", "3"]),
        ("two lamps", "thirty lamps", ["thirty", "two"]),
        ("1,200 euros, twice", "Mir wurden 1.200 Euro für die Bestellung 2 Mal abgebucht", []),
        ("May I return one first?", "Can I return it?", []),
        ("1 lamp", "one lamp", []),
    ],
)
def test_changed_numbers(before, after, changed):
    assert changed_numbers(before, after) == changed


@pytest.mark.parametrize(
    ("response", "passages"),
    [
        (Response("", context=["Found"]), ("Found",)),
        (Response(""), ("Ours",)),
        (Response("", context=[]), ("Ours",)),
        (Response("", context=[{"id": "p1"}]), ("Ours",)),
        (Response("", context=[{"id": "p2"}]), ()),
        (Response("", (ToolCall("a", {"n": 1}, {"days": 3}),)), ("Ours", '{"days": 3}')),
        (Response("", (ToolCall("a", error="No such order"),)), ("Ours", "No such order")),
    ],
)
def test_the_targets_passages_replace_the_cases_and_tool_results_add_to_them(response, passages):
    case = Case(id="a", input="?", context=[{"id": "p1", "text": "Ours"}])
    assert Evidence.of(case, response).passages == passages


def test_earlier_tool_results_are_evidence_and_earlier_answers_are_not():
    history = [{"role": "assistant", "content": "Guess"}, {"role": "tool", "content": "Fact"}]
    assert Evidence.of(Case(id="a", input="?", history=history), Response("")).passages == ("Fact",)
