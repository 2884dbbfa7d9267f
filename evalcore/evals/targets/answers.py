"""From what a target returned to a trial. Only a finished answer is scored."""

from collections.abc import Mapping
from typing import Any

from evalcore.core.messages import Response, ToolCall
from evalcore.core.results import Spend, Trial
from evalcore.core.text import shorten, storable
from evalcore.evals.targets.provider_replies import calls_in_content, is_message, provider_reply
from evalcore.formats.tables.rows import column_key
from evalcore.models.chat.base import Reply
from evalcore.models.chat.failures import CallError
from evalcore.models.chat.thinking import (
    ONLY_THINKING,
    is_content_list,
    text_of_parts,
    without_thinking,
    without_thinking_parts,
)

REFUSAL = "(The model refused to answer.)"
RESPONSE_KEYS = {"output", "context", "cost_usd"}
CALL_KEYS = {"tool_calls", "tool_call", "function_calls", "function_call", "tools_called"}
"""The keys under which an object reports tool calls, as `column_key` normalizes them."""

Calls = tuple[ToolCall, ...]


def answered(value: Any, latency_ms: float | None) -> Trial:
    """Make a trial of an output, a provider's reply, or an object with the output and more."""
    try:
        value = storable(value)
        fields = value if _is_response(value) else {"output": value}
        trial = _trial_of(fields)
    except (ValueError, RecursionError):
        raise CallError("The target's output is nested too deeply.") from None
    trial.latency_ms = latency_ms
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


def response_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of an object that `answered` reads beside the output."""
    wanted = {k: v for k, v in fields.items() if k in RESPONSE_KEYS or column_key(k) in CALL_KEYS}
    return {"output": None, "cost_usd": None} | wanted


def reported_calls(value: Any) -> Calls | None:
    """Return the tool calls that a value reports in any known form, or None if it has no report."""
    if reply := provider_reply(value):
        return reply.tool_calls
    if isinstance(value, list):
        return calls_in_content(value)
    if not isinstance(value, dict):
        return None
    reports = _calls_by_key(value)
    if value.get("role") == "assistant":  # A provider's message has null where it has no calls.
        reports += [() for key in value if column_key(key) in CALL_KEYS]
        reports += [calls for calls in [calls_in_content(value.get("content"))] if calls]
    calls = sum(reports, ())
    return calls if reports and all(call.name for call in calls) else None


def _is_response(value: Any) -> bool:
    """Whether a value holds an output with facts about it, rather than being the output."""
    if not isinstance(value, dict) or not value.keys() <= response_fields(value).keys():
        return False
    return "tool_calls" in value or value.keys() > {"output"}


def _calls_by_key(fields: Mapping[str, Any]) -> list[Calls]:
    """Return each of an object's lists of calls. A null is no list."""
    lists = (v for key, v in fields.items() if v is not None and column_key(key) in CALL_KEYS)
    return [
        tuple(map(ToolCall.parse, each if isinstance(each, list) else [each])) for each in lists
    ]


def _trial_of(fields: Mapping[str, Any]) -> Trial:
    output, reports = fields.get("output"), _calls_by_key(fields)
    beside, within = sum(reports, ()), reported_calls(output)
    if not all(call.name for call in beside):
        raise CallError("The target's tool_calls must be a list of objects, each with a name.")
    calls = (*beside, *(call for call in within or () if call not in beside))
    if output is None and not calls:  # It would pass any check that only forbids.
        raise CallError("The target returned no output.")
    has_plain_calls = fields.get("tool_calls") or (
        isinstance(output, dict) and output.get("tool_calls")
    )
    if reply := provider_reply(output):
        if reply.flaw:
            raise CallError(reply.flaw)
        output = replied(reply, 0).output
    elif within and isinstance(output, list) and is_message(output):
        output = text_of_parts(output)
    try:
        output = _without_thinking("" if output is None else output)
    except ValueError:
        if not calls:
            raise CallError(ONLY_THINKING) from None
        output = ""
    return Trial.of(
        Response(output, calls, fields.get("context")),
        filtered=bool(reply and reply.filtered),
        calls_unreported=not reports and within is None,
        converted=bool(reply or (calls and not has_plain_calls)),
    )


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
