"""Ready criteria, which a case gives the judge by a short name."""

from dataclasses import dataclass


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
