"""The tool calls and passages that a reviewer can require of a case, and applying their choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalcore.cases import Case
from evalcore.messages import Passage, ToolCall, passages_in
from evalcore.scoring.retrieval import rank_of
from evalcore.scoring.tools import Tools, differences
from evalcore.text import is_prose

TOOL_RULES = {"order": "strict", "extra": "forbid"}
"""The value of each setting of the `tools` check that asks for more than its default."""


@dataclass(frozen=True)
class CallChoice:
    """A logged or expected call, with the names of the arguments that are required of it."""

    key: str
    name: str
    arguments: dict[str, Any]
    required: tuple[str, ...]
    is_expected: bool = False
    failed: bool = False

    def to_json(self) -> dict[str, Any]:
        arguments = {name: self.arguments[name] for name in self.arguments if name in self.required}
        return ToolCall(self.name, arguments or None).to_plain_json()


@dataclass(frozen=True)
class PassageChoice:
    """A logged or expected passage. `name` is how `expected_passages` has it, or would."""

    name: str
    label: str
    is_expected: bool


def call_choices(case: Case) -> list[CallChoice]:
    """List the logged calls, each with what is expected of it, and then any other expected call.

    Until a call is expected, its free text is not required, since any good run would reword it.
    """
    choices = []
    for number, call in enumerate(case.logged_calls, 1):
        arguments = _arguments(call)
        fixed = tuple(name for name, value in arguments.items() if not is_prose(value))
        choices.append(
            CallChoice(f"logged-{number}", call.name, arguments, fixed, failed=bool(call.error))
        )
    for call in map(ToolCall.parse, case.expected_tools):
        wanted = _arguments(call)
        free = [each for each in choices if each.name == call.name and not each.is_expected]
        if free:
            nearest = min(
                free, key=lambda c: (len(list(differences(wanted, c.arguments))), c.failed)
            )
            choices[choices.index(nearest)] = replace(
                nearest, arguments=nearest.arguments | wanted, required=(*wanted,), is_expected=True
            )
        else:
            earlier = sum(each.name == call.name for each in choices)
            choices.append(
                CallChoice(f"{call.name}-{earlier}", call.name, wanted, (*wanted,), True)
            )
    return choices


def passage_choices(case: Case) -> list[PassageChoice]:
    """List the case's passages, and then any other that it expects."""
    passages = passages_in(case.context) if isinstance(case.context, list) else []
    ranks = {name: rank_of(name, passages) for name in case.expected_passages}
    names = {rank: name for name, rank in ranks.items()}
    choices = [
        PassageChoice(names.get(rank) or _name(passage), _name(passage), rank in names)
        for rank, passage in enumerate(passages, 1)
    ]
    listed = {choice.name: choice for choice in choices}
    others = (PassageChoice(name, name, True) for name in ranks if name not in listed)
    return [*listed.values(), *others]


def tool_rules(case: Case) -> list[str]:
    """Name the `TOOL_RULES` that a case's tool check has."""
    own = next((each for each in case.scorers if each.get("type") == Tools.name), {})
    return [name for name, value in TOOL_RULES.items() if own.get(name) == value]


def with_tool_rules(case: Case, rules: Sequence[str]) -> Case:
    """Return a case whose tool check has just these `TOOL_RULES`, and its other settings."""
    if set(rules) == set(tool_rules(case)):
        return case
    own = next((each for each in case.scorers if each.get("type") == Tools.name), {})
    kept = {name: value for name, value in own.items() if name not in TOOL_RULES}
    check = {"type": Tools.name} | kept | {name: TOOL_RULES[name] for name in rules}
    others = [each for each in case.scorers if each is not own]
    return case.edit(scorers=[*others, check] if len(check) > 1 else others)


def _arguments(call: ToolCall) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {}


def _name(passage: Passage) -> str:
    return passage.id or passage.text
