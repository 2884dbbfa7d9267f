"""The differences between revisions of a case, and the three-way merge of two edits."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from typing import Any

from evalcore.core.cases import Case, Fact, JudgedAnswer
from evalcore.core.text import as_text, digest
from evalcore.formats.outline import outline

MAX_DIFF_TOKENS = 3000
"""Diffing is quadratic, so longer texts are shown as wholly changed."""

DiffPieces = list[tuple[str, bool]]
"""Consecutive pieces of a text, each with whether it changed."""


@dataclass(frozen=True)
class Change:
    field: str
    before: str
    after: str


def changed_fields(before: Case, after: Case) -> list[str]:
    """Return the names of the fields that differ, ignoring split and family."""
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
        Change(name, format_value(a.get(name), name), format_value(b.get(name), name))
        for name in Case.model_fields
        if name != "widened" and repr(a.get(name)) != repr(b.get(name))
    ]


def word_diff(before: str, after: str) -> tuple[DiffPieces, DiffPieces]:
    a, b = (re.findall(r"\w+|\s+|.", text, re.DOTALL) for text in (before, after))
    if max(len(a), len(b)) > MAX_DIFF_TOKENS:
        return [(before, before != after)], [(after, before != after)]
    steps = SequenceMatcher(str.isspace, a, b, autojunk=False).get_opcodes()
    return (
        [("".join(a[start:end]), step != "equal") for step, start, end, _, _ in steps],
        [("".join(b[start:end]), step != "equal") for step, _, _, start, end in steps],
    )


def format_value(value: Any, field: str = "") -> str:
    """Format a field's value as text, with one list item on each line."""
    if value and field in ("expected_tools", "tool_results", "other_tool_results", "scenario"):
        return outline(value)
    if value and field == "expected_facts":
        return "\n".join(Fact.model_validate(each).line for each in value)
    if value and field == "judged_answers":
        judged = map(JudgedAnswer.model_validate, value)
        return "\n".join(f"{each.verdict}: {as_text(each.output)}" for each in judged)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return "\n".join(f"{name}: {item}" for name, item in value.items())
    return as_text(value, indent=2)


@dataclass(frozen=True)
class FieldConflict:
    """A field that two edits changed to different values."""

    field: str
    base: Any
    mine: Any
    theirs: Any


@dataclass(frozen=True)
class Merge:
    """The result of a three-way merge. In `case`, each conflicting field has the value `theirs`."""

    case: Case
    conflicts: list[FieldConflict]

    def resolved(self, keep_mine: Collection[str] | None = None) -> Case:
        """Return the case with the value `mine` in the named conflicting fields, by default all."""
        kept = (c for c in self.conflicts if keep_mine is None or c.field in keep_mine)
        return self.case.model_copy(update={each.field: each.mine for each in kept})


def merge(base: Case, mine: Case, theirs: Case) -> Merge:
    """Apply to `theirs` the changes that lead from `base` to `mine`."""
    judged = "judged_answers"  # People add to this list on both sides, which is no conflict.
    dropped = [each for each in base.judged_answers if each not in mine.judged_answers]
    added = [each for each in mine.judged_answers if each not in base.judged_answers]
    kept = [each for each in theirs.judged_answers if each not in (*dropped, *added)]
    if judged in changed_fields(mine, theirs):
        base, mine, theirs = (
            c.model_copy(update={judged: kept + added}) for c in (base, mine, theirs)
        )
    their_fields, differing = changed_fields(base, theirs), changed_fields(mine, theirs)
    my_fields = [name for name in changed_fields(base, mine) if name in differing]
    conflicts = [
        FieldConflict(name, getattr(base, name), getattr(mine, name), getattr(theirs, name))
        for name in my_fields
        if name in their_fields
    ]
    applied = [name for name in my_fields if name not in their_fields]
    return Merge(theirs.with_fields_of(mine, applied), conflicts)
