"""A pulled trace is read whole, is stored once, and stays out once its pull is undone."""

import shlex
from datetime import timedelta

import pytest

from evalcore.workspace.logs.search import every_log
from evalcore.workspace.sync import pull as pulling
from evalcore.workspace.sync import pull as traces
from tests.support.platforms import FakeLangfuse, FakeLangSmith, FakePhoenix, ago
from tests.support.sets import everything_stored
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.parametrize(
    "platform", [FakeLangfuse, FakeLangSmith, FakePhoenix], indirect=True
)
HOUR = timedelta(hours=1)


def pull(*options):
    return ok("logs", "pull", "prod", *options)


def stored(suite):
    """Return each log's question, answer and tools."""
    logs = (each.log for each in every_log(suite))
    return [(x.input, x.output, [call.name for call in x.response.tool_calls]) for x in logs]


def whole(trace):
    return trace.question, trace.answer, list(trace.tools)


def undo_last():
    return evalcore("logs", "undo", ok("logs", "imports")[0]["key"])


@pytest.mark.parametrize("minutes", [45, 180, 600])
def test_no_trace_is_cut_at_the_edge_of_a_window(platform, suite, monkeypatch, minutes):
    monkeypatch.setattr(traces, "MAX_WINDOW_SPANS", 60)
    lasts = timedelta(minutes=minutes)
    tools = {"search": lasts / 2, "book": lasts * 0.9}
    sent = [
        platform.add(f"Q{n}", ago(minutes=4000 - 15 * n), lasts=lasts, tools=tools)
        for n in range(60)
    ]
    report = pull()
    assert stored(suite) == [whole(trace) for trace in sent]
    assert (report["imported"], report["already_present"]) == (60, 0)
    assert len(ok("logs", "imports")) > 1


def test_a_trace_is_whole_beyond_both_ends_of_the_period(platform, suite):
    tools = {"search": 2 * HOUR, "book": 5 * HOUR}
    trace = platform.add("Plan my trip", ago(hours=9), lasts=6 * HOUR, tools=tools)
    pull("--since", ago(hours=8).isoformat(), "--until", ago(hours=6).isoformat())
    assert stored(suite) == [whole(trace)]


@pytest.mark.parametrize("minutes", [5, 100])
def test_a_running_trace_waits_for_the_next_pull(platform, suite, minutes):
    running = platform.add("Still thinking", ago(minutes=minutes), is_finished=False)
    done = platform.add("Done", ago(minutes=1))
    assert pull()["imported"] == 1
    running.is_finished = True
    pull()
    assert stored(suite) == [whole(done), whole(running)]


@pytest.mark.parametrize("name", ["t-1", "chat of kim@example.com"])
def test_a_trace_that_was_stored_unfinished_is_updated_and_not_doubled(platform, suite, name):
    slow = platform.add("Research this", ago(hours=6), lasts=3 * HOUR, is_finished=False, id=name)
    quick = platform.add("Quick", ago(minutes=1))
    pull()
    slow.is_finished, slow.question = True, "Research this, please"
    report = pull()
    assert stored(suite) == [whole(slow), whole(quick)]
    assert (report["imported"], report["updated"]) == (0, 1)
    assert pull()["updated"] == 0
    assert b"kim@example.com" not in everything_stored(suite)
    undo_last()
    assert stored(suite)[0] == ("Research this", "A draft.", [])


@pytest.mark.parametrize("after", [HOUR / 3600, 71 * HOUR])
def test_a_span_that_arrives_days_late_joins_its_log(platform, suite, after):
    old = platform.add("Book it", ago(days=3))
    quick = platform.add("Quick", ago(minutes=1))
    pull()
    old.tools["send_email"] = after
    pull()
    assert stored(suite) == [whole(old), whole(quick)]


def test_a_whole_trace_that_arrives_late_is_pulled_unless_it_is_before_the_first_pull(
    platform, suite
):
    platform.add("Not asked for", ago(days=6))
    platform.add("Quick", ago(minutes=1))
    pull("--since", ago(days=5).isoformat())
    platform.add("Sent from a phone that was offline", ago(days=3))
    pull()
    assert [log[0] for log in stored(suite)] == ["Quick", "Sent from a phone that was offline"]


def test_a_long_trace_that_ends_is_found_behind_much_traffic(platform, suite, monkeypatch):
    monkeypatch.setattr(pulling, "SPANS_RECHECKED", 50)
    for n in range(100):
        platform.add(f"Q{n}", ago(minutes=500 - 5 * n))
    pull()
    slow = platform.add("Research this", ago(hours=20), lasts=19.9 * HOUR, has_call=False)
    pull()
    assert stored(suite)[-1] == whole(slow)


def test_a_log_keeps_the_steps_that_the_platform_has_deleted(platform, suite):
    trace = platform.add("Book it", ago(minutes=30), tools={"search": HOUR / 3600})
    pull()
    before = stored(suite)
    trace.tools.clear()
    pull()
    assert stored(suite) == before


def test_an_erased_log_stays_erased_when_its_trace_changes(platform, suite):
    trace = platform.add("A template around it", ago(hours=3), is_finished=False)
    pull()
    ok("logs", "erase", trace.id)
    trace.is_finished, trace.question = True, "My tortoise is called Zanzibar"
    assert pull()["imported"] == 0
    assert b"zanzibar" not in everything_stored(suite)


def test_an_undone_pull_stays_out_until_it_is_asked_for(platform, suite):
    sent = [platform.add(f"Q{hours}", ago(hours=hours)) for hours in (50, 3, 1)]
    pull()
    said = undo_last().out
    sent[0].tools["late"] = HOUR
    platform.rate(sent[1], 0)
    new = platform.add("New", ago(minutes=1))
    (warning,) = pull()["warnings"]
    assert warning.startswith("Left out, because their pull was undone: 3 traces. ")
    assert stored(suite) == [whole(new)]
    ok(*shlex.split(said.partition("run: evalcore ")[2]))
    assert sorted(stored(suite)) == sorted(map(whole, [*sent, new]))
    assert pull()["warnings"] == []


def test_short_traces_need_no_request_by_id(platform):
    for n in range(20):
        platform.add(f"Q{n}", ago(hours=20 - n, minutes=-20 * (n % 2)))
    pull()
    pull()
    spans = [request for request in platform.requests if "annotations" not in request.path]
    assert [each for each in spans if platform.traces[3].id in f"{each.query}{each.body}"] == []
