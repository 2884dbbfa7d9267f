"""Login against a loopback OpenID Connect provider, on a freshly started server."""

import sqlite3
from contextlib import closing
from pathlib import Path

from evalcore.activity import people
from evalcore.ui.navigation import PAGES
from tests.support.browser import Tab, serving
from tests.support.oidc import CLIENT_SECRET, Provider
from tests.support.ports import free_port
from tests.support.shell import evalcore

ROLES = '\n[login]\nreviewers = ["reviewer@example.com"]\nviewers = ["*@example.com"]\n'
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
