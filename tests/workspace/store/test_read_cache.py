from contextlib import closing

import pytest

from evalcore import open_suite
from evalcore.workspace.suite import Workspace
from tests.support.production import logs

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.fixture
def page():
    """A suite as the app opens it, with a connection of its own."""
    with closing(Workspace(cache_reads=True)) as workspace:
        yield open_suite(workspace)


def test_a_read_is_reused_until_anyone_writes_to_one_of_its_tables(page):
    other, reads = open_suite(), []

    def read():
        reads.append(page.logs.count())  # This is cached too, and passes its tables on.
        return reads[-1]

    assert (page.logs.count(), page.cached("logs", read)) == (0, 0)
    other.configure(description="No log changes.")
    assert (page.cached("logs", read), reads) == (0, [0])
    other.logs.add(logs("a", ["Yes.", "No."]))
    assert page.cached("logs", read) == 2
    other.logs.undo_import(other.logs.imports()[0].key)
    assert (page.cached("logs", read), reads) == (0, [0, 2, 0])


def test_suites_share_no_result(page):
    page.logs.add(logs("a", ["Yes."]))
    with closing(Workspace(cache_reads=True)) as workspace:
        counts = [open_suite(workspace, name).logs.count() for name in ("default", "other")]
    assert counts == [1, 0]
