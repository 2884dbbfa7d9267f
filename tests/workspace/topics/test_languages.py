import csv
import random
import subprocess
import sys

import pytest

from evalcore.workspace.topics import languages
from evalcore.workspace.topics.embeddings import encoder_advice
from evalcore.workspace.topics.languages import is_english, language_outliers, non_english_share
from tests.support.sets import SAMPLE_LOGS, written
from tests.support.shell import ok

ENGLISH = [f"Can you tell me where my order {number} is?" for number in range(50)]
TURKISH = "Siparişim nerede, ne zaman gelecek?"


def test_a_few_messages_in_other_languages_call_for_no_other_encoder(suite):
    ok("logs", "import", SAMPLE_LOGS)
    assert encoder_advice(suite) is None


def test_many_do(suite):
    said = [
        "Wo bleibt mein Paket denn heute?",
        "我的包裹在哪里",
        "Where is the parcel that I ordered?",
    ]
    ok("logs", "import", written("logs.json", [{"input": text} for text in said]))
    assert "About 67%" in encoder_advice(suite)


@pytest.mark.parametrize(
    ("name", "advised"), [("xsid", True), ("clinc150", False), ("banking77", False)]
)
def test_on_public_data(suite, public_data, name, advised):
    with (public_data / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        rows = random.Random(0).sample(list(csv.DictReader(stream)), 500)
    ok("logs", "import", written("logs.json", [{"input": row["text"]} for row in rows]))
    assert bool(encoder_advice(suite)) is advised


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("card payment declined", True), (TURKISH, False), ("ok", None), ("4810", None), ("", None)],
)
def test_a_text_is_english_or_not_or_too_short_to_tell(text, verdict):
    assert is_english(text) is verdict


def test_texts_that_tell_nothing_are_left_out_of_the_share():
    assert non_english_share([ENGLISH[0], TURKISH, "ok", "???"]) == 0.5
    assert non_english_share([]) == 0


@pytest.mark.parametrize(
    ("message", "outlier"),
    [
        (TURKISH, "other"),
        ("Gdzie jest moje zamówienie?", "other"),
        ("Can you tell me where my order is? 我的订单在哪里", "mixed"),
        ("Can you tell me where my order is? Ich warte schon seit zwei Wochen", "mixed"),
        ("Can you tell me where rio de janeiro is?", None),
        ("wher is my ordr plz", None),
        ("WHERE IS MY ORDER", None),
        ("Can you tell me where my order is \ud83d\x00", None),
    ],
)
def test_language_outliers(message, outlier):
    assert language_outliers([*ENGLISH, message]).get(len(ENGLISH)) == outlier


def test_logs_without_words_have_no_outliers():
    assert language_outliers(["", "12", "???"]) == {}


def test_a_rare_language_is_found_among_more_messages_than_are_checked(monkeypatch):
    monkeypatch.setattr(languages, "MAX_CHECKED", 5)
    assert language_outliers([*ENGLISH, TURKISH]) == {len(ENGLISH): "other"}


@pytest.mark.parametrize("name", ["banking77", "clinc150"])
def test_short_english_messages_are_hardly_ever_outliers(public_data, name):
    with (public_data / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        texts = random.Random(0).sample([row["text"] for row in csv.DictReader(stream)], 3000)
    assert len(language_outliers(texts)) <= 3


def test_the_model_is_not_loaded_on_import():
    code = "import sys, evalcore.workspace.topics.names; print('py3langid' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
