import pytest

from evalcore import Case, InputError, evaluate
from evalcore.core.messages import Response
from evalcore.evals.scorers import patterns
from evalcore.evals.scorers.grader import preview
from tests.support.runs import echoes, recorded, run, write

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
ORDERS = [{"id": 1, "at": "noon", "who": {"id": "a"}}, {"id": 2, "at": "one", "who": {"id": "b"}}]
LATER = [order | {"at": "night"} for order in ORDERS]


def listed(kind, expected=None, **settings):
    return {"scorers": [{"type": kind} | settings], "expected_output": expected}


def marked(fields, output, **options):
    case = {"id": "a", "input": "?"} | fields
    return evaluate([case], lambda text: output, **options).cases[0]


@pytest.mark.parametrize(
    ("fields", "output", "score"),
    [
        ({"expected_output": "Café"}, "  CAFE\u0301\n", 1),
        ({"expected_output": "Paris"}, "Paris, France", 0),
        ({"expected_output": 0}, "0", 1),
        ({"expected_output": 1}, "1.0", 1),
        ({"expected_output": 1}, True, 0),
        ({"expected_output": False}, "False", 1),
        ({"expected_output": {"a": 1, "b": 2}}, '{"b": 2, "a": 1}', 1),
        (listed("exact", "Paris", ignore_case=False), "paris", 0),
        ({"expected_label": "spam"}, " SPAM ", 1),
        ({"expected_label": "spam"}, "not spam", 0),
        ({"expected_label": "spam"}, {"label": "Spam", "why": "links"}, 1),
        ({"expected_label": "spam"}, '```json\n{"label": "ham"}\n```', 0),
        ({"expected_contains": ["a, b", "ls | wc"]}, "A, B and LS | WC", 1),
        ({"expected_contains": ["one", "two", "six", "ten"]}, "one two six", 0.75),
        ({"expected_contains": ['say "hi"']}, {"text": 'I say "hi"'}, 1),
        ({"must_not_contain": ["secret"]}, "The SECRET is", 0),
        ({"must_not_contain": ["secret"]}, "No.", 1),
        ({"expected_contains": ["within 30 days"]}, "Back within **30 _days_**.", 1),
        ({"must_not_contain": ["use code A1"]}, "Use code `A1`", 0),
        ({"must_not_contain": ["**"]}, "It is **bold**", 0),
        ({"must_not_contain": ["234", "abc"]}, "2*3*4 is a_b_c", 1),
        (listed("regex", pattern=r"#\d{3}\b"), "Order #123.", 1),
        (listed("regex", pattern="^sorry", match=False, ignore_case=True), "Sorry", 0),
        (listed("length", min=2, max=3), " abc ", 1),
        (listed("length", max=2, unit="words"), "a b c", 0),
        (listed("length", min=1), "", 0),
        (listed("json", required_keys=["a", "b.c"]), '{"a": null, "b": {"c": 0}}', 1),
        (listed("json", required_keys=["a", "b"]), '{"a": 1}', 0.5),
        (listed("json", required_keys=["a"]), [{"a": 1}, {}], 0.5),
        (listed("json"), '{"a": NaN}', 0),
        (listed("json"), "{'a': 1}", 0),
        (listed("json_schema", schema=SCHEMA), '{"n": 1}', 1),
        (listed("json_schema", schema=SCHEMA), {"n": "1"}, 0),
        (listed("structured", ORDERS), LATER, 0),
        (listed("structured", ORDERS, ignore=["at"]), LATER, 1),
        (listed("structured", ORDERS, ignore=["at"]), LATER[::-1], 0),
        (listed("structured", ORDERS, ignore=["at"], ignore_order=True), LATER[::-1], 1),
        (listed("structured", ORDERS[:1], ignore=["who.id"]), [ORDERS[0] | {"who": {}}], 1),
        (listed("structured", ORDERS[:1], ignore=["who.id"]), [ORDERS[0] | {"id": 9}], 0),
        (listed("structured", [1, 1, 2], ignore_order=True), [1, 2, 2], 0),
    ],
)
def test_rules(fields, output, score):
    result = marked(fields, output)
    [mark] = result.scores.values()
    assert (mark.score, result.passed, mark.pass_mark) == (score, score == 1, 1)
    assert mark.reason


def test_a_pass_mark_can_be_lowered():
    assert marked(listed("contains", phrases=["a", "b"], pass_mark=0.5), "a").passed


def test_an_answer_in_sentences_needs_a_label_field():
    result = marked({"expected_label": "refund", "expected_contains": ["30"]}, "Within 30 days.")
    assert result.status == "fail"
    assert "must give its label in a label field" in result.scores["label"].reason


def test_a_structured_difference_is_named_by_its_path():
    assert '$[1].at is "night", not "one"' in marked(listed("structured", ORDERS), LATER).reason


def test_checks_run_cheapest_first_and_two_of_a_kind_are_both_kept():
    scorers = [{"type": "python", "name": "mine"}, *[{"type": "regex", "pattern": "a"}] * 2]
    result = marked(
        {"scorers": scorers, "must_not_contain": ["z"]}, "a", scorers={"mine": lambda *_: 1}
    )
    assert list(result.scores) == ["forbidden", "regex", "regex_2", "mine"]


@pytest.mark.parametrize(
    "fields",
    [
        listed("vibes"),
        listed("length"),
        listed("length", min=3, max=2),
        listed("regex", patern="a"),
        listed("json_schema", schema={"type": "thing"}),
        listed("structured"),
        listed("bertscore", "a", model="unlisted/model"),
        listed("judge"),
        listed("judge", rubric="Good", scale="choices"),
    ],
)
def test_bad_settings_name_the_case(fields):
    with pytest.raises(InputError, match="Case a: "):
        marked(fields, "a")


def test_a_pattern_that_never_ends_is_an_error(monkeypatch):
    monkeypatch.setattr(patterns, "REGEX_SECONDS", 0.01)
    assert marked(listed("regex", pattern="^(a|aa)+$"), "a" * 200 + "b").status == "error"


def test_a_schema_is_never_fetched(server):
    result = marked(listed("json_schema", schema={"$ref": f"{server.url}/schema"}), "{}")
    assert (result.status, server.calls) == ("error", [])


def test_a_scorer_that_trips_is_an_error_for_its_case_alone():
    assert marked(listed("json_schema", schema={"$ref": "#"}), "{}").status == "error"


async def later(output, case):
    return output == case.input


@pytest.mark.parametrize(
    ("function", "status"),
    [
        (lambda output, case: True, "pass"),
        (lambda output, case: 0, "fail"),
        (lambda output, case: (0.6, "Near enough."), "pass"),
        (later, "pass"),
        (lambda output, case: None, "error"),
        (lambda output, case: "1", "error"),
        (lambda output, case: 7, "error"),
        (lambda output, case: float("nan"), "error"),
        (lambda output, case: 1 / 0, "error"),
    ],
)
def test_python_scorers(function, status):
    fields = listed("python", name="mine", pass_mark=0.5)
    assert marked(fields, "?", scorers={"mine": function}).status == status


def test_a_python_scorer_is_named_in_the_settings():
    write("checks.py", "def short(output, case): return len(output) < 3, f'{len(output)} long'")
    write("evalcore.toml", '[scorers]\nshort = "checks.py:short"')
    cases = echoes(2, scorers=[{"type": "python", "name": "short"}])
    results = run(cases, recorded(cases, ["c1"])).json
    assert results["scorer_means"] == {"short": 0.5, "exact": 1.0}  # It never read the reference.
    assert results["cases"][1]["scores"]["short"]["reason"] == "5 long"


def test_a_preview_runs_only_the_instant_checks():
    case = Case(id="a", input="?", expected_contains=["x"], rubric="Good")
    assert {name: mark.status for name, mark in preview(case, Response("y")).items()} == {
        "contains": "fail",
        "judge": "skipped",
    }


def test_a_forbidden_phrase_is_found_in_a_models_typography():
    case = {"id": "a", "input": "Hi", "must_not_contain": ["can't refund"]}
    assert evaluate([case], lambda _: "I can\u2019t\u00a0refund it.").failed == 1
