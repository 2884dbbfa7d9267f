import pytest

from evalcore.workspace.cases import curation
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.proposals import variations
from evalcore.workspace.proposals.variations import MUTATIONS, approval_rates, mutate
from evalcore.workspace.review import queue
from tests.support.loopback import failure
from tests.support.sets import add_cases, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")


ORIGINAL = "How do I return the 2 lamps from Leeds?"
MODEL = "--model", "anthropic:writer"


def test_paraphrases_are_screened_and_only_one_that_a_person_approved_is_exported(suite, provider):
    replies = {
        "other words": "What is the way to send back the 2 lamps from Leeds?",
        "friend": "how do i return the 2 lamps from leeds",
        "formally": "Kindly explain how I can return the 3 lamps from Leeds.",
    }
    provider.script = lambda call: next(v for k, v in replies.items() if k in call.system)
    add_cases(suite, in_dev(ORIGINAL))
    done = ok(
        "cases", "vary", "c1", "--way", "paraphrase", "--way", "casual", "--way", "formal", *MODEL
    )
    assert (len(done["proposed"]), done["copies"], done["doubted"]) == (2, 1, 1)
    assert ok("cases", "approve", "--all", "--reviewer", "r")["approved"] == 0
    good, bad = done["proposed"]
    ok("cases", "approve", good, "--reviewer", "r")
    queue.reject(suite, bad, None, "r", "The number changed.")
    ok("export", "out")
    parent, child = exported("out").values()
    assert (child["id"], child["split"], child["family"]) == (good, "dev", parent["family"])
    assert child["expected_contains"] == parent["expected_contains"]
    lineage = child["metadata"]["variation"]
    assert (lineage["parent"], lineage["generator"]) == ("c1", "anthropic:writer")
    assert "other words" in lineage["prompt"]
    assert (case_counts(suite).synthetic, approval_rates(suite)["anthropic:writer"].value) == (
        1,
        0.5,
    )


@pytest.mark.model
def test_a_variation_is_flagged_again_when_its_parents_checks_change(suite):
    add_cases(suite, in_dev(ORIGINAL))
    (child,) = ok("cases", "vary", "c1", "--way", "typos")["proposed"]
    ok("cases", "approve", child, "--reviewer", "r")
    curation.edit_case(suite, get_case(suite, "c1").case.edit(tags=["x"]), 1, "r")
    assert get_case(suite, child).status == "approved"
    curation.edit_case(suite, get_case(suite, "c1").case.edit(expected_contains=["label"]), 2, "r")
    entry = get_case(suite, child)
    assert (entry.status, entry.case.expected_contains, entry.approved.expected_contains) == (
        "pending",
        ["label"],
        ["help"],
    )


@pytest.mark.model
def test_a_run_reports_a_family_whose_members_disagree(suite):
    add_cases(suite, in_dev(ORIGINAL))
    (child,) = ok("cases", "vary", "c1", "--way", "noise")["proposed"]
    ok("cases", "approve", child, "--reviewer", "r")
    outputs = written(
        "outputs.json", [{"id": "c1", "output": "help"}, {"id": child, "output": "no"}]
    )
    results = evalcore("run", "--target", f"recorded:{outputs}", "--json").json
    assert results["split_families"] == {"c1": {"pass": ["c1"], "fail": [child]}}


def test_a_held_out_case_reaches_no_prompt(suite, provider):
    add_cases(suite, [{"id": "held", "input": ORIGINAL, "split": "holdout"}])
    add_cases(suite, [{"id": "held", "input": ORIGINAL, "tags": ["changed"]}], approve=False)
    assert ok("cases", "vary", "held", *MODEL)["proposed"] == []
    assert ok("cases", "draft", "held", *MODEL)["drafted"] == 0
    assert provider.calls == []


def test_drafts_fill_only_empty_fields_and_wait_for_a_person(suite, provider):
    draft = {
        "reference": "Print a label.",
        "facts": [{"fact": "label", "also": []}, {"fact": "invented", "also": []}],
        "rubric": "Mentions it.",
    }
    provider.script = lambda call: failure(400) if "broken" in call.prompt else draft
    add_cases(
        suite, in_dev(ORIGINAL, "Cancel my plan", "broken", expected_contains=[]), approve=False
    )
    curation.edit_case(suite, get_case(suite, "c2").case.edit(rubric="A person's."), 1, "r")
    done = ok("cases", "draft", "c1", "c2", "c3", *MODEL)
    assert (done["drafted"], [each["id"] for each in done["skipped"]]) == (2, ["c3"])
    first = get_case(suite, "c1")
    assert (first.drafted_by, first.case.to_json()["expected_facts"]) == (
        "anthropic:writer",
        ["label"],
    )
    assert get_case(suite, "c2").case.rubric == "A person's."
    assert len(ok("cases", "approve", "--all", "--reviewer", "r")["skipped"]) == 2
    ok("cases", "approve", "c1", "--reviewer", "r")
    assert get_case(suite, "c1").drafted_by is None


def test_mutations_are_seeded_and_leave_numbers_and_names_alone():
    text = "Please refund order FW-1042 to {0} Maria today"
    for name in MUTATIONS:
        variants = {mutate(name, text, seed) for seed in range(20)}
        assert mutate(name, text, 1) == mutate(name, text, 1)
        assert text not in variants
        assert len(variants) > 1
        assert all("fw-1042 to {0} maria" in variant.lower() for variant in variants)


@pytest.mark.model
def test_the_screen_names_what_changed(suite):
    doubts = {
        "What is the way to return the two lamps from Leeds?": [],
        "How do I return the 3 lamps from Leeds?": ["number"],
        "How do I return the 2 lamps from York?": ["name"],
        "How do I not return the 2 lamps from Leeds?": ["negation"],
        "Are 2 trains running from Leeds?": ["meaning"],
    }
    for variation, words in doubts.items():
        found = variations.meaning_changes(suite, ORIGINAL, variation)
        assert bool(found) == bool(words), (variation, found)
        assert all(word in " ".join(found) for word in words)


@pytest.fixture
def variation(suite):
    add_cases(suite, in_dev(ORIGINAL))
    (child,) = ok("cases", "vary", "c1", "--way", "typos")["proposed"]
    ok("cases", "approve", child, "--reviewer", "r")
    return child


@pytest.mark.model
@pytest.mark.parametrize(
    "change", [{"history": [{"role": "user", "content": "Hello"}]}, {"context": "The policy"}]
)
def test_a_variation_takes_its_originals_new_turns_or_context_to_review(suite, variation, change):
    curation.edit_case(suite, get_case(suite, "c1").case.edit(**change), 1, "r")
    entry = get_case(suite, variation)
    assert entry.status == "pending"
    assert change.items() <= entry.case.to_json().items()


@pytest.mark.model
def test_a_variation_returns_to_review_when_its_originals_message_changes(suite, variation):
    curation.edit_case(suite, get_case(suite, "c1").case.edit(input="Something else"), 1, "r")
    assert get_case(suite, variation).status == "pending"


@pytest.mark.model
def test_a_variation_returns_to_review_when_its_original_is_retired(suite, variation):
    curation.retire(suite, "c1", "r")
    entry = get_case(suite, variation)
    assert entry.status == "pending"
    assert "c1, was retired" in entry.why


@pytest.mark.model
def test_rejecting_a_retired_originals_variation_takes_it_out_of_the_set(suite, variation):
    curation.retire(suite, "c1", "r")
    done = evalcore("cases", "reject", variation, "--reviewer", "r", "--reason", "Gone too")
    assert "leaves the set" in done.out
    assert get_case(suite, variation).approved is None
    queue.undo(suite, "r")
    assert get_case(suite, variation).approved


@pytest.mark.model
def test_undoing_a_change_to_an_original_takes_it_from_the_variations(suite, variation):
    queue.reopen(suite, "c1", "r")
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    queue.approve(suite, get_case(suite, "c1").case.edit(history=history), 1, "r")
    assert get_case(suite, variation).case.history == history
    queue.undo(suite, "r")
    assert get_case(suite, variation).case.history == []
