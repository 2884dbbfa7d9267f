"""Exchanging the set and CI's results with a real git repository, and a stand-in for GitHub."""

import json
from pathlib import Path

import pytest

from evalcore import open_suite
from evalcore.core.errors import CannotMeasureError, InputError
from tests.support.github import NAME, edit_golden, git, push
from tests.support.runs import echoes, recorded, run, write
from tests.support.sets import add_cases, exported, in_dev
from tests.support.shell import evalcore, ok


@pytest.fixture
def api(github, suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    ok("export", "checkout/evals")
    push()
    return open_suite(reviewer="expert")


def check_out(branch):
    git("fetch")
    git("checkout", branch)
    return exported("checkout/evals")


def test_sending_pushes_a_branch_and_opens_one_pull_request(api, github, suite):
    assert api.repository.send().branch is None
    api.cases.edit("c1", rubric="Mentions @everyone.")
    secret = {"id": "secret", "input": "Cancel it all", "rubric": "Asks why.", "split": "holdout"}
    add_cases(suite, [secret])
    main = git("rev-parse", "main", folder="remote.git")
    sent = api.repository.send()
    assert api.repository.send() == sent
    [request] = github.pulls
    assert (request["head"], request["base"]) == (sent.branch, "main")
    assert "1 dev case and 1 held-out case changed" in request["body"]
    assert "c1 (rubric), approved by expert" in request["body"].replace("\\", "")
    assert "secret" not in request["body"]
    assert check_out(sent.branch)["c1"]["rubric"] == "Mentions @everyone."
    assert git("rev-parse", "main", folder="remote.git") == main


def test_sending_takes_in_an_engineers_edit_and_waits_for_its_review(api):
    edit_golden(lambda cases: cases["c1"].update(must_not_contain=["sorry"]))
    push()
    api.cases.edit("c1", rubric="Gives the link.")
    with pytest.raises(InputError, match="wait for review: c1"):
        api.repository.send()
    ok("cases", "approve", "c1", "--reviewer", "expert")
    case = check_out(api.repository.send().branch)["c1"]
    assert (case["must_not_contain"], case["rubric"]) == (["sorry"], "Gives the link.")


def test_a_branch_that_was_merged_brings_nothing_back(api):
    api.cases.edit("c1", rubric="First")
    branch = api.repository.send().branch
    git("pull", "origin", branch)
    git("push", "origin", "HEAD")
    api.cases.edit("c1", rubric="Second")
    report = api.repository.take_in()
    assert (report.imported, report.conflicts) == (0, [])
    assert check_out(api.repository.send().branch)["c1"]["rubric"] == "Second"


def test_a_golden_file_with_no_manifest_is_taken_in(github):
    write("checkout/evals/golden.json", in_dev("Where is my parcel?"))
    push()
    assert open_suite(reviewer="expert").repository.take_in().imported == 1


def test_a_branch_name_is_never_an_option(api):
    with pytest.raises(CannotMeasureError, match="git clone failed"):
        api.repository.take_in("--upload-pack=touch made")
    assert not list(Path().rglob("made"))


@pytest.mark.parametrize("folder", ["../outside", ".git/hooks"])
def test_the_set_stays_inside_the_repository(github, api, folder):
    write("evalcore.toml", f'{github.settings}folder = "{folder}"')
    with pytest.raises(InputError, match="inside"):
        open_suite(reviewer="expert").repository.send()


def test_pull_stores_each_result_once_with_its_branch_and_pull_request(github):
    for name, options in {"a": {}, "b": {"fork": True}, "c": {"expired": True}}.items():
        run(echoes(2, name), recorded(echoes(2, name)), "--out", "results.json")
        github.upload("results.json", "new-prompt", 12, **options)
    github.upload(write("broken.json", "{"))
    pulled = ok("runs", "pull")
    assert (len(pulled["numbers"]), len(pulled["warnings"])) == (1, 1)
    assert ok("runs", "pull")["numbers"] == []
    from_ci = [each for each in ok("runs", "list") if "branch" in each]
    assert [(each["branch"], each["pull_request"]) for each in from_ci] == [("new-prompt", 12)]
    assert set(github.storage_tokens) == {None}


@pytest.mark.model
def test_refresh_fetches_results_too(github):
    run(echoes(2), recorded(echoes(2)), "--out", "results.json")
    github.upload("results.json")
    ok("refresh")
    assert [each["branch"] for each in ok("runs", "list") if "branch" in each] == ["main"]


@pytest.mark.parametrize(("token", "code"), [("", 2), ("expired-token", 3)])
def test_a_missing_or_refused_token_is_named_and_never_shown(github, monkeypatch, token, code):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    done = evalcore("runs", "pull")
    assert (done.code, "GITHUB_TOKEN" in done.err, "expired-token" in done.err) == (
        code,
        True,
        False,
    )


def test_the_workflow_keeps_one_comment_with_a_link_to_the_queue(github, monkeypatch):
    write("evalcore.toml", f'{github.settings}app_url = "https://evals.example.com/"')
    for name, value in {"REPOSITORY": NAME, "API_URL": github.url, "RUN_ID": "77"}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    quote = {"issue": 5, "body": "<!-- evalcore report --> Mine", "user": {"type": "User"}}
    github.comments += [quote | {"id": number} for number in range(120)]
    for failing in (["c0"], []):
        run(echoes(2), recorded(echoes(2), failing), "--out", "results.json")
        ok("runs", "comment", "results.json", "--pull-request", 5)
    [own] = [each["body"] for each in github.comments if not each["body"].endswith("Mine")]
    assert "(https://evals.example.com/changes?ci=77&suite=default)" in own
    assert "2 passed, 0 failed" in own

    held_out = json.loads(Path("results.json").read_bytes())
    held_out["cases"][0]["case"]["split"] = "holdout"
    assert evalcore("runs", "comment", write("held.json", held_out), "--pull-request", 5).code == 2
