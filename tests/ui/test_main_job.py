"""The app as an expert uses it, in a real browser."""

import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

from evalcore.workspace.activity import activity
from tests.support.browser import Tab, serving
from tests.support.runs import approving
from tests.support.sets import DATA, SAMPLE_CASES, SAMPLE_LOGS, add_cases, written
from tests.support.shell import ok


def test_from_an_empty_workspace_to_an_export_and_a_run(browser, provider):
    provider.script = approving
    for name in ("bot.py", "help_centre.json"):
        shutil.copy(DATA / name, name)
    Path("evalcore.toml").write_text(
        '[targets.bot]\nuse = "python:bot.py:v1"\n[judge]\nmodel = "anthropic:judge"'
    )
    with serving() as url:
        tab = Tab(browser, url).open().fill("Your name", "First reviewer")
        tab.follow("1. Import logs")
        tab.upload(SAMPLE_LOGS).click("Import 1 file").see("646 imported")
        tab.follow("Topics").click("Find topics in 646 logs").see("themes.")
        tab.page.locator(".vega-embed .mark-symbol.role-mark path").last.click(force=True)
        tab.page.wait_for_url("**topic=*")
        tab.follow("Propose").fill("How many cases", 10).click("Propose").see("10 cases proposed")
        tab.follow("Review").see("10 waiting")

        tab.press("e").fill("Must say", "a phrase that no answer has").see("Missing “a phrase")
        tab.fill("Note", "Half a thought").open("cases").open("review")
        assert tab.field("Note").input_value() == "Half a thought"
        tab.press("a").see("9 waiting").press("x").press("3").see("8 waiting")
        tab.press("s").press("a").see("7 waiting").press("u").see("8 waiting")
        for left in range(7, 0, -1):
            tab.press("a").see(f"{left} waiting")
        tab.press("a").see("Nothing is waiting")

        with zipfile.ZipFile(
            tab.follow("Export and versions").download("Download the set")
        ) as archive:
            dev, held, manifest = (
                json.loads(archive.read(f"{name}.json"))
                for name in ("golden", "holdout", "manifest")
            )
        assert (len(dev + held), bool(held)) == (9, True)
        assert (
            sum(
                case.get("expected_contains") == ["a phrase that no answer has"]
                for case in dev + held
            )
            == 1
        )
        assert {entry["approved_by"] for entry in manifest["ledger"]["cases"].values()} == {
            "First reviewer"
        }

        tab.open("new_run").click(f"Run {len(dev)} cases").follow("Open the run").see(
            "Pass rate by"
        )
        (run,) = ok("runs", "list")
        tab.see(f"{run['passed']} of {len(dev)}, 95% interval")
        assert (run["owner"], run["errors"]) == ("First reviewer", 0)
        assert all(address.startswith((url, "data:", "blob:")) for address in tab.requests)


def test_the_weaker_demo_bot_loses_and_fails_the_gate_with_its_category_named(browser, demo):
    with serving() as url:
        tab = Tab(browser, url, "a").open("compare").see("A (bot-v1) wins")
        tab.open("new_run").choose("What to test", "bot-v2").unfold("Filters").choose(
            "Baseline", "#1"
        )
        tab.click("Run 55 cases").follow("Open the run").see("Gate failed")
        tab.choose("The gate has", "Category Returns and refunds fell").click_row(0)
        tab.see("11 cases. Click one to read it.").see("Help centre: Book a return collection")


def test_users_text_is_shown_as_typed_and_fetches_nothing(browser, suite):
    said = (
        "![x](http://127.0.0.1:9/a.png) <script>alert(1)</script> <img src='/b.png'> "
        ":red[**hi**]\n    indented"
    )
    ok(
        "logs",
        "import",
        written("logs.json", [{"id": 9007199254740993, "input": said, "output": said}]),
    )
    ok("topics", "build")
    ok("topics", "edit", 1, "--name", said, "--theme", said)
    ok("suites", "edit", "--description", said)
    ok("cases", "regress", "9007199254740993", "--went-wrong", said)
    with serving() as url:
        tab = Tab(browser, url, "r").open("logs").see("9007199254740993")
        for path in ("logs", "review", "", "cases"):
            assert said.splitlines()[0] in tab.open(path).text
        assert said in tab.text
        tab.open("topics").see("1 topic in")
        assert not [
            address for address in tab.requests if ".png" in address and "favicon" not in address
        ]


def test_twenty_quick_presses_decide_only_cases_that_were_shown_each_once(browser, suite):
    add_cases(suite, SAMPLE_CASES, approve=False)
    with serving() as url:
        tab = Tab(browser, url, "quick").open("review").see("57 waiting")
        tab.page.evaluate(
            """() => {
                window.shown = new Set();
                const note = () => document.querySelectorAll('.ec-heading b, [role=alert]').forEach(
                    each => shown.add(each.textContent));
                note();
                new MutationObserver(note).observe(document.body, {subtree: true, childList: true});
            }"""
        )
        for _ in range(20):
            tab.page.keyboard.press("a", delay=60)
        tab.page.get_by_text("57 waiting").wait_for(state="detached")
        tab.settle()
        shown = tab.page.evaluate("[...shown]")
        assert not tab.page.get_by_role("alert").count()
    ok("export", "out")
    approved = json.loads(Path("out/manifest.json").read_bytes())["ledger"]["cases"]
    assert not [text for text in shown if "while you were reading" in text]
    assert 1 <= len(approved) <= 20
    assert approved.keys() <= set(shown)
    assert set(Counter(deed.subject for deed in activity(suite, "quick")).values()) == {1}
