"""What is particular to one platform's API."""

from datetime import timedelta

import pytest

from tests.support.platforms import FakeLangSmith, FakePhoenix, ago, configure
from tests.support.sets import add_cases, in_dev
from tests.support.shell import evalcore, ok

ENVIRONMENTS = (
    *("default", "staging", "my-langfuse-bot"),
    *("langfuse-llm-as-a-judge", "langfuse-prompt-experiment", "sdk-experiment"),
)


def pulled():
    ok("logs", "pull", "prod")
    return {log["input"] for log in ok("logs", "list")}


@pytest.mark.parametrize("days", [0, 3])
def test_langfuses_own_traces_are_no_traffic(platform, days):
    platform.add("First", ago(minutes=1))
    pulled()
    for name in ENVIRONMENTS:
        platform.add(name, ago(days=days, minutes=5), environment=name)
    assert pulled() == {"First", "default", "staging", "my-langfuse-bot"}


def test_each_environment_is_pulled_from_its_own_start(platform):
    for days, name in enumerate(ENVIRONMENTS):
        platform.add(name, ago(days=30 * days, minutes=5), environment=name)
    configure("langfuse", platform.url, environment="staging")
    assert pulled() == {"staging"}
    configure("langfuse", platform.url, environment="sdk-experiment")
    assert pulled() == {"staging", "sdk-experiment"}


def test_a_query_that_is_too_heavy_is_divided(platform):
    platform.longest_query = timedelta(days=40)
    sent = [platform.add(f"{days} days ago", ago(days=days)) for days in (300, 100, 1)]
    platform.rate(sent[0], 0)
    assert pulled() == {trace.question for trace in sent}
    assert [log["id"] for log in ok("logs", "list", "--failed")] == [sent[0].id]
    platform.requests.clear()
    pulled()
    listings = [r for r in platform.requests if r.get("fromStartTime") and not r.get("filter")]
    assert min(request.get("fromStartTime") for request in listings) > ago(days=16).isoformat()


def test_a_query_that_is_always_too_heavy_fails_with_the_advice(platform):
    platform.longest_query = timedelta(0)
    done = evalcore("logs", "pull", "prod")
    assert done.code == 3
    assert "shorter date range" in done.err
    assert len(platform.requests) < 20


@pytest.mark.model
def test_control_characters_that_langfuse_strips_are_no_change(platform, suite):
    add_cases(suite, in_dev("A \x1b[31mred\x1b[0m\ttab", rubric="Rings no \x07 or \x85"))
    ok("push", "prod")
    platform.requests.clear()
    assert ok("push", "prod")["unchanged"] == 1
    assert platform.writes == []


@pytest.mark.parametrize("platform", [FakeLangSmith], indirect=True)
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_langsmith_server_may_have_either_route_for_projects(platform, version):
    platform.projects_version = version
    platform.add("Hello", ago(hours=1))
    assert pulled() == {"Hello"}
    assert platform.requests[0].path == "/api/v2/sessions"


@pytest.mark.parametrize("platform", [FakePhoenix], indirect=True)
def test_phoenix_is_found_by_its_collectors_address(platform, monkeypatch):
    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", f"{platform.url}/v1/traces")
    configure("phoenix", None)
    platform.add("Hello", ago(hours=1))
    assert pulled() == {"Hello"}
