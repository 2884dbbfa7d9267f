"""The problems that block a case's approval: it is malformed, or no answer can pass it."""

from collections.abc import Collection, Iterable, Iterator

from evalcore.core.cases import Case
from evalcore.core.messages import Response, ToolCall
from evalcore.evals.scorers.grader import apply
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import DryRun, Scorer, ScoringContext
from evalcore.evals.scorers.textual import Contains, Exact, Forbidden, Length
from evalcore.evals.scorers.tools import ForbiddenTools, Tools
from evalcore.models.threads import run_at_once


def approval_faults(case: Case, logged: Case | None = None) -> list[str]:
    """List the reasons that a case can't be approved. Raise InputError if a check is invalid.

    `logged` is the case as it was taken from a real conversation. Its empty turns are allowed.
    """
    allowed = _empty_turns(logged) if logged else []
    faults = [
        f"Earlier turn {number} is empty. Write it, or lower the number of earlier turns."
        for number in _empty_turns(case)
        if number not in allowed
    ]
    return [*faults, *conflicts_in(case)]


def conflicts_in(case: Case) -> list[str]:
    """List the ways in which a case's checks rule out every answer."""
    checks = checks_of(case).values()
    return [*_text_conflicts(case, checks), *_tool_conflicts(case, checks)]


def _empty_turns(case: Case) -> list[int]:
    """Return the 1-based positions of the empty user and assistant messages in a case's history."""
    return [
        number
        for number, message in enumerate(case.messages, 1)
        if message.role in ("user", "assistant")
        and not (message.text.strip() or message.tool_calls or message.other)
    ]


def _text_conflicts(case: Case, checks: Collection[Scorer]) -> Iterator[str]:
    """Yield a message for each required phrase or exact answer that another check would fail."""

    def failures(text: str, others: Iterable[Scorer]) -> Iterator[str]:
        ctx = ScoringContext(case, Response(text), DryRun())
        scores = (run_at_once(apply(check, ctx)) for check in others)
        return (score.reason for score in scores if score.status == "fail")

    # If a required phrase fails one of these checks, so does any answer that contains it.
    limits = [
        check.model_copy(update={"min": 0}) if isinstance(check, Length) else check
        for check in checks
        if isinstance(check, Forbidden | Length)
    ]
    for check in checks:
        if isinstance(check, Contains) and check.pass_mark == 1:
            for phrase in check.phrases:
                for reason in failures(phrase, limits):
                    yield f"No answer can pass, since it must say “{phrase}”. {reason}"
        elif isinstance(check, Exact) and isinstance(case.expected_output, str):
            others = (each for each in checks if isinstance(each, Contains | Forbidden | Length))
            for reason in failures(case.expected_output, others):
                yield f"Its reference answer fails its own checks, so no answer can pass. {reason}"


def _tool_conflicts(case: Case, checks: Collection[Scorer]) -> Iterator[str]:
    """Yield a message for each required tool call that another check forbids or ignores."""
    for name in dict.fromkeys(ToolCall.parse(call).name for call in case.expected_tools):
        if any(isinstance(check, ForbiddenTools) and name in check.tools for check in checks):
            yield f"No answer can pass, since {name} is both a required and a forbidden call."
        if any(isinstance(check, Tools) and name not in (check.only or [name]) for check in checks):
            yield f"It requires {name}, which is not among the only tools that count."
