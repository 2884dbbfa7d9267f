import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import streamlit

from evalcore.workspace.sync.refresh import latest_digest
from tests.support.pages import html, opened
from tests.support.platforms import ago
from tests.support.shell import evalcore, ok

PLANTS = ("fern", "cactus", "orchid", "basil", "tulip", "bonsai", "ivy", "lavender")
WATERING = [
    f"{question} my {plant} plant?"
    for plant in PLANTS
    for question in ("How often should I water", "How much sunlight suits", "What soil is good for")
]


@pytest.fixture(autouse=True)
def _no_scan(monkeypatch):
    """The scan has its own tests, and its model is slow to load."""
    monkeypatch.setattr("evalcore.models.ner.find_people", lambda texts: [[] for _ in texts])


@pytest.fixture
def refreshed(logged, platform):
    """A suite whose first logs have been through a refresh that proposed nothing."""
    ok("refresh", "--size", 0)
    return logged


def dump(suite):
    with closing(sqlite3.connect(suite.folder / "evalcore.sqlite")) as database:
        return [line for line in database.iterdump() if "table_versions" not in line]


def test_new_failures_and_topics_get_cases_that_link_to_their_traces(refreshed, platform):
    for n, question in enumerate(WATERING):
        platform.add(question, ago(minutes=300 - n), user=f"u-{n}")
    failed = platform.add("My refund for the blue kettle never came", ago(hours=3))
    platform.rate(failed, 0)
    done = ok("refresh", "--size", 8, "--markdown", "digest.md")
    assert (done["logs"], done["failures"]) == (25, 1)
    assert done["proposed"]["failures"] == 1
    assert done["proposed"]["new_topics"] >= 1
    assert done["proposed"]["gaps"] >= 1
    cases = ok("cases", "list")
    assert len(cases) == done["waiting"] <= 8
    (regression,) = (case for case in cases if case["kind"] == "regression")
    assert regression["trace_url"] == platform.trace_url(failed)
    assert any(case["input"] in WATERING for case in cases)
    streamlit.config.set_option("server.address", "127.0.0.1")
    for shown in (Path("digest.md").read_text(), html(opened("overview"))):
        assert "25 new logs" in shown
        assert done["new_topics"][0]["name"] in shown


def test_the_first_refresh_compares_its_logs_with_those_that_had_topics(logged, platform):
    for n, question in enumerate(WATERING):
        platform.add(question, ago(minutes=300 - n), user=f"u-{n}")
    done = ok("refresh", "--size", 8)
    assert done["new_topics"]
    assert done["proposed"]["new_topics"] >= 1


def test_with_nothing_new_nothing_changes(refreshed, platform):
    platform.rate(platform.add("My refund never came", ago(hours=1)), 0)
    ok("refresh")
    before = dump(refreshed)
    assert evalcore("refresh").out.startswith("Nothing is new.")
    assert dump(refreshed) == before


def test_a_late_thumbs_down_is_a_new_failure(refreshed, platform):
    early = platform.add("My refund for the blue kettle never came", ago(days=3))
    platform.add("Where is my parcel?", ago(hours=1))
    ok("refresh", "--size", 0)
    platform.rate(early, 0)
    done = ok("refresh")
    assert (done["logs"], done["updated"], done["failures"]) == (0, 1, 1)
    assert [case["input"] for case in ok("cases", "list")] == [early.question]


def test_gaps_do_not_grow_a_queue_that_nobody_reviews(refreshed, platform):
    for day in (3, 2):
        platform.add(f"Where is parcel {day}?", ago(days=day))
        done = ok("refresh", "--size", 4)
    assert (done["proposed"]["gaps"], done["waiting"]) == (0, 4)


def test_a_failing_source_is_named_and_imported_files_are_still_dealt_with(logged, platform):
    platform.interfere = lambda _: (503, {}, "Down")
    done = evalcore("refresh", "--size", 5, "--json")
    assert done.code == 3
    assert "503" in json.loads(done.out)["sources"]["prod"]["error"]
    assert done.json["proposed"]["failures"] == 5


def test_an_outage_is_on_record_until_the_source_works_again(platform, suite):
    platform.interfere = lambda _: (503, {}, "Down")
    assert evalcore("refresh").out.startswith("Could not pull from prod.")
    assert latest_digest(suite).unpulled == ["prod"]
    platform.interfere = lambda _: None
    assert evalcore("refresh").out == "Nothing is new.\n"
    assert latest_digest(suite).unpulled == []
