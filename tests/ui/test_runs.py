import shutil
from pathlib import Path

from evalcore import evaluate
from evalcore.workspace.runs.history import load_run, save_run
from tests.jobs.test_resuming_runs import SETTINGS, STOPS_EARLY
from tests.support.browser import Tab, serving
from tests.support.pages import html, named, opened
from tests.support.runs import echoes, verdict, write
from tests.support.sets import add_cases
from tests.support.shell import evalcore

CASES = [*echoes(3), *echoes(1, "vital", must_pass=True)]


def keep_run(suite, *failing):
    return save_run(suite, evaluate(CASES, lambda said: "wrong" if said in failing else said))


def test_a_failed_gate_is_one_sentence_above_the_cases_behind_it(suite):
    keep_run(suite)
    keep_run(suite, "c1", "vital0")
    app = opened("runs")
    behind, _, runs = (table.value for table in app.dataframe)
    assert runs["Verdict"].tolist() == ["Gate failed", "Gate passed"]
    assert 'role="alert">Gate failed: 1 must-pass case failed.</div>' in html(app)
    assert behind["Id"].tolist() == ["vital0"]
    named(app.selectbox, "The gate has 2 reasons").set_value("2").run()
    assert app.dataframe[0].value["Id"].tolist() == ["c1", "vital0"]


def test_a_case_that_both_tables_choose_is_drawn_once(suite):
    keep_run(suite, "c1")
    assert "c1 is open above" in html(opened("runs", {"behind": "c1", "result": "c1"}))


def test_the_address_chooses_the_run(suite):
    keep_run(suite)
    keep_run(suite, "c1")
    assert "Gate passed: the pass rate is 100.0%" in html(opened("runs", {"run": "1"}))


def test_compare_marks_answers_and_calls_that_differ_though_both_pass(suite):
    cases = [{"id": "c", "input": "When?", "expected_contains": ["open"]}]
    for day in ("Monday", "Friday"):
        call = {"name": "hours", "arguments": {"day": day}}
        reply = {"output": f"We open on {day}.", "tool_calls": [call]}
        save_run(suite, evaluate(cases, lambda _, reply=reply: reply))
    drawn = html(opened("compare"))
    assert "We open on <del>Monday</del>." in drawn
    assert "We open on <ins>Friday</ins>." in drawn
    assert "hours with day=<ins>Friday</ins>" in drawn


def test_a_stopped_run_is_resumed_and_its_report_opens_with_no_request(browser, suite, provider):
    write("evalcore.toml", SETTINGS)
    add_cases(suite, echoes(6, split="dev"))
    evalcore("run", "--target", "bot", "--max-cost", STOPS_EARLY)
    with serving() as url:
        tab = Tab(browser, url, "a").open("runs").see("the run stopped early")
        tab.fill("Spending limit for the rest, in US dollars", 5).click("Resume the run")
        tab.follow("Open the run").see("Gate passed: the pass rate is 100.0%")
        shutil.copy(tab.download("Report"), "report.html")
        tab.choose("Run", "#1").see("It was resumed as run 2")
    assert (load_run(suite, 2).passed, len(provider.calls)) == (6, 6)
    address = Path("report.html").resolve().as_uri()
    reader = Tab(browser, address, java_script_enabled=False)
    reader.page.goto(address)
    reader.page.locator("summary", has_text="c3").click()
    assert "It matches the expected output." in reader.text
    assert reader.requests == [address]


def test_filters_that_match_no_case_are_told_from_cases_that_all_passed(suite):
    cases = [*echoes(1, category="A"), *echoes(1, "d", category="B")]
    save_run(suite, evaluate(cases, lambda said: "c0"))
    app = opened("runs")
    named(app.selectbox, "Category").set_value("A").run()
    assert "Every one of these passed." in html(app)
    named(app.selectbox, "Cause").set_value("differs").run()
    assert "No case matches these filters." in html(app)


def test_compare_names_the_changed_rubric_and_rescores_the_earlier_run(browser, suite, provider):
    provider.script = lambda call: verdict("fail" if "Be kind" in call.prompt else "pass")
    adopted = {"name": "Kind", "rubric": "Be kind.", "replaces": "Good"}
    for criteria in ([], [adopted]):
        cases = echoes(3, rubric="Good", shared_criteria=criteria)
        save_run(suite, evaluate(cases, str.lower, judge="openai:judge"))
    with serving() as url:
        tab = Tab(browser, url, "a").open("compare")
        tab.see("The checks of 3 cases changed between these runs (shared criteria)")
        tab.click("Rescore run 1 like run 2").follow("Compare with the rescored run 3")
        tab.see("Too close to call")
    assert [load_run(suite, number).passed for number in (1, 2, 3)] == [3, 0, 0]
