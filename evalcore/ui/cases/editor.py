"""The case editor. It needs no JSON, and preserves any data that it has no field for."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from evalcore.core.cases import KINDS, Case, Fact, Scenario
from evalcore.core.errors import InputError
from evalcore.core.messages import Turn, calls_in
from evalcore.core.text import as_text, digest, inline
from evalcore.evals.scorers.criteria import CRITERION_LABELS, ready_criteria, with_ready_criteria
from evalcore.formats.case_cells import FREE_FIELDS
from evalcore.formats.outline import outline, read_outline
from evalcore.ui import show
from evalcore.ui.cases.checks import PHRASES
from evalcore.ui.markup import in_label
from evalcore.ui.shell import errors_shown
from evalcore.workspace.cases.api import changed_fields, with_facts
from evalcore.workspace.proposals.display import FURTHER_CHECKS, RULES
from evalcore.workspace.review.api import (
    CallChoice,
    as_expected,
    call_choices,
    counted_tools,
    lint_label,
    passage_choices,
    read_argument,
    tool_rules,
    with_tool_rules,
)

SCORER_OPTIONS = {
    "length": "max",
    "regex": "pattern",
    "number": "value",
    "json": "required_keys",
    "structured": "ignore",
}
"""The one option of each scorer that the editor has a field for."""
LIST_OPTION_LABELS = {
    "json": "Keys that the JSON must have, one on each line",
    "structured": "Fields to ignore, such as timestamps, one on each line",
}
PLAIN_FIELDS = ("category", "kind", "rubric", "expected_label", "tags", "source", "review_by")
SCENARIO_LABELS = {
    "goal": "Their goal",
    "knows": "What they know, and say only when asked",
    "manner": "Their manner",
    "messages": "Their later messages, with an empty line after each",
}
MAX_TURNS = 200


@dataclass(frozen=True)
class _Fields:
    """Widgets for one case, whose keys share the prefix `key`."""

    case: Case
    key: str
    on_change: Callable[[], None]

    def _get(self, name: str, default: Any) -> Any:
        return st.session_state.get(f"{self.key}-{name}", default)

    def _bind(self, name: str) -> dict[str, Any]:
        """Return the arguments that give a widget its key and its change callback."""
        return {"key": f"{self.key}-{name}", "on_change": self.on_change}


@dataclass(frozen=True)
class ActionFields(_Fields):
    """The fields for a case's required tool calls and passages.

    The fields are pills, because a checkbox would keep the keyboard focus.
    """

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
        called = (call.name for call in calls)
        known = sorted({*called, *case.forbidden_tools, *counted_tools(case), *self.known_tools()})
        common: dict[str, Any] = {"accept_new_options": True, "placeholder": "Type a tool's name"}
        left.selectbox("Must also call", known, None, **common, **self._bind(self._add_call_field))
        right.multiselect(
            "Must not call", known, case.forbidden_tools, **common, **self._bind("forbidden")
        )
        help_ = "Name the tools that change something, and “No other calls” leaves lookups free."
        st.multiselect(
            "Only these tools count",
            known,
            counted_tools(case),
            help=help_,
            **common,
            **self._bind("only"),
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
        passages = self._get("passages", case.expected_passages)
        if set(passages) != set(case.expected_passages):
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
                    text = _serialize_argument(value)
                    has_lines = isinstance(value, dict | list) or "\n" in text
                    draw = st.text_area if has_lines else st.text_input
                    draw(in_label(name), text, **self._bind(f"{call.key}-value-{name}"))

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
            **self._bind(name),
        )


def _serialize_argument(value: Any) -> str:
    return value if isinstance(value, str) else outline(value)


@dataclass(frozen=True)
class Editor(_Fields):
    """The form for one case. It reads session state, so callbacks see the latest keystroke."""

    load_draft: Callable[[], Case] | None = None
    """Loads the latest stored draft, which another browser tab may have changed."""
    known_tools: Callable[[], Sequence[str]] = tuple
    known_labels: Callable[[], Sequence[str]] = tuple

    def draw_question(self, categories: Sequence[str]) -> None:
        left, right = st.columns(2)
        known = list(dict.fromkeys([self.case.category, *categories]))
        left.selectbox("Category", known, accept_new_options=True, **self._bind("category"))
        right.selectbox("Kind", KINDS, KINDS.index(self.case.kind), **self._bind("kind"))
        for index in range(self._get("turns", len(self.case.history))):
            turn = self._turn(index)
            speaker = "the person" if turn["role"] == "user" else "the reply"
            label = f"Earlier turn {index + 1}: {speaker}"
            st.text_area(label, as_text(turn["content"]), height=68, **self._bind(f"turn-{index}"))
        self._text_or_fields("input", "The person's message")
        self._draw_scenario()
        help_ = "For a conversation: how many messages came before this one."
        turns = len(self.case.history)
        st.number_input(
            "Earlier turns",
            0,
            max(MAX_TURNS, turns),
            turns,
            help=help_,
            width=160,
            **self._bind("turns"),
        )

    def _draw_scenario(self) -> None:
        """Draw the fields of a scenario, behind a switch that makes the case one."""
        scenario = self.case.scenario or Scenario()
        help_ = "A simulated user carries on after the first message, and the checks cover it all."
        label, is_on = "Test the whole conversation", self.case.scenario is not None
        if not st.toggle(label, is_on, help=help_, **self._bind("is-scenario")):
            return
        for name, text in _scenario_texts(scenario).items():
            st.text_area(SCENARIO_LABELS[name], text, 68, **self._bind(f"scenario-{name}"))
        st.number_input(
            "Most turns", 1, 200, scenario.max_turns, width=160, **self._bind("max_turns")
        )

    def _scenario(self) -> dict[str, Any] | None:
        """Read the scenario's fields. Those that were not edited keep their stored form."""
        if not self._get("is-scenario", self.case.scenario is not None):
            return None
        scenario = self.case.scenario or Scenario()
        fields = scenario.model_dump() | {"max_turns": self._get("max_turns", scenario.max_turns)}
        for name, stored in _scenario_texts(scenario).items():
            if _lines(typed := self._get(f"scenario-{name}", stored)) != _lines(stored):
                paragraphs = [each.strip() for each in re.split(r"\n\s*\n", typed)]
                fields[name] = paragraphs if name == "messages" else typed.strip() or None
        return fields

    def draw_label(self) -> None:
        """Draw the expected label with autocompletion, and warn if the label is new."""
        known, stored = self.known_labels(), self.case.expected_label
        options = list(dict.fromkeys(filter(None, [stored, *known])))
        args = self._bind("expected_label")
        st.session_state.setdefault(args["key"], stored)  # A default would prevent clearing.
        label = st.selectbox(
            "Expected label", options, None, placeholder="None", accept_new_options=True, **args
        )
        show.warnings(lint_label(label, known))

    def draw_in_one_column(
        self, categories: Callable[[], Sequence[str]], *, expanded: bool = False
    ) -> None:
        """Draw the checks, with the question's fields in an expander above them."""
        label = "Message, category and kind"
        self._expander(label, lambda: self.draw_question(categories()), expanded=expanded)
        self.draw_checks()

    def draw_required_actions(self) -> None:
        """Draw the case's tool calls and passages, for the user to select the required ones."""
        st.session_state.setdefault(f"{self.key}-first-shown", self.case)
        self._actions.draw_required_actions()

    def draw_checks(self) -> None:
        case = self.case
        self.draw_required_actions()
        if self._is_labelled:
            self.draw_label()
        st.text_area(
            "Key facts",
            self._fact_lines,
            68,
            placeholder="One on each line. Put | before another accepted wording",
            help="What a right answer must convey, in any words.",
            **self._bind("expected_facts"),
        )
        for column, (name, label) in zip(st.columns(2), PHRASES.items(), strict=True):
            phrases = "\n".join(getattr(case, name))
            column.text_area(
                label, phrases, 68, placeholder="One phrase on each line", **self._bind(name)
            )
        hint = "What a good answer does. With no check at all, the suite's default rubric is used."
        st.text_area(
            "Rubric for the judge", case.rubric or "", 80, placeholder=hint, **self._bind("rubric")
        )
        self._text_or_fields("expected_output", "Reference answer")
        self._expander("More checks, tags and source", self._draw_more)

    def read(self) -> Case:
        """Return the edited case. Raise InputError if a structured field can't be parsed."""
        values = {name: self._value(name) for name in FREE_FIELDS}
        self._actions.validate()
        return self._merge_into_draft(self._from_widgets().edit(**values))

    def read_draft(self) -> Case:
        """Return the edited case for saving as a draft, keeping unparsable fields as text."""
        return self._merge_into_draft(self._from_widgets())

    def _merge_into_draft(self, typed: Case) -> Case:
        """Apply only the fields edited in this browser tab, to preserve other tabs' edits."""
        if self.load_draft is None:
            return typed
        edited = st.session_state.setdefault(f"{self.key}-edited", set())
        edited.update(changed_fields(self._get("first-shown", self.case), typed))
        return self.load_draft().with_fields_of(typed, edited)

    def _from_widgets(self) -> Case:
        case = self.case
        fields = {name: self._get(name, getattr(case, name)) for name in PLAIN_FIELDS}
        for name in PHRASES:
            lines = self._get(name, None)
            if lines not in (None, "\n".join(getattr(case, name))):
                fields[name] = _lines(lines)
        key, critical = self._must_pass_field()
        if self._get(key, critical) != critical:
            fields["must_pass"] = not critical
        for name in FREE_FIELDS:
            try:
                fields[name] = self._value(name)
            except InputError:
                fields[name] = self._get(name, self._serialized(name))
        edited = case.edit(
            **fields,
            history=[self._read_turn(n) for n in range(self._get("turns", len(case.history)))],
            scorers=self._scorers(),
            scenario=self._scenario(),
        )
        if _lines(typed := self._get("expected_facts", self._fact_lines)) != _lines(
            self._fact_lines
        ):
            worded = (line for line in _lines(typed) if any(map(str.isalnum, line.split("|")[0])))
            edited = with_facts(edited, list(map(Fact.from_line, worded)))
        edited = with_ready_criteria(edited, self._get("criteria", ready_criteria(case)))
        return self._actions.applied_to(edited)

    @property
    def first_field(self) -> str:
        """The field that gets the cursor when the editor is opened."""
        return "expected_label" if self._is_labelled else "expected_facts"

    @property
    def _fact_lines(self) -> str:
        return "\n".join(each.line for each in self.case.expected_facts)

    @property
    def _is_labelled(self) -> bool:
        """Whether the case had an expected label when it was first shown."""
        return bool(self._get("first-shown", self.case).expected_label)

    @property
    def _actions(self) -> ActionFields:
        return ActionFields(self.case, f"{self.key}-actions", self.on_change, self.known_tools)

    def _expander(self, label: str, draw: Callable[[], None], *, expanded: bool = False) -> None:
        """Draw an expander, and its fields only while it is open. Edits are already autosaved."""
        box = st.expander(label, expanded, key=f"fold-{label}-{expanded}", on_change="rerun")
        if box.open:
            with box:
                draw()

    def _draw_more(self) -> None:
        case = self.case
        chosen = st.multiselect(
            "The answer also",
            list(FURTHER_CHECKS),
            list(self._editable_scorers()),
            FURTHER_CHECKS.__getitem__,
            placeholder="Choose further checks",
            **self._bind("scorers"),
        )
        for kind in chosen:
            scorer, args = self._scorer(kind), self._bind(f"scorer-{kind}")
            if kind == "length":
                unit = "words" if scorer.get("unit") == "words" else "characters"
                st.number_input(f"Most {unit}", 0, value=scorer.get("max"), **args)
            elif kind == "regex":
                st.text_input("The pattern, as a regular expression", scorer["pattern"], **args)
            elif kind == "number":
                st.text_input("The number, such as 5 days", str(scorer["value"]), **args)
            elif kind in LIST_OPTION_LABELS:
                names = "\n".join(scorer.get(SCORER_OPTIONS[kind], []))
                st.text_area(LIST_OPTION_LABELS[kind], names, 68, **args)
        st.multiselect(
            "The judge also checks that it",
            list(CRITERION_LABELS),
            ready_criteria(case),
            CRITERION_LABELS.__getitem__,
            placeholder="Choose ready criteria",
            **self._bind("criteria"),
        )
        self._actions.draw_tool_names()
        left, right = st.columns(2)
        if not self._is_labelled:
            with left:
                self.draw_label()
        right.multiselect(
            "Tags",
            case.tags,
            case.tags,
            accept_new_options=True,
            placeholder="Type a tag",
            **self._bind("tags"),
        )
        hint = "The policy behind the answer"
        left.text_input("Source", case.source or "", placeholder=hint, **self._bind("source"))
        right.date_input(
            "Review by", case.review_by, format="YYYY-MM-DD", **self._bind("review_by")
        )
        key, critical = self._must_pass_field()
        st.checkbox(
            "Must pass: a new failure of this case alone fails CI", critical, **self._bind(key)
        )
        self._text_or_fields("context", "Context for the judge, such as a policy's text")

    def _must_pass_field(self) -> tuple[str, bool]:
        """Return the must-pass checkbox's name and default, both of which depend on the kind."""
        kind = self._get("kind", self.case.kind)
        return f"must-pass-{kind}", self.case.edit(kind=kind).is_critical

    def _text_or_fields(self, name: str, label: str) -> None:
        with st.container(gap="xsmall"):
            st.text_area(label, self._serialized(name), 90, **self._bind(name))
            help_ = "For a structured task. Write one name: value on each line, and indent to nest."
            st.toggle(
                "As fields", self._is_structured(name), help=help_, **self._bind(f"{name}-fields")
            )

    def _is_structured(self, name: str) -> bool:
        return not isinstance(getattr(self.case, name), str | None)

    def _serialized(self, name: str) -> str:
        value = getattr(self.case, name)
        return outline(value) if self._is_structured(name) else value or ""

    def _value(self, name: str) -> Any:
        """Read a field that holds text or structured data.

        Browsers normalize line breaks, so unedited text keeps its stored form.
        """
        stored = self._serialized(name), self._is_structured(name)
        text, structured = self._get(name, stored[0]), self._get(f"{name}-fields", stored[1])
        if (text.splitlines(), structured) == (stored[0].splitlines(), stored[1]):
            return getattr(self.case, name)
        return read_outline(text) if structured and text.strip() else text

    def _turn(self, index: int) -> Turn:
        if index < len(self.case.history):
            return self.case.history[index]
        return {"role": "assistant" if index % 2 else "user", "content": ""}

    def _read_turn(self, index: int) -> Turn:
        turn = self._turn(index)
        text = self._get(f"turn-{index}", as_text(turn["content"]))
        return turn if text == as_text(turn["content"]) else turn | {"content": text}

    def _editable_scorers(self) -> dict[str, dict[str, Any]]:
        """Return the case's first scorer of each type that the editor supports."""
        scorers: dict[str, dict[str, Any]] = {}
        for scorer in self.case.scorers:
            if str(scorer.get("type")) in FURTHER_CHECKS:
                scorers.setdefault(str(scorer["type"]), scorer)
        return scorers

    def _scorer(self, kind: str) -> dict[str, Any]:
        defaults: dict[str, dict[str, Any]] = {
            "length": {"max": 100, "unit": "words"},
            "regex": {"pattern": ""},
            "number": {"value": ""},
        }
        return self._editable_scorers().get(kind) or {"type": kind} | defaults.get(kind, {})

    def _scorers(self) -> list[dict[str, Any]]:
        editable, edited = self._editable_scorers(), {}
        for kind in self._get("scorers", list(editable)):
            scorer, given = self._scorer(kind), self._get(f"scorer-{kind}", None)
            given = _lines(given) if kind in LIST_OPTION_LABELS and given is not None else given
            unchanged = given is None or given == scorer.get(SCORER_OPTIONS[kind], [])
            edited[kind] = scorer if unchanged else scorer | {SCORER_OPTIONS[kind]: given}
        kept = [
            edited.pop(str(s["type"]), None) if s is editable.get(str(s.get("type"))) else s
            for s in self.case.scorers
        ]
        return [*filter(None, kept), *edited.values()]


def _scenario_texts(scenario: Scenario) -> dict[str, str]:
    """Return the text of each of a scenario's fields in the editor."""
    return {
        "goal": scenario.goal or "",
        "knows": "" if scenario.knows is None else _serialize_argument(scenario.knows),
        "manner": scenario.manner or "",
        "messages": "\n\n".join(re.sub(r"\n\s*\n", "\n", each) for each in scenario.messages),
    }


def edited_case(editor: Editor) -> Case:
    """Return the edited case. If the form is invalid, show the error and return the original."""
    with errors_shown():
        return editor.read()
    return editor.case


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
