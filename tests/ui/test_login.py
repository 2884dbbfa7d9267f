"""Login against a loopback OpenID Connect provider, on a freshly started server."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from evalcore.ui.navigation import PAGES
from evalcore.workspace.activity import people
from tests.support.browser import Tab, serving
from tests.support.oidc import CLIENT_SECRET, Provider
from tests.support.ports import free_port
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import evalcore, ok

ROLES = '\n[login]\nreviewers = ["reviewer@example.com"]\nviewers = ["*@example.com"]\n'
LEAD = "lead@example.com"
HARMLESS = ("Results file", "Report", "Excel", "As CSV", "Download the report")


def dump(suite):
    with closing(sqlite3.connect(suite.folder / "evalcore.sqlite")) as database:
        return list(database.iterdump())


def log_in(browser, url, provider, **claims):
    provider.claims = claims
    tab = Tab(browser, url, "a name from a cookie").open("cases")
    tab.button("Log in").click()
    tab.page.locator("h1:has-text('Overview'), .ec-notice").first.wait_for()
    return tab.settle()


def test_no_page_shows_data_before_login_and_a_viewer_can_change_nothing(browser, demo):
    config, port = demo.folder / "evalcore.toml", free_port()
    config.write_text(config.read_text() + ROLES)

    def log_in_as(email, verified=True):
        return log_in(browser, url, provider, email=email, email_verified=verified)

    with Provider() as provider:
        Path(".streamlit").mkdir()
        Path(".streamlit/secrets.toml").write_text(provider.secrets(f"http://127.0.0.1:{port}"))
        with serving(port=port) as url:
            stranger = Tab(browser, url).open("logs").see("Log in")
            for name in PAGES:
                assert stranger.visit(name).main_text.split() == ["evalcore", "Log", "in"]
            log_in_as("someone@example.org").see("has no role here")
            log_in_as("reviewer@example.com", verified=False).see("is not verified")

            viewer, before = log_in_as("viewer@example.com"), dump(demo)
            for name in PAGES:
                buttons = (
                    viewer.visit(name)
                    .page.get_by_test_id("stMain")
                    .locator(
                        "[data-testid^=stBaseButton-primary], [data-testid^=stBaseButton-secondary]"
                    )
                )
                labels = buttons.filter(visible=True).all_inner_texts()
                assert all(any(word in label for word in HARMLESS) for label in labels), (
                    name,
                    labels,
                )
                assert CLIENT_SECRET not in viewer.page.content()
            viewer.visit("review").press("a").see("you are a viewer here")
            assert dump(demo) == before

            reviewer = log_in_as("reviewer@example.com").visit("review")
            reviewer.press("a").see("Approved.")
            config.write_text(config.read_text().replace("reviewer@", "another@"))
            reviewer.press("e").see("you are a viewer here")
    assert people(demo)["reviewer@example.com"] >= 1
    assert "a name from a cookie" not in people(demo)


def test_listening_beyond_loopback_without_login_needs_a_flag():
    done = evalcore("app", "--address", "0.0.0.0")
    assert (done.code, "--without-login" in done.err) == (2, True)


def test_okta_and_entra_users_get_roles_by_group_and_role(browser, demo):
    config, port = demo.folder / "evalcore.toml", free_port()
    roles = '\n[login]\nreviewers = ["group:evals"]\nviewers = ["role:Viewer"]\n'
    config.write_text(config.read_text() + roles)
    with Provider() as provider:
        Path(".streamlit").mkdir()
        Path(".streamlit/secrets.toml").write_text(provider.secrets(f"http://127.0.0.1:{port}"))
        with serving(port=port) as url:
            okta = log_in(browser, url, provider, name="Ada", email="a@b.org", groups=["evals"])
            okta.visit("review").press("a").see("Approved.")
            entra = log_in(browser, url, provider, oid="7", roles=["Viewer"])
            entra.visit("review").see("you are a viewer here")
            overage = log_in(browser, url, provider, _claim_names={"groups": "src1"})
            overage.see("group overage").see("Log out")
    assert people(demo)["Ada (account 1)"] >= 1
    assert "a@b.org" not in people(demo)


@pytest.fixture
def team(browser, suite):
    """A server with login, two logs and a waiting case. Yields a function that logs a lead in."""
    ok("logs", "import", written("logs.json", [{"input": "Hello"}, {"input": "Refund me"}]))
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"), approve=False)
    port = free_port()
    with Provider() as provider:
        give_role("admins")
        Path(".streamlit").mkdir()
        Path(".streamlit/secrets.toml").write_text(provider.secrets(f"http://127.0.0.1:{port}"))
        with serving(port=port) as url:
            yield partial(log_in, browser, url, provider, email=LEAD, email_verified=True)


def give_role(role, to=LEAD):
    Path("evalcore.toml").write_text(f'[login]\n{role} = ["{to}"]')


def test_what_was_drawn_for_a_lost_role_does_nothing(team, suite):
    tab = team().visit("import_logs").click_row(0).click("Undo import 1").see("This removes 2")
    give_role("reviewers")
    tab.click("Undo the import").see("Your role has changed to reviewer")
    assert len(ok("logs", "list")) == 2

    tab.visit("review").see("2 waiting")
    give_role("viewers")
    before = dump(suite)
    tab.press("a").see("you are a viewer here")
    assert dump(suite) == before

    give_role("reviewers")
    tab.visit("logs").tab("Note failures").see("0 read")
    give_role("reviewers", to="another@example.com")
    before = dump(suite)
    tab.press("g").see("has no role here")
    assert dump(suite) == before


def test_logging_out_ends_that_login_in_every_tab(team, browser, suite):
    first, elsewhere = team(), team().visit("review")
    second = first.new_tab().open("logs").see("Refund me")
    # These have the login's cookie, but are out of reach of the browser's message to its tabs.
    state = first.context.storage_state()
    writer = Tab(browser, first.url, storage_state=state).open("logs?view=Note+failures")
    reader = Tab(browser, first.url, storage_state=state).open("spreadsheets")
    assert b"parcel" in Path(reader.download("As CSV")).read_bytes()
    before = dump(suite)

    first.click(LEAD).button("Log out").click()
    assert second.see("Log in").main_text.split() == ["evalcore", "Log", "in"]
    writer.press("g").see("Log in")
    reader.button("As CSV").click()
    reader.see("Failed to generate").reload().see("Log in")
    assert dump(suite) == before

    elsewhere.press("a").see("Approved.")
    second.button("Log in").click()
    second.see(LEAD)
