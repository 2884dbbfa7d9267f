"""The three-way merge of two people's edits to one case, field by field."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from evalcore.cases import Case
from evalcore.golden.differences import changed_fields


@dataclass(frozen=True)
class FieldConflict:
    """A field that both sides changed, to different values."""

    field: str
    base: Any
    mine: Any
    theirs: Any


@dataclass(frozen=True)
class Merge:
    """Both sides' changes in one case, which holds their value of each field in conflict."""

    case: Case
    conflicts: list[FieldConflict]

    def settled(self, keep_mine: Collection[str] | None = None) -> Case:
        """Return the case with my value of these fields in conflict, or by default of all."""
        kept = (c for c in self.conflicts if keep_mine is None or c.field in keep_mine)
        return self.case.model_copy(update={each.field: each.mine for each in kept})


def merge(base: Case, mine: Case, theirs: Case) -> Merge:
    """Apply to `theirs` the changes that lead from `base` to `mine`."""
    their_fields, differing = changed_fields(base, theirs), changed_fields(mine, theirs)
    my_fields = [name for name in changed_fields(base, mine) if name in differing]
    conflicts = [
        FieldConflict(name, getattr(base, name), getattr(mine, name), getattr(theirs, name))
        for name in my_fields
        if name in their_fields
    ]
    applied = [name for name in my_fields if name not in their_fields]
    return Merge(theirs.with_fields_of(mine, applied), conflicts)
