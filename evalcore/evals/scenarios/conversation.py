"""Running one trial of a scenario: the simulated user and the target take turns."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import JsonValue

from evalcore.core.cases import Case, Scenario
from evalcore.core.messages import Message, Response, exchange, write_messages
from evalcore.core.results import Spend, Trial
from evalcore.core.text import as_text
from evalcore.evals.targets.base import Session, Target
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError, RunStoppedError

STOP = "###STOP###"
"""What a simulated person writes to end a conversation, here and in tau-bench's logs."""


class SimulatedUser(Protocol):
    """The person of one conversation. It is built from the scenario, and never sees the checks."""

    spend: Spend

    async def reply(self, transcript: Sequence[Message]) -> str | None:
        """Return the next message, or None to end. Raise CallError if it can't keep to its role."""


async def converse(
    case: Case,
    scenario: Scenario,
    target: Target,
    user: SimulatedUser,
    session: Session,
    caller: Caller,
) -> Trial:
    """Return the unscored trial of a whole conversation.

    Its output is all that the target said, and its calls are all that the target made.
    """
    transcript: list[Message] = []
    turns: list[Trial] = []
    message: JsonValue = case.input
    error: str | None = None
    try:
        while message is not None:
            history = [*case.history, *write_messages(transcript)]
            turn = case.model_copy(update={"input": message, "history": history})
            try:
                turns.append(await target.answer(turn, session, caller))
            except CallError as failure:
                turns.append(Trial(error=str(failure)))
            transcript += exchange(message, turns[-1].response)
            if not turns[-1].answered:
                error = f"In turn {len(turns)}: {turns[-1].error}"
            is_over = error or len(turns) >= scenario.max_turns
            message = None if is_over else await user.reply(transcript)
    except CallError as failure:
        error = f"The simulated user failed after turn {len(turns)}. {failure}"
    except RunStoppedError as stop:
        session.unfinished = _combined(turns, transcript, user.spend, str(stop)) if turns else None
        raise
    return _combined(turns, transcript, user.spend, error)


def _combined(
    turns: Sequence[Trial], transcript: Sequence[Message], spend: Spend, error: str | None
) -> Trial:
    """Join the trials of a conversation's turns into one."""
    said = "\n\n".join(filter(None, (as_text(turn.output) for turn in turns)))
    calls = tuple(call for turn in turns for call in turn.tool_calls)
    contexts = [turn.context for turn in turns if turn.context is not None]
    passages = [part for each in contexts for part in (each if isinstance(each, list) else [each])]
    latencies = [turn.latency_ms for turn in turns if turn.latency_ms is not None]
    return Trial.of(
        Response(said, calls, passages or None, tuple(transcript), turns[-1].state),
        answered=error is None,
        error=error,
        calls_unreported=all(turn.calls_unreported for turn in turns),
        latency_ms=round(sum(latencies), 2) if latencies else None,
        cached=all(turn.cached for turn in turns),
        target_spend=sum((turn.target_spend for turn in turns), Spend()),
        simulator_spend=spend,
    )
