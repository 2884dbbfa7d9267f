"""Repairing a case's checks so that they agree with people's verdicts on its judged answers.

For each answer on which they disagree, the smallest change that settles it is taken, provided that
it breaks no other judged answer or the reference, and lets no empty, refusing or unrelated answer
pass. Checks that need the judge or the user's code are neither run nor changed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalcore.core.cases import Case, Fact, JudgedAnswer
from evalcore.core.messages import passages_in
from evalcore.core.results import Score
from evalcore.core.text import as_text, shorten
from evalcore.core.words import yes_or_no
from evalcore.evals.scorers.factual.key_facts import key_facts
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.factual.words import terms_of
from evalcore.evals.scorers.grader import score_locally
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.strength.faults import REFUSAL, UNRELATED_ANSWER

MIN_THRESHOLD = 0.15
GRADED_SCORERS = ("facts", "grounded", "embedding", "bertscore")
"""The scorers whose threshold may be lowered."""


@dataclass(frozen=True)
class Repair:
    """A case with changed checks. `only_widens` means that it passes whatever it passed before."""

    case: Case
    changes: tuple[str, ...]
    only_widens: bool = True

    @property
    def summary(self) -> str:
        return " ".join(self.changes)


def propose_repair(case: Case) -> Repair | None:
    """Return a small repair that agrees with all of a case's judged answers, if one is needed."""
    judged = [each for each in case.valid_judged_answers if each.criterion is None]
    reference = JudgedAnswer(output=case.expected_output, verdict="pass")
    planted = (
        JudgedAnswer(output=each, verdict="fail") for each in ("", REFUSAL, UNRELATED_ANSWER)
    )
    others = [*planted, *([reference] if case.expected_output is not None else [])]
    settled = [each for each in (*judged, *others) if _agrees(case, each)]
    repair = Repair(case, ())
    for answer in [a for a in judged if a not in settled and a.checks_said != a.verdict]:
        if not (extended := _extended(repair, answer, settled)):
            return None
        repair = extended
        settled.append(answer)
    return repair if repair.changes else None


def _extended(repair: Repair, answer: JudgedAnswer, kept: Sequence[JudgedAnswer]) -> Repair | None:
    """Extend a repair until it agrees with an answer, without disagreeing with a `kept` one."""
    is_good, good = answer.verdict == "pass", [each for each in kept if each.verdict == "pass"]
    while not _agrees(repair.case, answer):
        steps = (
            _widenings(repair.case, answer) if is_good else _narrowings(repair.case, answer, good)
        )
        shortfall = _shortfall(repair.case, answer)
        helpful = (
            (change, case)
            for change, case in steps
            if _agrees(case, answer) or _shortfall(case, answer) < shortfall
            if all(_agrees(case, each) for each in kept)
        )
        if not (step := next(helpful, None)):
            return None
        repair = Repair(step[1], (*repair.changes, step[0]), repair.only_widens and is_good)
    return repair


def _scores(case: Case, answer: JudgedAnswer) -> dict[str, Score]:
    """Score a judged answer with the case's own checks, as far as they can be run here."""
    own = case.model_copy(update={"shared_criteria": []})
    unknown = {"retrieval", "python", *([] if passages_in(case.context) else ["grounded"])}
    checks = {name: each for name, each in checks_of(own).items() if each.name not in unknown}
    return {name: score_locally(check, own, answer.response) for name, check in checks.items()}


def _shortfall(case: Case, answer: JudgedAnswer) -> float:
    """Return how far an answer's failing scores are below their thresholds, in all."""
    failed = (each for each in _scores(case, answer).values() if each.status == "fail")
    return sum(each.pass_mark - (each.score or 0) for each in failed)


def _agrees(case: Case, answer: JudgedAnswer) -> bool:
    fails = any(each.status == "fail" for each in _scores(case, answer).values())
    return case.has_checks and fails == (answer.verdict == "fail")


def _widenings(case: Case, answer: JudgedAnswer) -> Iterator[tuple[str, Case]]:
    """Yield changes that may let a good answer pass, smallest first, each with its description."""
    question, text = as_text(case.input), as_text(answer.output)
    facts, parsed = case.expected_facts, Answer(question, answer.output)
    missing = [each for each in facts if parsed.match(each.wordings).outcome != "stated"]
    for wording in key_facts(question, text).facts[:1] if missing else ():
        for fact in (each for each in missing if _may_mean(wording, each, case)):
            wider = Fact(fact=fact.fact, also=[*fact.also, wording])
            changed = case.edit(expected_facts=[wider if each == fact else each for each in facts])
            yield f"Accept {_quoted(wording)} for {_quoted(fact.fact)}.", changed
    for field, verb in (("expected_contains", "require"), ("must_not_contain", "forbid")):
        for phrase in getattr(case, field):
            kept = [each for each in getattr(case, field) if each != phrase]
            yield f"No longer {verb} {_quoted(phrase)}.", case.edit(**{field: kept})
    scores = _scores(case, answer)
    for scorer in case.scorers:
        score = scores.get(str(scorer.get("name", scorer["type"])))
        lower = math.floor((score.score or 0) * 20) / 20 if score and score.status == "fail" else 0
        if scorer["type"] in GRADED_SCORERS and lower >= MIN_THRESHOLD:
            scorers = [s | {"pass_mark": lower} if s is scorer else s for s in case.scorers]
            yield f"Lower the pass mark of {scorer['type']} to {lower}.", case.edit(scorers=scorers)
    for fact in missing if len(facts) > 1 else ():
        fewer = [each for each in facts if each != fact]
        yield f"No longer require {_quoted(fact.fact)}.", case.edit(expected_facts=fewer)
    for scorer in (each for each in case.scorers if each["type"] != "facts"):
        without = case.edit(scorers=[each for each in case.scorers if each is not scorer])
        if without.is_matched_exactly == case.is_matched_exactly:
            yield f"Drop the check {scorer['type']}.", without
    for tool in case.forbidden_tools:
        allowed = [each for each in case.forbidden_tools if each != tool]
        yield f"Allow a call of {tool}.", case.edit(forbidden_tools=allowed)


def _may_mean(wording: str, fact: Fact, case: Case) -> bool:
    """Whether words may say a fact in another way, and not something else that is true as well."""
    reference = Answer(as_text(case.input), case.expected_output or "")
    is_yes_or_no = yes_or_no(fact.fact, reference.language) is not None
    fact_at, wording_at = (reference.match([each]).outcome for each in (fact.fact, wording))
    has_quantity = [bool(terms_of(each).stated_quantities) for each in (fact.fact, wording)]
    is_other_detail = fact_at == wording_at == "stated" and has_quantity[0] != has_quantity[1]
    return not (is_yes_or_no or is_other_detail)


def _narrowings(
    case: Case, answer: JudgedAnswer, good: Sequence[JudgedAnswer]
) -> Iterator[tuple[str, Case]]:
    """Yield changes that may fail a wrong answer, smallest first, each with its description."""
    question = as_text(case.input)
    for fact in case.expected_facts:
        for wording in fact.also:
            narrower = Fact(fact=fact.fact, also=[each for each in fact.also if each != wording])
            facts = [narrower if each == fact else each for each in case.expected_facts]
            yield f"No longer accept {_quoted(wording)}.", case.edit(expected_facts=facts)
    for each in good if not case.is_matched_exactly else ():
        for new in key_facts(question, as_text(each.output)).facts:
            yield f"Require {_quoted(new)}.", case.edit(expected_facts=[*case.expected_facts, new])
    for phrase in key_facts(question, as_text(answer.output)).facts:
        is_partly_right = any(
            Answer(question, each.output).match([phrase]).outcome == "stated" for each in good
        )
        if len(phrase) > len("Yes") and not is_partly_right:
            forbidden = [*case.must_not_contain, phrase]
            yield f"Forbid {_quoted(phrase)}.", case.edit(must_not_contain=forbidden)


def _quoted(text: str) -> str:
    return f"“{shorten(text, 120)}”"
