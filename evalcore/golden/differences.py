"""What changed between two revisions of a case, field by field and word by word."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from evalcore.cases import Case
from evalcore.text import as_text

MOST_WORDS = 3000
"""Matching is quadratic, so longer texts are shown as wholly changed."""

Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether it changed."""


@dataclass(frozen=True)
class Change:
    field: str
    before: str
    after: str


def changes(before: Case, after: Case) -> list[Change]:
    a, b = before.to_json(), after.to_json()
    return [
        Change(name, _spelt(a.get(name)), _spelt(b.get(name)))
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


def _spelt(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return "\n".join(f"{name}: {item}" for name, item in value.items())
    return as_text(value, indent=2)
