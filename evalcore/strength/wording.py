"""Strength, in the words that pages and commands share."""

from collections import Counter

from evalcore.engine.cost_estimate import CostEstimate
from evalcore.messages import Response
from evalcore.models.chat.prices import dollars
from evalcore.scoring.factual.sentences import sentences_in
from evalcore.strength.faults import Fault
from evalcore.strength.probes import CaseStrength
from evalcore.strength.report import Strength
from evalcore.strength.rewordings import Rewording
from evalcore.text import count, listing, shorten

FAULT_NAMES: dict[Fault, str] = {
    "empty": "An empty answer",
    "refusal": "A refusal",
    "other_answer": "Another case's answer",
    "changed_number": "A changed number",
    "negation": "A negation",
    "dropped_fact": "A dropped fact",
    "other_label": "Another label",
    "missing_call": "A missing call",
    "extra_call": "An extra call",
    "altered_call": "An altered call",
}
REWORDING_NAMES: dict[Rewording, str] = {
    "courtesy": "with a greeting",
    "synonyms": "with synonyms",
    "numbers": "with its numbers spelt differently",
    "bullets": "as a list",
    "free_text_argument": "with a call's free text reworded",
}
QUOTED = 200
CAVEAT = "Planted faults are easier to catch than real ones, so a high score is no guarantee."


def faults_line(faults: list[Fault]) -> str:
    return ", ".join(FAULT_NAMES[fault].lower() for fault in faults)


def fault_example(fault: Fault, good: Response, wrong: Response) -> str:
    """Show what is wrong with a planted response: what it adds, or else what it lacks."""
    if fault == "empty":
        return ""
    ours, theirs = (
        [*sentences_in(each.output), *(f"{c.name}({c.argument_text})" for c in each.tool_calls)]
        for each in (good, wrong)
    )
    if added := list(Counter(theirs) - Counter(ours)):
        return shorten(" ".join(added), QUOTED)
    return f"Without “{shorten(' '.join(Counter(ours) - Counter(theirs)), QUOTED)}”"


def case_score(found: CaseStrength) -> str:
    untried = f", {len(found.not_tried)} not tried" if found.not_tried else ""
    return f"{len(found.caught)} of {found.planted}{untried}"


def case_warnings(found: CaseStrength) -> list[str]:
    """Say where a case's checks fail a good answer."""
    lines = []
    if found.failing_good:
        lines.append(f"Its good answer fails its own checks: {listing(found.failing_good)}.")
    if found.brittle:
        ways = ", or ".join(REWORDING_NAMES[name] for name in found.brittle)
        lines.append(f"Its checks are brittle: they fail the good answer {ways}.")
    return lines


def case_problems(found: CaseStrength) -> list[str]:
    lines = [f"It passes {faults_line(list(found.missed))}."] if found.missed else []
    if found.not_tried:
        lines.append(f"Not tried: {faults_line(found.not_tried)}.")
    return lines + case_warnings(found)


def strength_notes(found: Strength) -> list[str]:
    """Say what the score leaves out."""
    notes = []
    if waiting := found.total.not_tried:
        notes.append(
            f"Not tried: {count(waiting, 'fault')} that only a model or the judge could catch. "
            "What is not tried counts as not caught."
        )
    if unknown := sum(not each.has_good_answer for each in found.cases):
        notes.append(
            f"No good answer is known for {count(unknown, 'case')}, so fewer faults are "
            "planted there."
        )
    if brittle := sum(bool(each.brittle or each.failing_good) for each in found.cases):
        notes.append(f"A good answer, or a rewording of it, fails {count(brittle, 'case')}.")
    return [*notes, CAVEAT]


def judging_line(estimate: CostEstimate) -> str:
    cost = "an unknown price" if estimate.cost is None else f"about {dollars(estimate.cost)}"
    return f"Asking the judge takes {count(estimate.judge_calls, 'call')}, at {cost}."
