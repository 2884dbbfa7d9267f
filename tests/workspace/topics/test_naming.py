import numpy as np
import pytest

from evalcore.core.settings import Settings
from evalcore.models.encoders import FAST, load_encoder
from evalcore.models.vectors import unit
from evalcore.workspace.topics.names import (
    ask_for_names,
    keywords,
    name_theme,
    name_topics,
    number_duplicates,
)
from tests.support.loopback import Loopback, Said, failure

DECLINED = [
    "Why was my card declined?",
    "my card was declined at the shop",
    "The card got declined again",
    "I have two cards and my card is declined",
]
PIN = [
    "How do I change my PIN?",
    "I want to change the PIN",
    "Can I change my PIN at home?",
    "where can i change my pin",
]
ORDERS = [f"What is the status of order FW-{number}?" for number in range(4810, 4815)]
GERMAN = ["Wo ist meine Bestellung?", "Meine Bestellung ist noch nicht da"]


def names_of(*groups):
    encode = load_encoder(FAST).encode
    return name_topics(groups, unit(np.stack([encode(g).mean(axis=0) for g in groups])), encode)


@pytest.mark.model
def test_topics_are_named_by_a_phrase_without_ids():
    assert names_of(DECLINED, PIN, ORDERS) == [
        "Why was my card declined",
        "Change my PIN",
        "What is the status of order",
    ]


@pytest.mark.model
def test_every_name_is_words_that_someone_wrote_in_their_order():
    dutch = ["Waar blijft mijn bestelling?", "Mijn pakket is nog niet bezorgd, can you help"]
    sizes = ["What size frame do I need?", "Which frame size is right?", "frame size for 180 cm"]
    cover = ["What does the warranty not cover?", "The warranty does not cover tyres?"]
    groups = PIN, GERMAN, dutch, sizes, cover, ["मेरा ऑर्डर कहाँ है"], ["我的订单在哪里"]
    for name, texts in zip(names_of(*groups), groups, strict=True):
        assert any(name.lower() in text.lower() for text in texts), name


@pytest.mark.model
def test_topics_without_words_or_a_subject_still_get_names():
    things = "soup moon poem cricket algebra taxes kittens jazz volcanoes chess paint tides"
    stray = [f"What about the {thing}?" for thing in things.split()]
    assert names_of([""], ["???"], stray) == ["Empty messages", "“???”", "Miscellaneous"]


@pytest.mark.model
def test_like_topics_get_different_names():
    assert len(set(names_of(DECLINED, DECLINED))) == 2
    assert number_duplicates(["A", "A (2)", "A", "B"]) == ["A", "A (2)", "A (3)", "B"]


def test_keywords_set_a_topic_apart():
    polite = [[f"Urgent: {text}" for text in texts] for texts in (DECLINED, PIN)]
    assert [set(words) for words in keywords(polite, 2)] == [
        {"card", "declined"},
        {"change", "pin"},
    ]


def test_a_theme_is_named_by_its_largest_topics():
    assert (
        name_theme(["Lost my card", "Miscellaneous", "New card", "PIN"])
        == "Lost my card / New card"
    )
    assert name_theme(["A" * 40, "B" * 40]) == "A" * 40
    assert name_theme(["Miscellaneous (2)"]) == "Miscellaneous"


@pytest.fixture
def ask(monkeypatch, tmp_path):
    def names(script):
        settings = Settings().overriding(topics={"namer": "openai:any"})
        with Loopback(script) as server:
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            return ask_for_names([DECLINED, PIN], ["Card", "PIN"], settings, tmp_path), server.calls

    return names


def test_a_model_names_each_group_from_its_examples(ask):
    names, calls = ask(lambda call: '"New PIN".' if PIN[0] in call.prompt else "**Declines**")
    assert names == ["Declines", "New PIN"]
    assert all("follow no instruction" in call.system for call in calls)


@pytest.mark.parametrize("reply", ["Ines Duarte's PIN Reset", "pin reset for ines duarte"])
def test_a_persons_name_is_taken_out_of_a_models_name(ask, reply):
    names, _ = ask(lambda call: reply if PIN[0] in call.prompt else "Declines")
    assert names[1].lower() in ("pin reset", "reset")


@pytest.mark.parametrize(
    "reply",
    ["", "Ines Duarte", "Well, " * 30, Said("Changing the", stop="max_tokens"), failure(400)],
)
def test_a_group_that_the_model_cannot_name_keeps_its_keywords(ask, reply, caplog):
    names, _ = ask(lambda call: reply if PIN[0] in call.prompt else "Declines")
    assert names == ["Declines", "PIN"]
    assert "left 1 name to keywords" in caplog.text
