"""The loop from a red build to a green one, in a real browser, with no terminal for the expert."""

from tests.support.browser import Tab, serving
from tests.support.github import edit_golden, git, push
from tests.support.runs import write
from tests.support.sets import add_cases, exported
from tests.support.shell import evalcore, ok

CASES = [
    {"id": "city", "input": "Where is the warehouse?", "expected_facts": ["Leeds"], "split": "dev"},
    {
        "id": "refund",
        "input": "How long do refunds take?",
        "expected_facts": ["5 days"],
        "split": "dev",
    },
]


def set_answers(city, refund):
    write(
        "checkout/answers.json",
        [{"id": "city", "output": city}, {"id": "refund", "output": refund}],
    )


def ci(*options):
    """Run what is in the checkout, with no sight of the expert's workspace."""
    files = "checkout/evals/golden.json", "--target", "recorded:checkout/answers.json"
    return evalcore("run", *files, "--workspace", "ci", "--out", "results.json", *options).code


def test_a_red_run_from_ci_is_green_after_the_expert_accepts_its_answer(browser, github, suite):
    add_cases(suite, CASES)
    ok("export", "checkout/evals")
    set_answers("It is in Leeds.", "Refunds take 5 days.")
    ci()
    ok("baseline", "results.json", "--out", "checkout/evals/baseline.json")
    push()
    git("checkout", "-b", "new-prompt")
    set_answers("The warehouse is in West Yorkshire.", "You get it within 5 days.")
    push()
    assert ci("--baseline", "checkout/evals/baseline.json") == 1
    workflow_run = github.upload("results.json", "new-prompt", 12)

    with serving() as url:
        tab = Tab(browser, url, "kim").open(f"changes?ci={workflow_run}").see("not here yet")
        tab.click("Fetch results from CI").see("It is in Leeds.").see("2 answers left")
        colleague = Tab(browser, url, "lee").open(f"changes?ci={workflow_run}")
        colleague.see("You get it within 5 days.").press("o").see("counted as wrong")
        colleague.press("f").see("in others' hands").see("better: about 1 (1 found")
        tab.press("f").see("Accept “West Yorkshire” for “Leeds”").reload()
        tab.press("y").see("Repaired city").follow("Send the verdicts to CI")
        tab.click("Send the set").see("The set is on the branch")

    [request] = github.pulls
    assert (request["base"], "approved by kim" in request["body"]) == ("new-prompt", True)
    git("fetch")
    git("checkout", request["head"])
    assert ci("--baseline", "checkout/evals/baseline.json") == 0


def test_a_clash_with_git_shows_both_values_to_choose_from(browser, github, suite):
    add_cases(suite, CASES)
    ok("export", "checkout/evals")
    edit_golden(lambda cases: cases["city"].update(rubric="Names the county."))
    push()
    ok("cases", "edit", "city", "--set", "rubric=Names the street.", "--reviewer", "lee")
    with serving() as url:
        tab = Tab(browser, url, "kim").open("export").click("Take in its changes").see("conflict")
        tab.visit("review").see("Names the county.").see("Names the street.")
        tab.page.get_by_text("The repository's", exact=True).click()
        tab.settle().click("Keep these values").press("a").see("Nothing is waiting")
    ok("export", "checkout/evals")
    assert exported("checkout/evals")["city"]["rubric"] == "Names the county."
