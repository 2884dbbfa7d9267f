"""A case that is malformed, or that no answer can pass, is refused wherever it is approved."""

import pytest
import streamlit

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import curation, lifecycle
from evalcore.workspace.cases.criteria import save_criterion
from evalcore.workspace.cases.drafts import CaseDraft
from evalcore.workspace.cases.queries import get_case, list_cases
from evalcore.workspace.review import queue
from evalcore.workspace.review.approval import approval_faults
from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, exported, in_dev, written
from tests.support.shell import ok

BOTH = {"expected_contains": ["refund"], "must_not_contain": ["Refund"]}
BOTH_REFUSED = (
    "No answer can pass, since it must say “refund”. It says “Refund”, which is forbidden."
)
CALL = {"role": "assistant", "content": None, "tool_calls": [{"name": "find", "arguments": {}}]}


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def faults(**fields):
    return " ".join(approval_faults(Case.parse({"id": "c", "input": "Hello"} | fields)))


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        (BOTH, BOTH_REFUSED),
        ({"expected_contains": ["a full refund"], "must_not_contain": ["refund"]}, "“refund”, wh"),
        (
            {
                "expected_contains": ["can’t"],
                "scorers": [{"type": "forbidden", "phrases": ["can't"]}],
            },
            "which is forbidden",
        ),
        (
            {"expected_contains": ["in 30 days"], "scorers": [{"type": "length", "max": 5}]},
            "more than 5",
        ),
        ({"expected_output": "Yes", "expected_contains": ["No"]}, "Missing “No”"),
        (
            {"expected_tools": ["refund"], "forbidden_tools": ["refund"]},
            "a required and a forbidden",
        ),
        (
            {"expected_tools": ["book"], "scorers": [{"type": "tools", "only": ["pay"]}]},
            "not among the only tools",
        ),
        ({"history": turns("", "Hello")}, "Earlier turn 1 is empty."),
        ({"history": turns("Hello", " \n")}, "Earlier turn 2 is empty."),
    ],
)
def test_a_fault_is_named(fields, told):
    assert told in faults(**fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"expected_contains": ["refund"], "must_not_contain": ["no refund"]},
        {"expected_contains": ["refund"], "scorers": [{"type": "length", "min": 50}]},
        {
            "must_not_contain": ["a"],
            "scorers": [{"type": "contains", "phrases": ["a", "b"], "pass_mark": 0.5}],
        },
        {"history": [*turns("Find it"), CALL, {"role": "tool", "content": ""}]},
    ],
)
def test_a_case_that_can_pass_has_no_fault(fields):
    assert faults(**fields) == ""


@pytest.mark.model
def test_every_way_to_approve_refuses_it(suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    add_cases(suite, [{"id": "bad", "input": "Refund me", **BOTH}], approve=False)
    good, bad = get_case(suite, "c1"), get_case(suite, "bad")
    with pytest.raises(InputError, match=BOTH_REFUSED):
        queue.approve(suite, bad.case, bad.revision, "kim")
    with pytest.raises(InputError, match=BOTH_REFUSED):
        curation.edit_case(suite, good.case.edit(**BOTH), good.revision, "kim")
    with pytest.raises(InputError, match=BOTH_REFUSED):
        curation.write_case(suite, bad.case, "kim", approve=True)
    screen = queue.decide_batch(suite, [(CaseDraft(bad.case, bad.revision), queue.APPROVE)], "kim")
    assert screen.refused == [queue.SkippedItem("bad", BOTH_REFUSED)]
    assert queue.approve_many(suite, ["bad"], "kim").skipped == screen.refused
    assert {each.case.id: each.approved for each in list_cases(suite)} == {
        "c1": good.case,
        "bad": None,
    }


@pytest.mark.model
def test_a_phrase_that_a_shared_criterion_forbids_is_refused(suite):
    save_criterion(suite, "No dates", "kim", must_not_contain=["Friday"])
    add_cases(suite, in_dev("When?", expected_contains=["by Friday"]), approve=False)
    (skipped,) = queue.approve_many(suite, None, "kim").skipped
    assert "It says “Friday”, which is forbidden." in skipped.reason


@pytest.mark.model
def test_write_a_case_refuses_empty_turns_and_keeps_the_form(suite):
    streamlit.config.set_option("server.address", "127.0.0.1")
    app = opened("write")
    named(app.text_area, "The person's message").set_value("And on Sunday?").run()
    named(app.number_input, "Earlier turns").set_value(2).run()
    named(app.button, "Save and approve").click().run()
    assert "Earlier turn 1 is empty." in html(app)
    assert named(app.text_area, "The person's message").value == "And on Sunday?"
    assert list_cases(suite) == []


@pytest.mark.model
def test_an_empty_turn_that_the_log_had_may_stay(suite):
    log = {"id": "a", "input": "Why did you not answer?", "history": turns("Refund me", "")}
    ok("logs", "import", written("logs.json", [log]))
    name = ok("cases", "cut", "a", "--turn", 2)["id"]
    assert get_case(suite, name).case.history == log["history"]
    assert queue.approve_many(suite, [name], "kim").approved == 1


@pytest.mark.model
def test_a_case_that_a_release_approved_is_still_reclassified_and_exported(suite, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr(lifecycle, "approval_faults", lambda *_: [])
        add_cases(suite, in_dev("Refund me", history=turns("", ""), **BOTH))
    assert curation.reclassify_cases(suite, ["c1"], "kim", category="Refunds") == 1
    ok("export", "evals")
    assert exported("evals")["c1"]["category"] == "Refunds"
