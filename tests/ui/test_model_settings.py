"""An admin chooses and tests a model in a real browser."""

from evalcore.core.settings import load_settings
from tests.support.browser import Tab, serving


def test_a_namer_is_chosen_tested_and_saved(browser, provider, suite):
    provider.script = lambda call: "Returns and refunds"
    with serving() as url:
        tab = Tab(browser, url, "Ada").open("settings").see("A hosted model writes names")
        tab.choose("Namer", "anthropic:claude-haiku-5-5")
        tab.click("Test the namer")
        tab.see("It named three messages about returns “Returns and refunds”.")
        assert load_settings().topics.namer is None
        tab.click("Save the models").see("Saved in evalcore.toml: the namer.")
        assert "loopback-key" not in tab.page.content()
    assert load_settings().topics.namer == "anthropic:claude-haiku-5-5"
    assert [call.model for call in provider.calls] == ["claude-haiku-5-5"]
