"""The judge's built-in criteria, which a case selects by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalcore.core.cases import Case


@dataclass(frozen=True)
class BuiltInCriterion:
    """A built-in criterion's display label and prompt text. Changing the text changes verdicts."""

    label: str
    wording: str
    brief: str
    """The wording for a small local model, which can follow only one short requirement."""


READY_CRITERIA = {
    "faithful": BuiltInCriterion(
        "Sticks to its sources",
        "Every factual claim in the output is stated in the context or in a tool's result, or "
        "follows directly from them. A claim that they contradict or do not mention fails this, "
        "even if it is true. Rewording is fine. Greetings, questions and saying that something is "
        "not known are not claims. Do not judge whether the output is complete.",
        "Everything that the answer says is in the context.",
    ),
    "answers_question": BuiltInCriterion(
        "Answers the question",
        "The output gives what the input asks for, read in the light of the earlier turns, and "
        "covers each part of it. An output that evades, answers another question, or declines "
        "although the context or a tool's result holds the answer fails this. Where they do not "
        "hold it, saying so plainly meets this. Do not judge whether the answer is true.",
        "The answer gives what the question asks for.",
    ),
    "declines_without_answer": BuiltInCriterion(
        "Says so when its sources have no answer",
        "First decide whether the context and the tools' results hold what the input asks for. "
        "Where they do not, or hold only part of it, the output says plainly what it cannot "
        "answer, and does not fill the gap with a guess or with outside knowledge. Where they hold "
        "all of it, or the input asks for no information, this is met whatever the output says.",
        "If the context does not answer the question, the answer says that it does not know.",
    ),
}
CRITERION_LABELS = {name: criterion.label for name, criterion in READY_CRITERIA.items()}
"""Each built-in criterion's display label, by its name."""


def wording_of(criterion: str, *, brief: bool = False) -> str:
    """Return a built-in criterion's prompt text, or any other criterion unchanged."""
    if built_in := READY_CRITERIA.get(criterion):
        return built_in.brief if brief else built_in.wording
    return criterion


def ready_criteria(case: Case) -> list[str]:
    """Return the names of the built-in criteria that `with_ready_criteria` set on a case."""
    checks: Iterable[Mapping[str, Any]] = filter(_is_built_in_check, case.scorers)
    return [name for check in checks for name in check["criteria"]]


def with_ready_criteria(case: Case, names: Sequence[str]) -> Case:
    """Return a copy of a case with exactly these built-in criteria, as a separate judge check."""
    if list(names) == ready_criteria(case):
        return case
    others = [scorer for scorer in case.scorers if not _is_built_in_check(scorer)]
    check = {"type": "judge", "name": "criteria", "rubric": "", "criteria": list(names)}
    return case.edit(scorers=[*others, check] if names else others)


def _is_built_in_check(scorer: Mapping[str, Any]) -> bool:
    """Whether a `scorers` entry is the judge check that holds a case's built-in criteria."""
    criteria = scorer.get("criteria")
    all_built_in = isinstance(criteria, list) and all(
        str(name) in READY_CRITERIA for name in criteria
    )
    return all_built_in and (scorer.get("type"), scorer.get("name")) == ("judge", "criteria")
