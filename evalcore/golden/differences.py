"""What changed between two revisions of a case, field by field and word by word."""

import re
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from typing import Any

from evalcore.cases import Case
from evalcore.files.outline import outline
from evalcore.text import as_text, digest

MOST_WORDS = 3000
"""Matching is quadratic, so longer texts are shown as wholly changed."""

Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether it changed."""


@dataclass(frozen=True)
class Change:
    field: str
    before: str
    after: str


def changed_fields(before: Case, after: Case) -> list[str]:
    """Name the fields whose content differs. A case's side and family are not its content."""
    if before is after:
        return []
    a, b = before.to_json(), after.to_json()
    return [
        name
        for name in Case.model_fields
        if name not in ("split", "family") and repr(a.get(name)) != repr(b.get(name))
        if digest(a.get(name)) != digest(b.get(name))
    ]


def changes(before: Case, after: Case) -> list[Change]:
    a, b = before.to_json(), after.to_json()
    return [
        Change(name, spelt(a.get(name), name), spelt(b.get(name), name))
        for name in Case.model_fields
        if repr(a.get(name)) != repr(b.get(name))
    ]


def marked_words(before: str, after: str) -> tuple[Marked, Marked]:
    a, b = (re.findall(r"\w+|\s+|.", text, re.DOTALL) for text in (before, after))
    if max(len(a), len(b)) > MOST_WORDS:
        return [(before, before != after)], [(after, before != after)]
    steps = SequenceMatcher(str.isspace, a, b, autojunk=False).get_opcodes()
    return (
        [("".join(a[start:end]), step != "equal") for step, start, end, _, _ in steps],
        [("".join(b[start:end]), step != "equal") for step, _, _, start, end in steps],
    )


def spelt(value: Any, field: str = "") -> str:
    """Write a field's value as text, with a list's items on lines."""
    if value and field in ("expected_tools", "tool_results"):
        return outline(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return "\n".join(f"{name}: {item}" for name, item in value.items())
    return as_text(value, indent=2)
