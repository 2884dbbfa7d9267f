"""A set's strength in total, by fault and by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalcore import stats
from evalcore.strength.faults import FAULTS, Fault
from evalcore.strength.probes import CaseStrength


@dataclass(frozen=True)
class CatchRate:
    """How many of some faults were caught. With any `not_tried`, the rate is a lower bound."""

    rate: stats.Rate
    not_tried: int

    @classmethod
    def of(cls, cases: Sequence[CaseStrength], faults: Sequence[Fault] = FAULTS) -> "CatchRate":
        families = [
            each.case.family or each.case.id
            for each in cases
            for fault in (*each.caught, *each.missed, *each.not_tried)
            if fault in faults
        ]
        caught = sum(fault in faults for each in cases for fault in each.caught)
        not_tried = sum(fault in faults for each in cases for fault in each.not_tried)
        return cls(stats.rate(caught, families), not_tried)

    def to_json(self) -> dict[str, Any]:
        rate = self.rate
        counts = {"planted": rate.total, "caught": rate.hits, "not_tried": self.not_tried}
        return {"score": rate.value, **counts, "interval": [rate.low, rate.high]}


@dataclass(frozen=True)
class Strength:
    cases: list[CaseStrength]

    @property
    def total(self) -> CatchRate:
        return CatchRate.of(self.cases)

    @property
    def by_fault(self) -> dict[Fault, CatchRate]:
        every = {fault: CatchRate.of(self.cases, [fault]) for fault in FAULTS}
        return {fault: catches for fault, catches in every.items() if catches.rate.total}

    @property
    def by_category(self) -> dict[str, CatchRate]:
        names = sorted({each.case.category for each in self.cases})
        return {n: CatchRate.of([c for c in self.cases if c.case.category == n]) for n in names}

    @property
    def weakest(self) -> list[CaseStrength]:
        """The cases that miss a fault, wait for a model, or fail a good answer, weakest first."""
        weak = [c for c in self.cases if len(c.caught) < c.planted or c.brittle or c.failing_good]
        return sorted(weak, key=lambda c: (len(c.caught) / max(1, c.planted), -len(c.missed)))

    def to_json(self) -> dict[str, Any]:
        return self.total.to_json() | {
            "by_fault": {name: each.to_json() for name, each in self.by_fault.items()},
            "by_category": {name: each.to_json() for name, each in self.by_category.items()},
            "cases": [
                {"id": c.case.id, "missed": list(c.missed), "not_tried": c.not_tried}
                | {"caught": c.caught, "brittle": c.brittle, "failing_good": c.failing_good}
                | {"has_good_answer": c.has_good_answer}
                for c in self.cases
            ],
        }
