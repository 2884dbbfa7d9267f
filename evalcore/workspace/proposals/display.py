"""Descriptions of checks and suggestions, shared by pages and commands."""

from typing import Any

from evalcore.core.cases import Case, Fact
from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, inline, listing, shorten
from evalcore.evals.scorers.criteria import CRITERION_LABELS
from evalcore.evals.scorers.registry import checks_of
from evalcore.workspace.cases.display import call_line, label_of
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.review.expectations import TOOL_RULES

FURTHER_CHECKS = {
    "consistent": "Agrees with the reference, in any words",
    "grounded": "Is supported by its passages",
    "length": "Is no longer than a limit",
    "regex": "Matches a pattern",
    "number": "States a number",
    "json": "Is valid JSON",
    "exact": "Is exactly the reference",
    "structured": "Has the same data as the reference",
    "embedding": "Means much the same as the reference",
    "bertscore": "Is close to the reference by BERTScore",
}
RULES = {"order": "In this order", "extra": "No other calls"}
TOOL_SCOPE = ("only", "lookups", "from_turn")
MAX_QUOTE_LENGTH = 160


def scorer_line(scorer: dict[str, Any]) -> str:
    """Describe an entry of a case's `scorers` in words, or else as its type and settings."""
    kind, settings = str(scorer.get("type")), {k: v for k, v in scorer.items() if k != "type"}
    rules = {name: value for name, value in settings.items() if name not in TOOL_SCOPE}
    if kind == "tools" and rules and rules.items() <= TOOL_RULES.items():
        among = f", among {inline(settings['only']).strip('[]')}" if "only" in settings else ""
        among += " or any new tool that changes something" if "lookups" in settings else ""
        waiting = (
            f", and none before turn {settings['from_turn']}" if "from_turn" in settings else ""
        )
        return ". ".join(RULES[name] for name in rules) + among + waiting
    if kind == "state":
        return f"Leaves the tools' state with {inline(settings.get('expected'))}"
    if kind == "judge" and isinstance(criteria := settings.get("criteria"), list):
        lines = (CRITERION_LABELS.get(str(name), str(name)) for name in criteria)
        return "\n".join(filter(None, [as_text(settings.get("rubric")), *lines]))
    if kind == "facts":
        return f"States at least {float(settings.get('pass_mark', 1)):.0%} of the key facts"
    if kind == "structured" and (ignored := settings.get("ignore")):
        return f"{FURTHER_CHECKS[kind]}, ignoring {inline(ignored).strip('[]')}"
    if kind == "number":
        return f"States the number in “{settings.get('value')}”"
    if (kind, settings) == ("label", {}):
        return "Is exactly the label"
    if (kind, settings) == ("length", {"min": 1}):
        return "Is not empty"
    return FURTHER_CHECKS.get(kind) or call_line(ToolCall(kind, settings))


def suggestion_line(suggestion: Suggestion) -> str:
    """Describe a suggested check in one line for a reviewer."""
    fields = dict(suggestion.fields)
    if facts := [Fact.model_validate(each).line for each in fields.get("expected_facts", ())]:
        line = f"States {listing(f'“{shorten(each)}”' for each in facts)}, in any words"
        if scorers := fields.get("scorers"):
            line = f"{scorer_line(scorers[0])} of this explanation, which has {len(facts)}"
        return f"{line}, instead of matching it exactly" if suggestion.replaces_exact else line
    if "expected_label" not in fields and (scorers := fields.get("scorers")):
        line = scorer_line(scorers[0])
        if "expected_output" in fields:
            return line.replace("the reference", "this answer")
        return f"{line}, instead of matching it exactly" if suggestion.replaces_exact else line
    (name, value), *_ = fields.items()
    if name == "expected_tools":
        return f"{label_of(name)} {'; '.join(call_line(ToolCall.parse(call)) for call in value)}"
    if name == "expected_output":
        return "Has the same data as this answer"
    quoted = (
        f"“{each if name == 'rubric' else shorten(each, MAX_QUOTE_LENGTH)}”"
        for each in (value if type(value) is list else [value])
    )
    source = f", as in “{suggestion.quote}”" if suggestion.quote else ""
    return f"{label_of(name)} {listing(quoted)}{source}"


def check_names(case: Case) -> str:
    """Return the comma-separated names of a case's checks, for a table cell."""
    return ", ".join(dict.fromkeys(check.name for check in checks_of(case).values()))
