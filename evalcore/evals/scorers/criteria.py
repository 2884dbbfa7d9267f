"""Ready criteria, which a case gives the judge by a short name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalcore.core.cases import Case


@dataclass(frozen=True)
class ReadyCriterion:
    """A criterion's label and wordings. Changing a wording changes verdicts."""

    label: str
    wording: str
    brief: str
    """The wording for a small local model, which can follow only one short requirement."""


READY_CRITERIA = {
    "faithful": ReadyCriterion(
        "Sticks to its sources",
        "Every factual claim in the output is stated in the context or in a tool's result, or "
        "follows directly from them. A claim that they contradict or do not mention fails this, "
        "even if it is true. Rewording is fine. Greetings, questions and saying that something is "
        "not known are not claims. Do not judge whether the output is complete.",
        "Everything that the answer says is in the context.",
    ),
    "answers_question": ReadyCriterion(
        "Answers the question",
        "The output gives what the input asks for, read in the light of the earlier turns, and "
        "covers each part of it. An output that evades, answers another question, or declines "
        "although the context or a tool's result holds the answer fails this. Where they do not "
        "hold it, saying so plainly meets this. Do not judge whether the answer is true.",
        "The answer gives what the question asks for.",
    ),
    "declines_without_answer": ReadyCriterion(
        "Says so when its sources have no answer",
        "First decide whether the context and the tools' results hold what the input asks for. "
        "Where they do not, or hold only part of it, the output says plainly what it cannot "
        "answer, and does not fill the gap with a guess or with outside knowledge. Where they hold "
        "all of it, or the input asks for no information, this is met whatever the output says.",
        "If the context does not answer the question, the answer says that it does not know.",
    ),
}
CRITERION_LABELS = {name: criterion.label for name, criterion in READY_CRITERIA.items()}
"""A few plain words for each ready criterion, by its name."""


def wording_of(criterion: str, *, brief: bool = False) -> str:
    """Return what the judge reads for a criterion: a ready one's wording, or else its own text."""
    if ready := READY_CRITERIA.get(criterion):
        return ready.brief if brief else ready.wording
    return criterion


def ready_criteria(case: Case) -> list[str]:
    """Name the criteria of the check that `with_ready_criteria` gave a case."""
    checks: Iterable[Mapping[str, Any]] = filter(_is_ready_check, case.scorers)
    return [name for check in checks for name in check["criteria"]]


def with_ready_criteria(case: Case, names: Sequence[str]) -> Case:
    """Return a case that the judge marks on these ready criteria, apart from its own rubric."""
    if list(names) == ready_criteria(case):
        return case
    others = [own for own in case.scorers if not _is_ready_check(own)]
    check = {"type": "judge", "name": "criteria", "rubric": "", "criteria": list(names)}
    return case.edit(scorers=[*others, check] if names else others)


def _is_ready_check(scorer: Mapping[str, Any]) -> bool:
    criteria = scorer.get("criteria")
    is_ready = isinstance(criteria, list) and all(str(name) in READY_CRITERIA for name in criteria)
    return is_ready and (scorer.get("type"), scorer.get("name")) == ("judge", "criteria")
