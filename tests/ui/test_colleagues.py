"""Two people at once, reloads and addresses, in a real browser."""

from pathlib import Path

from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.store.suites import open_store
from tests.support.browser import Tab, serving
from tests.support.sets import add_cases, in_dev, rewrite_csv
from tests.support.shell import ok

SAID = "Where is my parcel?", "Reset my password"
RUBRIC = "Rubric for the judge"


def test_an_edit_survives_a_new_case_another_tab_a_reload_and_an_upload(browser, suite):
    add_cases(suite, in_dev(*SAID))
    with serving() as url:
        tab = Tab(browser, url, "a").open("cases").click_row(1).tab("Edit").fill(RUBRIC, "Mine.")
        add_cases(suite, in_dev("Do you sell helmets?", id="a-first"))
        tab.tab("History").tab("Edit")
        assert tab.field(RUBRIC).input_value() == "Mine."
        tab.reload().see("Your unsaved edits are kept").tab("Edit")
        tab.field("Must not say").fill("sorry")
        add_cases(suite, in_dev(SAID[1], id="c2", source="Theirs"), approve=False)
        tab.click("Save").see("c2 is saved as revision 3, and waits for review")
        tab.click_row(0).see("Do you sell helmets?").page.wait_for_url("**case=a-first*")
    case = get_case(suite, "c2").case
    assert (case.rubric, case.must_not_contain, case.source) == ("Mine.", ["sorry"], "Theirs")


def test_a_conflict_shows_both_values_and_asks_which_stays(browser, suite):
    add_cases(suite, in_dev(SAID[0]))
    with serving() as url:
        first, second = (Tab(browser, url, name).open("cases").tab("Edit") for name in "ab")
        second.fill(RUBRIC, "The slower edit.").fill("Must say", "slower")
        first.fill(RUBRIC, "The quicker edit.").fill("Must say", "quicker")
        first.click("Save and approve").see("is saved")
        second.click("Save and approve").see("Your edit is kept as revision 3").see(
            "Rubric: Theirs"
        )
        second.page.get_by_text("Theirs", exact=True).first.click()
        second.settle().click("Keep these values").click("Save and approve").see("is saved")
    approved = get_case(suite, "c1").approved
    assert (approved.expected_contains, approved.rubric) == (["quicker"], "The slower edit.")


def test_a_sheets_conflict_is_settled_before_it_is_sent(browser, suite):
    add_cases(suite, in_dev(SAID[0]))
    ok("cases", "sheet", "cases.csv")
    rewrite_csv("cases.csv", lambda rows: rows[0].update(rubric="Mine.", tags="new"))
    add_cases(suite, in_dev(SAID[0], rubric="Not mine."))
    with serving() as url:
        tab = Tab(browser, url, "a").open("spreadsheets").upload(Path("cases.csv"))
        tab.see("Rubric: Theirs").page.get_by_text("Yours", exact=True).click()
        tab.settle().click("Send the changes to review").see("1 imported")
    assert get_case(suite, "c1").case.rubric == "Mine."


def test_review_it_now_shows_that_case_under_a_filter(browser, suite):
    add_cases(suite, in_dev(SAID[0]) + in_dev(SAID[1], id="c2", kind="edge"), approve=False)
    with serving() as url:
        tab = Tab(browser, url, "a").open("review?queue=edge").see(SAID[1])
        tab.menu("Cases").click_row(0).click("Review it now").see("2 waiting")
        assert SAID[0] in tab.main_text
        tab.reload().press("a").see("1 waiting")
    assert get_case(suite, "c1").status == "approved"


def test_the_suite_stays_in_the_address_across_pages_and_reloads(browser, suite):
    add_cases(open_store(suite.workspace, "second"), in_dev(SAID[0]))
    with serving() as url:
        tab = Tab(browser, url, "a").open("cases?suite=second").see(SAID[0])
        tab.menu("Export").see("1 dev case")
        tab.reload().menu("Cases").see(SAID[0])
        assert "suite=second" in tab.page.url
        tab.open("review?suite=second").follow("Export and versions").see("1 dev case")
        tab.open("write?suite=typo").see("There is no suite named")
        tab.click("typo").choose("Suite", "second").see("Save for review")
        tab.menu("Settings").fill("Name", "third").click("Create the suite")
        tab.page.wait_for_url("**/?suite=third")


def test_a_download_does_not_rerun_the_page(browser, suite):
    """A rerun would withdraw the file that the browser is asking for."""
    add_cases(suite, in_dev(SAID[0]))
    with serving() as url:
        tab = Tab(browser, url, "a").open("export")
        add_cases(suite, in_dev(SAID[1], id="c2"))
        assert all(tab.download("Download the set").stat().st_size for _ in range(5))
        assert "1 dev case " in tab.settle().main_text


def test_every_download_uses_the_shared_button():
    root = Path(__file__).parents[2]
    sources = [*root.glob("pages/*.py"), *root.glob("evalcore/ui/*.py")]
    assert [p.name for p in sources if "download_button" in p.read_text("utf-8")] == ["widgets.py"]


def test_one_persons_two_tabs_add_to_the_same_draft(browser, suite):
    add_cases(suite, in_dev(SAID[0]))
    with serving() as url:
        first, second = (Tab(browser, url, "a").open("cases").tab("Edit") for _ in range(2))
        first.fill("Must say", "tracking")
        second.fill("Must not say", "oops").fill(RUBRIC, "Mine.").fill("Must not say", "")
        assert first.reload().tab("Edit").field("Must say").input_value() == "tracking"
        second.click("Save and approve").see("is saved")
    case = get_case(suite, "c1").approved
    assert (case.expected_contains, case.must_not_contain, case.rubric) == (
        ["tracking"],
        [],
        "Mine.",
    )
