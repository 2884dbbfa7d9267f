"""The interface of a system under test, and the conversion of its outputs to trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.core.results import Spend, TargetRecord, Trial
from evalcore.core.text import shorten, storable
from evalcore.formats.tables.rows import column_key
from evalcore.formats.vendors.parts import (
    ONLY_THINKING,
    answer_text,
    is_reply_content,
    remove_thinking,
)
from evalcore.formats.vendors.replies import (
    CALL_KEYS,
    ReportedError,
    call_lists,
    decode_reply,
    reported_calls,
    with_nested_calls,
)
from evalcore.models.chat.base import Reply
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError, reported_failure

REFUSAL = "(The model refused to answer.)"
RESPONSE_KEYS = {"output", "context", "cost_usd"}


@dataclass(slots=True)
class Session:
    """One trial of a case, which in a scenario lasts for several turns. Trials count from 0."""

    trial: int
    memory: object = None
    """Whatever the target keeps from one turn to the next."""
    unfinished: Trial | None = None
    """The turns that were paid for, if the run stopped in the middle of the conversation."""
    _id: str = ""

    @property
    def conversation_id(self) -> str:
        """A name for this conversation that no other trial or run has."""
        self._id = self._id or str(uuid4())
        return self._id


class Target:
    """A system under test."""

    record: TargetRecord
    file: Path | None = None
    """The file that the target's outputs are read from, if any."""
    can_repeat = True
    """Whether a case can be run again for a new answer, as a recorded one can't."""
    can_converse = True
    """Whether it answers turn by turn. If not, its answer to a scenario is the whole of one."""

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        """Check that the cases can run, and return a version that must match to resume a run."""
        raise NotImplementedError

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        """Run a case, and return its unscored trial."""
        raise NotImplementedError

    async def aclose(self) -> None:
        """Release any connections."""


def trial_from_output(value: Any, latency_ms: float | None) -> Trial:
    """Build an unscored trial from an output, a vendor's reply, or an `{output, ...}` object.

    Raise CallError if the value is not a complete answer.
    """
    try:
        value = storable(value)
        fields = value if _is_response(value) else {"output": value}
        trial = _build_trial(fields)
    except ReportedError as error:
        raise reported_failure("The target", *error.args) from None
    except (ValueError, RecursionError):
        raise CallError("The target's output is nested too deeply.") from None
    trial.latency_ms = latency_ms
    if (cost := fields.get("cost_usd")) is not None:
        if type(cost) not in (int, float) or cost < 0:
            raise CallError(f"The target's cost_usd must be a number, not {shorten(cost)!r}.")
        trial.target_spend = Spend(cost=cost, new_cost=cost)
    return trial


def trial_from_reply(reply: Reply, latency_ms: float) -> Trial:
    """Build an unscored trial from a chat model's reply. An incomplete reply is an error."""
    output = reply.text or (REFUSAL if reply.refused else "")
    return Trial.of(
        Response(output, reply.tool_calls),
        answered=not reply.flaw,
        error=reply.flaw,
        filtered=reply.filtered,
        latency_ms=None if reply.flaw else latency_ms,
    )


def filtered_trial() -> Trial:
    """Build the trial for a prompt that a content filter blocked. It is scored as a refusal."""
    return Trial.of(Response(REFUSAL), filtered=True)


def response_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Reduce an object to its output, context, cost and tool calls, including nested calls."""
    kept = {key: value for key, value in fields.items() if _is_response_key(key)}
    if reports := call_lists(kept):
        listed = sum(reports, ())
        if len(calls := with_nested_calls(listed, fields)) > len(listed):
            kept = {key: value for key, value in kept.items() if key in RESPONSE_KEYS}
            kept["tool_calls"] = [call.to_json() for call in calls]
    return {"output": None, "cost_usd": None} | kept


def _is_response_key(key: str) -> bool:
    return key in RESPONSE_KEYS or column_key(key) in CALL_KEYS


def _is_response(value: Any) -> bool:
    """Whether a value is a wrapper that holds an output with its context, cost or tool calls."""
    if not isinstance(value, dict) or not all(map(_is_response_key, value)):
        return False
    return "tool_calls" in value or value.keys() > {"output"}


def _build_trial(fields: dict[str, Any]) -> Trial:
    """Build a trial from a response's fields, extracting the tool calls and removing thinking."""
    output, reports = fields.get("output"), call_lists(fields)
    listed, embedded = sum(reports, ()), reported_calls(output)
    if not all(call.name for call in listed):
        raise CallError("The target's tool_calls must be a list of objects, each with a name.")
    calls = (*listed, *(call for call in embedded or () if call not in listed))
    if reports:
        calls = with_nested_calls(calls, output)
    if output is None and not calls:  # It would pass any check that only forbids things.
        raise CallError("The target returned no output.")
    has_plain_calls = fields.get("tool_calls") or (
        isinstance(output, dict) and output.get("tool_calls")
    )
    if reply := decode_reply(output):
        if flaw := reply.flaw():
            raise CallError(flaw)
        output = reply.text or (REFUSAL if reply.refused else "")
    elif embedded and isinstance(output, list) and is_reply_content(output):
        output = answer_text(output)
    try:
        output = remove_thinking("" if output is None else output)
    except ValueError:
        if not calls:
            raise CallError(ONLY_THINKING) from None
        output = ""
    return Trial.of(
        Response(output, calls, fields.get("context")),
        filtered=bool(reply and reply.filtered),
        calls_unreported=not reports and embedded is None,
        converted=bool(reply or (calls and not has_plain_calls)),
    )
