"""Which words may appear in a generated name or id. The messages are model-written."""

import pytest

from evalcore.workspace.cases.ids import stem_of
from evalcore.workspace.topics.vocabulary import Vocabulary


def masked(*messages):
    return Vocabulary(messages).masked(messages[0])


@pytest.mark.parametrize(
    "name",
    [
        *("Ines Duarte", "ines duarte", "INES DUARTE", "ines_duarte", "Quaxworth", "priya"),
        *("mark price", "sue", "will smith", "mr. quill", "Sparrow Quill", "pixie davies"),
        *("o'brien", "jean-luc picard", "José Ñúñez", "mia_li"),
    ],
)
def test_a_name_is_left_out_however_it_is_written(name):
    kept = masked(f"Send the invoice to {name}, for the refund")
    assert [word for word in kept.split() if any(map(str.isalpha, word))] == [
        *("Send", "the", "invoice", "to", "for", "the", "refund")
    ]


def test_a_word_that_is_also_a_name_stays_where_the_messages_show_that_it_is_none():
    assert masked("pay bill", "Why is my bill so high?") == "pay bill"
    assert masked("bill was rude", "I spoke to bill") == "… was rude"
    assert masked("it is bill baker", "Why is my bill so high?") == "it is … …"
    assert masked("Where is the baker contract?") == "Where is the … …?"


def test_a_word_that_is_capitalised_within_sentences_is_a_name_at_their_start_too():
    assert masked("Quill is late", "I met Quill") == "… is late"


def test_abbreviations_stay():
    assert masked("Change GBP at an ATM") == "Change GBP at an ATM"


@pytest.mark.parametrize(
    ("message", "kept", "name"),
    [
        ("Wo ist meine Bestellung? Ich heiße Jürgen Klopp", "Bestellung", "Klopp"),
        ("¿Cuándo llega el pedido que hice ayer? soy rosa blanco", "pedido", "blanco"),
        ("Где мой заказ, спросите ивана петрова", "заказ", "петрова"),
        pytest.param(
            "田中太郎さんの注文をキャンセルしたい", "注文", "田中", marks=pytest.mark.model
        ),
        pytest.param(
            "김민준 고객님의 주문을 취소해 주세요", "주문", "민준", marks=pytest.mark.model
        ),
    ],
)
def test_other_languages_keep_their_words_and_lose_their_names(message, kept, name):
    assert kept in masked(message)
    assert name not in masked(message)


@pytest.mark.parametrize(
    ("category", "topic", "stem"),
    [
        ("Order Status", "Where is my parcel", "order-parcel"),
        ("Ines Duarte / Refunds", "Ines duarte, divorce settlement", "refunds-divorce-settlement"),
        ("ines_duarte", "王小明", "case"),
    ],
)
def test_an_id_has_no_name_even_if_its_category_or_topic_has(category, topic, stem):
    assert stem_of(category, topic) == stem
