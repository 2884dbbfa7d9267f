"""A promptfoo test keeps its meaning, or a warning names what it loses."""

import pytest

from evalcore.core.messages import Response
from evalcore.evals.scorers.grader import preview
from evalcore.formats.other_tools.reader import mappable_columns
from evalcore.formats.tables.table import Table
from tests.formats.other_tools.case_files import FAULTS, released_ids, sorted_out
from tests.workspace.logs.table_files import table

HI = {"vars": {"q": "Hi"}}
RUBRIC = {"type": "llm-rubric", "value": "Is kind"}


def read(*tests, **config):
    return sorted_out(table([config | {"tests": list(tests)}]))


def test_an_echo_fails_when_the_answer_is_a_variable_and_the_id_is_the_released_one():
    [case], _, warnings = sorted_out(Table(FAULTS / "promptfoo_answer_in_vars.yaml"))
    assert case.input == "Capital of Peru?"
    assert preview(case, Response(case.input))["contains"].status == "fail"
    assert released_ids(Table(FAULTS / "promptfoo_answer_in_vars.yaml")) == [
        "capital-of-peru-lima-ccaec9"
    ]
    assert "not sent to the target: answer" in warnings[0]


@pytest.mark.parametrize(
    ("config", "check", "sent"),
    [
        ({}, {"type": "equals", "value": "{{ city }}"}, ["question", "tone"]),
        ({}, {"type": "contains", "value": "{{ city | lower }}"}, ["question", "tone"]),
        ({}, {"type": "python", "value": "context['vars']['city']"}, ["question", "tone"]),
        ({}, RUBRIC | {"value": "Answers {{question}} with {{city}}"}, ["question", "tone"]),
        ({"prompts": ["file://a.txt", "{{question}}"]}, RUBRIC, ["question", "tone", "city"]),
        ({"prompts": ["{% if tone %}{{city}}{% endif %}"]}, RUBRIC, ["tone", "city"]),
        (
            {"prompts": [{"raw": "{{tone}} {{city}}"}]},
            RUBRIC | {"value": "{{city}}"},
            ["tone", "city"],
        ),
        (
            {"prompts": ["{{question}}"], "providers": [{"config": {"body": "{{tone}}"}}]},
            RUBRIC,
            ["question", "tone"],
        ),
    ],
)
def test_only_what_reaches_the_model_is_the_input(config, check, sent):
    variables = {"question": "Capital?", "tone": "dry", "city": "Lima", "expected": "Lima"}
    [case], _, _ = read({"vars": variables, "assert": [check]}, **config)
    assert list(case.input) == sent
    assert case.input | case.metadata["vars"] == variables


def test_a_mapping_chooses_the_variable_and_keeps_the_checks_and_the_id():
    source = table([{"name": "Bo", "text": "Hi", "__expected": "icontains:hello"}], "a.csv")
    [case], _, _ = sorted_out(source, input="text", category="name")
    assert mappable_columns(source)[0] == ["name", "text"]
    assert (case.input, case.category, case.expected_contains) == ("Hi", "Bo", ["hello"])
    assert case.id == sorted_out(source)[0][0].id


def test_a_list_of_strings_makes_a_case_of_each_and_takes_no_other_tests_id():
    listed = {"vars": {"q": ["a", "b"]}, "assert": [{"type": "icontains", "value": "{{q}}"}]}
    (first, second, third), _, _ = read(listed, {"vars": {"q": "b"}})
    assert [first.expected_contains, second.expected_contains] == [["a"], ["b"]]
    [whole], _, _ = read(listed | {"options": {"disableVarExpansion": True}})
    assert (whole.input, whole.id) == (["a", "b"], first.id)
    assert third.id == read({"vars": {"q": "b"}})[0][0].id != second.id


def test_variables_that_expand_without_end_are_rejected():
    lists = {name: list("0123456789") for name in "abcdefgh"}
    cases, rejected, _ = read({"vars": lists}, {"vars": {"q": "{{q}}" * 50}})
    assert (cases, len(rejected)) == ([], 2)


def test_variables_are_filled_in_from_each_other():
    variables = {"q": "Where is {{place.name}}?\n", "place": {"name": "Lima"}}
    [case], _, _ = read({"vars": variables}, prompts=["{{q}}"])
    assert case.input == "Where is Lima?"


def test_a_test_inherits_metadata_and_can_refuse_the_default_assertions():
    default = {"assert": [RUBRIC], "metadata": {"team": "a"}}
    [case], _, _ = read(HI | {"options": {"disableDefaultAsserts": True}}, defaultTest=default)
    assert (case.has_checks, case.metadata) == (False, {"team": "a"})


def test_references_are_followed_in_variables_lists_and_sets():
    members = [{"type": "assert-set", "assert": [{"$ref": "#/kind"}]}]
    test = {"vars": {"$ref": "#/hi"}, "assert": {"$ref": "#/all"}}
    [case], _, warnings = read(test, hi=HI["vars"], kind=RUBRIC, all=members)
    assert (case.input, case.rubric, warnings) == ("Hi", "Is kind", [])


@pytest.mark.parametrize(
    "check",
    [
        {"type": "icontains-any", "value": ["a", ""]},
        {"type": "icontains-any", "value": '"a, b'},
        {"type": "icontains-any", "value": ["a", "file://b.txt"]},
        {"type": "icontains", "value": "a", "weight": "0.0"},
        {"type": "assert-set", "weight": 0, "assert": [RUBRIC]},
        RUBRIC | {"value": "Agrees with {{doc}}"},
    ],
)
def test_a_check_that_would_mean_something_else_is_left_out(check):
    [case], _, warnings = read({"vars": {"q": "Hi", "doc": "file://a.txt"}, "assert": [check]})
    assert not case.has_checks
    assert "is left out" in warnings[-1]


@pytest.mark.parametrize(
    ("test", "config", "named"),
    [
        ({"assert": [RUBRIC | {"threshold": 0.9}]}, {}, "threshold"),
        ({"assert": [RUBRIC | {"rubricPrompt": "Grade"}]}, {}, "rubricPrompt"),
        ({"assert": [{"type": "is-json"}]}, {}, "code fence"),
        ({"providerOutput": "Hello"}, {}, "providerOutput"),
        ({"options": {"storeOutputAs": "a"}}, {}, "storeOutputAs"),
        ({}, {"defaultTest": {"options": {"transformVars": "1"}}}, "transformVars"),
        ({}, {"prompts": ["Translate {{q}}"]}, "prompts are not part"),
        ({}, {"providers": [{"id": "echo", "transform": "1"}]}, "transform"),
        ({}, {"extensions": ["file://hook.py"]}, "extensions"),
    ],
)
def test_a_setting_that_is_not_applied_is_named(test, config, named):
    [_], _, [warning] = read(HI | test, **config)
    assert named in warning


def test_cells_of_unknown_types_are_named_and_ids_are_the_released_ones():
    cases, _, warnings = sorted_out(Table(FAULTS / "promptfoo_cells.csv"))
    assert [case.has_checks for case in cases] == [True, True, False, True]
    assert released_ids(Table(FAULTS / "promptfoo_cells.csv")) == [
        "a-df14bf",
        "b-2bf8af",
        "c-7da035",
        "e-f42bf1",
    ]
    assert "'search-rubric' has no equivalent" in warnings[0]
    assert cases[3].expected_tools == [{"name": "search"}]


@pytest.mark.parametrize(
    "cell",
    ["pi:Is good", "brand-new-check(0.5):a", "not-skill-used:a", "similar:dot:a", "promptfoo:a:b"],
)
def test_an_unknown_type_is_never_an_exact_match(cell):
    [case], _, _ = sorted_out(table([{"q": "Hi", "__expected": cell}], "a.csv"))
    assert not case.has_checks


@pytest.mark.parametrize(
    ("cell", "warned"), [("status: ok", 1), ("grade", 0), ("well-known", 0), ("https://a.b", 0)]
)
def test_any_other_cell_is_an_exact_match(cell, warned):
    [case], _, warnings = sorted_out(table([{"q": "Hi", "__expected": cell}], "a.csv"))
    assert (case.expected_output, len(warnings)) == (cell, warned)


def test_a_config_column_sets_the_threshold():
    row = {"q": "Hi", "__expected1": "similar:Hello", "__config:__expected1:threshold": "0.9"}
    [case], _, _ = sorted_out(table([row], "a.csv"))
    assert case.scorers == [{"type": "embedding", "pass_mark": 0.9}]


def test_a_question_mark_in_a_flow_mapping_is_valid_yaml():
    [case], _, _ = sorted_out(Table(FAULTS / "promptfoo_question_mark.yaml"))
    assert (case.input, case.expected_contains) == ("Can I return it?", ["30 days"])


def test_merged_keys_come_first_since_ids_depend_on_their_order():
    text = "a: &a {x: one}\nb: &b {y: two}\ntests:\n- vars: {z: three, <<: [*a, *b]}"
    assert released_ids(table(text, "a.yaml"))[0].startswith("two-one-three-")


def test_a_column_with_no_name_is_not_part_of_the_input():
    source = table(b"question,__expected,\nHi,Hello,\nBye,Goodbye,check this\n", "a.csv")
    cases, _, warnings = sorted_out(source)
    assert [case.input for case in cases] == ["Hi", "Bye"]
    assert cases[1].metadata == {"column 3": "check this"}
    assert "no name for column 3" in warnings[0]
