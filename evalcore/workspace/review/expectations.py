"""The phrases, tool calls and passages that a reviewer can require of a response."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Passage, ToolCall, passages_in
from evalcore.core.text import as_text, folded, shorten
from evalcore.evals.scorers.factual.words import is_prose
from evalcore.evals.scorers.retrieval import rank_of
from evalcore.evals.scorers.tools import Tools, differences
from evalcore.formats.outline import read_outline
from evalcore.workspace.proposals.suggestion import (
    Suggestion,
    accept,
    is_undecided,
    with_facts,
    without_suggestions,
)

PhraseField = Literal["expected_contains", "must_not_contain"]

TOOL_RULES = {"order": "strict", "extra": "forbid"}
"""The stricter, non-default value of each setting of the `tools` check."""
ARGUMENT_TYPES = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list, with a dash before each item",
    dict: "lines of name: value",
}


@dataclass(frozen=True)
class CallChoice:
    """A logged or expected tool call that a reviewer can require, with its required arguments."""

    key: str
    name: str
    arguments: dict[str, Any]
    required: tuple[str, ...]
    place: int | None = None
    """The call's index in the case's `expected_tools`, or None if it is not expected."""
    failed: bool = False

    @property
    def is_expected(self) -> bool:
        return self.place is not None

    def to_json(self) -> dict[str, Any]:
        """Serialize the call for `expected_tools`, with only its required arguments."""
        arguments = {name: self.arguments[name] for name in self.arguments if name in self.required}
        return ToolCall(self.name, arguments or None).to_plain_json()


@dataclass(frozen=True)
class PassageChoice:
    """A passage that a reviewer can require. `name` is its entry for `expected_passages`."""

    name: str
    label: str
    is_expected: bool


def call_choices(case: Case) -> list[CallChoice]:
    """List a case's logged tool calls, matched to its expected calls, then the unmatched ones.

    Free-text arguments are not required by default, since any good run would reword them. Those
    that a scenario's agent copied from the person or from an earlier result are.
    """
    choices = []
    copied = folded(as_text([case.input, case.scenario.messages])) if case.scenario else ""
    for number, call in enumerate(case.logged_calls, 1):
        arguments = _arguments(call)
        fixed = tuple(k for k, v in arguments.items() if not is_prose(v) or folded(v) in copied)
        copied += folded(as_text(call.result)) if case.scenario else ""
        choices.append(
            CallChoice(f"logged-{number}", call.name, arguments, fixed, failed=bool(call.error))
        )
    for place, call in enumerate(map(ToolCall.parse, case.expected_tools)):
        wanted = _arguments(call)
        free = [each for each in choices if each.name == call.name and not each.is_expected]
        if free:
            nearest = min(
                free, key=lambda c: (len(list(differences(wanted, c.arguments))), c.failed)
            )
            choices[choices.index(nearest)] = replace(
                nearest, arguments=nearest.arguments | wanted, required=(*wanted,), place=place
            )
        else:
            earlier = sum(each.name == call.name for each in choices)
            choices.append(
                CallChoice(f"{call.name}-{earlier}", call.name, wanted, (*wanted,), place)
            )
    return choices


def as_expected(ticked: Sequence[CallChoice]) -> list[dict[str, Any]]:
    """Serialize the ticked calls for `expected_tools`, keeping the order of those already there."""
    expected = iter(sorted((c for c in ticked if c.is_expected), key=lambda call: call.place or 0))
    return [(next(expected) if call.is_expected else call).to_json() for call in ticked]


def passage_choices(case: Case) -> list[PassageChoice]:
    """List the passages in a case's context, then any expected passages that are not in it."""
    passages = passages_in(case.context) if isinstance(case.context, list) else []
    ranks = {name: rank_of(name, passages) for name in case.expected_passages}
    names = {rank: name for name, rank in ranks.items()}
    choices = [
        PassageChoice(
            names.get(rank) or _passage_name(passage), _passage_label(rank, passage), rank in names
        )
        for rank, passage in enumerate(passages, 1)
    ]
    listed = {choice.name: choice for choice in choices}
    others = (PassageChoice(name, name, True) for name in ranks if name not in listed)
    return [*listed.values(), *others]


def tool_check(case: Case) -> dict[str, Any]:
    """Return the settings of the `tools` check that a case lists, if any."""
    return next((each for each in case.scorers if each.get("type") == Tools.name), {})


def tool_rules(case: Case) -> list[str]:
    """Return the names of the `TOOL_RULES` that are turned on in a case's `tools` check."""
    return [name for name, value in TOOL_RULES.items() if tool_check(case).get(name) == value]


def counted_tools(case: Case) -> list[str]:
    """Return the tools that a case's `tools` check is limited to. Empty means all tools."""
    only = tool_check(case).get("only", [])
    return [str(name) for name in (only if isinstance(only, list) else [only])]


def with_tool_rules(case: Case, rules: Sequence[str], only: Sequence[str]) -> Case:
    """Return the case with its `tools` check set to these `TOOL_RULES` and `only` these tools."""
    if (set(rules), set(only)) == (set(tool_rules(case)), set(counted_tools(case))):
        return case
    own = tool_check(case)
    kept = {name: value for name, value in own.items() if name not in (*TOOL_RULES, "only")}
    check = {"type": Tools.name} | kept | {name: TOOL_RULES[name] for name in rules}
    check |= {"only": list(only)} if only else {}
    if isinstance(lookups := check.pop("lookups", None), list) and only:
        check["lookups"] = sorted({*lookups, *counted_tools(case)}.difference(only))
    others = [each for each in case.scorers if each is not own]
    return case.edit(scorers=[*others, check] if len(check) > 1 else others)


def read_argument(name: str, typed: str, was: Any) -> Any:
    """Parse a tool argument that a reviewer typed. It must have the type of the old value."""
    if isinstance(was, str):
        return typed
    try:
        value = read_outline(typed)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if was is not None and ARGUMENT_TYPES.get(type(value)) != ARGUMENT_TYPES[type(was)]:
        raise InputError(f"{name} must be {ARGUMENT_TYPES[type(was)]}.")
    return value


def _arguments(call: ToolCall) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {}


def _passage_label(rank: int, passage: Passage) -> str:
    """Format a passage for display, as its rank and the start of its text."""
    return f"{rank}. {shorten(passage.text) or passage.id}"


def _passage_name(passage: Passage) -> str:
    return passage.id or passage.text


def with_fact(case: Case, suggestions: Sequence[Suggestion], text: str) -> Case:
    """Add selected words as a key fact or, if the case has that fact, drop it.

    Choosing among an answer's facts says that the answer is good, so its suggestions are accepted.
    """
    if suggestions and is_undecided(case, suggestions) and not any(s.against for s in suggestions):
        case = accept(case, suggestions, "good")
    if not re.search(r"\w", text := " ".join(text.split()).strip(" .,;:")):
        raise InputError("Select a word or more.")
    others = [each for each in case.expected_facts if folded(each.fact) != folded(text)]
    if others == case.expected_facts:
        return with_facts(case, [*others, text])
    if not others:  # The reference came with the facts, and would otherwise be matched exactly.
        case = without_suggestions(case, [s for s in suggestions if "expected_facts" in s.fields])
    return with_facts(case, others)


def with_phrase(case: Case, field: PhraseField, phrase: str) -> Case:
    """Return the case with `phrase` added to `field`, and removed from the opposite list."""
    phrase = phrase.strip()
    if len(phrase.splitlines()) != 1:
        raise InputError("A phrase is on one line. Select fewer words.")
    others = {
        name: [each for each in getattr(case, name) if folded(each) != folded(phrase)]
        for name in get_args(PhraseField)
    }
    return Suggestion(fields={field: [phrase]}).add_to(case.edit(**others))
