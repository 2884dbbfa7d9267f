"""Reading a scenario's transcript: where it parts from the log, and the turn that failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, calls_in, split_turns, write_messages
from evalcore.core.results import Trial
from evalcore.core.text import folded
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.tools import Tools
from evalcore.models.small_talk import is_sign_off


@dataclass(frozen=True)
class Failure:
    """The turn of a transcript that went wrong, from 1, and the checks that it should have met."""

    turn: int
    checks: dict[str, Any]
    call: ToolCall | None = None
    """The call at fault, if it was a call."""


def parting_turn(case: Case, trial: Trial) -> int | None:
    """Return the first turn in which the person or the calls differ from the log's, if any."""

    def outline(messages: Sequence[Message]) -> list[object]:
        return [
            (turn[0].text, [(call.name, call.arguments) for call in calls_in(turn)])
            for turn in split_turns(messages)
        ]

    logged = outline(case.scenario.logged_turns) if case.scenario else []
    pairs = enumerate(zip_longest(logged, outline(trial.transcript)), 1)
    return next((number for number, (old, new) in pairs if old != new), None) if logged else None


def failure_in(case: Case, trial: Trial) -> Failure | None:
    """Locate a failed trial's first wrong call or message, or else where something was missing."""
    turns = split_turns(trial.transcript)
    if trial.status != "fail" or not turns:
        return None
    tools = next((each for each in checks_of(case).values() if isinstance(each, Tools)), Tools())
    missing = list(map(ToolCall.parse, case.expected_tools))
    unsupported = [each for score in trial.scores.values() for each in score.unsupported]
    for number, turn in enumerate(turns, 1):
        for call in calls_in(turn):
            wanted = [each for each in missing if each.name == call.name]
            fitting = [each for each in wanted if tools.fits(call, each)]
            is_counted = tools.counts(call) and not call.error
            if call.name in case.forbidden_tools or (is_counted and number < tools.from_turn):
                return Failure(number, {"forbidden_tools": [call.name]}, call)
            if is_counted and fitting:
                missing.remove(fitting[0])
            elif is_counted and wanted and "wrong_argument" in _causes(trial):
                return Failure(number, {"expected_tools": [wanted[0].to_plain_json()]}, call)
            elif is_counted and tools.extra == "forbid":
                return Failure(number, {"forbidden_tools": [call.name]}, call)
        said = folded(turn[-1].text)
        if phrases := [
            each for each in (*case.must_not_contain, *unsupported) if folded(each) in said
        ]:
            return Failure(number, {"must_not_contain": phrases})
    if missing:
        return Failure(
            _turn_for(missing[0], case, turns), {"expected_tools": [missing[0].to_plain_json()]}
        )
    texts = "expected_facts", "expected_contains", "rubric"
    return Failure(
        len(turns), {name: value for name, value in case.to_json().items() if name in texts}
    )


def single_turn_case(case: Case, trial: Trial) -> Case:
    """Make a case of the turn at which a scenario failed, with the conversation up to it."""
    if (failure := failure_in(case, trial)) is None:
        raise InputError("That trial did not fail.")
    turns = split_turns(trial.transcript)
    earlier = [message for turn in turns[: failure.turn - 1] for message in turn]
    return Case.parse(
        {"id": case.id, "input": turns[failure.turn - 1][0].content, "category": case.category}
        | {"history": [*case.history, *write_messages(earlier)], "context": case.context}
        | {"other_tool_results": case.tool_results, **failure.checks}
    )


def _causes(trial: Trial) -> set[str | None]:
    return {score.cause for score in trial.scores.values()}


def _turn_for(call: ToolCall, case: Case, turns: Sequence[Sequence[Message]]) -> int:
    """Return the turn at which a missing call was due: after the same message as in the log.

    If that message was never sent, it is the last turn before the person's goodbye.
    """
    logged = split_turns(case.scenario.logged_turns) if case.scenario else []
    prompts = {t[0].text for t in logged if any(each.name == call.name for each in calls_in(t))}
    numbered = list(enumerate((turn[0].text for turn in turns), 1))
    same = [number for number, text in numbered if text in prompts]
    return max(same or [number for number, text in numbered if not is_sign_off(text)], default=1)
