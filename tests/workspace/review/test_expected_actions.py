"""Requiring logged calls and passages of a case."""

from dataclasses import replace

import pytest

from evalcore import Case, InputError
from evalcore.workspace.review.expectations import (
    as_expected,
    call_choices,
    read_argument,
    with_tool_rules,
)
from evalcore.workspace.review.lint import lint_case

FAILED = {"name": "book", "arguments": {"cabin": "basic economy", "bags": 9}, "error": "Too many"}


def test_one_more_tick_keeps_the_order_of_the_expected_calls():
    case = Case(
        id="a",
        input="?",
        tool_results=["refund", "verify", "mail"],
        expected_tools=["verify", "refund"],
    )
    names = [call["name"] for call in as_expected(call_choices(case))]
    assert names == ["verify", "refund", "mail"]


def test_names_and_short_values_are_required_and_free_text_is_not():
    arguments = {"who": "Mary Ann Lee", "cabin": "basic economy", "why": "My plans have changed"}
    case = Case(id="a", input="?", tool_results=[{"name": "book", "arguments": arguments}])
    assert call_choices(case)[0].required == ("who", "cabin")


@pytest.mark.parametrize(("typed", "was"), [("2x", 2), ("no", True), ("- a: 1\nb: 2", [{"a": 1}])])
def test_a_corrected_argument_keeps_its_kind(typed, was):
    with pytest.raises(InputError, match="bags"):
        read_argument("bags", typed, was)


def test_requiring_a_call_as_it_failed_is_warned_of_until_it_is_corrected():
    case = Case(id="a", input="?", tool_results=[FAILED])
    (choice,) = call_choices(case)
    (warning,) = lint_case(case.edit(expected_tools=as_expected([choice])))
    assert "the values that failed in the log" in warning
    corrected = replace(choice, arguments=choice.arguments | {"bags": 2})
    assert lint_case(case.edit(expected_tools=as_expected([corrected]))) == []


def test_an_expected_call_that_would_not_count_is_warned_of():
    case = with_tool_rules(Case(id="a", input="?", expected_tools=["book"]), ["extra"], ["bok"])
    assert case.scorers == [{"type": "tools", "extra": "forbid", "only": ["bok"]}]
    assert "It requires book, which is not among the only tools that count." in lint_case(case)
