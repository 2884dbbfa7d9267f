"""The form for a case. It needs no JSON, and leaves alone whatever it has no field for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from evalcore.core.cases import KINDS, Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Turn
from evalcore.core.text import as_text
from evalcore.evals.scorers.criteria import CRITERION_LABELS, ready_criteria, with_ready_criteria
from evalcore.formats.case_cells import FREE_FIELDS
from evalcore.formats.outline import outline, read_outline
from evalcore.ui import show
from evalcore.ui.cases.action_fields import ActionFields
from evalcore.ui.cases.checks import PHRASES
from evalcore.ui.shell import errors_shown
from evalcore.workspace.cases.api import changed_fields
from evalcore.workspace.proposals.display import FURTHER_CHECKS
from evalcore.workspace.review.api import lint_label

SETTINGS = {
    "length": "max",
    "regex": "pattern",
    "number": "value",
    "json": "required_keys",
    "structured": "ignore",
}
"""The one setting that the form has a field for, of each check that has any."""
NAME_LISTS = {
    "json": "Keys that the JSON must have, one on each line",
    "structured": "Fields to ignore, such as timestamps, one on each line",
}
PLAIN_FIELDS = ("category", "kind", "rubric", "expected_label", "tags", "source", "review_by")
MOST_TURNS = 200


@dataclass(frozen=True)
class Editor:
    """The form for one case.

    `read` works from the session's state, so a button's callback sees the latest keystroke.
    """

    case: Case
    key: str
    on_change: Callable[[], None]
    stored: Callable[[], Case] | None = None
    """Reads the case's draft as it is now, since another tab may have changed it."""
    known_tools: Callable[[], Sequence[str]] = tuple
    known_labels: Callable[[], Sequence[str]] = tuple

    def draw_question(self, categories: Sequence[str]) -> None:
        left, right = st.columns(2)
        known = list(dict.fromkeys([self.case.category, *categories]))
        left.selectbox("Category", known, accept_new_options=True, **self._wired("category"))
        right.selectbox("Kind", KINDS, KINDS.index(self.case.kind), **self._wired("kind"))
        for place in range(self._get("turns", len(self.case.history))):
            turn = self._turn(place)
            label = f"Earlier turn {place + 1}: " + (
                "the person" if turn["role"] == "user" else "the reply"
            )
            st.text_area(label, as_text(turn["content"]), height=68, **self._wired(f"turn-{place}"))
        self._text_or_fields("input", "The person's message")
        help_ = "For a conversation: how many messages came before this one."
        most = max(MOST_TURNS, len(self.case.history))
        st.number_input(
            "Earlier turns",
            0,
            most,
            len(self.case.history),
            help=help_,
            width=160,
            **self._wired("turns"),
        )

    def draw_label(self) -> None:
        """Draw the expected label, with completion, and a warning if it is a new one."""
        known, own = self.known_labels(), self.case.expected_label
        options = list(dict.fromkeys(filter(None, [own, *known])))
        wired = self._wired("expected_label")
        st.session_state.setdefault(wired["key"], own)  # With no default, it can be cleared.
        label = st.selectbox(
            "Expected label", options, None, placeholder="None", accept_new_options=True, **wired
        )
        for warning in lint_label(label, known):
            show.notice(warning, "warn")

    def draw_in_one_column(
        self, categories: Callable[[], Sequence[str]], *, unfolded: bool = False
    ) -> None:
        """Draw the checks, which reviewers mostly write, with the rest folded away."""
        self._fold(
            "Message, category and kind",
            lambda: self.draw_question(categories()),
            expanded=unfolded,
        )
        self.draw_checks()

    def draw_ticks(self) -> None:
        """Draw the logged calls and passages, for those that are required to be ticked."""
        st.session_state.setdefault(f"{self.key}-first-shown", self.case)
        self._actions.draw_ticks()

    def draw_checks(self) -> None:
        case = self.case
        self.draw_ticks()
        if self._is_labelled:
            self.draw_label()
        for column, (name, label) in zip(st.columns(2), PHRASES.items(), strict=True):
            phrases = "\n".join(getattr(case, name))
            column.text_area(
                label, phrases, 68, placeholder="One phrase on each line", **self._wired(name)
            )
        hint = "What a good answer does. With no check at all, the suite's default rubric is used."
        st.text_area(
            "Rubric for the judge", case.rubric or "", 80, placeholder=hint, **self._wired("rubric")
        )
        self._text_or_fields("expected_output", "Reference answer")
        self._fold("More checks, tags and source", self._draw_more)

    def read(self) -> Case:
        """Return the case as edited, or raise InputError if a structured field can't be read."""
        values = {name: self._value(name) for name in FREE_FIELDS}
        self._actions.require_readable()
        return self._over_stored(self._in_widgets().edit(**values))

    def typed(self) -> Case:
        """Return the case for a draft, in which a structured field that can't be read is text."""
        return self._over_stored(self._in_widgets())

    def _over_stored(self, typed: Case) -> Case:
        """Apply only the fields that were edited in this tab, so that it reverts no other."""
        if self.stored is None:
            return typed
        edited = st.session_state.setdefault(f"{self.key}-edited", set())
        edited.update(changed_fields(self._get("first-shown", self.case), typed))
        return self.stored().with_fields_of(typed, edited)

    def _in_widgets(self) -> Case:
        case = self.case
        fields = {name: self._get(name, getattr(case, name)) for name in PLAIN_FIELDS}
        for name in PHRASES:
            lines = self._get(name, None)
            if lines not in (None, "\n".join(getattr(case, name))):
                fields[name] = _lines(lines)
        key, critical = self._criticality()
        if self._get(key, critical) != critical:
            fields["must_pass"] = not critical
        for name in FREE_FIELDS:
            try:
                fields[name] = self._value(name)
            except InputError:
                fields[name] = self._get(name, self._spelt(name))
        edited = case.edit(
            **fields,
            history=[self._read_turn(n) for n in range(self._get("turns", len(case.history)))],
            scorers=self._scorers(),
        )
        edited = with_ready_criteria(edited, self._get("criteria", ready_criteria(case)))
        return self._actions.applied_to(edited)

    @property
    def first_field(self) -> str:
        """The field that gets the cursor when the editor is opened."""
        return "expected_label" if self._is_labelled else "expected_contains"

    @property
    def _is_labelled(self) -> bool:
        """Whether the case came with a label, which is then the first thing to check."""
        return bool(self._get("first-shown", self.case).expected_label)

    @property
    def _actions(self) -> ActionFields:
        return ActionFields(self.case, f"{self.key}-actions", self.on_change, self.known_tools)

    def _fold(self, label: str, draw: Callable[[], None], *, expanded: bool = False) -> None:
        """Draw an expander. Each change is saved as it is made, so closed fields are not drawn."""
        box = st.expander(label, expanded, key=f"fold-{label}-{expanded}", on_change="rerun")
        if box.open:
            with box:
                draw()

    def _draw_more(self) -> None:
        case = self.case
        chosen = st.multiselect(
            "The answer also",
            list(FURTHER_CHECKS),
            list(self._own_scorers()),
            FURTHER_CHECKS.__getitem__,
            placeholder="Choose further checks",
            **self._wired("scorers"),
        )
        for kind in chosen:
            own, wired = self._scorer(kind), self._wired(f"scorer-{kind}")
            if kind == "length":
                unit = "words" if own.get("unit") == "words" else "characters"
                st.number_input(f"Most {unit}", 0, value=own.get("max"), **wired)
            elif kind == "regex":
                st.text_input("The pattern, as a regular expression", own["pattern"], **wired)
            elif kind == "number":
                st.text_input("The number, such as 5 days", str(own["value"]), **wired)
            elif kind in NAME_LISTS:
                st.text_area(NAME_LISTS[kind], "\n".join(own.get(SETTINGS[kind], [])), 68, **wired)
        st.multiselect(
            "The judge also checks that it",
            list(CRITERION_LABELS),
            ready_criteria(case),
            CRITERION_LABELS.__getitem__,
            placeholder="Choose ready criteria",
            **self._wired("criteria"),
        )
        self._actions.draw_names()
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
            **self._wired("tags"),
        )
        left.text_input(
            "Source",
            case.source or "",
            placeholder="The policy behind the answer",
            **self._wired("source"),
        )
        right.date_input(
            "Review by", case.review_by, format="YYYY-MM-DD", **self._wired("review_by")
        )
        key, critical = self._criticality()
        st.checkbox(
            "Must pass: a new failure of this case alone fails CI", critical, **self._wired(key)
        )
        self._text_or_fields("context", "Context for the judge, such as a policy's text")

    def _criticality(self) -> tuple[str, bool]:
        """Return the key and the default of the must-pass checkbox.

        The default follows the kind, so each kind has a checkbox of its own.
        """
        kind = self._get("kind", self.case.kind)
        return f"must-pass-{kind}", self.case.edit(kind=kind).is_critical

    def _text_or_fields(self, name: str, label: str) -> None:
        with st.container(gap="xsmall"):
            st.text_area(label, self._spelt(name), 90, **self._wired(name))
            help_ = "For a structured task. Write one name: value on each line, and indent to nest."
            st.toggle(
                "As fields", self._is_structured(name), help=help_, **self._wired(f"{name}-fields")
            )

    def _is_structured(self, name: str) -> bool:
        return not isinstance(getattr(self.case, name), str | None)

    def _spelt(self, name: str) -> str:
        value = getattr(self.case, name)
        return outline(value) if self._is_structured(name) else value or ""

    def _value(self, name: str) -> Any:
        """Read a field that holds text or structured data.

        A browser changes line breaks, so text that was not edited keeps its stored form.
        """
        was = self._spelt(name), self._is_structured(name)
        text, structured = self._get(name, was[0]), self._get(f"{name}-fields", was[1])
        if (text.splitlines(), structured) == (was[0].splitlines(), was[1]):
            return getattr(self.case, name)
        return read_outline(text) if structured and text.strip() else text

    def _turn(self, place: int) -> Turn:
        if place < len(self.case.history):
            return self.case.history[place]
        return {"role": "assistant" if place % 2 else "user", "content": ""}

    def _read_turn(self, place: int) -> Turn:
        turn = self._turn(place)
        text = self._get(f"turn-{place}", as_text(turn["content"]))
        return turn if text == as_text(turn["content"]) else turn | {"content": text}

    def _own_scorers(self) -> dict[str, dict[str, Any]]:
        """Return the first scorer of each kind that has a field here."""
        found: dict[str, dict[str, Any]] = {}
        for scorer in self.case.scorers:
            if str(scorer.get("type")) in FURTHER_CHECKS:
                found.setdefault(str(scorer["type"]), scorer)
        return found

    def _scorer(self, kind: str) -> dict[str, Any]:
        starts: dict[str, dict[str, Any]] = {
            "length": {"max": 100, "unit": "words"},
            "regex": {"pattern": ""},
            "number": {"value": ""},
        }
        return self._own_scorers().get(kind) or {"type": kind} | starts.get(kind, {})

    def _scorers(self) -> list[dict[str, Any]]:
        own, edited = self._own_scorers(), {}
        for kind in self._get("scorers", list(own)):
            scorer, given = self._scorer(kind), self._get(f"scorer-{kind}", None)
            given = _lines(given) if kind in NAME_LISTS and given is not None else given
            unchanged = given is None or given == scorer.get(SETTINGS[kind], [])
            edited[kind] = scorer if unchanged else scorer | {SETTINGS[kind]: given}
        kept = [
            edited.pop(str(s["type"]), None) if s is own.get(str(s.get("type"))) else s
            for s in self.case.scorers
        ]
        return [*filter(None, kept), *edited.values()]

    def _get(self, name: str, default: Any) -> Any:
        return st.session_state.get(f"{self.key}-{name}", default)

    def _wired(self, name: str) -> dict[str, Any]:
        return {"key": f"{self.key}-{name}", "on_change": self.on_change}


def current(editor: Editor) -> Case:
    """Return the case as edited or, with a message, as it was if the form can't be read."""
    with errors_shown():
        return editor.read()
    return editor.case


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
