"""Parts of a page that refresh themselves send no request that could arrive too late."""

from datetime import timedelta

from playwright.sync_api import expect

from evalcore.core.settings import APP_FOLDER
from evalcore.jobs import manager
from evalcore.jobs.manager import JobResult
from evalcore.workspace.store.tables import JobRow, now
from tests.support.browser import Tab, serving

SLOW_UPLINK = """
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) {
        const copy = data.slice();
        setTimeout(() => send.call(this, copy), 1500);
    };
"""


def running(suite, kind):
    with suite.writing() as session:
        job = JobRow(suite_key=suite.key, kind=kind, title=kind, by="Ada", status="running")
        job.spec, job.heartbeat = {}, now() + timedelta(hours=1)
        session.add(job)
    return job.key


def test_one_job_hands_over_to_the_next_and_to_review_on_a_slow_network(browser, suite):
    keys = running(suite, "import"), running(suite, "first cases")
    with serving() as url:
        tab, errors = Tab(browser, url, "Ada"), []
        tab.context.add_init_script(SLOW_UPLINK)
        tab.page.on("pageerror", errors.append)
        tab.open("import_logs?then=review")
        with suite.writing() as session:
            for key in keys:
                session.get_one(JobRow, key).step = f"Step {key}"
        tab.see("Step 1").see("Step 2")
        manager.end_job(suite, keys[0], "done", JobResult(message="40 imported."))
        tab.see("40 imported.")
        manager.end_job(suite, keys[1], "done", JobResult(message="9 cases proposed."))
        expect(tab.page.locator("h1")).to_have_text("Review")
        tab.follow("Write a case").see("Earlier turns")
    assert errors == []


def test_no_page_uses_streamlits_own_timer():
    sources = [*(APP_FOLDER / "pages").glob("*.py"), *(APP_FOLDER / "evalcore/ui").rglob("*.py")]
    assert [path.name for path in sources if "run_every=" in path.read_text("utf-8")] == []
