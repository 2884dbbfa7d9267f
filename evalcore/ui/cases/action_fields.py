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
    """The fields for one case. They are pills, since a checkbox would keep the keyboard's focus."""

    case: Case
    key: str
    on_change: Callable[[], None]
    known_tools: Callable[[], Sequence[str]]

    def draw_ticks(self) -> None:
        """Draw the calls and the passages that the case has, if any."""
        calls, ticked = call_choices(self.case), self._ticked_calls()
        if calls:
            labels = {
                call.key: f"{number}\\. {in_label(call.name)}{' (failed)' if call.failed else ''}"
                for number, call in enumerate(calls, 1)
            }
            expected = [call.key for call in calls if call.is_expected]
            self._pills("Required calls", self._calls, labels, expected)
        for call in ticked:
            if call.arguments:
                self._draw_arguments(call)
        if calls or tool_rules(self.case):
            self._pills("Also", "rules", RULES, tool_rules(self.case))
        if passages := passage_choices(self.case):
            labels = {each.name: in_label(each.label, 40) for each in passages}
            expected = [each.name for each in passages if each.is_expected]
            self._pills("Required passages", "passages", labels, expected)

    def draw_names(self) -> None:
        """Draw the fields for tools that the log did not call."""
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
        typing: dict[str, Any] = {"accept_new_options": True, "placeholder": "Type a tool's name"}
        left.selectbox("Must also call", known, None, **typing, **self._wired(self._added))
        right.multiselect(
            "Must not call", known, case.forbidden_tools, **typing, **self._wired("forbidden")
        )
        help_ = "Name the tools that change something, and “No other calls” leaves lookups free."
        st.multiselect(
            "Only these tools count",
            known,
            counted_tools(case),
            help=help_,
            **typing,
            **self._wired("only"),
        )

    def require_readable(self) -> None:
        """Raise InputError if a corrected argument can't be read."""
        for call in self._ticked_calls():
            for name in call.required:
                self._read(call, name)

    def applied_to(self, case: Case) -> Case:
        """Return a case with the ticks. What nobody changed keeps its spelling and its order."""
        changes: dict[str, Any] = {}
        calls = as_expected(self._ticked_calls())
        calls += filter(None, [self._get(self._added, None)])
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
    def _calls(self) -> str:
        """The name of the field of calls, which is a new one when it has other calls to offer."""
        return f"calls-{digest([call.key for call in call_choices(self.case)])[:8]}"

    @property
    def _added(self) -> str:
        """The name of the field that adds a call, which is a new and empty one after each use."""
        return f"added-{digest(self.case.expected_tools)[:8]}"

    def _ticked_calls(self) -> list[CallChoice]:
        calls = call_choices(self.case)
        ticked = self._get(self._calls, [call.key for call in calls if call.is_expected])
        return [
            replace(
                call,
                required=tuple(self._get(f"{call.key}-arguments", call.required)),
                arguments={name: self._value(call, name) for name in call.arguments},
            )
            for call in calls
            if call.key in ticked
        ]

    def _draw_arguments(self, call: CallChoice) -> None:
        labels = {n: in_label(f"{n}: {inline(v)}", 44) for n, v in call.arguments.items()}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.container():
                title = f"{in_label(call.name)} with"
                self._pills(title, f"{call.key}-arguments", labels, list(call.required))
            with st.popover("Other values", key=f"{self.key}-{call.key}-values"):
                for name, value in call.arguments.items():
                    has_lines = isinstance(value, dict | list) or "\n" in _spelt(value)
                    draw = st.text_area if has_lines else st.text_input
                    draw(in_label(name), _spelt(value), **self._wired(f"{call.key}-value-{name}"))

    def _value(self, call: CallChoice, name: str) -> Any:
        """Return an argument as typed or, while that can't be read, as it was."""
        with suppress(InputError):
            return self._read(call, name)
        return call.arguments[name]

    def _read(self, call: CallChoice, name: str) -> Any:
        was = call.arguments[name]
        typed = self._get(f"{call.key}-value-{name}", _spelt(was))
        is_unchanged = typed.splitlines() == _spelt(was).splitlines()
        return was if is_unchanged else read_argument(name, typed, was)

    def _pills(self, label: str, name: str, labels: dict[str, str], ticked: list[str]) -> None:
        st.pills(
            label,
            list(labels),
            selection_mode="multi",
            default=ticked,
            format_func=labels.__getitem__,
            **self._wired(name),
        )

    def _get(self, name: str, default: Any) -> Any:
        return st.session_state.get(f"{self.key}-{name}", default)

    def _wired(self, name: str) -> dict[str, Any]:
        return {"key": f"{self.key}-{name}", "on_change": self.on_change}


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else outline(value)
