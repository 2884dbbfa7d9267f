"""The curator's and the auditor's work, in a real browser."""

import json
import zipfile

from evalcore.workspace.audits.verdicts import auditable
from evalcore.workspace.demo import VERDICTS
from tests.support.browser import Tab, serving
from tests.support.shell import ok


def test_write_a_case_paraphrase_it_freeze_and_export(browser, provider, suite):
    kept, dropped = "What is the way to send back 2 lamps?", "Kindly tell me how to return 3 lamps."
    provider.script = lambda call: dropped if "formally" in call.system else kept
    with serving() as url:
        tab = Tab(browser, url, "curator").open("write")
        tab.fill("The person's message", "How do I return 2 lamps?").fill("Must say", "label")
        tab.visit("cases").visit("write")
        tab.fill("Try the checks on a sample answer", "Print the label.").see(
            "It has every required"
        )
        tab.click("Save and approve").see("It is in the dev split")
        tab.fill("The person's message", "how do I return 2 lamps?").see("nearly the same")

        tab.open("variations").choose("Cases", "How do I return").click("Formal")
        tab.choose("Model", "anthropic:writer").click("Generate").see("2 variations proposed")
        tab.follow("Review").see("Original").page.wait_for_url("**queue=variation*")
        assert "send" in " ".join(tab.page.locator("ins").all_inner_texts())
        tab.press("a").see("A number changed").press("x").press("4").see("Nothing is waiting")

        tab.open("export").fill("Name", "First").click("Freeze").see("Frozen as Version 1: First")
        with zipfile.ZipFile(tab.download("Download version 1")) as archive:
            cases = json.loads(archive.read("golden.json")) + json.loads(
                archive.read("holdout.json")
            )
    assert [case["input"] for case in cases] == ["How do I return 2 lamps?", kept]


def test_label_blind_settle_and_sign_off_with_no_key(browser, demo):
    verdicts = next(each for each in auditable(demo) if each.name == VERDICTS)
    with serving() as url:
        tab, sent = Tab(browser, url, "auditor"), []
        tab.page.on("websocket", lambda socket: socket.on("framereceived", sent.append))
        Tab(browser, url, "visitor").open("judge_report").see("Corrected pass rate")
        tab.open("label")
        for done, key in enumerate("ppffn", 1):
            tab.press(key).see(f"{done} of 30 labelled")
        tab.press("u").see("4 of 30 labelled").press("f").see("5 of 30 labelled")
        tab.fill("Note", "Not sent yet")
        assert b"model chose" not in b"".join(sent)
        assert "model chose" not in tab.page.content()

    with serving() as url:
        tab = Tab(browser, url, "auditor").open("label").see("5 of 30 labelled")
        assert tab.field("Note").input_value() == "Not sent yet"
        for done in range(6, 13):
            tab.press("f").see(f"{done} of 30 labelled")
        open_ones = len(ok("audit", "disagreements", verdicts.name))
        tab.open("disagreements").see("model chose").press("1").see("Settled.")
        assert len(ok("audit", "disagreements", verdicts.name)) == open_ones - 1
        tab.open("judge_report").see("Corrected pass rate").see("12 of")

        tab.open("quarterly").fill("Cases to check", 30).click("Start an audit").see(
            "0 of 30 checked"
        )
        tab.press("e").fill("Must say", "a corrected phrase").press("a").see("Say what was wrong")
        tab.page.get_by_text("No", exact=True).first.click()
        tab.settle().press("a").see("1 of 30 checked")
        tab.fill("Note", "Nobody asks this now.").press("x")
        for done in range(2, 30):
            tab.see(f"{done} of 30 checked", settle=False).page.keyboard.press("a")
        tab.click("Sign off").see("Audit 1 is signed")
        tab.page.set_content(tab.download("Download the report").read_text("utf-8"))
        assert "30 cases: 1 corrected, 1 retired" in tab.text
        assert "Cohen's kappa" in tab.text
        assert "still right? No." in tab.text
