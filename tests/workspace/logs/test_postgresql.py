"""Importing is the same on both databases."""

import pytest

from tests.support.platforms import ago
from tests.support.sets import SAMPLE_LOGS
from tests.support.shell import ok


@pytest.mark.usefixtures("either_database")
def test_import_import_again_search_and_undo():
    assert ok("logs", "import", SAMPLE_LOGS)["imported"] == 646
    assert ok("logs", "import", SAMPLE_LOGS)["already_present"] == 646
    assert all("47%" in str(log) for log in ok("logs", "list", "--search", "47%") or [None])
    ok("logs", "undo", 1)
    assert ok("logs", "list") == []


@pytest.mark.usefixtures("either_database")
def test_pull_undo_and_pull_again(platform):
    platform.add("Where is my parcel?", ago(hours=1))
    ok("logs", "pull", "prod")
    ok("logs", "undo", 1)
    assert ok("logs", "pull", "prod")["imported"] == 0
    assert ok("logs", "pull", "prod", "--since", ago(days=1).date())["imported"] == 1
