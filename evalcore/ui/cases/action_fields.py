"""The part of a case's form in which an expert ticks the calls and passages that are required."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import calls_in
from evalcore.core.text import digest, inline
from evalcore.formats.outline import outline
from evalcore.ui.markup import in_label
from evalcore.workspace.proposals.display import RULES
from evalcore.workspace.review.api import (
    CallChoice,
    as_expected,
    call_choices,
    counted_tools,
    passage_choices,
    read_argument,
    tool_rules,
    with_tool_rules,
)


@dataclass(frozen=True)
class ActionFields:
    """The fields for a case's required tool calls and passages.

    The fields are pills, because a checkbox would keep the keyboard focus.
    """

    case: Case
    key: str
    on_change: Callable[[], None]
    known_tools: Callable[[], Sequence[str]]

    def draw_required_actions(self) -> None:
        """Draw the case's tool calls and passages, for the user to select the required ones."""
        calls, selected = call_choices(self.case), self._selected_calls()
        if calls:
            labels = {
                call.key: f"{number}\\. {in_label(call.name)}{' (failed)' if call.failed else ''}"
                for number, call in enumerate(calls, 1)
            }
            expected = [call.key for call in calls if call.is_expected]
            self._pills("Required calls", self._calls_field, labels, expected)
        for call in selected:
            if call.arguments:
                self._draw_arguments(call)
        if calls or tool_rules(self.case):
            self._pills("Also", "rules", RULES, tool_rules(self.case))
        if passages := passage_choices(self.case):
            labels = {each.name: in_label(each.label, 40) for each in passages}
            expected = [each.name for each in passages if each.is_expected]
            self._pills("Required passages", "passages", labels, expected)

    def draw_tool_names(self) -> None:
        """Draw the fields that take tool names, including tools that the log didn't call."""
        case, (left, right) = self.case, st.columns(2)
        calls = (*calls_in(case.messages), *case.logged_calls)
        known = sorted(
            {
                *(call.name for call in calls),
                *case.forbidden_tools,
                *counted_tools(case),
                *self.known_tools(),
            }
        )
        common: dict[str, Any] = {"accept_new_options": True, "placeholder": "Type a tool's name"}
        left.selectbox(
            "Must also call", known, None, **common, **self._widget_args(self._add_call_field)
        )
        right.multiselect(
            "Must not call", known, case.forbidden_tools, **common, **self._widget_args("forbidden")
        )
        help_ = "Name the tools that change something, and “No other calls” leaves lookups free."
        st.multiselect(
            "Only these tools count",
            known,
            counted_tools(case),
            help=help_,
            **common,
            **self._widget_args("only"),
        )

    def validate(self) -> None:
        """Raise InputError if an edited argument can't be parsed."""
        for call in self._selected_calls():
            for name in call.required:
                self._parse_argument(call, name)

    def applied_to(self, case: Case) -> Case:
        """Apply the selections to a case. Unchanged values keep their stored form and order."""
        changes: dict[str, Any] = {}
        calls = as_expected(self._selected_calls())
        calls += filter(None, [self._get(self._add_call_field, None)])
        if calls != as_expected([call for call in call_choices(self.case) if call.is_expected]):
            changes["expected_tools"] = calls
        if set(passages := self._get("passages", case.expected_passages)) != set(
            case.expected_passages
        ):
            changes["expected_passages"] = passages
        case = case.edit(**changes, forbidden_tools=self._get("forbidden", case.forbidden_tools))
        rules, only = self._get("rules", tool_rules(case)), self._get("only", counted_tools(case))
        return with_tool_rules(case, rules, only)

    @property
    def _calls_field(self) -> str:
        """The name of the calls field. It changes with the options, which resets the widget."""
        return f"calls-{digest([call.key for call in call_choices(self.case)])[:8]}"

    @property
    def _add_call_field(self) -> str:
        """The name of the field that adds a call. It changes after each use, to clear the field."""
        return f"added-{digest(self.case.expected_tools)[:8]}"

    def _selected_calls(self) -> list[CallChoice]:
        calls = call_choices(self.case)
        selected = self._get(self._calls_field, [call.key for call in calls if call.is_expected])
        return [
            replace(
                call,
                required=tuple(self._get(f"{call.key}-arguments", call.required)),
                arguments={name: self._argument(call, name) for name in call.arguments},
            )
            for call in calls
            if call.key in selected
        ]

    def _draw_arguments(self, call: CallChoice) -> None:
        labels = {n: in_label(f"{n}: {inline(v)}", 44) for n, v in call.arguments.items()}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.container():
                title = f"{in_label(call.name)} with"
                self._pills(title, f"{call.key}-arguments", labels, list(call.required))
            with st.popover("Other values", key=f"{self.key}-{call.key}-values"):
                for name, value in call.arguments.items():
                    has_lines = isinstance(value, dict | list) or "\n" in _serialize_argument(value)
                    draw = st.text_area if has_lines else st.text_input
                    draw(
                        in_label(name),
                        _serialize_argument(value),
                        **self._widget_args(f"{call.key}-value-{name}"),
                    )

    def _argument(self, call: CallChoice, name: str) -> Any:
        """Return an argument's edited value, or its stored value if the edit can't be parsed."""
        with suppress(InputError):
            return self._parse_argument(call, name)
        return call.arguments[name]

    def _parse_argument(self, call: CallChoice, name: str) -> Any:
        stored = call.arguments[name]
        typed = self._get(f"{call.key}-value-{name}", _serialize_argument(stored))
        is_unchanged = typed.splitlines() == _serialize_argument(stored).splitlines()
        return stored if is_unchanged else read_argument(name, typed, stored)

    def _pills(self, label: str, name: str, labels: dict[str, str], selected: list[str]) -> None:
        st.pills(
            label,
            list(labels),
            selection_mode="multi",
            default=selected,
            format_func=labels.__getitem__,
            **self._widget_args(name),
        )

    def _get(self, name: str, default: Any) -> Any:
        return st.session_state.get(f"{self.key}-{name}", default)

    def _widget_args(self, name: str) -> dict[str, Any]:
        return {"key": f"{self.key}-{name}", "on_change": self.on_change}


def _serialize_argument(value: Any) -> str:
    return value if isinstance(value, str) else outline(value)
