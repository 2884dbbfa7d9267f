"""The inputs and outputs of the writers that export cases for other tools."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evalcore.core.cases import Case

OtherTool = Literal["promptfoo", "deepeval"]


@dataclass(frozen=True)
class Check:
    """A check that a run would make, listed or implied, with every setting filled in.

    A judge's built-in criteria are expanded to their full text, and set `needs_background`.
    """

    type: str
    settings: Mapping[str, Any]

    @property
    def rubrics(self) -> list[str]:
        """The statements that a judge must each find true. Empty if it grades on a scale."""
        rubric, criteria = self.settings["rubric"], self.settings["criteria"]
        is_pass_fail = self.settings["scale"] == "pass-fail" and self.settings["pass_mark"] == 1
        stated = [f"{rubric}\n{each}" for each in criteria] or [rubric]
        return [each.strip() for each in stated] if is_pass_fail else []


CheckedCases = Sequence[tuple[Case, Sequence[Check]]]


@dataclass(frozen=True, order=True)
class Gap:
    """A type of check, or a field, that another tool lacks or treats differently."""

    name: str
    reason: str
    is_left_out: bool = True


@dataclass(frozen=True)
class ForeignFile:
    """A file for another tool, with the ids of the cases that each gap concerns."""

    name: str
    content: bytes
    cases: int
    gaps: dict[Gap, list[str]]


def ids_by_gap(found: Iterable[tuple[str, Iterable[Gap]]]) -> dict[Gap, list[str]]:
    """Group case ids by gap, listing first the gaps that leave something out."""
    ids = defaultdict(list)
    for case_id, gaps in found:
        for gap in set(gaps):
            ids[gap].append(case_id)
    return {gap: ids[gap] for gap in sorted(ids, key=lambda gap: (not gap.is_left_out, gap))}
