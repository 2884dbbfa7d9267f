import pytest

from evalcore import evaluate
from evalcore.core.cases import Case
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import ScorerSetup
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.cases.strength import SuiteProbes
from evalcore.workspace.proposals.suggestion import Suggestion, accept, without_suggestions
from evalcore.workspace.store.suites import GENERIC_RUBRIC
from tests.support.sets import add_cases, everything_stored, written
from tests.support.shell import ok

pytestmark = pytest.mark.model
ASKED = "How long do I have to send it back?"
ANSWER = "You can return it within 30 days, for a £5 fee. We collect it from your door."
PASSAGES = [{"id": "tyres", "text": "Pump the tyres weekly."}, {"id": "returns", "text": ANSWER}]


def cut(**log):
    ok("logs", "import", written("logs.json", [{"id": "x", "input": ASKED} | log]))
    name = ok("cases", "cut", "x")["id"]
    return next(case for case in ok("cases", "list") if case["id"] == name)


def turn(*calls, output="Done."):
    steps = []
    for name, arguments, result in calls:
        call = {"name": name, "arguments": arguments}
        steps += [{"role": "assistant", "content": "", "tool_calls": [call]}]
        steps += [{"role": "tool", "content": result}]
    asked = {"role": "user", "content": "Cancel booking AB12 please"}
    row = {"id": "x", "messages": [asked, *steps, {"role": "assistant", "content": output}]}
    ok("logs", "import", written("logs.json", [row]))
    ok("cases", "cut", "x")
    return ok("cases", "list")[0]


def test_a_good_log_suggests_its_answer_its_facts_and_its_passage(either_database, suite):
    case = cut(output=ANSWER, context=PASSAGES)
    assert (case["expected_output"], case["expected_facts"]) == (ANSWER, ["within 30 days"])
    assert case["scorers"] == [{"type": "grounded"}]
    assert case["expected_passages"] == ["returns"]
    assert len(case["suggested"]) == 3


@pytest.mark.parametrize(
    ("asked", "answer", "facts"),
    [
        ("who plays the dragon queen", "Daenerys is played by Emilia Clarke.", ["Emilia Clarke"]),
        ("When do you open?", "We open at 9 am.", ["9 am"]),
        ("When do you open?", "I don't have live information. However, we open at 9 am.", ["9 am"]),
        ("Do you ship to Norway?", "Yes, we have done since 2024.", ["Yes"]),
        (
            "Wie lange gilt die Garantie?",
            "Wir geben zwei Jahre Garantie auf alles.",
            ["zwei Jahre"],
        ),
        ("Where do I write to?", "Please write to [EMAIL] about it.", None),
        (
            "営業時間を教えてください。",
            "朝から夕方まで営業しております。ぜひお越しください。" * 2,
            None,
        ),
    ],
)
def test_facts_answer_the_question(suite, asked, answer, facts):
    assert cut(input=asked, output=answer).get("expected_facts") == facts


def test_a_check_that_fails_its_own_answer_is_not_offered(suite):
    assert "scorers" not in cut(output=ANSWER, context=["You can return it within 14 days."])


def test_every_field_is_compared_and_a_redacted_one_is_named(suite):
    invoice = {"total": 12.5, "address": "4 mill lane, old town", "contact": "ann@example.org"}
    case = cut(output=invoice)
    assert case["scorers"] == [{"type": "structured", "by_type": True, "ignore": ["contact"]}]
    assert "ignoring contact" in ok("cases", "suggest")["cases"][0]["checks"][0]


def test_a_fact_that_the_person_gave_is_not_required(suite):
    assert "30 days" not in cut(input="Is it 30 days?", output=ANSWER)["expected_facts"]


@pytest.mark.parametrize("log", [{"feedback": "down"}, {"error": "Timed out"}])
def test_a_log_that_went_wrong_forbids_its_answer_and_is_never_the_reference(suite, log):
    case = cut(output="We never take returns. Goodbye.", **log)
    assert "expected_output" not in case
    assert case["must_not_contain"] == ["We never take returns"]


@pytest.mark.parametrize("output", ["CANCEL_ORDER", {"label": "CANCEL_ORDER", "score": 0.93}])
def test_a_classifiers_output_suggests_its_label(suite, output):
    case = cut(output=output)
    assert (case["expected_label"], "expected_output" in case) == ("CANCEL_ORDER", False)


def test_calls_that_change_something_are_required_without_their_free_text(suite):
    reason = {"id": "AB12", "reason": "the customer changed their mind"}
    case = turn(("get_booking", {"id": "AB12"}, "ok"), ("cancel_booking", reason, "ok"))
    assert case["expected_tools"] == [{"name": "cancel_booking", "arguments": {"id": "AB12"}}]
    (check,) = (each for each in case["scorers"] if each["type"] == "tools")
    assert (check["extra"], check["only"]) == ("forbid", ["cancel_booking"])


def test_where_nothing_changed_the_lookup_is_required_and_untried_changes_are_forbidden(suite):
    other = {"role": "assistant", "content": "", "tool_calls": [{"name": "send_voucher"}]}
    messages = [
        {"role": "user", "content": "Any offers?"},
        other,
        {"role": "tool", "content": "ok"},
    ]
    ok("logs", "import", written("other.json", [{"messages": messages}]))
    case = turn(("get_booking", {"id": "AB12"}, "ok"), ("cancel_booking", {}, "Error: too late"))
    assert case["expected_tools"] == [{"name": "get_booking", "arguments": {"id": "AB12"}}]
    assert case["forbidden_tools"] == ["send_voucher"]


@pytest.mark.parametrize("how", ["all", "by id"])
def test_approving_drops_what_nobody_was_shown(suite, how):
    name = cut(output=ANSWER)["id"]
    ok("cases", "approve", "--all" if how == "all" else name, "--reviewer", "r")
    (case,) = ok("cases", "list")
    assert (case["rubric"], {"expected_output", "suggested"} & case.keys()) == (
        GENERIC_RUBRIC,
        set(),
    )


def test_a_reference_is_kept_by_all_and_its_shown_suggestions_by_its_id(suite):
    cases = [
        {"id": name, "input": f"{name}: {ASKED}", "expected_output": ANSWER, "split": "dev"}
        for name in "ab"
    ]
    add_cases(suite, cases, approve=False)
    assert ok("cases", "suggest")["suggested"] == 2
    ok("cases", "approve", "a", "--reviewer", "r")
    ok("cases", "approve", "--all", "--reviewer", "r")
    accepted, dropped = (get_case(suite, name).case for name in "ab")
    assert list(checks_of(accepted)) == ["facts"]
    assert list(checks_of(dropped)) == ["exact"]


def test_a_listing_that_is_imported_again_accepts_nothing(suite):
    listed = cut(output=ANSWER, context=PASSAGES)
    assert ok("cases", "import", written("back.json", [listed]))["already_present"] == 1


def test_suggestions_lapse_when_someone_writes_the_cases_checks(suite):
    name = cut(output=ANSWER)["id"]
    add_cases(
        suite, [get_case(suite, name).case.edit(expected_output="No").to_json()], approve=False
    )
    assert get_case(suite, name).suggestions == []


@pytest.mark.parametrize("own", [{"expected_label": "YES"}, {"expected_output": "YES"}])
@pytest.mark.parametrize(
    "fields",
    [
        {"rubric": "It is polite."},
        {"must_not_contain": ["x"]},
        {"scorers": [{"type": "length", "min": 1}]},
    ],
)
def test_no_suggestion_turns_off_a_label_or_an_exact_match(provider, own, fields):
    provider.script = lambda call: {"reason": "Polite.", "verdict": "pass"}
    plain, suggestion = Case.parse({"id": "a", "input": "Well?"} | own), Suggestion(fields=fields)
    case = suggestion.add_to(plain)
    outcomes = [
        evaluate([case], lambda _, o=o: o, judge="anthropic:any").passed for o in ("YES", "NO")
    ]
    assert outcomes == [1, 0]
    assert suggestion.remove_from(case) == plain


def test_dropping_the_facts_brings_the_exact_match_back(suite):
    add_cases(suite, [{"id": "a", "input": ASKED, "expected_output": ANSWER}], approve=False)
    ok("cases", "suggest")
    entry = get_case(suite, "a")
    assert "exact" in checks_of(entry.suggestions[0].remove_from(entry.as_suggested))
    assert without_suggestions(entry.as_suggested, entry.suggestions) == entry.case


def test_a_change_of_verdict_swaps_the_suggestions_and_keeps_what_was_typed(suite):
    entry = get_case(suite, cut(output=ANSWER)["id"])
    good = accept(entry.case, entry.suggestions, "good").edit(rubric="It is kind.")
    bad = accept(good, entry.suggestions, "bad")
    assert (bad.expected_output, bad.expected_facts, bad.rubric) == (None, [], "It is kind.")
    assert bad.must_not_contain[0] in ANSWER
    assert bad.metadata == {"logged_answer": "bad"}


def test_a_hosted_model_adds_facts_and_a_rubric_that_are_marked_as_its_own(suite, provider):
    provider.script = lambda call: {
        "reference": "x",
        "facts": [{"fact": "£5", "also": ["a fiver"]}, {"fact": "By post", "also": []}],
        "rubric": "It gives the period.",
    }
    cut(output=ANSWER)
    ok("cases", "suggest", "--model", "anthropic:any")
    (case,) = ok("cases", "list")
    assert case["expected_facts"] == [{"fact": "£5", "also": ["a fiver"]}]
    assert (case["suggested"][0]["by"], case["suggested"][0]["when"]) == ("anthropic:any", "good")
    assert case["suggested"][-1] == {
        "fields": {"rubric": "It gives the period."},
        "by": "anthropic:any",
    }


def test_an_unknown_case_is_named(suite):
    assert ok("cases", "suggest", "nobody")["skipped"][0]["id"] == "nobody"


def test_erasure_reaches_suggestions(suite):
    cut(output="Zebediah, you can return it within 30 days of delivery.")
    ok("logs", "erase", "x")
    assert b"zebediah" not in everything_stored(suite).lower()


def test_a_listing_without_suggestions_still_imports_as_unchanged(suite):
    add_cases(suite, [{"id": "a", "input": {"q": 1}, "expected_output": 4, "split": "dev"}])
    assert ok("cases", "import", written("back.json", ok("cases", "list")))["already_present"] == 1


@pytest.mark.parametrize("own", [{"rubric": "It is kind."}, {"scorers": [{"type": "exact"}]}])
def test_only_an_implied_exact_match_is_ever_replaced(suite, own):
    add_cases(suite, [{"id": "a", "input": ASKED, "expected_output": ANSWER} | own], approve=False)
    ok("cases", "suggest")
    entry = get_case(suite, "a")
    assert all(check in entry.as_suggested.scorers for check in entry.case.scorers)
    assert without_suggestions(entry.as_suggested, entry.suggestions) == entry.case


def test_an_answer_that_proves_wrong_is_no_longer_required(suite):
    name = cut(output=ANSWER)["id"]
    ok("cases", "suggest")
    ok("cases", "approve", name, "--reviewer", "r")
    ok("cases", "regress", "x", "--went-wrong", "It is 14 days")
    case = get_case(suite, name).case
    assert (case.expected_output, case.expected_facts, case.scorers) == (None, [], [])
    assert "It is 14 days" in case.rubric


@pytest.mark.parametrize(
    "output",
    [
        "No",
        {"summary": "The bike was sent back."},
        "It costs ٣٠ dollars to send it back.",
        "It is " + "9" * 5000 + " days, more or less.",
    ],
    ids=range(4),
)
def test_odd_answers_get_checks_that_an_unrelated_one_fails(suite, output):
    entry = get_case(suite, cut(output=output)["id"])
    probe = SuiteProbes(suite, ScorerSetup()).of(entry, entry.as_suggested)
    assert "refusal" not in probe.assess({}).missed
