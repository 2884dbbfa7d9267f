"""From what a target returned to a trial. Only a finished answer is scored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalcore.engine.targets.provider_replies import calls_among, is_message
from evalcore.messages import Response, ToolCall
from evalcore.models.chat.base import Reply
from evalcore.models.chat.failures import CallError
from evalcore.models.chat.thinking import (
    ONLY_THINKING,
    is_content_list,
    text_of_parts,
    without_thinking,
    without_thinking_parts,
)
from evalcore.results import Spend, Trial
from evalcore.text import shorten, storable, strings_in

REFUSAL = "(The model refused to answer.)"
RESPONSE_KEYS = {"output", "context", "tool_calls", "cost_usd"}


def answered(value: Any, latency_ms: float | None) -> Trial:
    """Make a trial of an output, or of an object of `output` and others of `RESPONSE_KEYS`."""
    keys = value.keys() if isinstance(value, dict) else set()
    is_response = keys <= RESPONSE_KEYS and ("tool_calls" in keys or keys > {"output"})
    try:
        fields = storable(value if is_response else {"output": value} | _calls_in(value))
        trial = Trial.of(answer_only(_response(fields)), latency_ms=latency_ms)
    except (ValueError, RecursionError):
        raise CallError("The target's output is nested too deeply.") from None
    if (cost := fields.get("cost_usd")) is not None:
        if type(cost) not in (int, float) or cost < 0:
            raise CallError(f"The target's cost_usd must be a number, not {shorten(cost)!r}.")
        trial.target_spend = Spend(cost=cost, new_cost=cost)
    return trial


def replied(reply: Reply, latency_ms: float) -> Trial:
    """Make a trial of a model's reply, which is an error if it is not whole."""
    output = reply.text or (REFUSAL if reply.refused else "")
    return Trial.of(
        Response(output, reply.tool_calls),
        answered=not reply.flaw,
        error=reply.flaw,
        filtered=reply.filtered,
        latency_ms=None if reply.flaw else latency_ms,
    )


def filtered() -> Trial:
    """Make the trial of a prompt that a content filter refused. It is scored as a refusal."""
    return Trial.of(Response(REFUSAL), filtered=True)


def answer_only(response: Response) -> Response:
    """Remove the thinking from a response. Raise CallError if nothing else is left."""
    if isinstance(parts := response.output, list) and is_content_list(parts) and is_message(parts):
        calls = (*response.tool_calls, *map(ToolCall.parse, calls_among(parts)))
        response = replace(response, tool_calls=calls)
    try:
        return replace(response, output=_without_thinking(response.output))
    except ValueError:
        if response.tool_calls:
            return replace(response, output="")
        raise CallError(ONLY_THINKING) from None


def reported_beside(reply: Any) -> dict[str, Any]:
    """Return the calls and passages that a reply holds beside its answer, under those names."""
    context = reply.get("context") if isinstance(reply, dict) else None
    return _calls_in(reply) | ({"context": context} if any(strings_in(context)) else {})


def _calls_in(value: Any) -> dict[str, Any]:
    """Return an object's `tool_calls` if they are calls, so that no forbidden one can pass."""
    calls = value.get("tool_calls") if isinstance(value, dict) else None
    if isinstance(calls, list) and calls and all(ToolCall.parse(call).name for call in calls):
        return {"tool_calls": calls}
    return {}


def _response(fields: Mapping[str, Any]) -> Response:
    output, calls = fields.get("output"), fields.get("tool_calls") or []
    tool_calls = tuple(map(ToolCall.parse, calls if isinstance(calls, list) else [calls]))
    if not all(call.name for call in tool_calls):
        raise CallError("The target's tool_calls must be a list of objects, each with a name.")
    if output is None and not tool_calls:  # It would pass any check that only forbids.
        raise CallError("The target returned no output.")
    return Response("" if output is None else output, tool_calls, fields.get("context"))


def _without_thinking(output: Any) -> Any:
    if isinstance(output, str):
        return without_thinking(output)
    if is_content_list(output):
        if not is_message(output):
            return without_thinking_parts(output)
        if not (text := text_of_parts(output)).strip():
            raise ValueError(ONLY_THINKING)
        return without_thinking(text)
    if isinstance(output, dict):
        is_turn = output.get("role") == "assistant"
        hidden = ("reasoning_content", *(("reasoning", "thinking") if is_turn else ()))
        return {key: _without_thinking(item) for key, item in output.items() if key not in hidden}
    return output
