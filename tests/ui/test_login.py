"""Login against a loopback OpenID Connect provider, on a freshly started server."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalcore.access import role_of
from evalcore.activity import people
from evalcore.settings import LoginSettings
from evalcore.ui.navigation import PAGES
from tests.support.browser import Tab, serving
from tests.support.oidc import CLIENT_SECRET, Provider
from tests.support.ports import free_port
from tests.support.shell import evalcore

ROLES = '\n[login]\nreviewers = ["reviewer@example.com"]\nviewers = ["*@example.com"]\n'
HARMLESS = ("Suite and name", "Results file", "Excel", "As CSV", "Download the report")


def dump(suite):
    with closing(sqlite3.connect(suite.folder / "evalcore.sqlite")) as database:
        return list(database.iterdump())


def test_no_page_shows_data_before_login_and_a_viewer_can_change_nothing(browser, demo):
    config, port = demo.folder / "evalcore.toml", free_port()
    config.write_text(config.read_text() + ROLES)

    def log_in(**claims):
        provider.claims = {"email_verified": True} | claims
        tab = Tab(browser, url, "a name from a cookie").open("cases")
        tab.button("Log in").click()
        tab.page.locator("h1:has-text('Overview'), .ec-notice").first.wait_for()
        return tab.settle()

    with Provider() as provider:
        Path(".streamlit").mkdir()
        Path(".streamlit/secrets.toml").write_text(provider.secrets(f"http://127.0.0.1:{port}"))
        with serving(port=port) as url:
            stranger = Tab(browser, url).open("logs").see("Log in")
            for name in PAGES:
                assert stranger.visit(name).main_text.split() == ["evalcore", "Log", "in"]
            log_in(email="someone@example.org").see("has no role here")
            log_in(email="reviewer@example.com", email_verified=False).see("is not verified")

            viewer, before = log_in(email="viewer@example.com"), dump(demo)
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

            reviewer = log_in(email="reviewer@example.com").visit("review")
            reviewer.press("a").see("Approved.")
            config.write_text(config.read_text().replace("reviewer@", "another@"))
            reviewer.press("e").see("you are a viewer here")
    assert people(demo)["reviewer@example.com"] >= 1
    assert "a name from a cookie" not in people(demo)


def test_listening_beyond_loopback_without_login_needs_a_flag():
    done = evalcore("app", "--address", "0.0.0.0")
    assert (done.code, "--without-login" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("email", "role"),
    [
        ("Lead@Example.com", "admin"),
        ("x@example.com", "viewer"),
        ("x@example.com.org", None),
        ("example.com", None),
        ("", None),
    ],
)
def test_the_highest_role_that_names_an_address_or_its_domain_applies(email, role):
    assert (
        role_of(email, LoginSettings(admins=["lead@example.com"], viewers=["*@example.com"]))
        == role
    )
