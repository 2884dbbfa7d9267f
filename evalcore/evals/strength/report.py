"""The strength of a set in total, by fault and by category, with its summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from evalcore.core import stats
from evalcore.core.messages import Response
from evalcore.core.text import count, listing, shorten
from evalcore.evals.cost_estimate import CostEstimate
from evalcore.evals.scorers.factual.sentences import sentences_in
from evalcore.evals.strength.faults import FAULTS, Fault, Rewording
from evalcore.evals.strength.probes import CaseStrength
from evalcore.models.chat.prices import dollars

FAULT_NAMES: dict[Fault, str] = {
    "empty": "An empty answer",
    "refusal": "A refusal",
    "other_answer": "Another case's answer",
    "changed_number": "A changed number",
    "negation": "A negation",
    "dropped_fact": "A dropped fact",
    "changed_field": "A changed field",
    "other_label": "Another label",
    "missing_call": "A missing call",
    "extra_call": "An extra call",
    "altered_call": "An altered call",
}
REWORDING_NAMES: dict[Rewording, str] = {
    "courtesy": "with a greeting",
    "synonyms": "with synonyms",
    "numbers": "with its numbers written differently",
    "bullets": "as a list",
    "free_text_argument": "with a call's free text reworded",
}
MAX_QUOTE_LENGTH = 200
CAVEAT = "Planted faults are easier to catch than real ones, so a high score is no guarantee."


@dataclass(frozen=True)
class CatchRate:
    """The share of planted faults that were caught. With any `not_tried`, it is a lower bound."""

    rate: stats.Rate
    not_tried: int

    @classmethod
    def of(cls, cases: Sequence[CaseStrength], faults: Sequence[Fault] = FAULTS) -> "CatchRate":
        """Compute the catch rate of these cases, counting only the given kinds of fault."""
        families = [
            each.case.family or each.case.id
            for each in cases
            for fault in (*each.caught, *each.missed, *each.not_tried)
            if fault in faults
        ]
        caught = sum(fault in faults for each in cases for fault in each.caught)
        not_tried = sum(fault in faults for each in cases for fault in each.not_tried)
        return cls(stats.rate(caught, families), not_tried)

    def __str__(self) -> str:
        """State the rate, or only the counts while some faults are untried."""
        if not self.not_tried:
            return str(self.rate)
        if not (tried := self.rate.total - self.not_tried):
            return "Not measured"
        return f"Partly measured: it caught {self.rate.hits:,} of the {count(tried, 'fault')} tried"

    def to_json(self) -> dict[str, Any]:
        rate = self.rate
        counts = {"planted": rate.total, "caught": rate.hits, "not_tried": self.not_tried}
        return {"score": rate.value, **counts, "interval": [rate.low, rate.high]}


CATEGORY = attrgetter("case.category")


@dataclass(frozen=True)
class Strength:
    """The strength results of all the cases of a set."""

    cases: list[CaseStrength]

    @cached_property
    def total(self) -> CatchRate:
        return CatchRate.of(self.cases)

    @cached_property
    def by_fault(self) -> dict[Fault, CatchRate]:
        every = {fault: CatchRate.of(self.cases, [fault]) for fault in FAULTS}
        return {fault: catches for fault, catches in every.items() if catches.rate.total}

    @cached_property
    def by_category(self) -> dict[str, CatchRate]:
        by_name = groupby(sorted(self.cases, key=CATEGORY), CATEGORY)
        return {name: CatchRate.of(list(cases)) for name, cases in by_name}

    @cached_property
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


def faults_line(faults: list[Fault]) -> str:
    """Join the faults' display names with commas."""
    return ", ".join(FAULT_NAMES[fault].lower() for fault in faults)


def fault_example(fault: Fault, good: Response, wrong: Response) -> str:
    """Show what is wrong with a planted response: what it adds, or else what it lacks."""
    if fault == "empty":
        return ""
    good_parts, wrong_parts = (
        [*sentences_in(each.output), *(f"{c.name}({c.argument_text})" for c in each.tool_calls)]
        for each in (good, wrong)
    )
    if added := list(Counter(wrong_parts) - Counter(good_parts)):
        return shorten(" ".join(added), MAX_QUOTE_LENGTH)
    removed = Counter(good_parts) - Counter(wrong_parts)
    return f"Without “{shorten(' '.join(removed), MAX_QUOTE_LENGTH)}”"


def case_score(result: CaseStrength) -> str:
    """Format how many of a case's faults were caught, as `4 of 6, 1 not tried`."""
    untried = f", {len(result.not_tried)} not tried" if result.not_tried else ""
    return f"{len(result.caught)} of {result.planted}{untried}"


def case_warnings(result: CaseStrength) -> list[str]:
    """List warnings about a case's checks that fail its good answer or a rewording."""
    lines = []
    if result.failing_good:
        lines.append(f"Its good answer fails its own checks: {listing(result.failing_good)}.")
    if result.brittle:
        ways = ", or ".join(REWORDING_NAMES[name] for name in result.brittle)
        lines.append(f"Its checks are brittle: they fail the good answer {ways}.")
    return lines


def case_problems(result: CaseStrength) -> list[str]:
    """List a case's weaknesses as sentences: missed faults, untried faults and warnings."""
    lines = [f"It passes {faults_line(list(result.missed))}."] if result.missed else []
    if result.not_tried:
        lines.append(f"Not tried: {faults_line(result.not_tried)}.")
    return lines + case_warnings(result)


def strength_notes(strength: Strength) -> list[str]:
    """List the caveats of a strength score, such as faults that were not tried."""
    notes = []
    if waiting := strength.total.not_tried:
        notes.append(
            f"Not tried: {count(waiting, 'fault')} that only a model or the judge could catch. "
            "What is not tried counts as not caught."
        )
    if unknown := sum(not each.has_good_answer for each in strength.cases):
        notes.append(
            f"No good answer is known for {count(unknown, 'case')}, so fewer faults are "
            "planted there."
        )
    if brittle := sum(bool(each.brittle or each.failing_good) for each in strength.cases):
        notes.append(f"A good answer, or a rewording of it, fails {count(brittle, 'case')}.")
    return [*notes, CAVEAT]


def judging_line(estimate: CostEstimate) -> str:
    """Describe the estimated number and cost of the judge's calls."""
    cost = "an unknown price" if estimate.cost is None else f"about {dollars(estimate.cost)}"
    return f"Asking the judge takes {count(estimate.judge_calls, 'call')}, at {cost}."
