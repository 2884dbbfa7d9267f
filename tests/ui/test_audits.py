"""An audit of the judge on two criteria, and of pairs, in a real browser."""

from pathlib import Path

from evalcore.workspace.audits.labels import take_next
from evalcore.workspace.runs.history import list_runs
from tests.support.browser import Tab, serving
from tests.support.judges import section, verdict
from tests.support.sets import add_cases
from tests.support.shell import ok

NEW = "It promises no day of the week."
SETTINGS = """
[targets.bot]
use = "python:bot.py:answer"
[targets.terse]
use = "python:bot.py:terse"
[judge]
model = "anthropic:any"
always = true
"""
BOTS = (
    "answer = lambda text: 'By Friday' if 'refund' in text else 'Soon'\nterse = lambda text: 'No'\n"
)


def set_up(suite):
    Path("evalcore.toml").write_text(SETTINGS)
    Path("bot.py").write_text(BOTS)
    asked = {"refund": "When is my refund?", "tyres": "Which tyres fit?", "hours": "Are you open?"}
    add_cases(
        suite,
        [
            {"id": n, "input": q, "rubric": "It is polite.", "split": "dev"}
            for n, q in asked.items()
        ],
    )


def test_two_reviewers_rate_two_criteria_and_the_next_run_uses_their_wording(
    browser, suite, provider
):
    provider.script = lambda c: verdict(
        section(c, "rubric") != NEW or "Friday" not in section(c, "output")
    )
    set_up(suite)
    ok("criteria", "set", "No dates", "--rubric", "It is careful.", "--reviewer", "kim")
    ok("run", "--target", "bot")
    with serving() as url:
        kim = Tab(browser, url, "kim").open("label").click("Draw a sample")
        lee = Tab(browser, url, "lee").open("label")
        kim.reload().unfold("Extend the sample").click("Use this scale").see("rated from 1 to 4")
        kim.reload().unfold("Extend the sample").choose("Reviewers", "lee")
        kim.fill("Labelled twice, %", 100).click("Share it out").see("Still to label: ")
        for tab, name in ((kim, "kim"), (lee, "lee")):
            tab.reload()
            for left in (3, 2, 1):
                is_dated = take_next(suite, "1", name).task.id == "refund"
                tab.see(f"{left} left for you").press("4").see("Pass")
                tab.press("f" if is_dated else "p")
        lee.see("Nothing of the sample is left for you").follow("Disagreements").see("1 open")
        lee.see("No dates").press("1").see("No disagreement is open")
        kim.open("judge_report?criterion=No+dates").see("How well people agree")

        kim.open("improve_judge?criterion=No+dates").fill("Its new wording", "It is vague.")
        kim.click("Try it on 3").see("It fixes 0 verdicts").fill("Its new wording", NEW)
        kim.click("Try it on 3").see("It fixes 1 verdict")
        kim.choose("Tryout", "#1").see("It fixes 0 verdicts").click("Try it on 3")
        kim.see("If you adopt tryout 3").click("Adopt this judge").see("for 3 approved cases")
        kim.open("new_run").click("Run 3 cases").see("Open the run")
    assert [run.summary.failed for run in list_runs(suite)] == [1, 0]


def test_pairs_are_judged_from_compare_and_labelled_blind(browser, suite, provider):
    def script(call):
        first = section(call, "output_1")
        return (
            verdict(True)
            if first is None
            else {"reason": "So.", "verdict": "2" if first == "No" else "1"}
        )

    provider.script = script
    set_up(suite)
    for target in ("bot", "terse"):
        ok("run", "--target", target)
    with serving() as url:
        tab = (
            Tab(browser, url, "kim")
            .open("compare?a=1&b=2")
            .click("Ask it")
            .see("(A) wins 3, the second (B) wins 0")
        )
        tab.follow("Label pairs blind").click("Draw a sample")
        for left in (3, 2, 1):
            tab.see(f"{left} left for you").see("Which is better?").press("t")
        tab.follow("Judge report").see("People have decided 3").see("a flip counting as a tie")
