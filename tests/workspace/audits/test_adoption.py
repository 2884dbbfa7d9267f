from pathlib import Path

import pytest

from evalcore.workspace.cases.queries import dev_cases, get_case
from tests.support.judges import section, verdict
from tests.support.sets import add_cases, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
OLD, NEW = "It is fine.", "It gives a date."
THINGS = "soup moon poem cricket algebra taxes kittens jazz".split()  # noqa: SIM905
RUN = "run", "--target", "python:bot.py:answer", "--judge", "anthropic:any", "--threshold", 0


@pytest.fixture
def audited(either_database, suite, provider):
    """A judge that passes everything under the old rubric, where people fail the first half."""
    cases = [
        {"id": t, "input": f"{t} kim@example.com", "rubric": OLD, "split": "dev"} for t in THINGS
    ]
    suite.configure("r", link_threshold=1)
    add_cases(suite, cases)
    Path("bot.py").write_text("def answer(text):\n    return text\n")

    def script(call):
        if section(call, "mistakes"):
            return {"rubric": NEW}
        return verdict(
            section(call, "rubric") != NEW or section(call, "input").split()[0] in THINGS[4:]
        )

    provider.script = script
    ok(*RUN)
    labels = [{"id": t, "label": "pass" if t in THINGS[4:] else "fail"} for t in THINGS]
    ok("audit", "label", 1, written("labels.json", labels), "--reviewer", "kim")
    for thing in THINGS[:4]:
        ok("audit", "settle", 1, thing, "judge-wrong", "--reviewer", "lee", "--note", "No date")
    Path("new.txt").write_text(NEW)
    return suite


def tried(*options):
    return ok("audit", "try", 1, "--judge", "anthropic:any", *options)


def test_an_adopted_wording_is_used_by_the_next_run_with_no_case_in_review(audited):
    revision = get_case(audited, "soup").revision
    done = ok("audit", "adopt", tried("--rubric", "new.txt")["number"])
    assert (done["approved"], done["waiting"]) == (8, 0)
    assert ok(*RUN)["failed"] == 4
    assert ok("cases", "list", "--status", "pending") == []
    assert get_case(audited, "soup").revision == revision
    ok("export", "out")
    assert ok("cases", "import", "out/golden.json")["already_present"] == 8


def test_a_second_wording_is_the_criterions_next_version(audited):
    ok("audit", "adopt", tried("--rubric", "new.txt")["number"])
    Path("new.txt").write_text("A third wording.")
    ok("audit", "adopt", tried("--rubric", "new.txt")["number"])
    assert "has this wording already" in evalcore("audit", "adopt", 2).out
    assert "It replaces version 2" in evalcore("audit", "adopt", 1, "--dry-run").out
    assert [each["version"] for each in ok("criteria", "list")] == [2]
    assert {case.judged_rubric for case in dev_cases(audited)} == {"A third wording."}


def test_a_wording_that_applies_to_no_case_is_not_called_adopted(audited):
    number = tried("--rubric", "new.txt")["number"]
    for thing in THINGS:
        ok("cases", "retire", thing, "--reviewer", "kim")
    assert "The wording is not adopted" in ok("audit", "adopt", number)["summary"]
    assert ok("criteria", "list") == []


def test_examples_are_redacted_and_a_dry_run_shows_what_would_be_committed(audited):
    number = tried("--examples", 2)["number"]
    diff = ok("audit", "adopt", number, "--dry-run")["diff"]
    assert ("[EMAIL]" in diff, Path("evalcore.toml").exists()) == (True, False)
    ok("audit", "adopt", number)
    assert "kim@example.com" not in Path("evalcore.toml").read_text()
    assert tried()["measured"] == 6


def test_a_models_wording_is_measured_only_on_labels_that_it_did_not_see(audited, provider):
    done = tried("--reword", "anthropic:any")
    shown = next(text for call in provider.calls if (text := section(call, "mistakes")))
    assert (done["rubric"], done["measured"], len(done["fixed"])) == (NEW, 6, 2)
    assert not any(name in shown for name in done["fixed"])
    assert ("No date" in shown, "kim@example.com" in shown) == (True, False)
    assert tried("--rubric", "new.txt")["measured"] == 6


def test_rewording_needs_a_hosted_model(audited):
    assert "hosted model" in evalcore("audit", "try", 1, "--reword", "local:any").err
