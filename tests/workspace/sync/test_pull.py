"""Pulls from stand-ins for Langfuse and LangSmith. tests/platforms has the real Phoenix."""

import time

import pytest

from evalcore.core.errors import InputError
from evalcore.core.settings import SourceSettings, load_settings
from evalcore.workspace.sync import pull as traces
from evalcore.workspace.sync.platforms import PLATFORMS
from evalcore.workspace.sync.pull import load_checkpoint
from tests.support.platforms import FakeLangfuse, FakeLangSmith, ago, configure
from tests.support.sets import everything_stored
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.parametrize("platform", [FakeLangfuse, FakeLangSmith], indirect=True)
URL_VARIABLES = {
    "langfuse": [("LANGFUSE_BASE_URL", ""), ("LANGFUSE_HOST", "/")],
    "langsmith": [("LANGSMITH_ENDPOINT", "/api/v1"), ("LANGCHAIN_ENDPOINT", "")],
}


def pull(*options):
    return ok("logs", "pull", "prod", *options)


def stored():
    return {log["id"]: log for log in ok("logs", "list")}


def add_hourly(platform, number, **details):
    return [
        platform.add(f"Where is parcel {n}?", ago(hours=number - n), **details)
        for n in range(number)
    ]


def reads_spans(request):
    return request.path.endswith(("observations", "query"))


def test_a_pull_reads_every_page_past_an_empty_one_and_a_second_adds_nothing(platform):
    sent = add_hourly(platform, 130)
    assert pull()["imported"] == 130
    assert {id_: (log["input"], log["output"]) for id_, log in stored().items()} == {
        trace.id: (trace.question, trace.answer) for trace in sent
    }
    assert pull()["imported"] == 0
    assert len(ok("logs", "imports")) == 1


def test_a_pull_resumes_near_where_the_last_ended(platform):
    add_hourly(platform, 40)
    pull()
    platform.add("Shown late by the platform", ago(hours=2))
    platform.add("New", ago(minutes=1))
    report = pull()
    assert report["imported"] == 2
    assert report["already_present"] <= 3


def test_feedback_arrives_late_and_the_latest_stands(platform):
    old, other, *_ = add_hourly(platform, 40)
    platform.rate(other, 1)
    pull()
    platform.rate(old, 1)
    platform.rate(old, 0)
    platform.rate(other, 0.9, "toxicity")
    assert pull()["updated"] == 1
    logs = stored()
    assert len(logs) == 40
    assert (logs[old.id]["feedback"], logs[other.id]["feedback"]) == ("negative", "positive")
    assert pull()["updated"] == 0


def test_a_sample_is_seeded_and_late_feedback_keeps_to_it(platform):
    sent = [platform.add(f"Q{n}", ago(hours=200 - n), id=f"t-{n}") for n in range(190)]

    def sample(suite, seed):
        pull("--sample", 0.25, "--seed", seed, "--suite", suite)
        return {log["id"] for log in ok("logs", "list", "--suite", suite)}

    first = sample("default", 1)
    assert 30 < len(first) < 65
    assert sample("again", 1) == first
    assert sample("other", 2) != first
    platform.rate(next(trace for trace in sent if trace.id not in first), 0)
    assert pull("--sample", 0.25, "--seed", 1)["imported"] == 0


def test_a_pull_of_one_sample_leaves_the_other_traces_for_the_next(platform):
    add_hourly(platform, 60)
    pull("--sample", 0.1)
    pull()
    assert len(stored()) == 60


def test_a_lone_rating_keeps_the_scale_that_earlier_pulls_showed(platform):
    best, *_, worst = add_hourly(platform, 10)
    platform.rate(best, 5)
    pull()
    platform.scores.clear()
    platform.rate(worst, 1)
    pull()
    assert stored()[worst.id]["feedback"] == "negative"


def test_a_rating_that_was_taken_for_a_thumbs_up_is_corrected_once_the_scale_shows(platform):
    worst, *_, best = add_hourly(platform, 10)
    platform.scores.append((worst.id, "user_feedback", 1, ago(hours=9)))
    pull()
    platform.rate(best, 5)
    pull()
    assert [stored()[each.id]["feedback"] for each in (worst, best)] == ["negative", "positive"]


def test_an_outage_keeps_what_was_stored_and_the_next_pull_goes_on(platform, monkeypatch):
    monkeypatch.setattr(traces, "MAX_WINDOW_SPANS", 60)
    add_hourly(platform, 150)
    platform.interfere = lambda _: len(platform.requests) > 9 and (503, {}, "Down")
    done = evalcore("logs", "pull", "prod", "--since", ago(hours=151).isoformat())
    assert done.code == 3
    assert 0 < (kept := len(stored())) < 150
    platform.interfere = lambda _: None
    assert pull()["imported"] == 150 - kept


def test_a_later_start_leaves_no_gap_for_good(platform):
    platform.add("First", ago(days=9))
    pull()
    platform.add("Between", ago(days=5))
    platform.add("Last", ago(days=1))
    assert pull("--since", ago(days=2).isoformat())["imported"] == 1
    assert pull()["imported"] == 1


def test_a_period_has_an_end_and_may_be_longer_than_one_query(platform):
    for days in (900, 500, 5):
        platform.add(f"{days} days ago", ago(days=days))
    pull("--since", ago(days=1000).date(), "--until", ago(days=10).date())
    assert [log["input"] for log in stored().values()] == ["900 days ago", "500 days ago"]


@pytest.mark.parametrize("headers", [{"Retry-After": "0.3"}, {}])
def test_a_rate_limit_is_waited_out(platform, monkeypatch, headers):
    monkeypatch.setattr("evalcore.workspace.sync.platforms.platform.RATE_LIMIT_SECONDS", 0.3)
    add_hourly(platform, 3)
    asked = []

    def limit(request):
        if reads_spans(request):
            asked.append(time.monotonic())
            return len(asked) == 1 and (429, headers, {"message": "Slow down"})
        return None

    platform.interfere = limit
    assert pull()["imported"] == 3
    assert asked[1] - asked[0] >= 0.3


@pytest.mark.parametrize("key", ["wrong-key", ""])
def test_a_bad_or_missing_key_is_named_and_not_shown(platform, suite, monkeypatch, key):
    name = platform.environment[-1][0]
    monkeypatch.setenv(name, key)
    done = evalcore("logs", "pull", "prod")
    assert done.code == 2
    assert name in done.err
    assert "wrong-key" not in done.err
    assert load_checkpoint(suite, load_settings().sources["prod"]) is None


def test_a_prefix_names_other_keys(platform, monkeypatch):
    for name, value in platform.environment:
        monkeypatch.delenv(name)
        monkeypatch.setenv(name.replace(platform.name.upper(), "EU"), value)
    configure(platform.name, platform.url, env_prefix="EU")
    add_hourly(platform, 1)
    assert pull()["imported"] == 1


@pytest.mark.parametrize("reply", ["<html>Sign in</html>", {"status": "ok"}, {"data": [1]}])
def test_another_kind_of_server_is_refused(platform, reply):
    platform.interfere = lambda _: (200, {}, reply)
    done = evalcore("logs", "pull", "prod")
    assert done.code == 2
    assert "Check the source's url" in done.err


def test_pulled_logs_are_redacted_and_stay_erased(platform, suite):
    platform.add("Write to kim@example.com", ago(hours=5))
    gone = platform.add("My tortoise is called Zanzibar", ago(hours=4), user="u-2")
    pull()
    ok("logs", "erase", gone.id)
    platform.rate(gone, 0)
    assert pull("--since", ago(days=1).date())["imported"] == 0
    assert b"kim@example.com" not in everything_stored(suite)
    assert b"zanzibar" not in everything_stored(suite)


def test_a_trace_with_no_message_is_named(platform):
    add_hourly(platform, 2)
    empty = platform.add(None, ago(hours=1))
    (rejected,) = pull()["rejected"]
    assert empty.id in rejected["reason"]


def test_scores_in_doubt_ask_for_a_scale_and_lose_nothing(platform):
    (trace,) = add_hourly(platform, 1)
    platform.rate(trace, 1, "rating")
    assert "[sources.prod]" in evalcore("logs", "pull", "prod").err
    configure(platform.name, platform.url, scale="1-5")
    pull()
    assert stored()[trace.id]["feedback"] == "negative"


def test_the_platforms_own_variable_names_the_server(platform, monkeypatch):
    add_hourly(platform, 1)
    monkeypatch.setattr(PLATFORMS[platform.name], "usual_url", "http://127.0.0.1:9")
    configure(platform.name, None)
    for name, path in URL_VARIABLES[platform.name]:
        with monkeypatch.context() as patched:
            patched.setenv(name, platform.url + path)
            assert pull("--suite", name.lower())["imported"] == 1


def test_no_key_goes_to_the_cloud_while_a_variable_names_another_server(platform, monkeypatch):
    name, kind = URL_VARIABLES[platform.name][0][0], PLATFORMS[platform.name]
    monkeypatch.setenv(name, platform.url)
    assert kind.url_of(SourceSettings(platform=platform.name, env_prefix="EU")) == platform.url
    with pytest.raises(InputError, match=f"{name} names another server"):
        kind(SourceSettings(platform=platform.name, url=kind.usual_url), retry_for=0)


def test_another_server_in_the_variable_has_its_own_checkpoint(platform, suite, monkeypatch):
    add_hourly(platform, 1)
    configure(platform.name, None)
    monkeypatch.setattr(PLATFORMS[platform.name], "usual_url", "http://127.0.0.1:9")
    monkeypatch.setenv(name := URL_VARIABLES[platform.name][0][0], platform.url)
    pull()
    monkeypatch.setenv(name, f"{platform.url}/other")
    assert load_checkpoint(suite, load_settings().sources["prod"]) is None


def test_an_errors_advice_is_shown(platform):
    reply = {"error": "InvalidRequestError", "message": "Upgrade the server first"}
    platform.interfere = lambda _: (400, {}, reply)
    assert "Upgrade the server first" in evalcore("logs", "pull", "prod").err


def test_an_unknown_source_and_an_empty_one_say_so(platform):
    assert "It has prod" in evalcore("logs", "pull", "staging").err
    done = evalcore("logs", "pull", "prod")
    assert (done.code, done.out) == (0, "prod has no traces in that period.\n")
